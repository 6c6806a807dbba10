//! The fields of a request, and its limits.

use super::*;
use crate::support::mock::{Fault, Mock, STATELESS};
use crate::support::{names, wait_for};

#[test]
fn bad_requests_are_refused_by_name() {
    let (service, _sandbox) = start("");
    let with_query = |field: &str, value: Value| json!({"query": "weather", field: value});
    for (request, status, code, cause) in [
        (json!({}), 400, "invalid_request", "`query`"),
        (json!({"query": " ", "messages": []}), 400, "invalid_request", "`messages`"),
        (with_query("top_k", json!(3)), 400, "invalid_request", "top_k"),
        (with_query("k", json!(0)), 400, "invalid_request", "`k`"),
        (with_query("k", json!(129)), 400, "invalid_request", "128"),
        (with_query("min_score", json!(1.5)), 400, "invalid_request", "`min_score`"),
        (with_query("format", json!("openai")), 400, "invalid_request", "openai-chat"),
        (with_query("queries", json!(["a", ""])), 400, "invalid_request", "queries[1]"),
        (with_query("queries", json!(vec!["a"; 33])), 400, "invalid_request", "32"),
        (with_query("previous", json!(vec!["a"; 513])), 400, "invalid_request", "512"),
        (with_query("messages", json!([{"role": "user"}, {"role": "usr"}])), 400, "invalid_request", "messages[1]"),
        (with_query("messages", json!([{"role": "user", "content": 3}])), 400, "invalid_request", "`content`"),
        (with_query("search_call_id", json!("call_1")), 400, "invalid_request", "`format`"),
        (with_query("servers", json!([])), 400, "invalid_request", "`servers`"),
        (with_query("servers", json!(["wether"])), 400, "unknown_server", "wether"),
        (with_query("profile", json!("nobody")), 400, "unknown_profile", "nobody"),
        (with_query("intent", json!("read:nothing")), 400, "unknown_intent", "read:nothing"),
        (json!({"query": "a".repeat(65 << 10)}), 413, "too_large", "64 KiB"),
    ] {
        let message = service.post("/v1/select", request).error(status, code);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_clear_request_gets_few_tools_and_small_talk_none() {
    let (service, _sandbox) = start("");
    let answer = service.select(json!({"query": "What is the weather forecast for Oslo?"}));
    assert_eq!(names(&answer)[0], FORECAST);
    assert!(names(&answer).len() <= 4, "{:?}", names(&answer));
    assert_eq!(answer["degraded"], json!([]));
    assert_eq!(names(&service.select(json!({"query": "haha, that was a good joke"}))), [""; 0]);
    assert_eq!(names(&service.select(json!({"query": "haha, that was a good joke", "min_score": 0}))).len(), 8);
}

#[test]
fn each_of_several_queries_is_covered() {
    let (service, _sandbox) = start("");
    let answer = service.select(json!({"queries": ["delete a file", "will it snow?", "refund the payment"], "k": 3}));
    let mut found = names(&answer);
    found.sort_unstable();
    assert_eq!(found, [DELETE, REFUND, FORECAST]);
}

#[test]
fn filters_narrow_and_never_widen() {
    let (service, _sandbox) = start(GUEST);
    let all = |mut request: Value| {
        request["query"] = "delete a file".into();
        request["min_score"] = 0.into();
        let mut found: Vec<_> = names(&service.select(request)).into_iter().map(String::from).collect();
        found.sort();
        found
    };
    assert_eq!(all(json!({"servers": ["files"], "read_only": true})), [READ, "files__search"]);
    assert_eq!(all(json!({"servers": ["files"], "profile": "guest"})), [READ]);
    let hidden = json!({"query": "refund", "servers": ["pay"], "profile": "guest"});
    service.post("/v1/select", hidden).error(400, "unknown_server");
}

#[test]
fn the_budget_holds_and_what_did_not_fit_is_named() {
    let (service, _sandbox) = start("");
    let request = |max_tokens: u64| json!({"query": "weather forecast", "min_score": 0, "max_tokens": max_tokens});
    for max_tokens in [0, 30, 70, 200] {
        let answer = service.select(request(max_tokens));
        let sum: u64 = answer["tools"].as_array().unwrap().iter().map(|tool| tool["tokens"].as_u64().unwrap()).sum();
        assert!(sum <= max_tokens && answer["tokens"]["selected"] == sum, "{answer}");
        assert_eq!(names(&answer).contains(&FORECAST), max_tokens >= 70);
        assert_eq!(answer["did_not_fit"][0]["name"] == FORECAST, max_tokens < 70);
    }
}

#[test]
fn pinned_tools_and_the_fallback_come_on_top_of_k() {
    let (service, _sandbox) = start(&format!("pinned = [\"{SEND}\", \"gone__tool\"]\n{GUEST}"));
    let with = |field: &str, value: Value| service.select(json!({"query": "weather forecast", "k": 1, field: value}));
    let answer = with("fallback", json!(true));
    assert_eq!(names(&answer), [FORECAST, SEND, "search_tools"]);
    assert_eq!(offered(&answer, SEND)["reason"], "pinned");
    assert_eq!(offered(&answer, "search_tools")["definition"]["inputSchema"]["required"], json!(["query"]));
    for (field, value) in [("skip_pinned", json!(true)), ("read_only", json!(true)), ("profile", json!("guest"))] {
        assert_eq!(names(&with(field, value)), [FORECAST], "{field}");
    }
}

#[test]
fn why_not_names_the_step_that_decided() {
    let (service, _sandbox) = start(GUEST);
    let ask = |name: &str, mut request: Value| {
        request["query"] = "weather forecast".into();
        request["why_not"] = name.into();
        service.post("/v1/select", request)
    };
    for (name, request, verdict) in [
        ("get_forecast", json!({}), "offered"),
        (REFUND, json!({}), "low_score"),
        (REFUND, json!({"k": 1, "min_score": 0}), "outranked"),
        (REFUND, json!({"read_only": true}), "filtered"),
        (FORECAST, json!({"intent": "all:pay"}), "filtered"),
        (FORECAST, json!({"max_tokens": 5}), "did_not_fit"),
    ] {
        assert_eq!(ask(name, request).ok()["why_not"]["verdict"], verdict);
    }
    assert!(ask("search", json!({})).error(400, "invalid_request").contains("files__search, mail__search"));
    let hidden = ask(REFUND, json!({"profile": "guest"})).error(404, "unknown_tool");
    assert_eq!(
        hidden.replace(REFUND, "no__tool"),
        ask("no__tool", json!({"profile": "guest"})).error(404, "unknown_tool")
    );
}

#[test]
fn degraded_names_a_missing_model_and_stale_servers_in_the_answer() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(STATELESS, &["alpha"]));
    let config = sandbox.write("mcp.json", json!({"mcpServers": {"flaky": mock.http()}}).to_string());
    let service = sandbox.serve(&["--catalog", &catalog(&sandbox), "--config", &config, "--model", "none"]);
    service.wait_for_tools(TOOLS + 1);
    let degraded = |query: &str, mode: &str| service.select(json!({"query": query, "mode": mode}))["degraded"].clone();
    assert!(degraded("alpha", "hybrid")[0].as_str().unwrap().starts_with("no_model: "));

    mock.state().fault = Fault::Fail("out of order".into());
    mock.drop_streams();
    let cause = wait_for("the server to be stale", || degraded("alpha", "lexical")[0].as_str().map(String::from));
    assert!(cause.starts_with("stale_server: \"flaky\""), "{cause}");
    assert_eq!(degraded("forecast", "lexical"), json!([]));
}

