//! One transport for rmcp over all three ways to a server.
//!
//! It takes list changes and progress out of the stream itself. rmcp would start a task for each,
//! which loses their order and lets a flood pile up.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt};
use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorData, GetExtensions, GetMeta, JsonRpcMessage, ProgressToken, RequestId,
    ServerJsonRpcMessage, ServerNotification, ServerResult,
};
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::call::Progress;
use super::child::Child;
use super::sse::EventChannel;
use super::streamable::Streamable;
use super::{Cause, Failure};

/// A child that has read `server/discover` and stays silent this long ignores methods that it does not know.
const PROBE_SILENCE: Duration = Duration::from_millis(1500);
/// More than is shown, so that a secret cut in two at the start is never part of what is.
const STDERR_BYTES: usize = 16 << 10;

/// What a server lets us know, across its connections.
#[derive(Default)]
pub struct Signals {
    /// Counts the reasons to list again.
    pub changes: watch::Sender<u64>,
    /// The end of the latest child's stderr.
    pub stderr: Mutex<Vec<u8>>,
}

impl Signals {
    pub fn note_change(&self) {
        self.changes.send_modify(|count| *count += 1);
    }

    pub fn log(&self, bytes: &[u8]) {
        let mut stderr = self.stderr.lock();
        stderr.extend(bytes);
        let excess = stderr.len().saturating_sub(STDERR_BYTES);
        stderr.drain(..excess);
    }
}

/// The state of one connection that its transport shares.
#[derive(Default)]
pub struct Session {
    pub signals: Arc<Signals>,
    /// No more messages will arrive.
    pub closed: CancellationToken,
    /// The server has announced a change, whatever its capabilities say.
    pub has_announced: AtomicBool,
    /// Streams on which a legacy server can announce changes.
    pub open_streams: AtomicUsize,
    /// The server answered `server/discover` after we had given up on that.
    pub discovered_late: AtomicBool,
    ending: OnceLock<Failure>,
    explained: CancellationToken,
}

impl Session {
    pub fn new(signals: Arc<Signals>) -> Arc<Self> {
        Arc::new(Self { signals, ..Self::default() })
    }

    /// Closes the connection and says why. The first reason stays.
    pub fn end(&self, reason: Failure) {
        self.ending.get_or_init(|| reason);
        self.explained.cancel();
        self.closed.cancel();
    }

    /// Puts the real reason, such as a child's exit status, in place of "closed".
    pub async fn explain(&self, failure: Failure) -> Failure {
        if failure.cause != Cause::Closed {
            return failure;
        }
        let _ = tokio::time::timeout(Duration::from_secs(1), self.explained.cancelled()).await;
        self.ending.get().cloned().unwrap_or(failure)
    }
}

pub enum Link {
    Stdio(Child),
    Http(Box<StreamableHttpClientTransport<Streamable>>),
    Sse(EventChannel),
}

impl Link {
    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let texts = match self {
            Self::Http(transport) => return transport.receive().await,
            Self::Stdio(child) => &mut child.output,
            Self::Sse(channel) => &mut channel.messages,
        };
        loop {
            if let Ok(message) = serde_json::from_str(&texts.next().await?) {
                return Some(message);
            }
        }
    }
}

/// Where `server/discover` stands on stdio.
enum Probe {
    /// It may be given up when the child ignores it.
    Unsent,
    /// The future resolves when it is time to give up.
    Pending(BoxFuture<'static, RequestId>),
    Abandoned(RequestId),
    Over,
}

pub(crate) struct Wire {
    link: Link,
    session: Arc<Session>,
    probe: Probe,
    calls: HashMap<ProgressToken, Weak<Progress>>,
    _holds_up_shutdown: TaskTrackerToken,
}

impl Wire {
    pub fn new(link: Link, session: Arc<Session>, may_abandon_probe: bool, task: TaskTrackerToken) -> Self {
        if !matches!(link, Link::Http(_)) {
            session.open_streams.store(1, Ordering::Relaxed);
        }
        // Only a child has an exit status to wait for.
        if !matches!(link, Link::Stdio(_)) {
            session.explained.cancel();
        }
        let probe = if may_abandon_probe { Probe::Unsent } else { Probe::Over };
        Self { link, session, probe, calls: HashMap::new(), _holds_up_shutdown: task }
    }

    fn note_request(&mut self, id: &RequestId, request: &ClientRequest) {
        if let (Some(progress), Some(token)) =
            (request.extensions().get::<Weak<Progress>>(), request.get_meta().get_progress_token())
        {
            self.calls.retain(|_, call| call.strong_count() > 0);
            self.calls.insert(token, progress.clone());
        }
        if let (Probe::Unsent, Link::Stdio(child)) = (&self.probe, &self.link) {
            let (started, id) = (child.started.clone(), id.clone());
            let silence = started.cancelled_owned().then(|()| tokio::time::sleep(PROBE_SILENCE));
            self.probe = Probe::Pending(silence.map(|()| id).boxed());
        }
    }

    /// Handles what rmcp is not to see, and gives back the rest.
    fn sift(&mut self, message: ServerJsonRpcMessage) -> Option<ServerJsonRpcMessage> {
        let answered = match &message {
            JsonRpcMessage::Request(_) => return Some(message),
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            JsonRpcMessage::Notification(wrapped) => {
                match &wrapped.notification {
                    ServerNotification::ToolListChangedNotification(_) => {
                        self.session.has_announced.store(true, Ordering::Relaxed);
                        self.session.signals.note_change();
                    }
                    ServerNotification::ProgressNotification(progress) => {
                        self.calls.get(&progress.params.progress_token)?.upgrade()?.report(progress.params.clone());
                    }
                    ServerNotification::SubscriptionsAcknowledgedNotification(_)
                    | ServerNotification::CancelledNotification(_) => return Some(message),
                    _ => {}
                }
                return None;
            }
        };
        match &self.probe {
            Probe::Abandoned(id) if answered == Some(id) => {
                if let JsonRpcMessage::Response(response) = &message {
                    let is_modern = matches!(response.result, ServerResult::DiscoverResult(_));
                    self.session.discovered_late.store(is_modern, Ordering::Relaxed);
                }
                None
            }
            _ => {
                self.probe = Probe::Over;
                Some(message)
            }
        }
    }
}

impl Transport<RoleClient> for Wire {
    type Error = Failure;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Failure>> + Send + 'static {
        if let JsonRpcMessage::Request(request) = &message {
            self.note_request(&request.id, &request.request);
        }
        match &mut self.link {
            Link::Http(transport) => transport.send(message).err_into().boxed(),
            Link::Stdio(child) => std::future::ready(child.send(&message)).boxed(),
            Link::Sse(channel) => channel.send(message).boxed(),
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let silence = async {
                match &mut self.probe {
                    Probe::Pending(silence) => silence.await,
                    _ => std::future::pending().await,
                }
            };
            let message = tokio::select! {
                biased;
                message = self.link.receive() => message,
                () = self.session.closed.cancelled() => None,
                id = silence => {
                    self.probe = Probe::Abandoned(id.clone());
                    return Some(JsonRpcMessage::error(ErrorData::invalid_request("no answer", None), Some(id)));
                }
            };
            let Some(message) = message else {
                self.session.closed.cancel();
                return None;
            };
            if let Some(message) = self.sift(message) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Failure> {
        match &mut self.link {
            Link::Http(transport) => Ok(transport.close().await?),
            Link::Stdio(_) | Link::Sse(_) => Ok(()),
        }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.session.closed.cancel();
    }
}
