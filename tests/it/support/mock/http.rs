//! The mock over Streamable HTTP at `/mcp`, and over HTTP+SSE at `/sse`.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Extension, Json, Router};
use futures::stream::{self, Stream, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::protocol::{self, HANG_UP, Replies};
use super::{Fault, Inner, oauth};

/// The way into each HTTP+SSE stream.
type Outboxes = Arc<Mutex<Vec<mpsc::UnboundedSender<Replies>>>>;

pub async fn serve(listener: TcpListener, inner: Arc<Inner>) {
    let routes = Router::new()
        .route("/mcp", post(answer).get(announce).delete(StatusCode::NO_CONTENT))
        .route("/sse", get(open_channel))
        .route("/inbox/{channel}", post(deliver))
        .route_layer(middleware::from_fn_with_state(inner.clone(), gate))
        .merge(oauth::routes())
        .layer(Extension(Outboxes::default()))
        .with_state(inner);
    axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), routes).await.unwrap();
}

async fn gate(State(inner): State<Arc<Inner>>, request: Request, next: Next) -> Response {
    let refusal = {
        let state = inner.state.lock();
        let session = request.headers().get("mcp-session-id");
        match &state.fault {
            Fault::Redirect(url) => Some(Redirect::temporary(url).into_response()),
            _ if session.is_some_and(|id| *id != state.session.to_string()) => {
                Some(StatusCode::NOT_FOUND.into_response())
            }
            _ => state.oauth.as_ref().and_then(|provider| provider.refusal(inner.http, request.headers())),
        }
    };
    match refusal {
        Some(refusal) => refusal,
        None => next.run(request).await,
    }
}

fn events(replies: impl Stream<Item = Value>) -> impl Stream<Item = Result<Event, Infallible>> {
    replies.take_while(|reply| ready(*reply != HANG_UP)).map(|reply| Ok(Event::default().data(reply.to_string())))
}

async fn answer(State(inner): State<Arc<Inner>>, headers: HeaderMap, Json(mut request): Json<Value>) -> Response {
    request["headers"] = headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
    let mut replies = protocol::replies(&inner, request.clone());
    match request["method"].as_str().unwrap_or_default() {
        _ if request["id"].is_null() => StatusCode::ACCEPTED.into_response(),
        "tools/call" | "subscriptions/listen" => Sse::new(events(replies)).into_response(),
        "initialize" => {
            let session = inner.state.lock().session.to_string();
            ([("mcp-session-id", session)], Json(replies.next().await)).into_response()
        }
        _ => Json(replies.next().await).into_response(),
    }
}

async fn announce(State(inner): State<Arc<Inner>>) -> Response {
    if inner.state.lock().refuses_stream {
        return StatusCode::METHOD_NOT_ALLOWED.into_response();
    }
    Sse::new(events(protocol::announcements(&inner, json!({})))).into_response()
}

async fn open_channel(State(inner): State<Arc<Inner>>, Extension(outboxes): Extension<Outboxes>) -> Response {
    let (outbox, replies) = mpsc::unbounded_channel();
    outbox.send(protocol::announcements(&inner, json!({})).chain(stream::iter([HANG_UP])).boxed()).unwrap();
    let mut outboxes = outboxes.lock();
    let inbox = Event::default().event("endpoint").data(format!("/inbox/{}", outboxes.len()));
    outboxes.push(outbox);
    Sse::new(stream::iter([Ok(inbox)]).chain(events(UnboundedReceiverStream::new(replies).flatten_unordered(None))))
        .into_response()
}

async fn deliver(
    State(inner): State<Arc<Inner>>,
    Extension(outboxes): Extension<Outboxes>,
    Path(channel): Path<usize>,
    Json(request): Json<Value>,
) -> StatusCode {
    let _ = outboxes.lock()[channel].send(protocol::replies(&inner, request));
    StatusCode::ACCEPTED
}
