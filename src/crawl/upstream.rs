//! One server as this process sees it: connected on need, with its secrets masked in all that it reports.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorCode, ErrorData};
use tokio::sync::watch;

use super::child::{self, Child};
use super::connection::Greeting;
use super::endpoint::{self, Endpoint};
use super::secrets::Secrets;
use super::sse::EventChannel;
use super::streamable::Streamable;
use super::wire::{Link, Session, Signals};
use super::{Cause, Connection, Crawler, Failure, Pages, Relay, pages};
use crate::catalog::{Listing, Protocol, ServerSpec, Transport, check_name};
use crate::error::{Code, Error, Result};

const MESSAGE_CHARACTERS: usize = 500;
const SHOWN_STDERR_BYTES: usize = 2 << 10;
/// A server that was called may hold state, such as an open browser, and so it is kept this many times longer.
const IDLE_FACTOR_AFTER_CALL: u32 = 30;

pub struct Upstream {
    pub spec: ServerSpec,
    pub(super) crawler: Arc<Crawler>,
    pub(super) secrets: Arc<Secrets>,
    signals: Arc<Signals>,
    connection: Mutex<Option<Arc<Connection>>>,
    /// The greeting to try first. Its lock is held while connecting.
    greeting: tokio::sync::Mutex<Option<Greeting>>,
}

impl Upstream {
    pub fn new(crawler: &Arc<Crawler>, spec: ServerSpec) -> Arc<Self> {
        Arc::new(Self {
            crawler: crawler.clone(),
            secrets: Arc::new(Secrets::of(&spec)),
            spec,
            signals: Arc::default(),
            connection: Mutex::default(),
            greeting: tokio::sync::Mutex::default(),
        })
    }

    /// Refuses a spec that could never work, or that may not be used.
    pub fn check(&self) -> Result<()> {
        check_name("the server id", &self.spec.id)?;
        match &self.spec.transport {
            Transport::Remote(remote) => endpoint::check(&self.crawler, remote).map(drop),
            Transport::Stdio(stdio) => check_name("the command", &stdio.command),
        }
    }

    pub fn is_stdio(&self) -> bool {
        matches!(self.spec.transport, Transport::Stdio(_))
    }

    pub fn target(&self) -> String {
        target(&self.spec, &self.secrets)
    }

