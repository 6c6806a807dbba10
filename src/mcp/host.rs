//! A host's side of a running call: progress, cancellation and questions.

use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, ClientCapabilities, ElicitationCapability, InputRequest, ServerRequest};
use rmcp::service::{PeerRequestOptions, RequestContext};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::call::{Call, Channel, Step};
use crate::engine::Engine;
use crate::error::{Code, Error, Result};
use crate::policy::Caller;

/// Reports of progress that may wait for a slow host. Further ones are dropped.
const QUEUED_PROGRESS: usize = 1024;

/// Runs a call for the host of `context`, and cancels it upstream if the host does.
pub async fn call(
    engine: &Engine,
    caller: &Caller,
    params: CallToolRequestParams,
    context: &RequestContext<RoleServer>,
) -> Result<Step> {
    let capabilities = relayed(context.client_capabilities().unwrap_or_default());
    let can_ask = capabilities.elicitation.as_ref().is_some_and(ElicitationCapability::supports_form);
    let channel = if can_ask { Channel::Elicitation } else { Channel::Mute };
    let (reporter, mut reports) = mpsc::channel(QUEUED_PROGRESS);
    let token = context.meta.get_progress_token();
    let mut call = Call {
        meta: Some(context.meta.clone()),
        capabilities,
        progress: token.is_some().then_some(reporter),
        ..Call::new(params.name.into_owned(), params.arguments.unwrap_or_default(), channel)
    };

    let running = async move {
        if context.protocol_version().is_none_or(|version| version.has_initialize()) {
            return engine.call_through(caller, call, |request| ask(context, request)).await;
        }
        (call.state, call.responses) = (params.request_state, params.input_responses);
        engine.call_once(caller, &call).await
    };
    // It ends when the call drops its end of the channel, so all progress goes out before the result.
    let relaying = async {
        while let (Some(token), Some(mut report)) = (&token, reports.recv().await) {
            report.progress_token = token.clone();
            let _ = context.peer.notify_progress(report).await;
        }
    };
    tokio::select! {
        // The call goes first, so that it withdraws an open question before it is dropped.
        biased;
        (step, ()) = futures::future::join(running, relaying), if !context.ct.is_cancelled() => step,
        () = context.ct.cancelled() => Err(cancelled()),
    }
}

/// Declares only what is passed on: elicitation, sampling and roots, but no extension such as tasks.
fn relayed(mut capabilities: ClientCapabilities) -> ClientCapabilities {
    (capabilities.extensions, capabilities.experimental) = (None, None);
    capabilities.extra.clear();
    capabilities
}

/// Puts an input request to a host from before 2026-07-28, which expects it as a request of ours.
async fn ask(context: &RequestContext<RoleServer>, request: InputRequest) -> Result<Value> {
    let declared = context.client_capabilities().unwrap_or_default();
    let request = match request {
        InputRequest::Elicitation(form) if declared.elicitation.is_some() => ServerRequest::ElicitRequest(form),
        InputRequest::CreateMessage(prompt) if declared.sampling.is_some() => {
            ServerRequest::CreateMessageRequest(prompt)
        }
        InputRequest::ListRoots(roots) if declared.roots.is_some() => ServerRequest::ListRootsRequest(roots),
        _ => return Err(Code::Upstream.because("the server asks for a kind of input that this host cannot give")),
    };
    let unanswered = |error| Code::InvalidRequest.because(format!("the call needs an answer from the host: {error}"));
    let sending = context.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
    let mut question = sending.await.map_err(unanswered)?;
    match context.ct.run_until_cancelled(&mut question.rx).await {
        Some(Ok(answer)) => answer.map(|answer| json!(answer)).map_err(unanswered),
        _ => {
            tokio::spawn(question.cancel(None));
            Err(cancelled())
        }
    }
}

fn cancelled() -> Error {
    Code::InvalidRequest.because("the host cancelled the call")
}
