//! Keeps the store in step with config files, catalog files and registered servers.
//!
//! Every process reads its files and the registrations, and so can call any server. For each origin
//! only the holder of its lease crawls: a [`lead::Lead`] runs one [`keeper::Keeper`] for each server.
//! The other processes read tools and health from the store, and take over when the lease is free.

mod catalogs;
mod health;
mod keeper;
mod lead;
mod pace;
mod source;
mod status;
mod upkeep;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorData};
use source::{Source, SourceKind};
pub use status::{Era, Freshness, ServerState, ServerStatus, ServersReport};
use tokio::sync::Semaphore;

use crate::catalog::Origin;
use crate::crawl::{self, CrawlSettings, Crawler, Relay, Upstream};
use crate::error::{Code, Result};
use crate::store::{Kind, Lease, Store, Topic};

/// How often files are checked for edits and children for idleness.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// Listings that are checked and stored at once, each on a thread.
const WRITERS: usize = 4;

/// The files that a process takes its servers from.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SourceFiles {
    /// Host configs and `toolscout.toml`.
    pub configs: Vec<PathBuf>,
    /// Tool lists that need no crawl.
    pub catalogs: Vec<PathBuf>,
}

impl SourceFiles {
    /// Everything that this process sees. Where two origins have one server id, the first wins.
    pub(crate) fn origins(&self) -> Vec<Origin> {
        self.sources().into_iter().map(|source| source.origin).collect()
    }

    fn sources(&self) -> Vec<Source> {
        let configs = self.configs.iter().cloned().map(SourceKind::Config);
        let catalogs = self.catalogs.iter().cloned().map(SourceKind::Catalog);
        let sources = configs.chain(catalogs).chain([SourceKind::Registered]).map(Source::new);
        let mut seen = BTreeSet::new();
        sources.filter(|source| seen.insert(source.origin.clone())).collect()
    }
}

/// The running sources of one process.
pub struct Sources {
    shared: Arc<Shared>,
    runtime: tokio::runtime::Handle,
    started: Once,
}

struct Shared {
    crawler: Arc<Crawler>,
    /// In order of precedence. The registered servers come last.
    sources: Vec<Arc<Source>>,
    /// False where servers are listed only when someone asks for it.
    crawls: bool,
    slots: Semaphore,
    writers: Semaphore,
    /// Held to change a registration, which takes more than one write.
    registering: parking_lot::Mutex<()>,
}

impl Sources {
    /// Reads every file, failing on a broken one, and stores the catalogs. With `crawls` it then starts
    /// crawling and watching the files, on `runtime`. It blocks, but waits for no server.
    pub fn start(
        store: &Store,
        files: &SourceFiles,
        settings: &CrawlSettings,
        crawls: bool,
        runtime: &tokio::runtime::Handle,
    ) -> Result<Self> {
        let shared = Arc::new(Shared {
            crawler: Crawler::new(store, settings),
            sources: files.sources().into_iter().map(Arc::new).collect(),
            crawls,
            slots: Semaphore::new(settings.concurrency.get().into()),
            writers: Semaphore::new(WRITERS),
            registering: parking_lot::Mutex::default(),
        });
        for source in &shared.sources {
            source.load(&shared.crawler)?;
        }
        let sources = Self { shared, runtime: runtime.clone(), started: Once::new() };
        if crawls {
            // Here and not in the background, so that no answer holds a server that its file no longer has.
            let leases = sources.shared.sources.iter().map(|source| lead::take_lease(store, source).ok().flatten());
            sources.run(leases);
        }
        if sources.shared.sources.len() > 1 {
            sources.shared.report(store)?.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        }
        Ok(sources)
    }

    /// Starts the background work, once. `leases` holds those already taken, in the order of the sources.
    fn run(&self, mut leases: impl Iterator<Item = Option<Arc<dyn Lease>>>) {
        self.started.call_once(|| {
            crawl::raise_open_file_limit();
            let tasks = &self.shared.crawler.tasks;
            for source in &self.shared.sources {
                let lease = leases.next().flatten();
                if !matches!(source.kind, SourceKind::Catalog(_)) {
                    tasks.spawn_on(lead::lead_or_follow(self.shared.clone(), source.clone(), lease), &self.runtime);
                }
                let watching = watch(self.shared.crawler.clone(), source.clone());
                tasks.spawn_on(self.shared.crawler.stop.clone().run_until_cancelled_owned(watching), &self.runtime);
            }
        });
    }

    /// The ids of all declared servers, whether or not they have listed tools yet.
    pub fn declared_ids(&self) -> Vec<String> {
        let mut ids = BTreeSet::new();
        for source in &self.shared.sources {
            ids.extend(source.declared.borrow().upstreams.keys().cloned());
        }
        ids.into_iter().collect()
    }

    /// Sends a call to a server, once, and connects first where that is needed. The inner error is the
    /// server's own answer. Dropping the future cancels the call.
    pub async fn call(
        &self,
        server: &str,
        params: CallToolRequestParams,
        relay: Relay,
    ) -> Result<Result<CallToolResponse, ErrorData>> {
        self.upstream(server)?.1.call(params, relay).await
    }

    fn upstream(&self, id: &str) -> Result<(&Arc<Source>, Arc<Upstream>)> {
        let mut sources = self.shared.sources.iter();
        sources.find_map(|source| Some((source, source.declared.borrow().upstreams.get(id)?.clone()))).ok_or_else(
            || {
                Code::UnknownServer.because(format!(
                    "no server {id:?} has a command or a URL to reach it by; a plain list of tools can only be searched"
                ))
            },
        )
    }

    /// Stops crawling and ends every child.
    pub async fn shutdown(&self) {
        self.shared.crawler.shutdown().await;
    }
}

impl Drop for Sources {
    fn drop(&mut self) {
        self.shared.crawler.stop.cancel();
    }
}

/// The servers of `origin` that have tools in the store.
fn stored_ids(store: &Store, origin: &Origin) -> Result<BTreeSet<String>> {
    let mut ids = BTreeSet::new();
    store.catch_up(std::slice::from_ref(origin), |head| {
        ids.insert(head.server.clone());
        false
    })?;
    Ok(ids)
}

/// Takes up edits to a source, and stops its idle children.
async fn watch(crawler: Arc<Crawler>, source: Arc<Source>) {
    let registrations =
        matches!(source.kind, SourceKind::Registered).then(|| crawler.store.writes(Topic::Records(Kind::Registration)));
    loop {
        let (owner, watched) = (crawler.clone(), source.clone());
        let _ = crawler.tasks.spawn_blocking(move || watched.reload_if_edited(&owner)).await;
        source.declared.borrow().upstreams.values().for_each(|upstream| upstream.stop_if_idle());
        match &registrations {
            Some(writes) => tokio::time::timeout(WATCH_INTERVAL, writes.next()).await.unwrap_or(()),
            None => tokio::time::sleep(WATCH_INTERVAL).await,
        }
    }
}
