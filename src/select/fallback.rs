//! `search_tools`, as the MCP front end lists it and as `fallback` offers it.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::catalog::Tool;
use crate::error::Result;
use crate::limits;
use crate::policy::{Effect, EffectSource};
use crate::render::{Costs, Rendered, Style};

/// No portable name can equal it, since those hold `__` or end in a hash.
pub const SEARCH_TOOLS: &str = "search_tools";
pub(super) const EFFECT: (Effect, EffectSource) = (Effect::Read, EffectSource::TrustedHint);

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

/// It says nothing of the catalog, so that it never costs a host its prompt cache.
pub(super) fn rendered(style: Style) -> Result<Rendered> {
    static TOOL: LazyLock<(Result<Tool>, Costs)> = LazyLock::new(|| (Tool::parse(search_tools("")), Costs::default()));
    TOOL.1.rendered(SEARCH_TOOLS, TOOL.0.as_ref().map_err(Clone::clone)?, style)
}
