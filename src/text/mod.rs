//! Turns tools and requests into terms for the lexical index and text for the encoder.

mod clauses;
mod terms;
mod tool;

pub use clauses::{clauses, sentences};
pub use terms::{Term, located_terms, terms, word_spans, words};
pub use tool::{Field, ToolText, describe, name_length};

/// Part of the key of every cached vector. Raise it when the same view would be stored differently.
pub const VERSION: u32 = 2;
/// The number of lexical fields.
pub const FIELDS: usize = 5;
