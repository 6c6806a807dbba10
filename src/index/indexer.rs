//! The one thread that publishes snapshots.
//!
//! It wakes when the store's revision moves, reads the listings that changed, and publishes them at
//! once, with whatever vectors the cache has. The other tools go to the [`Backlog`], and further
//! snapshots follow as their vectors arrive. If a step fails, the last snapshot goes on serving and
//! the step is tried again. Nothing here is stored, so a crash loses nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::{Condvar, Mutex};
use rayon::prelude::*;

use super::embedding::{Backlog, Waiting, fill_from_cache};
use super::{Server, Snapshot};
use crate::catalog::Origin;
use crate::embed::Embedder;
use crate::error::{Error, Result};
use crate::metrics;
use crate::store::{Head, Store, Subscription, Topic};

const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// A command that ends sooner than this never sweeps.
const FIRST_SWEEP: Duration = Duration::from_secs(600);
/// While a backlog is embedded, publishing takes at most one part in this many of the time.
const PUBLISHING_SHARE: u32 = 50;

enum Event {
    StoreChanged,
    Embedded,
    Stop,
}

/// A handle to the indexing threads, which stop when it is dropped.
pub struct Indexer {
    store: Store,
    events: Sender<Event>,
    progress: Arc<Progress>,
    backlog: Option<Backlog>,
    _subscription: Subscription,
}

#[derive(Default)]
struct Progress {
    /// The published revision, and why the next one is not out yet.
    state: Mutex<(u64, Option<Error>)>,
    changed: Condvar,
}

