//! Selection, intents and feedback.

use super::Engine;
use crate::error::Result;
use crate::metrics;
use crate::policy::{Caller, Right};
pub use crate::render::Format;
pub use crate::select::{OmittedTool, Reason, Tokens, Verdict, WhyNot};
use crate::select::{SelectRequest, Selection};

impl Engine {
    /// The tools for one turn. It runs on the calling thread and takes about a millisecond.
    pub fn select(&self, caller: &Caller, request: &SelectRequest) -> Result<Selection> {
        caller.require(Right::Select)?;
        let view = self.0.guard.view();
        let scope = view.scope(caller, request.profile.as_deref())?;
        let selection = metrics::timed("select", || self.0.selector.select(&view, &scope, request))?;
        metrics::count_selection(selection.tokens.selected, selection.tokens.catalog);
        Ok(selection)
    }
}
