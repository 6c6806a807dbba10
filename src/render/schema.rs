//! Where a JSON Schema holds other schemas. A `default`, or an argument called `title`, is not one.

use serde_json::{Map, Value};

pub type Keywords = Map<String, Value>;

/// What a keyword's value must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Schema,
    SchemaList,
    SchemaMap,
    Text,
    Number,
    Count,
    Flag,
    List,
    Anything,
}

impl Holds {
    /// As JSON Schema 2020-12 has it.
    pub fn of(keyword: &str) -> Self {
        match keyword {
            "items"
            | "additionalItems"
            | "unevaluatedItems"
            | "contains"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
            | "not"
            | "if"
            | "then"
            | "else" => Self::Schema,
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => Self::SchemaList,
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => Self::SchemaMap,
            "title" | "description" | "format" | "pattern" | "$ref" | "$id" | "$comment" => Self::Text,
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => Self::Number,
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => Self::Count,
            "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => Self::Flag,
            "enum" | "examples" | "required" => Self::List,
            _ => Self::Anything,
        }
    }

    pub fn fits(self, value: &Value) -> bool {
        match self {
            Self::Schema => value.is_object() || value.is_boolean(),
            Self::SchemaList => value.as_array().is_some_and(|schemas| !schemas.is_empty()),
            Self::SchemaMap => value.is_object(),
            Self::Text => value.is_string(),
            Self::Number => value.is_number(),
            Self::Count => value.as_f64().is_some_and(|count| count >= 0.0 && count.fract() == 0.0),
            Self::Flag => value.is_boolean(),
            Self::List => value.is_array(),
            Self::Anything => true,
        }
    }
}

/// Calls `visit` with each schema directly inside this one, and with its name if it has one.
pub fn each_inner(keywords: &mut Keywords, mut visit: impl FnMut(Option<&str>, &mut Value)) {
    for (keyword, value) in keywords {
        match (Holds::of(keyword), value) {
            (Holds::Schema | Holds::SchemaList, Value::Array(schemas)) => {
                schemas.iter_mut().for_each(|schema| visit(None, schema));
            }
            (Holds::SchemaMap, Value::Object(schemas)) => {
                schemas.iter_mut().for_each(|(name, schema)| visit(Some(name), schema));
            }
            (Holds::Schema, schema) => visit(None, schema),
            _ => {}
        }
    }
}

/// The schema that a `$ref` such as `#/$defs/Item` points to.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let escaped = reference.strip_prefix('#')?.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    let pointer = url::form_urlencoded::parse(escaped.as_bytes()).next().unwrap_or_default().0;
    root.pointer(&pointer).filter(|schema| Holds::Schema.fits(schema))
}

/// The map under `keyword`, which is added if it is missing.
pub fn map_under<'a>(keywords: &'a mut Keywords, keyword: &str) -> Option<&'a mut Keywords> {
    keywords.entry(keyword).or_insert_with(|| Keywords::new().into()).as_object_mut()
}

/// The names under `required`.
pub fn required(keywords: &Keywords) -> impl Iterator<Item = &str> {
    keywords.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}
