//! Turns tools and requests into terms for the lexical index and text for the encoder.

mod terms;

use serde_json::{Map, Value};
pub use terms::{terms, words};

use crate::catalog::Listing;

/// Part of the key of every cached vector. Raise it when the same view would be stored differently.
pub const VERSION: u32 = 1;
/// The number of lexical fields.
pub const FIELDS: usize = 5;

/// What search reads of one tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolText {
    /// Terms, joined by spaces, of: the name, the server id, the description, the parameters, the server's description.
    pub fields: [Box<str>; FIELDS],
    /// The text that is embedded.
    pub view: Box<str>,
}

/// The text of each tool of a server, given their parsed definitions in the same order.
pub fn describe(listing: &Listing, definitions: &[Map<String, Value>]) -> Vec<ToolText> {
    let field = |text: &str| terms(text).join(" ").into_boxed_str();
    let (server, server_description) = (field(&listing.server), field(&listing.description));
    let describe_tool = |(tool, definition): (&crate::catalog::Tool, &Map<String, Value>)| {
        let description = definition.get("description").and_then(Value::as_str).unwrap_or_default();
        let mut parameters = String::new();
        definition.get("inputSchema").into_iter().for_each(|schema| collect_parameters(schema, &mut parameters));
        ToolText {
            fields: [
                field(tool.name()),
                server.clone(),
                field(description),
                field(&parameters),
                server_description.clone(),
            ],
            view: format!("{} ({}): {description}", words(tool.name()).join(" "), words(&listing.server).join(" "))
                .into(),
        }
    };
    listing.tools.iter().zip(definitions).map(describe_tool).collect()
}

/// Gathers property names and descriptions at any depth, which covers `$defs` and `anyOf` too.
fn collect_parameters(schema: &Value, text: &mut String) {
    match schema {
        Value::Array(items) => items.iter().for_each(|item| collect_parameters(item, text)),
        Value::Object(keywords) => {
            let names = schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
            names.chain(schema["description"].as_str()).for_each(|part| text.extend([part, " "]));
            keywords.values().for_each(|value| collect_parameters(value, text));
        }
        _ => {}
    }
}
