//! What running a tool does, and who says so.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::review::{Effect, Findings, Hint};

/// Where a tool's effect came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EffectSource {
    /// The operator approved it for this version of the tool.
    Operator,
    /// The annotations of a server that the operator trusts.
    TrustedHint,
    /// The annotations of any other server.
    Hint,
    /// The tool's name, which can only count against it.
    Name,
    /// Nothing tells.
    None,
}

/// The effect of a tool that the operator has not classified. Doubt counts against it.
pub(super) fn infer(findings: &Findings, is_trusted: bool) -> (Effect, EffectSource) {
    let hinted = if is_trusted { EffectSource::TrustedHint } else { EffectSource::Hint };
    match (findings.hint, findings.named) {
        (Hint::Destructive, _) => (Effect::Destructive, hinted),
        (_, Effect::Destructive) => (Effect::Destructive, EffectSource::Name),
        (Hint::Read, Effect::Write) => (Effect::Write, EffectSource::Name),
        (Hint::Read, _) => (Effect::Read, hinted),
        (Hint::Write, _) => (Effect::Write, hinted),
        (Hint::Contradictory, _) => (Effect::Unknown, hinted),
        (Hint::Missing, _) => (Effect::Unknown, EffectSource::None),
    }
}
