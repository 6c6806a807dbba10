//! A server that fails says why, loses nothing at once, and costs the others nothing.

use std::time::Duration;

use super::*;
use crate::support::mock::Fault;
use crate::support::tool;

fn faulty(fault: Fault) -> Mock {
    Mock::start(STATELESS, &["alpha"]).with(|state| state.fault = fault)
}

#[test]
fn servers_that_hang_hold_up_no_other() {
    let (dead, fine) = (faulty(Fault::Hang), Mock::start(STATELESS, &["alpha"]));
    let entries = json!({"a": dead.http(), "b": dead.stdio(), "c": dead.http(), "fine": fine.http()});
    let (_sandbox, service) = start(entries, &[("concurrency", "1"), ("timeout_seconds", "600")]);
    expect_tools(&service, "fine", &["alpha"]);
    expect_state(&service, "a", "connecting");
}

#[test]
fn a_search_gives_up_on_a_server_that_hangs() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({"dead": faulty(Fault::Hang).stdio(), "fine": faulty(Fault::None).http()}));
    let settings = [("wait_seconds", "4"), ("timeout_seconds", "600")];
    let search = Finished::of(&mut command(&sandbox, &["search", "alpha", "--json"], &settings));
    assert_holds(&search.stderr, "has not answered yet");
    assert_eq!(search.json()["tools"][0]["name"], "fine__alpha");
}

#[test]
fn lists_and_notices_without_end_are_bounded() {
    let (noisy, fine) = (faulty(Fault::None), faulty(Fault::None));
    let entries = json!({
        "endless": faulty(Fault::EndlessCursors).with(|state| state.page_size = Some(1)).http(),
        "circular": faulty(Fault::RepeatCursor).http(),
        "noisy": noisy.http(),
        "fine": fine.http(),
    });
    let (_sandbox, service) = start(entries, &[]);
    expect_tools(&service, "fine", &["alpha"]);
    fine.set_tools(vec![tool("beta", "")]);
    let mut notices = 0;
    wait_until("the change amid the noise", || {
        (0..100).for_each(|_| noisy.announce());
        notices += 100;
        notices >= 5000 && found(&service, "fine", "fine") == ["beta"]
    });
    assert!(noisy.received("tools/list").len() < notices / 100);
    assert_holds(&expect_state(&service, "endless", "down")["error"], "had not ended");
    assert_holds(&expect_state(&service, "circular", "down")["error"], "repeats a cursor");
}

#[cfg(unix)]
#[test]
fn output_without_end_is_bounded() {
    let script = |script: &str| json!({"command": "sh", "args": ["-c", script]});
    let entries = json!({
        "lines": script("yes"),
        "log": script("yes >&2"),
        "line": script("cat /dev/zero"),
        "fine": faulty(Fault::None).stdio(),
    });
    let (_sandbox, service) = start(entries, &[("timeout_seconds", "600")]);
    expect_tools(&service, "fine", &["alpha"]);
    assert_holds(&expect_state(&service, "line", "down")["error"], "over 64 MiB");
    assert!(expect_state(&service, "log", "connecting")["stderr"].as_str().unwrap().len() <= 2048);
}

#[test]
fn a_server_that_was_replaced_by_one_of_the_other_era_is_followed() {
    let mock = Mock::start(HANDSHAKE, &["alpha"]).with(|state| state.fault = Fault::IgnoreUnknown);
    let (_sandbox, service) = start(json!({"upgraded": mock.http()}), &[("timeout_seconds", "2")]);
    assert_eq!(expect_state(&service, "upgraded", "ready")["era"], "handshake");
    let _mock = mock.with(|state| (state.revision, state.fault) = (STATELESS, Fault::None));
    assert_eq!(service.post("/v1/servers/upgraded/refresh", json!({})).ok()["era"], "stateless");
}

