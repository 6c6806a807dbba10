//! Learning from feedback and from the operator's examples.

use super::*;
use crate::support::{names, wait_until};

/// Nothing in the catalog says what this means.
const JARGON: &str = "do a blue heron for the Okafor ticket";
const ALIKE: &str = "do a blue heron for the Lindqvist ticket";

fn is_first(service: &Service, request: Value, name: &str) -> bool {
    names(&service.select(request)).first() == Some(&name)
}

#[test]
fn feedback_helps_like_requests_in_its_profile_until_it_is_erased() {
    let (service, _sandbox) = start("[policy.profiles.staff]\n");
    let has_learnt = |profile: &str| is_first(&service, json!({"query": ALIKE, "profile": profile}), REFUND);
    assert!(!has_learnt("staff"));
    let id = &service
        .post("/v1/feedback", json!({"query": JARGON, "name": REFUND, "profile": "staff", "user": "ana"}))
        .ok()["id"];
    assert!(has_learnt("staff") && !has_learnt("default"));
    let explained = service.select(json!({"query": ALIKE, "profile": "staff", "explain": true}));
    assert!(offered(&explained, REFUND)["explain"]["signals"]["feedback"]["contribution"].as_f64().unwrap() > 0.0);
    assert!(!is_first(&service, json!({"query": ALIKE, "profile": "staff", "read_only": true}), REFUND));

    let entry = &service.get("/v1/feedback?user=ana").ok()["feedback"][0];
    assert_eq!((&entry["id"], &entry["query"], &entry["tool"]), (id, &json!(JARGON), &json!("refund_payment")));
    service.delete("/v1/feedback").error(400, "invalid_request");
    assert_eq!(service.delete("/v1/feedback?user=bo").ok()["erased"], 0);
    assert_eq!(service.delete("/v1/feedback?user=ana").ok()["erased"], 1);
    assert!(!has_learnt("staff"));
}

#[test]
fn one_caller_cannot_displace_a_clear_match_by_repeating_itself() {
    let (service, _sandbox) = start("");
    let query = "Get the weather forecast for Oslo";
    let report = || service.post("/v1/feedback", json!({"query": query, "name": DELETE})).ok();
    let score = || offered(&service.select(json!({"query": query, "min_score": 0})), DELETE)["score"].as_f64().unwrap();
    report();
    let after_one = score();
    (0..40).for_each(|_| drop(report()));
    assert!((score() - after_one).abs() < 1e-4);
    assert!(is_first(&service, json!({"query": query}), FORECAST));
}

#[test]
fn bad_feedback_is_refused() {
    let (service, _sandbox) = start(GUEST);
    let post = |body: Value| service.post("/v1/feedback", body);
    post(json!({"query": JARGON, "name": REFUND, "profile": "guest"})).error(404, "unknown_tool");
    post(json!({"query": " ", "name": REFUND})).error(400, "invalid_request");
    assert!(post(json!({"query": "a".repeat(5000), "name": REFUND})).error(413, "too_large").contains("4 KiB"));
    assert_eq!(service.get("/v1/feedback").ok()["feedback"], json!([]));
}

#[test]
fn feedback_crosses_processes_and_models_and_exports_as_a_set() {
    let sandbox = Sandbox::new();
    let without_model = serve(&sandbox, "", &["--model", "none"]);
    without_model.post("/v1/feedback", json!({"query": JARGON, "name": REFUND})).ok();
    assert!(is_first(&without_model, json!({"query": ALIKE}), REFUND));
    drop(without_model);

    let service = serve(&sandbox, "", &[]);
    assert!(is_first(&service, json!({"query": ALIKE}), REFUND));
    sandbox.run(&["feedback", "add", "ping the lighthouse keeper", SEND]).success();
    wait_until("the other process's feedback", || {
        is_first(&service, json!({"query": "ping the lighthouse keeper"}), SEND)
    });
    assert!(sandbox.run(&["feedback", "list"]).success().contains(JARGON));

    sandbox.run(&["feedback", "export", "set"]).success();
    assert_eq!(std::fs::read_to_string(sandbox.path("set/queries.jsonl")).unwrap().lines().count(), 2);
    sandbox.run(&["eval", "set", "--json"]).json();
    assert!(sandbox.run(&["feedback", "export", "set"]).failure().contains("exists"));

    assert!(sandbox.run(&["feedback", "erase", "--all"]).success().contains('2'));
    wait_until("the erasure", || !is_first(&service, json!({"query": ALIKE}), REFUND));
}

#[test]
fn the_operators_examples_teach_every_profile_and_follow_edits() {
    let examples = |name: &str| format!("[select.examples]\n{name} = [\"{JARGON}\"]\n{GUEST}");
    let (service, sandbox) = start(&examples(REFUND));
    assert!(is_first(&service, json!({"query": ALIKE}), REFUND));
    assert!(!is_first(&service, json!({"query": ALIKE, "profile": "guest"}), REFUND));
    sandbox.write("toolscout.toml", examples(READ));
    wait_until("the edit", || is_first(&service, json!({"query": ALIKE, "profile": "guest"}), READ));
}
