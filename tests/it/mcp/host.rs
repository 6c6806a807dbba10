//! A host that starts `toolscout mcp` and speaks plain JSON-RPC to it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::mock::{HANDSHAKE, STATELESS};
use crate::support::{Sandbox, wait_for};

pub const ERAS: [&str; 2] = [HANDSHAKE, STATELESS];

pub struct Host {
    child: Child,
    messages: Receiver<Value>,
    revision: &'static str,
    capabilities: Value,
    last_id: u64,
    /// The notifications so far.
    pub heard: Vec<Value>,
}

impl Host {
    /// A host that can show forms.
    pub fn start(sandbox: &Sandbox, revision: &'static str, arguments: &[&str]) -> Self {
        Self::launch(sandbox.command(&["mcp", "--model", "none"]).args(arguments), revision, json!({"elicitation": {}}))
    }

    pub fn launch(command: &mut Command, revision: &'static str, capabilities: Value) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, messages) = mpsc::channel();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        std::thread::spawn(move || {
            lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).try_for_each(|message| sender.send(message))
        });
        let mut host = Self { child, messages, revision, capabilities, last_id: 0, heard: Vec::new() };
        if revision != STATELESS {
            let greeting = host.request("initialize", greeting(revision, &host.capabilities));
            assert_eq!(greeting["result"]["protocolVersion"], revision);
            host.notify("initialized", json!({}));
        }
        host
    }

    pub fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub fn notify(&mut self, name: &str, params: Value) {
        self.write(json!({"method": format!("notifications/{name}"), "params": params}));
    }

    /// Sends a request and gives its id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.revision == STATELESS {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        self.last_id += 1;
        self.write(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    fn receive(&mut self) -> Value {
        self.messages.recv_timeout(Duration::from_secs(90)).expect("a message from toolscout")
    }

    /// The next answer, or request to the host.
    pub fn next(&mut self) -> Value {
        loop {
            let message = self.receive();
            if !message["id"].is_null() {
                return message;
            }
            self.heard.push(message);
        }
    }

    pub fn wait_to_hear(&mut self, name: &str) {
        while !self.heard.iter().any(|message| message["method"] == format!("notifications/{name}")) {
            let message = self.receive();
            self.heard.push(message);
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.next()
    }

    pub fn list(&mut self) -> Value {
        self.request("tools/list", json!({}))["result"].take()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut answer = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(answer["result"].is_object(), "{answer}");
        answer["result"].take()
    }

    pub fn search(&mut self, query: &str) -> Value {
        serde_json::from_str(text(&self.call("search_tools", json!({"query": query})))).unwrap()
    }

    /// Closes its end, and waits for toolscout to go.
    pub fn hang_up(&mut self) -> ExitStatus {
        self.child.stdin.take();
        wait_for("toolscout to end", || self.child.try_wait().unwrap())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.child.stdin.take();
        let _ = self.child.wait();
    }
}

/// The parameters of `initialize`.
pub fn greeting(revision: &str, capabilities: &Value) -> Value {
    json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": {"name": "tests", "version": "1"}})
}

/// The parameters that run a tool through `call_tool`.
pub fn through_gateway(name: &str, arguments: Value) -> Value {
    json!({"name": "call_tool", "arguments": {"name": name, "arguments": arguments}})
}

/// The text of a result that must be a success.
#[track_caller]
pub fn text(result: &Value) -> &str {
    assert_ne!(result["isError"], true, "{result}");
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}"))
}

/// The text of a result that must be toolscout's refusal with this code.
#[track_caller]
pub fn refusal<'a>(result: &'a Value, code: &str) -> &'a str {
    assert_eq!((&result["isError"], &result["_meta"]["toolscout/code"]), (&json!(true), &json!(code)), "{result}");
    result["content"][0]["text"].as_str().unwrap()
}
