//! What waits for the operator: held tools, and effects that nobody has confirmed.

use std::collections::HashMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::changes::LogReader;
use super::diff::{FieldChange, diff};
use super::lookup::{ToolDetail, ToolPage, ToolQuery, ToolSummary, detail, summary};
use crate::catalog::{Change, ChangeKind};
use crate::engine::Engine;
use crate::error::{Code, Result};
use crate::index::{Entry, ToolId};
use crate::policy::{self, Action, Caller, Effect, EffectSource, Right, View};
use crate::review;
use crate::store::{Log, Logged, let_others_catch_up};

/// A tool that waits for approval.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct HeldTool {
    /// The held version, with the reasons.
    #[serde(flatten)]
    pub detail: ToolDetail,
    /// `changed` where the change log still has a version that is not held, and otherwise `added`.
    pub kind: ChangeKind,
    /// What differs from that version.
    pub fields: Vec<FieldChange>,
}

/// One exact version of a tool.
#[derive(Clone, Debug, Deserialize, ToSchema)]
pub struct Approval {
    /// The tool's portable name.
    pub name: String,
    /// The version that was reviewed.
    pub fingerprint: String,
}

/// A likely effect, for the operator to approve. It can be sent back as a [`Classification`].
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Proposal {
    /// The name that the model sees.
    pub name: String,
    /// Its server's id.
    pub server: String,
    /// Its name on that server.
    pub tool: String,
    /// The start of its description.
    pub description: String,
    /// Names this version of it.
    pub fingerprint: String,
    /// Its effect now.
    pub current: Effect,
    /// The proposed effect.
    pub effect: Effect,
}

/// The operator's word on what one version of a tool does.
#[derive(Clone, Debug, Deserialize, ToSchema)]
pub struct Classification {
    /// The tool's portable name.
    pub name: String,
    /// The version that was reviewed.
    pub fingerprint: String,
    /// What running it does.
    pub effect: Effect,
}

/// The outcome of approving tools or effects.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Approved {
    /// How many.
    pub approved: usize,
    /// The revision that has them.
    pub revision: u64,
}

impl Engine {
    /// The tools that wait for approval, each with its reasons and what changed.
    pub fn held(&self, caller: &Caller, query: &ToolQuery) -> Result<ToolPage<HeldTool>> {
        caller.require(Right::Admin)?;
        if query.profile.is_some() {
            return Err(Code::InvalidRequest.because("no profile sees held tools; leave `profile` out"));
        }
        let reader = self.log_reader(caller)?;
        let view = &*reader.view;
        let is_wanted = |&tool: &ToolId| view.standing(tool).is_held && query.takes(view.effect(tool).0);
        let page = query.page(view, query.candidates(view, &reader.scope)?.filter(is_wanted))?;
        let offered = self.last_offered(&reader, &page.tools)?;
        Ok(page.map(|tool| {
            let (detail, before) = (detail(view, tool), offered.get(&tool));
            let kind = if before.is_some() { ChangeKind::Changed } else { ChangeKind::Added };
            HeldTool { kind, fields: diff(before, Some(&detail.definition)), detail }
        }))
    }

    /// For each of `tools`, in order of id, its newest version that is not held. A diff against the version
    /// just before would let a server bury one edit under a harmless second one.
    fn last_offered(&self, reader: &LogReader, tools: &[ToolId]) -> Result<HashMap<ToolId, Value>> {
        let mut offered = HashMap::new();
        if !tools.is_empty() {
            self.0.store.search_log(Log::Changes, None, tools.len(), |logged: Logged<Change>| {
                let change = Some(logged.value).filter(|change| reader.is_served(change))?;
                let tool = reader.view.snapshot.find(&change.server, &change.tool)?;
                let is_sought = tools.binary_search(&tool).is_ok() && !offered.contains_key(&tool);
                let before = change.before.filter(|before| is_sought && reader.would_offer(&change.server, before))?;
                Some(offered.insert(tool, before))
            })?;
        }
        Ok(offered)
    }