impl Indexer {
    /// Publishes what the store holds for `origins`, then follows the store in the background.
    pub fn start(
        store: &Store,
        origins: Vec<Origin>,
        embedder: Option<Arc<dyn Embedder>>,
        publish: impl Fn(Arc<Snapshot>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (events, inbox) = crossbeam_channel::unbounded();
        let sender = |event: fn() -> Event| {
            let events = events.clone();
            move || drop(events.send(event()))
        };
        let subscription = store.subscribe(&[Topic::Catalog], sender(|| Event::StoreChanged));
        let backlog =
            embedder.clone().map(|embedder| Backlog::start(store, embedder, sender(|| Event::Embedded))).transpose()?;
        let progress = Arc::new(Progress::default());
        let mut worker = Worker {
            store: store.clone(),
            origins,
            embedding: embedder.zip(backlog.clone()),
            publish: Box::new(publish),
            progress: progress.clone(),
            current: Arc::default(),
        };
        let indexer = Self { store: store.clone(), events, progress, backlog, _subscription: subscription };
        worker.catch_up()?;
        std::thread::Builder::new().name("indexer".into()).spawn(move || worker.run(&inbox))?;
        Ok(indexer)
    }

    /// Waits until every write so far, by any process, is in the published snapshot.
    pub fn sync(&self) -> Result<()> {
        let wanted = self.store.version(Topic::Catalog)?;
        let mut state = self.progress.state.lock();
        while state.0 < wanted {
            let _ = self.events.send(Event::StoreChanged);
            self.progress.changed.wait(&mut state);
            state.1.clone().map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// Why the last attempt to embed failed, unless one has succeeded since.
    pub fn embedding_failure(&self) -> Option<Error> {
        self.backlog.as_ref()?.failure()
    }
}

impl Drop for Indexer {
    fn drop(&mut self) {
        let _ = self.events.send(Event::Stop);
        self.backlog.iter().for_each(Backlog::stop);
    }
}

struct Worker {
    store: Store,
    origins: Vec<Origin>,
    embedding: Option<(Arc<dyn Embedder>, Backlog)>,
    publish: Box<dyn Fn(Arc<Snapshot>) -> Result<()> + Send + Sync>,
    progress: Arc<Progress>,
    current: Arc<Snapshot>,
}

impl Worker {
    fn run(mut self, inbox: &Receiver<Event>) {
        let (mut store_changed, mut embedded) = (false, false);
        let mut next_vectors = Instant::now();
        let mut next_sweep = Instant::now() + FIRST_SWEEP;
        loop {
            let deadline = match (store_changed, embedded) {
                (true, _) => Instant::now() + RETRY_INTERVAL,
                (_, true) => next_vectors,
                _ => next_sweep,
            };
            let first = match inbox.recv_deadline(deadline) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            for event in first.into_iter().chain(inbox.try_iter()) {
                match event {
                    Event::StoreChanged => store_changed = true,
                    Event::Embedded => embedded = true,
                    Event::Stop => return,
                }
            }

            if store_changed {
                store_changed = self.catch_up().is_err();
            }
            let started = Instant::now();
            if embedded
                && (started >= next_vectors || self.embedding.as_ref().is_some_and(|(_, backlog)| backlog.is_empty()))
            {
                embedded = self.publish(&self.current.clone()).is_err();
                next_vectors =
                    Instant::now() + if embedded { RETRY_INTERVAL } else { started.elapsed() * PUBLISHING_SHARE };
            }
            if started >= next_sweep {
                next_sweep = started + SWEEP_INTERVAL;
                self.sweep().unwrap_or_else(|error| tracing::warn!(%error, "could not drop unused data"));
            }
        }
    }

    fn catch_up(&mut self) -> Result<()> {
        let outcome = metrics::timed("index", || self.next_snapshot()?.map_or(Ok(()), |next| self.publish(&next)));
        let mut state = self.progress.state.lock();
        if let (Err(error), None) = (&outcome, &state.1) {
            tracing::warn!(%error, "could not update the index; the last one goes on serving");
        }
        *state = (self.current.revision, outcome.clone().err());
        self.progress.changed.notify_all();
        outcome
    }

    /// `None` if the current one is still right.
    fn next_snapshot(&self) -> Result<Option<Snapshot>> {
        let current = &*self.current;
        let unchanged = |head: &Head| {
            current
                .server(&head.server)
                .filter(|server| server.revision == head.revision && server.origin == head.origin)
        };
        // The first origin with an id hides the others.
        let mut ids = HashSet::new();
        let mut servers = Vec::new();
        let (revision, listings) = self.store.catch_up(&self.origins, |head| {
            ids.insert(head.server.clone()) && unchanged(head).map(|server| servers.push(server.clone())).is_none()
        })?;
        if revision == current.revision && listings.is_empty() && servers.len() == current.servers.len() {
            return Ok(None);
        }
        let changed: Vec<Arc<Server>> = listings
            .into_par_iter()
            .map(|stored| {
                let earlier = current.server(&stored.head.server);
                Arc::new(Server::new(stored, earlier.map(|server| &**server)))
            })
            .collect();
        servers.extend(changed.iter().cloned());
        servers.sort_unstable_by(|left, right| left.id.cmp(&right.id));
        let (snapshot, queued) = rayon::join(
            || current.with_servers(revision, servers),
            || queue(&self.store, self.embedding.as_ref(), &changed),
        );
        queued.and(snapshot).map(Some)
    }

    fn publish(&mut self, snapshot: &Snapshot) -> Result<()> {
        let snapshot =
            Arc::new(snapshot.with_vectors(self.embedding.as_ref().is_some_and(|(embedder, _)| embedder.is_shipped())));
        (self.publish)(snapshot.clone())?;
        self.current = snapshot;
        Ok(())
    }

    fn sweep(&self) -> Result<()> {
        self.store.sweep_listings(&self.origins)?;
        let Some((embedder, _)) = &self.embedding else { return Ok(()) };
        self.store
            .sweep_vectors(embedder.id(), &self.current.tools.iter().map(|entry| entry.view_hash).collect::<Vec<_>>())
    }
}

/// Gives the tools of `servers` their cached vectors, and the rest of them to the backlog.
fn queue(store: &Store, embedding: Option<&(Arc<dyn Embedder>, Backlog)>, servers: &[Arc<Server>]) -> Result<()> {
    let Some((embedder, backlog)) = embedding else { return Ok(()) };
    fill_from_cache(store, &**embedder, servers.iter().flat_map(|server| &server.listed))?;
    let mut waiting: HashMap<&Origin, Waiting> = HashMap::new();
    for server in servers {
        let unembedded = server.listed.iter().filter(|entry| entry.embedding.get().is_none());
        waiting.entry(&server.origin).or_default().extend(unembedded.map(Arc::downgrade));
    }
    waiting.into_iter().for_each(|(origin, entries)| backlog.push(origin, entries));
    Ok(())
}
