//! What queries read: an immutable [`Snapshot`] of the catalog, and the threads that publish the next one.

mod embedding;
mod entry;
mod indexer;
mod lexical;
mod mask;
mod snapshot;
mod sums;
mod vectors;

pub use entry::{Entry, Server};
pub use indexer::Indexer;
pub use lexical::Matches;
pub use mask::Mask;
pub use snapshot::Snapshot;
pub use sums::Sums;

/// A tool's place in one snapshot. Tools are ordered by server id, then name, so ties broken by id are stable.
pub type ToolId = usize;

/// Keeps the `count` highest scores, best first, with ties broken by id.
pub fn keep_best(scored: &mut Vec<(ToolId, f32)>, count: usize) {
    let best_first =
        |left: &(ToolId, f32), right: &(ToolId, f32)| right.1.total_cmp(&left.1).then(left.0.cmp(&right.0));
    // The best of a sample set a floor that is cheap to test, and that nearly all the others fall below.
    if count < scored.len() / 32 {
        let sample = scored.len() / 8;
        let (_, &mut (_, floor), _) = scored[..sample].select_nth_unstable_by(count, best_first);
        scored.retain(|&(_, score)| score >= floor);
    }
    if count < scored.len() {
        scored.select_nth_unstable_by(count, best_first);
        scored.truncate(count);
    }
    scored.sort_unstable_by(best_first);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn the_best_are_those_of_a_full_sort(scores in prop::collection::vec(0..50_u8, 0..2000), count in 0..40_usize) {
            let mut kept: Vec<_> = scores.into_iter().map(f32::from).enumerate().collect();
            let mut sorted = kept.clone();
            sorted.sort_by(|left, right| right.1.total_cmp(&left.1));
            sorted.truncate(count);
            super::keep_best(&mut kept, count);
            prop_assert_eq!(kept, sorted);
        }
    }
}
