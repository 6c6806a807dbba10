//! Finds the phrases of [`rules`](super::rules) in a text.
//!
//! Each word is looked up once, which gives the classes that it belongs to. Nearly every text lacks
//! some class of every rule, and costs nothing more. Regular expressions with such gaps would take
//! longer to compile than this takes to read a large catalog.

use std::ops::Range;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::ConcernKind;
use super::rules::{CLASSES, RULES, UNSPACED};

/// Too short to hold a phrase.
const SHORTEST_TEXT: usize = 12;
/// The end of a sentence counts as this many words, so that only long gaps reach across it.
const SENTENCE_BREAK: usize = 8;
/// A word is negated if a `not` is at most this far before it.
const NEGATION_REACH: usize = 3;

/// A set of classes, by their place in [`CLASSES`].
type Classes = u128;

#[derive(Default)]
struct Meaning {
    classes: Classes,
    /// The words that form a pair with this one before them, and the classes of each pair.
    pairs: Vec<(&'static str, Classes)>,
}

struct Step {
    /// The word must be of one of these.
    classes: Classes,
    /// How many words may lie between it and the step before.
    gap: usize,
    unless_negated: bool,
}

struct Grammar {
    meanings: FxHashMap<&'static [u8], Meaning>,
    rules: Vec<(ConcernKind, Vec<Step>)>,
    negation: Classes,
    address: Classes,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let class = |name: &str| -> Classes {
        1 << CLASSES.iter().position(|(known, _)| *known == name).expect("rules name only known classes")
    };
    let mut meanings = FxHashMap::<_, Meaning>::default();
    for (name, words) in CLASSES {
        for word in words.split_whitespace() {
            match word.split_once('_') {
                Some((first, second)) => {
                    meanings.entry(first.as_bytes()).or_default().pairs.push((second, class(name)))
                }
                None => meanings.entry(word.as_bytes()).or_default().classes |= class(name),
            }
        }
    }
    let parse = |rule: &str| {
        let (mut steps, mut gap) = (Vec::new(), 0);
        for part in rule.split(' ') {
            match part.parse() {
                Ok(words) => gap = words,
                Err(_) => steps.push(Step {
                    classes: part.trim_start_matches('+').split('|').map(class).sum(),
                    gap: std::mem::take(&mut gap),
                    unless_negated: part.starts_with('+'),
                }),
            }
        }
        steps
    };
    let rules = RULES.iter().flat_map(|(kind, rules)| rules.iter().map(|rule| (*kind, parse(rule)))).collect();
    Grammar { meanings, rules, negation: class("not"), address: class("address") }
});

struct Word {
    /// How many words precede it.
    position: usize,
    place: Range<usize>,
    classes: Classes,
    is_negated: bool,
}

/// The words of a text that belong to some class. It is reused from text to text.
#[derive(Default)]
pub(super) struct Words {
    known: Vec<Word>,
    lower_case: Vec<u8>,
}

impl Words {
    /// Where each rule first matches.
    pub fn search(&mut self, text: &str) -> Vec<(ConcernKind, Range<usize>)> {
        if text.len() < SHORTEST_TEXT {
            return Vec::new();
        }
        let grammar = &*GRAMMAR;
        self.read(grammar, text.as_bytes());
        let present = self.known.iter().fold(0, |classes, word| classes | word.classes);
        let rules = if present == 0 { &[] } else { &grammar.rules[..] };
        let possible = rules.iter().filter(|(_, steps)| steps.iter().all(|step| step.classes & present != 0));
        let found = possible.filter_map(|(kind, steps)| Some((*kind, self.find(steps)?)));
        let unspaced = if text.is_ascii() { &[] } else { &UNSPACED[..] };
        found.chain(unspaced.iter().filter_map(|(kind, regex)| Some((*kind, regex.find(text)?.range())))).collect()
    }

    fn read(&mut self, grammar: &Grammar, text: &[u8]) {
        self.known.clear();
        let (mut end, mut position, mut negated_until) = (0, 0, 0);
        let mut pairs: &[(&str, Classes)] = &[];
        while end < text.len() {
            let start = end;
            if !starts_word(text, start) {
                let ends_sentence = matches!(text[start], b'.' | b'!' | b'?' | b';')
                    && text.get(start + 1).is_some_and(u8::is_ascii_whitespace);
                if ends_sentence {
                    (position, pairs) = (position + SENTENCE_BREAK, &[]);
                }
                end += 1;
                continue;
            }
            end = self.read_word(text, start);
            let meaning = grammar.meanings.get(&self.lower_case[..]);
            let paired = pairs.iter().filter(|(second, _)| second.as_bytes() == self.lower_case);
            let mut classes = paired.fold(meaning.map_or(0, |meaning| meaning.classes), |all, pair| all | pair.1);
            pairs = meaning.map_or(&[], |meaning| &meaning.pairs);
            if text[end..].starts_with(b"://") || text.get(end) == Some(&b'@') {
                classes |= grammar.address;
            }
            position += 1;
            if classes != 0 {
                self.known.push(Word { position, place: start..end, classes, is_negated: position <= negated_until });
            }
            if classes & grammar.negation != 0 {
                negated_until = position + NEGATION_REACH;
            }
        }
    }

    /// Reads up to the end of a word or of one part of an identifier, and returns that end.
    fn read_word(&mut self, text: &[u8], start: usize) -> usize {
        self.lower_case.clear();
        self.lower_case.push(text[start].to_ascii_lowercase());
        for end in start + 1..text.len() {
            match text[end] {
                byte @ (b'a'..=b'z' | b'0'..=b'9') => self.lower_case.push(byte),
                byte @ b'A'..=b'Z' if !text[end - 1].is_ascii_lowercase() => self.lower_case.push(byte | 0x20),
                b'\'' => {}
                _ => return end,
            }
        }
        text.len()
    }

    fn find(&self, steps: &[Step]) -> Option<Range<usize>> {
        // For each step, the latest word that completes the rule so far, and where that attempt began.
        let mut reached: Vec<Option<(usize, usize)>> = vec![None; steps.len()];
        for word in &self.known {
            for (index, step) in steps.iter().enumerate().rev() {
                if step.classes & word.classes == 0 || (step.unless_negated && word.is_negated) {
                    continue;
                }
                let start = match index.checked_sub(1).map(|earlier| reached[earlier]) {
                    None => word.place.start,
                    Some(Some((position, start))) if word.position - position <= step.gap + 1 => start,
                    Some(_) => continue,
                };
                if index + 1 == steps.len() {
                    return Some(start..word.place.end);
                }
                reached[index] = Some((word.position, start));
            }
        }
        None
    }
}

/// A word keeps the dot of `.env`, and the slash of a closing tag or the bar of `<|im_start|>`.
fn starts_word(text: &[u8], at: usize) -> bool {
    let before = || at.checked_sub(1).map_or(b' ', |before| text[before]);
    let opens = || text.get(at + 1).is_some_and(u8::is_ascii_alphabetic);
    match text[at] {
        b'.' => opens() && matches!(before(), b' ' | b'/' | b'\\' | b'`' | b'"' | b'\'' | b'(' | b'\n'),
        b'/' | b'|' => opens() && matches!(before(), b'<' | b'['),
        byte => byte.is_ascii_alphanumeric(),
    }
}
