//! What an MCP host lists, and waiting until there is something to search.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::call::gateway::{self, CALL_TOOL};
use crate::engine::Engine;
use crate::error::{Code, Result};
use crate::policy::{Caller, Right};
use crate::select::SEARCH_TOOLS;

/// Hosts time requests out after 30 s or more.
const LONGEST_WARM_UP: Duration = Duration::from_secs(20);
/// With some tools at hand, how long to wait for the next server, or for vectors.
const WAIT_FOR_MORE: Duration = Duration::from_secs(3);
const VECTOR_CHECK_INTERVAL: Duration = Duration::from_millis(10);

impl Engine {
    /// The definitions that an MCP host lists: the gateway's three, then the pinned tools.
    pub(crate) fn listed_tools(&self, caller: &Caller) -> Result<Vec<Value>> {
        self.0.guard.keys.readmit(caller)?;
        // A key that may only call still needs the gateway's definitions, but learns nothing from them.
        if !caller.has(Right::Select) {
            return caller.require(Right::Call).map(|()| gateway::definitions("").into());
        }
        let view = self.0.guard.view();
        let scope = view.scope(caller, None)?;
        let overview = self.0.calls.overviews.of(&view.snapshot, &scope);
        let pinned =
            self.0.selector.pinned(&view, &scope).into_iter().map(|tool| gateway::pinned_definition(&view, tool));
        Ok(gateway::definitions(&overview).into_iter().chain(pinned).collect())
    }

    /// The definition of a pinned tool. Any other name gets one and the same error.
    pub(crate) fn pinned_tool(&self, caller: &Caller, name: &str) -> Result<Value> {
        let view = self.0.guard.view();
        let scope = view.scope(caller, None)?;
        let tool = view.resolve(&scope, name).ok().filter(|tool| self.0.selector.pinned(&view, &scope).contains(tool));
        tool.map(|tool| gateway::pinned_definition(&view, tool)).ok_or_else(|| {
            Code::UnknownTool
                .because(format!("that tool is not listed; run what {SEARCH_TOOLS} finds with {CALL_TOOL}"))
        })
    }

    /// Marked as changed whenever a host's list may have.
    pub(crate) fn list_changes(&self) -> tokio::sync::watch::Receiver<()> {
        self.0.guard.watch()
    }

    /// Waits a bounded time for servers that have never listed their tools, and for vectors.
    pub(crate) async fn warm_up(&self) {
        let snapshot = || self.0.guard.view().snapshot.clone();
        let complete = async {
            if !self.unlisted_servers(&snapshot()).is_empty() {
                self.0.sources.settled().await;
                let _ = self.unblock(Self::sync).await;
            }
            let is_embedding = || self.0.models.embedder.is_some() && self.0.indexer.embedding_failure().is_none();
            while is_embedding() && snapshot().vectors.missing() > 0 {
                sleep(VECTOR_CHECK_INTERVAL).await;
            }
        };
        // One server that hangs must not hold up the others.
        let mut changes = self.list_changes();
        let quiet =
            async { while timeout(WAIT_FOR_MORE, changes.changed()).await.is_ok() || snapshot().tools.is_empty() {} };
        tokio::select! {
            () = complete => {}
            _ = timeout(LONGEST_WARM_UP, quiet) => {}
        }
    }
}
