//! Picking tools by server, name and effect.

use regex::Regex;
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Effect;
use crate::index::Entry;

/// A rule such as `{ server = "git", tool = ["get_*", "list_*"], effect = "read" }`.
///
/// A tool matches if it fits every field that is given, and a field may list alternatives.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolMatcher {
    server: Option<Patterns>,
    tool: Option<ToolPatterns>,
    effect: Option<OneOrMany<Effect>>,
}

impl ToolMatcher {
    pub fn matches(&self, entry: &Entry, effect: Effect) -> bool {
        self.matches_server(&entry.server) && self.matches_tool(entry.tool.name(), &entry.name, effect)
    }

    pub(super) fn matches_server(&self, server: &str) -> bool {
        self.server.as_ref().is_none_or(|patterns| patterns.matches(server))
    }

    pub(super) fn matches_tool(&self, tool: &str, portable_name: &str, effect: Effect) -> bool {
        self.effect.as_ref().is_none_or(|effects| effects.0.contains(&effect))
            && self.tool.as_ref().is_none_or(|names| names.own.matches(tool) || names.portable.matches(portable_name))
    }

    pub(super) fn takes_any_tool(&self) -> bool {
        self.tool.is_none() && self.effect.is_none()
    }
}

/// Texts in which `*` stands for anything. Ids are opaque, so no other character is special.
#[derive(Clone, Debug, Default)]
pub struct Patterns(Option<Regex>);

impl Patterns {
    fn new<'a>(patterns: impl IntoIterator<Item = &'a String>, flags: &str) -> Result<Self, regex::Error> {
        let translate = |pattern: &String| pattern.split('*').map(regex::escape).collect::<Vec<_>>().join(".*");
        let choices: Vec<String> = patterns.into_iter().map(translate).collect();
        (!choices.is_empty()).then(|| Regex::new(&format!("^(?{flags}:{})$", choices.join("|")))).transpose().map(Self)
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(text))
    }
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(&OneOrMany::<String>::deserialize(deserializer)?.0, "s").map_err(D::Error::custom)
    }
}

/// Patterns for a tool's own name, in any case, so that `*delete*` also finds `batchDelete`.
#[derive(Clone, Debug)]
struct ToolPatterns {
    own: Patterns,
    /// Those that are written like a portable name, which is the name that people see in answers.
    portable: Patterns,
}

impl<'de> Deserialize<'de> for ToolPatterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let OneOrMany::<String>(patterns) = OneOrMany::deserialize(deserializer)?;
        // Any other wildcard could match the server's part of the name by accident.
        let portable = patterns.iter().filter(|pattern| pattern.contains("__") || !pattern.contains('*'));
        Ok(Self {
            own: Patterns::new(&patterns, "si").map_err(D::Error::custom)?,
            portable: Patterns::new(portable, "s").map_err(D::Error::custom)?,
        })
    }
}

/// Unlike an untagged enum, it keeps the error that names a misspelt value.
#[derive(Clone, Debug)]
struct OneOrMany<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a string or a list of strings")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        T::deserialize(StrDeserializer::new(text)).map(|one| Self(vec![one]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Self)
    }
}
