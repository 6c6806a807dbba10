//! BM25F over tantivy's postings.
//!
//! Segments are immutable and live in memory. An update adds a segment and maps the documents of
//! the older ones to the new ids. Every statistic is counted over the tools that a query can see, so
//! an updated index ranks exactly like a fresh one.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tantivy::directory::RamDirectory;
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{IndexBuilder, IndexSettings, InvertedIndexReader, SegmentReader, TantivyDocument, Term};

use super::{Entry, Mask, Sums, ToolId};
use crate::error::{Code, Result};
use crate::text::{self, FIELDS};

/// For the name, server id, description, parameters and server description.
const FIELD_WEIGHTS: [f32; FIELDS] = [2.0, 1.5, 1.0, 0.4, 0.3];
const SATURATION: f32 = 1.2;
const LENGTH_NORMALISATION: f32 = 0.75;
/// Repeating a word more often only makes the field longer, so stuffing it with keywords does not pay.
const MAX_OCCURRENCES: u32 = 4;
/// Where corrections of a typo are sought, with how many first letters must be right. Descriptions have far more terms.
const CORRECTED_FIELDS: [(text::Field, usize); 3] =
    [(text::Field::Name, 1), (text::Field::Server, 1), (text::Field::Description, 3)];
/// A word of this length may be two edits from what was meant.
const TWO_EDITS_LETTERS: usize = 9;
/// The field after the scored ones, which holds whole names in lower case.
const NAMES: usize = FIELDS;
/// Bounds the work that a merge puts in front of one update, and lets a cold start use every core.
const SEGMENT_TOOLS: usize = 8192;
/// Marks a document whose tool is gone. No mask contains it.
const GONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Lexical {
    segments: Vec<MappedSegment>,
    /// For each field and tool, what one occurrence of a term counts.
    occurrence_weights: [Vec<f32>; FIELDS],
}

struct MappedSegment {
    segment: Arc<Segment>,
    tool_of_document: Vec<u32>,
}

struct Segment {
    fields: Vec<Arc<InvertedIndexReader>>,
    serials: Vec<u64>,
}

impl Lexical {
    /// An index of `tools` that shares this one's segments where they are still worth keeping.
    pub(super) fn updated(&self, tools: &[Arc<Entry>]) -> Result<Self> {
        let ids: FxHashMap<u64, u32> = (0..).zip(tools).map(|(id, entry)| (entry.serial, id)).collect();
        let map = |segment: Arc<Segment>| MappedSegment {
            tool_of_document: segment.serials.iter().map(|serial| ids.get(serial).copied().unwrap_or(GONE)).collect(),
            segment,
        };
        let mut segments: Vec<_> = self.segments.iter().map(|mapped| map(mapped.segment.clone())).collect();
        segments.retain(|mapped| 2 * mapped.live_tools().count() > mapped.tool_of_document.len());
        segments.sort_by_key(|mapped| std::cmp::Reverse(mapped.tool_of_document.len()));

        // Folding in every segment that is not much larger keeps their number logarithmic.
        let mut fresh = tools.len() - segments.iter().map(|mapped| mapped.live_tools().count()).sum::<usize>();
        while let Some(smallest) =
            segments.pop_if(|last| last.tool_of_document.len() <= (2 * fresh).min(SEGMENT_TOOLS / 2))
        {
            fresh += smallest.live_tools().count();
        }
        let mut indexed = vec![false; tools.len()];
        segments.iter().flat_map(MappedSegment::live_tools).for_each(|tool| indexed[tool] = true);
        let fresh: Vec<&Entry> =
            tools.iter().zip(indexed).filter(|(_, indexed)| !indexed).map(|(entry, _)| &**entry).collect();
        let built: tantivy::Result<Vec<_>> = fresh.par_chunks(SEGMENT_TOOLS).map(Segment::build).collect();
        segments.extend(built.map_err(|error| Code::Internal.because(error))?.into_iter().map(Arc::new).map(map));

        Ok(Self { segments, occurrence_weights: std::array::from_fn(|field| occurrence_weights(tools, field)) })
    }

    /// The tools whose own or portable name is `name`, in any letter case.
    pub fn named(&self, name: &str) -> Vec<ToolId> {
        let mut tools = Vec::new();
        self.each_posting(NAMES, &name.to_lowercase(), |tool, _| tools.extend((tool != GONE as usize).then_some(tool)));
        tools.sort_unstable();
        tools
    }

    /// Looks terms up among the tools of `mask`.
    pub fn search<'a>(&'a self, mask: &'a Mask) -> Search<'a> {
        Search { index: self, mask, frequencies: Sums::new(self.occurrence_weights[0].len()) }
    }

    /// How rare `term` is in the names of the tools of `mask`; zero if none has it.
    pub fn rarity_in_names(&self, term: &str, mask: &Mask) -> f32 {
        let mut tools = 0;
        self.each_posting(text::Field::Name as usize, term, |tool, _| tools += usize::from(mask.contains(tool)));
        if tools == 0 { 0.0 } else { rarity(tools, mask) }
    }

