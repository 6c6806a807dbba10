//! BM25F over tantivy's postings.
//!
//! Segments are immutable and live in memory. An update adds a segment and maps the documents of
//! the older ones to the new ids. Every statistic is counted over the tools that a query can see, so
//! an updated index ranks exactly like a fresh one.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use tantivy::directory::RamDirectory;
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{IndexBuilder, IndexSettings, InvertedIndexReader, SegmentReader, TantivyDocument, Term};

use super::{Entry, Mask, ToolId};
use crate::error::{Code, Result};
use crate::text::FIELDS;

/// For the name, server id, description, parameters and server description.
const FIELD_WEIGHTS: [f32; FIELDS] = [2.0, 1.5, 1.0, 0.4, 0.3];
const SATURATION: f32 = 1.2;
const LENGTH_NORMALISATION: f32 = 0.75;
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

    /// Each tool's BM25F score for `terms`; zero outside `mask`.
    pub fn scores(&self, terms: &[String], mask: &Mask) -> Vec<f32> {
        let mut scores = vec![0.0; self.occurrence_weights[0].len()];
        let mut frequencies = vec![0.0_f32; scores.len()];
        let mut matched = Vec::new();
        let mut seen = FxHashSet::default();
        for term in terms.iter().filter(|term| seen.insert(*term)) {
            for (field, weights) in self.occurrence_weights.iter().enumerate() {
                self.each_posting(field, term, |tool, occurrences| {
                    if mask.contains(tool) {
                        if frequencies[tool] == 0.0 {
                            matched.push(tool);
                        }
                        frequencies[tool] += occurrences as f32 * weights[tool];
                    }
                });
            }
            let rarity = (1.0 + ((mask.count() - matched.len()) as f32 + 0.5) / (matched.len() as f32 + 0.5)).ln();
            for tool in matched.drain(..) {
                let frequency = std::mem::take(&mut frequencies[tool]);
                scores[tool] += rarity * frequency / (SATURATION + frequency);
            }
        }
        scores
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
