//! Crawling, against mock servers on loopback.

mod faults;
mod freshness;
mod login;
#[cfg(unix)]
mod processes;
mod protocols;
#[cfg(unix)]
mod secrets;
mod upkeep;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::mock::{HANDSHAKE, Mock, STATELESS};
use crate::support::{Finished, Sandbox, Service, wait_for, wait_until};

/// Writes `mcp.json` with these entries.
fn configure(sandbox: &Sandbox, entries: Value) {
    sandbox.write("mcp.json", json!({"mcpServers": entries}).to_string());
}

/// A command on `mcp.json`, without a model, and with these keys of `[crawl]`.
fn command(sandbox: &Sandbox, arguments: &[&str], settings: &[(&str, &str)]) -> Command {
    let mut command = sandbox.command(&["--config", "mcp.json", "--model", "none"]);
    command.args(arguments).env("TOOLSCOUT_CRAWL_WAIT_SECONDS", "60");
    command.envs(settings.iter().map(|(key, value)| (format!("TOOLSCOUT_CRAWL_{}", key.to_uppercase()), value)));
    command
}

fn run(sandbox: &Sandbox, arguments: &[&str]) -> Finished {
    Finished::of(&mut command(sandbox, arguments, &[]))
}

fn serve(sandbox: &Sandbox, settings: &[(&str, &str)]) -> Service {
    sandbox.start(&mut command(sandbox, &["serve", "--listen", "127.0.0.1:0"], settings))
}

/// A service on these entries. The sandbox comes first so that it is dropped last.
fn start(entries: Value, settings: &[(&str, &str)]) -> (Sandbox, Service) {
    let sandbox = Sandbox::new();
    configure(&sandbox, entries);
    let service = serve(&sandbox, settings);
    (sandbox, service)
}

/// A mock with these tools for each era and transport, with an id for it and its config entry.
fn every_kind(tools: &[&str]) -> Vec<(&'static str, Mock, Value)> {
    type Entry = fn(&Mock) -> Value;
    let kinds: [(_, _, Entry); 5] = [
        ("oldpipe", HANDSHAKE, Mock::stdio),
        ("newpipe", STATELESS, Mock::stdio),
        ("oldweb", HANDSHAKE, Mock::http),
        ("newweb", STATELESS, Mock::http),
        ("events", "2024-11-05", Mock::sse),
    ];
    let start = |(id, revision, entry): (_, _, Entry)| {
        let mock = Mock::start(revision, tools);
        (id, mock.clone(), entry(&mock))
    };
    kinds.map(start).into()
}

fn entries(kinds: &[(&str, Mock, Value)]) -> Value {
    kinds.iter().map(|(id, _, entry)| (*id, entry.clone())).collect()
}

/// The tools of `server` that a lexical search for `query` finds, by name.
fn found(service: &Service, server: &str, query: &str) -> Vec<String> {
    let answer = service.select(json!({"query": query, "mode": "lexical", "min_score": 0, "k": 128}));
    let tools = answer["tools"].as_array().unwrap().iter().filter(|tool| tool["server"] == server);
    let mut names: Vec<String> = tools.map(|tool| tool["tool"].as_str().unwrap().into()).collect();
    names.sort();
    names
}

/// Waits until selections hold exactly these tools of a server.
#[track_caller]
fn expect_tools(service: &Service, server: &str, names: &[&str]) {
    wait_until(&format!("{server} to have {names:?}"), || found(service, server, server) == names);
}

/// Waits until a server is in this state, and gives all that is shown of it.
#[track_caller]
fn expect_state(service: &Service, server: &str, state: &str) -> Value {
    wait_for(&format!("{server} to be {state}"), || {
        Some(service.get(&format!("/v1/servers/{server}")).body).filter(|status| status["state"] == state)
    })
}

#[track_caller]
fn assert_holds(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text}");
}
