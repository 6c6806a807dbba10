//! Turning text into vectors, with the built-in encoder or a model that the user picks.

mod bert;
mod embedding;
mod encoder;
mod endpoint;
mod files;
mod models;
mod onnx;

use std::ops::Range;

pub use embedding::{Embedding, TokenMatches, TokenSigns, Vector, differing_bits};
pub use models::{ModelSettings, Models};

use crate::error::{Code, Error, Result};

/// A model that embeds requests and tools into one space.
pub trait Embedder: Send + Sync {
    /// Differs between any two models whose vectors must not mix.
    fn id(&self) -> &str;
    /// Whether this is the shipped encoder, which the second stage's weights were fitted to.
    fn is_shipped(&self) -> bool {
        false
    }
    /// Whether it runs on this machine's cores, so that one thread a core pays.
    fn is_local(&self) -> bool {
        true
    }
    /// Tells it the length of its stored vectors, for a model that could change behind its name.
    fn expect_width(&self, _width: usize) {}
    fn embed_request(&self, text: &str) -> Result<Encoded>;
    /// One result for each text, none of which may depend on the other texts, as it would in a
    /// batch with dynamic quantisation.
    fn embed_tools(&self, texts: &[&str]) -> Result<Vec<Encoded>> {
        texts.iter().map(|text| self.embed_request(text)).collect()
    }
}

/// A model that scores a request against each of a few tools, reading both together.
pub trait Reranker: Send + Sync {
    /// A probability of relevance for each text.
    fn score(&self, request: &str, tools: &[&str]) -> Result<Vec<f32>>;
}

/// A model's output for one text.
#[derive(Default)]
pub struct Encoded {
    /// The whole text's vector, of any length.
    pub vector: Vec<f32>,
    /// Empty where the model gives no token vectors.
    pub tokens: Vec<Token>,
    /// A vector for each token, back to back.
    pub token_vectors: Vec<f32>,
}

impl Encoded {
    fn pooled(vector: Vec<f32>) -> Self {
        Self { vector, ..Self::default() }
    }
}

pub struct Token {
    pub id: u32,
    /// Its bytes in the text; empty for the start and end marks.
    pub span: Range<usize>,
    /// The model has no token for this text.
    pub is_unknown: bool,
}

/// As much of `text` as could fit in this many tokens, so that no more is tokenised or sent.
fn start_of(text: &str, tokens: usize) -> &str {
    const BYTES_PER_TOKEN: usize = 16;
    &text[..text.floor_char_boundary(tokens * BYTES_PER_TOKEN)]
}

/// The deepest cause of a failed request, without its URL.
fn http_failure(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Code::Model.because(causes.last().map(ToString::to_string).unwrap_or_default())
}
