//! The tool block of a prompt: at most `k` tools within the token budget, and unchanged where that will do.

use super::cut::Wanted;
use super::score::Candidate;
use super::{OmittedTool, Reason, SEARCH_TOOLS, SelectRequest, fallback};
use crate::error::Result;
use crate::index::{Snapshot, ToolId};
use crate::limits;
use crate::render::{Budget, Rendered};

/// The need that a kept block may leave unmet. In sessions drawn from `datasets/train`, more than this lost over
/// a point of recall at `k` 8.
const MISSABLE: f32 = 0.35;

/// One definition in a block.
pub struct Offer<'a> {
    /// `None` is `search_tools`.
    pub tool: Option<ToolId>,
    pub reason: Reason,
    pub scored: Option<&'a Candidate>,
    pub rendered: Rendered,
    /// See [`Wanted::need`].
    need: f32,
    /// Pinned tools and the fallback come on top of `k`.
    is_extra: bool,
}

pub struct Block<'a> {
    pub snapshot: &'a Snapshot,
    pub request: &'a SelectRequest,
    pub offers: Vec<Offer<'a>>,
    /// What `max_tokens` kept out.
    pub omitted: Vec<Offer<'a>>,
    /// It is the block of `previous`, in that order.
    pub is_kept: bool,
    scored: &'a [Candidate],
    pinned: &'a [ToolId],
    budget: Budget,
}

impl<'a> Block<'a> {
    /// The block that this turn would get if there were no `previous`.
    pub fn new(
        snapshot: &'a Snapshot,
        request: &'a SelectRequest,
        scored: &'a [Candidate],
        pinned: &'a [ToolId],
        wanted: &[Wanted],
    ) -> Result<Self> {
        let (offers, omitted, budget) = (Vec::new(), Vec::new(), budget(request));
        let mut block = Self { snapshot, request, offers, omitted, is_kept: false, scored, pinned, budget };
        for &tool in pinned {
            let matched = wanted.iter().take(request.most_tools()).find(|wanted| wanted.tool == tool);
            block.add_or_omit(block.offer(Some(tool), matched.map_or(Reason::Pinned, |wanted| wanted.reason), 1.0)?);
        }
        if request.fallback {
            block.add_or_omit(block.offer(None, Reason::Fallback, 1.0)?);
        }
        for (place, wanted) in wanted.iter().filter(|wanted| !pinned.contains(&wanted.tool)).enumerate() {
            if block.is_full() {
                break;
            }
            let offer = block.offer(Some(wanted.tool), wanted.reason, wanted.need)?;
            // Only the budget has made room for a tool past the first `k`, so it is no loss.
            if place < request.most_tools() { block.add_or_omit(offer) } else { drop(block.add(offer)) }
        }
        Ok(block)
    }

    /// Becomes the block of `names`, if that lacks little that is needed here and breaks no rule. `searched` are
    /// those of them that the request could be offered.
    pub fn keep(&mut self, names: &[String], searched: &[ToolId]) -> Result<bool> {
        if names.len() > limits::SELECTED_TOOLS {
            return Ok(false);
        }
        let mut tools = Vec::new();
        for name in names {
            let has_name = |&&tool: &&ToolId| *self.snapshot.tools[tool].name == **name;
            let tool = searched.iter().chain(self.pinned).find(has_name).copied();
            if tools.contains(&tool) || (tool.is_none() && !(self.request.fallback && name == SEARCH_TOOLS)) {
                return Ok(false);
            }
            tools.push(tool);
        }
        if self.offers.iter().filter(|offer| !tools.contains(&offer.tool)).map(|offer| offer.need).sum::<f32>()
            > MISSABLE
        {
            return Ok(false);
        }

        let mut kept = Self { offers: Vec::new(), omitted: Vec::new(), budget: budget(self.request), ..*self };
        for tool in tools {
            let reason = self.offers.iter().find(|offer| offer.tool == tool).map_or(Reason::Kept, |offer| offer.reason);
            if kept.add(kept.offer(tool, reason, 0.0)?).is_err() {
                return Ok(false);
            }
        }
        self.omitted.retain(|omitted| !kept.has(omitted.tool));
        (self.offers, self.budget, self.is_kept) = (kept.offers, kept.budget, true);
        Ok(true)
    }

