//! Turns a root that combines schemas into one plain object. OpenAI and Anthropic refuse the whole request otherwise.
//!
//! The result names every argument of every branch. It is looser than the original, which calls are checked against.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::schema::{Keywords, required, resolve};
use crate::limits;

/// Keywords that providers refuse at the root.
pub const COMBINING: [&str; 10] = ["$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "enum", "const"];

/// The keywords of `root`, with its branches merged in.
pub fn flatten(root: &Value) -> Keywords {
    let mut merger =
        Merger { root, followed: HashSet::new(), seen: HashSet::new(), arguments: Keywords::new(), hints: Vec::new() };
    let mut required = merger.merge(root, 0);
    let mut listed = HashSet::new();
    required.retain(|name| listed.insert(*name));

    let mut keywords = root.as_object().cloned().unwrap_or_default();
    keywords.retain(|keyword, _| !COMBINING.contains(&keyword.as_str()) && keyword != "required");
    for variants in merger.arguments.values_mut() {
        *variants = if variants.get(1).is_some() { json!({"anyOf": variants.take()}) } else { variants[0].take() };
    }
    keywords.insert("properties".into(), merger.arguments.into());
    if !required.is_empty() {
        keywords.insert("required".into(), json!(required));
    }
    if !merger.hints.is_empty() {
        let prose = root["description"].as_str().into_iter().chain(merger.hints.iter().map(String::as_str));
        keywords.insert("description".into(), prose.collect::<Vec<_>>().join(" ").into());
    }
    keywords
}

struct Merger<'a> {
    root: &'a Value,
    /// Each reference is followed once, which ends cycles and keeps the work linear.
    followed: HashSet<&'a str>,
    seen: HashSet<(&'a str, String)>,
    /// A list of the different schemas that each argument has.
    arguments: Keywords,
    /// Tells the model what the schema no longer can.
    hints: Vec<String>,
}

impl<'a> Merger<'a> {
    /// Gathers the arguments of `schema`, and returns those that it always requires.
    fn merge(&mut self, schema: &'a Value, depth: usize) -> Vec<&'a str> {
        let Some(keywords) = schema.as_object().filter(|_| depth < limits::SCHEMA_DEPTH) else { return Vec::new() };
        for (name, argument) in schema["properties"].as_object().into_iter().flatten() {
            if self.seen.insert((name, argument.to_string()))
                && let Value::Array(variants) = self.arguments.entry(name).or_insert(json!([]))
            {
                variants.push(argument.clone());
            }
        }

        let mut always: Vec<_> = required(keywords).collect();
        let branches = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let reference = schema["$ref"].as_str().filter(|reference| self.followed.insert(reference));
        for part in reference.and_then(|reference| resolve(self.root, reference)).into_iter().chain(branches("allOf")) {
            always.extend(self.merge(part, depth + 1));
        }
        for keyword in ["anyOf", "oneOf"] {
            let choices: Vec<_> = branches(keyword).map(|branch| self.merge(branch, depth + 1)).collect();
            always.extend(self.common_to(&choices));
        }
        for keyword in ["if", "then", "else"] {
            self.merge(&schema[keyword], depth + 1);
        }
        always
    }

    /// The arguments that every choice requires. Where the choices differ, a hint lists them.
    fn common_to(&mut self, choices: &[Vec<&'a str>]) -> Vec<&'a str> {
        let mut common = choices.first().cloned().unwrap_or_default();
        for choice in choices {
            let names: HashSet<_> = choice.iter().collect();
            common.retain(|name| names.contains(name));
        }
        if choices.iter().all(|choice| choice.len() > common.len()) && !choices.is_empty() {
            let sets: Vec<_> = choices.iter().map(|choice| choice.join(" and ")).collect();
            self.hints.push(format!("Give {}.", sets.join(", or ")));
        }
        common
    }
}
