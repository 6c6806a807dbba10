//! Starting and ending `toolscout mcp`, and the entry that starts it.

use std::time::Duration;

use serde_json::{Value, json};

use super::host::{Host, text, through_gateway};
use crate::calls::configure;
use crate::support::mock::{Fault, HANDSHAKE, Mock, STATELESS};
use crate::support::{Sandbox, names, tool, wait_until};

#[test]
fn a_cold_search_waits_for_a_slow_server_but_not_for_a_dead_one() {
    let slow = Mock::start(HANDSHAKE, &["get_weather"]).with(|state| state.delay = Duration::from_millis(400));
    let dead = Mock::start(HANDSHAKE, &[]).with(|state| state.fault = Fault::Hang);
    let sandbox = Sandbox::new();
    let files = configure(&sandbox, json!({"slow": slow.http(), "dead": dead.http()}), "[crawl]\nwait_seconds = 3600");
    let found = Host::start(&sandbox, HANDSHAKE, &["--config", &files]).search("get weather");
    assert_eq!(names(&found), ["slow__get_weather"]);
    assert!(found["degraded"].to_string().contains("servers_missing"), "{found}");
}

#[test]
fn it_ends_with_its_input_and_leaves_no_child() {
    let (mock, sandbox) = (Mock::start(HANDSHAKE, &["hang"]), Sandbox::new());
    let files = configure(&sandbox, json!({"m": mock.stdio()}), "");
    assert_eq!(sandbox.run(&["mcp", "--config", &files]).success(), "");

    let mut host = Host::start(&sandbox, HANDSHAKE, &["--config", &files]);
    host.send("tools/call", through_gateway("m__hang", json!({})));
    wait_until("the call", || !mock.received("tools/call").is_empty());
    assert!(host.hang_up().success());
    wait_until("the children to end", || mock.state().open_children == 0);
}

#[test]
fn given_no_files_it_serves_the_catalog_of_the_running_service() {
    let (mock, sandbox) = (Mock::start(STATELESS, &["get_weather"]), Sandbox::new());
    let _service = sandbox.serve(&["--config", &configure(&sandbox, json!({"m": mock.stdio()}), "")]).with_tools(1);
    let mut host = Host::start(&sandbox, STATELESS, &[]);
    assert_eq!(names(&host.search("get weather")), ["m__get_weather"]);
    assert_eq!(text(&host.call("call_tool", json!({"name": "m__get_weather"}))), "{}");
}

#[test]
fn the_printed_entry_works_from_any_folder() {
    let sandbox = Sandbox::new();
    sandbox.catalog(&[("m", vec![tool("get_weather", "Get the weather")])]);
    let print = |host: &[&str]| sandbox.run(&[&["mcp", "--catalog", "catalog.jsonl", "--print-config"], host].concat());

    let entry = print(&[]).json()["mcpServers"]["toolscout"].take();
    let mut command = sandbox.program(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()));
    command.current_dir(std::env::temp_dir()).env_remove("TOOLSCOUT_DATA_DIR");
    assert_eq!(names(&Host::launch(&mut command, HANDSHAKE, json!({})).search("get weather")), ["m__get_weather"]);

    assert_eq!(print(&["vscode"]).json()["servers"]["toolscout"]["type"], "stdio");
    assert_eq!(print(&["zed"]).json()["context_servers"]["toolscout"], entry);
    assert_eq!(toml::from_str::<Value>(&print(&["codex"]).success()).unwrap()["mcp_servers"]["toolscout"], entry);
    assert!(print(&["emacs"]).failure().contains("cursor"));
    assert!(sandbox.run(&["mcp", "--catalog", "gone.jsonl", "--print-config"]).failure().contains("gone.jsonl"));

    let shared = print(&["--database", "postgres://me:hunter2@127.0.0.1/tools"]).success();
    assert!(shared.contains("TOOLSCOUT_DATABASE") && !shared.contains("hunter2"), "{shared}");
}