    /// Counts the reasons to list again.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.signals.changes.subscribe()
    }

    /// The last lines that the latest child wrote to stderr.
    pub fn stderr(&self) -> String {
        let text = self.secrets.mask_message(&String::from_utf8_lossy(&self.signals.stderr.lock()));
        text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN_STDERR_BYTES))..].trim().to_owned()
    }

    pub fn timeout(&self) -> Duration {
        self.spec.timeout.unwrap_or(self.crawler.settings.timeout)
    }

    /// The open connection, or a new one.
    pub async fn connect(&self) -> Result<Arc<Connection>, Failure> {
        let open = || self.connection.lock().clone().filter(|connection| !connection.session.closed.is_cancelled());
        if let Some(connection) = open() {
            return Ok(connection);
        }
        let connecting = async {
            let mut greeting = self.greeting.lock().await;
            if let Some(connection) = open() {
                return Ok(connection);
            }
            let known = greeting.take();
            // This stays only if time runs out, which an HTTP server that ignores the probe would cause each time.
            *greeting = (known.is_none() && !self.is_stdio()).then_some(Greeting::Initialize);
            let negotiated = self.negotiate(known).await;
            *greeting = negotiated.as_ref().ok().map(|(_, worked)| *worked);
            let (connection, _) = negotiated?;
            Ok(self.connection.lock().insert(Arc::new(connection)).clone())
        };
        // Boxed, because it is large and every call would carry it.
        let connected = tokio::time::timeout(self.timeout(), Box::pin(connecting)).await;
        connected.unwrap_or_else(|_| Err(Failure::timeout(self.timeout()))).map_err(|failure| self.mask(failure))
    }

    /// Tries the greetings that the server's answers leave open.
    async fn negotiate(&self, mut known: Option<Greeting>) -> Result<(Connection, Greeting), Failure> {
        let first = match &self.spec.transport {
            Transport::Remote(remote) if remote.protocol == Protocol::Sse => Greeting::Sse,
            _ => Greeting::Probe,
        };
        let mut greeting = known.unwrap_or(first);
        loop {
            let session = Session::new(self.signals.clone());
            let failure = match self.open(greeting, session.clone()).await {
                Ok(connection) => return Ok((connection, greeting)),
                Err(failure) => failure,
            };
            greeting = match (greeting, &failure.cause) {
                (_, Cause::Unreachable | Cause::Login(_)) => return Err(failure),
                // The server may have been replaced by one of the other era.
                _ if known.take().is_some_and(|known| known != first) => first,
                (Greeting::Probe, _) if session.discovered_late.load(Ordering::Relaxed) => Greeting::Discover,
                (Greeting::Probe, _) => Greeting::Initialize,
                (Greeting::Initialize, Cause::Refused) => Greeting::Sse,
                _ => return Err(failure),
            };
        }
    }

    async fn open(&self, greeting: Greeting, session: Arc<Session>) -> Result<Connection, Failure> {
        let link = match &self.spec.transport {
            Transport::Stdio(stdio) => Link::Stdio(Child::spawn(&self.crawler, stdio, &session)?),
            Transport::Remote(remote) => {
                let endpoint = Endpoint::new(&self.crawler, &self.spec.id, remote, &self.secrets).await?;
                match greeting {
                    Greeting::Sse => Link::Sse(EventChannel::open(endpoint, session.clone()).await?),
                    _ => Link::Http(Box::new(Streamable::transport(endpoint, session.clone()))),
                }
            }
        };
        Connection::open(&self.crawler, link, session, greeting).await
    }

    /// Every page of the server's tools. After a failure the next use connects anew.
    pub async fn list(&self, connection: &Arc<Connection>) -> Result<Pages, Failure> {
        let pages = Pages::fetch(connection, self.timeout()).await;
        *connection.used_at.lock() = Instant::now();
        match pages {
            Ok(pages) => Ok(pages),
            Err(failure) => Err(self.give_up(connection, failure).await),
        }
    }

    /// The tools on `pages` that the entry wants. It blocks.
    pub fn listing(&self, pages: Pages) -> Result<Listing> {
        pages.into_listing(&self.spec, &self.secrets)
    }

    /// Sends a call once. The inner error is the server's own answer. Dropping the future cancels the call.
    pub async fn call(
        &self,
        params: CallToolRequestParams,
        relay: Relay,
    ) -> Result<Result<CallToolResponse, ErrorData>> {
        if !pages::is_wanted(&self.spec, &params.name) {
            return Err(Code::UnknownTool.because("the server's config entry turns that tool off"));
        }
        let not_sent = |failure| Error::from(failure).at(format!("the call was not sent to {:?}", self.spec.id));
        let connection = self.connect().await.map_err(not_sent)?;
        // rmcp learns from a list which arguments go into headers.
        if connection.transport == "http" && connection.is_stateless() && !connection.has_listed.load(Ordering::Relaxed)
        {
            Box::pin(self.list(&connection)).await.map_err(not_sent)?;
        }
        let timeout = self.spec.timeout.unwrap_or(self.crawler.settings.call_timeout);
        let answer = connection.call(params, relay, timeout).await;
        *connection.used_at.lock() = Instant::now();
        let failure = match answer {
            Ok(Ok(response)) => return Ok(Ok(response)),
            Ok(Err(mut error)) => {
                if error.code == ErrorCode::HEADER_MISMATCH {
                    connection.has_listed.store(false, Ordering::Relaxed);
                }
                error.message = self.secrets.mask_message(&error.message).into();
                error.data = error
                    .data
                    .and_then(|data| serde_json::from_str(&self.secrets.mask_definition(&data.to_string())).ok());
                return Ok(Err(error));
            }
            // The connection may hold state, and these say nothing against it. A child that ended is replaced anyway.
            Err(failure) if self.is_stdio() || matches!(failure.cause, Cause::Timeout | Cause::Login(_)) => {
                self.mask(connection.session.explain(failure).await)
            }
            Err(failure) => self.give_up(&connection, failure).await,
        };
        let Error { code, message } = failure.into();
        Err(code.because(format!("server {:?}: {message}; the call may have run, and is not repeated", self.spec.id)))
    }

    /// Stops a child that nothing has used for a while. A subscription or a running call counts as use.
    pub fn stop_if_idle(&self) {
        self.connection.lock().take_if(|connection| {
            let factor = if connection.has_called.load(Ordering::Relaxed) { IDLE_FACTOR_AFTER_CALL } else { 1 };
            let is_idle = connection.used_at.lock().elapsed() > self.crawler.settings.idle.saturating_mul(factor);
            self.is_stdio() && is_idle && Arc::strong_count(connection) == 1
        });
    }

    /// Makes the next use connect anew, unless calls may have left state in this connection.
    pub fn reconnect(&self) {
        self.connection.lock().take_if(|connection| !connection.has_called.load(Ordering::Relaxed));
    }

    async fn give_up(&self, connection: &Arc<Connection>, failure: Failure) -> Failure {
        self.connection.lock().take_if(|current| Arc::ptr_eq(current, connection));
        self.mask(connection.session.explain(failure).await)
    }

    pub(super) fn mask(&self, failure: Failure) -> Failure {
        let masked = self.secrets.mask_message(&failure.message);
        let one_line = masked.chars().map(|character| if character.is_control() { ' ' } else { character });
        failure.cause.because(one_line.take(MESSAGE_CHARACTERS).collect::<String>())
    }
}

/// The program or the URL's origin. Arguments, paths and queries may hold secrets.
fn target(spec: &ServerSpec, secrets: &Secrets) -> String {
    secrets.mask_message(&match &spec.transport {
        Transport::Stdio(stdio) => child::program_name(stdio).to_owned(),
        Transport::Remote(remote) => {
            url::Url::parse(&remote.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
        }
    })
}

/// What crawling `spec` would run or reach, for a person to agree to.
pub fn preview(spec: &ServerSpec) -> String {
    let secrets = Secrets::of(spec);
    let Transport::Stdio(stdio) = &spec.transport else { return target(spec, &secrets) };
    let variables = stdio.env.keys().map(|name| format!("{name}=***"));
    let words =
        std::iter::once(&stdio.command).chain(&stdio.args).map(|word| match secrets.mask_argument(word, spec) {
            word if word.contains(char::is_whitespace) => format!("{word:?}"),
            word => word,
        });
    variables.chain(words).collect::<Vec<_>>().join(" ")
}
