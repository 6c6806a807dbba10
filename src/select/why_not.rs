//! Says what became of one tool.

use super::block::Block;
use super::cut::Wanted;
use super::narrow::Narrowed;
use super::score::Candidate;
use super::{Verdict, WhyNot};
use crate::error::{Code, Result};
use crate::index::ToolId;
use crate::policy::{Scope, View};

/// The names that an ambiguous name's error lists.
const NAMESAKES: usize = 8;

/// A tool by its portable name, or by its own where that is clear.
pub fn find(view: &View, scope: &Scope, name: &str) -> Result<ToolId> {
    view.resolve(scope, name).or_else(|unknown| {
        let mut namesakes = view.snapshot.lexical.named(name);
        namesakes.retain(|&tool| scope.mask.contains(tool));
        match namesakes[..] {
            [] => Err(unknown.at("why_not")),
            [tool] => Ok(tool),
            _ => {
                let names: Vec<_> =
                    namesakes.iter().take(NAMESAKES).map(|&tool| &*view.snapshot.tools[tool].name).collect();
                Err(Code::InvalidRequest.because(format!(
                    "why_not: several tools are called {name:?}; name one, such as {}",
                    names.join(", ")
                )))
            }
        }
    })
}

pub fn explain(tool: ToolId, block: &Block, narrowed: &Narrowed, scored: &[Candidate], wanted: &[Wanted]) -> WhyNot {
    let place = scored.iter().position(|candidate| candidate.tool == tool);
    let candidate = place.map(|place| &scored[place]);
    let claim = wanted.iter().position(|wanted| wanted.tool == tool);
    let k = block.request.most_tools();
    let (verdict, message) = if block.has(Some(tool)) {
        (Verdict::Offered, "it is offered".into())
    } else if let Some(omitted) = block.omitted.iter().find(|offer| offer.tool == Some(tool)) {
        let tokens = omitted.rendered.tokens;
        (Verdict::DidNotFit, format!("its {tokens} tokens did not fit; raise `max_tokens` or set `compact`"))
    } else if !narrowed.allowed().contains(tool) {
        (Verdict::Filtered, "`servers` or `read_only` rules it out".into())
    } else if !narrowed.searched().contains(tool) {
        (Verdict::Filtered, "it is not part of the intent".into())
    } else if claim.is_none() && candidate.is_some() {
        let remedy = "lower `min_score`, or give the tool an example under [select.examples]";
        (Verdict::LowScore, format!("its score is below the cut; {remedy}"))
    } else if block.is_kept && claim.is_some_and(|claim| claim < k) {
        (Verdict::BlockKept, "it is not likely enough to change the block in `previous`".into())
    } else {
        (Verdict::Outranked, format!("other tools took the {k} places; raise `k`"))
    };
    WhyNot {
        name: block.snapshot.tools[tool].name.to_string(),
        verdict,
        message,
        score: candidate.map(|candidate| candidate.score),
        rank: place.map(|place| place + 1),
        explain: candidate.and_then(|candidate| candidate.evidence.clone()),
    }
}
