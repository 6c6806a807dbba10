//! Splitting text into words and terms.

use std::ops::Range;

use frostem::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer runs of letters are hashes or encoded data, and are cut to this many bytes.
const WORD_BYTES: usize = 64;

/// A term and the bytes of the text that it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub stem: String,
    pub span: Range<usize>,
}

/// Where the words of `text` are. Identifiers are split, and a run of a script without spaces is one word.
pub fn word_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut previous = ' ';
    for (at, character) in text.char_indices() {
        let end = at + character.len_utf8();
        let open = spans.last_mut().filter(|span| span.end == at);
        if !character.is_ascii() && is_combining_mark(character) {
            open.into_iter().for_each(|span| span.end = end);
            continue;
        }
        if character.is_alphanumeric() {
            match open {
                Some(span) if !starts_word(previous, character, &text[end..]) => span.end = end,
                _ => spans.push(at..end),
            }
        }
        previous = character;
    }
    spans
}

/// `getURLs` has two words, and so has `HTTPServer`.
fn starts_word(previous: char, character: char, rest: &str) -> bool {
    let ends_acronym = || previous.is_uppercase() && rest.bytes().take(2).filter(u8::is_ascii_lowercase).count() == 2;
    is_unspaced(previous) != is_unspaced(character)
        || character.is_uppercase() && (previous.is_lowercase() || previous.is_numeric() || ends_acronym())
}

/// The lower-case words of `text`, with identifiers split.
pub fn words(text: &str) -> Vec<String> {
    word_spans(text).into_iter().map(|span| text[span].to_lowercase()).collect()
}

/// The stems of the words that carry meaning.
pub fn terms(text: &str) -> Vec<String> {
    located_terms(text).into_iter().map(|term| term.stem).collect()
}

/// [`terms`] with their places. `GitHub` gives `git`, `hub` and `github`, and text without spaces gives bigrams.
pub fn located_terms(text: &str) -> Vec<Term> {
    let stemmer = Stemmer::new(Algorithm::English);
    let stemmed = |span: Range<usize>| {
        let word = folded(&text[span.clone()]);
        (!is_stop_word(&word)).then(|| Term { stem: stemmer.stem(&word).into_owned(), span })
    };
    let spaced = |span: &Range<usize>| !text[span.clone()].starts_with(is_unspaced);
    let mut terms = Vec::new();
    for compound in word_spans(text).chunk_by(|left, right| left.end == right.start && spaced(left) && spaced(right)) {
        match compound {
            [run] if !spaced(run) => terms.extend(bigrams(text, run)),
            [first, second] => {
                terms.extend([first.clone(), second.clone(), first.start..second.end].into_iter().filter_map(stemmed));
            }
            _ => terms.extend(compound.iter().cloned().filter_map(stemmed)),
        }
    }
    terms
}

fn bigrams(text: &str, run: &Range<usize>) -> impl Iterator<Item = Term> {
    let starts = text[run.clone()].char_indices().map(|(at, _)| run.start + at);
    let ends = starts.clone().skip(2).chain([run.end]);
    starts.zip(ends).map(|(start, end)| Term { stem: text[start..end].nfkc().collect(), span: start..end })
}

/// In lower case, without accents or compatibility forms.
fn folded(word: &str) -> String {
    let word = &word[..word.floor_char_boundary(WORD_BYTES)];
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    let is_kept = |character: &char| !('\u{300}'..='\u{36f}').contains(character) && !character.is_whitespace();
    word.nfkd().filter(is_kept).flat_map(char::to_lowercase).collect()
}

/// Thai, Lao, Myanmar, Khmer, kana and Han, and Hangul, whose particles attach to the word.
fn is_unspaced(character: char) -> bool {
    matches!(
        u32::from(character),
        0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3040..=0x30ff | 0x3400..=0x9fff | 0xac00..=0xd7af
            | 0xf900..=0xfaff | 0xff66..=0xff9f | 0x20000..=0x323af
    )
}

#[rustfmt::skip]
fn is_stop_word(word: &str) -> bool {
    matches!(
        word,
        "" | "a" | "about" | "also" | "am" | "an" | "and" | "any" | "are" | "as" | "at" | "be" | "been" | "but" | "by"
            | "can" | "could" | "d" | "did" | "do" | "does" | "for" | "from" | "had" | "has" | "have" | "how" | "i"
            | "if" | "in" | "into" | "is" | "it" | "its" | "just" | "like" | "ll" | "m" | "me" | "my" | "need" | "of"
            | "on" | "or" | "our" | "please" | "s" | "should" | "so" | "some" | "t" | "that" | "the" | "their" | "them"
            | "then" | "there" | "these" | "they" | "this" | "those" | "to" | "ve" | "want" | "was" | "we" | "were"
            | "what" | "which" | "will" | "with" | "would" | "you" | "your"
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn identifiers_are_split() {
        assert_eq!(words("appTableRecord_search"), ["app", "table", "record", "search"]);
        assert_eq!(words("HTTPServer.getURLs s3Bucket"), ["http", "server", "get", "urls", "s3", "bucket"]);
        assert_eq!(terms("the GitHub issues"), ["git", "hub", "github", "issu"]);
    }

    #[test]
    fn text_without_spaces_becomes_bigrams() {
        assert_eq!(terms("截取屏幕"), ["截取", "取屏", "屏幕"]);
        assert_eq!(terms("解析pdf 猫"), ["解析", "pdf", "猫"]);
    }

    #[test]
    fn accents_and_widths_do_not_matter() {
        assert_eq!(terms("Café cafe\u{301} ＰＤＦ"), terms("cafe cafe pdf"));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn terms_come_from_the_text_and_survive_joining_by_spaces(text in "\\PC{0,40}") {
            for Term { stem, span } in located_terms(&text) {
                prop_assert!(text.get(span).is_some_and(|source| !source.is_empty()));
                prop_assert!(!stem.is_empty() && !stem.contains(' '));
            }
        }
    }
}
