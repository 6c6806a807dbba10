//! Tool definitions in each provider's format, and what they cost in tokens.
//!
//! A definition is rendered and counted once for each [`Style`], and kept in its tool's [`Costs`].

mod compact;
mod flatten;
mod format;
mod repair;
mod schema;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use format::{Format, Style};
use parking_lot::Mutex;
use repair::Repairs;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
pub use tokens::{Budget, count_tokens};

use crate::catalog::Tool;
use crate::error::Result;

/// A service speaks to few providers. This bounds its memory if a caller asks for every style.
const KEPT_DEFINITIONS: usize = 3;

/// One tool in one style.
#[derive(Clone)]
pub struct Rendered {
    pub definition: Arc<RawValue>,
    pub tokens: usize,
    /// What was changed to meet the format's rules.
    pub repairs: Vec<String>,
}

/// One tool's token counts and definitions, each worked out once. Every method takes the same portable
/// `name` and `tool`.
#[derive(Default)]
pub struct Costs {
    plain: OnceLock<usize>,
    styles: Mutex<Styles>,
}

#[derive(Default)]
struct Styles {
    counts: Vec<(Style, usize)>,
    /// Only for tools that were offered, oldest first.
    definitions: Vec<(Style, Rendered)>,
}

impl Costs {
    /// The tokens of the tool's definition in MCP's own format.
    pub fn plain(&self, name: &str, tool: &Tool) -> usize {
        *self.plain.get_or_init(|| count_tokens(&render(name, tool, Style::default()).0))
    }

    /// Counts the tokens in `style` ahead of any query, and keeps no text.
    pub fn warm(&self, name: &str, tool: &Tool, style: Style) {
        if self.counted(style).is_none() {
            self.count(style, &render(name, tool, style).0);
        }
    }

    pub fn rendered(&self, name: &str, tool: &Tool, style: Style) -> Result<Rendered> {
        if let Some(rendered) = find(&self.styles.lock().definitions, style) {
            return Ok(rendered);
        }
        let (json, repairs) = render(name, tool, style);
        let tokens = self.counted(style).unwrap_or_else(|| self.count(style, &json));
        let rendered = Rendered { definition: format::raw(json)?.into(), tokens, repairs };
        let definitions = &mut self.styles.lock().definitions;
        if definitions.len() == KEPT_DEFINITIONS {
            definitions.remove(0);
        }
        add(definitions, style, rendered.clone());
        Ok(rendered)
    }

    fn counted(&self, style: Style) -> Option<usize> {
        let plain = self.plain.get().filter(|_| style == Style::default());
        plain.copied().or_else(|| find(&self.styles.lock().counts, style))
    }

    fn count(&self, style: Style, json: &str) -> usize {
        let tokens = count_tokens(json);
        add(&mut self.styles.lock().counts, style, tokens);
        tokens
    }
}

fn find<T: Clone>(memos: &[(Style, T)], style: Style) -> Option<T> {
    memos.iter().find(|memo| memo.0 == style).map(|memo| memo.1.clone())
}

fn add<T>(memos: &mut Vec<(Style, T)>, style: Style, value: T) {
    // Most of these lists never get a second item, and each tool has two.
    memos.reserve_exact(1);
    memos.push((style, value));
}

/// The tool in MCP's format, under its portable `name`.
pub fn definition(name: &str, tool: &Tool) -> Value {
    build(name, tool, Style::default(), &mut Repairs::new(Format::Mcp))
}

/// The definition as compact JSON, and the repairs that it took.
fn render(name: &str, tool: &Tool, style: Style) -> (String, Vec<String>) {
    if style == Style::default()
        && let Some(json) = renamed_if_sound(name, tool.json())
    {
        return (json, Vec::new());
    }
    let mut repairs = Repairs::new(style.format);
    (build(name, tool, style, &mut repairs).to_string(), repairs.into_notes())
}

fn build(name: &str, tool: &Tool, style: Style, repairs: &mut Repairs) -> Value {
    let mut fields = tool.fields();
    let mut schema = repairs.input_schema(fields.get_mut("inputSchema").map(Value::take).unwrap_or_default());
    if style.format == Format::Mcp && !style.compact {
        fields.retain(|field, value| field != "description" || value.is_string());
        fields.extend([("name".into(), name.into()), ("inputSchema".into(), schema)]);
        return fields.into();
    }

    let text = |field| fields.get(field).and_then(Value::as_str).filter(|text| !text.trim().is_empty());
    let mut description = Cow::from(text("description").unwrap_or_else(|| {
        repairs.note("the tool", "had no description; its title or name stands in");
        text("title").unwrap_or(tool.name())
    }));
    if style.compact {
        description = compact::description(&description).into();
        compact::schema(&mut schema);
    }
    let mut definition = style.wrap(name, &description, schema);
    if let (Format::Mcp, Some(annotations)) = (style.format, fields.get("annotations")) {
        definition["annotations"] = annotations.clone();
    }
    definition
}

/// What [`build`] gives in MCP's format for a tool that needs no repair, without building a tree.
/// This runs for every tool at start-up.
fn renamed_if_sound(name: &str, json: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        name: &'a RawValue,
        #[serde(borrow, default, rename = "description")]
        _description: Cow<'a, str>,
        #[serde(borrow, rename = "inputSchema")]
        schema: Root<'a>,
    }
    #[derive(Deserialize)]
    struct Root<'a> {
        r#type: &'a str,
        #[serde(borrow, default)]
        properties: BTreeMap<&'a str, &'a RawValue>,
        #[serde(borrow, default)]
        required: Vec<&'a str>,
    }

    let Outline { name: own_name, schema: Root { r#type, properties, mut required }, .. } =
        serde_json::from_str(json).ok()?;
    required.sort_unstable();
    let is_sound = r#type == "object"
        && properties.values().all(|schema| schema.get().starts_with('{'))
        && required.windows(2).all(|pair| pair[0] != pair[1]);
    let start = own_name.get().as_ptr().addr() - json.as_ptr().addr();
    // A portable name needs no escaping.
    is_sound.then(|| [&json[..start], "\"", name, "\"", &json[start + own_name.get().len()..]].concat())
}
