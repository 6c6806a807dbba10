//! A change reaches selections by whatever means the server offers.

use super::*;
use crate::support::mock::Fault;
use crate::support::tool;

#[test]
fn announced_additions_edits_and_removals_show_in_both_eras() {
    let kinds = every_kind(&["alpha"]);
    let (_sandbox, service) = start(entries(&kinds), &[]);
    for (id, mock, _) in &kinds {
        wait_until("a subscription", || expect_state(&service, id, "ready")["freshness"] == "push");
        mock.set_tools(vec![tool("alpha", "first"), tool("beta", "second")]);
        expect_tools(&service, id, &["alpha", "beta"]);
        mock.set_tools(vec![tool("alpha", "feeds penguins"), tool("beta", "second")]);
        wait_until("the edit", || found(&service, id, "penguins") == ["alpha"]);
        mock.set_tools(vec![tool("beta", "second")]);
        expect_tools(&service, id, &["beta"]);
    }
}

#[test]
fn a_silent_change_is_found_by_ttl_or_by_polling() {
    let with_ttl = Mock::start(HANDSHAKE, &["alpha"]).with(|state| (state.refuses_stream, state.ttl_ms) = (true, 1000));
    let without = Mock::start(STATELESS, &["alpha"]).with(|state| state.announces = false);
    let (_sandbox, service) = start(json!({"ttl": with_ttl.http(), "poll": without.http()}), &[]);
    for (id, mock) in [("ttl", with_ttl), ("poll", without)] {
        assert_eq!(expect_state(&service, id, "ready")["freshness"], id);
        mock.state().tools = vec![tool("beta", "")];
        expect_tools(&service, id, &["beta"]);
    }
}

#[test]
fn a_dropped_subscription_is_renewed_and_followed_by_a_list() {
    let kinds: Vec<_> = every_kind(&["alpha"]).into_iter().filter(|(id, ..)| *id != "oldpipe").collect();
    let (_sandbox, service) = start(entries(&kinds), &[]);
    for (id, mock, _) in &kinds {
        wait_until("a subscription", || expect_state(&service, id, "ready")["freshness"] == "push");
        mock.state().tools = vec![tool("missed", "")];
        mock.drop_streams();
        expect_tools(&service, id, &["missed"]);
        mock.set_tools(vec![tool("announced", "")]);
        expect_tools(&service, id, &["announced"]);
    }
}

#[test]
fn an_expired_session_is_opened_again() {
    let mock = Mock::start(HANDSHAKE, &["alpha"]);
    let (_sandbox, service) = start(json!({"restarted": mock.http()}), &[]);
    expect_tools(&service, "restarted", &["alpha"]);
    mock.state().session += 1;
    mock.set_tools(vec![tool("beta", "")]);
    expect_tools(&service, "restarted", &["beta"]);
    assert_eq!(mock.received("initialize").len(), 2);
}

#[test]
fn a_burst_of_notices_takes_few_lists() {
    let mock = Mock::start(STATELESS, &["alpha"]);
    let (_sandbox, service) = start(json!({"busy": mock.stdio()}), &[]);
    expect_tools(&service, "busy", &["alpha"]);
    (0..=500).for_each(|number| mock.set_tools(vec![tool(&format!("version{number}"), "")]));
    expect_tools(&service, "busy", &["version500"]);
    assert!(mock.received("tools/list").len() < 20);
}

#[test]
fn one_empty_list_deletes_nothing_but_two_do() {
    let mock = Mock::start(STATELESS, &["alpha"]);
    let (_sandbox, service) = start(json!({"blinking": mock.http()}), &[]);
    expect_state(&service, "blinking", "ready");
    let revision = service.get("/v1/status").ok()["revision"].clone();
    mock.state().fault = Fault::Blink;
    assert_eq!(service.post("/v1/servers/blinking/refresh", json!({})).ok()["tools"], 1);
    assert!(mock.state().fault == Fault::None);
    assert_eq!(service.get("/v1/status").ok()["revision"], revision);
    mock.set_tools(Vec::new());
    expect_tools(&service, "blinking", &[]);
}

