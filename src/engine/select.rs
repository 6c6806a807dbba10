//! Selection, intents and feedback.

use std::sync::Arc;

use super::Engine;
use crate::error::Result;
use crate::index::Snapshot;
use crate::metrics;
use crate::policy::{Caller, Offer, Right, Scope};
use crate::select::{Feedback, FeedbackEntry, FeedbackFilter, Intent, SelectRequest, Selection};

impl Engine {
    /// The tools for one turn. It runs on the calling thread and takes about a millisecond.
    pub fn select(&self, caller: &Caller, request: &SelectRequest) -> Result<Selection> {
        let (selection, asked, scope) = self.select_unrecorded(caller, request)?;
        metrics::count_selection(selection.tokens.selected, selection.tokens.catalog);
        let offer = Offer {
            selection_id: &selection.selection_id,
            revision: selection.revision,
            profile: &scope.profile,
            user: request.user.as_deref(),
            request: &asked,
            tools: selection.tools.iter().map(|tool| tool.name.as_str()).collect(),
        };
        self.0.guard.record_selection(caller, offer);
        Ok(selection)
    }

    /// A selection that no model will see, so it stays out of the audit trail. Its text and scope come with it.
    pub(crate) fn select_unrecorded(
        &self,
        caller: &Caller,
        request: &SelectRequest,
    ) -> Result<(Selection, String, Arc<Scope>)> {
        caller.require(Right::Select)?;
        let view = self.0.guard.view();
        let scope = view.scope(caller, request.profile.as_deref())?;
        let unlisted = self.unlisted_servers(&view.snapshot);
        let (selection, asked) =
            metrics::timed("select", || self.0.selector.select(&view, &scope, request, &unlisted))?;
        Ok((selection, asked, scope))
    }

    /// The declared servers that have no list of tools.
    pub(super) fn unlisted_servers(&self, snapshot: &Snapshot) -> Arc<[String]> {
        self.0.selector.unlisted.get(snapshot, || self.0.sources.declared_ids())
    }

    /// A short menu of what `caller` may do, narrowed by `profile`. An item's id goes into a request's `intent`.
    pub fn intents(&self, caller: &Caller, profile: Option<&str>) -> Result<Vec<Intent>> {
        caller.require(Right::Select)?;
        let view = self.0.guard.view();
        Ok(self.0.selector.intents(&view, &view.scope(caller, profile)?))
    }

    /// Stores which tool served a request, text included, and returns the entry's id.
    pub fn add_feedback(&self, caller: &Caller, feedback: Feedback) -> Result<u64> {
        caller.require(Right::Feedback)?;
        let view = self.0.guard.view();
        let scope = view.scope(caller, feedback.profile.as_deref())?;
        self.0.selector.feedback.add(&view, &scope, caller, feedback)
    }

    /// Up to `limit` entries of stored feedback, newest first.
    pub fn feedback(&self, caller: &Caller, filter: &FeedbackFilter, limit: usize) -> Result<Vec<FeedbackEntry>> {
        caller.require(Right::Admin)?;
        self.0.selector.feedback.list(filter, limit)
    }

    /// Erases feedback with all that was learnt from it, and returns the number of entries.
    pub fn erase_feedback(&self, caller: &Caller, filter: &FeedbackFilter) -> Result<u64> {
        caller.require(Right::Admin)?;
        self.0.selector.feedback.erase(filter)
    }
}
