//! Tool search for AI hosts.

mod advice;
mod call;
mod catalog;
#[doc(hidden)]
pub mod cli;
mod crawl;
mod embed;
mod engine;
mod error;
mod eval;
mod http;
mod index;
mod input;
mod limits;
mod mcp;
mod metrics;
mod policy;
mod rank;
mod render;
mod review;
mod select;
mod settings;
mod sources;
mod store;
mod text;
mod workers;

pub use catalog::{Fingerprint, Listing, Rejected, Tool};
pub use engine::*;
pub use error::{Code, Error, Result};
pub use policy::Caller;
pub use rank::Mode;
pub use select::{SelectRequest, SelectedTool, Selection};
pub use settings::Settings;
pub use sources::SourceFiles;

/// Settings for property tests that run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
