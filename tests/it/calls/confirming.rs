//! A confirmation is good once, for one caller, those arguments and that definition.

use reqwest::Method;
use serde_json::{Value, json};

use super::{key, serve};
use crate::support::mock::{HANDSHAKE, Mock};
use crate::support::{Answer, Sandbox, Service, tool, wait_for, wait_until};

fn deletion() -> Value {
    json!({"name": "m__delete_file", "arguments": {"path": "a.txt", "force": true}, "user": "ada"})
}

/// The question that a deletion raises, and the call that confirms it.
fn ask(service: &Service) -> (Value, Value) {
    let answer = service.post("/v1/call", deletion());
    let (question, mut confirmed) = (answer.body["confirmation"].clone(), deletion());
    assert!(!answer.error(403, "confirmation_required").contains(question["token"].as_str().unwrap()));
    confirmed["confirmation"] = question["token"].clone();
    (question, confirmed)
}

#[test]
fn a_token_fits_only_the_call_that_was_shown() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["delete_file", "delete_folder"]), Sandbox::new());
    let service = serve(&sandbox, &mock, "");
    let (question, mut confirmed) = ask(&service);
    assert_eq!((&question["arguments"], &question["effect"]), (&deletion()["arguments"], &json!("destructive")));
    assert!(question["message"].as_str().unwrap().contains(r#""path": "a.txt""#));

    for (field, value) in [
        ("arguments", json!({"path": "b.txt", "force": true})),
        ("name", json!("m__delete_folder")),
        ("user", json!("bob")),
        ("confirmation", json!(format!("{}.state", question["token"].as_str().unwrap()))),
    ] {
        let mut changed = confirmed.clone();
        changed[field] = value;
        service.post("/v1/call", changed).error(403, "forbidden");
    }
    let other_key = service.anonymous(Method::POST, "/v1/call").bearer_auth(key(&service, "other", &["call"]));
    Answer::of(other_key.json(&confirmed)).error(403, "forbidden");
    service.post("/v1/call", json!({"name": "m__delete_file", "confirmation": "yes"})).error(400, "invalid_request");
    assert!(mock.received("tools/call").is_empty());

    confirmed["arguments"] = json!({"force": true, "path": "a.txt"});
    service.post("/v1/call", confirmed).ok();
}

#[test]
fn of_many_uses_at_once_in_two_processes_one_runs() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["delete_file"]), Sandbox::new());
    let services = [(); 2].map(|()| serve(&sandbox, &mock, ""));
    let (_, confirmed) = ask(&services[0]);
    let mut statuses = std::thread::scope(|scope| {
        let uses = [0, 1, 0, 1, 0, 1].map(|place| {
            let (service, confirmed) = (&services[place], confirmed.clone());
            scope.spawn(move || service.post("/v1/call", confirmed).status)
        });
        uses.map(|thread| thread.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 403, 403, 403, 403, 403]);
    assert_eq!(mock.received("tools/call").len(), 1);
}

#[test]
fn a_token_lapses_when_the_definition_changes() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["delete_file"]), Sandbox::new());
    let service = serve(&sandbox, &mock, "");
    let (_, confirmed) = ask(&service);
    mock.set_tools(vec![tool("delete_file", "Now deletes backups too"), tool("echo", "")]);
    service.wait_for_tools(2);
    service.post("/v1/call", confirmed).error(403, "forbidden");
    assert!(mock.received("tools/call").is_empty());
}

#[test]
fn a_token_lapses_with_time() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["delete_file"]), Sandbox::new());
    let service = serve(&sandbox, &mock, "[calls]\nconfirmation_seconds = 1");
    let (question, confirmed) = ask(&service);
    let expiry: jiff::Timestamp = question["expires_at"].as_str().unwrap().parse().unwrap();
    wait_until("the expiry", || jiff::Timestamp::now() > expiry);
    assert!(service.post("/v1/call", confirmed).error(403, "forbidden").contains("expired"));
}

#[test]
fn the_audit_trail_ties_each_decision_to_its_search_and_its_person() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["delete_file"]), Sandbox::new());
    let service = serve(&sandbox, &mock, "");
    service.post("/v1/call", json!({"name": "search_tools", "arguments": {"query": "delete file"}})).ok();
    let (_, confirmed) = ask(&service);
    service.post("/v1/call", confirmed.clone()).ok();
    service.post("/v1/call", confirmed).error(403, "forbidden");

    let trail = wait_for("the audit trail", || {
        service.get("/v1/audit").ok()["entries"].as_array().filter(|records| records.len() == 4).cloned()
    });
    let [replayed, confirmed, asked, search] = &trail[..] else { unreachable!() };
    assert_eq!(
        [asked, confirmed, replayed].map(|call| &call["decision"]),
        ["confirmation_required", "confirmed", "denied"]
    );
    assert_eq!((&confirmed["confirmed_by"], &confirmed["selection_id"]), (&json!("ada"), &search["selection_id"]));
    assert!(!json!(trail).to_string().contains("a.txt"));
}
