//! Crawling the servers of one origin for as long as this process holds its lease.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::health::{self, Board, Health};
use super::keeper::{Keeper, Term};
use super::source::{Source, SourceKind};
use super::{ServerState, Shared};
use crate::crawl::Upstream;
use crate::error::Result;
use crate::store::{Kind, Lease, Store, Topic};

/// How often a follower asks for the lease, and a leader checks that it still has it.
const LEASE_INTERVAL: Duration = Duration::from_millis(500);
const REQUEST_LIFE: Duration = Duration::from_secs(600);

/// Takes the lease of a source if it is free, and drops the servers that the source no longer declares.
pub fn take_lease(store: &Store, source: &Source) -> Result<Option<Arc<dyn Lease>>> {
    if matches!(source.kind, SourceKind::Catalog(_)) {
        return Ok(None);
    }
    let lease = store.try_lease(&format!("crawl {}", source.origin.0))?;
    if let Some(lease) = &lease {
        prune(store, source, &**lease)?;
    }
    Ok(lease)
}

fn prune(store: &Store, source: &Source, lease: &dyn Lease) -> Result<()> {
    // Registered servers go when someone removes them, and plain lists among them have no declaration.
    if matches!(source.kind, SourceKind::Config(_)) {
        let declared = source.declared.borrow().upstreams.clone();
        store.retain(&source.origin, |id| declared.contains_key(id), Some(lease))?;
    }
    Ok(())
}

pub async fn lead_or_follow(shared: Arc<Shared>, source: Arc<Source>, mut lease: Option<Arc<dyn Lease>>) {
    let crawler = shared.crawler.clone();
    loop {
        if lease.is_none() {
            let source = source.clone();
            lease = crawler.with_store(move |store| take_lease(store, &source)).await.ok().flatten();
        }
        if let Some(lease) = lease.take() {
            let term = Term { shared: shared.clone(), origin: source.origin.clone(), lease, board: Board::default() };
            Lead { term: Arc::new(term), source: source.clone(), keepers: HashMap::new() }.run().await;
        }
        source.is_attended.send_replace(true);
        if crawler.stop.run_until_cancelled(sleep(LEASE_INTERVAL)).await.is_none() {
            return;
        }
    }
}

struct Running {
    upstream: Arc<Upstream>,
    requests: watch::Sender<i64>,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

pub struct Lead {
    term: Arc<Term>,
    source: Arc<Source>,
    keepers: HashMap<String, Running>,
}

impl Lead {
    /// Runs until shutdown or the loss of the lease.
    async fn run(mut self) {
        let term = self.term.clone();
        let crawler = &term.shared.crawler;
        let refreshes = crawler.store.writes(Topic::Records(Kind::Refresh));
        let mut declared = self.source.declared.subscribe();
        let mut lease_checks = tokio::time::interval(LEASE_INTERVAL);
        let (mut is_behind, mut written_at) = (true, Instant::now());
        while term.lease.is_held() {
            if is_behind {
                let upstreams = declared.borrow_and_update().upstreams.clone();
                is_behind = self
                    .catch_up(upstreams)
                    .await
                    .inspect_err(|error| tracing::debug!(%error, "cannot crawl yet"))
                    .is_err();
                self.source.is_attended.send_replace(true);
            }
            tokio::select! {
                () = crawler.stop.cancelled() => break,
                _ = declared.changed() => is_behind = true,
                () = refreshes.next() => is_behind = true,
                _ = lease_checks.tick() => {}
                () = term.board.due(written_at) => {
                    term.board.write(crawler, &term.lease).await;
                    written_at = Instant::now();
                }
            }
        }
        self.stop_keepers(|_| true).await;
        term.board.write(crawler, &term.lease).await;
    }

    /// Has exactly one keeper run for each of `upstreams`, and hands them their refresh requests.
    async fn catch_up(&mut self, upstreams: BTreeMap<String, Arc<Upstream>>) -> Result<()> {
        let term = self.term.clone();
        let crawler = &term.shared.crawler;
        self.stop_keepers(|upstream| {
            upstreams.get(&upstream.spec.id).is_none_or(|declared| !Arc::ptr_eq(declared, upstream))
        })
        .await;
        term.board.write(crawler, &term.lease).await;

        let (source, lease) = (self.source.clone(), term.lease.clone());
        let (mut healths, requests) = crawler.with_store(move |store| read_and_tidy(store, &source, &*lease)).await?;
        let mut starting = Vec::new();
        for (id, upstream) in upstreams {
            let key = health::key(&term.origin, &id);
            let request = requests.get(&key).copied().unwrap_or_default();
            if let Some(running) = self.keepers.get(&id) {
                running.requests.send_replace(request);
                continue;
            }
            let spec = health::fingerprint(&upstream.spec);
            let mut health = healths
                .remove(&key)
                .filter(|health| health.spec == spec)
                .unwrap_or(Health { spec, ..Health::default() });
            let is_dormant = self.may_rest(&health);
            if !is_dormant {
                (health.state, health.starts) = (ServerState::Connecting, health.starts.saturating_add(1));
                term.board.post(&key, &health, false);
            }
            starting.push((id, upstream, health, request, is_dormant));
        }
        term.board.write(crawler, &term.lease).await;

        for (id, upstream, health, request, is_dormant) in starting {
            let (requests, stop) = (watch::Sender::new(request), crawler.stop.child_token());
            let keeper = Keeper::new(term.clone(), upstream.clone(), health, requests.subscribe());
            let task = crawler.tasks.spawn(keeper.run(is_dormant, stop.clone()));
            self.keepers.insert(id, Running { upstream, requests, stop, task });
        }
        Ok(())
    }

    /// Whether a server can be left alone until someone asks for a refresh.
    fn may_rest(&self, health: &Health) -> bool {
        let settings = &self.term.shared.crawler.settings;
        let is_recent = |time: Timestamp| Timestamp::now().duration_since(time).unsigned_abs() < settings.reuse;
        !self.term.shared.crawls
            || (settings.one_shot && health.state == ServerState::Ready && health.listed_at.is_some_and(is_recent))
    }

    /// Returns once they have made their last writes.
    async fn stop_keepers(&mut self, is_ending: impl Fn(&Arc<Upstream>) -> bool) {
        let ending: Vec<_> = self.keepers.extract_if(|_, running| is_ending(&running.upstream)).collect();
        ending.iter().for_each(|(_, running)| running.stop.cancel());
        for (_, running) in ending {
            let _ = running.task.await;
        }
    }
}

/// Drops what is stored about servers that are gone, and returns all health records and refresh requests.
fn read_and_tidy(
    store: &Store,
    source: &Source,
    lease: &dyn Lease,
) -> Result<(HashMap<String, Health>, HashMap<String, i64>)> {
    prune(store, source, lease)?;
    let healths = health::read_all(store)?;
    let prefix = health::key_prefix(&source.origin);
    let is_gone =
        |key: &str| key.strip_prefix(&prefix).is_some_and(|id| !source.declared.borrow().upstreams.contains_key(id));
    for key in healths.keys().filter(|key| is_gone(key)) {
        store.delete_record(Kind::Health, key)?;
    }
    let requests: HashMap<String, i64> = store.records(Kind::Refresh)?.into_iter().collect();
    // A young request may be for a server that is being registered just now.
    let oldest = Timestamp::now().as_microsecond() - REQUEST_LIFE.as_micros() as i64;
    for (key, _) in requests.iter().filter(|&(key, &request)| request < oldest && is_gone(key)) {
        store.delete_record(Kind::Refresh, key)?;
    }
    Ok((healths, requests))
}
