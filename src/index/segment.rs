//! An immutable tantivy index of some tools, in memory.
//!
//! Each field of a tool is a document of its own, so that one list of postings has a term in all fields, tool by tool.

use std::sync::Arc;

use tantivy::directory::RamDirectory;
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{IndexBuilder, IndexSettings, InvertedIndexReader, SegmentReader, TantivyDocument, Term};

use super::Entry;
use super::spelling::Spellings;
use crate::text::{self, FIELDS};

/// What is looked up.
#[derive(Clone, Copy)]
pub enum Key {
    /// A term of any field.
    Term,
    NameTerm,
    /// A tool's own or portable name, in lower case.
    Name,
}

impl Key {
    const ALL: [Self; 3] = [Self::Term, Self::NameTerm, Self::Name];

    fn field(self) -> Field {
        Field::from_field_id(self as u32)
    }
}

pub struct Posting {
    /// The tool's place in the segment.
    pub place: usize,
    pub field: usize,
    pub occurrences: u32,
}

pub struct Segment {
    /// One for each [`Key`].
    indexes: Vec<Arc<InvertedIndexReader>>,
    pub serials: Vec<u64>,
    pub spellings: Spellings,
}

impl Segment {
    pub fn build(tools: &[&Entry]) -> tantivy::Result<Self> {
        let mut schema = Schema::builder();
        for key in Key::ALL {
            let indexing = TextFieldIndexing::default()
                .set_tokenizer(if matches!(key, Key::Name) { "raw" } else { "whitespace" })
                .set_fieldnorms(false)
                .set_index_option(IndexRecordOption::WithFreqs);
            schema.add_text_field(&format!("key{}", key as u32), TextOptions::default().set_indexing_options(indexing));
        }
        let settings = IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
        let builder = IndexBuilder::new().schema(schema.build()).settings(settings);
        // The budget only sizes the first table of terms.
        let mut writer = builder.single_segment_index_writer(RamDirectory::create(), 1 << 20)?;
        for entry in tools {
            for (field, terms) in entry.text.fields.iter().enumerate() {
                let mut document = TantivyDocument::new();
                document.add_text(Key::Term.field(), terms);
                if field == text::Field::Name as usize {
                    document.add_text(Key::NameTerm.field(), terms);
                    document.add_text(Key::Name.field(), entry.tool.name().to_lowercase());
                    document.add_text(Key::Name.field(), entry.name.to_lowercase());
                }
                writer.add_document(document)?;
            }
        }
        let reader = SegmentReader::open(&writer.finalize()?.searchable_segments()?[0])?;
        Ok(Self {
            indexes: Key::ALL.iter().map(|key| reader.inverted_index(key.field())).collect::<Result<_, _>>()?,
            serials: tools.iter().map(|entry| entry.serial).collect(),
            spellings: Spellings::new(tools),
        })
    }

    /// In order of place, then field.
    pub fn each_posting(&self, key: Key, text: &str, mut each: impl FnMut(Posting)) {
        let term = Term::from_field_text(key.field(), text);
        // Reading from memory cannot fail.
        let Ok(Some(mut postings)) =
            self.indexes[key as usize].read_block_postings(&term, IndexRecordOption::WithFreqs)
        else {
            return;
        };
        while !postings.docs().is_empty() {
            for (&document, &occurrences) in postings.docs().iter().zip(postings.freqs()) {
                each(Posting { place: document as usize / FIELDS, field: document as usize % FIELDS, occurrences });
            }
            postings.advance();
        }
    }
}
