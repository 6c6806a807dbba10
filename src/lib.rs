//! Tool search for AI hosts.
//!
//! An [`Engine`] crawls MCP servers, keeps their tools indexed, and answers each turn with the few
//! that it needs. It is the same engine that the `toolscout` binary serves.
//!
//! ```
//! use toolscout::{Caller, Engine, SelectRequest, Settings};
//!
//! let mut settings = Settings::default();
//! // `settings.files.configs` takes hosts' MCP configs, and `settings.data_dir` keeps what was crawled.
//! settings.files.catalogs.push("datasets/demo/catalog.jsonl".into());
//! let engine = Engine::open(settings)?;
//! engine.wait_until_current(|_embedded, _tools| {})?;
//!
//! let request = SelectRequest { k: Some(3), ..SelectRequest::new("will it rain in Lisbon tomorrow?") };
//! let selection = engine.select(&Caller::operator(), &request)?;
//! assert_eq!(selection.tools[0].server, "weather");
//! # Ok::<(), toolscout::Error>(())
//! ```
//!
//! Await [`Engine::shutdown`] before the program ends, so that no stdio server outlives it.

#![warn(unnameable_types)]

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
mod owner_only;
mod policy;
mod rank;
mod render;
mod review;
mod runtime;
mod select;
mod settings;
mod sources;
mod store;
mod text;
mod workers;

pub use advice::{Advice, AdvisedTool, AlikeTools};
pub use call::{CallSettings, Confirmation};
pub use catalog::{
    ChangeKind, Fingerprint, Listing, OAuthClient, Protocol, Rejected, Remote, ServerSpec, Stdio, Tool, Transport,
};
pub use crawl::{CrawlSettings, LoginOptions};
pub use embed::ModelSettings;
pub use engine::{
    Approval, Approved, CallOutcome, CallRequest, CatalogEvent, ChangeEntry, ChangePage, ChangeQuery, Classification,
    Engine, Events, FieldChange, HeldTool, Identity, Proposal, Status, ToolDetail, ToolPage, ToolQuery, ToolSummary,
};
pub use error::{Code, Error, Result};
pub use policy::{
    Action, AuditEntry, AuditPage, AuditQuery, AuditRecord, AuditSettings, Caller, Days, Decision, Effect,
    EffectSource, IssuedKey, KeyInfo, NewKey, Patterns, PolicySettings, Profile, Right,
};
pub use rank::{Evidence, Mode, Signal};
pub use render::Format;
pub use review::{Concern, ConcernKind};
pub use select::{
    Feedback, FeedbackEntry, FeedbackFilter, Intent, IntentSettings, OmittedTool, Reason, SelectRequest,
    SelectSettings, SelectedTool, Selection, Tokens, Verdict, WhyNot,
};
pub use settings::{Options, Settings};
pub use sources::{Era, Freshness, ServerState, ServerStatus, ServersReport, SourceFiles};

/// Settings for property tests that run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
