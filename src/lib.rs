//! Tool search for AI hosts.

mod catalog;
mod crawl;
mod error;
mod input;
mod limits;
mod sources;
mod store;

pub use error::{Code, Error, Result};

/// Settings for property tests that run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
