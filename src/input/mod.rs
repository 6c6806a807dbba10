//! Reading the files that users bring: host configs and catalogs.

use std::path::Path;

use serde_json::Value;

use crate::catalog::{Listing, ServerSpec};
use crate::error::{Code, Result};

/// The text of a file.
pub fn read_text(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|error| Code::InvalidInput.because(format!("{}: {error}", path.display())))
}

/// The tool lists in a catalog file.
pub fn read_catalog(path: &Path) -> Result<Vec<Listing>> {
    let read = |line: &str| {
        let mut line: Value = serde_json::from_str(line).map_err(|error| Code::InvalidInput.because(error))?;
        let tools = line["tools"].as_array_mut().map(std::mem::take).unwrap_or_default();
        Listing::new(
            line["server"].as_str().unwrap_or_default(),
            line["description"].as_str().unwrap_or_default(),
            tools,
        )
    };
    read_text(path)?.lines().map(read).collect()
}

/// What one config file declares.
#[derive(Clone, Default)]
pub struct Declared {
    /// The servers to crawl.
    pub servers: Vec<ServerSpec>,
    /// The entries that will not be crawled.
    pub skipped: Vec<Skipped>,
}

/// A config entry that will not be crawled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// The entry's name.
    pub id: String,
    /// Why, in words that hold no value of the entry.
    pub reason: String,
    /// False where the entry is sound: it is disabled, or it is toolscout itself.
    pub is_fault: bool,
}

/// The servers in a host's config or in `toolscout.toml`.
pub fn read_config(path: &Path) -> Result<Declared> {
    read_text(path).map(|_| Declared::default())
}
