//! Calling tools, over REST and over MCP.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Extension, Json, Router};
use parking_lot::Mutex;
use rmcp::model::ProtocolVersion;
use rmcp::transport::common::http_header::{HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::extract::Body;
use super::{Failure, Routes};
use crate::engine::{CallOutcome, CallRequest, Confirmation, Engine};
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::mcp::Front;
use crate::policy::Caller;

/// Sessions that one key may have open. Hosts of the stateless era need none.
const SESSIONS: usize = 4096;
/// How long a session lasts with no request and no open stream.
const SESSION_IDLE_TIME: Duration = Duration::from_secs(30 * 60);

pub fn routes() -> Routes {
    Routes::new().routes(routes!(call))
}

/// A refusal that a person can lift.
#[derive(Serialize, ToSchema)]
struct Unconfirmed {
    error: Error,
    /// Present when the code is `confirmation_required`.
    confirmation: Option<Confirmation>,
}

/// Runs a tool and gives MCP's result. Needs the call right.
///
/// Where a person must confirm, the answer is a 403 with `confirmation`. Show its `message`, and if
/// the person agrees, send the same call again with its `token`.
#[utoipa::path(post, path = "/v1/call", request_body = CallRequest, responses(
    (status = OK, body = Object), (status = FORBIDDEN, body = Unconfirmed), (status = "default", body = Failure)))]
async fn call(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Body(request): Body<CallRequest>,
) -> Result<Response> {
    Ok(match engine.call(&caller, request).await? {
        CallOutcome::Done(result) => Json(result).into_response(),
        CallOutcome::NeedsConfirmation(confirmation) => {
            // The token stays out of this message, which a host may hand to its model.
            let error = Code::ConfirmationRequired.because(
                "a person must confirm this call; show them `confirmation.message`, and if they agree, send the \
                 same call again with `confirmation.token` as `confirmation`",
            );
            (StatusCode::FORBIDDEN, Json(Unconfirmed { error, confirmation: Some(confirmation) })).into_response()
        }
    })
}

/// The route `/mcp`.
pub fn mcp_endpoint(engine: &Engine, stopping: &CancellationToken) -> Router<Engine> {
    // `access::protect` has checked Host and Origin.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_json_response(true)
        .with_max_request_body_bytes(limits::BODY_BYTES)
        .with_cancellation_token(stopping.child_token());
    let endpoint = Endpoint { front: Front::start(engine, stopping.clone()), config, sessions: Mutex::default() };
    Router::new().route("/mcp", any(mcp)).with_state(Arc::new(endpoint))
}

struct Endpoint {
    front: Front,
    config: StreamableHttpServerConfig,
    /// By caller, so that no key can read, answer or end another's session.
    sessions: Mutex<HashMap<String, Arc<LocalSessionManager>>>,
}

impl Endpoint {
    fn sessions_of(&self, caller: &Caller) -> Arc<LocalSessionManager> {
        let open = || {
            let mut sessions = LocalSessionManager::default();
            sessions.session_config.keep_alive = Some(SESSION_IDLE_TIME);
            Arc::new(sessions)
        };
        self.sessions.lock().entry(caller.identity()).or_insert_with(open).clone()
    }
}

async fn mcp(
    State(endpoint): State<Arc<Endpoint>>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<impl IntoResponse> {
    let (sessions, headers) = (endpoint.sessions_of(&caller), request.headers());
    let is_stateless = headers
        .get(HEADER_MCP_PROTOCOL_VERSION)
        .is_some_and(|version| version == ProtocolVersion::NO_INITIALIZE.as_str());
    if !is_stateless && !headers.contains_key(HEADER_SESSION_ID) && sessions.sessions.read().await.len() >= SESSIONS {
        return Err(Code::Overloaded.because(format!("{SESSIONS} MCP sessions are open; end some with DELETE /mcp")));
    }
    let config = endpoint.config.clone();
    let server = move || Ok(endpoint.front.server(caller.clone()));
    Ok(StreamableHttpService::new(server, sessions, config).handle(request).await)
}
