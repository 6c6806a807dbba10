//! The terms that a misspelt word may have meant.

use rustc_hash::FxHashMap;

use super::Entry;
use crate::text::Field;

/// Where corrections are sought, best first, with how many first letters must be right. Descriptions have far more terms.
const SOURCES: [(Field, usize); 3] = [(Field::Name, 1), (Field::Server, 1), (Field::Description, 3)];
/// A word of this length may be two edits from what was meant.
const TWO_EDITS_LETTERS: usize = 9;

/// Those first letters, with zeros after them.
type Start = [u8; 3];

/// The terms of some tools, by their source and start.
pub struct Spellings(FxHashMap<(usize, Start), Vec<Spelling>>);

struct Spelling {
    letters: u32,
    term: Box<str>,
}

/// Sorts the likeliest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Correction<'a> {
    edits: usize,
    source: usize,
    pub term: &'a str,
}

impl Spellings {
    pub fn new(tools: &[&Entry]) -> Self {
        let mut best_sources = FxHashMap::default();
        for (source, (field, _)) in SOURCES.into_iter().enumerate() {
            for term in tools.iter().flat_map(|entry| entry.text.field(field).split_ascii_whitespace()) {
                best_sources.entry(term).or_insert(source);
            }
        }
        let mut groups: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (term, source) in best_sources {
            if term.starts_with(|first: char| first.is_ascii_lowercase()) {
                groups
                    .entry(group(source, term))
                    .or_default()
                    .push(Spelling { letters: letters(term), term: term.into() });
            }
        }
        Self(groups)
    }

    /// The terms near `word`, whose stem is `stem`. Both are ASCII.
    pub fn corrections(&self, word: &str, stem: &str) -> impl Iterator<Item = Correction<'_>> {
        let most_edits = if word.len() < TWO_EDITS_LETTERS { 1 } else { 2 };
        let (lengths, own_letters) = (stem.len().saturating_sub(most_edits)..=word.len() + most_edits, letters(stem));
        let spellings = (0..SOURCES.len())
            .flat_map(move |source| self.0.get(&group(source, word)).into_iter().flatten().map(move |it| (source, it)));
        spellings.filter_map(move |(source, Spelling { letters, term })| {
            let is_plausible = (letters ^ own_letters).count_ones() <= 3 && lengths.contains(&term.len());
            let edits = is_plausible.then(|| strsim::osa_distance(term, word).min(strsim::osa_distance(term, stem)))?;
            (edits <= most_edits).then_some(Correction { edits, source, term })
        })
    }
}

fn group(source: usize, word: &str) -> (usize, Start) {
    let mut start = Start::default();
    start[..SOURCES[source].1].iter_mut().zip(word.bytes()).for_each(|(kept, letter)| *kept = letter);
    (source, start)
}

/// A bit for each letter that `text` has.
fn letters(text: &str) -> u32 {
    text.bytes().fold(0, |set, letter| set | 1 << (letter % 32))
}
