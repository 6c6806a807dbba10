//! Asking an engine a set's requests.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::labels::{Directory, ToolName};
use super::metrics::DEPTH;
use super::report::SetReport;
use super::set::Set;
use crate::catalog::{Fingerprint, Listing};
use crate::engine::Engine;
use crate::error::{Code, Result};
use crate::input::LabelledRequest;
use crate::policy::Caller;
use crate::rank::Mode;
use crate::select::{SelectRequest, Selection};

/// How much of a request a report shows.
const SHOWN_CHARACTERS: usize = 300;

/// How requests are put to the engine.
#[derive(Clone, Copy)]
pub struct Method {
    pub mode: Mode,
    /// Leave out all but the user's last turn.
    pub last_turn: bool,
}

/// One request and what the engine made of it.
pub struct Trial {
    pub id: String,
    pub key: String,
    /// The start of the user's last turn.
    pub text: String,
    pub labels: Vec<Vec<ToolName>>,
    /// The best ten, with no score cut.
    pub ranked: Vec<Offered>,
    /// The answer under the default settings.
    pub by_default: Vec<Offered>,
    pub catalog_tokens: usize,
    pub degraded: Vec<String>,
    /// Of the first answer, which no cache can have held.
    pub latency: Duration,
}

/// A tool in an answer.
pub struct Offered {
    pub id: ToolName,
    pub tokens: usize,
}

impl Set {
    /// Asks every request, calling `advance` after each.
    pub fn run(&self, engine: &Engine, method: Method, advance: impl Fn()) -> Result<SetReport> {
        let ids = |listing: Listing| {
            listing
                .tools
                .into_iter()
                .map(move |tool| ToolName { server: listing.server.clone(), tool: tool.name().into() })
        };
        let tools: Vec<_> = engine.export().into_iter().flat_map(ids).collect();
        if tools.is_empty() {
            let remedy = "name its servers with --config or --catalog, or run `toolscout doctor`";
            return Err(Code::InvalidInput.because(format!("the catalog for {:?} has no tools; {remedy}", self.name)));
        }
        let (labels, unknown) = Directory::new(&tools).resolve(&self.requests);
        let mut trials = Vec::new();
        for (request, labels) in self.requests.iter().zip(labels) {
            let place = || format!("{}: line {}", self.file.display(), request.line);
            trials.push(ask(engine, request, labels, method).map_err(|error| error.at(place()))?);
            advance();
        }
        Ok(SetReport::new(&self.name, tools.len(), unknown, trials))
    }
}

fn ask(engine: &Engine, request: &LabelledRequest, labels: Vec<Vec<ToolName>>, method: Method) -> Result<Trial> {
    let last_turn = request.query.clone().unwrap_or_else(|| last_user_text(&request.messages));
    let mut by_default = SelectRequest { mode: Some(method.mode), skip_pinned: true, ..SelectRequest::default() };
    if request.messages.is_empty() || method.last_turn {
        by_default.query = Some(last_turn.clone());
    } else {
        let last = request.query.iter().map(|query| json!({"role": "user", "content": query}));
        by_default.messages = Some(request.messages.iter().cloned().chain(last).collect());
    }
    let uncut = SelectRequest { k: Some(DEPTH), min_score: Some(0.0), ..by_default.clone() };

    let caller = Caller::operator();
    let start = Instant::now();
    let ranked = engine.select_unrecorded(&caller, &uncut)?.0;
    let latency = start.elapsed();
    Ok(Trial {
        id: request.id.clone(),
        key: Fingerprint::of(json!([request.query, request.messages, request.labels]).to_string()).to_string(),
        text: last_turn.chars().take(SHOWN_CHARACTERS).collect(),
        labels,
        ranked: offered(&ranked),
        by_default: offered(&engine.select_unrecorded(&caller, &by_default)?.0),
        catalog_tokens: ranked.tokens.catalog,
        degraded: ranked.degraded,
        latency,
    })
}

fn offered(selection: &Selection) -> Vec<Offered> {
    let tools = selection.tools.iter();
    tools
        .map(|tool| Offered {
            id: ToolName { server: tool.server.clone(), tool: tool.tool.clone() },
            tokens: tool.tokens,
        })
        .collect()
}

/// What the user last wrote. Anthropic's tool results also come as `user` messages, but have no text part.
fn last_user_text(messages: &[Value]) -> String {
    let text = |message: &Value| match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    let turns = messages.iter().rev().filter(|message| message["role"] == "user");
    turns.map(text).find(|text| !text.is_empty()).unwrap_or_default()
}
