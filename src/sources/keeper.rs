//! Keeps one server's tools fresh: list, store, wait for a reason, and again.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::health::{self, Board, Health};
use super::pace::{Backoff, in_slot, jittered};
use super::{Era, Freshness, ServerState, Shared};
use crate::catalog::Origin;
use crate::crawl::{Cause, Failure, Pages, Subscription, Upstream};
use crate::error::Result;
use crate::store::{Kind, Lease, Store, WhileRecorded};

const SECOND: Duration = Duration::from_secs(1);
/// How long a server keeps its slot. Starting a program is real work for this machine; waiting for a socket is not.
const STDIO_PATIENCE: Duration = Duration::from_millis(1500);
const REMOTE_PATIENCE: Duration = Duration::from_millis(500);
/// An empty list is believed only if it is still empty after this long.
const BLINK: Duration = SECOND;
/// The pause between two lists on notice. It grows to the second value while notices keep coming.
const QUIET: (Duration, Duration) = (Duration::from_millis(20), SECOND);
const RETRY: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(60));
const RESUBSCRIBE: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(60));
/// A subscription that lasted this long was no failure.
const STEADY: Duration = Duration::from_secs(10);
const FIRST_POLL: Duration = Duration::from_secs(5);
/// A server that announces changes, or that must be started to be asked, is polled this many times less often.
const RARE_POLL_FACTOR: u32 = 10;

/// What the keepers of one origin share while this process holds its lease.
pub struct Term {
    pub shared: Arc<Shared>,
    pub origin: Origin,
    pub lease: Arc<dyn Lease>,
    pub board: Board,
}

pub struct Keeper {
    term: Arc<Term>,
    upstream: Arc<Upstream>,
    health: Health,
    /// The newest refresh request.
    requests: watch::Receiver<i64>,
    changes: watch::Receiver<u64>,
    /// The count of changes when the last list was asked for.
    listed_changes: u64,
    subscription: Option<(Subscription, Instant)>,
    is_known_empty: bool,
    quiet: Backoff,
    retry: Backoff,
    resubscribe: Backoff,
    poll: Backoff,
}

impl Keeper {
    pub fn new(term: Arc<Term>, upstream: Arc<Upstream>, health: Health, requests: watch::Receiver<i64>) -> Self {
        Self {
            changes: upstream.changes(),
            listed_changes: 0,
            subscription: None,
            is_known_empty: false,
            quiet: Backoff::new(QUIET.0, QUIET.1),
            retry: Backoff::new(RETRY.0, RETRY.1),
            resubscribe: Backoff::new(RESUBSCRIBE.0, RESUBSCRIBE.1),
            poll: Backoff::new(FIRST_POLL, term.shared.crawler.settings.poll),
            term,
            upstream,
            health,
            requests,
        }
    }

    /// Runs until `stop`, which never interrupts a write. A dormant keeper first waits for a refresh request.
    pub async fn run(mut self, is_dormant: bool, stop: CancellationToken) {
        let answered = self.health.answered;
        if is_dormant && stop.run_until_cancelled(requested(&mut self.requests, answered)).await.is_none() {
            return;
        }
        loop {
            let request = *self.requests.borrow();
            let Some(fetched) = stop.run_until_cancelled(self.fetch()).await.filter(|_| !stop.is_cancelled()) else {
                return;
            };
            let earlier = self.health.clone();
            let stored = match fetched {
                Ok(pages) => self.store(pages).await,
                Err(failure) => Err(failure),
            };
            let wait = match stored {
                Ok(wait) => wait,
                Err(failure) => self.fail(failure).await,
            };
            (self.health.answered, self.health.stderr) = (request, self.upstream.stderr());
            let is_news =
                (earlier.state, &earlier.error, earlier.answered) != (self.health.state, &self.health.error, request);
            self.term.board.post(&health::key(&self.term.origin, &self.upstream.spec.id), &self.health, is_news);
            if stop.run_until_cancelled(self.rest(wait)).await.is_none() {
                return;
            }
        }
    }

    async fn fetch(&mut self) -> Result<Pages, Failure> {
        let shared = self.term.shared.clone();
        let patience = if self.upstream.is_stdio() { STDIO_PATIENCE } else { REMOTE_PATIENCE };
        let pages = match self.subscription {
            Some(_) => self.list().await?,
            None => in_slot(&shared.slots, patience, self.list()).await?,
        };
        if !pages.is_empty() || self.is_known_empty {
            return Ok(pages);
        }
        sleep(BLINK).await;
        self.list().await
    }

    async fn list(&mut self) -> Result<Pages, Failure> {
        let connection = self.upstream.connect().await?;
        // Subscribe first: a change between the two steps would otherwise be missed.
        if !self.subscription.as_ref().is_some_and(|(subscription, _)| subscription.is_on(&connection)) {
            self.subscription = connection.subscribe().await.map(|subscription| (subscription, Instant::now()));
        }
        self.health.transport = Some(connection.transport.into());
        self.health.protocol_version = Some(connection.protocol_version().into());
        self.health.era = Some(if connection.is_stateless() { Era::Stateless } else { Era::Handshake });
        self.listed_changes = *self.changes.borrow();
        self.upstream.list(&connection).await
    }

