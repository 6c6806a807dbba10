//! Tool lists that need no crawl: catalog lines, saved `tools/list` results and providers' tool arrays.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value};

use super::config::SERVER_ROOTS;
use super::fields::Fields;
use super::json::for_each_record;
use super::{invalid, read_text};
use crate::catalog::Listing;
use crate::error::{Error, Result};

const TOOL_LISTS: &[&str] = &["tools", "functions", "functionDeclarations"];
const TOOL_WRAPPERS: &[&str] = &["function", "toolSpec"];
const SCHEMAS: &[&str] = &["inputSchema", "parametersJsonSchema", "parameters"];
/// What tells a provider how to treat a tool, and means nothing in MCP.
const PROVIDER_FIELDS: [&str; 4] = ["type", "strict", "cache_control", "defer_loading"];

/// The tool lists in a catalog file. Tools that come without a server are listed under the file's name.
pub fn read_catalog(path: &Path) -> Result<Vec<Listing>> {
    let mut catalog = Catalog::default();
    let listings = for_each_record(read_text(path)?, |line, record| catalog.add(line, record))
        .and_then(|()| catalog.finish(path))
        .map_err(|error| error.at(path.display()))?;
    let mut rejected = listings.iter().flat_map(|listing| listing.rejected.iter().map(move |tool| (listing, tool)));
    if let Some((Listing { server, .. }, first)) = rejected.next() {
        let others = rejected.count();
        tracing::warn!(file = ?path, ?server, tool = ?first.tool, others, "left out a tool: {}", first.reason);
    }
    Ok(listings)
}

#[derive(Default)]
struct Catalog {
    listings: Vec<Listing>,
    line_of_server: HashMap<String, usize>,
    /// Tools without a server, and the line where they start.
    loose: Option<(usize, Vec<Value>)>,
    /// Whether the last list without a server was a final page.
    loose_complete: Option<bool>,
}

impl Catalog {
    fn add(&mut self, line: usize, record: Value) -> Result<()> {
        let Value::Object(object) = record else {
            self.loose_from(line).push(record);
            return Ok(());
        };
        let mut fields = Fields::from(object);
        if let Some((_, result)) = fields.take(&["result", "toolConfig"]) {
            return self.add(line, result);
        }
        let tools = match fields.take(TOOL_LISTS) {
            Some((_, Value::Array(tools))) => tools,
            Some((key, _)) => return Err(invalid(format!("`{key}` must be a list of tools in square brackets"))),
            None => return self.add_single_tool(line, fields),
        };
        let Some(server) = fields.text(&["server"])? else {
            if self.loose_complete.replace(!fields.has(&["nextCursor"])) == Some(true) {
                return Err(missing_server());
            }
            self.loose_from(line).extend(tools);
            return Ok(());
        };
        if let Some(earlier) = self.line_of_server.insert(server.clone(), line) {
            return Err(invalid(format!("server {server:?} is also on line {earlier}; merge the two or rename one")));
        }
        let description = fields.text(&["description"])?.unwrap_or_default();
        self.listings.push(Listing::new(&server, &description, as_mcp_tools(tools))?);
        Ok(())
    }

    fn add_single_tool(&mut self, line: usize, fields: Fields) -> Result<()> {
        if fields.has(&["server"]) {
            return Err(invalid("`tools` is missing; list the server's tools there, or write \"tools\": []"));
        }
        if fields.has(&["error"]) {
            return Err(invalid(
                "this is a saved error, not a list of tools; call tools/list again and save its result",
            ));
        }
        if fields.has(SERVER_ROOTS) {
            return Err(invalid("this lists servers to crawl, not tools; pass it with --config"));
        }
        self.loose_from(line).push(Value::Object(fields.rest().collect()));
        Ok(())
    }

    fn loose_from(&mut self, line: usize) -> &mut Vec<Value> {
        &mut self.loose.get_or_insert((line, Vec::new())).1
    }

    fn finish(self, path: &Path) -> Result<Vec<Listing>> {
        let Some((line, tools)) = self.loose else {
            let empty = || invalid("the file holds no tools; save the list again, or leave the file out");
            return if self.listings.is_empty() { Err(empty()) } else { Ok(self.listings) };
        };
        if !self.listings.is_empty() {
            return Err(missing_server().at(format!("line {line}")));
        }
        if self.loose_complete == Some(false) {
            tracing::warn!(file = %path.display(), "the saved list ends in a `nextCursor`; append its other pages");
        }
        let server = path.file_stem().unwrap_or_default().to_string_lossy();
        let listing = Listing::new(&server, "", as_mcp_tools(tools))?;
        match listing.rejected.first() {
            Some(first) if listing.tools.is_empty() => Err(invalid(format!(
                "no tool is usable ({:?}: {}); expected {{\"server\": …, \"tools\": […]}}, a tools/list result, \
                 or an OpenAI or Anthropic tool array",
                first.tool, first.reason
            ))),
            _ => Ok(vec![listing]),
        }
    }
}

fn missing_server() -> Error {
    invalid("`server` is missing; where a file has several lists of tools, each needs its server's id")
}

