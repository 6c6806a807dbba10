//! From a host's turn to the few tools that it needs.

mod answer;
mod conversation;
mod fallback;
mod request;

pub use answer::{OmittedTool, Reason, SelectedTool, Selection, Tokens, Verdict, WhyNot};
pub use fallback::{SEARCH_TOOLS, search_tools};
pub use request::SelectRequest;
use serde::Deserialize;

use crate::embed::Models;
use crate::error::Result;
use crate::index::ToolId;
use crate::policy::{Scope, View};
use crate::rank::{self, Ranker};
use crate::render;
use crate::store::Store;

/// The `[select]` table of `toolscout.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SelectSettings {}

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

    /// The operator's pinned tools that `scope` may see.
    pub fn pinned(&self, _view: &View, _scope: &Scope) -> Vec<ToolId> {
        Vec::new()
    }

    pub fn select(&self, view: &View, scope: &Scope, request: &SelectRequest) -> Result<Selection> {
        request.check()?;
        let turns = conversation::turns(request.messages.as_deref().unwrap_or_default(), request.query.as_deref())?;
        let query = turns.last().map_or("", |turn| &turn.request);
        let snapshot = &*view.snapshot;
        let ranker = Ranker {
            snapshot,
            mask: &scope.mask,
            models: &self.models,
            mode: request.mode.unwrap_or_default(),
            explain: request.explain,
        };
        let (k, min_score) = (request.most_tools(), request.min_score.unwrap_or(rank::DEFAULT_MIN_SCORE));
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
                    definition: serde_json::value::to_raw_value(&render::definition(&entry.name, &entry.tool))
                        .unwrap_or_default()
                        .into(),
                    reason: Reason::Match,
                    effect_source: view.effect(ranked.tool).1,
                    repairs: Vec::new(),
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
            changed: None,
            did_not_fit: Vec::new(),
            params: None,
            search_result: None,
            why_not: None,
        })
    }
}
