//! What the second stage knows about each candidate. `docs/ranking.md` explains each signal.

use super::candidates::{Candidate, Candidates, Fit, Query, SHORTLIST, above, mean};
use super::network::TASK_DIRECTION;
use super::request::Words;
use crate::text::{self, Field};

/// A tool is compared for likeness with this many of those ahead of it.
const LEADERS: usize = 4;
/// The difference in standing that makes one tool `e` times as likely as another.
const STANDING_SCALE: f32 = 0.08;

/// Each signal by name, with a value for every candidate.
pub type Signals = Vec<(&'static str, Vec<f32>)>;

struct Collector<'a> {
    query: Query<'a>,
    list: &'a [Candidate],
    /// For each candidate, the span that it is most likely to serve.
    steps: Vec<usize>,
    signals: Signals,
}

pub fn collect(query: Query, candidates: &Candidates) -> Signals {
    let list = &candidates.list[..];
    let mut collector = Collector { query, list, steps: steps(list, query.spans.len()), signals: Vec::new() };
    collector.add_context();
    if let Some(words) = query.words {
        collector.add_words(words);
    }
    if let Some(meaning) = query.meaning {
        collector.add_meaning(candidates.background);
        if meaning.tokens.is_some() {
            collector.add_tokens();
            let task = meaning.vectors.iter().map(|vector| vector.cosine(&TASK_DIRECTION)).fold(f32::MIN, f32::max);
            collector.add("task", |_| task);
        }
    }
    collector.signals
}

impl Collector<'_> {
    fn add(&mut self, name: &'static str, value: impl FnMut((usize, &Candidate)) -> f32) {
        self.signals.push((name, self.list.iter().enumerate().map(value).collect()));
    }

    /// One measure in five ways: itself, its lead over the best rival, the best of any tool, and the
    /// first two again for the tool's step.
    fn add_measure(&mut self, names: [&'static str; 5], of: fn(&Fit) -> f32) {
        let leaders: Vec<_> = (0..self.query.spans.len()).map(|span| Leaders::new(self.list, span, of)).collect();
        let steps = self.steps.clone();
        let lead_in =
            |span: usize, place, candidate: &Candidate| of(&candidate.fits[span]) - leaders[span].rival(place);
        self.add(names[0], |(_, candidate)| of(&candidate.fits[0]));
        self.add(names[1], |(place, candidate)| lead_in(0, place, candidate));
        self.add(names[2], |_| leaders[0].best);
        self.add(names[3], |(place, candidate)| of(&candidate.fits[steps[place]]));
        self.add(names[4], |(place, candidate)| lead_in(steps[place], place, candidate));
    }

    fn add_context(&mut self) {
        let Query { snapshot, mask, text, spans, .. } = self.query;
        let (list, steps) = (self.list, self.steps.clone());
        let words = text::word_spans(text).len() as f32;
        self.add("request_length", |_| words.ln_1p());
        self.add("clauses", |_| (spans.len() as f32).ln());
        self.add("catalog_size", |_| (mask.count() as f32).ln());
        self.add("place", |(place, _)| (place.min(SHORTLIST) as f32).ln_1p());
        self.add("standing", |(_, candidate)| candidate.standing);
        self.add("step_share", |(place, _)| spans[steps[place]].len() as f32 / text.len().max(1) as f32);
        self.add("step_rivals", |(place, _)| {
            (steps[..place.min(SHORTLIST)].iter().filter(|&&step| step == steps[place]).count() as f32).ln_1p()
        });

        let shortlist = &list[..list.len().min(SHORTLIST)];
        let odds: Vec<f32> = shortlist.iter().map(|candidate| (candidate.standing / STANDING_SCALE).exp()).collect();
        let total: f32 = odds.iter().sum();
        let server = |candidate: &Candidate| &*snapshot.tools[candidate.tool].server;
        let servers: Vec<_> = list.iter().map(server).collect();
        self.add("contenders", |_| total.ln());
        self.add("server_support", |(place, _)| {
            odds.iter()
                .zip(&servers)
                .filter(|(_, server)| **server == servers[place])
                .map(|(odds, _)| odds)
                .sum::<f32>()
                / total
        });
        self.add("leader_server", |(place, _)| f32::from(servers[place] == servers[0]));
    }

    fn add_words(&mut self, words: &Words) {
        let names = ["words", "words_lead", "words_best", "step_words", "step_words_lead"];
        self.add_measure(names, |fit| fit.words.ln_1p());
        let most = words.known.iter().map(|term| term.matches.rarity).sum::<f32>().max(f32::EPSILON);
        self.add("words_known", |_| words.known_share);
        self.add("words_covered", |(_, candidate)| candidate.fits[0].words / most);
        let novelties = novelties(self.list, |candidate| &candidate.term_scores);
        self.add("words_new", |(place, _)| novelties[place].ln_1p());

        let tools = &self.query.snapshot.tools;
        let overlap = |candidate: &Candidate, field| {
            let (mut asked, mut all, mut rarity) = (0.0_f32, 0.0_f32, 0.0_f32);
            for stem in tools[candidate.tool].text.field(field).split_ascii_whitespace() {
                all += 1.0;
                if let Some(term) = words.known.iter().find(|term| term.stem == stem) {
                    asked += 1.0;
                    rarity += term.matches.rarity;
                }
            }
            (asked / all.max(1.0), rarity.ln_1p())
        };
        let in_names: Vec<_> = self.list.iter().map(|candidate| overlap(candidate, Field::Name)).collect();
        self.add("name_covered", |(place, _)| in_names[place].0);
        self.add("name_words", |(place, _)| in_names[place].1);
        self.add("server_words", |(_, candidate)| overlap(candidate, Field::Server).1);
    }

    fn add_meaning(&mut self, background: f32) {
        let names = ["cosine", "cosine_lead", "cosine_best", "step_cosine", "step_cosine_lead"];
        self.add_measure(names, |fit| fit.cosine);
        let (list, vectors) = (self.list, &self.query.snapshot.vectors);
        self.add("like_leaders", |(place, candidate)| {
            let pairs = list[..place.min(LEADERS)]
                .iter()
                .filter_map(|ahead| vectors.get(ahead.tool).zip(vectors.get(candidate.tool)));
            pairs.map(|(ahead, own)| above(background, ahead.vector.cosine(&own.vector))).fold(0.0, f32::max)
        });
    }

    fn add_tokens(&mut self) {
        let names = ["tokens", "tokens_lead", "tokens_best", "step_tokens", "step_tokens_lead"];
        self.add_measure(names, |fit| fit.tokens);
        let novelties = novelties(self.list, |candidate| &candidate.token_matches.of_request);
        self.add("tokens_new", |(place, _)| novelties[place].ln_1p());
        self.add("tokens_peak", |(_, candidate)| {
            candidate.token_matches.of_request.iter().copied().fold(0.0, f32::max)
        });
        self.add("name_tokens", |(_, candidate)| mean(candidate.token_matches.of_name()));
        self.add("name_tokens_least", |(_, candidate)| {
            candidate.token_matches.of_name().iter().copied().reduce(f32::min).unwrap_or(0.0)
        });
        self.add("tool_length", |(_, candidate)| (candidate.token_matches.of_tool.len() as f32).ln_1p());
        self.add("tool_tokens", |(_, candidate)| mean(&candidate.token_matches.of_tool));
    }
}

