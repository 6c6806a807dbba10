//! Forwarding one `tools/call`.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResponse, CallToolResult, ClientCapabilities, ClientRequest,
    ErrorData, ProgressNotificationParam, ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{RoleClient, ServiceError};
use tokio::sync::{Notify, mpsc};

use super::{Cause, Connection, Failure};

/// `_meta` keys under this prefix describe one hop, and are not forwarded.
const PROTOCOL_PREFIX: &str = "io.modelcontextprotocol/";

/// What passes between a caller and a server beside the call itself.
#[derive(Default)]
pub struct Relay {
    /// What the caller can answer, which bounds what `input_required` may ask for.
    pub capabilities: ClientCapabilities,
    /// Gets the server's progress, in order and before the call returns. What does not fit is dropped.
    pub progress: Option<mpsc::Sender<ProgressNotificationParam>>,
}

/// Where the transport reports one call's progress.
pub struct Progress {
    caller: Option<mpsc::Sender<ProgressNotificationParam>>,
    heard: Notify,
}

impl Progress {
    pub fn report(&self, progress: ProgressNotificationParam) {
        self.heard.notify_one();
        if let Some(caller) = &self.caller {
            let _ = caller.try_send(progress);
        }
    }
}

/// Cancels its request at the server if dropped before the answer.
struct Unanswered(Option<RequestHandle<RoleClient>>);

impl Unanswered {
    async fn answer(mut self) -> Result<ServerResult, ServiceError> {
        let Some(request) = &mut self.0 else { return Err(ServiceError::TransportClosed) };
        let answer = (&mut request.rx).await;
        self.0 = None;
        answer.unwrap_or(Err(ServiceError::TransportClosed))
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(request.cancel(None));
        }
    }
}

impl Connection {
    /// The inner error is the server's own answer. `timeout` starts anew with each report of progress.
    pub(super) async fn call(
        &self,
        mut params: CallToolRequestParams,
        relay: Relay,
        timeout: Duration,
    ) -> Result<Result<CallToolResponse, ErrorData>, Failure> {
        self.has_called.store(true, Ordering::Relaxed);
        let mut meta = params.meta.take().unwrap_or_default();
        meta.retain(|key, _| !key.starts_with(PROTOCOL_PREFIX));
        if self.is_stateless() {
            meta.set_client_capabilities(relay.capabilities);
        }
        let progress = Arc::new(Progress { caller: relay.progress, heard: Notify::new() });
        let mut request = CallToolRequest::new(params);
        request.extensions.insert(Arc::downgrade(&progress));
        let options = PeerRequestOptions::no_options().with_meta(meta);
        let sent = self.peer().send_cancellable_request(ClientRequest::CallToolRequest(request), options).await?;

        let silence = async { while tokio::time::timeout(timeout, progress.heard.notified()).await.is_ok() {} };
        let answer = tokio::select! {
            biased;
            answer = Unanswered(Some(sent)).answer() => answer,
            () = silence => return Err(Failure::timeout(timeout)),
        };
        Ok(match answer {
            Ok(ServerResult::CallToolResult(result)) => Ok(CallToolResponse::Complete(result)),
            Ok(ServerResult::InputRequiredResult(result)) => Ok(CallToolResponse::InputRequired(result)),
            Ok(ServerResult::CreateTaskResult(result)) => Ok(CallToolResponse::Task(result)),
            Ok(ServerResult::EmptyResult(_) | ServerResult::TaskAckResult(_)) => {
                Ok(CallToolResponse::Complete(CallToolResult::default()))
            }
            Ok(_) => return Err(Cause::Other.because("the answer is not a valid tool result")),
            Err(ServiceError::McpError(error)) => Err(error),
            Err(error) => return Err(error.into()),
        })
    }
}