#[test]
fn a_restart_answers_from_the_store_and_then_drops_what_is_gone() {
    let (kept, dropped) = (Mock::start(HANDSHAKE, &["alpha", "beta"]), Mock::start(STATELESS, &["alpha"]));
    let (sandbox, service) = start(json!({"kept": kept.stdio(), "dropped": dropped.http()}), &[]);
    drop(service.with_tools(3));
    configure(&sandbox, json!({"kept": kept.stdio()}));
    kept.state().fault = Fault::Hang;
    let service = serve(&sandbox, &[]);
    assert_eq!(found(&service, "kept", "kept"), ["alpha", "beta"]);
    assert!(found(&service, "dropped", "dropped").is_empty());
    drop(service);

    let kept = kept.with(|state| (state.fault, state.tools) = (Fault::None, vec![tool("gamma", "")]));
    configure(&sandbox, json!({"kept": kept.stdio()}));
    expect_tools(&serve(&sandbox, &[]), "kept", &["gamma"]);
}

#[test]
fn config_edits_apply_live_and_a_broken_one_keeps_the_last_good() {
    let (first, second) = (Mock::start(HANDSHAKE, &["alpha"]), Mock::start(STATELESS, &["beta"]));
    let (sandbox, service) = start(json!({"apple": first.stdio()}), &[]);
    expect_tools(&service, "apple", &["alpha"]);
    configure(&sandbox, json!({"apple": first.stdio(), "pear": second.http(), "odd": {"args": []}}));
    expect_tools(&service, "pear", &["beta"]);
    expect_state(&service, "odd", "invalid");
    assert_eq!(first.state().children.len(), 1, "an entry that is the same keeps its child");

    sandbox.write("mcp.json", r#"{"mcpServers": {"apple": "#);
    assert_holds(wait_for("the problem", || service.get("/v1/servers").ok()["problems"].get(0).cloned()), "mcp.json");
    assert_eq!(service.get("/v1/status").ok()["tools"], 2);

    configure(&sandbox, json!({"pear": second.http()}));
    expect_tools(&service, "apple", &[]);
    wait_until("the removed server's child to end", || first.state().open_children == 0);
    assert_eq!(service.get("/v1/servers").ok()["problems"], json!([]));
}

#[test]
fn catalog_edits_apply_live_and_between_starts() {
    let sandbox = Sandbox::new();
    let catalog = sandbox.catalog(&[("fixed", vec![tool("alpha", "")])]);
    let arguments = ["--catalog", &catalog, "--model", "none"];
    let service = sandbox.serve(&arguments);
    assert_eq!(found(&service, "fixed", "fixed"), ["alpha"]);
    sandbox.catalog(&[("fixed", vec![tool("beta", "")])]);
    expect_tools(&service, "fixed", &["beta"]);
    drop(service);
    assert_eq!(found(&sandbox.serve(&arguments), "fixed", "fixed"), ["beta"]);
    sandbox.catalog(&[("fixed", vec![tool("zeta", "")])]);
    assert_eq!(found(&sandbox.serve(&arguments), "fixed", "fixed"), ["zeta"]);
}

#[test]
fn a_search_reuses_a_list_that_is_moments_old_unless_the_entry_changed() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(HANDSHAKE, &["alpha"]));
    let starts_after_search = |reuse| {
        let search = &mut command(&sandbox, &["search", "alpha", "--json"], &[("reuse_seconds", reuse)]);
        assert_eq!(Finished::of(search).json()["tools"][0]["name"], "once__alpha");
        mock.state().children.len()
    };
    let mut entry = mock.stdio();
    configure(&sandbox, json!({"once": entry}));
    assert_eq!([starts_after_search("600"), starts_after_search("600"), starts_after_search("0.001")], [1, 1, 2]);
    entry["env"]["EDITED"] = "1".into();
    configure(&sandbox, json!({"once": entry}));
    assert_eq!(starts_after_search("600"), 3);
}
