//! Adding, removing and refreshing servers, and waiting for whichever process crawls them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, timeout_at};

use super::health::{self, Health};
use super::source::{Source, SourceKind};
use super::{ServerState, Sources};
use crate::catalog::{Listing, Origin, ServerSpec};
use crate::crawl::{self, LoginOptions, Upstream};
use crate::error::{Code, Result};
use crate::store::{Kind, Store, Topic};

/// A server that failed or hung the last time gets this share of the usual wait.
const DOUBTFUL_SHARE: f64 = 0.3;
/// A refresh may have to wait for an attempt that is under way, and then needs one of its own.
const TIMEOUTS_PER_REFRESH: u32 = 3;

impl Sources {
    /// Resolves once each server has current tools in the store or has failed, whichever process crawls it.
    /// It gives up on slow servers after [`crate::crawl::CrawlSettings::wait`].
    pub async fn settled(&self) {
        if !self.shared.crawls {
            return;
        }
        let (start, wait) = (Instant::now(), self.shared.crawler.settings.wait);
        let mut servers = Vec::new();
        for source in self.shared.sources.iter().filter(|source| !matches!(source.kind, SourceKind::Catalog(_))) {
            let _ = timeout_at(start + wait, source.is_attended.subscribe().wait_for(|&is_attended| is_attended)).await;
            servers.extend(
                source.declared.borrow().upstreams.keys().map(|id| (health::key(&source.origin, id), id.clone())),
            );
        }
        let is_pending = |health: Option<&Health>| health.is_none_or(|health| health.state == ServerState::Connecting);
        let healths =
            self.wait_for_health(start, |healths| {
                let pending = servers.iter().map(|(key, _)| healths.get(key)).filter(|&health| is_pending(health));
                pending
                    .map(|health| {
                        if health.is_some_and(|health| health.starts > 1) { wait.mul_f64(DOUBTFUL_SHARE) } else { wait }
                    })
                    .max()
            });
        let healths = healths.await.unwrap_or_default();
        for (_, server) in servers.iter().filter(|(key, _)| is_pending(healths.get(key))) {
            tracing::warn!(?server, "has not answered yet; `toolscout servers refresh` waits longer");
        }
    }

    /// Reads the health records after each write, for as long as `still_needs` asks to wait.
    async fn wait_for_health(
        &self,
        start: Instant,
        still_needs: impl Fn(&HashMap<String, Health>) -> Option<Duration>,
    ) -> Result<HashMap<String, Health>> {
        let crawler = &self.shared.crawler;
        let writes = crawler.store.writes(Topic::Records(Kind::Health));
        loop {
            let healths = crawler.with_store(health::read_all).await?;
            let Some(wait) = still_needs(&healths).filter(|&wait| start.elapsed() < wait) else { return Ok(healths) };
            let _ = timeout_at(start + wait, writes.next()).await;
        }
    }

    /// Has these servers listed anew, and returns once each attempt has ended.
    pub async fn refresh(&self, ids: &[String]) -> Result<()> {
        let servers = ids.iter().map(|id| self.upstream(id)).collect::<Result<Vec<_>>>()?;
        let keys = servers.iter().map(|(source, upstream)| health::key(&source.origin, &upstream.spec.id)).collect();
        let longest = servers.iter().map(|(_, upstream)| upstream.timeout()).max().unwrap_or_default();
        let requests = self.shared.crawler.with_store(move |store| request_refresh(store, keys)).await?;
        match self.wait_for_answers(&requests, longest.saturating_mul(TIMEOUTS_PER_REFRESH), |_| true).await? {
            true => Ok(()),
            false => {
                Err(Code::Timeout.because("the refresh has not ended yet; `toolscout servers list` shows how it goes"))
            }
        }
    }

    async fn wait_for_answers(
        &self,
        requests: &[(String, i64)],
        wait: Duration,
        counts: impl Fn(&Health) -> bool,
    ) -> Result<bool> {
        self.run(std::iter::empty());
        let is_answered = |healths: &HashMap<String, Health>| {
            requests.iter().all(|(key, request)| {
                healths.get(key).is_some_and(|health| health.answered >= *request && counts(health))
            })
        };
        Ok(is_answered(&self.wait_for_health(Instant::now(), |healths| (!is_answered(healths)).then_some(wait)).await?))
    }

