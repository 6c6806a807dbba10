//! Scores the tools of a snapshot for one request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::embed::{Models, Vector};
use crate::index::{Mask, Snapshot, ToolId, keep_best};
use crate::{metrics, text};

/// Below this score a tool is not worth its tokens.
pub const DEFAULT_MIN_SCORE: f32 = 0.15;
const CANDIDATES: usize = 40;

/// Which evidence ranks the tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Words and meaning together.
    #[default]
    Hybrid,
    /// Words alone; needs no model.
    Lexical,
    /// Meaning alone.
    Semantic,
}

/// Why a tool got its score.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    /// Each signal by name.
    pub signals: BTreeMap<String, Signal>,
}

/// One piece of evidence.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Signal {
    /// What was measured.
    pub value: f32,
    /// How far it moved the score, up or down.
    pub contribution: f32,
}

pub struct Ranked {
    pub tool: ToolId,
    /// The probability that the request needs this tool.
    pub score: f32,
    pub evidence: Option<Evidence>,
}

pub struct Ranking {
    /// Best first, with scores that never rise.
    pub tools: Vec<Ranked>,
    /// The request's vector, where a model gave one.
    pub vector: Option<Vector>,
    /// Why a model that should have had a part in this ranking did not.
    pub model_failure: Option<crate::Error>,
}

/// Ranks within one snapshot and mask.
#[derive(Clone, Copy)]
pub struct Ranker<'a> {
    pub snapshot: &'a Snapshot,
    pub mask: &'a Mask,
    pub models: &'a Models,
    pub mode: Mode,
    pub explain: bool,
}

impl Ranker<'_> {
    /// The best `depth` tools or more, where there are as many. Tools in `also` are scored and
    /// returned too, if the mask has them. A long request is condensed.
    pub fn rank(&self, request: &str, depth: usize, also: &[ToolId]) -> Ranking {
        let Self { snapshot, mask, .. } = *self;
        let embedder = self.models.embedder.as_ref().filter(|_| self.mode != Mode::Lexical);
        let encoded = embedder
            .map(|embedder| metrics::timed("encode", || Vector::new(&embedder.embed_request(request)?.vector)))
            .transpose();
        let (vector, model_failure) = encoded.map_or_else(|error| (None, Some(error)), |vector| (vector, None));

        let lexical = snapshot.lexical.scores(&text::terms(request), mask);
        let mut candidates: Vec<_> = lexical.iter().copied().enumerate().filter(|&(_, score)| score > 0.0).collect();
        keep_best(&mut candidates, depth.max(CANDIDATES));
        let best_lexical = candidates.first().map_or(1.0, |&(_, score)| score);
        candidates
            .extend(vector.iter().flat_map(|vector| snapshot.vectors.nearest(vector, mask, depth.max(CANDIDATES))));
        let named = snapshot.lexical.named(request.trim());
        let mut tools: Vec<ToolId> =
            candidates.iter().map(|&(tool, _)| tool).chain(also.iter().chain(&named).copied()).collect();
        tools.sort_unstable();
        tools.dedup();

        let score = |tool: ToolId| {
            let words = lexical[tool] / best_lexical;
            match vector.as_ref().zip(snapshot.vectors.get(tool)) {
                _ if named.contains(&tool) => 1.0,
                Some((vector, embedding)) => ((embedding.vector.cosine(vector) + 0.2 * words) / 1.2).max(0.0),
                None => 0.6 * words,
            }
        };
        let mut scored: Vec<_> =
            tools.into_iter().filter(|&tool| mask.contains(tool)).map(|tool| (tool, score(tool))).collect();
        keep_best(&mut scored, usize::MAX);
        let tools = scored
            .into_iter()
            .map(|(tool, score)| Ranked { tool, score, evidence: self.explain.then(Evidence::default) })
            .collect();
        Ranking { tools, vector, model_failure }
    }
}
