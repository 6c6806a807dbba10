//! Learning of writes, from this process or another.
//!
//! One thread reads the counters whenever it is woken, by a local write or by PostgreSQL, and
//! otherwise polls. It calls the subscribers of each topic whose counter moved.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::sql::{Backend, Cell, Sql};
use super::{Kind, Log, Store};
use crate::error::Result;

/// How soon a process sees another's write to the same data folder.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Catches what was announced while a connection was down.
const SAFETY_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// A part of the store with its own counter of writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Listings, and the records that decide what is offered. Its counter is the revision.
    Catalog,
    Vectors,
    Records(Kind),
    /// Its counter is the id of the newest entry.
    Appended(Log),
    Erased(Log),
}

impl Topic {
    fn counter(self) -> String {
        match self {
            Self::Catalog => "revision".into(),
            Self::Vectors => "vectors".into(),
            Self::Records(kind) => format!("records {}", kind.name()),
            Self::Appended(log) => format!("appended {}", log.name()),
            Self::Erased(log) => format!("erased {}", log.name()),
        }
    }

    /// Adds to the counter and returns its new value.
    pub(super) fn advance(self, sql: &mut dyn Sql, steps: i64) -> Result<i64> {
        let add = "INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = counters.value + $2 RETURNING value";
        sql.number(add, &[Cell::Text(&self.counter()), Cell::Int(steps)])
    }

    pub(super) fn read(self, sql: &mut dyn Sql) -> Result<i64> {
        sql.number("SELECT value FROM counters WHERE name = $1", &[Cell::Text(&self.counter())])
    }
}

#[derive(Clone)]
pub struct Wake(Sender<()>);

impl Wake {
    pub fn new() -> (Self, Receiver<()>) {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        (Self(sender), receiver)
    }

    pub fn wake(&self) {
        // A full channel means that a wake-up is already due.
        let _ = self.0.try_send(());
    }
}

struct Subscriber {
    counters: Vec<String>,
    notify: Box<dyn Fn() + Send + Sync>,
}

/// Its callback is called for as long as it lives.
pub struct Subscription {
    _subscriber: Arc<Subscriber>,
}

/// A subscription for async code to wait on.
pub struct Writes {
    written: Arc<Notify>,
    _subscription: Subscription,
}

impl Writes {
    /// Resolves once there has been a write since it last did.
    pub async fn next(&self) {
        self.written.notified().await;
    }
}

pub struct Watcher {
    wake: Wake,
    subscribers: Mutex<Vec<Weak<Subscriber>>>,
    reachable: AtomicBool,
}

impl Watcher {
    pub fn start(backend: &Arc<dyn Backend>, wake: Wake, woken: Receiver<()>) -> Result<Arc<Self>> {
        let watcher = Arc::new(Self { wake, subscribers: Mutex::default(), reachable: AtomicBool::new(true) });
        let interval = if backend.announces_writes() { SAFETY_POLL_INTERVAL } else { POLL_INTERVAL };
        let mut seen = backend.read(read_counters)?;
        let (weak_backend, weak_watcher) = (Arc::downgrade(backend), Arc::downgrade(&watcher));
        std::thread::Builder::new().name("store-watch".into()).spawn(move || {
            loop {
                let _ = woken.recv_timeout(interval);
                let (Some(backend), Some(watcher)) = (weak_backend.upgrade(), weak_watcher.upgrade()) else { return };
                watcher.check(&*backend, &mut seen);
            }
        })?;
        Ok(watcher)
    }

    pub fn wake(&self) {
        self.wake.wake();
    }

    fn check(&self, backend: &dyn Backend, seen: &mut HashMap<String, i64>) {
        let counters = backend.read(read_counters);
        let was_reachable = self.reachable.swap(counters.is_ok(), Ordering::Relaxed);
        let counters = match counters {
            Ok(counters) => counters,
            Err(error) if was_reachable => return tracing::warn!(%error, "lost the database; answering from memory"),
            Err(_) => return,
        };
        if was_reachable && counters == *seen {
            return;
        }
        let subscribers: Vec<_> = self.subscribers.lock().iter().filter_map(Weak::upgrade).collect();
        for subscriber in subscribers {
            // After an outage everyone looks again, since their last read may have failed.
            if !was_reachable || subscriber.counters.iter().any(|name| counters.get(name) != seen.get(name)) {
                (subscriber.notify)();
            }
        }
        *seen = counters;
    }
}

/// Waits until other processes on the store have seen a write, so that it holds from their next request.
pub fn let_others_catch_up() {
    std::thread::sleep(POLL_INTERVAL * 5);
}

fn read_counters(sql: &mut dyn Sql) -> Result<HashMap<String, i64>> {
    let counters =
        sql.rows("SELECT name, value FROM counters", &[], |row| Ok((row[0].text()?.to_owned(), row[1].int()?)))?;
    Ok(counters.into_iter().collect())
}

impl Store {
    /// Calls `notify` soon after any write to one of `topics`. It runs on the watching thread, so it
    /// may read a few records but must hand longer work to another thread.
    pub fn subscribe(&self, topics: &[Topic], notify: impl Fn() + Send + Sync + 'static) -> Subscription {
        let counters = topics.iter().map(|topic| topic.counter()).collect();
        let subscriber = Arc::new(Subscriber { counters, notify: Box::new(notify) });
        let mut subscribers = self.watcher.subscribers.lock();
        subscribers.retain(|earlier| earlier.strong_count() > 0);
        subscribers.push(Arc::downgrade(&subscriber));
        Subscription { _subscriber: subscriber }
    }

    /// The writes to `topic` from now on.
    pub fn writes(&self, topic: Topic) -> Writes {
        let written = Arc::new(Notify::new());
        let notifier = written.clone();
        Writes { written, _subscription: self.subscribe(&[topic], move || notifier.notify_one()) }
    }

    /// The counter of a topic, as stored now.
    pub fn version(&self, topic: Topic) -> Result<u64> {
        Ok(self.read(|sql| topic.read(sql))? as u64)
    }

    /// Whether the database answered when it was last asked.
    pub fn is_reachable(&self) -> bool {
        self.watcher.reachable.load(Ordering::Relaxed)
    }
}
