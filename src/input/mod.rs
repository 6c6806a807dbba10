//! Reading the files that users bring: configs, catalogs and labelled requests, as people really save them.
//!
//! A config may hold secrets anywhere, so messages name files, lines and keys, and never a value.

mod catalog;
mod config;
mod fields;
mod json;
mod requests;
mod table;
mod text;
mod toml_file;

pub use catalog::read_catalog;
pub use config::{Declared, Skipped, find_host_configs, read_config};
pub use json::read_document;
pub use requests::{LabelledRequest, Mention, read_requests};
pub use text::{expand_home, has_extension, read_text};
pub use toml_file::{KeyLines, read_toml};

use crate::error::{Code, Error};

fn invalid(message: impl std::fmt::Display) -> Error {
    Code::InvalidInput.because(message)
}