    /// Releases exact versions of tools, all or none.
    pub fn approve(&self, caller: &Caller, approvals: &[Approval]) -> Result<Approved> {
        let view = self.current_view(caller)?;
        let entries: Vec<&Entry> =
            approvals.iter().map(|tool| version(&view, &tool.name, &tool.fingerprint)).collect::<Result<_>>()?;
        policy::record_releases(&self.0.store, &entries)?;
        let action =
            |tool: &Approval| Action::Approve { tool: tool.name.clone(), fingerprint: tool.fingerprint.clone() };
        self.conclude(caller, approvals.iter().map(action).collect())
    }

    /// Likely effects for the tools whose effect neither the operator nor a trusted server has given.
    /// `effect` in the query picks by the proposal.
    pub fn proposals(&self, caller: &Caller, query: &ToolQuery) -> Result<ToolPage<Proposal>> {
        caller.require(Right::Admin)?;
        let view = self.0.guard.view();
        let scope = view.scope(caller, query.profile.as_deref())?;
        let is_open = |&tool: &ToolId| {
            scope.mask.contains(tool)
                && !matches!(view.effect(tool).1, EffectSource::Operator | EffectSource::TrustedHint)
        };
        let open: Vec<ToolId> = query.candidates(&view, &scope)?.filter(is_open).collect();
        let propose = |tool: ToolId| {
            let entry = &view.snapshot.tools[tool];
            let effect = review::propose(&entry.tool, &entry.findings).filter(|&effect| query.takes(effect))?;
            // Approving a `read` that a server declared is what opens the tool to `call_read_tool`.
            (effect == Effect::Read || effect != view.effect(tool).0).then_some((tool, effect))
        };
        let proposed: Vec<_> = open.into_par_iter().filter_map(propose).collect();
        Ok(query.page(&view, proposed.into_iter())?.map(|(id, effect)| {
            let ToolSummary { name, server, tool, description, fingerprint, effect: current, .. } = summary(&view, id);
            Proposal { name, server, tool, description, fingerprint, current, effect }
        }))
    }

    /// Sets the effects of exact versions of tools, all or none. Each lapses when its definition changes.
    pub fn classify(&self, caller: &Caller, classifications: &[Classification]) -> Result<Approved> {
        let view = self.current_view(caller)?;
        let resolve = |tool: &Classification| Ok((version(&view, &tool.name, &tool.fingerprint)?, tool.effect));
        policy::record_effects(&self.0.store, &classifications.iter().map(resolve).collect::<Result<Vec<_>>>()?)?;
        let action =
            |Classification { name, fingerprint, effect }| Action::Classify { tool: name, fingerprint, effect };
        self.conclude(caller, classifications.iter().cloned().map(action).collect())
    }

    fn current_view(&self, caller: &Caller) -> Result<std::sync::Arc<View>> {
        caller.require(Right::Admin)?;
        self.sync()?;
        Ok(self.0.guard.view())
    }

    /// Records decisions that have been stored, and waits until they hold everywhere.
    fn conclude(&self, caller: &Caller, actions: Vec<Action>) -> Result<Approved> {
        let approved = actions.len();
        self.0.guard.record_now(caller, actions)?;
        self.sync()?;
        let_others_catch_up();
        Ok(Approved { approved, revision: self.0.guard.view().snapshot.revision })
    }
}

fn version<'a>(view: &'a View, name: &str, fingerprint: &str) -> Result<&'a Entry> {
    match view.snapshot.resolve(name).map(|tool| &*view.snapshot.tools[tool]) {
        Some(entry) if entry.tool.fingerprint().to_string() == fingerprint => Ok(entry),
        Some(_) => Err(Code::Conflict.because(format!(
            "{name} is no longer at version {fingerprint:?}, so nothing was approved; review it again"
        ))),
        None => Err(Code::UnknownTool.because(format!("there is no tool {name:?}, so nothing was approved"))),
    }
}
