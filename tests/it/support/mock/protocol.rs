//! What the mock says, whatever the transport.

use std::future::ready;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use serde_json::{Value, json};
use tokio_stream::wrappers::BroadcastStream;

use super::{Event, Fault, Inner, STATELESS, State};

/// In a stream of replies, the sign to hang up.
pub const HANG_UP: Value = Value::Null;

pub type Replies = BoxStream<'static, Value>;

/// `list_changed` for each change from now on, until the streams are dropped.
pub fn announcements(inner: &Inner, params: Value) -> Replies {
    let events =
        BroadcastStream::new(inner.events.subscribe()).take_while(|event| ready(*event != Ok(Event::DropStreams)));
    events.map(move |_| notification("tools/list_changed", params.clone())).boxed()
}

fn notification(name: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{name}"), "params": params})
}

pub fn replies(inner: &Arc<Inner>, request: Value) -> Replies {
    let mut state = inner.state.lock();
    state.received.push(request.clone());
    let (id, params) = (request["id"].clone(), &request["params"]);
    let is_stateless = state.revision == STATELESS;
    let capabilities = json!({"tools": {"listChanged": state.announces}});
    let mut before = Vec::new();
    let outcome = match (request["method"].as_str().unwrap_or_default(), state.fault.clone()) {
        _ if id.is_null() => return stream::empty().boxed(),
        (_, Fault::Hang) => return stream::pending().boxed(),
        (_, Fault::Fail(message)) => Err((-32603, message)),
        ("server/discover", Fault::QuitOnProbe) => return stream::iter([HANG_UP]).boxed(),
        ("server/discover", _) if is_stateless => Ok(json!({
            "supportedVersions": [STATELESS],
            "capabilities": capabilities,
            "ttlMs": 0,
            "cacheScope": "private",
        })),
        ("initialize", _) if !is_stateless => Ok(json!({
            "protocolVersion": state.revision,
            "capabilities": capabilities,
            "serverInfo": {"name": "mock", "version": "1"},
            "instructions": "A server for tests",
        })),
        ("subscriptions/listen", _) if is_stateless => {
            let meta = json!({"io.modelcontextprotocol/subscriptionId": id});
            let granted = notification(
                "subscriptions/acknowledged",
                json!({"_meta": meta, "notifications": params["notifications"]}),
            );
            let ended = notification("cancelled", json!({"requestId": id}));
            return stream::iter([granted])
                .chain(announcements(inner, json!({"_meta": meta})))
                .chain(stream::iter([ended]))
                .boxed();
        }
        ("tools/list", _) => list(&mut state, params["cursor"].as_str()),
        ("tools/call", _) => match params["name"].as_str().unwrap() {
            "hang" => return stream::pending().boxed(),
            "crash" => return stream::iter([HANG_UP]).boxed(),
            "fail" => Err((-32602, "the mock says no".into())),
            "ask" if params["requestState"].is_null() => {
                Ok(json!({"resultType": "input_required", "requestState": "round 1"}))
            }
            name => {
                let step = |step| {
                    notification(
                        "progress",
                        json!({"progressToken": params["_meta"]["progressToken"], "progress": step}),
                    )
                };
                before.extend((1..=3).filter(|_| name == "progress").map(step));
                Ok(json!({"content": [{"type": "text", "text": params["arguments"].to_string()}]}))
            }
        },
        (_, Fault::IgnoreUnknown) => return stream::pending().boxed(),
        _ => Err((-32601, "no such method".into())),
    };
    let answer = match outcome {
        Ok(mut result) => {
            if is_stateless && result["resultType"].is_null() {
                result["resultType"] = "complete".into();
            }
            json!({"jsonrpc": "2.0", "id": id, "result": result})
        }
        Err((code, message)) => json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}),
    };
    let delay = state.delay;
    let answer = async move {
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        answer
    };
    stream::iter(before).chain(stream::once(answer)).boxed()
}

fn list(state: &mut State, cursor: Option<&str>) -> Result<Value, (i32, String)> {
    // The second page's cursor is the empty string, which is a real one.
    let page = cursor.map_or(0, |cursor| cursor.len() + 1);
    let size = state.page_size.unwrap_or(usize::MAX);
    let mut tools: Vec<_> = state.tools.iter().skip(page.saturating_mul(size)).take(size).cloned().collect();
    let mut next = ((page + 1).saturating_mul(size) < state.tools.len()).then(|| "+".repeat(page));
    match state.fault {
        Fault::Blink => (state.fault, tools) = (Fault::None, Vec::new()),
        Fault::EndlessCursors => next = Some("+".repeat(page)),
        Fault::RepeatCursor => next = Some("again".into()),
        Fault::RejectCursor if page > 1 => {
            state.fault = Fault::None;
            return Err((-32602, "bad cursor".into()));
        }
        _ => {}
    }
    Ok(json!({"tools": tools, "nextCursor": next, "ttlMs": state.ttl_ms, "cacheScope": "private"}))
}
