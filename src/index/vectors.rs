//! Nearest neighbours among a snapshot's embeddings.

use std::sync::Arc;

use super::{Entry, Mask, ToolId, keep_best};
use crate::embed::{Embedding, Vector, differing_bits};

/// Tools that get an exact cosine for each one asked for, after a pass over the signs.
const SHORTLIST_FACTOR: usize = 12;

#[derive(Default)]
pub struct Vectors {
    embeddings: Vec<Option<Arc<Embedding>>>,
    /// A row for each tool, an eighth the size of its vector. Empty where signs are no guide.
    signs: Vec<u64>,
    missing: usize,
}

impl Vectors {
    /// Signs suffice for a shortlist only if the model spreads its vectors around the origin.
    pub(super) fn new(tools: &[Arc<Entry>], signs_suffice: bool) -> Self {
        let embeddings: Vec<_> = tools.iter().map(|entry| entry.embedding.get().cloned()).collect();
        let words = embeddings.iter().flatten().next().filter(|_| signs_suffice).map_or(0, |first| first.signs().len());
        let mut signs = vec![0; words * tools.len()];
        for (row, embedding) in signs.chunks_exact_mut(words.max(1)).zip(&embeddings) {
            embedding.iter().for_each(|embedding| row.copy_from_slice(embedding.signs()));
        }
        Self { missing: embeddings.iter().filter(|embedding| embedding.is_none()).count(), embeddings, signs }
    }

    pub fn get(&self, tool: ToolId) -> Option<&Embedding> {
        self.embeddings[tool].as_deref()
    }

    /// The number of tools that have no embedding.
    pub fn missing(&self) -> usize {
        self.missing
    }

    /// The `count` tools of `mask` with the highest cosine, best first.
    pub fn nearest(&self, query: &Vector, mask: &Mask, count: usize) -> Vec<(ToolId, f32)> {
        let score = |tool| Some((tool, self.get(tool)?.vector.cosine(query)));
        let shortlist = count * SHORTLIST_FACTOR;
        let mut scored: Vec<_> = if self.signs.is_empty() || mask.count() <= 2 * shortlist {
            mask.tools().filter_map(score).collect()
        } else {
            self.closest_by_sign(query, mask, shortlist).into_iter().filter_map(score).collect()
        };
        keep_best(&mut scored, count);
        scored
    }

    /// At least `count` tools, with all that tie for the last place.
    fn closest_by_sign(&self, query: &Vector, mask: &Mask, count: usize) -> Vec<ToolId> {
        let distances = differing_bits(&query.signs(), &self.signs);
        let mut tools_at = vec![0; query.width() + 1];
        // The farthest distance that can still make the list. It soon turns nearly all tools away.
        let mut limit = query.width();
        let mut within_limit = 0;
        let mut closest = Vec::new();
        for (tool, &distance) in distances.iter().enumerate() {
            if usize::from(distance) <= limit && mask.contains(tool) && self.embeddings[tool].is_some() {
                closest.push(tool);
                tools_at[usize::from(distance)] += 1;
                within_limit += 1;
                while within_limit - tools_at[limit] >= count.max(1) {
                    within_limit -= tools_at[limit];
                    limit -= 1;
                }
            }
        }
        closest.retain(|&tool| usize::from(distances[tool]) <= limit);
        closest
    }
}
