//! BM25F over tantivy's postings.
//!
//! An update adds a [`Segment`] and maps the tools of the older ones to the new ids. Every statistic is
//! counted over the tools that a query can see, so an updated index ranks exactly like a fresh one.

use std::sync::Arc;

use parking_lot::RwLock;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::matches::Strengths;
use super::segment::{Key, Posting, Segment};
use super::{Entry, Mask, Matches, ToolId};
use crate::error::{Code, Result};
use crate::text::FIELDS;
use crate::workers;

/// For the name, server id, description, parameters and server description.
const FIELD_WEIGHTS: [f32; FIELDS] = [2.0, 1.5, 1.0, 0.4, 0.3];
const SATURATION: f32 = 1.2;
const LENGTH_NORMALISATION: f32 = 0.75;
/// Repeating a word more often only makes the field longer, so stuffing it with keywords does not pay.
const MAX_OCCURRENCES: u32 = 4;
/// A term of this many tools has its strengths worked out once.
const COMMON_TERM_TOOLS: usize = 128;
/// Many new tools are indexed in up to this many parts at once. Every look-up pays for each.
const PARALLEL_SEGMENTS: usize = 4;
const SEGMENT_TOOLS: std::ops::RangeInclusive<usize> = 4096..=65_536;
/// Larger segments are left alone, which bounds the work that a merge puts in front of one update.
const MERGED_TOOLS: usize = 16_384;
/// Marks a tool that has left the catalog.
const GONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Lexical {
    segments: Vec<MappedSegment>,
    /// For each tool and field, what one occurrence of a term counts.
    occurrence_weights: Vec<[f32; FIELDS]>,
    /// Those that some request has had.
    common_terms: RwLock<FxHashMap<Box<str>, Strengths>>,
}

struct MappedSegment {
    segment: Arc<Segment>,
    tool_at: Vec<u32>,
}

impl Lexical {
    /// An index of `tools` that shares this one's segments where they are still worth keeping.
    pub(super) fn updated(&self, tools: &[Arc<Entry>]) -> Result<Self> {
        let ids: FxHashMap<u64, u32> = (0..).zip(tools).map(|(id, entry)| (entry.serial, id)).collect();
        let map = |segment: Arc<Segment>| MappedSegment {
            tool_at: segment.serials.iter().map(|serial| ids.get(serial).copied().unwrap_or(GONE)).collect(),
            segment,
        };
        let mut segments: Vec<_> = self.segments.iter().map(|mapped| map(mapped.segment.clone())).collect();
        segments.retain(|mapped| 2 * mapped.live_tools().count() > mapped.tool_at.len());
        segments.sort_by_key(|mapped| std::cmp::Reverse(mapped.tool_at.len()));

        // Folding in every segment that is not much larger keeps their number logarithmic.
        let mut fresh = tools.len() - segments.iter().map(|mapped| mapped.live_tools().count()).sum::<usize>();
        while let Some(smallest) = segments.pop_if(|last| last.tool_at.len() <= (2 * fresh).min(MERGED_TOOLS)) {
            fresh += smallest.live_tools().count();
        }
        let mut indexed = vec![false; tools.len()];
        segments.iter().flat_map(MappedSegment::live_tools).for_each(|tool| indexed[tool] = true);
        let fresh: Vec<&Entry> =
            tools.iter().zip(indexed).filter(|(_, indexed)| !indexed).map(|(entry, _)| &**entry).collect();
        let part = fresh.len().div_ceil(workers::cores().min(PARALLEL_SEGMENTS));
        let parts = fresh.par_chunks(part.clamp(*SEGMENT_TOOLS.start(), *SEGMENT_TOOLS.end()));
        let built: tantivy::Result<Vec<_>> = parts.map(Segment::build).collect();
        segments.extend(built.map_err(|error| Code::Internal.because(error))?.into_iter().map(Arc::new).map(map));

        Ok(Self { segments, occurrence_weights: occurrence_weights(tools), common_terms: RwLock::default() })
    }

