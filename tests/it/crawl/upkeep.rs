//! Registering servers over HTTP and from the command line, and the guard on hosts.

use super::*;
use crate::support::mock::Fault;
use crate::support::tool;

fn allowing(mock: &Mock) -> (Sandbox, Service) {
    start(json!({}), &[("allowed_hosts", &json!([mock.host()]).to_string())])
}

#[test]
fn a_list_of_tools_is_searchable_when_put_returns_and_until_delete_does() {
    let (sandbox, service) = start(json!({}), &[]);
    let (path, id) = ("/v1/servers/%40a%2Fb%20c", "@a/b c");
    let status = service.put(path, json!({"tools": [tool("alpha", "feeds penguins"), 7]})).ok();
    assert_eq!(json!([status["id"], status["tools"], status["rejected"][0]["tool"]]), json!([id, 1, "entry 2"]));
    assert_eq!(found(&service, id, "penguins"), ["alpha"]);
    assert_holds(service.put(path, json!({"tools": [7]})).error(400, "invalid_request"), "nothing was changed");
    drop(service);

    let service = serve(&sandbox, &[]);
    assert_eq!(found(&service, id, "penguins"), ["alpha"]);
    service.delete(path).ok();
    assert!(found(&service, id, "penguins").is_empty());
    service.delete(path).error(404, "not_found");
    service.post(&format!("{path}/refresh"), json!({})).error(404, "not_found");
}

#[test]
fn a_url_is_crawled_when_put_returns_and_a_list_can_take_its_place() {
    let mock = Mock::start(STATELESS, &["alpha"]);
    let (_sandbox, service) = allowing(&mock);
    for _ in 0..5 {
        assert_eq!(service.put("/v1/servers/web", mock.http()).ok()["state"], "ready");
        assert_eq!(found(&service, "web", "web"), ["alpha"]);
        service.delete("/v1/servers/web").ok();
    }
    service.put("/v1/servers/web", mock.http()).ok();
    assert_eq!(service.put("/v1/servers/web", json!({"tools": [tool("beta", "")]})).ok()["target"], Value::Null);
    mock.announce();
    assert_eq!(found(&service, "web", "web"), ["beta"]);
}

#[test]
fn a_bad_registration_is_refused_and_changes_nothing() {
    let mock = Mock::start(STATELESS, &["alpha"]);
    let (_sandbox, service) = start(json!({"filed": mock.http()}), &[]);
    assert_holds(
        service.put("/v1/servers/x", json!({"command": "true"})).error(400, "invalid_request"),
        "never accepted",
    );
    for body in [json!({}), json!({"url": mock.url(), "tools": []}), json!({"uri": mock.url()})] {
        service.put("/v1/servers/x", body).error(400, "invalid_request");
    }
    service.put("/v1/servers/x", json!({"url": "no address"})).error(400, "invalid_input");
    assert_holds(service.put("/v1/servers/filed", json!({"tools": []})).error(409, "conflict"), "mcp.json");
    assert_holds(service.delete("/v1/servers/filed").error(409, "conflict"), "mcp.json");
    assert_eq!(service.get("/v1/servers").ok()["servers"].as_array().unwrap().len(), 1);
}

#[test]
fn a_url_from_http_reaches_allowed_hosts_only_redirects_included() {
    let (allowed, other) = (Mock::start(STATELESS, &["alpha"]), Mock::start(STATELESS, &["beta"]));
    let (_closed, by_default) = start(json!({}), &[]);
    assert_holds(by_default.put("/v1/servers/x", other.http()).error(403, "forbidden"), "allowed_hosts");

    let (_sandbox, service) = allowing(&allowed);
    service.put("/v1/servers/x", other.http()).error(403, "forbidden");
    allowed.state().fault = Fault::Redirect(other.url());
    let status = service.put("/v1/servers/x", allowed.http()).ok();
    assert_eq!(status["state"], "down");
    assert_holds(&status["error"], "307");
    assert!(other.state().received.is_empty());
}

