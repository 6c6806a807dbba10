//! Shortens prose. No keyword that decides which arguments are valid is touched.

use serde_json::Value;

use super::schema::each_inner;

/// Bytes kept of a tool's description: about 50 tokens.
const TOOL_PROSE: usize = 240;
/// Bytes kept of an argument's description.
const ARGUMENT_PROSE: usize = 100;

pub fn description(text: &str) -> String {
    shortened(text, TOOL_PROSE)
}

pub fn schema(value: &mut Value) {
    let Some(keywords) = value.as_object_mut() else { return };
    keywords.retain(|keyword, _| !matches!(keyword.as_str(), "title" | "examples" | "example" | "$comment"));
    if let Some(Value::String(text)) = keywords.get_mut("description") {
        *text = shortened(text, ARGUMENT_PROSE);
    }
    each_inner(keywords, |_, inner| schema(inner));
}

/// As many whole sentences as fit in `bytes`, or else as many words.
fn shortened(text: &str, bytes: usize) -> String {
    let line = text.split_whitespace().take(bytes).collect::<Vec<_>>().join(" ");
    if line.len() <= bytes {
        return line;
    }
    let start = &line[..line.floor_char_boundary(bytes)];
    let ends_sentence = |&(place, mark): &(usize, &str)| {
        let mut next = line[place + mark.len()..].chars();
        // The capital keeps "e.g. main" together.
        !mark.is_ascii() || next.next() == Some(' ') && next.next().is_some_and(char::is_uppercase)
    };
    match start.rmatch_indices(['.', '!', '?', '。', '！', '？']).find(ends_sentence) {
        Some((place, mark)) => start[..place + mark.len()].into(),
        None => format!("{}…", start.rsplit_once(' ').map_or(start, |(words, _)| words)),
    }
}
