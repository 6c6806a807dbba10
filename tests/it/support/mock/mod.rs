//! An MCP server for tests, with the faults that real ones have. It speaks every transport at once,
//! on loopback, and the test changes it while it runs.

mod http;
mod oauth;
mod protocol;
mod stdio;

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::broadcast;

use super::tool;

pub const STATELESS: &str = "2026-07-28";
pub const HANDSHAKE: &str = "2025-11-25";

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// Reads requests and answers none.
    Hang,
    /// Answers every request with this error message.
    Fail(String),
    /// Says nothing to a method that it does not know.
    IgnoreUnknown,
    /// Hangs up when the first message is not `initialize`.
    QuitOnProbe,
    /// Lists nothing, once.
    Blink,
    EndlessCursors,
    RepeatCursor,
    /// Rejects the next cursor, once.
    RejectCursor,
    /// Sends every HTTP request to this URL.
    Redirect(String),
}

/// How the server behaves, and what it has seen.
#[derive(Default)]
pub struct State {
    pub revision: &'static str,
    pub tools: Vec<Value>,
    /// Whether it declares and sends `list_changed`.
    pub announces: bool,
    /// Answers the GET stream with 405.
    pub refuses_stream: bool,
    pub page_size: Option<usize>,
    pub ttl_ms: u64,
    /// Before each answer.
    pub delay: Duration,
    pub fault: Fault,
    /// Requires OAuth.
    pub oauth: Option<oauth::Provider>,
    /// Every message received. One that came over HTTP has its headers under `headers`.
    pub received: Vec<Value>,
    /// The process id and environment of each stdio child so far.
    pub children: Vec<Value>,
    pub open_children: usize,
    /// The number in the only session id that is valid.
    pub session: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Changed,
    DropStreams,
}

struct Inner {
    state: Mutex<State>,
    events: broadcast::Sender<Event>,
    http: SocketAddr,
}

#[derive(Clone)]
pub struct Mock {
    inner: Arc<Inner>,
    stdio: SocketAddr,
}

impl Mock {
    /// A server of this revision that announces changes. Each tool is described by its own name.
    ///
    /// Calls are answered by name: `progress` reports three steps first, `ask` needs input once, `hang` never
    /// answers, `crash` hangs up, `fail` gives a JSON-RPC error, and any other echoes its arguments.
    pub fn start(revision: &'static str, tools: &[&str]) -> Self {
        let [http, stdio] = [(); 2].map(|()| RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap());
        let tools = tools.iter().map(|name| tool(name, name)).collect();
        let inner = Arc::new(Inner {
            state: Mutex::new(State { revision, tools, announces: true, ..State::default() }),
            events: broadcast::Sender::new(1024),
            http: http.local_addr().unwrap(),
        });
        let mock = Self { inner: inner.clone(), stdio: stdio.local_addr().unwrap() };
        RUNTIME.spawn(http::serve(http, inner.clone()));
        RUNTIME.spawn(stdio::serve(stdio, inner));
        mock
    }

    pub fn with(self, change: impl FnOnce(&mut State)) -> Self {
        change(&mut self.state());
        self
    }

    pub fn with_oauth(self) -> Self {
        self.with(|state| state.oauth = Some(oauth::Provider::default()))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.inner.state.lock()
    }

    /// Replaces the tools, and announces that if the server does such things.
    pub fn set_tools(&self, tools: Vec<Value>) {
        self.state().tools = tools;
        self.announce();
    }

    pub fn announce(&self) {
        if self.state().announces {
            let _ = self.inner.events.send(Event::Changed);
        }
    }

    /// Ends every subscription and GET stream.
    pub fn drop_streams(&self) {
        let _ = self.inner.events.send(Event::DropStreams);
    }

    /// The messages received with this method.
    pub fn received(&self, method: &str) -> Vec<Value> {
        self.state().received.iter().filter(|message| message["method"] == method).cloned().collect()
    }

    /// `127.0.0.1:PORT`.
    pub fn host(&self) -> String {
        self.inner.http.to_string()
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.host())
    }

    /// A config entry for Streamable HTTP.
    pub fn http(&self) -> Value {
        json!({"url": self.url()})
    }

    /// A config entry for HTTP+SSE that does not say which transport it is.
    pub fn sse(&self) -> Value {
        json!({"url": format!("http://{}/sse", self.host())})
    }

    /// A config entry for stdio. The child is this test binary, whose harness prints noise on stdout first.
    pub fn stdio(&self) -> Value {
        let bridge = concat!(module_path!(), "::stdio::bridge").split_once("::").unwrap().1;
        json!({
            "command": std::env::current_exe().unwrap(),
            "args": ["--ignored", "--exact", bridge],
            "env": {stdio::ADDRESS_VARIABLE: self.stdio.to_string()},
        })
    }
}
