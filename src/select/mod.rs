//! From a host's turn to the few tools that it needs.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::embed::Models;
use crate::error::{Code, Result};
use crate::policy::{Effect, Scope, View};
use crate::rank::{self, Evidence, Mode, Ranker};
use crate::render;
use crate::store::Store;

/// The `[select]` table of `toolscout.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SelectSettings {}

/// What a host asks for.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SelectRequest {
    /// One request.
    pub query: Option<String>,
    /// The conversation.
    pub messages: Option<Vec<Value>>,
    /// At most this many tools; 8 by default.
    pub k: Option<usize>,
    /// Drop tools below this score.
    pub min_score: Option<f32>,
    /// Which evidence ranks the tools.
    pub mode: Option<Mode>,
    /// Narrows what the caller may see.
    pub profile: Option<String>,
    /// Add the evidence behind each score.
    pub explain: bool,
}

impl SelectRequest {
    /// A request with default settings.
    pub fn new(query: impl Into<String>) -> Self {
        Self { query: Some(query.into()), ..Self::default() }
    }
}

/// The tools for one turn.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Selection {
    /// Names this answer in feedback, calls and the audit trail.
    pub selection_id: String,
    /// The revision of the catalog that answered.
    pub revision: u64,
    /// Whatever made this answer worse than usual.
    pub degraded: Vec<String>,
    /// The tools.
    pub tools: Vec<SelectedTool>,
    /// What they cost.
    pub tokens: Tokens,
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
    /// What running it does.
    pub effect: Effect,
    /// The tokens of `definition`.
    pub tokens: usize,
    /// The tool in the asked format.
    pub definition: Value,
    /// The evidence behind the score, if asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<Evidence>,
}

/// Token counts.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Tokens {
    /// Of the offered definitions.
    pub selected: usize,
    /// Of all tools that the caller may see.
    pub catalog: usize,
}

/// Answers selections, and holds what selection keeps in memory.
pub struct Selector {
    models: Models,
}

impl Selector {
    pub fn start(_store: &Store, _settings: &SelectSettings, models: &Models) -> Result<Self> {
        Ok(Self { models: models.clone() })
    }

    /// Applies an edit of `toolscout.toml`. On an error the earlier settings stay.
    pub fn reconfigure(&self, _settings: &SelectSettings) -> Result<()> {
        Ok(())
    }

    pub fn select(&self, view: &View, scope: &Scope, request: &SelectRequest) -> Result<Selection> {
        let query = request.query.as_deref().ok_or_else(|| Code::InvalidRequest.because("`query` is missing"))?;
        let snapshot = &*view.snapshot;
        let ranker = Ranker {
            snapshot,
            mask: &scope.mask,
            models: &self.models,
            mode: request.mode.unwrap_or_default(),
            explain: request.explain,
        };
        let (k, min_score) = (request.k.unwrap_or(8), request.min_score.unwrap_or(rank::DEFAULT_MIN_SCORE));
        let kept = ranker.rank(query, k, &[]).tools.into_iter().filter(|ranked| ranked.score >= min_score).take(k);
        let tools: Vec<_> = kept
            .map(|ranked| {
                let entry = &snapshot.tools[ranked.tool];
                SelectedTool {
                    server: entry.server.to_string(),
                    tool: entry.tool.name().into(),
                    name: entry.name.to_string(),
                    score: ranked.score,
                    effect: view.effect(ranked.tool).0,
                    tokens: entry.costs.plain(&entry.name, &entry.tool),
                    definition: render::definition(&entry.name, &entry.tool),
                    explain: ranked.evidence,
                }
            })
            .collect();
        Ok(Selection {
            selection_id: hex::encode(rand::random::<[u8; 12]>()),
            revision: snapshot.revision,
            degraded: Vec::new(),
            tokens: Tokens { selected: tools.iter().map(|tool| tool.tokens).sum(), catalog: scope.catalog_tokens },
            tools,
        })
    }
}
