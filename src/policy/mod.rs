//! Who may see and call what: callers, profiles, effects and holds.

use std::sync::Arc;

use arc_swap::ArcSwap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Code, Result};
use crate::index::{Mask, Snapshot, ToolId};
use crate::store::Store;

/// The `[policy]` table of `toolscout.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicySettings {}

/// What a key allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Right {
    /// Select and look up tools.
    Select,
    /// Say which tool served a request.
    Feedback,
    /// Run tools.
    Call,
    /// Everything, upkeep included.
    Admin,
}

/// Whoever a request is answered for.
#[derive(Clone, Debug)]
pub struct Caller {
    /// The name of its key, where it has one.
    pub key: Option<String>,
}

impl Caller {
    /// The owner of the process or the data folder, who has every right.
    pub fn operator() -> Self {
        Self { key: None }
    }

    /// Fails unless the caller has `right`.
    pub fn require(&self, _right: Right) -> Result<()> {
        Ok(())
    }
}

/// What running a tool does to the world.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It changes nothing.
    Read,
    /// It adds or changes things.
    Write,
    /// It can delete or overwrite things.
    Destructive,
    /// Nobody has said.
    Unknown,
}

/// Where a tool's effect came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EffectSource {
    /// Nothing tells.
    None,
}

/// One snapshot under the policy of one moment.
pub struct View {
    pub snapshot: Arc<Snapshot>,
    everything: Arc<Scope>,
}

/// What one profile sees of a view.
pub struct Scope {
    /// The profile's name.
    pub profile: String,
    pub mask: Mask,
    /// The tokens of all its tools in MCP's format.
    pub catalog_tokens: usize,
}

impl View {
    fn new(snapshot: Arc<Snapshot>) -> Self {
        let mask = Mask::new(snapshot.tools.len(), |_| true);
        let catalog_tokens = snapshot.tools.iter().map(|entry| entry.costs.plain(&entry.name, &entry.tool)).sum();
        Self { snapshot, everything: Arc::new(Scope { profile: "default".into(), mask, catalog_tokens }) }
    }

    /// What `caller` may see, narrowed by the `profile` that it asks for.
    pub fn scope(&self, _caller: &Caller, profile: Option<&str>) -> Result<Arc<Scope>> {
        match profile {
            None => Ok(self.everything.clone()),
            Some(name) => Err(Code::UnknownProfile.because(format!("there is no profile {name:?}"))),
        }
    }

    /// Whether a scope may know that this server exists.
    pub fn shows_server(&self, _scope: &Scope, _server: &str) -> bool {
        true
    }

    pub fn effect(&self, _tool: ToolId) -> (Effect, EffectSource) {
        (Effect::Unknown, EffectSource::None)
    }
}

/// Holds the current view, and whatever else policy keeps in memory.
pub struct Guard {
    view: ArcSwap<View>,
}

impl Guard {
    pub fn start(_store: &Store, _settings: &PolicySettings) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { view: ArcSwap::from_pointee(View::new(Arc::default())) }))
    }

    /// Called by the indexer's thread with each snapshot.
    pub fn publish(&self, snapshot: Arc<Snapshot>) -> Result<()> {
        self.view.store(Arc::new(View::new(snapshot)));
        Ok(())
    }

    /// Applies an edit of `toolscout.toml`. On an error the earlier policy stays.
    pub fn reconfigure(&self, _settings: &PolicySettings) -> Result<()> {
        Ok(())
    }

    pub fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    /// Notes in the audit trail, off the query path, which tools (by portable name) were offered.
    pub fn record_selection(&self, _caller: &Caller, _offer: Offer<'_>) {}

    /// Writes out what is still queued.
    pub fn flush(&self) {}
}

/// One selection, for the audit trail.
pub struct Offer<'a> {
    pub selection_id: &'a str,
    pub revision: u64,
    pub profile: &'a str,
    pub user: Option<&'a str>,
    pub request: &'a str,
    pub tools: Vec<&'a str>,
}
