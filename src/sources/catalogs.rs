//! Storing a catalog file, which is skipped when the store already holds that very content.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::catalog::{Fingerprint, Origin};
use crate::error::Result;
use crate::input;
use crate::store::{Kind, Store};

/// A larger file is left to the parser, which refuses what is past its limits without reading it all.
const HASHED_BYTES: u64 = 256 << 20;

/// A `Kind::Source` record.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stored {
    content: String,
    /// Another version may read the same file differently.
    reader: String,
    /// Tells when the listings were swept for lack of use.
    servers: usize,
}

pub fn store_file(store: &Store, path: &Path) -> Result<()> {
    let origin = Origin::file(path);
    let key = format!("catalog {}", Fingerprint::of(&origin.0));
    let describe = |content, servers| Stored { content, reader: env!("CARGO_PKG_VERSION").into(), servers };
    let content = hash(path);
    if let Some(content) = content.clone()
        && store.record(Kind::Source, &key)? == Some(describe(content, super::stored_ids(store, &origin)?.len()))
    {
        return Ok(());
    }
    let listings = input::read_catalog(path)?;
    // First, so that a crash leaves no record that describes other listings.
    store.delete_record(Kind::Source, &key)?;
    store.replace_all(&origin, &listings)?;
    match content {
        Some(content) if hash(path).as_ref() == Some(&content) => {
            store.put_record(Kind::Source, &key, &describe(content, listings.len()))
        }
        _ => Ok(()),
    }
}

/// `None` for a pipe too, which can be read only once.
fn hash(path: &Path) -> Option<String> {
    std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= HASHED_BYTES)?;
    Some(Fingerprint::of(std::fs::read(path).ok()?).to_string())
}
