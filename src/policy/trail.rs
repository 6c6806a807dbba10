//! The audit trail: requests put records in a bounded queue, and one thread writes them in batches.
//!
//! A crash loses at most the last batch. If the database falls so far behind that the queue fills,
//! requests go on, and the trail says how many records it lost.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use jiff::Timestamp;

use super::{Action, AuditRecord, AuditSettings};
use crate::error::Result;
use crate::store::{Log, Store};

const QUEUED_RECORDS: usize = 16_384;
const BATCH_INTERVAL: Duration = Duration::from_millis(200);
const SWEEP_INTERVAL: Duration = Duration::from_secs(600);
/// How long a flush waits for a database that does not answer.
const FLUSH_PATIENCE: Duration = Duration::from_secs(10);

enum Order {
    Flush(Sender<()>),
    Reconfigure(AuditSettings),
}

/// A handle to the writing thread, which ends when it is dropped.
pub(super) struct Trail {
    records: Sender<AuditRecord>,
    orders: Sender<Order>,
    lost: Arc<AtomicU64>,
}

impl Trail {
    pub fn start(store: &Store, settings: AuditSettings) -> Result<Self> {
        let (records, queue) = crossbeam_channel::bounded(QUEUED_RECORDS);
        let (orders, inbox) = crossbeam_channel::unbounded();
        let lost = Arc::<AtomicU64>::default();
        let writer = Writer { store: store.clone(), queue, lost: lost.clone(), batch: Vec::new(), settings };
        std::thread::Builder::new().name("audit".into()).spawn(move || writer.run(&inbox))?;
        Ok(Self { records, orders, lost })
    }

    /// Nobody waits on the queue, so this wakes no thread.
    pub fn push(&self, key: &str, action: Action) {
        if self.records.try_send(AuditRecord::new(key, action)).is_err() {
            self.lost.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub fn reconfigure(&self, settings: AuditSettings) {
        let _ = self.orders.send(Order::Reconfigure(settings));
    }

    pub fn flush(&self) {
        let (done, flushed) = crossbeam_channel::bounded(1);
        let _ = self.orders.send(Order::Flush(done));
        let _ = flushed.recv_timeout(FLUSH_PATIENCE);
    }
}

struct Writer {
    store: Store,
    queue: Receiver<AuditRecord>,
    lost: Arc<AtomicU64>,
    /// Not empty between rounds only while the database refuses it.
    batch: Vec<AuditRecord>,
    settings: AuditSettings,
}

impl Writer {
    fn run(mut self, inbox: &Receiver<Order>) {
        let mut next_sweep = Instant::now();
        loop {
            let order = inbox.recv_timeout(BATCH_INTERVAL);
            self.write();
            match order {
                Ok(Order::Flush(done)) => drop(done),
                Ok(Order::Reconfigure(settings)) => (self.settings, next_sweep) = (settings, Instant::now()),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if Instant::now() >= next_sweep {
                next_sweep = Instant::now() + SWEEP_INTERVAL;
                self.sweep().unwrap_or_else(|error| tracing::warn!(%error, "could not erase old audit records"));
            }
        }
    }

    fn write(&mut self) {
        let was_failing = !self.batch.is_empty();
        let room = QUEUED_RECORDS.saturating_sub(self.batch.len());
        self.batch.extend(self.queue.try_iter().take(room));
        if room > 0
            && let records @ 1.. = self.lost.swap(0, Ordering::Relaxed)
        {
            tracing::warn!(records, "the audit trail lost records");
            self.batch.push(AuditRecord::new("", Action::Lost { records }));
        }
        if !self.batch.is_empty() {
            match self.store.append(Log::Audit, &self.batch) {
                Ok(_) => self.batch.clear(),
                Err(_) if was_failing => {}
                Err(error) => tracing::warn!(%error, "could not write the audit trail; trying again"),
            }
        }
    }

    fn sweep(&self) -> Result<()> {
        let oldest = self.settings.retention_days.and_then(|days| Timestamp::now().checked_sub(days.0).ok());
        oldest.map_or(Ok(()), |oldest| self.store.erase_older(Log::Audit, oldest).map(drop))
    }
}
