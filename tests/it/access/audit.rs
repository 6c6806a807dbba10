//! The audit trail.

use serde_json::{Value, json};

use super::client::Client;
use super::{serve, weather};
use crate::support::mock::{Mock, STATELESS};
use crate::support::{Sandbox, Service, wait_until};

fn entries(service: &Service, query: &str) -> Vec<Value> {
    service.get(&format!("/v1/audit?{query}")).ok()["entries"].as_array().unwrap().clone()
}

#[test]
fn it_ties_a_confirmed_call_to_its_key_user_and_selection_and_keeps_no_text() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(STATELESS, &["delete_note"]));
    let config = sandbox.write("mcp.json", json!({"mcpServers": {"notes": mock.http()}}).to_string());
    let mut service = sandbox.serve(&["--model", "none", "--config", &config]).with_tools(1);
    let bot = Client::with_new_key(&service, json!({"name": "bot", "rights": ["select", "call"]}));
    let selection = bot.post("/v1/select", json!({"query": "delete note PRIVATE", "user": "ada", "min_score": 0})).ok();
    let id = selection["selection_id"].as_str().unwrap();
    let mut call =
        json!({"name": "notes__delete_note", "arguments": {"id": "PRIVATE"}, "selection_id": id, "user": "ada"});
    call["confirmation"] = bot.post("/v1/call", call.clone()).body["confirmation"]["token"].take();
    bot.post("/v1/call", call).ok();
    assert!(!json!(mock.state().received).to_string().contains(bot.key.as_ref().unwrap()), "the key went upstream");

    // What is still queued is written on the way out.
    service.stop_with("TERM");
    let trail = sandbox.run(&["audit", "--json", "--selection-id", id, "--key", "bot", "--user", "ada"]).json();
    let [confirmed, asked, offered] = &trail["entries"].as_array().unwrap()[..] else { panic!("{trail}") };
    assert_eq!((&offered["tools"], &offered["revision"]), (&json!(["notes__delete_note"]), &selection["revision"]));
    assert_eq!((&asked["decision"], &confirmed["decision"]), (&json!("confirmation_required"), &json!("confirmed")));
    assert!(confirmed["confirmed_by"].is_string() && !trail.to_string().contains("PRIVATE"), "{trail}");
    let table = sandbox.run(&["audit"]).success();
    assert!(table.contains("notes__delete_note: confirmed") && table.contains("create_key"), "{table}");
}

#[test]
fn it_pages_records_text_when_asked_and_forgets_old_records() {
    let sandbox = Sandbox::new();
    let service = serve(&sandbox, "[policy.audit]\nrecord_text = true");
    (0..5).for_each(|_| drop(Client::keyless(&service).post("/v1/select", weather()).ok()));
    let first = service.get("/v1/audit?limit=3&action=select&tool=sky__weather").ok();
    assert_eq!(
        (&first["entries"][0]["request"], &first["entries"][0]["key"]),
        (&json!("weather"), &json!("(keyless)"))
    );
    assert_eq!(entries(&service, &format!("before={}", first["next"])).len(), 2);
    assert!(entries(&service, "key=other").is_empty());
    assert!(service.get("/v1/audit?action=typo").error(400, "invalid_request").contains("select"));

    sandbox.write("toolscout.toml", "[policy.audit]\nretention_days = 0.00000001");
    wait_until("old records to be erased", || entries(&service, "").is_empty());
}
