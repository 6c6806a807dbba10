//! Calling tools.

mod listing;

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{InputRequest, InputResponses};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::task::AbortOnDropHandle;
use utoipa::ToSchema;

use super::Engine;
use crate::call::gateway::{self, CALL_READ_TOOL, CALL_TOOL};
use crate::call::{self, Call, Channel, Confirmation, Round, Step};
use crate::error::{Code, Result};
use crate::policy::Caller;
use crate::select::{SEARCH_TOOLS, SelectRequest};

/// Rounds of one call that toolscout drives for a host that cannot.
const ROUNDS: u32 = 16;
/// The pause, times the round's number, before asking again a server that only wants time.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Hosts cut off or refuse a tool's result at about 25,000 tokens.
const SEARCH_TOKENS: usize = 20_000;

/// A tool to run.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CallRequest {
    /// The `name` that a selection gave, or `search_tools`, `call_read_tool` or `call_tool`.
    pub name: String,
    /// The tool's arguments.
    #[schema(value_type = Option<Object>)]
    pub arguments: Option<Map<String, Value>>,
    /// The selection that offered the tool, for the audit trail.
    pub selection_id: Option<String>,
    /// The person that the host acts for, for the audit trail.
    pub user: Option<String>,
    /// The `token` of a confirmation for this same call, once the person has agreed.
    pub confirmation: Option<String>,
}

impl CallRequest {
    /// A call with no confirmation, for no named person.
    pub fn new(name: impl Into<String>, arguments: Map<String, Value>) -> Self {
        Self { name: name.into(), arguments: Some(arguments), ..Self::default() }
    }
}

/// How a call ended.
#[derive(Clone, Debug)]
pub enum CallOutcome {
    /// It ran. This is MCP's result: `content`, and maybe `structuredContent` and `isError`.
    Done(Value),
    /// It did not run, because a person must agree first.
    NeedsConfirmation(Confirmation),
}

impl Engine {
    /// Runs a tool on its server, if policy allows. Dropping the future cancels the call.
    pub async fn call(&self, caller: &Caller, request: CallRequest) -> Result<CallOutcome> {
        let CallRequest { name, arguments, selection_id, user, confirmation } = request;
        if confirmation.as_deref().is_some_and(|token| !call::is_token(token)) {
            return Err(Code::InvalidRequest.because("`confirmation` is not the `token` of an earlier answer"));
        }
        let call = Call::new(name, arguments.unwrap_or_default(), Channel::Token);
        let call = Call { selection_id, user, state: confirmation, ..call };
        let (engine, caller) = (self.clone(), caller.clone());
        let running = self.runtime().spawn(async move {
            let refuse = |_| async {
                Err(Code::Upstream.because("the server asks for input during the call, which only MCP hosts can give"))
            };
            engine.call_through(&caller, call, refuse).await
        });
        match AbortOnDropHandle::new(running).await?? {
            Step::Done(mut result) => {
                result.result_type = None;
                Ok(CallOutcome::Done(json!(result)))
            }
            Step::NeedsConfirmation(confirmation) => Ok(CallOutcome::NeedsConfirmation(confirmation)),
            Step::Refused(_) | Step::NeedsInput(_) => Err(Code::Internal.because("the call did not come to an end")),
        }
    }

    /// Runs the rounds of a call one after another, with `ask` getting each input.
    pub(crate) async fn call_through<Answer: Future<Output = Result<Value>>>(
        &self,
        caller: &Caller,
        mut call: Call,
        ask: impl Fn(InputRequest) -> Answer,
    ) -> Result<Step> {
        for round in 0..ROUNDS {
            let input = match self.call_once(caller, &call).await? {
                Step::NeedsInput(input) => input,
                Step::NeedsConfirmation(confirmation) if call.channel == Channel::Elicitation => {
                    confirmation.into_input_required()
                }
                end => return Ok(end),
            };
            let mut responses = InputResponses::new();
            for (key, request) in input.input_requests.unwrap_or_default() {
                responses.insert(key, ask(request).await?);
            }
            if responses.is_empty() {
                tokio::time::sleep(RETRY_PAUSE * round).await;
            }
            (call.state, call.responses) = (input.request_state, Some(responses).filter(|given| !given.is_empty()));
        }
        Err(Code::Upstream.because(format!("the server still asks for more after {ROUNDS} rounds")))
    }

    /// Runs one round of a call to a tool of the catalog or of the gateway.
    pub(crate) async fn call_once(&self, caller: &Caller, call: &Call) -> Result<Step> {
        let inner;
        let call = match call.name.as_str() {
            SEARCH_TOOLS => return self.search_for_model(caller, call).await,
            tool @ (CALL_TOOL | CALL_READ_TOOL) => {
                let gateway::Target { name, arguments } = gateway::parse(tool, &call.arguments)?;
                let arguments = Arc::new(arguments.unwrap_or_default().into());
                inner = Call { name, arguments, must_only_read: tool == CALL_READ_TOOL, ..call.clone() };
                &inner
            }
            _ => call,
        };
        let (calls, guard, sources) = (&self.0.calls, &*self.0.guard, &self.0.sources);
        Round { calls, guard, sources, view: guard.view(), caller, call }.run().await
    }

    async fn search_for_model(&self, caller: &Caller, call: &Call) -> Result<Step> {
        let gateway::Search { query, k } = gateway::parse(SEARCH_TOOLS, &call.arguments)?;
        if query.trim().is_empty() {
            return Err(Code::InvalidArguments.because("`query` is empty; say what you want to do"));
        }
        let (max_tokens, user) = ((k != Some(1)).then_some(SEARCH_TOKENS), call.user.clone());
        let request = SelectRequest { k, max_tokens, skip_pinned: true, user, ..SelectRequest::new(query) };
        let (caller, lists_gateway) = (caller.clone(), call.channel != Channel::Token);
        self.query(move |engine| {
            let selection = engine.select(&caller, &request)?;
            engine.0.calls.note_offer(&caller, &selection);
            let view = lists_gateway.then(|| engine.0.guard.view());
            Ok(Step::Done(gateway::search_result(&selection, view.as_deref())))
        })
        .await
    }
}
