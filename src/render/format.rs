//! The shape that each provider gives a tool and a list of tools.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The API that definitions are written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// As in MCP's `tools/list`.
    #[default]
    Mcp,
    /// OpenAI Chat Completions.
    OpenaiChat,
    /// OpenAI Responses.
    OpenaiResponses,
    /// Anthropic Messages.
    Anthropic,
    /// Gemini's function declarations.
    Gemini,
    /// Bedrock Converse.
    Bedrock,
}

impl Format {
    /// Whether the provider lets a host answer the model's own search for tools.
    pub(crate) fn has_tool_search(self) -> bool {
        matches!(self, Self::Anthropic | Self::OpenaiResponses)
    }
}

/// Everything that decides a definition's bytes, besides the tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Style {
    pub format: Format,
    pub compact: bool,
    /// The provider keeps it out of the prompt until a search result names it.
    pub deferred: bool,
}
