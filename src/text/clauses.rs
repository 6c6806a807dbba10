//! Splitting text into sentences, and a request into the steps that it may hold.

use std::ops::Range;

use super::word_spans;

/// Each clause costs a search for neighbours. A request with more has adjacent ones joined.
const MAX_CLAUSES: usize = 10;
/// A shorter piece, such as `and Paris`, belongs to the clause before it.
const MIN_CLAUSE_WORDS: usize = 3;
const CONNECTIVES: [&str; 8] = ["after", "also", "and", "before", "but", "plus", "so", "then"];

/// The sentences and lines of `text`, trimmed.
pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    let ends_sentence = move |character: char| {
        let follows_stop = matches!(std::mem::replace(&mut previous, character), '.' | '!' | '?');
        matches!(character, '\n' | '。') || follows_stop && character.is_whitespace()
    };
    text.split_inclusive(ends_sentence).map(str::trim).filter(|sentence| !sentence.is_empty())
}

/// The bytes of each clause, in order. There are none if `request` has no words.
pub fn clauses(request: &str) -> Vec<Range<usize>> {
    let words = word_spans(request);
    let continues = |left: &Range<usize>, right: &Range<usize>| {
        let (gap, word) = (&request[left.end..right.start], &request[right.clone()]);
        let is_spaced = gap.contains(char::is_whitespace);
        let is_break = gap.contains(['\n', '。', '，', '；', '？', '！'])
            || is_spaced && gap.contains(['.', '?', '!', ';', ','])
            || is_spaced && CONNECTIVES.contains(&word) && !CONNECTIVES.contains(&&request[left.clone()]);
        !is_break
    };
    let mut clauses: Vec<(Range<usize>, usize)> = Vec::new();
    for piece in words.chunk_by(continues) {
        let span = piece[0].start..piece[piece.len() - 1].end;
        // After `then`, even a bare verb is a step.
        let is_step = piece.len() >= MIN_CLAUSE_WORDS || piece.len() > 1 && &request[piece[0].clone()] == "then";
        match clauses.last_mut() {
            Some((open, length)) if !is_step || *length < MIN_CLAUSE_WORDS - 1 => {
                (open.end, *length) = (span.end, *length + piece.len());
            }
            _ => clauses.push((span, piece.len())),
        }
    }
    let joined = clauses.chunks(clauses.len().div_ceil(MAX_CLAUSES).max(1));
    joined.map(|group| group[0].0.start..group[group.len() - 1].0.end).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(request: &str) -> Vec<&str> {
        clauses(request).into_iter().map(|span| &request[span]).collect()
    }

    #[test]
    fn steps_are_split_and_lists_are_not() {
        assert_eq!(
            texts("Read notes.txt, and then email it to Ann. Book a room"),
            ["Read notes.txt", "and then email it to Ann", "Book a room"]
        );
        assert_eq!(texts("Hi, weather in Rome, Oslo and Paris"), ["Hi, weather in Rome, Oslo and Paris"]);
        assert_eq!(texts("stage it then commit"), ["stage it", "then commit"]);
        assert!(texts("?!").is_empty());
    }

    #[test]
    fn the_number_of_clauses_is_bounded() {
        assert!(clauses(&"do this thing. ".repeat(95)).len() <= MAX_CLAUSES);
    }

    #[test]
    fn a_dot_inside_a_word_ends_no_sentence() {
        assert_eq!(
            sentences("Reads a.txt. Fast!\n\n截图。好").collect::<Vec<_>>(),
            ["Reads a.txt.", "Fast!", "截图。", "好"]
        );
    }
}
