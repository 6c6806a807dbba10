//! What a definition says about itself: its likely effect, and text that should hold it for review.

mod effect;

use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub use effect::{Effect, Hint, propose};

use crate::catalog::Tool;

/// What reading one definition found.
#[derive(Clone, Debug)]
pub struct Findings {
    /// What its annotations claim.
    pub hint: Hint,
    /// What its name suggests.
    pub named: Effect,
    /// Why it should be held, if at all.
    pub concerns: Vec<Concern>,
}

/// One reason to hold a tool.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Concern {}

/// Runs once for each version of each tool, at every start, so it must be quick.
pub fn examine(_server: &str, tool: &Tool, definition: &Map<String, Value>) -> Findings {
    Findings { hint: Hint::of(definition), named: effect::named(tool.name()), concerns: Vec::new() }
}