#[test]
fn degraded_names_a_model_that_failed_to_load() {
    let sandbox = Sandbox::new();
    sandbox.write("model/config.json", "{}");
    let service = serve(&sandbox, "", &["--model", sandbox.path("model").to_str().unwrap()]);
    let answer = service.select(json!({"query": "weather forecast"}));
    assert_eq!(names(&answer)[0], FORECAST);
    assert!(answer["degraded"][0].as_str().unwrap().starts_with("model_failed: "), "{answer}");
}

#[test]
fn a_server_without_tools_yet_is_known_and_named_as_missing() {
    let sandbox = Sandbox::new();
    let config = sandbox.write("mcp.json", json!({"mcpServers": {"dead": {"command": "./absent"}}}).to_string());
    let service = serve(&sandbox, GUEST, &["--config", &config]);
    let ask = |field: &str, value: Value| service.post("/v1/select", json!({"query": "weather", field: value}));
    for answer in [ask("read_only", Value::Null).ok(), ask("servers", json!(["dead"])).ok()] {
        assert!(answer["degraded"][0].as_str().unwrap().starts_with("servers_missing: "), "{answer}");
    }
    assert_eq!(ask("servers", json!(["weather"])).ok()["degraded"], json!([]));
    assert_eq!(ask("profile", json!("guest")).ok()["degraded"], json!([]));
    assert!(sandbox.run(&["search", "weather", "--config", &config]).stderr.contains("toolscout doctor"));
}
