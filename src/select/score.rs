//! Scores tools for one text: the ranker's probability, moved by examples and feedback.

use std::cmp::Ordering;

use super::Reason;
use super::feedback::{Lessons, Memory, Probe, Teacher};
use crate::error::Error;
use crate::index::ToolId;
use crate::policy::Scope;
use crate::rank::{Evidence, Mode, Ranker, Signal, log_odds, probability};

/// The log-odds that an example adds to a request in the same words.
const EXAMPLE_WEIGHT: f32 = 6.0;
/// The most log-odds that one caller's feedback can add.
const FEEDBACK_WEIGHT: f32 = 5.0;
/// A taught tool starts from here, however little its definition matches.
const TAUGHT_FLOOR: f32 = 0.02;
/// A vote below this gets only its part of the floor, so that a faint likeness brings in no tool.
const FAINT_VOTE: f32 = 0.3;

/// A tool with the probability that the turn needs it.
#[derive(Clone)]
pub struct Candidate {
    pub tool: ToolId,
    pub score: f32,
    pub reason: Reason,
    pub evidence: Option<Evidence>,
}

impl Candidate {
    /// A tool that no text has matched.
    pub fn unscored(tool: ToolId, reason: Reason, explain: bool) -> Self {
        Self { tool, score: 0.0, reason, evidence: explain.then(Evidence::default) }
    }

    /// Sets the score, and notes the `signal` behind that.
    pub fn rescore(&mut self, score: f32, signal: &str, value: f32) {
        if let Some(evidence) = &mut self.evidence {
            evidence
                .signals
                .insert(signal.into(), Signal { value, contribution: log_odds(score) - log_odds(self.score) });
        }
        self.score = score;
    }
}

/// For stable sorts, so that the ranker's order settles ties.
pub fn best_first(left: &Candidate, right: &Candidate) -> Ordering {
    right.score.total_cmp(&left.score)
}

/// Each tool once, with its best score, best first.
pub fn merged(mut lists: Vec<Vec<Candidate>>) -> Vec<Candidate> {
    if lists.len() == 1 {
        return lists.remove(0);
    }
    let mut all: Vec<_> = lists.into_iter().flatten().collect();
    all.sort_by(best_first);
    let mut seen = rustc_hash::FxHashSet::default();
    all.retain(|candidate| seen.insert(candidate.tool));
    all
}

/// All that the rankings of one request share.
pub struct Scorer<'a> {
    pub ranker: Ranker<'a>,
    pub depth: usize,
    /// Tools that get a score however low it is.
    pub also: Vec<ToolId>,
    pub teacher: &'a Teacher,
    pub examples: &'a Lessons,
    pub feedback: &'a Memory,
    pub scope: &'a Scope,
    /// Why a model had no part in some ranking.
    pub failure: Option<Error>,
}

impl Scorer<'_> {
    /// Best first.
    pub fn score(&mut self, text: &str) -> Vec<Candidate> {
        let ranking = self.ranker.rank(text, self.depth, &self.also);
        if let Some(failure) = ranking.model_failure {
            // Further rankings would each wait for the same failure.
            self.ranker.mode = Mode::Lexical;
            self.failure = Some(failure);
        }
        let mut candidates: Vec<_> = (ranking.tools.into_iter())
            .map(|ranked| Candidate {
                tool: ranked.tool,
                score: ranked.score,
                reason: Reason::Match,
                evidence: ranked.evidence,
            })
            .collect();

        let probe = Probe { text, vector: ranking.vector.as_ref(), teacher: self.teacher };
        let visible = |name: &str| self.visible(name);
        let taught = [
            ("examples", EXAMPLE_WEIGHT, self.examples.votes(&probe, visible)),
            ("feedback", FEEDBACK_WEIGHT, self.feedback.votes(self.scope, &probe, visible)),
        ];
        for (signal, weight, votes) in taught.into_iter().filter(|taught| !taught.2.is_empty()) {
            for (tool, vote) in votes {
                let candidate = self.find_or_add(&mut candidates, tool);
                let start = candidate.score.max(TAUGHT_FLOOR * (vote / FAINT_VOTE).min(1.0));
                candidate.rescore(probability(log_odds(start) + weight * vote).max(candidate.score), signal, vote);
            }
            candidates.sort_by(best_first);
        }
        candidates
    }

    /// A tool by its portable name, if this request may be offered it.
    pub fn visible(&self, name: &str) -> Option<ToolId> {
        self.ranker.snapshot.resolve(name).filter(|&tool| self.ranker.mask.contains(tool))
    }

    pub fn find_or_add<'a>(&self, candidates: &'a mut Vec<Candidate>, tool: ToolId) -> &'a mut Candidate {
        let place = candidates.iter().position(|candidate| candidate.tool == tool).unwrap_or_else(|| {
            candidates.push(Candidate::unscored(tool, Reason::Match, self.ranker.explain));
            candidates.len() - 1
        });
        &mut candidates[place]
    }
}
