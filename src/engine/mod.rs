//! The one engine behind REST, MCP, the command line and evaluation.
//!
//! This file starts and stops the parts. Each other file adds the methods of one area.

mod access;
mod advice;
mod calls;
mod reload;
mod select;
mod servers;
mod status;
mod tools;

use std::sync::Arc;

pub use access::Identity;
pub use calls::{CallOutcome, CallRequest};
pub use status::Status;
use tokio::runtime::{Builder, Handle};
pub use tools::{
    Approval, Approved, CatalogEvent, ChangeEntry, ChangePage, ChangeQuery, Classification, Events, FieldChange,
    HeldTool, Proposal, ToolDetail, ToolPage, ToolQuery, ToolSummary,
};

use crate::call::Calls;
use crate::embed::Models;
use crate::error::Result;
use crate::index::Indexer;
use crate::policy::Guard;
use crate::runtime::OwnRuntime;
use crate::select::Selector;
use crate::settings::Settings;
use crate::sources::{SourceFiles, Sources};
use crate::store::{Kind, Store};
use crate::workers::{self, Workers};

/// The key under which a service notes its files, for commands that are given none.
const SERVING: &str = "serving";
/// Checking deep arguments against a recursive schema needs more than tokio's default. Unused stack costs nothing.
const STACK_BYTES: usize = 64 << 20;
const BLOCKING_THREADS: usize = 32;
/// Threads that wait for an embeddings endpoint cost no processor time.
const THREADS_FOR_AN_ENDPOINT: usize = 32;

/// How much of the engine a command needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Duty {
    /// Crawl, embed and answer.
    Search,
    /// Crawl, but load no model.
    Crawl,
    /// Work on what is stored: start no server and load no model.
    Upkeep,
}

/// A live, searchable catalog of tools. Clones are cheap and share everything.
///
/// It runs its own threads, so it works with or without an async runtime. Methods that are not
/// `async` block.
#[derive(Clone)]
pub struct Engine(Arc<Parts>);

struct Parts {
    settings: Settings,
    store: Store,
    models: Models,
    sources: Sources,
    indexer: Indexer,
    guard: Arc<Guard>,
    selector: Selector,
    calls: Calls,
    workers: Workers,
    runtime: OwnRuntime,
}

impl Engine {
    /// Opens the store, reads the config and catalog files, and starts crawling and embedding.
    ///
    /// It returns once the stored catalog is searchable, and waits for no server. To search a
    /// complete catalog, call [`Self::wait_until_current`] next.
    pub fn open(settings: Settings) -> Result<Self> {
        let store = open_store(&settings)?;
        Self::start(settings, store, Duty::Search)
    }

    pub(crate) fn start(settings: Settings, store: Store, duty: Duty) -> Result<Self> {
        let runtime = OwnRuntime::start(
            Builder::new_multi_thread().max_blocking_threads(BLOCKING_THREADS).thread_stack_size(STACK_BYTES),
        )?;
        let (models, sources) = std::thread::scope(|scope| {
            let loading =
                scope.spawn(|| if duty == Duty::Search { Models::load(&settings.model) } else { Models::default() });
            let sources =
                Sources::start(&store, &settings.files, &settings.crawl, duty != Duty::Upkeep, &runtime.handle);
            (loading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), sources)
        });
        let sources = sources?;
        if let Some(error) = &models.failure {
            tracing::warn!(%error, "searching without the model");
        }
        let guard = Guard::start(&store, &settings.policy)?;
        let publisher = guard.clone();
        let indexer = Indexer::start(&store, settings.files.origins(), models.embedder.clone(), move |snapshot| {
            publisher.publish(snapshot)
        })?;
        let is_remote = models.embedder.as_ref().is_some_and(|embedder| !embedder.is_local());
        let engine = Self(Arc::new(Parts {
            selector: Selector::start(&store, &settings.select, &models)?,
            calls: Calls::new(&store, &settings.calls),
            workers: Workers::start(if is_remote { THREADS_FOR_AN_ENDPOINT } else { workers::cores() })?,
            settings,
            store,
            models,
            sources,
            indexer,
            guard,
            runtime,
        }));
        engine.follow_settings_file()?;
        Ok(engine)
    }

    /// Stops crawling, ends every child process and writes out the audit trail.
    pub async fn shutdown(&self) {
        let engine = self.clone();
        let _ = self.runtime().spawn(async move { engine.0.sources.shutdown().await }).await;
        let guard = self.0.guard.clone();
        let _ = self.runtime().spawn_blocking(move || guard.flush()).await;
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The runtime that crawls. The command line serves on it too.
    pub(crate) fn runtime(&self) -> &Handle {
        &self.0.runtime.handle
    }

    /// Runs work that waits for the database off the async threads.
    pub(crate) async fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let engine = self.clone();
        self.runtime().spawn_blocking(move || work(&engine)).await?
    }

    /// Runs a query on the query threads, or refuses it when they are too far behind.
    pub(crate) async fn query<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let engine = self.clone();
        self.0.workers.run(move || work(&engine)).await
    }

    /// Notes this process's files, so that commands on the same store see the same catalog.
    pub(crate) fn announce_files(&self) -> Result<()> {
        let absolute =
            |paths: &[std::path::PathBuf]| paths.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>();
        let SourceFiles { configs, catalogs } = &self.0.settings.files;
        self.0.store.put_record(
            Kind::Source,
            SERVING,
            &SourceFiles { configs: absolute(configs)?, catalogs: absolute(catalogs)? },
        )
    }
}

pub(crate) fn open_store(settings: &Settings) -> Result<Store> {
    match (&settings.database, &settings.data_dir) {
        (Some(url), _) => Store::at_url(url),
        (None, Some(folder)) => Store::in_folder(folder),
        (None, None) => Store::in_memory(),
    }
}

/// The files of the service that last ran on this store, less those that are gone.
pub(crate) fn announced_files(store: &Store) -> Result<SourceFiles> {
    let mut files: SourceFiles = store.record(Kind::Source, SERVING)?.unwrap_or_default();
    files.configs.retain(|path| path.exists());
    files.catalogs.retain(|path| path.exists());
    Ok(files)
}
