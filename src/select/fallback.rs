//! `search_tools`, as the MCP front end lists it and as `fallback` offers it.

use serde_json::{Value, json};

use crate::limits;

/// No portable name can equal it, since those hold `__` or end in a hash.
pub const SEARCH_TOOLS: &str = "search_tools";

/// Its MCP definition. `more` ends the description, and may say what the catalog holds.
pub fn search_tools(more: &str) -> Value {
    let purpose =
        "Find tools for a task. Many more exist than are listed, so search before saying that you cannot do something.";
    json!({
        "name": SEARCH_TOOLS,
        "description": format!("{purpose} {more}").trim_end(),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What you want to do, in plain words"},
                "k": {"type": "integer", "minimum": 1, "maximum": limits::SELECTED_TOOLS, "description": "Most tools to return"},
            },
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    })
}
