//! Which candidates are worth their tokens.

use rustc_hash::FxHashMap;

use super::Reason;
use super::score::Candidate;
use crate::index::{Mask, ToolId};
use crate::rank::DEFAULT_MIN_SCORE;

/// The default cut, as a share of the best score: the less sure the best tool is, the more others stay.
const SHARE_OF_BEST: f32 = 0.015;
/// A block without a tool this likely never does.
const ESSENTIAL_SCORE: f32 = 0.5;

/// A tool to offer if there is room.
pub struct Wanted {
    pub tool: ToolId,
    pub reason: Reason,
    /// The share of a request's recall that is expected to go with it; 1 if it is essential.
    pub need: f32,
}

/// The candidates that pass the cut, in order of claim: the best of every list, then the second best, and so on.
pub fn wanted(lists: &[Vec<Candidate>], min_score: Option<f32>) -> Vec<Wanted> {
    let mut claims = Vec::new();
    for list in lists {
        let best = list.first().map_or(0.0, |best| best.score);
        let needs_a_tool = best >= DEFAULT_MIN_SCORE;
        let least = min_score.unwrap_or(if needs_a_tool { SHARE_OF_BEST * best } else { f32::INFINITY });
        let kept = &list[..list.partition_point(|candidate| candidate.score >= least)];
        let total: f32 = kept.iter().map(|candidate| candidate.score).sum();
        for (place, &Candidate { tool, score, reason, .. }) in kept.iter().enumerate() {
            let share = if needs_a_tool { score / total } else { 0.0 };
            let need = if reason == Reason::Called || score >= ESSENTIAL_SCORE { 1.0 } else { share };
            claims.push((place, score, Wanted { tool, reason, need }));
        }
    }
    claims.sort_by(|left, right| left.0.cmp(&right.0).then(right.1.total_cmp(&left.1)));

    let mut places = FxHashMap::default();
    let mut wanted: Vec<Wanted> = Vec::new();
    for (_, _, claim) in claims {
        let place = *places.entry(claim.tool).or_insert(wanted.len());
        match wanted.get_mut(place) {
            Some(earlier) => earlier.need = earlier.need.max(claim.need),
            None => wanted.push(claim),
        }
    }
    wanted
}

/// Up to `count` tools of an intent: the best for the text, if there is one, then the others by name.
pub fn whole_intent(lists: &[Vec<Candidate>], intent: &Mask, count: usize) -> Vec<Wanted> {
    let mut tools: Vec<_> = wanted(lists, Some(0.0)).into_iter().map(|wanted| wanted.tool).take(count).collect();
    let others: Vec<_> = intent.tools().filter(|tool| !tools.contains(tool)).take(count - tools.len()).collect();
    tools.extend(others);
    tools.into_iter().map(|tool| Wanted { tool, reason: Reason::Intent, need: 1.0 }).collect()
}
