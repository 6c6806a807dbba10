//! Embedding tools in the background, behind queries.
//!
//! The newest tools go first, so a live change does not wait for a cold start. One process at a time
//! embeds an origin's tools, under a lease; the others pick its vectors up from the store.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Entry;
use crate::catalog::{Fingerprint, Origin};
use crate::embed::{Embedder, Embedding};
use crate::error::{Code, Error, Result};
use crate::store::{Lease, Store};
use crate::{metrics, workers};

/// Tools stored in one transaction: about a twentieth of a second of work for two cores.
const BATCH: usize = 64;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(50);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Tools without a vector, newest last. A tool that leaves the catalog drops out by itself.
pub type Waiting = Vec<Weak<Entry>>;

#[derive(Clone)]
pub struct Backlog(Arc<Shared>);

#[derive(Default)]
struct Shared {
    waiting: Mutex<BTreeMap<Origin, Waiting>>,
    arrived: Condvar,
    failure: Mutex<Option<Error>>,
    stopped: AtomicBool,
}

impl Backlog {
    /// Calls `embedded` whenever more tools have their vectors.
    pub fn start(store: &Store, embedder: Arc<dyn Embedder>, embedded: impl Fn() + Send + 'static) -> Result<Self> {
        let backlog = Self(Arc::default());
        let pool = ThreadPoolBuilder::new()
            .num_threads(if embedder.is_local() { workers::cores() } else { 1 })
            .thread_name(|_| "embed".into())
            .start_handler(|_| workers::step_back());
        let pool = pool.build().map_err(|error| Code::Internal.because(error))?;
        let mut worker =
            Worker { backlog: backlog.clone(), store: store.clone(), embedder, pool, leases: HashMap::new() };
        std::thread::Builder::new().name("backlog".into()).spawn(move || worker.run(embedded))?;
        Ok(backlog)
    }

    pub fn push(&self, origin: &Origin, entries: Waiting) {
        if !entries.is_empty() {
            self.0.waiting.lock().entry(origin.clone()).or_default().extend(entries);
            self.0.arrived.notify_all();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.waiting.lock().is_empty()
    }

    pub fn failure(&self) -> Option<Error> {
        self.0.failure.lock().clone()
    }

    pub fn stop(&self) {
        self.0.stopped.store(true, Ordering::Relaxed);
        let _waiting = self.0.waiting.lock();
        self.0.arrived.notify_all();
    }

    /// The origins with work to do, once there are any; `None` after a stop.
    fn origins(&self) -> Option<Vec<Origin>> {
        let mut waiting = self.0.waiting.lock();
        let stopped = || self.0.stopped.load(Ordering::Relaxed);
        self.0.arrived.wait_while(&mut waiting, |waiting| waiting.is_empty() && !stopped());
        (!stopped()).then(|| waiting.keys().cloned().collect())
    }

    fn take_newest(&self, origin: &Origin, count: usize) -> Vec<Arc<Entry>> {
        let mut waiting = self.0.waiting.lock();
        let mut entries = waiting.remove(origin).unwrap_or_default();
        let taken = entries.split_off(entries.len().saturating_sub(count));
        if !entries.is_empty() {
            waiting.insert(origin.clone(), entries);
        }
        taken.iter().filter_map(Weak::upgrade).collect()
    }

    fn has(&self, origin: &Origin) -> bool {
        self.0.waiting.lock().contains_key(origin)
    }

    /// Returns tools that still lack a vector, behind any that have arrived since.
    fn put_back(&self, origin: &Origin, entries: Waiting) {
        if !entries.is_empty() {
            self.0.waiting.lock().entry(origin.clone()).or_default().splice(0..0, entries);
        }
    }
}

struct Worker {
    backlog: Backlog,
    store: Store,
    embedder: Arc<dyn Embedder>,
    pool: ThreadPool,
    leases: HashMap<Origin, Arc<dyn Lease>>,
}

impl Worker {
    fn run(&mut self, embedded: impl Fn()) {
        let mut retry = FIRST_RETRY;
        while let Some(origins) = self.backlog.origins() {
            let started = Instant::now();
            let led: Result<Vec<bool>> = origins.iter().map(|origin| self.advance(origin)).collect();
            self.leases.retain(|origin, lease| led.is_ok() && lease.is_held() && self.backlog.has(origin));
            let earlier_failure = std::mem::replace(&mut *self.backlog.0.failure.lock(), led.as_ref().err().cloned());
            embedded();
            match led {
                Ok(led) if led.contains(&true) => retry = FIRST_RETRY,
                // Looking for another process's vectors takes a tenth of the time at most.
                Ok(_) => std::thread::sleep(FOLLOW_INTERVAL.max(started.elapsed() * 10)),
                Err(error) => {
                    if earlier_failure.is_none() {
                        tracing::warn!(%error, "cannot embed; new tools are found by their words until that works again");
                    }
                    std::thread::sleep(retry);
                    retry = LONGEST_RETRY.min(retry * 2);
                }
            }
        }
    }