#[test]
fn a_host_that_is_no_longer_allowed_is_no_longer_crawled() {
    let mock = Mock::start(STATELESS, &["alpha"]);
    let (sandbox, service) = allowing(&mock);
    service.put("/v1/servers/web", mock.http()).ok();
    drop(service);
    let received = mock.state().received.len();
    assert_holds(&expect_state(&serve(&sandbox, &[]), "web", "stale")["error"], "allowed_hosts");
    assert_eq!(mock.state().received.len(), received);
}

#[test]
fn the_login_of_a_url_from_http_reaches_allowed_hosts_only() {
    let (allowed, other) = (Mock::start(STATELESS, &[]).with_oauth(), Mock::start(STATELESS, &[]).with_oauth());
    allowed.state().oauth.as_mut().unwrap().issuer = Some(format!("http://{}", other.host()));
    let (sandbox, service) = allowing(&allowed);
    assert_eq!(service.put("/v1/servers/web", allowed.http()).ok()["state"], "needs_login");
    let hosts = json!([allowed.host()]).to_string();
    let login = &mut command(&sandbox, &["servers", "login", "web", "--no-browser"], &[("allowed_hosts", &hosts)]);
    assert_holds(Finished::of(login).failure(), "allowed_hosts");
    assert_eq!(other.state().oauth.as_ref().unwrap().look_ups, 0);
}

#[test]
fn servers_are_added_and_removed_with_or_without_a_running_service() {
    let (sandbox, piped, web) = (Sandbox::new(), Mock::start(HANDSHAKE, &["alpha"]), Mock::start(STATELESS, &["beta"]));
    configure(&sandbox, json!({}));
    let entry = piped.stdio();
    let variable = format!("MOCK_ADDRESS={}", entry["env"]["MOCK_ADDRESS"].as_str().unwrap());
    let mut add =
        vec!["servers", "add", "piped", "--json", "--env", &variable, "--", entry["command"].as_str().unwrap()];
    add.extend(entry["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()));
    assert_eq!(run(&sandbox, &add).json()["servers"][0]["tools"], 1);
    run(&sandbox, &["servers", "add", "web", &web.url()]).success();
    assert_eq!(piped.state().children.len(), 1, "adding one server starts no other");

    let service = serve(&sandbox, &[]);
    run(&sandbox, &["servers", "add", "later", &web.url(), "--header", "X-Team: blue"]).success();
    expect_tools(&service, "later", &["beta"]);
    assert!(web.received("tools/list").iter().any(|list| list["headers"]["x-team"] == "blue"));
    run(&sandbox, &["servers", "remove", "piped"]).success();
    expect_tools(&service, "piped", &[]);
    wait_until("its child to end", || piped.state().open_children == 0);
    assert_holds(run(&sandbox, &["servers", "remove", "piped"]).failure(), "no server \"piped\"");
    let table = run(&sandbox, &["servers", "list"]).success();
    assert_eq!(table.matches("http 2026-07-28").count(), 2, "{table}");
}

#[test]
fn import_shows_what_it_would_run_and_adds_only_when_told() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(HANDSHAKE, &["alpha"]));
    let entries = json!({"found": mock.stdio(), "off": {"command": "x", "disabled": true}});
    sandbox.write(".cursor/mcp.json", json!({"mcpServers": entries}).to_string());
    let shown = sandbox.run(&["servers", "import"]).stderr;
    ["add  found: MOCK_ADDRESS=***", "--ignored --exact", "skip off", "nothing was added"]
        .iter()
        .for_each(|part| assert_holds(&shown, part));
    assert!(mock.state().children.is_empty());
    assert_eq!(sandbox.run(&["servers", "list", "--json"]).json()["servers"], json!([]));

    assert_eq!(sandbox.run(&["servers", "import", "--yes", "--json"]).json()["servers"][0]["tools"], 1);
    assert_holds(sandbox.run(&["servers", "import", "--yes"]).stderr, "nothing to add");
}
