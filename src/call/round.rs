//! One round of one call: admit it, record that, and forward it.

use std::sync::Arc;

use rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorCode, InputResponses};
use serde_json::json;

use super::gateway::{CALL_READ_TOOL, CALL_TOOL};
use super::rules::Rule;
use super::tickets::{self, Stage};
use super::{Call, Calls, Channel, Confirmation, Step, question};
use crate::catalog::Fingerprint;
use crate::crawl::Relay;
use crate::error::{Code, Result};
use crate::index::{Entry, ToolId};
use crate::policy::{Attempt, Caller, Decision, Guard, Right, View};
use crate::sources::Sources;

/// Errors about the hop to the server, which a host would take to be about its own request.
const ERRORS_OF_ONE_HOP: [ErrorCode; 5] = [
    ErrorCode::PARSE_ERROR,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::HEADER_MISMATCH,
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
];
const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";
const SUGGESTED_NAMES: usize = 5;

pub struct Round<'a> {
    pub calls: &'a Calls,
    pub guard: &'a Guard,
    pub sources: &'a Sources,
    pub view: Arc<View>,
    pub caller: &'a Caller,
    pub call: &'a Call,
}

enum Admission<'a> {
    Forward(Passage<'a>),
    Ask,
    Declined,
}

/// What an admitted round takes to the server beside its arguments.
#[derive(Default)]
struct Passage<'a> {
    is_confirmed: bool,
    state: Option<String>,
    responses: Option<&'a InputResponses>,
}

