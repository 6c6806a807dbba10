//! The menu of intents, and selecting by one.

use super::*;
use crate::support::names;

fn ids(menu: &Value) -> Vec<&str> {
    menu["intents"].as_array().unwrap().iter().map(|intent| intent["id"].as_str().unwrap()).collect()
}

#[test]
fn the_menu_groups_what_the_caller_may_see_by_server_and_effect() {
    let (service, _sandbox) = start(GUEST);
    let menu = service.get("/v1/intents").ok();
    assert_eq!(ids(&menu), ["read:files", "use:files", "read:mail", "use:mail", "read:pay", "use:pay", "read:weather"]);
    assert_eq!(
        menu["intents"][1],
        json!({"id": "use:files", "description": "delete file, move file", "read_only": false, "tools": 2})
    );
    assert_eq!(names(&service.select(json!({"intent": "use:files"}))), [DELETE, "files__move_file"]);
    assert_eq!(names(&service.select(json!({"intent": "use:files", "query": "rename it"})))[0], "files__move_file");
    assert_eq!(names(&service.select(json!({"intent": "read:pay", "query": "yes"}))), ["pay__get_balance"]);
    let truncated = service.select(json!({"intent": "use:files", "k": 1}));
    assert!(truncated["degraded"][0].as_str().unwrap().starts_with("intent_truncated: "));

    let menu = service.get("/v1/intents?profile=guest").ok();
    assert_eq!(ids(&menu), ["read:files", "read:weather"]);
    assert_eq!(menu["intents"][0]["description"], "read file");
    service.post("/v1/select", json!({"intent": "use:files", "profile": "guest"})).error(400, "unknown_intent");
}

#[test]
fn the_operator_can_write_the_menu() {
    let money = "[select.intents.money]\ndescription = \"Refunds and invoices\"\ntools = [{ server = \"pay\", tool = [\"refund_*\", \"create_*\"] }]";
    let (service, sandbox) = start(&format!("{money}\n{GUEST}"));
    assert_eq!(ids(&service.get("/v1/intents").ok()), ["money"]);
    assert_eq!(ids(&service.get("/v1/intents?profile=guest").ok()), [""; 0]);
    assert_eq!(names(&service.select(json!({"intent": "money"}))), ["pay__create_invoice", REFUND]);

    let settings = sandbox.write("long.toml", money.replace("Refunds", &"a".repeat(200)));
    assert!(
        sandbox.run(&["search", "x", "--config", &settings]).failure().contains("select.intents.money.description")
    );
}

#[test]
fn the_menu_stays_short_and_reaches_every_tool() {
    let sandbox = Sandbox::new();
    let servers: Vec<_> = (0..80).map(|number| format!("server {number}")).collect();
    let tools = || (0..20).map(|number| tool(&format!("a_long_tool_name_{number}"), "")).collect();
    let catalog = sandbox.catalog(&servers.iter().map(|server| (server.as_str(), tools())).collect::<Vec<_>>());
    let service = sandbox.serve(&["--catalog", &catalog, "--model", "none"]).with_tools(1600);
    let menu = service.get("/v1/intents").ok();
    let items = menu["intents"].as_array().unwrap();
    assert_eq!(items.len(), 32);
    assert_eq!(items.iter().map(|item| item["tools"].as_u64().unwrap()).sum::<u64>(), 1600);
    assert!(items.iter().all(|item| item["description"].as_str().unwrap().len() <= 160));
    assert_eq!(names(&service.select(json!({"intent": "other", "k": 100}))).len(), 100);
}
