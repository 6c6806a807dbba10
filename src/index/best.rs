//! Picking the tools with the highest scores. Ties always go to the lower id.

use super::ToolId;
use super::mask::{BLOCK, ones};

/// Keeps the `count` highest scores, best first.
pub fn keep_best(scored: &mut Vec<(ToolId, f32)>, count: usize) {
    let best_first =
        |left: &(ToolId, f32), right: &(ToolId, f32)| right.1.total_cmp(&left.1).then(left.0.cmp(&right.0));
    if count < scored.len() {
        scored.select_nth_unstable_by(count, best_first);
        scored.truncate(count);
    }
    scored.sort_unstable_by(best_first);
}

/// The best tools so far of a scan in order of id. A score of zero is no candidate.
pub struct Best {
    count: usize,
    /// The inverted score above the id, so that the best are the lowest numbers.
    kept: Vec<u64>,
    /// What a tool must beat. It soon turns nearly all of them away.
    floor: u32,
}

impl Best {
    pub fn new(count: usize) -> Self {
        Self { count, kept: Vec::with_capacity(2 * count + BLOCK), floor: 0 }
    }

    /// Looks at those tools of block `number` whose bit is set in `allowed`.
    #[inline(always)]
    pub fn offer(&mut self, number: usize, scores: &[u32; BLOCK], allowed: u64) {
        let mut above_floor = 0;
        for (place, &score) in scores.iter().enumerate() {
            above_floor |= u64::from(score > self.floor) << place;
        }
        for place in ones(above_floor & allowed) {
            self.kept.push(u64::from(!scores[place]) << 32 | (number * BLOCK + place) as u64);
        }
        if self.kept.len() > 2 * self.count {
            self.trim();
        }
    }

    /// In no particular order.
    pub fn into_tools(mut self) -> impl Iterator<Item = ToolId> {
        self.trim();
        self.kept.into_iter().map(|key| key as u32 as ToolId)
    }

    fn trim(&mut self) {
        if self.kept.len() > self.count {
            let (_, &mut first_dropped, _) = self.kept.select_nth_unstable(self.count);
            self.floor = !(first_dropped >> 32) as u32;
            self.kept.truncate(self.count);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::index::Mask;

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn the_best_are_those_of_a_full_sort(
            mut scores in prop::collection::vec(0..50_u32, 0..2000),
            count in 0..40_usize,
            hidden in 2..5_usize,
        ) {
            let mask = Mask::new(scores.len(), |tool| tool % hidden > 0);
            let mut kept: Vec<_> =
                mask.tools().map(|tool| (tool, scores[tool] as f32)).filter(|&(_, score)| score > 0.0).collect();
            let mut sorted = kept.clone();
            sorted.sort_by(|left, right| right.1.total_cmp(&left.1));
            sorted.truncate(count);
            keep_best(&mut kept, count);
            prop_assert_eq!(&kept, &sorted);

            scores.resize(scores.len().next_multiple_of(BLOCK), 99);
            let mut best = Best::new(count);
            for (number, scores) in scores.as_chunks().0.iter().enumerate() {
                best.offer(number, scores, mask.block(number));
            }
            let scanned: std::collections::BTreeSet<_> = best.into_tools().collect();
            prop_assert_eq!(scanned, sorted.iter().map(|&(tool, _)| tool).collect());
        }
    }
}
