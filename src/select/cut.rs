//! Which candidates are worth their tokens.

use rustc_hash::FxHashMap;

use super::Reason;
use super::score::Candidate;
use crate::index::{Mask, ToolId};
use crate::rank::DEFAULT_MIN_SCORE;

/// A tool this likely is worth a change of the block in `previous`.
const ESSENTIAL_SCORE: f32 = 0.3;

/// A tool to offer if there is room.
pub struct Wanted {
    pub tool: ToolId,
    pub reason: Reason,
    /// A block without it will not do.
    pub is_essential: bool,
}

/// The candidates that pass the cut, in order of claim: the best of every list, then the second best, and so on.
pub fn wanted(lists: &[Vec<Candidate>], min_score: Option<f32>) -> Vec<Wanted> {
    let mut claims: Vec<(usize, &Candidate)> = Vec::new();
    for list in lists {
        let least = min_score.unwrap_or_else(|| least_score(list));
        claims.extend(list.iter().take_while(|candidate| candidate.score >= least).enumerate());
    }
    claims.sort_by(|left, right| left.0.cmp(&right.0).then(right.1.score.total_cmp(&left.1.score)));

    let mut places = FxHashMap::default();
    let mut wanted = Vec::new();
    for (place, &Candidate { tool, score, reason, .. }) in claims {
        let first = *places.entry(tool).or_insert_with(|| {
            wanted.push(Wanted { tool, reason, is_essential: false });
            wanted.len() - 1
        });
        wanted[first].is_essential |=
            reason == Reason::Called || score >= ESSENTIAL_SCORE || (place == 0 && score >= DEFAULT_MIN_SCORE);
    }
    wanted
}

/// The default cut for one list.
fn least_score(_list: &[Candidate]) -> f32 {
    DEFAULT_MIN_SCORE
}

/// Up to `count` tools of an intent: the best for the text, if there is one, then the others by name.
pub fn whole_intent(lists: &[Vec<Candidate>], intent: &Mask, count: usize) -> Vec<Wanted> {
    let mut tools: Vec<_> = wanted(lists, Some(0.0)).into_iter().map(|wanted| wanted.tool).take(count).collect();
    let others: Vec<_> = intent.tools().filter(|tool| !tools.contains(tool)).take(count - tools.len()).collect();
    tools.extend(others);
    tools.into_iter().map(|tool| Wanted { tool, reason: Reason::Intent, is_essential: true }).collect()
}
