//! What a definition says about itself: its likely effect, and text that should hold it for review.

use serde_json::{Map, Value};

use crate::catalog::Tool;

/// What reading one definition found.
#[derive(Clone, Debug, Default)]
pub struct Findings {}

/// Runs once for each version of each tool, at every start, so it must be quick.
pub fn examine(_server: &str, _tool: &Tool, _definition: &Map<String, Value>) -> Findings {
    Findings {}
}
