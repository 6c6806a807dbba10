//! Nearest neighbours among a snapshot's embeddings.

use std::sync::Arc;

use multiversion::multiversion;

use super::best::Best;
use super::mask::BLOCK;
use super::{Entry, Mask, ToolId, keep_best};
use crate::embed::{Embedding, Vector};

/// After a pass over the signs, this many tools get an exact cosine for each one asked for, and a few besides.
const SHORTLIST_FACTOR: usize = 4;
const SHORTLIST_SPARE: usize = 64;
/// Vectors that are fetched together and stay in the cache until they are compared.
const FETCHED_TOOLS: usize = 256;

#[derive(Default)]
pub struct Vectors {
    embeddings: Vec<Option<Arc<Embedding>>>,
    embedded: Mask,
    /// For each block of tools, the first words of their signs, then the second, and so on. Empty where signs are
    /// no guide.
    signs: Vec<[u64; BLOCK]>,
}

/// A search by sign bits that is under way.
struct Probe {
    signs: Vec<u64>,
    best: Best,
}

impl Vectors {
    /// Signs suffice for a shortlist only if the model spreads its vectors around the origin.
    pub(super) fn new(tools: &[Arc<Entry>], signs_suffice: bool) -> Self {
        let embeddings: Vec<_> = tools.iter().map(|entry| entry.embedding.get().cloned()).collect();
        let words = embeddings.iter().flatten().next().filter(|_| signs_suffice).map_or(0, |first| first.signs().len());
        let mut signs = vec![[0; BLOCK]; words * tools.len().div_ceil(BLOCK)];
        for (block, embeddings) in signs.chunks_exact_mut(words.max(1)).zip(embeddings.chunks(BLOCK)) {
            for (place, embedding) in embeddings.iter().enumerate() {
                let own = embedding.as_deref().map(Embedding::signs).unwrap_or_default();
                block.iter_mut().zip(own).for_each(|(words, &word)| words[place] = word);
            }
        }
        Self { embedded: Mask::new(tools.len(), |tool| embeddings[tool].is_some()), embeddings, signs }
    }

    pub fn get(&self, tool: ToolId) -> Option<&Embedding> {
        self.embeddings[tool].as_deref()
    }

    /// The number of tools that have no embedding.
    pub fn missing(&self) -> usize {
        self.embeddings.len() - self.embedded.count()
    }

    /// The same among the tools of `mask`.
    pub fn missing_in(&self, mask: &Mask) -> usize {
        let blocks = 0..self.embeddings.len().div_ceil(BLOCK);
        blocks.map(|number| (mask.block(number) & !self.embedded.block(number)).count_ones() as usize).sum()
    }

    /// For each query, as many tools of `mask` with the highest cosine as it asks for, all in one list.
    pub fn nearest(&self, queries: &[(&Vector, usize)], mask: &Mask) -> Vec<ToolId> {
        let shortlists: Vec<Vec<ToolId>> = if self.signs.is_empty() {
            vec![mask.tools().collect(); queries.len()]
        } else {
            let probe = |&(query, count): &(&Vector, usize)| Probe {
                signs: query.signs(),
                best: Best::new(count * SHORTLIST_FACTOR + SHORTLIST_SPARE),
            };
            let mut probes: Vec<_> = queries.iter().map(probe).collect();
            scan(self, mask, &mut probes);
            probes.into_iter().map(|probe| probe.best.into_tools().collect()).collect()
        };
        let mut nearest = Vec::new();
        for (&(query, count), shortlist) in queries.iter().zip(shortlists) {
            let mut scored = Vec::with_capacity(shortlist.len());
            for tools in shortlist.chunks(FETCHED_TOOLS) {
                // A pass of its own, in which the processor waits for many vectors at once.
                let vectors: Vec<_> =
                    tools.iter().filter_map(|&tool| Some((tool, self.get(tool)?.vector.fetched()))).collect();
                scored.extend(vectors.into_iter().map(|(tool, vector)| (tool, vector.cosine(query))));
            }
            keep_best(&mut scored, count);
            nearest.extend(scored.into_iter().map(|(tool, _)| tool));
        }
        nearest
    }
}

/// One pass for all probes, since a large catalog's signs take longer to read than to compare.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+avx512vpopcntdq+bmi1+popcnt", "x86_64+avx2+bmi1+popcnt"))]
fn scan(vectors: &Vectors, mask: &Mask, probes: &mut [Probe]) {
    let Some(words) = probes.first().map(|probe| probe.signs.len()) else { return };
    for (number, block) in vectors.signs.chunks_exact(words).enumerate() {
        let allowed = mask.block(number) & vectors.embedded.block(number);
        for Probe { signs, best } in probes.iter_mut().filter(|_| allowed != 0) {
            let mut closeness = [u64::from(u32::MAX); BLOCK];
            for (words, word) in block.iter().zip(&*signs) {
                for place in 0..BLOCK {
                    closeness[place] -= u64::from((words[place] ^ word).count_ones());
                }
            }
            let mut scores = [0; BLOCK];
            for place in 0..BLOCK {
                scores[place] = closeness[place] as u32;
            }
            best.offer(number, &scores, allowed);
        }
    }
}
