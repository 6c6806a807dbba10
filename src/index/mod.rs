//! What queries read: an immutable [`Snapshot`] of the catalog, and the threads that publish the next one.

mod embedding;
mod entry;
mod indexer;
mod lexical;
mod mask;
mod snapshot;
mod vectors;

pub use entry::{Entry, Server};
pub use indexer::Indexer;
pub use lexical::Matches;
pub use mask::Mask;
pub use snapshot::Snapshot;

/// A tool's place in one snapshot. Tools are ordered by server id, then name, so ties broken by id are stable.
pub type ToolId = usize;

/// Keeps the `count` highest scores, best first, with ties broken by id.
pub fn keep_best(scored: &mut Vec<(ToolId, f32)>, count: usize) {
    let best_first =
        |left: &(ToolId, f32), right: &(ToolId, f32)| right.1.total_cmp(&left.1).then(left.0.cmp(&right.0));
    if count < scored.len() {
        scored.select_nth_unstable_by(count, best_first);
        scored.truncate(count);
    }
    scored.sort_unstable_by(best_first);
}
