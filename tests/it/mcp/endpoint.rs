//! `/mcp` answers each request for the key that it carries.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::host::{greeting, refusal, text, through_gateway};
use crate::calls::{configure, key};
use crate::support::mock::{HANDSHAKE, Mock, STATELESS};
use crate::support::{Answer, Sandbox, Service, names};

fn post(service: &Service, method: &str, params: Value) -> RequestBuilder {
    let request = service.anonymous(Method::POST, "/mcp").header("accept", "application/json, text/event-stream");
    request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}

fn stateless_call(service: &Service, mut params: Value) -> RequestBuilder {
    params["_meta"] =
        json!({"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}});
    let name = params["name"].as_str().unwrap().to_owned();
    let request = post(service, "tools/call", params).header("mcp-protocol-version", STATELESS);
    request.header("mcp-method", "tools/call").header("mcp-name", name)
}

fn result(request: RequestBuilder) -> Value {
    Answer::of(request).ok()["result"].take()
}

#[test]
fn searching_and_calling_need_their_own_rights_and_no_key_goes_upstream() {
    let (mock, sandbox) = (Mock::start(STATELESS, &["echo"]), Sandbox::new());
    let service = sandbox.serve(&["--config", &configure(&sandbox, json!({"m": mock.http()}), "")]).with_tools(1);
    let search = || stateless_call(&service, json!({"name": "search_tools", "arguments": {"query": "echo"}}));
    let call = || stateless_call(&service, through_gateway("m__echo", json!({})));

    assert_eq!(names(&result(search())["structuredContent"]), ["m__echo"]);
    assert!(refusal(&result(call()), "unauthorized").contains("keys create"));

    let (reader, runner) = (key(&service, "reader", &["select"]), key(&service, "runner", &["call"]));
    refusal(&result(call().bearer_auth(&reader)), "forbidden");
    refusal(&result(search().bearer_auth(&runner)), "forbidden");
    assert_eq!(text(&result(call().bearer_auth(&runner))), "{}");
    let [sent] = &mock.received("tools/call")[..] else { panic!("not one call") };
    assert!(!sent.to_string().contains(&runner), "{sent}");
}

#[test]
fn a_session_serves_only_the_key_that_opened_it_and_only_until_that_is_revoked() {
    let sandbox = Sandbox::new();
    let service = sandbox.serve(&["--model", "none"]);
    let [first, second] = ["first", "second"].map(|name| key(&service, name, &["select", "call"]));
    let opened = Answer::of(post(&service, "initialize", greeting(HANDSHAKE, &json!({}))).bearer_auth(&first));
    let session = &opened.headers["mcp-session-id"];
    let list = |key: &str| {
        Answer::of(post(&service, "tools/list", json!({})).header("mcp-session-id", session).bearer_auth(key))
    };

    assert!(list(&first).ok().as_str().unwrap().contains("search_tools"));
    assert_eq!(list(&second).status, 404);
    service.delete("/v1/keys/first").ok();
    list(&first).error(401, "unauthorized");
}
