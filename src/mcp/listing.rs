//! The tools that a host lists, and noticing when they change.

use std::time::Duration;

use rmcp::model::Tool;
use serde_json::Value;
use tokio::sync::watch;

use super::Front;
use crate::engine::Engine;
use crate::error::{Code, Result};
use crate::policy::Caller;

/// Gathers a burst of changes into one announcement, since each may cost a host its prompt cache.
const ANNOUNCEMENT_DELAY: Duration = Duration::from_secs(1);

pub async fn tools(engine: &Engine, caller: &Caller) -> Result<Vec<Tool>> {
    let caller = caller.clone();
    engine.query(move |engine| Ok(engine.listed_tools(&caller)?.into_iter().filter_map(typed).collect())).await
}

/// `None` for a definition that a host's SDK would reject, and the whole list with it.
pub fn typed(definition: Value) -> Option<Tool> {
    serde_json::from_value(definition).ok()
}

/// Follows one caller's list. Comparing lists, and not revisions, gives away no change to a hidden tool.
pub struct ListWatch<'a> {
    front: &'a Front,
    caller: &'a Caller,
    changes: watch::Receiver<()>,
    known: Vec<Tool>,
}

impl<'a> ListWatch<'a> {
    pub async fn start(front: &'a Front, caller: &'a Caller) -> Self {
        let changes = front.engine.list_changes();
        Self { front, caller, changes, known: tools(&front.engine, caller).await.unwrap_or_default() }
    }

    /// Waits for the next change. False once the key is revoked or the process stops.
    pub async fn changed(&mut self) -> bool {
        self.front.closing.run_until_cancelled(self.next_change()).await.is_some_and(|outcome| outcome.is_ok())
    }

    async fn next_change(&mut self) -> Result<()> {
        loop {
            self.changes.changed().await.map_err(|error| Code::Internal.because(error))?;
            tokio::time::sleep(ANNOUNCEMENT_DELAY).await;
            match tools(&self.front.engine, self.caller).await {
                Ok(tools) if tools == self.known => {}
                Ok(tools) => {
                    self.known = tools;
                    return Ok(());
                }
                Err(error) if error.code == Code::Overloaded => self.changes.mark_changed(),
                Err(error) => return Err(error),
            }
        }
    }
}
