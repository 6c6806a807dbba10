//! A request as the ranker reads it: its clauses, its terms and its vectors.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::embed::{Embedder, Encoded, TokenSigns, Vector};
use crate::error::Result;
use crate::index::{Mask, Matches, Snapshot};
use crate::text::{self, Term};

/// About what the encoder's 128 tokens hold. A longer request is condensed to this.
const MAX_WORDS: usize = 100;
/// Longer sentences are weighed in pieces when condensing.
const PIECE_BYTES: usize = 240;
/// A request with more terms than this is a sentence rather than keywords.
const MAX_KEYWORDS: usize = 3;
/// Each costs a scan of the index's terms.
const MAX_CORRECTIONS: usize = 3;
/// A corrected word may have been right after all, so it counts for less.
const CORRECTION_WEIGHT: f32 = 0.7;
const MIN_CORRECTED_LETTERS: usize = 5;

/// The whole request, then each of its clauses if it has several.
pub fn spans(request: &str) -> Vec<Range<usize>> {
    let clauses = Some(text::clauses(request)).filter(|clauses| clauses.len() > 1);
    std::iter::once(0..request.len()).chain(clauses.into_iter().flatten()).collect()
}

/// Keeps the last and first sentences of a long request, and those with the most words of tools' names.
pub fn condense<'a>(request: &'a str, snapshot: &Snapshot, mask: &Mask) -> Cow<'a, str> {
    // Text without spaces has few words but many terms.
    let length = |text: &str| text::word_spans(text).len().max(text.chars().count() / 8);
    if length(request) <= MAX_WORDS {
        return request.into();
    }
    let pieces: Vec<&str> = text::sentences(request).flat_map(pieces).collect();
    let mut rarities = FxHashMap::default();
    let mut worth = |piece: &str| {
        let mut terms = text::terms(piece);
        terms.sort_unstable();
        terms.dedup();
        let damping = (terms.len() as f32 + 4.0).sqrt();
        let rarity = |term| {
            *rarities.entry(term).or_insert_with_key(|term: &String| snapshot.lexical.rarity_in_names(term, mask))
        };
        terms.into_iter().map(rarity).sum::<f32>() / damping
    };
    let is_outer = |place: usize| place == 0 || place + 1 == pieces.len();
    let mut by_worth: Vec<_> = (0..)
        .zip(&pieces)
        .map(|(place, piece)| (place, if is_outer(place) { f32::MAX } else { worth(piece) }))
        .collect();
    crate::index::keep_best(&mut by_worth, usize::MAX);

    let (mut kept, mut room) = (Vec::<usize>::new(), MAX_WORDS);
    for (place, worth) in by_worth {
        let is_new = worth > 0.0 && kept.iter().all(|&other| pieces[other] != pieces[place]);
        if let Some(left) = room.checked_sub(length(pieces[place]).max(1)).filter(|_| is_new) {
            room = left;
            kept.push(place);
        }
    }
    kept.sort_unstable();
    kept.into_iter().map(|place| pieces[place]).collect::<Vec<_>>().join("\n").into()
}

