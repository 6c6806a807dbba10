//! Makes an input schema meet a format's rules. No argument is dropped or renamed.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Format;
use super::flatten::{COMBINING, flatten};
use super::schema::{Holds, Keywords, each_inner, map_under, required, resolve};
use crate::limits;

/// A schema can need any number of repairs; this many are reported.
const REPORTED: usize = 16;
/// Bounds how far copies for `$ref`s can grow a schema.
const MOVED_TARGETS: usize = 32;
const ROOT: &str = "the schema";
const PLAIN_NAME_LENGTH: usize = 64;

/// Repairs one tool for one format, and notes what it did.
pub struct Repairs {
    format: Format,
    notes: Vec<String>,
    has_references: bool,
}

impl Repairs {
    pub fn new(format: Format) -> Self {
        Self { format, notes: Vec::new(), has_references: false }
    }

    pub fn note(&mut self, place: &str, what: &str) {
        if self.notes.len() < REPORTED {
            self.notes.push(format!("{} {what}", &place[..place.floor_char_boundary(limits::NAME_BYTES)]));
        }
    }

    pub fn into_notes(self) -> Vec<String> {
        self.notes
    }

    pub fn input_schema(&mut self, original: Value) -> Value {
        let combining = COMBINING.iter().find(|keyword| original.get(keyword).is_some());
        let mut root = match combining.filter(|_| self.format != Format::Mcp) {
            Some(keyword) => {
                self.note(ROOT, &format!("had `{keyword}` at its root; its arguments were merged into one object"));
                flatten(&original)
            }
            None => original.as_object().cloned().unwrap_or_default(),
        };
        if root.insert("type".into(), "object".into()).is_none_or(|earlier| earlier != "object") {
            self.note(ROOT, "now has the `type` object");
        }
        if self.format == Format::Mcp {
            self.for_mcp(&mut root);
            return root.into();
        }

        let mut schema = Value::from(root);
        self.repair(ROOT, &mut schema);
        if schema.get("properties").is_none() {
            self.note(ROOT, "had no `properties`; an empty list was added");
            schema["properties"] = json!({});
        }
        if self.has_references {
            self.mend_references(&mut schema, &original);
        }
        schema
    }

