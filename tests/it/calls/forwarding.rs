//! A call is checked, decided and sent at most once.

use std::io::Write;

use serde_json::{Map, Value, json};
use toolscout::{CallOutcome, CallRequest, Caller, Engine, Settings};

use super::{configure, serve};
use crate::support::mock::{HANDSHAKE, Mock, STATELESS};
use crate::support::{ADMIN_KEY, Sandbox, names, tool, wait_for, wait_until};

fn with_schema(name: &str, schema: Value) -> Value {
    json!({"name": name, "inputSchema": schema})
}

#[test]
fn a_rest_host_can_pass_on_whatever_its_model_calls() {
    let (mock, sandbox) = (Mock::start(STATELESS, &["get_weather", "ask", "fail"]), Sandbox::new());
    let service = serve(&sandbox, &mock, "");
    let call = |name, arguments| service.post("/v1/call", json!({"name": name, "arguments": arguments}));

    assert_eq!(
        names(&call("search_tools", json!({"query": "get weather"})).ok()["structuredContent"]),
        ["m__get_weather"]
    );
    let echo = json!({"content": [{"type": "text", "text": r#"{"b":1,"a":[null]}"#}]});
    assert_eq!(call("m__get_weather", json!({"b": 1, "a": [null]})).ok(), echo);
    assert_eq!(call("m__ask", json!({"b": 1, "a": [null]})).ok(), echo);
    assert!(call("m__fail", json!({})).error(502, "upstream").contains("the mock says no"));
    call("m__nothing", json!({})).error(404, "unknown_tool");
    assert!(call("m__ask", json!([1])).error(400, "invalid_request").contains("arguments"));
    assert!(
        service.post("/v1/call", json!({"name": "m__ask", "args": {}})).error(400, "invalid_request").contains("args")
    );

    service.put("/v1/servers/listed", json!({"tools": [tool("echo", "")]})).ok();
    assert!(call("listed__echo", json!({})).error(400, "unknown_server").contains("a command or a URL"));
}

#[test]
fn arguments_that_do_not_fit_are_refused_with_what_to_change() {
    let schema = json!({
        "type": "object",
        "properties": {"title": {"type": "string"}, "part": {"$ref": "#"}, "rows": {"type": "array", "items": {"$ref": "#/$defs/size"}}},
        "$defs": {"size": {"enum": ["small", "large"]}},
        "required": ["title"],
        "additionalProperties": false,
    });
    let mock = Mock::start(HANDSHAKE, &[]).with(|state| state.tools = vec![with_schema("make", schema)]);
    let sandbox = Sandbox::new();
    let service = serve(&sandbox, &mock, "");
    let call = |arguments| service.post("/v1/call", json!({"name": "m__make", "arguments": arguments}));

    let message = call(json!({"rows": ["small", "hunter2"], "titel": "x"})).error(400, "invalid_arguments");
    for part in ["\"title\" is a required", "arguments/rows/1", "\"small\" or \"large\"", "titel", "The schema is {"] {
        assert!(message.contains(part) && !message.contains("hunter2"), "{message}");
    }
    assert!(call(json!({"rows": vec![0; 100_000]})).error(400, "invalid_arguments").len() < 8 << 10);
    assert!(mock.received("tools/call").is_empty());
    call(json!({"title": "x", "rows": ["large"]})).ok();

    mock.set_tools(vec![with_schema("make", json!({"type": "object", "required": ["colour"]}))]);
    wait_until("the new schema to count", || call(json!({"title": "x"})).status == 400);
}

#[test]
fn a_schema_that_cannot_be_used_is_left_to_its_server_and_nothing_is_fetched() {
    let elsewhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let remote = json!({"$ref": format!("http://{}/schema.json", elsewhere.local_addr().unwrap())});
    let chain = |links: usize, branches: usize| {
        let link = |next| json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{next}")}); branches]});
        let mut definitions: Map<_, _> = (0..links).map(|place| (place.to_string(), link(place + 1))).collect();
        definitions.insert(links.to_string(), json!({"type": "string"}));
        json!({"properties": {"a": link(0)}, "$defs": definitions})
    };
    let schemas = [
        ("remote", json!({"properties": {"a": remote}})),
        ("invalid", json!({"properties": {"a": {"type": "int", "required": true}}})),
        ("endless", json!({"allOf": [{"$ref": "#"}]})),
        ("long", chain(15_000, 1)),
        ("doubling", chain(35, 2)),
    ];
    let tools = schemas.iter().map(|(name, schema)| with_schema(name, schema.clone())).collect();
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &[]).with(|state| state.tools = tools), Sandbox::new());
    let service = serve(&sandbox, &mock, "");
    for (name, _) in schemas {
        service.post("/v1/call", json!({"name": format!("m__{name}"), "arguments": {"a": 1}})).ok();
    }
    assert!(!service.log().contains("too long"), "{}", service.log());
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}

#[test]
fn a_call_is_not_sent_again_after_a_crash_and_is_cancelled_when_its_caller_leaves() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["crash", "hang", "echo"]), Sandbox::new());
    let service = serve(&sandbox, &mock, "");
    assert!(service.post("/v1/call", json!({"name": "m__crash"})).error(502, "upstream").contains("may have run"));
    service.post("/v1/call", json!({"name": "m__echo"})).ok();
    assert_eq!(mock.received("tools/call").len(), 2);

    let (host, body) = (service.url.trim_start_matches("http://"), json!({"name": "m__hang"}).to_string());
    let mut connection = std::net::TcpStream::connect(host).unwrap();
    let headers = format!("host: {host}\r\nauthorization: Bearer {ADMIN_KEY}\r\ncontent-length: {}", body.len());
    write!(connection, "POST /v1/call HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
    let hanging = wait_for("the call", || mock.received("tools/call").get(2).cloned());
    drop(connection);
    let cancellation = wait_for("the cancellation", || mock.received("notifications/cancelled").pop());
    assert_eq!(cancellation["params"]["requestId"], hanging["id"]);
}

