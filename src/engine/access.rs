//! Keys and the audit trail.

use serde::Serialize;
use utoipa::ToSchema;

use super::Engine;
use crate::error::Result;
use crate::policy::{AuditPage, AuditQuery, Caller, Guard, IssuedKey, KeyInfo, NewKey, Right};

/// What a caller is allowed.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Identity {
    /// Its name in the audit trail.
    pub key: String,
    /// The profile that it is bound to. Admins have none.
    pub profile: Option<String>,
    /// Its rights.
    pub rights: Vec<Right>,
    /// For admins, the profiles that are defined.
    pub profiles: Vec<String>,
}

impl Engine {
    pub(crate) fn guard(&self) -> &Guard {
        &self.0.guard
    }

    /// What the caller is allowed.
    pub fn identity(&self, caller: &Caller) -> Identity {
        let view = self.guard().view();
        Identity {
            key: caller.name().into(),
            profile: caller.profile().map(Into::into),
            rights: caller.rights().to_vec(),
            profiles: view.settings().profiles.keys().filter(|_| caller.has(Right::Admin)).cloned().collect(),
        }
    }

    /// Every key that was ever issued, oldest first.
    pub fn keys(&self, caller: &Caller) -> Result<Vec<KeyInfo>> {
        caller.require(Right::Admin)?;
        self.guard().keys.list()
    }

    /// Issues a key. From then on, no caller gets in without one.
    pub fn create_key(&self, caller: &Caller, request: NewKey) -> Result<IssuedKey> {
        self.guard().create_key(caller, request)
    }

    /// Revokes a key, for every process on this store.
    pub fn revoke_key(&self, caller: &Caller, name: &str) -> Result<KeyInfo> {
        self.guard().revoke_key(caller, name)
    }

    /// A page of the audit trail.
    pub fn audit(&self, caller: &Caller, query: &AuditQuery) -> Result<AuditPage> {
        self.guard().audit(caller, query)
    }
}
