//! The three tools through which a model reaches all the others.

use rmcp::model::CallToolResult;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::error::{Code, Result};
use crate::index::ToolId;
use crate::policy::{Effect, View};
use crate::render;
use crate::select::{self, Selection};

pub const CALL_READ_TOOL: &str = "call_read_tool";
pub const CALL_TOOL: &str = "call_tool";

pub fn has_tool(name: &str) -> bool {
    [select::SEARCH_TOOLS, CALL_READ_TOOL, CALL_TOOL].contains(&name)
}

/// The arguments of `search_tools`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub query: String,
    pub k: Option<usize>,
}

/// The arguments of `call_tool` and `call_read_tool`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub name: String,
    pub arguments: Option<Map<String, Value>>,
}

/// Reads the arguments of the gateway tool called `tool`.
pub fn parse<T: DeserializeOwned>(tool: &str, arguments: &Value) -> Result<T> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        Code::InvalidArguments.because(format!("the arguments do not fit {tool}: {error}; correct them and call again"))
    })
}

/// The definitions of the three, given what the catalog is about.
pub fn definitions(overview: &str) -> [Value; 3] {
    let runner = |name: &str, description: &str, annotations: Value| {
        let properties = json!({
            "name": {"type": "string", "description": "The tool's name, as search_tools gave it"},
            "arguments": {"type": "object", "description": "Arguments that fit its inputSchema", "additionalProperties": true},
        });
        let schema = json!({"type": "object", "properties": properties, "required": ["name"]});
        json!({"name": name, "description": description, "inputSchema": schema, "annotations": annotations})
    };
    [
        select::search_tools(overview),
        runner(
            CALL_READ_TOOL,
            "Run a read-only tool: one that search_tools marks with call_with: call_read_tool.",
            json!({"readOnlyHint": true}),
        ),
        runner(
            CALL_TOOL,
            "Run any tool that search_tools found. It may change things.",
            json!({"readOnlyHint": false, "destructiveHint": true}),
        ),
    ]
}

/// A pinned tool. Hosts approve by its hints, so they say what policy holds and not what its server claims.
pub fn pinned_definition(view: &View, tool: ToolId) -> Value {
    let entry = &view.snapshot.tools[tool];
    let mut definition = render::definition(&entry.name, &entry.tool);
    let mut hints = definition["annotations"].as_object().cloned().unwrap_or_default();
    let is_read = view.is_trusted_read(tool);
    hints.insert("readOnlyHint".into(), is_read.into());
    hints.insert("destructiveHint".into(), (!is_read && view.effect(tool).0 != Effect::Write).into());
    definition["annotations"] = hints.into();
    definition
}

/// What the model reads after a search. With a `view`, each tool names the gateway tool that runs it.
pub fn search_result(selection: &Selection, view: Option<&View>) -> CallToolResult {
    let tools = selection.tools.iter().map(|selected| {
        let definition: Value = serde_json::from_str(selected.definition.get()).unwrap_or_default();
        let mut found = json!({"name": selected.name});
        for field in ["description", "inputSchema"].into_iter().filter(|&field| !definition[field].is_null()) {
            found[field] = definition[field].clone();
        }
        found["effect"] = json!(selected.effect);
        if let Some(view) = view {
            let is_read = view.snapshot.resolve(&selected.name).is_some_and(|tool| view.is_trusted_read(tool));
            found["call_with"] = if is_read { CALL_READ_TOOL } else { CALL_TOOL }.into();
        }
        found
    });
    let mut answer = json!({"tools": tools.collect::<Value>()});
    if !selection.did_not_fit.is_empty() {
        let names: Vec<_> = selection.did_not_fit.iter().map(|tool| tool.name.as_str()).collect();
        answer["note"] =
            format!("No room for {}. To see one, search for its name with k = 1.", names.join(", ")).into();
    } else if selection.tools.is_empty() {
        answer["note"] = "No tool matches. Try other words, or go on without a tool.".into();
    }
    if !selection.degraded.is_empty() {
        answer["degraded"] = json!(selection.degraded);
    }
    CallToolResult::structured(answer)
}
