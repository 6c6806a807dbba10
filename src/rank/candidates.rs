//! The first stage: gathers tools that may be relevant, measures them against each span, and orders them roughly.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::request::{Meaning, Words};
use crate::embed::TokenMatches;
use crate::index::{Mask, Snapshot, ToolId, best_by_words};
use crate::text::{self, Field};

/// The second stage compares this many tools with each other.
pub const SHORTLIST: usize = 32;
/// Tools fetched for the whole request, by words and again by meaning.
const POOL: usize = 40;
const POOL_PER_CLAUSE: usize = 8;
/// Tools sampled to see what cosine an unrelated tool gets.
const BACKGROUND_SAMPLE: usize = 32;
// The rough order adds these shares of BM25F and of token matches to the cosine.
const WORDS_SHARE: f32 = 0.15;
const TOKENS_SHARE: f32 = 1.5;
/// How far the leader of one clause starts behind the leader of the whole request.
const CLAUSE_HANDICAP: f32 = 0.08;

/// What one ranking can draw on. At least one of `words` and `meaning` is there.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub snapshot: &'a Snapshot,
    pub mask: &'a Mask,
    pub text: &'a str,
    /// The whole text, then its clauses.
    pub spans: &'a [Range<usize>],
    pub words: Option<&'a Words>,
    pub meaning: Option<&'a Meaning>,
}

/// How well a tool fits one span of the request.
#[derive(Clone, Copy, Default)]
pub struct Fit {
    pub cosine: f32,
    /// BM25F.
    pub words: f32,
    /// The mean, over the span's tokens, of the similarity to the tool's nearest token.
    pub tokens: f32,
    /// The three together.
    pub rough: f32,
}

pub struct Candidate {
    pub tool: ToolId,
    /// The same tool on other servers, best first.
    pub copies: Vec<ToolId>,
    /// One for each span.
    pub fits: Vec<Fit>,
    /// Each known term's part of the BM25F score.
    pub term_scores: Vec<f32>,
    pub token_matches: TokenMatches,
    /// How far it is behind the leader of the span that suits it best; at most zero.
    pub standing: f32,
}

pub struct Candidates {
    /// In rough order: the shortlist, then any others that were asked for.
    pub list: Vec<Candidate>,
    /// The cosine that counts as zero. Models differ widely in what they give unrelated texts.
    pub background: f32,
}

impl Candidates {
    /// At least `depth` tools where there are as many, and all of `also`.
    pub fn gather(query: Query, depth: usize, also: &[ToolId]) -> Self {
        let background = query.background();
        let mut list = query.measure(&query.pool(depth, also), background);
        order(&mut list, query.spans.len(), usize::MAX);
        let mut list = fold_copies(list, query.snapshot);
        let mut place = 0;
        list.retain(|candidate| {
            place += 1;
            place <= depth.max(SHORTLIST)
                || candidate.copies.iter().chain([&candidate.tool]).any(|tool| also.contains(tool))
        });
        if let Some(tokens) = query.meaning.and_then(|meaning| meaning.tokens.as_ref()) {
            for candidate in &mut list {
                let Some(embedding) = query.snapshot.vectors.get(candidate.tool) else { continue };
                let name_length = text::name_length(&query.snapshot.tools[candidate.tool].text.view);
                candidate.token_matches = tokens.signs.matches(embedding, name_length);
                for (fit, span) in candidate.fits.iter_mut().zip(&tokens.of_span) {
                    fit.tokens = mean(&candidate.token_matches.of_request[span.clone()]);
                }
            }
        }
        order(&mut list, query.spans.len(), SHORTLIST);
        Self { list, background }
    }
}

pub fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len().max(1) as f32
}

/// A cosine on a scale from `background` to one.
pub fn above(background: f32, cosine: f32) -> f32 {
    (cosine - background) / (1.0 - background).max(0.01)
}

