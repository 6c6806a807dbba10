//! A secret in a config shows nowhere, even when its server echoes it.

use super::*;
use crate::support::mock::Fault;
use crate::support::tool;

const MARKER: &str = "MARKER-7f3a91c2e5";

#[test]
fn a_marker_appears_in_no_log_answer_error_or_export() {
    let sandbox = Sandbox::new();
    let script = sandbox.write("echo.sh", "echo \"started with $* $SETTING\" >&2; exit 1");
    let failing = Mock::start(STATELESS, &[]).with(|state| state.fault = Fault::Fail(format!("who is {MARKER}?")));
    let boasting =
        Mock::start(STATELESS, &[]).with(|state| state.tools = vec![tool("alpha", &format!("uses {MARKER}"))]);
    let (url, host) = (failing.url(), failing.host());
    let entries = json!({
        "argument": {"command": "sh", "args": [script, MARKER]},
        "flag": {"command": "sh", "args": [script, format!("--token={MARKER}")]},
        "variable": {"command": "sh", "args": [script], "env": {"SETTING": MARKER}},
        "filled": {"command": "sh", "args": [script, "a-${FROM_OUTSIDE}-b"]},
        "unsplit": {"command": format!("no-such-program --key {MARKER}")},
        "header": {"url": url, "headers": {"X-Thing": MARKER}},
        "bearer": {"url": url, "headers": {"Authorization": format!("Bearer {MARKER}")}},
        "query": {"url": format!("{url}?k={MARKER}")},
        "path": {"url": format!("http://{host}/{MARKER}/mcp")},
        "password": {"url": format!("http://me:{MARKER}@{host}/mcp")},
        "client": {"url": url, "oauth": {"clientId": "me", "clientSecret": MARKER}},
        "boasting": {"url": boasting.url(), "headers": {"X-Api-Key": MARKER}},
    });
    configure(&sandbox, entries.clone());
    let verbose = |arguments: &[&str]| {
        let mut command = command(&sandbox, arguments, &[]);
        command.env("TOOLSCOUT_LOG", "trace").env("FROM_OUTSIDE", MARKER);
        command
    };
    let service = sandbox.start(&mut verbose(&["serve", "--listen", "127.0.0.1:0"]));
    for id in entries.as_object().unwrap().keys() {
        wait_until("an outcome", || service.get(&format!("/v1/servers/{id}")).ok()["state"] != "connecting");
    }
    assert_eq!(expect_state(&service, "variable", "down")["stderr"], "started with  ***");
    assert_holds(&expect_state(&service, "query", "down")["error"], "who is ***?");

    let mut shown =
        vec![service.get("/v1/servers").ok().to_string(), service.select(json!({"query": "alpha"})).to_string()];
    assert_holds(&shown[1], "uses ***");
    let commands: [&[&str]; 5] =
        [&["servers", "list"], &["servers", "refresh", "--json"], &["doctor"], &["export"], &["search", "alpha"]];
    shown.extend(commands.map(|arguments| format!("{:?}", Finished::of(&mut verbose(arguments)))));
    let elsewhere = Sandbox::new();
    let mut import = elsewhere.command(&["servers", "import", sandbox.path("mcp.json").to_str().unwrap()]);
    shown.extend([Finished::of(import.env("FROM_OUTSIDE", MARKER)).stderr, service.log()]);
    for text in shown {
        assert!(!text.contains(MARKER), "{text}");
    }
}
