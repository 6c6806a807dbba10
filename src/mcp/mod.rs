//! toolscout as an MCP server, in both eras, whatever the transport.

mod host;
mod listing;

use std::sync::OnceLock;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorCode, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::call::{Step, gateway};
use crate::engine::Engine;
use crate::error::{Code, Error, Result};
use crate::policy::Caller;
use listing::ListWatch;

/// Hosts give up on a server that is slow to list. Those that listen hear of what arrives later.
const LIST_PATIENCE: Duration = Duration::from_secs(2);

/// What the hosts of one process share.
#[derive(Clone)]
pub struct Front {
    engine: Engine,
    warm: Shared<BoxFuture<'static, ()>>,
    /// Ends subscriptions.
    closing: CancellationToken,
}

/// The server as one host sees it.
pub struct Server {
    front: Front,
    /// Who connected. Over HTTP, each request brings its own caller, which counts instead.
    caller: Caller,
    /// Tells a host with a session when its list changes, for as long as the session lasts.
    announcer: OnceLock<AbortOnDropHandle<()>>,
}

impl Front {
    pub fn start(engine: &Engine, closing: CancellationToken) -> Self {
        let warming = engine.clone();
        let warm = engine.runtime().spawn(async move { warming.warm_up().await }).map(drop).boxed().shared();
        Self { engine: engine.clone(), warm, closing }
    }

    pub fn server(&self, caller: Caller) -> Server {
        Server { front: self.clone(), caller, announcer: OnceLock::new() }
    }
}

/// Serves one host on the standard streams, until its input ends or `stopping` is cancelled.
pub async fn serve_stdio(engine: Engine, caller: Caller, stopping: CancellationToken) -> Result<()> {
    let closing = stopping.child_token();
    let server = Front::start(&engine, closing.clone()).server(caller);
    let (input, output) = rmcp::transport::io::stdio_pipes();
    // Requests in flight at the end of the input get their answers, but subscriptions would only hold up the exit.
    let input = InspectReader::new(input, move |bytes: &[u8]| {
        if bytes.is_empty() {
            closing.cancel();
        }
    });
    let serving = async {
        match server.serve((input, output)).await {
            Ok(running) => Ok(running.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(Code::InvalidRequest.because(format!("the host did not open an MCP session: {error}"))),
        }
    };
    stopping.run_until_cancelled(serving).await.unwrap_or(Ok(()))
}

impl Server {
    fn caller<'a>(&'a self, context: &'a RequestContext<RoleServer>) -> Result<&'a Caller, ErrorData> {
        let Some(request) = context.extensions.get::<http::request::Parts>() else { return Ok(&self.caller) };
        request.extensions.get().ok_or_else(|| ErrorData::internal_error("the request has no caller", None))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(Implementation::new("toolscout", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("the list has only one page; send no cursor", None));
        }
        let _ = tokio::time::timeout(LIST_PATIENCE, self.front.warm.clone()).await;
        let tools = listing::tools(&self.front.engine, self.caller(&context)?).await;
        tools.map(ListToolsResult::with_all_items).map_err(protocol_error)
    }

    /// rmcp checks `Mcp-Param-*` headers against this schema. Only pinned tools can have them.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.front.engine.pinned_tool(&self.caller, name).ok().and_then(listing::typed)
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (engine, caller) = (&self.front.engine, self.caller(&context)?);
        self.front.warm.clone().await;
        // Hosts approve by the listed name, so every other tool is reached through a gateway tool.
        if !gateway::has_tool(&params.name) {
            engine.pinned_tool(caller, &params.name).map_err(protocol_error)?;
        }
        match host::call(engine, caller, params, &context).await {
            Ok(Step::Done(result)) => Ok(result.into()),
            Ok(Step::NeedsInput(input)) => Ok(input.into()),
            Ok(Step::NeedsConfirmation(confirmation)) => Ok(confirmation.into_input_required().into()),
            Ok(Step::Refused(error)) => Err(error),
            // As a result and not a protocol error, so that the model reads it.
            Err(error) => {
                let mut result = CallToolResult::error(vec![ContentBlock::text(error.message)]);
                result.meta.get_or_insert_default().insert("toolscout/code".into(), json!(error.code));
                Ok(result.into())
            }
        }
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut watch = ListWatch::start(&self.front, self.caller(subscription.request_context())?).await;
        let announcing = async {
            while watch.changed().await {
                let _ = subscription.sink().notify_tool_list_changed().await;
            }
        };
        subscription.request_context().ct.run_until_cancelled(announcing).await;
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (front, caller) = (self.front.clone(), self.caller.clone());
        let announcing = async move {
            let mut watch = ListWatch::start(&front, &caller).await;
            while watch.changed().await {
                let _ = context.peer.notify_tool_list_changed().await;
            }
        };
        self.announcer.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(announcing)));
    }
}

fn protocol_error(error: Error) -> ErrorData {
    let code = match error.code {
        Code::UnknownTool => ErrorCode::INVALID_PARAMS,
        Code::Unauthorized | Code::Forbidden | Code::UnknownProfile => ErrorCode::INVALID_REQUEST,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    ErrorData::new(code, error.message, Some(json!({"code": error.code})))
}