fn as_mcp_tools(tools: Vec<Value>) -> impl Iterator<Item = Value> {
    let ungroup = |mut tool: Value| match tool.get_mut("functionDeclarations") {
        Some(Value::Array(group)) => std::mem::take(group),
        _ => vec![tool],
    };
    tools.into_iter().flat_map(ungroup).map(as_mcp_tool)
}

/// A provider's tool in MCP's shape. An MCP tool stays exactly as it is.
fn as_mcp_tool(tool: Value) -> Value {
    let is_mcp = |object: &Map<String, Value>| {
        let has_other_schema =
            || ["parameters", "input_schema", "parametersJsonSchema"].iter().any(|key| object.contains_key(*key));
        object.contains_key("name")
            && (object.contains_key("inputSchema") || !(object.contains_key("type") || has_other_schema()))
    };
    let mut fields = match tool {
        Value::Object(object) if !is_mcp(&object) => Fields::from(object),
        other => return other,
    };
    if let Some((_, Value::Object(inner))) = fields.take(TOOL_WRAPPERS) {
        fields = inner.into();
    }
    let mut converted = Map::new();
    for (key, names) in [("name", &["name"][..]), ("description", &["description"]), ("inputSchema", SCHEMAS)] {
        if let Some((_, mut value)) = fields.take(names) {
            // Bedrock wraps the schema once more.
            converted.insert(key.into(), value.get_mut("json").map(Value::take).unwrap_or(value));
        }
    }
    converted.extend(fields.rest().filter(|(key, _)| !PROVIDER_FIELDS.contains(&key.as_str())));
    Value::Object(converted)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(content: impl AsRef<[u8]>) -> Result<Vec<Listing>> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("saved.json");
        std::fs::write(&path, content).unwrap();
        read_catalog(&path)
    }

    #[test]
    fn every_shape_gives_the_same_tool() {
        let schema = json!({"type": "object"});
        let mcp = json!({"name": "a", "description": "é", "inputSchema": schema});
        let function = json!({"name": "a", "description": "é", "parameters": schema, "strict": true});
        let spec = json!({"name": "a", "description": "é", "inputSchema": {"json": schema}});
        for shape in [
            json!({"server": "saved", "tools": [mcp]}),
            json!([{"Server": "saved", "Tools": [{"Name": "a", "Description": "é", "InputSchema": schema}]}]),
            json!({"tools": [mcp]}),
            json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [mcp]}}),
            json!([mcp]),
            json!([{"type": "function", "function": function}]),
            json!({"model": "m", "tools": [{"type": "function", "name": "a", "description": "é", "parameters": schema}]}),
            json!([{"name": "a", "description": "é", "input_schema": schema, "cache_control": {}}]),
            json!({"tools": [{"functionDeclarations": [function]}]}),
            json!({"toolConfig": {"tools": [{"toolSpec": spec}]}}),
        ] {
            let pretty = format!("\u{feff}```json\n{shape:#}\n```\n").replace('\n', "\r\n");
            let utf16 = pretty.encode_utf16().flat_map(u16::to_le_bytes).collect();
            for saved in [shape.to_string().into_bytes(), pretty.into_bytes(), utf16] {
                let expected = json!([{"server": "saved", "description": "", "tools": [mcp]}]);
                assert_eq!(json!(read(saved).unwrap()), expected, "{shape}");
            }
        }
    }

    #[test]
    fn pages_join_and_a_bad_tool_costs_only_itself() {
        let pages = r#"{"tools": [{"name": "a"}, 7], "nextCursor": "2"} {"tools": [{"name": "b"}]}"#;
        for saved in [pages, r#"[7, {"name": "a"}, {"name": "b"}]"#] {
            let listings = read(saved).unwrap();
            assert_eq!((listings[0].tools.len(), listings[0].rejected.len()), (2, 1), "{saved}");
        }
    }

    #[test]
    fn a_refusal_names_the_place_and_the_cause() {
        let git = r#"{"server": "git", "tools": []}"#;
        for (saved, expected) in [
            (format!("{git}\n\n{git}"), "line 3: server \"git\" is also on line 1"),
            (format!("{git}\n{{\"tools\": []}}"), "line 2: `server` is missing"),
            (format!("{git}\n{{\"server\": \"b\"}}"), "line 2: `tools` is missing"),
            (format!("{git}\n{{\"server\": \"b\", \"tools\": ["), "starts on line 2 is never closed"),
            (format!("My tools\n{git}"), "line 1, column 1"),
            (r#"[{"name": "a", "max": -Infinity}]"#.into(), "no NaN or Infinity"),
            ("[{'name': 'a'}]".into(), "straight double quotes"),
            (r#"{"mcpServers": {}}"#.into(), "--config"),
            (r#"{"jsonrpc": "2.0", "error": {}}"#.into(), "a saved error"),
            (r#"{"version": 1}"#.into(), "expected {\"server\""),
            (String::new(), "holds no tools"),
        ] {
            let message = read(saved).unwrap_err().message;
            assert!(message.contains("saved.json") && message.contains(expected), "{message}");
        }
        assert!(read(b"\n\"caf\xe9\"").unwrap_err().message.contains("line 2 is not UTF-8"));
    }

    #[test]
    fn a_huge_file_is_refused_unread() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(513 << 20).unwrap();
        assert_eq!(read_catalog(file.path()).unwrap_err().code, crate::Code::TooLarge);
    }
}
