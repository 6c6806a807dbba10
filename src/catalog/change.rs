//! One entry of the change log.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Origin;

/// What happened to a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its definition was edited.
    Changed,
    /// It is gone.
    Removed,
}

/// A tool that came, changed or went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// The first revision that holds the change.
    pub revision: u64,
    /// Where its server was declared.
    pub origin: Origin,
    /// The server's id.
    pub server: String,
    /// The tool's name on that server.
    pub tool: String,
    /// What happened.
    pub kind: ChangeKind,
    /// The definition until then.
    pub before: Option<Value>,
    /// The definition from then on.
    pub after: Option<Value>,
}
