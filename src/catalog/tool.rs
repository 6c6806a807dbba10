//! One tool, as its server defined it.

use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::check_name;
use crate::error::{Code, Result};
use crate::limits;

/// Identifies content: equal fingerprints mean equal definitions or texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fingerprint([u8; 16]);

impl Fingerprint {
    /// The first half of the SHA-256 of `content`.
    pub fn of(content: impl AsRef<[u8]>) -> Self {
        let digest = Sha256::digest(content);
        Self(std::array::from_fn(|index| digest[index]))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        bytes.try_into().map(Self).map_err(|_| Code::Storage.because("a stored fingerprint is damaged"))
    }
}

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

/// A checked MCP tool definition, with every field kept, known or not.
#[derive(Clone, Debug)]
pub struct Tool {
    name: String,
    // Text, because a parsed tree takes several times the memory.
    definition: Box<RawValue>,
    fingerprint: Fingerprint,
}

impl Tool {
    /// Checks one entry of a `tools/list` result.
    pub fn parse(mut definition: Value) -> Result<Self> {
        let invalid = |cause: &str| Code::InvalidInput.because(cause);
        if !definition.is_object() {
            return Err(invalid("the tool is not a JSON object"));
        }
        let name = definition["name"].as_str().ok_or_else(|| invalid("`name` is missing or not text"))?.to_owned();
        check_name("`name`", &name)?;
        if !describes_an_object(&definition["inputSchema"]) {
            return Err(invalid("`inputSchema` does not describe an object"));
        }
        if depth(&definition, Some("properties")) > limits::SCHEMA_DEPTH + 1
            || depth(&definition, None) > limits::JSON_DEPTH
        {
            let (schemas, brackets) = (limits::SCHEMA_DEPTH, limits::JSON_DEPTH);
            return Err(
                Code::TooLarge.because(format!("it nests deeper than {schemas} schemas or {brackets} brackets"))
            );
        }
        let text = to_raw_value(&definition).map_err(|error| Code::Internal.because(error))?;
        if text.get().len() > limits::TOOL_BYTES {
            return Err(Code::TooLarge.because(format!("the definition is over {} MiB", limits::TOOL_BYTES >> 20)));
        }
        // Some servers order keys at random, which must not count as an edit.
        definition.sort_all_objects();
        Ok(Self { name, definition: text, fingerprint: Fingerprint::of(definition.to_string()) })
    }

    pub(crate) fn restore(name: String, definition: String, fingerprint: Fingerprint) -> Result<Self> {
        let definition = RawValue::from_string(definition)
            .map_err(|error| Code::Storage.because(format!("the stored tool {name:?} is damaged: {error}")))?;
        Ok(Self { name, definition, fingerprint })
    }

    /// The name on its own server.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Changes with any edit to the definition other than the order of its keys.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// The definition as compact JSON.
    pub fn json(&self) -> &str {
        self.definition.get()
    }

    /// The definition, parsed afresh.
    pub fn fields(&self) -> Map<String, Value> {
        serde_json::from_str(self.json()).unwrap_or_default()
    }

    /// The schema of its arguments, where it has one.
    pub(crate) fn input_schema(&self) -> Option<Value> {
        self.fields().remove("inputSchema").filter(Value::is_object)
    }
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.definition.serialize(serializer)
    }
}

/// A missing schema or `type` passes: rendering fills those in.
fn describes_an_object(schema: &Value) -> bool {
    match (schema, &schema["type"]) {
        (Value::Null, _) | (Value::Object(_), Value::Null) => true,
        (_, Value::String(kind)) => kind.eq_ignore_ascii_case("object"),
        (_, Value::Array(kinds)) => kinds.iter().any(|kind| kind == "object"),
        _ => false,
    }
}

/// The levels of nesting, where the map under a key named `free` adds none.
fn depth(value: &Value, free: Option<&str>) -> usize {
    let of_field = |(key, field): (&String, &Value)| depth(field, free).saturating_sub(usize::from(free == Some(key)));
    match value {
        Value::Array(items) => 1 + items.iter().map(|item| depth(item, free)).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.iter().map(of_field).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn depth_is_counted_in_schemas() {
        let is_accepted = |levels, wrap: fn(Value) -> Value| {
            let schema = (1..levels).fold(json!({}), |inner, _| wrap(inner));
            Tool::parse(json!({"name": "deep", "inputSchema": schema})).is_ok()
        };
        assert_eq!([64, 65].map(|levels| is_accepted(levels, |inner| json!({"items": inner}))), [true, false]);
        assert_eq!(
            [60, 61].map(|levels| is_accepted(levels, |inner| json!({"properties": {"a": inner}}))),
            [true, false]
        );
    }

    #[test]
    fn the_order_of_keys_is_no_edit() {
        let fingerprint = |definition| Tool::parse(definition).unwrap().fingerprint();
        let first = fingerprint(json!({"name": "a", "inputSchema": {"type": "object", "title": "t"}}));
        assert_eq!(first, fingerprint(json!({"inputSchema": {"title": "t", "type": "object"}, "name": "a"})));
        assert_ne!(first, fingerprint(json!({"name": "a", "inputSchema": {"type": "object", "title": "T"}})));
    }
}
