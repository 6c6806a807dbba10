//! Calls reach their server once, with results, progress and cancellation intact.

use serde_json::json;

use super::host::{ERAS, Host, refusal, text, through_gateway};
use crate::calls::{configure, read_only};
use crate::support::mock::{HANDSHAKE, Mock, STATELESS};
use crate::support::{Sandbox, names, wait_for};

#[test]
fn a_host_of_either_era_searches_and_calls_servers_of_either_era() {
    for revision in ERAS {
        let (old, new) = (Mock::start(HANDSHAKE, &["forecast_weather"]), Mock::start(STATELESS, &["translate_text"]));
        let sandbox = Sandbox::new();
        let files = configure(&sandbox, json!({"old": old.stdio(), "new": new.http()}), "");
        let mut host = Host::start(&sandbox, revision, &["--config", &files]);
        for (query, name) in
            [("forecast the weather", "old__forecast_weather"), ("translate text", "new__translate_text")]
        {
            let found = host.search(query);
            assert_eq!(names(&found)[0], name);
            assert_eq!(found["tools"][0]["inputSchema"]["type"], "object");
            let runner = found["tools"][0]["call_with"].as_str().unwrap();
            let result = host.call(runner, json!({"name": name, "arguments": {"city": "東京"}}));
            assert_eq!(text(&result), r#"{"city":"東京"}"#);
            assert_eq!(result["resultType"].is_string(), revision == STATELESS);
        }
        assert_eq!((old.received("tools/call").len(), new.received("tools/call").len()), (1, 1));
    }
}

#[test]
fn progress_comes_before_the_result_and_a_cancellation_reaches_the_server() {
    for revision in ERAS {
        let (mock, sandbox) = (Mock::start(HANDSHAKE, &["progress", "hang"]), Sandbox::new());
        let mut host =
            Host::start(&sandbox, revision, &["--config", &configure(&sandbox, json!({"m": mock.stdio()}), "")]);

        let mut params = through_gateway("m__progress", json!({}));
        params["_meta"] = json!({"progressToken": "mine", "traceparent": "00-1-2-01"});
        text(&host.request("tools/call", params)["result"]);
        let reports =
            host.heard.iter().map(|message| &message["params"]).filter(|report| report["progressToken"] == "mine");
        assert_eq!(reports.map(|report| report["progress"].as_f64().unwrap()).collect::<Vec<_>>(), [1.0, 2.0, 3.0]);
        assert_eq!(mock.received("tools/call")[0]["params"]["_meta"]["traceparent"], "00-1-2-01");

        let id = host.send("tools/call", through_gateway("m__hang", json!({})));
        let hanging = wait_for("the call", || mock.received("tools/call").get(1).cloned());
        host.notify("cancelled", json!({"requestId": id}));
        let cancellation = wait_for("the cancellation", || mock.received("notifications/cancelled").pop());
        assert_eq!(cancellation["params"]["requestId"], hanging["id"]);
    }
}

#[test]
fn a_server_that_wants_another_round_gets_it_from_either_era() {
    let (mock, sandbox) = (Mock::start(STATELESS, &["ask"]), Sandbox::new());
    let files = configure(&sandbox, json!({"m": mock.http()}), "");
    let mut params = through_gateway("m__ask", json!({"n": 1}));

    let mut old = Host::start(&sandbox, HANDSHAKE, &["--config", &files]);
    assert_eq!(text(&old.request("tools/call", params.clone())["result"]), r#"{"n":1}"#);

    let mut new = Host::start(&sandbox, STATELESS, &["--config", &files]);
    let first = new.request("tools/call", params.clone());
    assert_eq!(first["result"], json!({"resultType": "input_required", "requestState": "round 1"}));
    params["requestState"] = "round 1".into();
    assert_eq!(text(&new.request("tools/call", params)["result"]), r#"{"n":1}"#);
    assert_eq!(mock.received("tools/call").len(), 4);
}

#[test]
fn call_read_tool_runs_only_what_a_trusted_server_calls_read_only() {
    let mock = Mock::start(HANDSHAKE, &["get_plain"]).with(|state| {
        state.tools.extend([read_only("get_report"), read_only("delete_report")]);
    });
    let sandbox = Sandbox::new();
    let servers = json!({"trusted": mock.http(), "other": mock.http()});
    let files = configure(&sandbox, servers, "[policy]\ntrusted_servers = ['trusted']");
    let mut host = Host::start(&sandbox, STATELESS, &["--config", &files]);

    let found = host.search("get report");
    let runner =
        |name| &found["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap()["call_with"];
    assert_eq!([runner("trusted__get_report"), runner("other__get_report")], ["call_read_tool", "call_tool"]);
    for name in ["other__get_report", "trusted__get_plain", "trusted__delete_report"] {
        assert!(refusal(&host.call("call_read_tool", json!({"name": name})), "forbidden").contains("with call_tool"));
    }
    assert!(mock.received("tools/call").is_empty());
    assert_eq!(text(&host.call("call_read_tool", json!({"name": "trusted__get_report"}))), "{}");
}

#[test]
fn mistakes_come_back_where_the_model_reads_them() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["echo", "fail"]), Sandbox::new());
    let mut host = Host::start(&sandbox, HANDSHAKE, &["--config", &configure(&sandbox, json!({"m": mock.http()}), "")]);
    for (tool, arguments, code, hint) in [
        ("search_tools", json!({}), "invalid_arguments", "`query`"),
        ("search_tools", json!({"query": " "}), "invalid_arguments", "`query`"),
        ("search_tools", json!({"query": "echo", "k": 0}), "invalid_request", "`k`"),
        ("call_tool", json!({"name": "m__echo", "text": "hi"}), "invalid_arguments", "`arguments`"),
        ("call_tool", json!({"name": "m__echo", "arguments": "{}"}), "invalid_arguments", "arguments: invalid type"),
        ("call_tool", json!({"name": "echo"}), "unknown_tool", "such as m__echo"),
        ("call_tool", json!({"name": "call_tool"}), "unknown_tool", "search"),
    ] {
        let result = host.call(tool, arguments);
        assert!(refusal(&result, code).contains(hint), "{result}");
    }
    assert_eq!(host.request("tools/call", json!({"name": "m__echo"}))["error"]["code"], -32602);
    assert!(mock.received("tools/call").is_empty());
    assert!(host.search("zzqx")["note"].is_string());

    let failed = host.request("tools/call", through_gateway("m__fail", json!({})));
    assert_eq!(failed["error"], json!({"code": -32602, "message": "the mock says no"}));
}