    /// Does one round of work for an origin, and says whether this process is the one that embeds it.
    fn advance(&mut self, origin: &Origin) -> Result<bool> {
        if !self.leases.contains_key(origin) {
            let lease = self.store.try_lease(&format!("embed {} {}", self.embedder.id(), origin.0))?;
            self.leases.extend(lease.map(|lease| (origin.clone(), lease)));
        }
        let leads = self.leases.contains_key(origin);
        let entries = self.backlog.take_newest(origin, if leads { BATCH } else { usize::MAX });
        let mut outcome = fill_from_cache(&self.store, &*self.embedder, &entries);
        if leads {
            outcome = outcome.and_then(|()| self.embed(&entries));
        }
        self.backlog.put_back(
            origin,
            entries.iter().filter(|entry| entry.embedding.get().is_none()).map(Arc::downgrade).collect(),
        );
        outcome.map(|()| leads)
    }

    fn embed(&mut self, entries: &[Arc<Entry>]) -> Result<()> {
        let by_view = by_view(entries);
        let views: Vec<(Fingerprint, &str)> =
            by_view.iter().map(|(&hash, entries)| (hash, &*entries[0].text.view)).collect();
        if views.is_empty() {
            return Ok(());
        }
        let embeddings = metrics::timed("embed_batch", || self.encode(&views))?;
        let rows: Vec<_> = embeddings.iter().map(|(hash, embedding)| (*hash, embedding.to_bytes())).collect();
        // Stored first, so that a restart embeds nothing that was reported as done.
        self.store.put_vectors(self.embedder.id(), &rows)?;
        embeddings.into_iter().for_each(|(hash, embedding)| share(embedding, &by_view[&hash]));
        Ok(())
    }

    fn encode(&self, views: &[(Fingerprint, &str)]) -> Result<Vec<(Fingerprint, Embedding)>> {
        let embedder = &*self.embedder;
        let encode = |chunk: &[(Fingerprint, &str)]| {
            let texts: Vec<&str> = chunk.iter().map(|&(_, view)| view).collect();
            let encoded = embedder.embed_tools(&texts)?;
            metrics::count_embedded(encoded.iter().map(|encoded| encoded.tokens.len()).sum());
            chunk.iter().zip(encoded).map(|(&(hash, _), encoded)| Ok((hash, Embedding::new(&encoded)?))).collect()
        };
        let chunks = views.par_chunks(if embedder.is_local() { 1 } else { BATCH }).with_max_len(1);
        let done: Result<Vec<Vec<_>>> =
            catch_unwind(AssertUnwindSafe(|| self.pool.install(|| chunks.map(encode).collect())))
                .unwrap_or_else(|_| Err(Code::Model.because("the model crashed")));
        Ok(done?.into_iter().flatten().collect())
    }
}

/// Gives each of `entries` that lacks an embedding the stored one, where there is one.
pub fn fill_from_cache<'a>(
    store: &Store,
    embedder: &dyn Embedder,
    entries: impl IntoIterator<Item = &'a Arc<Entry>>,
) -> Result<()> {
    let by_view = by_view(entries);
    let mut hashes: Vec<Fingerprint> = by_view.keys().copied().collect();
    hashes.sort_unstable();
    store.vectors(embedder.id(), &hashes, |hash, bytes| {
        if let Some(embedding) = Embedding::from_bytes(bytes) {
            embedder.expect_width(embedding.vector.width());
            share(embedding, &by_view[&hash]);
        }
    })
}

/// The entries without an embedding. Copies of a tool share one.
fn by_view<'a>(entries: impl IntoIterator<Item = &'a Arc<Entry>>) -> HashMap<Fingerprint, Vec<&'a Entry>> {
    let mut groups: HashMap<_, Vec<&Entry>> = HashMap::new();
    for entry in entries.into_iter().filter(|entry| entry.embedding.get().is_none()) {
        groups.entry(entry.view_hash).or_default().push(entry);
    }
    groups
}

fn share(embedding: Embedding, entries: &[&Entry]) {
    let embedding = Arc::new(embedding);
    for entry in entries {
        entry.embedding.get_or_init(|| embedding.clone());
    }
}