    /// MCP takes any dialect, and its clients check only the root's `properties` and `required`.
    fn for_mcp(&mut self, root: &mut Keywords) {
        self.drop_misfits(ROOT, root, |keyword| matches!(keyword, "properties" | "required"));
        for (name, argument) in root.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
            self.make_object(name, argument);
        }
    }

    /// Rewrites `schema` and all within it as JSON Schema 2020-12. `place` is the nearest name.
    fn repair(&mut self, place: &str, schema: &mut Value) {
        let Some(keywords) = schema.as_object_mut() else { return };
        keywords.shift_remove("$schema");
        self.modernise(place, keywords);
        self.mend_type(place, keywords);
        self.drop_misfits(place, keywords, |_| true);
        self.has_references |= keywords.contains_key("$ref");
        if self.format == Format::Gemini {
            self.declare_required(keywords);
        }
        each_inner(keywords, |name, inner| {
            if name.is_some() || !inner.is_boolean() {
                self.make_object(name.unwrap_or(place), inner);
            }
            self.repair(name.unwrap_or(place), inner);
        });
        match self.format {
            Format::Anthropic | Format::Bedrock => self.move_odd_names(keywords),
            _ => self.add_items(place, keywords),
        }
    }

    fn make_object(&mut self, place: &str, schema: &mut Value) {
        *schema = match &*schema {
            Value::Object(_) => return,
            Value::Bool(false) => json!({"not": {}}),
            Value::String(text) => {
                type_name(text).map_or_else(|| json!({"description": text}), |name| json!({"type": name}))
            }
            _ => json!({}),
        };
        self.note(place, "was not a schema object; it is one now");
    }

    /// Rewrites the forms of drafts 4 to 7 that 2020-12 refuses.
    fn modernise(&mut self, place: &str, keywords: &mut Keywords) {
        if let Some(tuple) = keywords.get_mut("items").filter(|items| items.is_array()).map(Value::take) {
            let rest = keywords.shift_remove("additionalItems").unwrap_or(json!({}));
            keywords.extend([("prefixItems".into(), tuple), ("items".into(), rest)]);
            self.note(place, "had a list under `items`, which is now `prefixItems`");
        }
        for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if keywords.get(exclusive) == Some(&Value::Bool(true))
                && let Some(number) = keywords.shift_remove(bound)
            {
                keywords.insert(exclusive.into(), number);
                self.note(place, &format!("had a flag under `{exclusive}`, which is now the bound"));
            }
        }
    }

    fn mend_type(&mut self, place: &str, keywords: &mut Keywords) {
        let Some(written) = keywords.get("type") else { return };
        let name = |written: &Value| written.as_str().and_then(type_name);
        let mended = match written {
            Value::Array(list) => list.iter().map(name).collect::<Option<Vec<_>>>().map(|mut names| {
                let mut seen = HashSet::new();
                names.retain(|name| seen.insert(*name));
                json!(names)
            }),
            single => name(single).map(Value::from),
        };
        match mended.filter(|mended| *mended != json!([])) {
            Some(mended) if mended == *written => return,
            Some(mended) => keywords.insert("type".into(), mended),
            None => keywords.shift_remove("type"),
        };
        self.note(place, "had a `type` that JSON Schema lacks; it was translated or left out");
    }

    /// Drops those of the `checked` keywords that hold the wrong kind of value, and repeats under `required`.
    fn drop_misfits(&mut self, place: &str, keywords: &mut Keywords, checked: impl Fn(&str) -> bool) {
        keywords.retain(|keyword, value| {
            let fits = !checked(keyword) || Holds::of(keyword).fits(value);
            if !fits {
                self.note(place, &format!("had an invalid `{keyword}`, which was left out"));
            }
            fits
        });
        if let Some(Value::Array(names)) = keywords.get_mut("required") {
            let (count, mut seen) = (names.len(), HashSet::new());
            names.retain(|name| name.as_str().is_some_and(|name| seen.insert(name.to_owned())));
            if names.len() < count {
                self.note(place, "had repeats or other things than names under `required`, which were left out");
            }
        }
    }

    /// OpenAI and Gemini refuse an array without `items`.
    fn add_items(&mut self, place: &str, keywords: &mut Keywords) {
        let is_array =
            |kind: &Value| kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("array")));
        if keywords.get("type").is_some_and(is_array) && !keywords.contains_key("items") {
            keywords.insert("items".into(), json!({}));
            self.note(place, "is an array without `items`; any item is allowed");
        }
    }

    /// Gemini refuses a required name that `properties` lacks.
    fn declare_required(&mut self, keywords: &mut Keywords) {
        let names: Vec<String> = required(keywords).map(String::from).collect();
        let Some(Value::Object(properties)) = keywords.get_mut("properties") else { return };
        for name in names {
            if !properties.contains_key(&name) {
                self.note(&name, "was required but not declared; any value is allowed");
                properties.insert(name, json!({}));
            }
        }
    }

    /// Anthropic refuses other names under `properties`. A pattern declares the same argument, so that
    /// the model's call reaches the server as it is.
    fn move_odd_names(&mut self, keywords: &mut Keywords) {
        let is_plain = |name: &str| {
            (1..=PLAIN_NAME_LENGTH).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        };
        let mut moved = Vec::new();
        if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
            properties.retain(|name, schema| {
                moved.extend((!is_plain(name)).then(|| (name.clone(), schema.take())));
                is_plain(name)
            });
        }
        for (name, schema) in moved {
            self.note(
                &name,
                "is not a name that this provider takes under `properties`; it is under `patternProperties`",
            );
            let escaped =
                |character| r"\^$.|?*+()[]{}".contains(character).then_some('\\').into_iter().chain([character]);
            if let Some(patterns) = map_under(keywords, "patternProperties") {
                patterns.insert(format!("^{}$", name.chars().flat_map(escaped).collect::<String>()), schema);
            }
        }
    }

    /// Drops each `$ref` that leads nowhere. One whose target a repair has moved gets a copy under `$defs`.
    fn mend_references(&mut self, schema: &mut Value, original: &Value) {
        let mut references = References { repaired: schema.clone(), original, moved: Vec::new() };
        references.redirect(schema, self);
        // A copy can refer to further targets, so the list grows on the way.
        let mut number = 0;
        while let Some((reference, target)) = references.moved.get(number) {
            let mut copy = (*target).clone();
            self.repair(reference, &mut copy);
            references.redirect(&mut copy, self);
            schema["$defs"][format!("moved-{number}")] = copy;
            number += 1;
        }
    }
}

struct References<'a> {
    repaired: Value,
    original: &'a Value,
    /// The references that only `original` can resolve, with their targets.
    moved: Vec<(String, &'a Value)>,
}

impl References<'_> {
    fn redirect(&mut self, schema: &mut Value, repairs: &mut Repairs) {
        let Some(keywords) = schema.as_object_mut() else { return };
        each_inner(keywords, |_, inner| self.redirect(inner, repairs));
        let Some(Value::String(reference)) = keywords.get_mut("$ref") else { return };
        if resolve(&self.repaired, reference).is_some() {
            return;
        }
        let number = self.moved.iter().position(|(known, _)| known == reference).or_else(|| {
            let target = resolve(self.original, reference).filter(|_| self.moved.len() < MOVED_TARGETS)?;
            self.moved.push((reference.clone(), target));
            Some(self.moved.len() - 1)
        });
        if let Some(number) = number {
            *reference = format!("#/$defs/moved-{number}");
        } else {
            repairs.note(reference, "is a `$ref` that cannot be followed; any value is allowed");
            keywords.shift_remove("$ref");
        }
    }
}

/// JSON Schema's name for a type, which servers also spell as their own language does.
fn type_name(written: &str) -> Option<&'static str> {
    Some(match written.to_ascii_lowercase().as_str() {
        "string" | "str" => "string",
        "integer" | "int" | "long" => "integer",
        "number" | "float" | "double" => "number",
        "boolean" | "bool" => "boolean",
        "array" | "list" | "tuple" => "array",
        "object" | "dict" => "object",
        "null" => "null",
        _ => return None,
    })
}
