//! What search reads of a tool. `models/training/view.py` builds the same view for training.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Map, Value};

use super::{FIELDS, sentences, terms, words};
use crate::catalog::Listing;

// These keep a view near 40 tokens on average, which is what indexing costs.
const DESCRIPTION_WORDS: usize = 56;
const PARAMETERS: usize = 8;
const CHOICE_WORDS: usize = 8;
const VIEW_BYTES: usize = 2048;
/// Every tool of a server holds a copy of these terms.
const SERVER_DESCRIPTION_TERMS: usize = 64;
/// Text is boilerplate when more than half of a server's tools have it, and at least this many.
const MIN_BOILERPLATE_TOOLS: usize = 4;
/// Shorter lines, such as `Args:`, give structure to what follows them.
const MIN_BOILERPLATE_WORDS: usize = 4;

/// The lexical fields, in the order of [`ToolText::fields`].
#[derive(Clone, Copy)]
pub enum Field {
    Name,
    Server,
    Description,
}

/// What search reads of one tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolText {
    /// Terms, joined by spaces, of: the name, the server id, the description, the parameters, and the
    /// server's description with the boilerplate that it puts on its tools.
    pub fields: [Box<str>; FIELDS],
    /// The text that is embedded: `name (server): description [parameters]`.
    pub view: Box<str>,
}

impl ToolText {
    pub fn field(&self, field: Field) -> &str {
        &self.fields[field as usize]
    }
}

/// How many leading bytes of a view are the tool's name.
pub fn name_length(view: &str) -> usize {
    view.find(['(', ':']).unwrap_or(0)
}

/// The prose of one tool.
struct Parts<'a> {
    sentences: Vec<String>,
    /// Each parameter's name with its choices.
    parameters: Vec<String>,
    schema: &'a Value,
}

/// The text of each tool of a server, given their parsed definitions in the same order.
pub fn describe(listing: &Listing, definitions: &[Map<String, Value>]) -> Vec<ToolText> {
    let parts: Vec<_> = definitions.iter().map(Parts::new).collect();
    let mut boilerplate = repeated(parts.iter().map(|parts| &parts.sentences));
    boilerplate.retain(|sentence| sentence.split(' ').count() >= MIN_BOILERPLATE_WORDS);
    let common_parameters = repeated(parts.iter().map(|parts| &parts.parameters));
    let (server_words, server_terms) = (server_words(&listing.server), terms(&listing.server).join(" "));
    let mut server_description = terms(&listing.description);
    server_description.truncate(SERVER_DESCRIPTION_TERMS);

    let describe_tool = |(tool, parts): (&crate::catalog::Tool, &Parts)| {
        let (mut shared, mut own): (Vec<&str>, Vec<&str>) =
            parts.sentences.iter().map(String::as_str).partition(|sentence| boilerplate.contains(sentence));
        if own.is_empty() {
            std::mem::swap(&mut own, &mut shared);
        }
        let description = own.join(" ");
        let (mut parameters, mut parameter_text) = (Vec::new(), String::new());
        for (label, (name, schema)) in parts.parameters.iter().zip(properties(parts.schema)) {
            if common_parameters.contains(label.as_str()) {
                shared.push(label);
            } else {
                parameters.push(label.as_str());
                parameter_text.extend([name, " "]);
                collect_prose(schema, &mut parameter_text);
            }
        }
        let keywords = parts.schema.as_object().into_iter().flatten();
        keywords.filter(|(key, _)| *key != "properties").for_each(|(_, rest)| collect_prose(rest, &mut parameter_text));

        let mut background = [&server_description[..], &terms(&shared.join(" "))].concat();
        background.sort_unstable();
        background.dedup();

        let fields = [
            terms(tool.name()).join(" "),
            server_terms.clone(),
            terms(&description).join(" "),
            terms(&parameter_text).join(" "),
            background.join(" "),
        ];
        ToolText { fields: fields.map(Into::into), view: view(tool.name(), &server_words, &description, &parameters) }
    };
    listing.tools.iter().zip(&parts).map(describe_tool).collect()
}

impl<'a> Parts<'a> {
    fn new(definition: &'a Map<String, Value>) -> Self {
        let description = definition.get("description").and_then(Value::as_str).unwrap_or_default();
        let schema = definition.get("inputSchema").unwrap_or(&Value::Null);
        let label = |(name, schema): (&String, &Value)| {
            let choice_words: Vec<_> = choices(schema).flat_map(words).take(CHOICE_WORDS).collect();
            let separator = if choice_words.is_empty() { "" } else { ": " };
            format!("{}{separator}{}", words(name).join(" "), choice_words.join(" "))
        };
        let collapse_spaces = |sentence: &str| sentence.split_whitespace().collect::<Vec<_>>().join(" ");
        Self {
            sentences: sentences(description).map(collapse_spaces).collect(),
            parameters: properties(schema).map(label).collect(),
            schema,
        }
    }
}

fn view(name: &str, server: &str, description: &str, parameters: &[&str]) -> Box<str> {
    let mut view = words(name).join(" ");
    if !server.is_empty() && server != view {
        view.extend([" (", server, ")"]);
    }
    view.push(':');
    description.split(' ').take(DESCRIPTION_WORDS).for_each(|word| view.extend([" ", word]));
    if !parameters.is_empty() {
        view.extend([" [", &parameters[..parameters.len().min(PARAMETERS)].join(", "), "]"]);
    }
    view[..view.floor_char_boundary(VIEW_BYTES)].into()
}

/// The words of a server id that say what it does: no `mcp`, and no publisher unless that is all there is.
fn server_words(server: &str) -> String {
    let meaningful = |text: &str| {
        let mut words = words(text);
        words.retain(|word| word != "mcp" && word != "server");
        (!words.is_empty()).then(|| words.join(" "))
    };
    server.rsplit('/').next().and_then(meaningful).or_else(|| meaningful(server)).unwrap_or_default()
}

/// The texts that are boilerplate, given those of each tool.
fn repeated<'a>(texts_by_tool: impl ExactSizeIterator<Item = &'a Vec<String>>) -> FxHashSet<&'a str> {
    let enough = MIN_BOILERPLATE_TOOLS.max(texts_by_tool.len() / 2 + 1);
    let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
    for text in texts_by_tool.flat_map(|texts| texts.iter().collect::<FxHashSet<_>>()) {
        *counts.entry(text).or_default() += 1;
    }
    counts.into_iter().filter(|&(_, tools)| tools >= enough).map(|(text, _)| text).collect()
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn choices(schema: &Value) -> impl Iterator<Item = &str> {
    schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// Gathers property names, descriptions and choices at any depth, which covers `$defs` and `anyOf` too.
fn collect_prose(schema: &Value, text: &mut String) {
    match schema {
        Value::Array(items) => items.iter().for_each(|item| collect_prose(item, text)),
        Value::Object(keywords) => {
            let names = properties(schema).map(|(name, _)| name.as_str());
            names
                .chain(schema["description"].as_str())
                .chain(choices(schema))
                .for_each(|part| text.extend([part, " "]));
            keywords.values().for_each(|value| collect_prose(value, text));
        }
        _ => {}
    }
}
