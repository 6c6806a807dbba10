//! `POST /v1/call` and `Engine::call`.

mod confirming;
mod forwarding;

use serde_json::{Value, json};

use crate::support::mock::Mock;
use crate::support::{Sandbox, Service, annotated};

/// Writes a `toolscout.toml` with these servers and further settings, and gives its path.
pub fn configure(sandbox: &Sandbox, servers: Value, settings: &str) -> String {
    let hosts_file = sandbox.write("servers.json", json!({"mcpServers": servers}).to_string());
    sandbox.write("toolscout.toml", format!("configs = [{}]\n{settings}", json!(hosts_file)))
}

/// A tool that says of itself that it only reads.
pub fn read_only(name: &str) -> Value {
    annotated(name, name, json!({"readOnlyHint": true}))
}

pub fn key(service: &Service, name: &str, rights: &[&str]) -> String {
    service.post("/v1/keys", json!({"name": name, "rights": rights})).ok()["key"].as_str().unwrap().into()
}

/// A service with `mock` as the server `m`.
fn serve(sandbox: &Sandbox, mock: &Mock, settings: &str) -> Service {
    let (files, tools) = (configure(sandbox, json!({"m": mock.stdio()}), settings), mock.state().tools.len());
    sandbox.serve(&["--config", &files, "--model", "none"]).with_tools(tools)
}
