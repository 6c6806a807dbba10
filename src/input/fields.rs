//! Typed access to an object whose keys may be spelled in any letter case and with any separator.

use serde_json::{Map, Value};

use super::invalid;
use crate::error::Result;

/// `word` without case, spaces, `_` and `-`, so that `includeTools` equals `include_tools`.
pub fn fold(word: &str) -> String {
    word.chars().filter(|&c| !c.is_whitespace() && c != '_' && c != '-').flat_map(char::to_lowercase).collect()
}

/// The fields of an object that have not been taken yet. A null counts as absent.
///
/// Each method takes the names that one field goes by, and uses the first that is present.
#[derive(Default)]
pub struct Fields(Vec<Field>);

struct Field {
    folded: String,
    key: String,
    value: Value,
}

impl From<Map<String, Value>> for Fields {
    fn from(object: Map<String, Value>) -> Self {
        let present = object.into_iter().filter(|(_, value)| !value.is_null());
        Self(present.map(|(key, value)| Field { folded: fold(&key), key, value }).collect())
    }
}

impl Fields {
    /// The fields of `value`, which an error calls `what`.
    pub fn of(value: Value, what: &str) -> Result<Self> {
        match value {
            Value::Object(object) => Ok(object.into()),
            _ => Err(invalid(format!("{what} must be an object, as in {{\"key\": \"value\"}}"))),
        }
    }

    /// Whether the field is there.
    pub fn has(&self, names: &[&str]) -> bool {
        self.position(names).is_some()
    }

    /// A field's key as it was written, and its value.
    pub fn take(&mut self, names: &[&str]) -> Option<(String, Value)> {
        let Field { key, value, .. } = self.0.remove(self.position(names)?);
        Some((key, value))
    }

    /// Text, or a number or boolean as text.
    pub fn text(&mut self, names: &[&str]) -> Result<Option<String>> {
        self.take(names).map(|(key, value)| as_text(&key, value)).transpose()
    }

    /// A boolean, also when it is written as text.
    pub fn flag(&mut self, names: &[&str]) -> Result<Option<bool>> {
        let parse = |(key, value): (String, Value)| {
            let flag = as_text(&key, value).ok().and_then(|text| fold(&text).parse().ok());
            flag.ok_or_else(|| invalid(format!("`{key}` must be true or false")))
        };
        self.take(names).map(parse).transpose()
    }

    /// A list of texts. One text stands for a list of one.
    pub fn texts(&mut self, names: &[&str]) -> Result<Option<Vec<String>>> {
        let parse =
            |(key, value): (String, Value)| as_list(value).into_iter().map(|item| as_text(&key, item)).collect();
        self.take(names).map(parse).transpose()
    }

    /// A list. One value stands for a list of one.
    pub fn list(&mut self, names: &[&str]) -> Option<Vec<Value>> {
        self.take(names).map(|(_, value)| as_list(value))
    }

    /// A nested object; an absent one has no fields.
    pub fn object(&mut self, names: &[&str]) -> Result<Self> {
        self.take(names).map_or_else(|| Ok(Self::default()), |(key, value)| Self::of(value, &format!("`{key}`")))
    }

    /// A nested object whose keys are the user's own and whose values are texts.
    pub fn pairs(&mut self, names: &[&str]) -> Result<Vec<(String, String)>> {
        self.object(names)?.rest().map(|(key, value)| as_text(&key, value).map(|text| (key, text))).collect()
    }

    /// The fields that nobody took, in their order.
    pub fn rest(self) -> impl Iterator<Item = (String, Value)> {
        self.0.into_iter().map(|field| (field.key, field.value))
    }

    fn position(&self, names: &[&str]) -> Option<usize> {
        names.iter().map(|name| fold(name)).find_map(|name| self.0.iter().position(|field| field.folded == name))
    }
}

fn as_list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        one => vec![one],
    }
}

fn as_text(key: &str, value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(invalid(format!("`{key}` must hold text in quotes"))),
    }
}
