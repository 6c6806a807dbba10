//! The tools that have a term, and those that several terms suit best.

use std::sync::Arc;

use multiversion::multiversion;

use super::best::Best;
use super::mask::{BLOCK, ones};
use super::{Mask, ToolId};

/// Scores are added up for this many tools at a time, which stay in the processor's nearest cache.
const WINDOW: usize = 64 * BLOCK;

/// Tools in order of id, each with a term's strength in it, between zero and one.
pub(super) type Strengths = Arc<[(u32, f32)]>;

/// One term of a request. A tool's BM25F score is the sum of rarity times strength.
pub struct Matches {
    /// Among the tools of the mask.
    pub rarity: f32,
    /// With the tools outside the mask too.
    pub(super) strengths: Strengths,
}

impl Matches {
    /// The term's part of the tool's score, if the tool has it.
    pub fn score(&self, tool: ToolId) -> Option<f32> {
        let place = self.strengths.binary_search_by_key(&(tool as u32), |&(tool, _)| tool).ok()?;
        Some(self.rarity * self.strengths[place].1)
    }
}

/// Up to `count` tools of `mask` with the highest score for `terms`, in no particular order.
pub fn best_by_words<'a>(
    terms: impl Iterator<Item = &'a Matches>,
    mask: &Mask,
    count: usize,
) -> impl Iterator<Item = ToolId> {
    let mut best = Best::new(count);
    scan(&mut terms.map(|term| (term.rarity, &*term.strengths)).collect::<Vec<_>>(), mask, &mut best);
    best.into_tools()
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+bmi1", "x86_64+avx2+bmi1"))]
fn scan(terms: &mut [(f32, &[(u32, f32)])], mask: &Mask, best: &mut Best) {
    // The bits of floats, which for positive ones are in the same order.
    let mut scores = [0_u32; WINDOW];
    while let Some(window) = terms.iter().filter_map(|(_, unread)| Some(unread.first()?.0 as usize / WINDOW)).min() {
        let mut touched_blocks = 0_u64;
        for (rarity, unread) in &mut *terms {
            let mut read = 0;
            for &(tool, strength) in unread.iter().take_while(|&&(tool, _)| tool as usize / WINDOW == window) {
                let place = tool as usize % WINDOW;
                scores[place] = (f32::from_bits(scores[place]) + *rarity * strength).to_bits();
                touched_blocks |= 1 << (place / BLOCK);
                read += 1;
            }
            *unread = &unread[read..];
        }
        for block in ones(touched_blocks) {
            let (number, scores) = (window * WINDOW / BLOCK + block, &mut scores.as_chunks_mut().0[block]);
            best.offer(number, scores, mask.block(number));
            *scores = [0; BLOCK];
        }
    }
}
