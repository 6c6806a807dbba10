//! The `[policy]` table of `toolscout.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::Deserialize;

use super::Effect;
use super::matcher::{Patterns, ToolMatcher};
use crate::error::{Code, Result};

/// The profile of callers that name none. Until it is defined, it allows everything.
pub const DEFAULT_PROFILE: &str = "default";

/// The `[policy]` table of `toolscout.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicySettings {
    /// Which tools each kind of caller sees.
    pub profiles: BTreeMap<String, Arc<Profile>>,
    /// Servers whose word that a tool only reads is good enough for `call_read_tool`.
    pub trusted_servers: Patterns,
    /// Servers on which every new or changed tool waits for approval.
    pub hold_servers: Patterns,
    /// Names that the service answers to, besides `localhost` and IP addresses.
    pub allowed_hosts: Patterns,
    /// Origins of other web pages that may use the API.
    pub allowed_origins: Patterns,
    /// The rate of each key that has none of its own, and of all keyless callers together.
    pub requests_per_minute: Option<NonZeroU32>,
    /// The audit trail.
    pub audit: AuditSettings,
}

impl PolicySettings {
    /// The rules of a profile, or nothing where it has none.
    pub(crate) fn profile(&self, name: &str) -> Result<Option<&Arc<Profile>>> {
        match self.profiles.get(name) {
            None if name != DEFAULT_PROFILE => Err(Code::UnknownProfile
                .because(format!("there is no profile {name:?}; profiles are set under [policy.profiles]"))),
            profile => Ok(profile),
        }
    }
}

/// A tool is visible if it matches some `allow` rule and no `deny` rule.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Left out, it allows everything; empty, nothing.
    allow: Option<Vec<ToolMatcher>>,
    deny: Vec<ToolMatcher>,
}

impl Profile {
    /// The test for the tools of one server, given a tool's own name, its portable name and its effect.
    pub(super) fn on_server(&self, server: &str) -> impl Fn(&str, &str, Effect) -> bool {
        let allow: Option<Vec<_>> =
            self.allow.as_ref().map(|rules| rules.iter().filter(|rule| rule.matches_server(server)).collect());
        let deny: Vec<_> = self.deny.iter().filter(|rule| rule.matches_server(server)).collect();
        move |tool, name, effect| {
            let any = |rules: &[&ToolMatcher]| rules.iter().any(|rule| rule.matches_tool(tool, name, effect));
            allow.as_deref().is_none_or(any) && !any(&deny)
        }
    }

    /// Whether it allows any tool that this server could list.
    pub(super) fn covers(&self, server: &str) -> bool {
        let allows_all = |rule: &ToolMatcher| rule.matches_server(server) && rule.takes_any_tool();
        self.allow.as_ref().is_none_or(|rules| rules.iter().any(allows_all))
            && !self.deny.iter().any(|rule| rule.matches_server(server))
    }
}

/// The `[policy.audit]` table.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditSettings {
    /// Entries older than this are erased. The trail's size is bounded with or without it.
    pub retention_days: Option<Days>,
    /// Whether request text and call arguments are recorded.
    pub record_text: bool,
}

/// A positive number of days.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Days(pub(super) jiff::SignedDuration);

impl TryFrom<f64> for Days {
    type Error = &'static str;

    fn try_from(days: f64) -> Result<Self, Self::Error> {
        let duration = jiff::SignedDuration::try_from_secs_f64(days * 86_400.0).ok();
        duration.filter(|duration| duration.is_positive()).map(Self).ok_or("expected a number of days above zero")
    }
}
