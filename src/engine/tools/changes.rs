//! The change log, as far as one caller may see it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::diff::{FieldChange, diff};
use crate::catalog::{Change, ChangeKind, Origin, Tool, portable_name};
use crate::engine::Engine;
use crate::error::Result;
use crate::policy::{Caller, Right, Scope, View};
use crate::store::{Log, Logged, page_size};

/// Which changes to read. A change must fit every filter.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ChangeQuery {
    /// Only changes on this server, which may be gone.
    pub server: Option<String>,
    /// Only changes of the tool with this portable name, which may be gone.
    pub name: Option<String>,
    /// Only changes after this revision.
    pub since: Option<u64>,
    /// Only changes older than the one with this id.
    pub before: Option<u64>,
    /// At most this many, up to 1000; 100 by default.
    pub limit: Option<usize>,
}

/// Part of the change log, newest first.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ChangePage {
    /// The changes.
    pub changes: Vec<ChangeEntry>,
    /// The `before` of the next page, if there may be one.
    pub next: Option<u64>,
}

/// A tool that came, changed or went.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ChangeEntry {
    /// Grows with each change.
    pub id: u64,
    /// When it was stored.
    #[schema(value_type = String)]
    pub at: Timestamp,
    /// The first revision that holds it.
    pub revision: u64,
    /// The name that the model sees.
    pub name: String,
    /// The server's id.
    pub server: String,
    /// The tool's name on that server.
    pub tool: String,
    /// What happened.
    pub kind: ChangeKind,
    /// Names the version that it made.
    pub fingerprint: Option<String>,
    /// That version is the current one, and waits for approval.
    pub held: bool,
    /// What differs.
    pub fields: Vec<FieldChange>,
}

impl Engine {
    /// What changed in the tools that the caller may see.
    pub fn changes(&self, caller: &Caller, query: &ChangeQuery) -> Result<ChangePage> {
        let reader = self.log_reader(caller)?;
        let fits = |change: &Change| {
            query.since.is_none_or(|since| change.revision > since)
                && query.server.as_ref().is_none_or(|server| *server == change.server)
                && query.name.as_ref().is_none_or(|name| *name == portable_name(&change.server, &change.tool))
        };
        let pick = |logged: Logged<Change>| if fits(&logged.value) { reader.show(logged) } else { None };
        let (changes, next) = self.0.store.search_log(Log::Changes, query.before, page_size(query.limit)?, pick)?;
        Ok(ChangePage { changes, next })
    }

    pub(super) fn log_reader(&self, caller: &Caller) -> Result<LogReader> {
        caller.require(Right::Select)?;
        let view = self.0.guard.view();
        let (scope, origins) = (view.scope(caller, None)?, self.0.settings.files.origins());
        Ok(LogReader { view, scope, origins, is_admin: caller.has(Right::Admin) })
    }
}

/// Reads the log for one caller at one moment.
pub(super) struct LogReader {
    pub view: Arc<View>,
    pub scope: Arc<Scope>,
    origins: Vec<Origin>,
    is_admin: bool,
}

impl LogReader {
    /// Whether a change is part of the catalog that this process serves, by now.
    pub fn is_served(&self, change: &Change) -> bool {
        let snapshot = &self.view.snapshot;
        change.revision <= snapshot.revision
            && match snapshot.server(&change.server) {
                Some(server) => server.origin == change.origin,
                None => self.origins.contains(&change.origin),
            }
    }

    pub fn would_offer(&self, server: &str, definition: &Value) -> bool {
        Tool::parse(definition.clone()).is_ok_and(|tool| self.view.would_offer(&self.scope, server, &tool))
    }

    /// A change as the caller may see it. Others than admins see nothing of a tool that is hidden now,
    /// and of any tool only the versions that they would be offered.
    pub fn show(&self, logged: Logged<Change>) -> Option<ChangeEntry> {
        let Logged { id, at, value: change } = logged;
        let current = self.view.snapshot.find(&change.server, &change.tool);
        if !self.is_served(&change) || !(self.is_admin || current.is_none_or(|tool| self.scope.mask.contains(tool))) {
            return None;
        }
        let Change { revision, server, tool, kind, before, after, .. } = change;
        let is_visible = |version: &Value| self.is_admin || self.would_offer(&server, version);
        let (before, after) = (before.filter(is_visible), after.filter(is_visible));
        let kind = match (&before, &after) {
            (Some(_), Some(_)) => ChangeKind::Changed,
            (None, Some(_)) => ChangeKind::Added,
            (Some(_), None) if kind == ChangeKind::Removed => kind,
            _ => return None,
        };
        let fields = diff(before.as_ref(), after.as_ref());
        let fingerprint = after.and_then(|version| Tool::parse(version).ok()).map(|tool| tool.fingerprint());
        let held = current.is_some_and(|tool| {
            self.view.standing(tool).is_held && Some(self.view.snapshot.tools[tool].tool.fingerprint()) == fingerprint
        });
        let (name, fingerprint) = (portable_name(&server, &tool), fingerprint.map(|version| version.to_string()));
        Some(ChangeEntry { id, at, revision, name, server, tool, kind, fingerprint, held, fields })
    }
}
