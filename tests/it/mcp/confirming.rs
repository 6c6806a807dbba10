//! A person confirms through the host, in either era.

use serde_json::{Value, json};

use super::host::{ERAS, Host, refusal, text, through_gateway};
use crate::calls::configure;
use crate::support::mock::{HANDSHAKE, Mock, STATELESS};
use crate::support::{ADMIN_KEY, Sandbox};

fn next_round(params: &Value, asked: &Value, action: Option<&str>) -> Value {
    let mut params = params.clone();
    params["requestState"] = asked["result"]["requestState"].clone();
    if let Some(action) = action {
        params["inputResponses"] = json!({"confirmation": {"action": action}});
    }
    params
}

#[test]
fn a_host_with_a_session_is_asked_by_elicitation() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["delete_file"]), Sandbox::new());
    let mut host = Host::start(&sandbox, HANDSHAKE, &["--config", &configure(&sandbox, json!({"m": mock.http()}), "")]);
    let mut answer = |reply: Value| {
        let question = host.request("tools/call", through_gateway("m__delete_file", json!({"path": "a\u{202e}txt"})));
        assert_eq!(question["method"], "elicitation/create");
        let message = question["params"]["message"].as_str().unwrap();
        assert!(message.contains("m__delete_file") && message.contains(r#""path": "a\u202etxt""#), "{message}");
        host.write(json!({"id": question["id"], "result": reply}));
        host.next()["result"].take()
    };
    for reply in [json!({"action": "decline"}), json!({"action": "cancel"})] {
        assert!(refusal(&answer(reply), "forbidden").contains("did not confirm"));
    }
    assert!(mock.received("tools/call").is_empty());
    text(&answer(json!({"action": "accept", "content": {}})));
    assert_eq!(mock.received("tools/call").len(), 1);

    let id = host.send("tools/call", through_gateway("m__delete_file", json!({})));
    let question = host.next();
    host.notify("cancelled", json!({"requestId": id}));
    host.wait_to_hear("cancelled");
    host.write(json!({"id": question["id"], "result": {"action": "accept"}}));
    host.hang_up();
    assert_eq!(mock.received("tools/call").len(), 1);
}

#[test]
fn a_stateless_host_is_asked_by_input_required_and_may_answer_in_another_process() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["delete_file"]), Sandbox::new());
    let files = configure(&sandbox, json!({"m": mock.http()}), "");
    let [mut host, mut other] = [(); 2].map(|()| Host::start(&sandbox, STATELESS, &["--config", &files]));
    let params = through_gateway("m__delete_file", json!({"path": "a"}));

    let asked = host.request("tools/call", params.clone());
    let message = asked["result"]["inputRequests"]["confirmation"]["params"]["message"].as_str().unwrap();
    assert!(message.contains(r#""path": "a""#), "{message}");
    let asked = host.request("tools/call", next_round(&params, &asked, None));
    assert_eq!(asked["result"]["resultType"], "input_required");
    refusal(&host.request("tools/call", next_round(&params, &asked, Some("decline")))["result"], "forbidden");
    refusal(&host.request("tools/call", next_round(&params, &asked, Some("accept")))["result"], "forbidden");

    let made_up = json!({"result": {"requestState": "round 1"}});
    let asked = host.request("tools/call", next_round(&params, &made_up, Some("accept")));
    assert_eq!(asked["result"]["resultType"], "input_required");
    assert!(mock.received("tools/call").is_empty());

    let accepted = next_round(&params, &asked, Some("accept"));
    assert_eq!(text(&other.request("tools/call", accepted.clone())["result"]), r#"{"path":"a"}"#);
    refusal(&host.request("tools/call", accepted)["result"], "forbidden");
    let [sent] = &mock.received("tools/call")[..] else { panic!("not one call") };
    assert!(sent["params"]["requestState"].is_null() && sent["params"]["inputResponses"].is_null(), "{sent}");
}

#[test]
fn one_confirmation_covers_the_rounds_of_a_server_and_none_can_be_replayed() {
    let (mock, sandbox) = (Mock::start(STATELESS, &["ask"]), Sandbox::new());
    let files = configure(&sandbox, json!({"m": mock.http()}), "[calls]\nconfirm = [{ tool = 'ask' }]");
    let mut host = Host::start(&sandbox, STATELESS, &["--config", &files]);
    let params = through_gateway("m__ask", json!({"n": 1}));

    let asked = host.request("tools/call", params.clone());
    let waiting = host.request("tools/call", next_round(&params, &asked, Some("accept")));
    assert!(waiting["result"]["resultType"] == "input_required" && waiting["result"]["inputRequests"].is_null());

    let swapped = next_round(&through_gateway("m__ask", json!({"n": 2})), &waiting, None);
    refusal(&host.request("tools/call", swapped)["result"], "forbidden");
    assert_eq!(text(&host.request("tools/call", next_round(&params, &waiting, None))["result"]), r#"{"n":1}"#);
    for earlier in [asked, waiting] {
        refusal(&host.request("tools/call", next_round(&params, &earlier, Some("accept")))["result"], "forbidden");
    }
    let states: Vec<_> =
        mock.received("tools/call").iter().map(|call| call["params"]["requestState"].clone()).collect();
    assert_eq!(states, [Value::Null, json!("round 1")]);
}

#[test]
fn the_question_of_another_toolscout_passes_through() {
    let (mock, far, near) = (Mock::start(HANDSHAKE, &["delete_file"]), Sandbox::new(), Sandbox::new());
    let service = far.serve(&["--config", &configure(&far, json!({"m": mock.http()}), "")]).with_tools(1);
    let entry =
        json!({"url": format!("{}/mcp", service.url), "headers": {"Authorization": format!("Bearer {ADMIN_KEY}")}});
    let files = configure(&near, json!({"far": entry}), "[calls]\nallow = [{ server = 'far' }]");
    let mut host = Host::start(&near, STATELESS, &["--config", &files]);
    let params = through_gateway("far__call_tool", json!({"name": "m__delete_file"}));

    let asked = host.request("tools/call", params.clone());
    assert!(asked["result"]["inputRequests"].to_string().contains("Run m__delete_file"), "{asked}");
    assert_eq!(text(&host.request("tools/call", next_round(&params, &asked, Some("accept")))["result"]), "{}");
}

#[test]
fn a_host_that_cannot_ask_is_told_the_remedy() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["delete_file"]), Sandbox::new());
    let files = configure(&sandbox, json!({"m": mock.http()}), "");
    for (revision, capabilities) in ERAS.into_iter().zip([json!({}), json!({"elicitation": {"url": {}}})]) {
        let mut host = Host::launch(&mut sandbox.command(&["mcp", "--config", &files]), revision, capabilities);
        let result = host.call("call_tool", json!({"name": "m__delete_file"}));
        assert!(refusal(&result, "confirmation_required").contains(r#"allow = [{ tool = "m__delete_file" }]"#));
    }
    assert!(mock.received("tools/call").is_empty());
}