    /// The terms that `word`, whose stem is `stem`, may be a misspelling of; nearest first. Both are ASCII.
    pub fn near_terms(&self, word: &str, stem: &str) -> Vec<String> {
        let edits = if word.len() < TWO_EDITS_LETTERS { 1 } else { 2 };
        let letter_set = |text: &[u8]| text.iter().fold(0_u32, |set, letter| set | 1 << (letter % 32));
        let letters = letter_set(stem.as_bytes());
        let mut near = Vec::new();
        for (field, right_letters) in CORRECTED_FIELDS {
            let prefix = &word.as_bytes()[..right_letters.min(word.len())];
            for MappedSegment { segment, .. } in &self.segments {
                let range = segment.fields[field as usize].terms().range().ge(prefix).lt([prefix, &[u8::MAX]].concat());
                let Ok(mut terms) = range.into_stream() else { continue };
                while terms.advance() {
                    let term = terms.key();
                    let is_plausible = (stem.len().saturating_sub(edits)..=word.len() + edits).contains(&term.len())
                        && (letter_set(term) ^ letters).count_ones() <= 3;
                    if is_plausible && let Ok(term) = str::from_utf8(term) {
                        let distance = strsim::osa_distance(term, word).min(strsim::osa_distance(term, stem));
                        near.extend((distance <= edits).then(|| (distance, field as usize, term.to_owned())));
                    }
                }
            }
        }
        near.sort_unstable();
        near.into_iter().map(|(_, _, term)| term).collect()
    }

    /// Calls `each` with a tool, which may be [`GONE`], and how often the term occurs in that field of it.
    fn each_posting(&self, field: usize, term: &str, mut each: impl FnMut(ToolId, u32)) {
        let term = Term::from_field_text(Field::from_field_id(field as u32), term);
        for MappedSegment { segment, tool_of_document } in &self.segments {
            // Reading from memory cannot fail.
            let Ok(Some(mut postings)) = segment.fields[field].read_block_postings(&term, IndexRecordOption::WithFreqs)
            else {
                continue;
            };
            while !postings.docs().is_empty() {
                for (&document, &occurrences) in postings.docs().iter().zip(postings.freqs()) {
                    each(tool_of_document[document as usize] as usize, occurrences);
                }
                postings.advance();
            }
        }
    }
}

/// A run of look-ups under one mask.
pub struct Search<'a> {
    index: &'a Lexical,
    mask: &'a Mask,
    frequencies: Sums,
}

/// The tools that have one term. A tool's BM25F score is the sum of rarity times strength.
pub struct Matches {
    pub rarity: f32,
    /// Each with the term's strength in it, between zero and one.
    pub tools: Vec<(ToolId, f32)>,
}

impl Search<'_> {
    /// `None` if no tool has `term`.
    pub fn matches(&mut self, term: &str) -> Option<Matches> {
        for (field, weights) in self.index.occurrence_weights.iter().enumerate() {
            self.index.each_posting(field, term, |tool, occurrences| {
                if self.mask.contains(tool) {
                    self.frequencies.add(tool, occurrences.min(MAX_OCCURRENCES) as f32 * weights[tool]);
                }
            });
        }
        let tools = self.frequencies.take(|frequency| frequency / (SATURATION + frequency));
        (!tools.is_empty()).then(|| Matches { rarity: rarity(tools.len(), self.mask), tools })
    }
}

fn rarity(tools_with_term: usize, mask: &Mask) -> f32 {
    (((mask.count() - tools_with_term) as f32 + 0.5) / (tools_with_term as f32 + 0.5)).ln_1p()
}

fn occurrence_weights(tools: &[Arc<Entry>], field: usize) -> Vec<f32> {
    let lengths: Vec<u32> = tools.iter().map(|entry| entry.field_lengths[field]).collect();
    let mean = lengths.iter().map(|&length| u64::from(length)).sum::<u64>().max(1) as f32 / tools.len() as f32;
    lengths
        .iter()
        .map(|&length| {
            FIELD_WEIGHTS[field] / (1.0 - LENGTH_NORMALISATION + LENGTH_NORMALISATION * length as f32 / mean)
        })
        .collect()
}

impl MappedSegment {
    fn live_tools(&self) -> impl Iterator<Item = ToolId> {
        self.tool_of_document.iter().filter(|&&tool| tool != GONE).map(|&tool| tool as usize)
    }
}

impl Segment {
    fn build(tools: &[&Entry]) -> tantivy::Result<Self> {
        let mut schema = Schema::builder();
        let mut add_field = |field: usize| {
            let indexing = TextFieldIndexing::default()
                .set_tokenizer(if field == NAMES { "raw" } else { "whitespace" })
                .set_index_option(IndexRecordOption::WithFreqs);
            schema.add_text_field(&format!("field{field}"), TextOptions::default().set_indexing_options(indexing))
        };
        let fields: Vec<Field> = (0..=NAMES).map(&mut add_field).collect();
        let settings = IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
        let builder = IndexBuilder::new().schema(schema.build()).settings(settings);
        // The budget only sizes the first table of terms.
        let mut writer = builder.single_segment_index_writer(RamDirectory::create(), 1 << 20)?;
        for entry in tools {
            let mut document = TantivyDocument::new();
            fields.iter().zip(&entry.text.fields).for_each(|(&field, terms)| document.add_text(field, terms));
            document.add_text(fields[NAMES], entry.tool.name().to_lowercase());
            document.add_text(fields[NAMES], entry.name.to_lowercase());
            writer.add_document(document)?;
        }
        let reader = SegmentReader::open(&writer.finalize()?.searchable_segments()?[0])?;
        Ok(Self {
            fields: fields.iter().map(|&field| reader.inverted_index(field)).collect::<Result<_, _>>()?,
            serials: tools.iter().map(|entry| entry.serial).collect(),
        })
    }
}