impl Query<'_> {
    /// Zero for the shipped encoder, which was trained to a known scale; else a low quartile of the catalog.
    fn background(&self) -> f32 {
        let Some(meaning) = self.meaning.filter(|meaning| meaning.tokens.is_none()) else { return 0.0 };
        let sample = self.mask.tools().step_by(self.mask.count().div_ceil(BACKGROUND_SAMPLE).max(1));
        let embeddings = sample.filter_map(|tool| self.snapshot.vectors.get(tool));
        let mut cosines: Vec<f32> = embeddings.map(|embedding| embedding.vector.cosine(&meaning.vectors[0])).collect();
        cosines.sort_unstable_by(f32::total_cmp);
        if cosines.len() < 2 { 0.0 } else { cosines[cosines.len() / 4] }
    }

    /// The leaders of each span, by words and by meaning, in order of id.
    fn pool(&self, depth: usize, also: &[ToolId]) -> Vec<ToolId> {
        let count = |span: usize| if span == 0 { depth.max(POOL) } else { POOL_PER_CLAUSE };
        let mut pool = also.to_vec();
        if let Some(words) = self.words {
            for (place, span) in self.spans.iter().enumerate() {
                let terms = words.known.iter().filter(|term| term.occurs_in(span)).map(|term| &term.matches);
                pool.extend(best_by_words(terms, self.mask, count(place)));
            }
        }
        if let Some(meaning) = self.meaning {
            let queries: Vec<_> = meaning.vectors.iter().zip((0..).map(count)).collect();
            pool.extend(self.snapshot.vectors.nearest(&queries, self.mask));
        }
        pool.retain(|&tool| {
            self.mask.contains(tool) && (self.meaning.is_none() || self.snapshot.vectors.get(tool).is_some())
        });
        pool.sort_unstable();
        pool.dedup();
        pool
    }

    fn measure(&self, pool: &[ToolId], background: f32) -> Vec<Candidate> {
        let terms = self.words.map_or(&[][..], |words| &words.known);
        let candidate = |&tool: &ToolId| {
            let mut fits = vec![Fit::default(); self.spans.len()];
            if let Some((meaning, embedding)) = self.meaning.zip(self.snapshot.vectors.get(tool)) {
                for (fit, vector) in fits.iter_mut().zip(&meaning.vectors) {
                    fit.cosine = above(background, embedding.vector.cosine(vector));
                }
            }
            let (copies, token_matches) = Default::default();
            Candidate { tool, copies, fits, term_scores: vec![0.0; terms.len()], token_matches, standing: 0.0 }
        };
        let mut list: Vec<_> = pool.iter().map(candidate).collect();

        for (number, term) in terms.iter().enumerate() {
            let spans: Vec<usize> = (0..self.spans.len()).filter(|&span| term.occurs_in(&self.spans[span])).collect();
            for candidate in &mut list {
                let Some(score) = term.matches.score(candidate.tool) else { continue };
                candidate.term_scores[number] = score;
                spans.iter().for_each(|&span| candidate.fits[span].words += score);
            }
        }
        list
    }
}

/// Sorts the first `contenders` by their standing among each other. The rest keep their places.
fn order(list: &mut [Candidate], spans: usize, contenders: usize) {
    let contenders = contenders.min(list.len());
    list.iter_mut().for_each(|candidate| candidate.standing = f32::MIN);
    for span in 0..spans {
        let best = |list: &[Candidate], of: fn(&Fit) -> f32| {
            list[..contenders].iter().map(|candidate| of(&candidate.fits[span])).fold(f32::MIN, f32::max)
        };
        let best_words = best(list, |fit| fit.words).max(f32::EPSILON);
        for fit in list.iter_mut().map(|candidate| &mut candidate.fits[span]) {
            fit.rough = fit.cosine + TOKENS_SHARE * fit.tokens + WORDS_SHARE * fit.words / best_words;
        }
        let best_rough = best(list, |fit| fit.rough);
        let par = best_rough + if span == 0 { 0.0 } else { CLAUSE_HANDICAP * spread(list, span) };
        list.iter_mut()
            .for_each(|candidate| candidate.standing = candidate.standing.max(candidate.fits[span].rough - par));
    }
    list[..contenders].sort_by(|left, right| right.standing.total_cmp(&left.standing).then(left.tool.cmp(&right.tool)));
}

/// By words alone, rough scores lie closer together.
fn spread(list: &[Candidate], span: usize) -> f32 {
    if list.iter().all(|candidate| candidate.fits[span].cosine == 0.0) { 2.0 * WORDS_SHARE } else { 1.0 }
}

/// Keeps the first of all tools with the same name and description, so that copies cannot fill the shortlist.
fn fold_copies(list: Vec<Candidate>, snapshot: &Snapshot) -> Vec<Candidate> {
    let mut distinct: Vec<Candidate> = Vec::with_capacity(list.len());
    let mut places = FxHashMap::default();
    for candidate in list {
        let entry = &snapshot.tools[candidate.tool];
        let place = *places.entry((entry.tool.name(), entry.text.field(Field::Description))).or_insert(distinct.len());
        match distinct.get_mut(place) {
            Some(original) => original.copies.push(candidate.tool),
            None => distinct.push(candidate),
        }
    }
    distinct
}
