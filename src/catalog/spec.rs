//! How to reach a server. Any value here may be a secret, so none of these types is `Debug`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

/// A server to crawl, with every variable of its config entry filled in.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerSpec {
    /// The id that its tools are listed under.
    pub id: String,
    /// The operator's description; when empty, the server's own is used.
    pub description: String,
    /// How to connect.
    pub transport: Transport,
    /// How long a request may take, where the entry sets that.
    pub timeout: Option<Duration>,
    /// When set, only these tools are kept.
    pub include_tools: Option<Vec<String>>,
    /// Tools that are never kept.
    pub exclude_tools: Vec<String>,
    /// Values that variables filled in, to be masked wherever a server echoes them.
    pub substituted: Vec<String>,
}

impl ServerSpec {
    /// A server with default settings.
    pub fn new(id: impl Into<String>, transport: Transport) -> Self {
        Self {
            id: id.into(),
            description: String::new(),
            transport,
            timeout: None,
            include_tools: None,
            exclude_tools: Vec::new(),
            substituted: Vec::new(),
        }
    }
}

/// The two ways to a server.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    /// A child process.
    Stdio(Stdio),
    /// A URL.
    Remote(Remote),
}

/// A program that speaks MCP on its standard streams.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stdio {
    /// The program, by path or by name.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables that it gets beside the basic ones.
    pub env: BTreeMap<String, String>,
    /// Its working folder.
    pub cwd: Option<PathBuf>,
}

/// A server behind HTTP.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    /// The MCP endpoint.
    pub url: String,
    /// Which HTTP transport it speaks.
    pub protocol: Protocol,
    /// Headers for every request.
    pub headers: BTreeMap<String, String>,
    /// A client registered ahead with its authorization server.
    pub oauth: Option<OAuthClient>,
    /// Whether it was registered over HTTP, and so may reach only the hosts that the operator allows.
    pub guarded: bool,
}

/// `text` as a URL, if it is a valid http:// or https:// one.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The HTTP transports of MCP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// Streamable HTTP, and HTTP+SSE if the server turns that down.
    #[default]
    Auto,
    /// HTTP+SSE from revision 2024-11-05.
    Sse,
}

/// An OAuth client's settings.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OAuthClient {
    /// The client id; without one, the client registers itself.
    pub client_id: Option<String>,
    /// The secret of a confidential client.
    pub client_secret: Option<String>,
    /// The scopes to ask for.
    pub scopes: Vec<String>,
    /// Whether to use the client credentials grant, which needs no person.
    pub client_credentials: bool,
}
