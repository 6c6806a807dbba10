//! What queries read: an immutable [`Snapshot`] of the catalog, and the threads that publish the next one.

mod best;
mod embedding;
mod entry;
mod indexer;
mod lexical;
mod mask;
mod matches;
mod segment;
mod snapshot;
mod spelling;
mod vectors;

pub use best::keep_best;
pub use entry::{Entry, Server};
pub use indexer::Indexer;
pub use mask::Mask;
pub use matches::{Matches, best_by_words};
pub use snapshot::Snapshot;

/// A tool's place in one snapshot. Tools are ordered by server id, then name, so ties broken by id are stable.
pub type ToolId = usize;
