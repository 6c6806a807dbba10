//! What a host gets back.

use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::policy::{Effect, EffectSource};
use crate::rank::Evidence;

/// The tools for one turn.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Selection {
    /// Names this answer in feedback, calls and the audit trail.
    pub selection_id: String,
    /// The revision of the catalog that answered.
    pub revision: u64,
    /// Whatever made this answer worse than usual, each as `code: explanation`.
    pub degraded: Vec<String>,
    /// Best first, then pinned tools and the fallback. An unchanged block keeps the order of `previous`.
    pub tools: Vec<SelectedTool>,
    /// What they cost.
    pub tokens: Tokens,
    /// Whether the names or their order differ from `previous`, if that was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<bool>,
    /// Tools that would be offered but for `max_tokens`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub did_not_fit: Vec<OmittedTool>,
    /// The fields to add to the provider's request, for every format but `mcp`. `{}` when there are no tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub params: Option<Box<RawValue>>,
    /// The block or item that answers the call named by `search_call_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub search_result: Option<Box<RawValue>>,
    /// What became of the tool named by `why_not`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_not: Option<WhyNot>,
}

/// One offered tool.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SelectedTool {
    /// Its server's id.
    pub server: String,
    /// Its name on that server.
    pub tool: String,
    /// The name that the model sees.
    pub name: String,
    /// The probability that the turn needs it.
    pub score: f32,
    /// Why it is offered.
    pub reason: Reason,
    /// What running it does.
    pub effect: Effect,
    /// Who or what says so.
    pub effect_source: EffectSource,
    /// The tokens of `definition`.
    pub tokens: usize,
    /// The tool in the asked format, as compact JSON.
    #[schema(value_type = Object)]
    pub definition: Arc<RawValue>,
    /// What was changed in its schema to meet the format's rules.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<String>,
    /// The evidence behind the score, if asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<Evidence>,
}

/// Why a tool is in an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// It matches the request.
    Match,
    /// The model called it during this task.
    Called,
    /// It belongs to the intent, and no text came with that.
    Intent,
    /// It was in `previous`.
    Kept,
    /// The block had to change, and a coming turn may need it.
    LikelyNext,
    /// The operator pinned it.
    Pinned,
    /// It is `search_tools`.
    Fallback,
}

/// Token counts under `o200k_base`.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Tokens {
    /// Of the offered definitions.
    pub selected: usize,
    /// Of all tools that the caller may see, in MCP's format.
    pub catalog: usize,
}

/// A tool that the token budget had no room for.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct OmittedTool {
    /// The name that the model would see.
    pub name: String,
    /// The probability that the turn needs it.
    pub score: f32,
    /// The tokens of its definition.
    pub tokens: usize,
}

/// What became of one tool.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct WhyNot {
    /// The name that the model would see.
    pub name: String,
    /// The step that decided.
    pub verdict: Verdict,
    /// The cause and the remedy, for people.
    pub message: String,
    /// Its score, unless a filter kept it from being scored.
    pub score: Option<f32>,
    /// Its place among the tools that were scored, from 1.
    pub rank: Option<usize>,
    /// The evidence behind the score.
    pub explain: Option<Evidence>,
}

/// The step that let a tool in or kept it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It is in the answer.
    Offered,
    /// `servers`, `read_only` or `intent` rules it out.
    Filtered,
    /// Its score is below the cut.
    LowScore,
    /// `k` better tools came first.
    Outranked,
    /// `max_tokens` had no room for it.
    DidNotFit,
    /// The block in `previous` was good enough, and stays.
    BlockKept,
}
