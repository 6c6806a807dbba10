//! The tools that coming turns may need. They fill a block that has to change anyway.

use rustc_hash::FxHashMap;

use super::Reason;
use super::cut::Wanted;
use super::score::Candidate;
use crate::index::{ToolId, keep_best};
use crate::rank::Ranker;

/// Tools on each side of a needed one, in its server's list by name, that are considered.
const NEIGHBOURS: usize = 32;
/// The needed tools whose servers are drawn on.
const LEADS: usize = 8;
/// The chance that a coming turn needs a given tool of the server in use, and one that is in the prompt.
const SAME_SERVER: f32 = 0.2;
const IN_PROMPT: f32 = 0.01;

/// Likeliest first.
pub fn likely(ranker: &Ranker, scored: &[Candidate], wanted: &[Wanted], previous: &[ToolId]) -> Vec<(ToolId, Reason)> {
    let snapshot = ranker.snapshot;
    let leads: Vec<_> = wanted.iter().filter(|wanted| wanted.need > 0.0).take(LEADS).collect();
    let mut promises: FxHashMap<ToolId, f32> = previous.iter().map(|&tool| (tool, IN_PROMPT)).collect();
    if !leads.is_empty() {
        scored.iter().for_each(|candidate| *promises.entry(candidate.tool).or_default() += candidate.score);
    }
    let total_need: f32 = leads.iter().map(|lead| lead.need).sum();
    for lead in leads {
        let server = snapshot.tools_of(&snapshot.tools[lead.tool].server);
        let visible = |tool: &ToolId| ranker.mask.contains(*tool);
        let before = (server.start..lead.tool).rev().filter(visible).take(NEIGHBOURS);
        for tool in before.chain((lead.tool..server.end).filter(visible).take(NEIGHBOURS)) {
            *promises.entry(tool).or_default() += SAME_SERVER * lead.need / total_need;
        }
    }

    let mut ranked: Vec<_> = promises.into_iter().collect();
    keep_best(&mut ranked, usize::MAX);
    let reason = |tool| if previous.contains(&tool) { Reason::Kept } else { Reason::LikelyNext };
    ranked.into_iter().map(|(tool, _)| (tool, reason(tool))).collect()
}
