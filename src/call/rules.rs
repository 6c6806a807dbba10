//! Which calls run at once, which need a person's word, and which never run.

use std::num::NonZeroU32;

use jiff::SignedDuration;
use serde::Deserialize;

use crate::index::Entry;
use crate::policy::{Effect, ToolMatcher};

const DEFAULT_CONFIRMATION_SECONDS: u32 = 600;

/// The `[calls]` table of `toolscout.toml`. Where several lists match a tool, the strictest wins.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CallSettings {
    /// Tools that can be found but never run.
    deny: Vec<ToolMatcher>,
    /// Tools that a person must confirm, besides the destructive ones.
    confirm: Vec<ToolMatcher>,
    /// Destructive tools that run with no confirmation.
    allow: Vec<ToolMatcher>,
    /// How long a person has to answer.
    confirmation_seconds: Option<NonZeroU32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Allow,
    Confirm,
    Deny,
}

impl CallSettings {
    pub(super) fn rule(&self, entry: &Entry, effect: Effect) -> Rule {
        let is_in = |list: &[ToolMatcher]| list.iter().any(|matcher| matcher.matches(entry, effect));
        if is_in(&self.deny) {
            Rule::Deny
        } else if is_in(&self.confirm) || (effect == Effect::Destructive && !is_in(&self.allow)) {
            Rule::Confirm
        } else {
            Rule::Allow
        }
    }

    pub(super) fn confirmation_lifetime(&self) -> SignedDuration {
        SignedDuration::from_secs(self.confirmation_seconds.map_or(DEFAULT_CONFIRMATION_SECONDS, u32::from).into())
    }
}
