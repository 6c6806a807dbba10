//! The tools that coming turns may need. They fill a block that has to change anyway.

use super::Reason;
use super::cut::Wanted;
use super::score::Candidate;
use crate::index::{ToolId, keep_best};
use crate::rank::Ranker;

/// Tools on each side of a needed one, in its server's list by name, that are considered.
const NEIGHBOURS: usize = 64;

/// Likeliest first.
pub fn likely(ranker: &Ranker, scored: &[Candidate], wanted: &[Wanted], previous: &[ToolId]) -> Vec<(ToolId, Reason)> {
    let snapshot = ranker.snapshot;
    let needed: Vec<_> = wanted.iter().filter(|wanted| wanted.is_essential).map(|wanted| wanted.tool).take(4).collect();
    let mut tools = previous.to_vec();
    if !needed.is_empty() {
        tools.extend(scored.iter().map(|candidate| candidate.tool));
    }
    for &tool in &needed {
        let server = snapshot.tools_of(&snapshot.tools[tool].server);
        tools.extend(server.start.max(tool.saturating_sub(NEIGHBOURS))..server.end.min(tool + NEIGHBOURS));
    }
    tools.retain(|&tool| ranker.mask.contains(tool));
    tools.sort_unstable();
    tools.dedup();

    let promise = |tool: ToolId| {
        let score = scored.iter().find(|candidate| candidate.tool == tool).map_or(0.0, |candidate| candidate.score);
        let shares_server = needed.iter().any(|&other| snapshot.tools[other].server == snapshot.tools[tool].server);
        score + 0.2 * f32::from(shares_server) + 0.05 * f32::from(previous.contains(&tool))
    };
    let mut ranked: Vec<_> = tools.into_iter().map(|tool| (tool, promise(tool))).collect();
    keep_best(&mut ranked, 2 * crate::limits::SELECTED_TOOLS);
    let reason = |tool| if previous.contains(&tool) { Reason::Kept } else { Reason::LikelyNext };
    ranked.into_iter().map(|(tool, _)| (tool, reason(tool))).collect()
}
