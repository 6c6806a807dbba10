//! How far the catalog has come, and waiting for it.

use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::Engine;
use crate::catalog::Listing;
use crate::error::Result;
use crate::metrics;
use crate::policy::{Caller, Right};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(5);

/// The size of the catalog as one caller sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Status {
    /// Grows with every change to the catalog.
    pub revision: u64,
    /// Servers that have listed their tools.
    pub servers: usize,
    /// Tools that can be offered.
    pub tools: usize,
    /// Tools that are found by their words alone until their vectors arrive.
    pub pending_embeddings: usize,
}

impl Engine {
    /// The catalog's revision and counts.
    pub fn status(&self, caller: &Caller) -> Result<Status> {
        caller.require(Right::Select)?;
        let view = self.0.guard.view();
        let (snapshot, scope) = (&view.snapshot, view.scope(caller, None)?);
        Ok(Status {
            revision: snapshot.revision,
            servers: snapshot.servers.iter().filter(|server| view.shows_server(&scope, &server.id)).count(),
            tools: scope.mask.count(),
            pending_embeddings: self.0.models.embedder.as_ref().map_or(0, |_| snapshot.vectors.missing_in(&scope.mask)),
        })
    }

    /// Waits until each server has listed its tools or failed, and every tool has its vector.
    ///
    /// `progress` is told the tools embedded and the tools in all. If a model fails, this returns its
    /// error, and the engine goes on answering without it.
    pub fn wait_until_current(&self, mut progress: impl FnMut(usize, usize)) -> Result<()> {
        let engine = self.clone();
        futures::executor::block_on(self.runtime().spawn(async move { engine.0.sources.settled().await }))?;
        self.sync()?;
        while self.0.models.embedder.is_some() {
            let snapshot = self.0.guard.view().snapshot.clone();
            progress(snapshot.tools.len() - snapshot.vectors.missing(), snapshot.tools.len());
            if snapshot.vectors.missing() == 0 {
                break;
            }
            self.0.indexer.embedding_failure().map_or(Ok(()), Err)?;
            std::thread::sleep(PROGRESS_INTERVAL);
        }
        self.0.models.failure.clone().map_or(Ok(()), Err)
    }

    /// Waits until every write so far, by any process on the same store, shows in answers.
    pub fn sync(&self) -> Result<()> {
        self.0.indexer.sync()
    }

    /// Every server's tools, held ones included, as a catalog file holds them.
    pub fn export(&self) -> Vec<Listing> {
        let snapshot = self.0.guard.view().snapshot.clone();
        let listing = |server: &std::sync::Arc<crate::index::Server>| Listing {
            server: server.id.to_string(),
            description: server.description.clone(),
            tools: server.listed.iter().map(|entry| entry.tool.clone()).collect(),
            rejected: server.rejected.clone(),
        };
        snapshot.servers.iter().map(listing).collect()
    }

    /// The metrics in Prometheus's text format.
    pub(crate) async fn metrics(&self, caller: &Caller) -> Result<String> {
        caller.require(Right::Admin)?;
        let status = self.status(caller)?;
        let stale = self.0.guard.view().snapshot.servers.iter().filter(|server| server.stale).count();
        // The other metrics matter most when the database is down.
        let report = if self.0.store.is_reachable() { self.0.sources.report().await.ok() } else { None };
        let is_database_up = report.is_some();
        let servers = report.map(|report| report.servers).unwrap_or_default();
        let oldest = servers.iter().filter_map(|server| server.age_seconds).max().unwrap_or(0);
        Ok(metrics::render(&[
            ("revision", "The revision being served", status.revision),
            ("servers", "Servers that have listed their tools", status.servers as u64),
            ("stale_servers", "Servers that are down, whose last good tools are served", stale as u64),
            ("oldest_list_seconds", "The longest time since a crawled server listed its tools", oldest),
            ("tools", "Tools that can be offered", status.tools as u64),
            ("pending_embeddings", "Tools that wait for a vector", status.pending_embeddings as u64),
            ("queued_queries", "Queries that wait for a thread", self.0.workers.queued() as u64),
            ("database_up", "Whether the database answers", is_database_up.into()),
        ]))
    }
}