#[test]
fn the_strictest_rule_wins_and_edits_apply_at_once() {
    let (mock, sandbox) =
        (Mock::start(HANDSHAKE, &["delete_a", "delete_b", "delete_c", "send", "echo"]), Sandbox::new());
    let rules = "[calls]\nallow = [{ tool = 'delete_*' }]\nconfirm = [{ tool = ['delete_b', 'send'] }]\n\
                 deny = [{ server = 'm', tool = 'delete_c' }]";
    let service = serve(&sandbox, &mock, rules);
    let call = |tool| service.post("/v1/call", json!({"name": format!("m__{tool}")}));
    call("delete_a").ok();
    call("echo").ok();
    call("delete_b").error(403, "confirmation_required");
    call("send").error(403, "confirmation_required");
    call("delete_c").error(403, "forbidden");
    assert_eq!(mock.received("tools/call").len(), 2);

    configure(&sandbox, json!({"m": mock.stdio()}), "[calls]\ndeny = [{}]");
    wait_until("the new rule to count", || call("echo").status == 403);
}

#[test]
fn the_library_calls_without_an_async_runtime_of_its_own() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["delete_file"]), Sandbox::new());
    let mut settings = Settings::default();
    settings.model.name = Some("none".into());
    settings.files.configs =
        vec![sandbox.write("mcp.json", json!({"mcpServers": {"m": mock.http()}}).to_string()).into()];
    let engine = Engine::open(settings).unwrap();
    engine.wait_until_current(|_, _| {}).unwrap();
    let (caller, request) = (Caller::local(None), CallRequest::new("m__delete_file", Map::new()));
    let call = |request| futures::executor::block_on(engine.call(&caller, request)).unwrap();

    let CallOutcome::NeedsConfirmation(question) = call(request.clone()) else { panic!("it ran unconfirmed") };
    let CallOutcome::Done(result) = call(CallRequest { confirmation: Some(question.token), ..request }) else {
        panic!("it asked twice")
    };
    assert_eq!(result["content"][0]["text"], "{}");
}