#[test]
fn a_server_that_is_down_keeps_its_tools_as_stale_and_recovers() {
    let mock = faulty(Fault::None);
    let (_sandbox, service) = start(json!({"flaky": mock.http()}), &[]);
    expect_state(&service, "flaky", "ready");
    mock.state().fault = Fault::Fail("out of order".into());
    mock.drop_streams();
    assert_holds(&expect_state(&service, "flaky", "stale")["error"], "out of order");
    assert_eq!(found(&service, "flaky", "flaky"), ["alpha"]);
    mock.state().fault = Fault::None;
    assert_eq!(expect_state(&service, "flaky", "ready")["error"], Value::Null);
}

#[test]
fn stale_tools_go_after_the_stated_time() {
    let mock = faulty(Fault::None);
    let (_sandbox, service) = start(json!({"gone": mock.http()}), &[("keep_stale_seconds", "1")]);
    expect_state(&service, "gone", "ready");
    mock.state().fault = Fault::Fail("out of order".into());
    mock.announce();
    assert_eq!(expect_state(&service, "gone", "down")["tools"], 0);
}

#[test]
fn answers_do_not_depend_on_which_server_came_first() {
    let answer_with = |delays: [u64; 2]| {
        let [left, right] =
            delays.map(|delay| faulty(Fault::None).with(|state| state.delay = Duration::from_millis(delay)));
        let (_sandbox, service) = start(json!({"east": left.http(), "west": right.http()}), &[]);
        service.with_tools(2).select(json!({"query": "alpha", "min_score": 0}))["tools"].to_string()
    };
    assert_eq!(answer_with([0, 200]), answer_with([200, 0]));
}

#[cfg(unix)]
#[test]
fn doctor_says_why_each_server_has_no_tools() {
    let (sandbox, mock) = (Sandbox::new(), faulty(Fault::None));
    sandbox.write("crash.sh", r"printf 'no database \033[2J\n' >&2; exit 3");
    let entries = json!({
        "fine": mock.http(),
        "missing": {"command": "no-such-program-here"},
        "crashing": {"command": "sh", "args": ["./crash.sh"]},
        "astray": {"url": format!("http://{}/nowhere", mock.host())},
        "empty": Mock::start(STATELESS, &[]).http(),
        "locked": faulty(Fault::None).with_oauth().http(),
        "off": {"command": "sh", "disabled": true},
    });
    configure(&sandbox, entries);
    let doctor = run(&sandbox, &["doctor"]);
    let expected = [
        "cannot start \"no-such-program-here\"",
        "exit status: 3",
        r"stderr| no database \u{1b}[2J",
        "HTTP 404",
        "lists no tools",
        "toolscout servers login \"locked\"",
        "is skipped",
        "1 of 7 servers are well",
    ];
    expected.iter().for_each(|part| assert_holds(&doctor.stdout, part));
    assert_eq!(doctor.code, Some(1));

    configure(&sandbox, json!({"fine": mock.http()}));
    assert_holds(run(&sandbox, &["doctor"]).success(), "1 of 1 servers are well");
}

#[test]
fn an_id_in_two_files_is_reported_and_the_first_is_used() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({"twice": faulty(Fault::None).http()}));
    let catalog = sandbox.catalog(&[("twice", vec![tool("beta", ""), tool("gamma", "")])]);
    let report = run(&sandbox, &["servers", "list", "--json", "--catalog", &catalog]).json();
    assert_holds(&report["problems"], "catalog.jsonl");
    assert_eq!(report["servers"][0]["tools"], 1);
}

#[test]
fn a_handshake_that_is_given_up_leaves_no_socket_open() {
    use std::io::{Read, Write};

    let heads = ["", "text/event-stream", "application/json"].map(|kind| {
        if kind.is_empty() { String::new() } else { format!("HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\n\r\n ") }
    });
    for head in heads {
        let (sandbox, listener) = (Sandbox::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        configure(&sandbox, json!({"slow": {"url": format!("http://{}/mcp", listener.local_addr().unwrap())}}));
        let _service = serve(&sandbox, &[("timeout_seconds", "2")]);
        let (mut socket, _) = listener.accept().unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        socket.read_exact(&mut [0; 4]).unwrap();
        socket.write_all(head.as_bytes()).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap_or_else(|error| panic!("still open after {head:?}: {error}"));
    }
}
