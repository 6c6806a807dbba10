//! Running a tool for a caller: checking arguments, deciding, confirming and forwarding.

use serde::Deserialize;

use crate::error::Result;
use crate::store::Store;

/// The `[calls]` table of `toolscout.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CallSettings {}

/// Holds what calls keep in memory.
pub struct Calls {}

impl Calls {
    pub fn start(_store: &Store, _settings: &CallSettings) -> Result<Self> {
        Ok(Self {})
    }

    /// Applies an edit of `toolscout.toml`. On an error the earlier rules stay.
    pub fn reconfigure(&self, _settings: &CallSettings) -> Result<()> {
        Ok(())
    }
}
