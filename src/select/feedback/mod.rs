//! Learning from use: hosts report which tool served a request, and like requests then favour that tool.

mod lessons;
mod memory;

use jiff::Timestamp;
pub use lessons::{Lesson, Lessons, Probe, Teacher};
pub use memory::Memory;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::request::check_length;
use crate::error::{Code, Result};
use crate::limits;

/// Bytes in a reported request. The text is stored, and a model reads no more of it than this anyway.
const QUERY_BYTES: usize = 4 << 10;

/// A host's word that a tool served a request.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Feedback {
    /// The request. It is stored as it is.
    pub query: String,
    /// The tool's `name` in answers.
    pub name: String,
    /// The `profile` that the selection was made with, if any.
    pub profile: Option<String>,
    /// The selection that came before the call.
    pub selection_id: Option<String>,
    /// The person that the host acts for, so that their entries can be erased.
    pub user: Option<String>,
}

impl Feedback {
    fn check(&self) -> Result<()> {
        if self.query.trim().is_empty() {
            return Err(Code::InvalidRequest.because("`query` is empty; send the request that the tool served"));
        }
        check_length("query", [&*self.query], QUERY_BYTES)?;
        check_length("selection_id", self.selection_id.as_deref(), 2 * limits::NAME_BYTES)?;
        check_length("user", self.user.as_deref(), 2 * limits::NAME_BYTES)
    }
}

/// Stored feedback.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FeedbackEntry {
    /// Grows with every entry.
    pub id: u64,
    /// When it was stored.
    #[schema(value_type = String)]
    pub at: Timestamp,
    /// The request.
    pub query: String,
    /// The id of the tool's server.
    pub server: String,
    /// The tool's name on that server.
    pub tool: String,
    /// The profile whose selections it improves.
    pub profile: String,
    /// The name of the key that reported it.
    pub key: String,
    /// The person that the host acted for.
    pub user: Option<String>,
    /// The selection that came before the call.
    pub selection_id: Option<String>,
}

/// Picks the entries that fit every field that is given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, IntoParams, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct FeedbackFilter {
    /// Only the entry with this id
    #[arg(long)]
    pub id: Option<u64>,
    /// Only entries whose id is below this
    #[arg(long, value_name = "ID")]
    pub before: Option<u64>,
    /// Only entries for this profile
    #[arg(long)]
    pub profile: Option<String>,
    /// Only entries reported with this key
    #[arg(long, value_name = "NAME")]
    pub key: Option<String>,
    /// Only entries for this user
    #[arg(long)]
    pub user: Option<String>,
    /// Every entry, which erasing has to be told
    #[arg(long)]
    #[param(required = false)]
    pub all: bool,
}

impl FeedbackFilter {
    fn picks(&self, entry: &FeedbackEntry) -> bool {
        self.id.is_none_or(|id| id == entry.id)
            && self.profile.as_ref().is_none_or(|profile| *profile == entry.profile)
            && self.key.as_ref().is_none_or(|key| *key == entry.key)
            && (self.user.is_none() || self.user == entry.user)
    }
}
