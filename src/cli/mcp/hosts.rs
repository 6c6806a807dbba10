//! The entry that makes each host start toolscout.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use crate::error::{Code, Result};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Host {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    Windsurf,
    Gemini,
    Vscode,
    Zed,
    Codex,
}

/// How a host starts a stdio server.
#[derive(Serialize)]
pub struct Launch {
    pub command: String,
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<&'static str, &'static str>,
}

impl Host {
    /// Where the entry goes.
    pub fn file(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "claude_desktop_config.json, or any host's file that has `mcpServers`",
            Self::ClaudeCode => ".mcp.json or ~/.claude.json",
            Self::Cursor => "~/.cursor/mcp.json",
            Self::Windsurf => "~/.codeium/windsurf/mcp_config.json",
            Self::Gemini => "~/.gemini/settings.json",
            Self::Vscode => ".vscode/mcp.json",
            Self::Zed => "Zed's settings.json",
            Self::Codex => "~/.codex/config.toml",
        }
    }

    /// The entry in the host's own dialect.
    pub fn config(self, launch: &Launch) -> Result<String> {
        let mut entry = json!(launch);
        let root = match self {
            Self::ClaudeDesktop | Self::ClaudeCode | Self::Cursor | Self::Windsurf | Self::Gemini => "mcpServers",
            Self::Zed => "context_servers",
            Self::Codex => "mcp_servers",
            Self::Vscode => {
                entry["type"] = "stdio".into();
                "servers"
            }
        };
        let config = json!({root: {"toolscout": entry}});
        match self {
            Self::Codex => toml::to_string(&config).map_err(|error| Code::Internal.because(error)),
            _ => Ok(format!("{config:#}")),
        }
    }
}