    /// Returns the time until the next poll.
    async fn store(&mut self, pages: Pages) -> Result<Duration, Failure> {
        let (ttl, is_empty) = (pages.ttl, pages.is_empty());
        let upstream = self.upstream.clone();
        let shared = self.term.shared.clone();
        let _turn = shared.writers.acquire().await;
        let listing = shared.crawler.with_store(move |_| upstream.listing(pages)).await?;
        let (tools, rejected) = (listing.tools.len(), listing.rejected.first().cloned());
        if self.write(move |store, origin, _, lease| store.replace(origin, &listing, lease)).await? {
            self.poll.reset();
            let server = &self.upstream.spec.id;
            tracing::debug!(?server, tools, "stored a new list");
            if let Some(rejected) = rejected.filter(|_| self.health.state != ServerState::Ready) {
                tracing::warn!(?server, tool = ?rejected.tool, "left out a tool: {}", rejected.reason);
            }
        }
        self.is_known_empty = is_empty;
        self.retry.reset();

        let rarely = shared.crawler.settings.poll * RARE_POLL_FACTOR;
        let (freshness, wait) = match ttl {
            _ if self.subscription.is_some() => (Freshness::Push, jittered(rarely)),
            Some(ttl) => (Freshness::Ttl, jittered(ttl.min(rarely).max(SECOND))),
            None if self.upstream.is_stdio() => (Freshness::Poll, jittered(rarely)),
            None => (Freshness::Poll, self.poll.take()),
        };
        let health = &mut self.health;
        (health.state, health.freshness, health.listed_at) =
            (ServerState::Ready, Some(freshness), Some(Timestamp::now()));
        (health.error, health.failing_since, health.starts) = (None, None, 0);
        Ok(wait)
    }

    /// Returns the time until the next try.
    async fn fail(&mut self, failure: Failure) -> Duration {
        self.subscription = None;
        let server = &self.upstream.spec.id;
        if self.health.state == ServerState::Connecting || self.health.error.as_ref() != Some(&failure.message) {
            tracing::warn!(?server, "cannot list tools: {failure}");
        }
        let failing_for =
            Timestamp::now().duration_since(*self.health.failing_since.get_or_insert_with(Timestamp::now));
        let has_expired = failing_for.unsigned_abs() > self.term.shared.crawler.settings.keep_stale;
        let marked = self.write(move |store, origin, id, lease| match has_expired {
            true => store.retain(origin, |other| other != id, lease),
            false => store.mark_stale(origin, id, lease),
        });
        if let Err(error) = marked.await {
            tracing::debug!(?server, %error, "cannot mark the tools as stale");
        }
        self.health.state =
            if matches!(failure.cause, Cause::Login(_)) { ServerState::NeedsLogin } else { ServerState::Down };
        self.health.error = Some(failure.message);
        self.retry.take()
    }

    /// Writes to the server's listing, unless its registration has just been replaced or removed.
    async fn write(
        &self,
        edit: impl FnOnce(&Store, &Origin, &str, Option<&dyn Lease>) -> Result<bool> + Send + 'static,
    ) -> Result<bool> {
        let (term, upstream) = (self.term.clone(), self.upstream.clone());
        let work = move |store: &Store| {
            let spec = &upstream.spec;
            let registered =
                WhileRecorded { lease: &*term.lease, kind: Kind::Registration, key: &spec.id, value: spec };
            let lease: &dyn Lease = if term.origin == Origin::registered() { &registered } else { &*term.lease };
            edit(store, &term.origin, &spec.id, Some(lease))
        };
        self.term.shared.crawler.with_store(work).await
    }

    /// Waits for the next reason to list, which is `wait` at the latest.
    async fn rest(&mut self, wait: Duration) {
        let is_up = self.health.state == ServerState::Ready;
        let Self { changes, listed_changes, quiet, subscription, resubscribe, .. } = self;
        let announced = async {
            // One change that comes after the last was stored is not a burst, however soon it comes.
            let came_while_listing = *changes.borrow() != *listed_changes;
            sleep(quiet.take()).await;
            if !came_while_listing && *changes.borrow() <= *listed_changes + 1 {
                quiet.reset();
            }
            let _ = changes.wait_for(|count| count != listed_changes).await;
        };
        let lost = async {
            let Some((ending, since)) = subscription else { return std::future::pending().await };
            ending.ended().await;
            if since.elapsed() > STEADY {
                resubscribe.reset();
            }
            *subscription = None;
            sleep(resubscribe.take()).await;
        };
        tokio::select! {
            () = announced, if is_up => {}
            () = lost => {}
            () = sleep(wait) => {}
            () = requested(&mut self.requests, self.health.answered) => self.upstream.reconnect(),
        }
    }
}

async fn requested(requests: &mut watch::Receiver<i64>, answered: i64) {
    if requests.wait_for(|&request| request > answered).await.is_err() {
        std::future::pending().await
    }
}
