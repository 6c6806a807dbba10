//! Every revision and transport is listed whole, with nothing dropped from a definition.

use std::time::Duration;

use super::*;
use crate::support::mock::Fault;
use crate::support::tool;

#[test]
fn all_five_revisions_are_listed_over_stdio_and_http() {
    let revisions = ["2024-11-05", "2025-03-26", "2025-06-18", HANDSHAKE, STATELESS];
    let entry = |revision| {
        let mock = Mock::start(revision, &["alpha"]);
        [(format!("stdio-{revision}"), mock.stdio()), (format!("http-{revision}"), mock.http())]
    };
    let (_sandbox, service) = start(revisions.into_iter().flat_map(entry).collect(), &[]);
    for revision in revisions {
        for transport in ["stdio", "http"] {
            let status = expect_state(&service, &format!("{transport}-{revision}"), "ready");
            let era = if revision == STATELESS { "stateless" } else { "handshake" };
            let shown = json!([status["tools"], status["transport"], status["protocol_version"], status["era"]]);
            assert_eq!(shown, json!([1, transport, revision, era]));
        }
    }
}

#[test]
fn every_page_is_read_on_every_transport() {
    let kinds = every_kind(&["alpha", "beta", "gamma"]);
    kinds.iter().for_each(|(_, mock, _)| mock.state().page_size = Some(1));
    let (_sandbox, service) = start(entries(&kinds), &[]);
    for (id, ..) in &kinds {
        expect_tools(&service, id, &["alpha", "beta", "gamma"]);
    }
    assert_eq!(expect_state(&service, "events", "ready")["transport"], "sse");
}

#[test]
fn a_rejected_cursor_starts_the_list_again() {
    let mock = Mock::start(STATELESS, &["alpha", "beta", "gamma"]);
    let mock = mock.with(|state| (state.page_size, state.fault) = (Some(1), Fault::RejectCursor));
    let (_sandbox, service) = start(json!({"paged": mock.http()}), &[]);
    expect_tools(&service, "paged", &["alpha", "beta", "gamma"]);
    assert!(!service.log().contains("cannot list"), "{}", service.log());
}

#[test]
fn unknown_fields_are_kept_and_a_bad_tool_fails_alone() {
    let good = json!({
        "name": "good",
        "inputSchema": {"type": "object", "properties": {"zebra": {}, "ant": {}}},
        "execution": {"taskSupport": "optional"},
        "annotations": {"costHint": 3},
        "x-vendor": [1],
    });
    let union = json!({"name": "union", "inputSchema": {"anyOf": [{"type": "object"}]}});
    let deep = (0..150).fold(json!({}), |inner, _| json!({"not": inner}));
    let bad = [
        json!("text"),
        json!({"name": "list", "inputSchema": {"type": "array"}}),
        json!({"name": "deep", "inputSchema": deep}),
    ];
    let kinds = every_kind(&[]);
    for (_, mock, _) in &kinds {
        mock.state().tools = [good.clone()].into_iter().chain(bad.clone()).chain([union.clone()]).collect();
    }
    let (sandbox, service) = start(entries(&kinds), &[]);
    for (id, ..) in &kinds {
        assert_eq!(expect_state(&service, id, "ready")["rejected"].as_array().unwrap().len(), 3);
    }
    let export = run(&sandbox, &["export"]).success();
    assert_eq!(export.matches(&json!([good, union]).to_string()).count(), kinds.len(), "{export}");
}

#[test]
fn a_tool_with_an_invalid_header_annotation_is_left_out() {
    let annotated = |name, header| {
        let region = json!({"type": "string", "x-mcp-header": header});
        json!({"name": name, "inputSchema": {"properties": {"region": region}}})
    };
    let mock = Mock::start(STATELESS, &[]);
    mock.set_tools(vec![annotated("valid", "Region"), annotated("spaced", "a b"), tool("plain", "says x-mcp-header")]);
    let (_sandbox, service) = start(json!({"headers": mock.http()}), &[]);
    expect_tools(&service, "headers", &["plain", "valid"]);
    assert_eq!(expect_state(&service, "headers", "ready")["rejected"][0]["tool"], "spaced");
}

#[test]
fn servers_that_mishandle_the_probe_are_listed() {
    let faulty = |fault| Mock::start(HANDSHAKE, &["alpha"]).with(|state| state.fault = fault);
    let slow = Mock::start(STATELESS, &["alpha"]).with(|state| state.delay = Duration::from_secs(2));
    let entries = json!({
        "deaf": faulty(Fault::IgnoreUnknown).stdio(),
        "touchy": faulty(Fault::QuitOnProbe).stdio(),
        "slow": slow.stdio(),
    });
    let (_sandbox, service) = start(entries, &[]);
    for id in ["deaf", "touchy", "slow"] {
        expect_tools(&service, id, &["alpha"]);
    }
    assert!(!service.log().contains("cannot list"), "{}", service.log());
}

#[test]
fn an_entry_sets_headers_and_filters_tools() {
    let mock = Mock::start(HANDSHAKE, &["alpha", "beta", "gamma"]);
    let headers = json!({"Authorization": "Bearer abc", "X-Team": "blue"});
    let entry =
        json!({"url": mock.url(), "headers": headers, "includeTools": ["alpha", "beta"], "excludeTools": ["beta"]});
    let (_sandbox, service) = start(json!({"picky": entry}), &[]);
    expect_tools(&service, "picky", &["alpha"]);
    let sent = &mock.received("tools/list")[0]["headers"];
    assert_eq!(
        json!([sent["authorization"], sent["x-team"], sent["mcp-protocol-version"]]),
        json!(["Bearer abc", "blue", HANDSHAKE])
    );
}

#[test]
fn a_gateway_with_thousands_of_tools_is_one_server() {
    let tools = (0..3000).map(|number| tool(&format!("job_{number}"), "Does a job")).collect();
    let mock = Mock::start(HANDSHAKE, &[]).with(|state| (state.tools, state.page_size) = (tools, Some(25)));
    let (_sandbox, service) = start(json!({"gateway": mock.stdio()}), &[]);
    assert_eq!(expect_state(&service, "gateway", "ready")["tools"], 3000);
}
