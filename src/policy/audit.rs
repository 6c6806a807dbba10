//! What the audit trail records.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::Effect;
use crate::catalog::Fingerprint;
use crate::error::Code;

/// Bytes kept of a request's text and of a call's arguments.
const TEXT_BYTES: usize = 8 << 10;
/// Bytes kept of any other text that a caller chooses.
const LABEL_BYTES: usize = 256;

/// One thing that happened.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditRecord {
    /// When.
    #[schema(value_type = String)]
    pub at: Timestamp,
    /// The key's name, or `(keyless)`, `(local)` for a stdio host, or `(operator)` for a command.
    pub key: String,
    /// What.
    #[serde(flatten)]
    pub action: Action,
}

impl AuditRecord {
    pub(super) fn new(key: &str, action: Action) -> Self {
        Self { at: Timestamp::now(), key: key.into(), action }
    }
}

/// What a record is about.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the fields are those of the requests that they record")]
pub enum Action {
    /// Tools were offered.
    Select {
        user: Option<String>,
        selection_id: String,
        revision: u64,
        profile: String,
        tools: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        request: Option<String>,
    },
    /// A call was asked for.
    Call {
        user: Option<String>,
        selection_id: Option<String>,
        revision: u64,
        tool: String,
        fingerprint: Option<String>,
        decision: Decision,
        confirmed_by: Option<String>,
        error: Option<Code>,
        /// As JSON text, which may be cut short.
        #[serde(skip_serializing_if = "Option::is_none")]
        arguments: Option<String>,
    },
    /// A held version of a tool was released.
    Approve { tool: String, fingerprint: String },
    /// The effect of a version of a tool was set.
    Classify { tool: String, fingerprint: String, effect: Effect },
    /// A key was issued.
    CreateKey { name: String },
    /// A key was revoked.
    RevokeKey { name: String },
    /// Records were dropped because the database could not keep up.
    Lost { records: u64 },
}

impl Action {
    pub(super) const NAMES: [&str; 7] = ["select", "call", "approve", "classify", "create_key", "revoke_key", "lost"];

    /// Its `action` in JSON.
    pub fn name(&self) -> &'static str {
        Self::NAMES[match self {
            Self::Select { .. } => 0,
            Self::Call { .. } => 1,
            Self::Approve { .. } => 2,
            Self::Classify { .. } => 3,
            Self::CreateKey { .. } => 4,
            Self::RevokeKey { .. } => 5,
            Self::Lost { .. } => 6,
        }]
    }

    /// The user that the key acted for.
    pub fn user(&self) -> Option<&str> {
        match self {
            Self::Select { user, .. } | Self::Call { user, .. } => user.as_deref(),
            _ => None,
        }
    }

    /// The selection that it is, or that it followed.
    pub fn selection_id(&self) -> Option<&str> {
        match self {
            Self::Select { selection_id, .. } => Some(selection_id),
            Self::Call { selection_id, .. } => selection_id.as_deref(),
            _ => None,
        }
    }

    /// The portable names of the tools that it is about.
    pub fn tools(&self) -> &[String] {
        match self {
            Self::Select { tools, .. } => tools,
            Self::Call { tool, .. } | Self::Approve { tool, .. } | Self::Classify { tool, .. } => {
                std::slice::from_ref(tool)
            }
            _ => &[],
        }
    }
}

/// What became of a request to call a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// It was forwarded with no confirmation.
    Allowed,
    /// It was forwarded after a person confirmed it.
    Confirmed,
    /// It was not forwarded, because a person must confirm it first.
    ConfirmationRequired,
    /// The person said no.
    Declined,
    /// A right, the profile, a rule or the tool's schema refused it.
    Denied,
}

/// One selection, for the audit trail.
pub struct Offer<'a> {
    pub selection_id: &'a str,
    pub revision: u64,
    pub profile: &'a str,
    pub user: Option<&'a str>,
    pub request: &'a str,
    pub tools: Vec<&'a str>,
}

/// One request to call a tool, for the audit trail.
pub struct Attempt<'a> {
    /// The portable name that was asked for.
    pub tool: &'a str,
    /// The version, where the name resolved.
    pub fingerprint: Option<Fingerprint>,
    pub revision: u64,
    pub selection_id: Option<&'a str>,
    pub user: Option<&'a str>,
    pub arguments: Option<&'a Map<String, Value>>,
    pub decision: Decision,
    pub confirmed_by: Option<&'a str>,
    /// Why it was refused. Only the code, since a message may quote arguments.
    pub error: Option<Code>,
}

impl Offer<'_> {
    pub(super) fn into_action(self, with_text: bool) -> Action {
        Action::Select {
            user: self.user.map(label),
            selection_id: self.selection_id.into(),
            revision: self.revision,
            profile: self.profile.into(),
            tools: self.tools.into_iter().map(Into::into).collect(),
            request: with_text.then(|| cut(self.request, TEXT_BYTES)),
        }
    }
}

impl Attempt<'_> {
    pub(super) fn into_action(self, with_text: bool) -> Action {
        let arguments = self.arguments.filter(|_| with_text).and_then(|fields| serde_json::to_string(fields).ok());
        Action::Call {
            user: self.user.map(label),
            selection_id: self.selection_id.map(label),
            revision: self.revision,
            tool: label(self.tool),
            fingerprint: self.fingerprint.map(|fingerprint| fingerprint.to_string()),
            decision: self.decision,
            confirmed_by: self.confirmed_by.map(label),
            error: self.error,
            arguments: arguments.map(|json| cut(&json, TEXT_BYTES)),
        }
    }
}

fn label(text: &str) -> String {
    cut(text, LABEL_BYTES)
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}