fn pieces(mut sentence: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = &sentence[..sentence.floor_char_boundary(PIECE_BYTES)];
        let end = most.rfind(' ').filter(|&space| space > 0 && most.len() < sentence.len()).unwrap_or(most.len());
        let piece;
        (piece, sentence) = sentence.split_at(end);
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

/// The lexical side of a request.
pub struct Words {
    /// Each distinct term that some visible tool has.
    pub known: Vec<KnownTerm>,
    /// The share of the request's terms that some visible tool has.
    pub known_share: f32,
    /// The share that were only found by correcting a typo.
    pub corrected_share: f32,
    /// For a few keywords that the index has, all of them: how many. They come first in `known`.
    pub keywords: Option<usize>,
}

pub struct KnownTerm {
    pub stem: String,
    /// Every place where the request has it.
    pub places: Vec<Range<usize>>,
    pub matches: Matches,
}

impl KnownTerm {
    pub fn occurs_in(&self, span: &Range<usize>) -> bool {
        self.places.iter().any(|place| span.contains(&place.start))
    }
}

impl Words {
    pub fn new(request: &str, snapshot: &Snapshot, mask: &Mask) -> Self {
        let terms = text::located_terms(request);
        let mut known: Vec<KnownTerm> = Vec::new();
        let mut add = |stem: &str, span: &Range<usize>, weight: f32| {
            if let Some(earlier) = known.iter_mut().find(|term| term.stem == stem) {
                earlier.places.push(span.clone());
                return true;
            }
            let Some(mut matches) = snapshot.lexical.matches(stem, mask) else { return false };
            matches.rarity *= weight;
            known.push(KnownTerm { stem: stem.into(), places: vec![span.clone()], matches });
            true
        };
        let unknown: Vec<&Term> = terms.iter().filter(|term| !add(&term.stem, &term.span, 1.0)).collect();

        let distinct = terms.iter().map(|term| &term.stem).collect::<FxHashSet<_>>().len();
        let keywords = (unknown.is_empty() && (1..=MAX_KEYWORDS).contains(&distinct)).then_some(distinct);

        // Names often run two words together, as `keyvault` does.
        for pair in terms.windows(2).filter(|pair| request.get(pair[0].span.end..pair[1].span.start) == Some(" ")) {
            let joined = request[pair[0].span.clone()].to_lowercase() + &pair[1].stem;
            add(&joined, &(pair[0].span.start..pair[1].span.end), 1.0);
        }
        let mut corrected = 0;
        for term in unknown.iter().filter(|term| may_be_misspelt(request, &term.span)).take(MAX_CORRECTIONS) {
            let near = snapshot.lexical.near_terms(&request[term.span.clone()].to_ascii_lowercase(), &term.stem);
            corrected += usize::from(near.iter().any(|stem| add(stem, &term.span, CORRECTION_WEIGHT)));
        }
        let share = |count: usize| count as f32 / terms.len().max(1) as f32;
        Self {
            known,
            known_share: share(terms.len() - unknown.len() + corrected),
            corrected_share: share(corrected),
            keywords,
        }
    }
}

/// A capital letter inside a request marks a proper name.
fn may_be_misspelt(request: &str, span: &Range<usize>) -> bool {
    let mut letters = request[span.clone()].bytes().enumerate();
    span.len() >= MIN_CORRECTED_LETTERS
        && letters
            .all(|(at, letter)| letter.is_ascii_lowercase() || span.start + at == 0 && letter.is_ascii_uppercase())
}

/// The semantic side of a request.
pub struct Meaning {
    /// A vector for each of [`spans`].
    pub vectors: Vec<Vector>,
    /// Only from the shipped encoder, whose token vectors were trained for matching.
    pub tokens: Option<Tokens>,
    /// The share of the request that the model has no real tokens for.
    pub unread_share: f32,
}

pub struct Tokens {
    pub signs: TokenSigns,
    /// For each of [`spans`], which tokens it has.
    pub of_span: Vec<Range<usize>>,
}

impl Meaning {
    pub fn new(request: &str, spans: &[Range<usize>], embedder: &dyn Embedder) -> Result<Self> {
        let encoded = embedder.embed_request(request)?;
        let whole = Vector::new(&encoded.vector)?;
        let mut of_span = Vec::from_iter(std::iter::once(0..encoded.tokens.len()));
        let mut vectors = vec![whole.clone()];
        for clause in &spans[1..] {
            let tokens = tokens_within(&encoded, clause);
            vectors.push(match &tokens {
                Some(tokens) => Vector::new(&pooled(&encoded, tokens))?,
                None if encoded.tokens.is_empty() && embedder.is_local() => {
                    Vector::new(&embedder.embed_request(&request[clause.clone()])?.vector)?
                }
                None => whole.clone(),
            });
            of_span.push(tokens.unwrap_or(0..encoded.tokens.len()));
        }

        // The shipped encoder spells other scripts letter by letter, which carries next to no meaning.
        let is_foreign = |text: &str| text.starts_with(|first: char| first.is_alphabetic() && first > '\u{24f}');
        let texts = encoded.tokens.iter().filter_map(|token| Some((token, request.get(token.span.clone())?)));
        let unread =
            texts.filter(|(token, text)| token.is_unknown || embedder.is_shipped() && is_foreign(text)).count();
        Ok(Self {
            vectors,
            tokens: embedder.is_shipped().then(|| Tokens { signs: TokenSigns::new(&encoded), of_span }),
            unread_share: unread as f32
                / encoded.tokens.iter().filter(|token| !token.span.is_empty()).count().max(1) as f32,
        })
    }
}

fn tokens_within(encoded: &Encoded, clause: &Range<usize>) -> Option<Range<usize>> {
    let is_within = |token: &crate::embed::Token| !token.span.is_empty() && clause.contains(&token.span.start);
    Some(encoded.tokens.iter().position(is_within)?..encoded.tokens.iter().rposition(is_within)? + 1)
}

fn pooled(encoded: &Encoded, tokens: &Range<usize>) -> Vec<f32> {
    let mut sums = vec![0.0; encoded.vector.len()];
    for token_vector in encoded.token_vectors.chunks_exact(sums.len()).take(tokens.end).skip(tokens.start) {
        sums.iter_mut().zip(token_vector).for_each(|(sum, value)| *sum += value);
    }
    sums
}