    /// Registers servers for every process on this store, and waits a while for their first lists.
    pub async fn register(&self, specs: Vec<ServerSpec>) -> Result<()> {
        for spec in &specs {
            Upstream::new(&self.shared.crawler, spec.clone()).check()?;
        }
        let fingerprints: Vec<String> = specs.iter().map(health::fingerprint).collect();
        let requests = self.edit_registered(specs.iter().map(|spec| spec.id.clone()).collect(), move |store| {
            let keys = specs.iter().map(|spec| health::key(&Origin::registered(), &spec.id));
            let requests = request_refresh(store, keys.collect())?;
            let records: Vec<_> = specs.iter().map(|spec| (&spec.id, spec)).collect();
            store.put_records(Kind::Registration, &records, None).map(|()| requests)
        });
        let wait = self.shared.crawler.settings.wait;
        self.wait_for_answers(&requests.await?, wait, |health| fingerprints.contains(&health.spec)).await.map(drop)
    }

    /// Registers a plain list of tools, in place of whatever was registered under its id.
    pub async fn register_listing(&self, listing: Listing) -> Result<()> {
        let work = self.edit_registered(vec![listing.server.clone()], move |store| {
            unregister(store, &listing.server)?;
            store.replace(&Origin::registered(), &listing, None)
        });
        work.await.map(drop)
    }

    /// Removes a registered server with its tools and its login.
    pub async fn remove(&self, id: &str) -> Result<()> {
        let server = id.to_owned();
        let work = move |store: &Store| {
            Ok(unregister(store, &server)? | store.retain(&Origin::registered(), |other| other != server, None)?)
        };
        match self.edit_registered(Vec::new(), work).await? {
            true => Ok(()),
            false => {
                let (files, ids) = (self.shared.sources.clone(), [id.to_owned()]);
                self.shared.crawler.with_store(move |store| refuse_if_in_a_file(store, &files, &ids)).await?;
                Err(Code::UnknownServer
                    .because(format!("no server {id:?} is registered; `toolscout servers list` shows the ids")))
            }
        }
    }

    /// Runs `edit`, unless a file has one of the `new_ids` and would hide it.
    async fn edit_registered<T: Send + 'static>(
        &self,
        new_ids: Vec<String>,
        edit: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared.clone();
        let work = move |store: &Store| {
            refuse_if_in_a_file(store, &shared.sources, &new_ids)?;
            let _turn = shared.registering.lock();
            let outcome = edit(store)?;
            shared.sources.last().into_iter().for_each(|registered| registered.reload_if_edited(&shared.crawler));
            Ok(outcome)
        };
        self.shared.crawler.with_store(work).await
    }

    /// Logs in to a server with OAuth and lists it anew. `visit` gets the page that the person must open.
    pub async fn login(&self, id: &str, options: &LoginOptions, visit: impl FnOnce(&str)) -> Result<()> {
        self.upstream(id)?.1.login(options, visit).await?;
        self.refresh(&[id.into()]).await
    }
}

/// Each request is a number above any that was answered, whatever the clocks of other machines say.
fn request_refresh(store: &Store, keys: Vec<String>) -> Result<Vec<(String, i64)>> {
    let request = |key: String| {
        let earlier: i64 = store.record(Kind::Refresh, &key)?.unwrap_or_default();
        Ok((key, Timestamp::now().as_microsecond().max(earlier + 1)))
    };
    let requests = keys.into_iter().map(request).collect::<Result<Vec<_>>>()?;
    store.put_records(Kind::Refresh, &requests, None)?;
    Ok(requests)
}

fn unregister(store: &Store, id: &str) -> Result<bool> {
    let Some(spec) = store.record::<ServerSpec>(Kind::Registration, id)? else { return Ok(false) };
    crawl::forget_login(store, &spec)?;
    store.delete_record(Kind::Registration, id)
}

fn refuse_if_in_a_file(store: &Store, sources: &[Arc<Source>], ids: &[String]) -> Result<()> {
    for source in sources.iter().filter(|_| !ids.is_empty()) {
        let taken = match source.kind {
            SourceKind::Config(_) => ids.iter().find(|&id| source.declared.borrow().upstreams.contains_key(id)),
            SourceKind::Catalog(_) => {
                let stored = super::stored_ids(store, &source.origin)?;
                ids.iter().find(|&id| stored.contains(id))
            }
            SourceKind::Registered => None,
        };
        if let Some(id) = taken {
            return Err(
                Code::Conflict.because(format!("server {id:?} comes from {}; change it in that file", source.origin.0))
            );
        }
    }
    Ok(())
}
