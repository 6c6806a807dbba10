//! The HTTP requests under rmcp's Streamable HTTP transport.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::StreamExt;
use http::header::ACCEPT;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use reqwest::Response;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorData, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::common::http_header::{HEADER_LAST_EVENT_ID, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse as Answer,
};
use serde::Deserialize;
use sse_stream::Sse;

use super::endpoint::{self, EVENT_STREAM, Endpoint, Events};
use super::wire::Session;
use super::{Cause, Failure, message};

const CONCURRENT_REQUESTS: usize = 256;
const LONGEST_RECONNECT_DELAY: Duration = Duration::from_secs(30);

type Outcome<T> = Result<T, StreamableHttpError<Failure>>;
type Headers = HashMap<HeaderName, HeaderValue>;

impl From<Failure> for StreamableHttpError<Failure> {
    fn from(failure: Failure) -> Self {
        Self::Client(failure)
    }
}

#[derive(Clone)]
pub(crate) struct Streamable {
    endpoint: Arc<Endpoint>,
    session: Arc<Session>,
}

impl Streamable {
    pub fn transport(endpoint: Arc<Endpoint>, session: Arc<Session>) -> StreamableHttpClientTransport<Self> {
        let mut backoff = ExponentialBackoff::default();
        backoff.max_delay = Some(LONGEST_RECONNECT_DELAY);
        // rmcp is not told the URL, which may hold a secret.
        let mut config = StreamableHttpClientTransportConfig::default();
        config.retry_config = Arc::new(backoff);
        config.max_concurrent_requests = CONCURRENT_REQUESTS;
        StreamableHttpClientTransport::with_client(Self { endpoint, session }, config)
    }

    /// rmcp's worker does not notice during the handshake that we have given up, and would hold the socket for ever.
    async fn while_open<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        self.session.closed.run_until_cancelled(work).await.ok_or_else(Failure::closed)
    }

    async fn send(
        &self,
        method: Method,
        session_id: Option<Arc<str>>,
        headers: Headers,
        body: Option<&ClientJsonRpcMessage>,
    ) -> Outcome<Response> {
        let accepted = if method == Method::GET { EVENT_STREAM } else { "application/json, text/event-stream" };
        let own_headers = headers.into_iter().chain([(ACCEPT, HeaderValue::from_static(accepted))]);
        let mut request = self.endpoint.request(method, &self.endpoint.url).headers(own_headers.collect());
        if let Some(id) = &session_id {
            request = request.header(HEADER_SESSION_ID, &**id);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        match self.endpoint.send(request).await? {
            response if response.status() == StatusCode::NOT_FOUND && session_id.is_some() => {
                Err(StreamableHttpError::SessionExpired)
            }
            response => Ok(response),
        }
    }
}

impl StreamableHttpClient for Streamable {
    type Error = Failure;

    async fn post_message(
        &self,
        _uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session_id: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Outcome<Answer> {
        #[derive(Deserialize)]
        struct Refusal {
            error: ErrorData,
        }

        let response = self.while_open(self.send(Method::POST, session_id, headers, Some(&message))).await??;
        let status = response.status();
        let request = match message {
            JsonRpcMessage::Request(request) if status != StatusCode::ACCEPTED => request,
            _ if status.is_success() => return Ok(Answer::Accepted),
            _ => return Err(endpoint::bad_status(status).into()),
        };
        let session_id = response.headers().get(HEADER_SESSION_ID).and_then(|id| id.to_str().ok()).map(str::to_owned);
        if status.is_success() && endpoint::is_event_stream(&response) {
            return Ok(Answer::Sse(endpoint::events(response, self.session.clone()), session_id));
        }
        let body = self.while_open(endpoint::read_body(response)).await??;
        // Middleware that refuses a request cannot echo its id.
        if let Ok(Refusal { error }) = serde_json::from_slice(&body) {
            if status.is_client_error() && matches!(request.request, ClientRequest::InitializeRequest(_)) {
                return Err(Cause::Refused.because(format!("HTTP {status}: {}", error.message)).into());
            }
            return Ok(Answer::Json(JsonRpcMessage::error(error, Some(request.id)), None));
        }
        if !status.is_success() {
            return Err(endpoint::bad_status(status).into());
        }
        let messages = message::prepare(&String::from_utf8_lossy(&body));
        if let [_, _, ..] = messages[..] {
            let events = messages.into_iter().map(|data| Ok(Sse::default().data(data)));
            return Ok(Answer::Sse(futures::stream::iter(events).boxed(), session_id));
        }
        match messages.first().and_then(|text| serde_json::from_str(text).ok()) {
            Some(message) => Ok(Answer::Json(message, session_id)),
            None => Err(Cause::Other
                .because("the answer is not JSON-RPC; check that `url` is the server's MCP endpoint")
                .into()),
        }
    }

    async fn get_stream(
        &self,
        _uri: Arc<str>,
        session_id: Option<Arc<str>>,
        last_event_id: Option<String>,
        _token: Option<String>,
        mut headers: Headers,
    ) -> Outcome<Events> {
        if let (Ok(name), Some(Ok(id))) =
            (HeaderName::try_from(HEADER_LAST_EVENT_ID), last_event_id.map(HeaderValue::try_from))
        {
            headers.insert(name, id);
        }
        let response = self.while_open(self.send(Method::GET, session_id, headers, None)).await??;
        if response.status().is_server_error() {
            return Err(endpoint::bad_status(response.status()).into());
        }
        if !(response.status().is_success() && endpoint::is_event_stream(&response)) {
            return Err(StreamableHttpError::ServerDoesNotSupportSse);
        }
        let open = OpenStream::new(self.session.clone());
        Ok(endpoint::events(response, self.session.clone())
            .inspect(move |_| {
                let _held = &open;
            })
            .boxed())
    }

    async fn delete_session(
        &self,
        _uri: Arc<str>,
        session_id: Arc<str>,
        _token: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.send(Method::DELETE, Some(session_id), headers, None).await.map(drop)
    }
}

/// Counts a GET stream while it lives. Its opening is a reason to list, since missed changes are not
/// replayed, and so is its end, which is the first sign of a server that went down.
struct OpenStream(Arc<Session>);

impl OpenStream {
    fn new(session: Arc<Session>) -> Self {
        session.open_streams.fetch_add(1, Ordering::Relaxed);
        session.signals.note_change();
        Self(session)
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.open_streams.fetch_sub(1, Ordering::Relaxed);
        self.0.signals.note_change();
    }
}
