//! Splitting text into words and terms.

use frostem::{Algorithm, Stemmer};

const STOP_WORDS: &[&str] = &[
    "a", "an", "and", "are", "be", "by", "can", "for", "i", "in", "is", "it", "me", "my", "of", "on", "or", "please",
    "that", "the", "this", "to", "with", "you",
];

/// The lower-case words of `text`, with identifiers split.
pub fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for character in text.chars() {
        if character.is_alphanumeric() {
            let continues = previous.is_alphanumeric() && !(previous.is_lowercase() && character.is_uppercase());
            match words.last_mut() {
                Some(word) if continues => word.extend(character.to_lowercase()),
                _ => words.push(character.to_lowercase().collect()),
            }
        }
        previous = character;
    }
    words
}

/// The stems of the words that carry meaning.
pub fn terms(text: &str) -> Vec<String> {
    let stemmer = Stemmer::new(Algorithm::English);
    words(text)
        .iter()
        .filter(|word| !STOP_WORDS.contains(&word.as_str()))
        .map(|word| stemmer.stem(word).into_owned())
        .collect()
}
