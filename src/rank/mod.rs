//! Scores the tools of a snapshot for one request.
//!
//! [`request`] reads the text, [`candidates`] gathers a shortlist, [`signals`] measures it, and a small
//! fitted [`network`] turns the signals into probabilities. `docs/ranking.md` has the whole picture.

mod candidates;
mod network;
mod request;
mod signals;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::candidates::{Candidate, Candidates, Query, SHORTLIST};
use self::network::Network;
pub use self::network::{log_odds, probability};
use self::request::{Meaning, Words};
use crate::embed::{Models, Reranker, Vector};
use crate::error::Result;
use crate::index::{Mask, Snapshot, ToolId};
use crate::metrics;

/// Below this score a tool is not worth its tokens. On the fitting data it keeps over 99% of a fixed top 8's recall.
pub const DEFAULT_MIN_SCORE: f32 = 0.01;
/// What the best tool scores when a request seems to need none, so that the default cut leaves nothing.
const IDLE_SCORE: f32 = 0.9 * DEFAULT_MIN_SCORE;
/// A tool that scores this much is offered even if the request sounds like talk.
const SURE_SCORE: f32 = 0.6;
/// The least score of a tool whose name is the whole request.
const NAMED_ALONE_SCORE: f32 = 0.999;
/// The least score of a tool whose name stands in the request as an identifier. It comes first in any case.
const NAMED_SCORE: f32 = 0.8;
/// The least score of a tool that has every word of a request of a few keywords.
const KEYWORDS_SCORE: f32 = 5.0 * DEFAULT_MIN_SCORE;
/// Each further copy of a tool gets this share of the score of the one before, which leaves room for other steps.
const COPY_SHARE: f32 = 0.5;
/// From this share of tokens that the model cannot read, words alone may decide.
const UNREAD_SHARE: f32 = 0.3;
/// The same holds from this share of misspelt words.
const MISSPELT_SHARE: f32 = 0.6;
/// A reranker reads the request once for each of these tools.
const RERANKED: usize = 20;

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
    /// How far it moved the score's log-odds, up or down, compared with a typical value.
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
        let text = &*request::condense(request.trim(), snapshot, mask);
        let spans = &request::spans(text);
        let embedder = self.models.embedder.as_deref().filter(|_| self.mode != Mode::Lexical);
        let encoded = embedder.map(|embedder| metrics::timed("encode", || Meaning::new(text, spans, embedder)));
        let (meaning, mut model_failure) =
            encoded.transpose().map_or_else(|error| (None, Some(error)), |meaning| (meaning, None));

        let mut tools = metrics::timed("rank", || {
            let named = self.named(text);
            let also = [also, &named.iter().map(|&(tool, _)| tool).collect::<Vec<_>>()].concat();
            let query = Query { snapshot, mask, text, spans, words: None, meaning: meaning.as_ref() };
            let mut tools = self.score_with_fallback(query, depth, &also);
            let best = tools.iter().map(|ranked| ranked.score).fold(0.0, f32::max);
            for ranked in &mut tools {
                if let Some(&(_, least)) = named.iter().find(|&&(tool, _)| tool == ranked.tool) {
                    ranked.raise("named", least.max(best));
                }
            }
            sort(&mut tools);
            tools
        });
        if let Some(reranker) = self.models.reranker.as_deref().filter(|_| self.mode != Mode::Lexical) {
            let outcome = metrics::timed("rerank", || self.rerank(reranker, text, &mut tools));
            model_failure = model_failure.or(outcome.err());
        }
        Ranking { tools, vector: meaning.and_then(|meaning| meaning.vectors.into_iter().next()), model_failure }
    }

    /// Tools that the request is the name of, or names as an identifier, each with the least that it scores.
    fn named(&self, request: &str) -> Vec<(ToolId, f32)> {
        let is_identifier = |word: &&str| {
            word.contains(['_', '-', '.']) || word.starts_with(char::is_lowercase) && word.contains(char::is_uppercase)
        };
        let words = request.split_whitespace().map(|word| word.trim_matches(|mark: char| !mark.is_alphanumeric()));
        let names = [(request, NAMED_ALONE_SCORE)]
            .into_iter()
            .chain(words.filter(is_identifier).map(|word| (word, NAMED_SCORE)));
        let tools_named = |(name, least)| {
            let visible = self.snapshot.lexical.named(name).into_iter().filter(|&tool| self.mask.contains(tool));
            visible.take(SHORTLIST).map(move |tool| (tool, least))
        };
        names.flat_map(tools_named).collect()
    }

    /// Words stand in for the model where it has no vector for a tool or cannot read the request, in any mode.
    fn score_with_fallback(&self, query: Query, depth: usize, also: &[ToolId]) -> Vec<Ranked> {
        let unread_share = query.meaning.map_or(1.0, |meaning| meaning.unread_share);
        let is_unread = unread_share >= UNREAD_SHARE;
        let lacks_vectors = self.snapshot.vectors.missing() > 0;
        let words = (is_unread || lacks_vectors || self.mode != Mode::Semantic)
            .then(|| Words::new(query.text, self.snapshot, self.mask));
        let trusts_words = is_unread || words.as_ref().is_some_and(|words| words.corrected_share >= MISSPELT_SHARE);

        let mut tools = Vec::new();
        if query.meaning.is_some() {
            tools =
                self.score(Query { words: words.as_ref().filter(|_| self.mode == Mode::Hybrid), ..query }, depth, also);
        }
        if is_unread {
            tools.iter_mut().for_each(|ranked| ranked.adjust("unread", ranked.score * (1.0 - unread_share)));
        }
        if trusts_words || lacks_vectors {
            let by_words = self.score(Query { words: words.as_ref(), meaning: None, ..query }, depth, also);
            tools.extend(
                by_words.into_iter().filter(|ranked| trusts_words || self.snapshot.vectors.get(ranked.tool).is_none()),
            );
            tools.sort_by(|left, right| left.tool.cmp(&right.tool).then(right.score.total_cmp(&left.score)));
            tools.dedup_by_key(|ranked| ranked.tool);
        }
        tools
    }

    fn score(&self, query: Query, depth: usize, also: &[ToolId]) -> Vec<Ranked> {
        let candidates = Candidates::gather(query, depth, also);
        let signals = signals::collect(query, &candidates);
        let network = Network::fitted_for(query);
        let scores = network.probabilities(&signals, candidates.list.len());
        // What lies beyond the shortlist stays behind it, so asking for more tools leaves the first ones in order.
        let last_shortlisted = scores.iter().take(SHORTLIST).copied().fold(1.0, f32::min).next_down().max(0.0);

        let best = scores.iter().take(SHORTLIST).copied().fold(0.0, f32::max);
        let has_keywords = |candidate: &Candidate| {
            let keywords = query.words.and_then(|words| words.keywords);
            keywords.is_some_and(|count| candidate.term_scores[..count].iter().all(|&score| score > 0.0))
        };
        // A tool with the keywords is offered in any case. Holding the others back would let it win by stuffing.
        let is_idle = (IDLE_SCORE..SURE_SCORE).contains(&best)
            && !candidates.list.iter().take(SHORTLIST).any(has_keywords)
            && network.needs_no_tool(&signals);

        let mut tools = Vec::with_capacity(scores.len());
        for (place, (candidate, score)) in candidates.list.iter().zip(scores).enumerate() {
            let has_evidence = query.meaning.is_some() || candidate.fits[0].words > 0.0;
            let ceiling = if !has_evidence {
                0.0
            } else if place < SHORTLIST {
                1.0
            } else {
                last_shortlisted
            };
            let evidence = self.explain.then(|| network.evidence(&signals, place));
            let mut ranked = Ranked { tool: candidate.tool, score: score.min(ceiling), evidence };
            if is_idle {
                ranked.adjust("idle", ranked.score * IDLE_SCORE / best);
            }
            if place < SHORTLIST && has_keywords(candidate) {
                ranked.raise("keywords", KEYWORDS_SCORE);
            }
            for &tool in &candidate.copies {
                let mut copy = Ranked { tool, score: ranked.score, evidence: ranked.evidence.clone() };
                copy.adjust("copy", ranked.score * COPY_SHARE);
                tools.push(std::mem::replace(&mut ranked, copy));
            }
            tools.push(ranked);
        }
        tools
    }

    /// Averages the log-odds of the first tools with those that `reranker` gives them.
    fn rerank(&self, reranker: &dyn Reranker, request: &str, tools: &mut [Ranked]) -> Result<()> {
        let (first, rest) = tools.split_at_mut(RERANKED.min(tools.len()));
        let views: Vec<&str> = first.iter().map(|ranked| &*self.snapshot.tools[ranked.tool].text.view).collect();
        if views.is_empty() {
            return Ok(());
        }
        let scores = reranker.score(request, &views)?;
        for (ranked, score) in first.iter_mut().zip(scores) {
            ranked.adjust("reranker", probability(f32::midpoint(log_odds(ranked.score), log_odds(score))));
        }
        sort(first);
        let last = first.last().map_or(0.0, |ranked| ranked.score);
        rest.iter_mut().for_each(|ranked| ranked.score = ranked.score.min(last));
        Ok(())
    }
}

impl Ranked {
    /// Replaces the score by a rule, and records that in the evidence.
    fn adjust(&mut self, rule: &str, score: f32) {
        if let Some(evidence) = &mut self.evidence {
            let signal = evidence.signals.entry(rule.into()).or_insert(Signal { value: 0.0, contribution: 0.0 });
            signal.value += 1.0;
            signal.contribution += log_odds(score) - log_odds(self.score);
        }
        self.score = score;
    }

    /// Lifts the score above `least`, keeping the order among the tools that are lifted.
    fn raise(&mut self, rule: &str, least: f32) {
        self.adjust(rule, least + (1.0 - least) * self.score);
    }
}

fn sort(tools: &mut [Ranked]) {
    tools.sort_by(|left, right| right.score.total_cmp(&left.score).then(left.tool.cmp(&right.tool)));
}