    /// Adds those of `tools` that reach the request's own `min_score`, while there is room.
    pub fn fill(&mut self, tools: &[(ToolId, Reason)]) -> Result<()> {
        // Bounded, since a nearly spent budget would turn every one of them away.
        for &(tool, reason) in tools.iter().take(2 * self.request.most_tools()) {
            if !self.is_full() && !self.has(Some(tool)) {
                let offer = self.offer(Some(tool), reason, 0.0)?;
                if offer.score() >= self.request.min_score.unwrap_or(0.0) {
                    let _ = self.add(offer);
                }
            }
        }
        Ok(())
    }

    /// Puts `search_tools` into an empty block.
    pub fn ensure_one(&mut self) -> Result<()> {
        if self.offers.is_empty() && !self.request.fallback {
            self.add_or_omit(self.offer(None, Reason::Fallback, 1.0)?);
        }
        Ok(())
    }

    pub fn has(&self, tool: Option<ToolId>) -> bool {
        self.offers.iter().any(|offer| offer.tool == tool)
    }

    /// The offers in their final order, and what did not fit.
    pub fn finish(mut self) -> (Vec<Offer<'a>>, Vec<OmittedTool>) {
        if !self.is_kept {
            let comes_last = |offer: &Offer| matches!(offer.reason, Reason::Pinned | Reason::Fallback);
            let key = |offer: &Offer| if comes_last(offer) { -1.0 } else { offer.score() };
            self.offers.sort_by(|left, right| key(right).total_cmp(&key(left)));
        }
        let omitted = |offer: &Offer| OmittedTool {
            name: offer.tool.map_or(SEARCH_TOOLS, |tool| &self.snapshot.tools[tool].name).into(),
            score: offer.score(),
            tokens: offer.rendered.tokens,
        };
        let omitted = self.omitted.iter().map(omitted).collect();
        (self.offers, omitted)
    }

    fn offer(&self, tool: Option<ToolId>, reason: Reason, need: f32) -> Result<Offer<'a>> {
        let style = self.request.style();
        let rendered = match tool.map(|tool| &self.snapshot.tools[tool]) {
            Some(entry) => entry.costs.rendered(&entry.name, &entry.tool, style)?,
            None => fallback::rendered(style)?,
        };
        let scored = self.scored.iter().find(|candidate| Some(candidate.tool) == tool);
        let is_extra = tool.is_none_or(|tool| self.pinned.contains(&tool));
        Ok(Offer { tool, reason, scored, rendered, need, is_extra })
    }

    fn is_full(&self) -> bool {
        self.offers.iter().filter(|offer| !offer.is_extra).count() >= self.request.most_tools()
            || self.offers.len() >= limits::SELECTED_TOOLS
    }

    /// Hands the offer back if there is no room.
    fn add(&mut self, offer: Offer<'a>) -> Result<(), Offer<'a>> {
        let has_place = if offer.is_extra { self.offers.len() < limits::SELECTED_TOOLS } else { !self.is_full() };
        if !(has_place && self.budget.take(&offer.rendered)) {
            return Err(offer);
        }
        self.offers.push(offer);
        Ok(())
    }

    fn add_or_omit(&mut self, offer: Offer<'a>) {
        if let Err(offer) = self.add(offer) {
            self.omitted.push(offer);
        }
    }
}

impl Offer<'_> {
    pub fn score(&self) -> f32 {
        self.scored.map_or(0.0, |scored| scored.score)
    }
}

fn budget(request: &SelectRequest) -> Budget {
    Budget::new(request.style().format, request.max_tokens)
}
