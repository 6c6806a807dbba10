//! The shape that each provider gives a tool and a list of tools.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::error::{Code, Result};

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

    /// What stands before and after the definitions in the provider's `tools` array.
    pub(super) fn brackets(self) -> (&'static str, &'static str) {
        match self {
            Self::Gemini => (r#"[{"functionDeclarations":["#, "]}]"),
            _ => ("[", "]"),
        }
    }

    fn array(self, definitions: &[&RawValue]) -> String {
        let (open, close) = self.brackets();
        let definitions: Vec<_> = definitions.iter().map(|definition| definition.get()).collect();
        format!("{open}{}{close}", definitions.join(","))
    }

    /// The fields that offer `definitions` in a request to the provider.
    pub(crate) fn params(self, definitions: &[&RawValue]) -> Result<Box<RawValue>> {
        raw(match self {
            // Several providers refuse an empty list, and all accept none.
            _ if definitions.is_empty() => "{}".into(),
            Self::Bedrock => format!(r#"{{"toolConfig":{{"tools":{}}}}}"#, self.array(definitions)),
            _ => format!(r#"{{"tools":{}}}"#, self.array(definitions)),
        })
    }

    /// The answer to the model's own search for tools, where [`Self::has_tool_search`] holds.
    pub(crate) fn search_result(
        self,
        call_id: &str,
        names: &[&str],
        definitions: &[&RawValue],
    ) -> Result<Box<RawValue>> {
        if self == Self::OpenaiResponses {
            let (call_id, tools) = (json!(call_id), self.array(definitions));
            return raw(format!(
                r#"{{"type":"tool_search_output","execution":"client","status":"completed","call_id":{call_id},"tools":{tools}}}"#
            ));
        }
        let content = match names {
            [] => vec![json!({"type": "text", "text": "No tool matches."})],
            _ => names.iter().map(|name| json!({"type": "tool_reference", "tool_name": name})).collect(),
        };
        raw(json!({"type": "tool_result", "tool_use_id": call_id, "content": content}).to_string())
    }

    /// Where a definition holds its description, as a JSON pointer.
    pub(crate) fn description_pointer(self) -> &'static str {
        match self {
            Self::OpenaiChat => "/function/description",
            Self::Bedrock => "/toolSpec/description",
            _ => "/description",
        }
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

impl Style {
    /// One tool in the format's shape, with no fields but these three.
    pub(super) fn wrap(self, name: &str, description: &str, schema: Value) -> Value {
        let fields =
            |schema_field: &str, schema: Value| json!({"name": name, "description": description, schema_field: schema});
        let mut definition = match self.format {
            Format::Mcp => fields("inputSchema", schema),
            Format::OpenaiChat => json!({"type": "function", "function": fields("parameters", schema)}),
            // Without the flag, Responses tries strict mode, which can make optional arguments mandatory.
            Format::OpenaiResponses => {
                json!({"type": "function", "name": name, "description": description, "parameters": schema, "strict": false})
            }
            Format::Anthropic => fields("input_schema", schema),
            Format::Gemini => fields("parametersJsonSchema", schema),
            Format::Bedrock => json!({"toolSpec": fields("inputSchema", json!({"json": schema}))}),
        };
        if self.deferred {
            definition["defer_loading"] = true.into();
        }
        definition
    }
}

pub(super) fn raw(json: String) -> Result<Box<RawValue>> {
    RawValue::from_string(json).map_err(|error| Code::Internal.because(error))
}
