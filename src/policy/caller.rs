//! Callers and their rights.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::settings::DEFAULT_PROFILE;
use crate::error::{Code, Result};

/// What a key allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Right {
    /// Select and look up tools.
    Select,
    /// Say which tool served a request.
    Feedback,
    /// Run tools.
    Call,
    /// Everything, upkeep included.
    Admin,
}

impl Right {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Select => "select",
            Self::Feedback => "feedback",
            Self::Call => "call",
            Self::Admin => "admin",
        }
    }
}

/// How a caller got in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Proof {
    /// It runs as the owner of the process.
    Owner,
    /// It is on loopback and showed no key.
    Keyless,
    /// It showed the key with this hash.
    Key(String),
}

/// Whoever a request is answered for.
#[derive(Clone, Debug)]
pub struct Caller {
    /// The name of its key, where it has one.
    pub key: Option<String>,
    /// Admins have none, and see every tool.
    pub(super) profile: Option<String>,
    pub(super) rights: Vec<Right>,
    pub(super) proof: Proof,
}

impl Caller {
    /// The owner of the process or the data folder, who has every right.
    pub fn operator() -> Self {
        Self { key: None, profile: None, rights: vec![Right::Admin], proof: Proof::Owner }
    }

    /// A host in or beside this process, which may select, report and call within `profile`, or else `default`.
    pub fn local(profile: Option<&str>) -> Self {
        let rights = vec![Right::Select, Right::Feedback, Right::Call];
        Self { key: None, profile: Some(profile.unwrap_or(DEFAULT_PROFILE).into()), rights, proof: Proof::Owner }
    }

    pub(super) fn keyless() -> Self {
        Self { key: None, profile: Some(DEFAULT_PROFILE.into()), rights: vec![Right::Select], proof: Proof::Keyless }
    }

    /// Who it is in the audit trail. No key can have a name in brackets.
    pub fn name(&self) -> &str {
        match (&self.key, &self.proof) {
            (Some(name), _) => name,
            (None, Proof::Keyless) => "(keyless)",
            (None, _) if self.has(Right::Admin) => "(operator)",
            (None, _) => "(local)",
        }
    }

    /// Tells it from every other caller, even from an earlier key of the same name.
    pub(crate) fn identity(&self) -> String {
        match &self.proof {
            Proof::Key(hash) => hash.clone(),
            _ => format!("{} {}", self.name(), self.profile().unwrap_or_default()),
        }
    }

    /// Its rights, as they were granted.
    pub fn rights(&self) -> &[Right] {
        &self.rights
    }

    /// The profile that it is bound to. Admins have none.
    pub fn profile(&self) -> Option<&str> {
        self.profile.as_deref()
    }

    /// Whether it has `right`. Admins have them all.
    pub fn has(&self, right: Right) -> bool {
        self.rights.iter().any(|&held| held == right || held == Right::Admin)
    }

    /// Fails unless the caller has `right`.
    pub fn require(&self, right: Right) -> Result<()> {
        let name = right.name();
        match self.proof {
            _ if self.has(right) => Ok(()),
            Proof::Keyless => Err(Code::Unauthorized.because(format!(
                "this needs a key with the `{name}` right, sent as `Authorization: Bearer KEY`; \
                 make one with `toolscout keys create NAME --right {name}`"
            ))),
            _ => {
                Err(Code::Forbidden.because(format!("{} lacks the `{name}` right; use a key that has it", self.name())))
            }
        }
    }
}
