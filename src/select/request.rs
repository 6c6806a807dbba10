//! What a host asks for, and the bounds on it.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::error::{Code, Result};
use crate::limits;
use crate::rank::Mode;
use crate::render::{Format, Style};

const DEFAULT_TOOLS: usize = 8;
/// Each of `queries` costs one ranking.
const QUERIES: usize = 32;
/// Names in `previous`: the most tools that any provider loads at once.
const PREVIOUS_NAMES: usize = 512;

/// What a host asks for. One of `query`, `queries`, `messages` and `intent` is needed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SelectRequest {
    /// One request. Beside `messages`, it is the user's newest message.
    pub query: Option<String>,
    /// Several requests, each of which gets its tools.
    pub queries: Option<Vec<String>>,
    /// The conversation, in the shape of any provider that `format` names.
    pub messages: Option<Vec<Value>>,
    /// An id from `GET /v1/intents`, alone or narrowing the text.
    pub intent: Option<String>,
    /// At most this many tools, besides pinned ones and the fallback; 8 by default.
    pub k: Option<usize>,
    /// Drop tools below this score. `0` turns off every cut but `k` and `max_tokens`.
    pub min_score: Option<f32>,
    /// A hard cap on the tokens of the definitions, summed or as one array.
    pub max_tokens: Option<usize>,
    /// The `name`s now in the host's prompt, in order, so that the answer can stay the same.
    pub previous: Option<Vec<String>>,
    /// Only tools of these servers.
    pub servers: Option<Vec<String>>,
    /// Only tools whose effect is `read`.
    #[serde(deserialize_with = "null_as_false")]
    pub read_only: bool,
    /// Narrows what the caller may see.
    pub profile: Option<String>,
    /// Which evidence ranks the tools.
    pub mode: Option<Mode>,
    /// The shape of each `definition`; `mcp` by default.
    pub format: Option<Format>,
    /// Shorten the prose in each definition. The same arguments stay valid.
    #[serde(deserialize_with = "null_as_false")]
    pub compact: bool,
    /// Also offer `search_tools`, so that the model can recover from a miss.
    #[serde(deserialize_with = "null_as_false")]
    pub fallback: bool,
    /// Leave out the operator's pinned tools unless they rank, for a host that lists them already.
    #[serde(deserialize_with = "null_as_false")]
    pub skip_pinned: bool,
    /// The id of the model's tool-search call, to be answered in `search_result`.
    /// For the formats `anthropic` and `openai-responses`.
    pub search_call_id: Option<String>,
    /// Add the evidence behind each score.
    #[serde(deserialize_with = "null_as_false")]
    pub explain: bool,
    /// A tool's `name`, or its own name where only one server has it. The answer says why it is in or out.
    pub why_not: Option<String>,
    /// The person that the host acts for, for the audit trail.
    pub user: Option<String>,
}

impl SelectRequest {
    /// A request with default settings.
    pub fn new(query: impl Into<String>) -> Self {
        Self { query: Some(query.into()), ..Self::default() }
    }

    pub(super) fn most_tools(&self) -> usize {
        self.k.unwrap_or(DEFAULT_TOOLS)
    }

    pub(super) fn style(&self) -> Style {
        Style {
            format: self.format.unwrap_or_default(),
            compact: self.compact,
            deferred: self.search_call_id.is_some(),
        }
    }

    /// Refuses what is missing, contradictory or past a limit, before any work is done.
    pub(crate) fn check(&self) -> Result<()> {
        let invalid = |cause: &str| Err(Code::InvalidRequest.because(cause));
        let queries = self.queries.as_deref().unwrap_or_default();
        let has_messages = self.messages.as_ref().is_some_and(|messages| !messages.is_empty());
        let has_query = self.query.as_ref().is_some_and(|query| !query.trim().is_empty());

        check_length("query", self.query.as_deref(), limits::QUERY_BYTES)?;
        check_length("queries", queries.iter().map(String::as_str), limits::QUERY_BYTES)?;
        for (field, text) in [
            ("intent", &self.intent),
            ("search_call_id", &self.search_call_id),
            ("why_not", &self.why_not),
            ("user", &self.user),
        ] {
            check_length(field, text.as_deref(), 2 * limits::NAME_BYTES)?;
        }
        if !(has_query || has_messages || !queries.is_empty() || self.intent.is_some()) {
            return invalid(
                "there is nothing to select for; send text in `query`, `queries` or `messages`, or an `intent`",
            );
        }
        if let Some(place) = queries.iter().position(|query| query.trim().is_empty()) {
            return invalid(&format!("`queries[{place}]` is empty; leave it out"));
        }
        if queries.len() > QUERIES {
            return invalid(&format!("`queries` holds {} requests; the limit is {QUERIES}", queries.len()));
        }
        if self.previous.as_ref().is_some_and(|names| names.len() > PREVIOUS_NAMES) {
            return invalid(&format!("`previous` is past the limit of {PREVIOUS_NAMES} names"));
        }
        if !(1..=limits::SELECTED_TOOLS).contains(&self.most_tools()) {
            return invalid(&format!("`k` must be from 1 to {}", limits::SELECTED_TOOLS));
        }
        if self.min_score.is_some_and(|score| !(0.0..=1.0).contains(&score)) {
            return invalid("`min_score` must be from 0 to 1");
        }
        if self.servers.as_ref().is_some_and(Vec::is_empty) {
            return invalid("`servers` is empty, which allows no tool; leave it out to search all servers");
        }
        if self.search_call_id.is_some() && !self.style().format.has_tool_search() {
            return invalid("`search_call_id` needs the `format` anthropic or openai-responses");
        }
        Ok(())
    }
}

/// Clients send `null` for a field that they leave unset.
fn null_as_false<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Refuses texts that together are longer than `bytes`.
pub(super) fn check_length<'a>(field: &str, texts: impl IntoIterator<Item = &'a str>, bytes: usize) -> Result<()> {
    if texts.into_iter().map(str::len).sum::<usize>() > bytes {
        return Err(Code::TooLarge.because(format!("`{field}` is over the limit of {} KiB; shorten it", bytes >> 10)));
    }
    Ok(())
}
