//! Managing keys and reading the audit trail. It needs the store but no index, so commands start at once.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Action, AuditRecord, Caller, Guard, IssuedKey, KeyInfo, NewKey, Right};
use crate::error::{Code, Result};
use crate::store::{Log, let_others_catch_up, page_size};

/// Which records of the audit trail to read. A record must fit every filter.
#[derive(Clone, Debug, Default, Deserialize, IntoParams, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    /// Only records of the key with this name
    #[arg(long, value_name = "NAME")]
    pub key: Option<String>,
    /// Only records of requests made for this user
    #[arg(long)]
    pub user: Option<String>,
    /// Only this kind: select, call, approve, classify, create_key, revoke_key or lost
    #[arg(long)]
    pub action: Option<String>,
    /// Only records about the tool with this portable name
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
    /// Only one selection and the calls that followed it
    #[arg(long, value_name = "ID")]
    pub selection_id: Option<String>,
    /// Only records older than the one with this id
    #[arg(long, value_name = "ID")]
    pub before: Option<u64>,
    /// At most this many, up to 1000; 100 by default
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

/// Part of the audit trail, newest first.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AuditPage {
    /// The records.
    pub entries: Vec<AuditEntry>,
    /// The `before` of the next page, if there may be one. A short page can have one.
    pub next: Option<u64>,
}

/// A stored record.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AuditEntry {
    /// Grows with each record.
    pub id: u64,
    /// What happened.
    #[serde(flatten)]
    pub record: AuditRecord,
}

impl Guard {
    pub fn create_key(&self, caller: &Caller, request: NewKey) -> Result<IssuedKey> {
        caller.require(Right::Admin)?;
        let issued = self.keys.issue(request, self.view().settings())?;
        self.conclude(caller, Action::CreateKey { name: issued.info.name.clone() });
        Ok(issued)
    }

    pub fn revoke_key(&self, caller: &Caller, name: &str) -> Result<KeyInfo> {
        caller.require(Right::Admin)?;
        let revoked = self.keys.revoke(name)?;
        self.conclude(caller, Action::RevokeKey { name: name.into() });
        Ok(revoked)
    }

    /// Cannot fail, since the key is stored by now and its secret must reach the caller.
    fn conclude(&self, caller: &Caller, action: Action) {
        self.trail.push(caller.name(), action);
        self.flush();
        let_others_catch_up();
    }

    pub fn audit(&self, caller: &Caller, query: &AuditQuery) -> Result<AuditPage> {
        caller.require(Right::Admin)?;
        if let Some(action) = query.action.as_deref().filter(|action| !Action::NAMES.contains(action)) {
            let known = Action::NAMES.join(", ");
            return Err(Code::InvalidRequest.because(format!("`action` is {action:?}; use one of {known}")));
        }
        self.flush();
        let (entries, next) = self.store.search_log(Log::Audit, query.before, page_size(query.limit)?, |logged| {
            query.fits(&logged.value).then_some(AuditEntry { id: logged.id, record: logged.value })
        })?;
        Ok(AuditPage { entries, next })
    }
}

impl AuditQuery {
    fn fits(&self, record: &AuditRecord) -> bool {
        let fits = |wanted: &Option<String>, found: Option<&str>| wanted.is_none() || wanted.as_deref() == found;
        let action = &record.action;
        fits(&self.key, Some(&record.key))
            && fits(&self.action, Some(action.name()))
            && fits(&self.user, action.user())
            && fits(&self.selection_id, action.selection_id())
            && self.tool.as_ref().is_none_or(|tool| action.tools().contains(tool))
    }
}
