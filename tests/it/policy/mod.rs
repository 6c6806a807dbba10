//! Effects, profiles, and looking tools up.

mod changes;
mod hidden;

use serde_json::{Value, json};

use crate::access::client::Client;
use crate::support::{Sandbox, Service, annotated, names, tool, wait_until};

fn hinted(name: &str, annotations: Value) -> Value {
    annotated(name, "Works on notes", annotations)
}

pub fn serve(sandbox: &Sandbox, settings: &str) -> Service {
    sandbox.serve(&["--model", "none", "--config", &sandbox.write("toolscout.toml", settings)])
}

#[track_caller]
pub fn put(service: &Service, server: &str, tools: &[Value]) {
    service.put(&format!("/v1/servers/{server}"), json!({"tools": tools})).ok();
}

fn effect(service: &Service, name: &str) -> String {
    let tool = service.get(&format!("/v1/tools/{name}")).ok();
    format!("{} {}", tool["effect"].as_str().unwrap(), tool["effect_source"].as_str().unwrap())
}

#[test]
fn doubt_counts_against_a_tool() {
    let sandbox = Sandbox::new();
    let service = serve(&sandbox, "[policy]\ntrusted_servers = ['ours']");
    let cases = [
        ("get_note", json!({"readOnlyHint": true}), "read hint"),
        ("list_notes", json!({}), "unknown none"),
        ("find_note", json!({"readOnlyHint": "true"}), "unknown none"),
        ("view_note", json!({"readOnlyHint": true, "destructiveHint": true}), "unknown hint"),
        ("send_note", json!({"readOnlyHint": true}), "write name"),
        ("deleteNote", json!({"readOnlyHint": true}), "destructive name"),
        ("purge_notes", json!({"destructiveHint": false}), "destructive name"),
        ("tag_note", json!({"readOnlyHint": false, "destructiveHint": false}), "write hint"),
        ("tidy_notes", json!({"destructiveHint": true}), "destructive hint"),
    ];
    let tools = cases.clone().map(|(name, annotations, _)| hinted(name, annotations));
    put(&service, "theirs", &tools);
    put(&service, "ours", &tools);
    for (name, _, expected) in cases {
        assert_eq!(effect(&service, &format!("theirs__{name}")), expected, "{name}");
        assert_eq!(effect(&service, &format!("ours__{name}")), expected.replace("hint", "trusted_hint"), "{name}");
    }
    let reading = service.select(json!({"query": "notes", "read_only": true, "min_score": 0, "servers": ["theirs"]}));
    assert_eq!(names(&reading), ["theirs__get_note"]);
}

#[test]
fn proposed_effects_count_once_approved_and_lapse_with_an_edit() {
    let sandbox = Sandbox::new();
    let service = serve(&sandbox, "[policy]");
    let mut sql = tool("query", "Query the database");
    sql["inputSchema"]["properties"]["sql"] = json!({"type": "string"});
    let mut tools =
        [tool("forecast", "Retrieves the forecast"), tool("get_ticket", "Creates a ticket"), tool("zap", ""), sql];
    put(&service, "app", &tools);

    let mut proposals = sandbox.run(&["tools", "classify", "--json"]).json();
    assert_eq!(names(&proposals), ["app__forecast", "app__get_ticket"]);
    assert_eq!([&proposals["tools"][0]["effect"], &proposals["tools"][1]["effect"]], ["read", "write"]);
    assert_eq!(effect(&service, "app__forecast"), "unknown none");

    sandbox.run(&["tools", "classify", "--effect", "read", "--approve"]).success();
    sandbox.run(&["tools", "classify", "app__zap", "--set", "destructive"]).success();
    let effects = || ["app__forecast", "app__get_ticket", "app__zap"].map(|name| effect(&service, name));
    assert_eq!(effects(), ["read operator", "unknown none", "destructive operator"]);
    proposals["tools"][1]["effect"] = json!("destructive");
    sandbox.run(&["tools", "classify", "--from", &sandbox.write("reviewed.json", proposals.to_string())]).success();

    tools[0]["description"] = json!("Retrieves the forecast and bills you");
    put(&service, "app", &tools);
    assert_eq!(effects(), ["unknown none", "destructive operator", "destructive operator"]);
    service.post("/v1/effects", proposals).error(409, "conflict");
    assert_eq!(service.post("/v1/effects", service.get("/v1/effects").ok()).ok()["approved"], 1);
    assert_eq!(effects()[0], "read operator");
}

#[test]
fn a_request_narrows_its_profile_and_an_edit_applies_live() {
    let sandbox = Sandbox::new();
    let wide = "[policy.profiles.wide]\ndeny = [{ tool = ['*DELETE*', 'b__secret'] }]\n";
    let service = serve(&sandbox, &format!("{wide}[policy.profiles.only-a]\nallow = [{{ server = 'a' }}]"));
    for server in ["a", "b"] {
        put(&service, server, &["batchDelete", "get", "secret"].map(|name| tool(name, "")));
    }
    let client = Client::with_new_key(&service, json!({"name": "host", "profile": "only-a"}));
    assert_eq!(names(&service.get("/v1/tools?profile=wide").ok()), ["a__get", "a__secret", "b__get"]);
    assert_eq!(names(&client.get("/v1/tools?profile=wide").ok()), ["a__get", "a__secret"]);
    assert_eq!(client.get("/v1/tools?profile=default").ok()["total"], 3);
    client.get("/v1/tools?profile=typo").error(400, "unknown_profile");

    sandbox.write("toolscout.toml", wide);
    wait_until("the key's profile to go", || client.get("/v1/tools").status != 200);
    assert!(client.post("/v1/select", json!({"query": "get"})).error(403, "forbidden").contains("only-a"));
}

#[test]
fn tools_are_paged_and_filtered() {
    let sandbox = Sandbox::new();
    let service = serve(&sandbox, "[policy]");
    put(&service, "many", &(0..250).map(|number| tool(&format!("t{number:03}"), "Plain")).collect::<Vec<_>>());
    let odd = tool("drop:table", "Removes a Table \u{2014} for good");
    put(&service, "%40a%2Fb%20c", std::slice::from_ref(&odd));
    let list = |query: &str| service.get(&format!("/v1/tools?{query}"));

    let (first, last) = (list("server=many").ok(), list("server=many&offset=200").ok());
    assert_eq!((names(&first).len(), &first["total"], &first["next_offset"]), (100, &json!(250), &json!(100)));
    assert_eq!((names(&last)[0], names(&last).len(), &last["next_offset"]), ("many__t200", 50, &Value::Null));
    assert_eq!(list(&format!("offset={}", u64::MAX)).ok()["tools"], json!([]));
    assert_eq!(list("q=.*").ok()["total"], 0);
    let found = list("q=GOOD+drop:").ok();
    assert_eq!(found, list("effect=destructive").ok());
    assert_eq!(service.get(&format!("/v1/tools/{}", names(&found)[0])).ok()["definition"], odd);
    assert!(sandbox.run(&["tools", "show", names(&found)[0]]).success().contains("destructive (source: name)"));
    assert_eq!(names(&sandbox.run(&["tools", "list", "--json"]).json()).len(), 251);

    list("server=typo").error(400, "unknown_server");
    for query in ["limit=0", "limit=1001", "unpaged=true", "effect=safe"] {
        list(query).error(400, "invalid_request");
    }
    service.get("/v1/tools/missing").error(404, "unknown_tool");
}