/// The two best values of the shortlist in one span.
struct Leaders {
    place: usize,
    best: f32,
    second: f32,
}

impl Leaders {
    fn new(list: &[Candidate], span: usize, of: fn(&Fit) -> f32) -> Self {
        let mut leaders = Self { place: 0, best: 0.0, second: 0.0 };
        for (place, value) in list.iter().take(SHORTLIST).map(|candidate| of(&candidate.fits[span])).enumerate() {
            if value > leaders.best {
                leaders = Self { place, best: value, second: leaders.best };
            } else {
                leaders.second = leaders.second.max(value);
            }
        }
        leaders
    }

    /// The best value of any candidate but the one at `place`.
    fn rival(&self, place: usize) -> f32 {
        if place == self.place { self.second } else { self.best }
    }
}

/// For each candidate, the clause where it both fits well and leads; the whole request if that is the only span.
fn steps(list: &[Candidate], spans: usize) -> Vec<usize> {
    let leaders: Vec<_> = (0..spans).map(|span| Leaders::new(list, span, |fit| fit.rough)).collect();
    let step = |(place, candidate): (usize, &Candidate)| {
        let claim = |&span: &usize| 1.5 * candidate.fits[span].rough - leaders[span].rival(place);
        (1..spans).max_by(|left, right| claim(left).total_cmp(&claim(right))).unwrap_or(0)
    };
    list.iter().enumerate().map(step).collect()
}

/// For each candidate, how much better it matches parts of the request than any candidate ahead of it.
fn novelties(list: &[Candidate], parts: fn(&Candidate) -> &Vec<f32>) -> Vec<f32> {
    let mut covered = vec![0.0_f32; list.first().map_or(0, |first| parts(first).len())];
    let novelty = |candidate| {
        let gains = covered.iter_mut().zip(parts(candidate)).map(|(covered, &own)| {
            let gain = (own - *covered).max(0.0);
            *covered += gain;
            gain
        });
        gains.sum::<f32>()
    };
    list.iter().map(novelty).collect()
}
