//! The route `/mcp`, and each caller's sessions on it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::IntoResponse;
use axum::routing::any;
use axum::{Extension, Router};
use parking_lot::Mutex;
use rmcp::model::ProtocolVersion;
use rmcp::transport::common::http_header::{HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;

use crate::engine::Engine;
use crate::error::{Code, Result};
use crate::limits;
use crate::mcp::Front;
use crate::policy::Caller;

/// Sessions that one key may have open. Hosts of the stateless era need none.
const SESSIONS: usize = 4096;
/// How long a session lasts with no request and no open stream.
const SESSION_IDLE_TIME: Duration = Duration::from_secs(30 * 60);

pub fn routes(engine: &Engine, stopping: &CancellationToken) -> Router<Engine> {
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