impl Round<'_> {
    pub async fn run(&self) -> Result<Step> {
        let tool = self.resolve().inspect_err(|error| self.record(None, Decision::Denied, Some(error.code)))?;
        let entry = &*self.view.snapshot.tools[tool];
        let record = |decision, error| self.record(Some(entry), decision, error);
        match self.admit(tool).await.inspect_err(|error| record(Decision::Denied, Some(error.code)))? {
            Admission::Forward(passage) => {
                record(if passage.is_confirmed { Decision::Confirmed } else { Decision::Allowed }, None);
                self.forward(entry, passage).await
            }
            Admission::Ask => {
                let asked = self.ask(tool).await;
                record(Decision::ConfirmationRequired, asked.as_ref().err().map(|error| error.code));
                asked.map(Step::NeedsConfirmation)
            }
            Admission::Declined => {
                record(Decision::Declined, None);
                Err(Code::Forbidden
                    .because(format!("the user did not confirm {}, so it was not run; do not try again", entry.name)))
            }
        }
    }

    fn resolve(&self) -> Result<ToolId> {
        self.caller.require(Right::Call)?;
        // A question may have been open for minutes.
        self.guard.keys.readmit(self.caller)?;
        let (snapshot, scope) = (&self.view.snapshot, self.view.scope(self.caller, None)?);
        self.view.resolve(&scope, &self.call.name).map_err(|error| {
            // Models often leave out the server's part of a name.
            let namesakes =
                snapshot.lexical.named(&self.call.name).into_iter().filter(|&tool| scope.mask.contains(tool));
            let names: Vec<_> = namesakes.take(SUGGESTED_NAMES).map(|tool| &*snapshot.tools[tool].name).collect();
            if names.is_empty() {
                error
            } else {
                error.code.because(format!("{error}, such as {}", names.join(" or ")))
            }
        })
    }

    async fn admit(&self, tool: ToolId) -> Result<Admission<'_>> {
        let (call, entry) = (self.call, &self.view.snapshot.tools[tool]);
        let name = &entry.name;
        let rule = self.calls.settings.load().rule(entry, self.view.effect(tool).0);
        if rule == Rule::Deny {
            return Err(Code::Forbidden.because(format!("the operator does not allow calls to {name} (`calls.deny`)")));
        }
        if call.must_only_read && !self.view.is_trusted_read(tool) {
            return Err(Code::Forbidden.because(format!(
                "{CALL_READ_TOOL} runs only tools that the operator knows to be read-only; run {name} with {CALL_TOOL}"
            )));
        }
        self.calls.validators.check(entry, &call.arguments).await?;

        let (stage, state) = match call.state.as_deref() {
            Some(token) if tickets::is_token(token) => self.calls.tickets.redeem(self.identity(entry), token).await?,
            _ => (Stage::Allowed, call.state.clone()),
        };
        let responses = call.responses.as_ref();
        Ok(match stage {
            Stage::Allowed if rule == Rule::Confirm => Admission::Ask,
            Stage::Allowed => Admission::Forward(Passage { is_confirmed: false, state, responses }),
            Stage::Confirmed => Admission::Forward(Passage { is_confirmed: true, state, responses }),
            Stage::Asked => match if call.channel == Channel::Token { Some(true) } else { question::answer(responses) }
            {
                // The answer was for us. To the server this is the first round.
                Some(true) => Admission::Forward(Passage { is_confirmed: true, ..Passage::default() }),
                Some(false) => Admission::Declined,
                None => Admission::Ask,
            },
        })
    }

    async fn ask(&self, tool: ToolId) -> Result<Confirmation> {
        let entry = &self.view.snapshot.tools[tool];
        let name = &entry.name;
        if self.call.channel == Channel::Mute {
            return Err(Code::ConfirmationRequired.because(format!(
                "{name} was not run: a person must confirm it, and this host cannot ask, since it lacks MCP \
                 elicitation. Use a host that has it, or have the operator put `allow = [{{ tool = \"{name}\" }}]` \
                 under [calls] in toolscout.toml and take the tool out of `confirm`"
            )));
        }
        let (token, expires_at) = self.issue(entry, Stage::Asked, None).await?;
        Ok(Confirmation::new(entry, self.view.effect(tool).0, &self.call.arguments, token, expires_at))
    }

    async fn forward(&self, entry: &Entry, passage: Passage<'_>) -> Result<Step> {
        let call = self.call;
        let mut params = CallToolRequestParams::new(entry.tool.name().to_owned());
        params.arguments = call.arguments.as_object().cloned();
        params.meta = call.meta.clone();
        params.request_state = passage.state;
        params.input_responses = passage.responses.cloned();
        let relay = Relay { capabilities: call.capabilities.clone(), progress: call.progress.clone() };

        match self.sources.call(&entry.server, params, relay).await? {
            Ok(CallToolResponse::Complete(mut result)) => {
                result.meta.iter_mut().for_each(|meta| drop(meta.remove(SERVER_INFO_KEY)));
                Ok(Step::Done(result))
            }
            Ok(CallToolResponse::InputRequired(mut input)) => {
                // The confirmation moves on to a new token, so that it is not asked for again and no round is replayed.
                let state = input.request_state.as_deref();
                if passage.is_confirmed || state.is_some_and(tickets::is_token) {
                    let stage = if passage.is_confirmed { Stage::Confirmed } else { Stage::Allowed };
                    input.request_state = Some(self.issue(entry, stage, state).await?.0);
                }
                Ok(Step::NeedsInput(input))
            }
            Ok(_) => {
                Err(Code::Upstream.because(format!("{} started a task, which toolscout cannot follow", entry.name)))
            }
            Err(error) if call.channel == Channel::Token || ERRORS_OF_ONE_HOP.contains(&error.code) => {
                Err(Code::Upstream.because(format!(
                    "the server of {} answered with error {}: {}",
                    entry.name, error.code.0, error.message
                )))
            }
            Err(error) => Ok(Step::Refused(error)),
        }
    }

    async fn issue(&self, entry: &Entry, stage: Stage, state: Option<&str>) -> Result<(String, jiff::Timestamp)> {
        let lifetime = self.calls.settings.load().confirmation_lifetime();
        self.calls.tickets.issue(self.identity(entry), stage, state, lifetime).await
    }

    /// All that a confirmation is good for: who calls for whom, which version of which tool, and the arguments.
    fn identity(&self, entry: &Entry) -> Fingerprint {
        let (caller, call, version) = (self.caller, self.call, entry.tool.fingerprint().to_string());
        let mut parts = json!([caller.identity(), call.user, entry.server, version, call.arguments]);
        parts.sort_all_objects();
        Fingerprint::of(parts.to_string())
    }

    fn record(&self, entry: Option<&Entry>, decision: Decision, error: Option<Code>) {
        let (caller, call) = (self.caller, self.call);
        let selection_id = call.selection_id.clone().or_else(|| self.calls.last_offer(caller, &entry?.name));
        let person = call.user.as_deref().unwrap_or(caller.name());
        let attempt = Attempt {
            tool: &call.name,
            fingerprint: entry.map(|entry| entry.tool.fingerprint()),
            revision: self.view.snapshot.revision,
            selection_id: selection_id.as_deref(),
            user: call.user.as_deref(),
            arguments: call.arguments.as_object(),
            decision,
            confirmed_by: (decision == Decision::Confirmed).then_some(person),
            error,
        };
        self.guard.record_call(caller, attempt);
    }
}