    /// The tools whose own or portable name is `name`, in any letter case.
    pub fn named(&self, name: &str) -> Vec<ToolId> {
        let mut tools = Vec::new();
        self.each_posting(Key::Name, &name.to_lowercase(), |tool, _| tools.push(tool as ToolId));
        tools.sort_unstable();
        tools
    }

    /// `None` if no tool of `mask` has `term`.
    pub fn matches(&self, term: &str, mask: &Mask) -> Option<Matches> {
        let known = self.common_terms.read().get(term).cloned();
        let strengths = known.unwrap_or_else(|| self.strengths(term));
        let tools = strengths.iter().filter(|&&(tool, _)| mask.contains(tool as ToolId)).count();
        (tools > 0).then(|| Matches { rarity: rarity(tools, mask), strengths })
    }

    /// How rare `term` is in the names of the tools of `mask`; zero if none has it.
    pub fn rarity_in_names(&self, term: &str, mask: &Mask) -> f32 {
        let mut tools = 0;
        self.each_posting(Key::NameTerm, term, |tool, _| tools += usize::from(mask.contains(tool as ToolId)));
        if tools == 0 { 0.0 } else { rarity(tools, mask) }
    }

    /// The terms that `word`, whose stem is `stem`, may be a misspelling of; nearest first. Both are ASCII.
    pub fn near_terms(&self, word: &str, stem: &str) -> Vec<&str> {
        let mut near: Vec<_> =
            self.segments.iter().flat_map(|mapped| mapped.segment.spellings.corrections(word, stem)).collect();
        near.sort_unstable();
        near.dedup();
        near.into_iter().map(|correction| correction.term).collect()
    }

    fn strengths(&self, term: &str) -> Strengths {
        let mut frequencies: Vec<(u32, f32)> = Vec::new();
        self.each_posting(Key::Term, term, |tool, Posting { field, occurrences, .. }| {
            let frequency = occurrences.min(MAX_OCCURRENCES) as f32 * self.occurrence_weights[tool as usize][field];
            match frequencies.last_mut() {
                Some((last, sum)) if *last == tool => *sum += frequency,
                _ => frequencies.push((tool, frequency)),
            }
        });
        // Each segment's tools are in order already, which a stable sort makes use of.
        frequencies.sort_by_key(|&(tool, _)| tool);
        let strengths: Strengths =
            frequencies.into_iter().map(|(tool, frequency)| (tool, frequency / (SATURATION + frequency))).collect();
        if strengths.len() >= COMMON_TERM_TOOLS {
            self.common_terms.write().insert(term.into(), strengths.clone());
        }
        strengths
    }

    fn each_posting(&self, key: Key, text: &str, mut each: impl FnMut(u32, Posting)) {
        for MappedSegment { segment, tool_at } in &self.segments {
            segment.each_posting(key, text, |posting| {
                if tool_at[posting.place] != GONE {
                    each(tool_at[posting.place], posting);
                }
            });
        }
    }
}

fn rarity(tools_with_term: usize, mask: &Mask) -> f32 {
    (((mask.count() - tools_with_term) as f32 + 0.5) / (tools_with_term as f32 + 0.5)).ln_1p()
}

fn occurrence_weights(tools: &[Arc<Entry>]) -> Vec<[f32; FIELDS]> {
    let lengths: Vec<[u32; FIELDS]> = tools.iter().map(|entry| entry.field_lengths).collect();
    let total = |field: usize| lengths.iter().map(|lengths| u64::from(lengths[field])).sum::<u64>();
    let means: [f32; FIELDS] = std::array::from_fn(|field| total(field).max(1) as f32 / tools.len() as f32);
    let weight = |field: usize, length: u32| {
        FIELD_WEIGHTS[field] / (1.0 - LENGTH_NORMALISATION + LENGTH_NORMALISATION * length as f32 / means[field])
    };
    lengths.iter().map(|lengths| std::array::from_fn(|field| weight(field, lengths[field]))).collect()
}

impl MappedSegment {
    fn live_tools(&self) -> impl Iterator<Item = ToolId> {
        self.tool_at.iter().filter(|&&tool| tool != GONE).map(|&tool| tool as usize)
    }
}
