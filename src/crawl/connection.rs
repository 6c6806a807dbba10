//! One live connection to a server, in either era of the protocol.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::model::{
    ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, ServerPeerInfo, SubscriptionFilter,
};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle_and_ct};
use rmcp::{Peer, RoleClient};

use super::wire::{Link, Session, Wire};
use super::{Crawler, Failure};

/// A server that has not acknowledged a subscription by then is polled.
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(3);

/// How to greet a server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Greeting {
    /// `server/discover`, and then `initialize` if that is turned down or ignored.
    Probe,
    /// `initialize` at once, for servers that a probe upsets.
    Initialize,
    /// `server/discover`, however long it takes.
    Discover,
    /// `initialize` over HTTP+SSE.
    Sse,
}

/// It closes when dropped.
pub struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    info: Arc<ServerPeerInfo>,
    pub(super) session: Arc<Session>,
    /// `stdio`, `http` or `sse`.
    pub transport: &'static str,
    pub(super) has_listed: AtomicBool,
    pub(super) has_called: AtomicBool,
    pub(super) used_at: Mutex<Instant>,
}

impl Connection {
    pub(super) async fn open(
        crawler: &Crawler,
        link: Link,
        session: Arc<Session>,
        greeting: Greeting,
    ) -> Result<Self, Failure> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let lifecycle = match greeting {
            Greeting::Probe => ClientLifecycleMode::Auto { preferred_versions, legacy_version: None },
            Greeting::Discover => ClientLifecycleMode::Discover { preferred_versions },
            Greeting::Initialize | Greeting::Sse => ClientLifecycleMode::Initialize,
        };
        let transport = match link {
            Link::Stdio(_) => "stdio",
            Link::Http(_) => "http",
            Link::Sse(_) => "sse",
        };
        let identity = Implementation::new("toolscout", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), identity)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let wire = Wire::new(link, session.clone(), greeting == Greeting::Probe, crawler.tasks.token());
        let service =
            match serve_client_with_lifecycle_and_ct(client, wire, lifecycle, crawler.stop.child_token()).await {
                Ok(service) => service,
                Err(error) => return Err(session.explain(error.into()).await),
            };
        let info = service.peer_info().ok_or_else(Failure::closed)?;
        let used_at = Mutex::new(Instant::now());
        Ok(Self { service, info, session, transport, has_listed: false.into(), has_called: false.into(), used_at })
    }

    pub(super) fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    /// The protocol revision in use.
    pub fn protocol_version(&self) -> &str {
        self.info.protocol_version.as_str()
    }

    /// Whether it is of the era without a handshake.
    pub fn is_stateless(&self) -> bool {
        !self.info.protocol_version.has_initialize()
    }

    /// What the server says that it is for.
    pub(super) fn description(&self) -> &str {
        let own = self.info.server_info.as_ref().and_then(|server| server.description.as_deref());
        own.or(self.info.instructions.as_deref()).unwrap_or_default()
    }

    fn announces_changes(&self) -> bool {
        let declared = self.info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true));
        declared || self.session.has_announced.load(Ordering::Relaxed)
    }

    /// Has the server's changes announced from now on, if it can do that.
    pub async fn subscribe(self: &Arc<Self>) -> Option<Subscription> {
        if !self.announces_changes() {
            return None;
        }
        if !self.is_stateless() {
            let subscription = Subscription { connection: self.clone(), listening: None };
            return subscription.is_on(self).then_some(subscription);
        }
        let listen = self.peer().listen(SubscriptionFilter::builder().tools_list_changed().build());
        let listening = tokio::time::timeout(SUBSCRIBE_TIMEOUT, listen).await.ok()?.ok()?;
        let granted = listening.acknowledged().tools_list_changed == Some(true);
        granted.then(|| Subscription { connection: self.clone(), listening: Some(listening) })
    }
}

/// Keeps a connection open for its announcements, which arrive at [`super::Upstream::changes`].
pub struct Subscription {
    connection: Arc<Connection>,
    /// The `subscriptions/listen` request, in the era that needs one.
    listening: Option<rmcp::service::Subscription>,
}

impl Subscription {
    /// Whether it still works, and on this connection.
    pub fn is_on(&self, connection: &Arc<Connection>) -> bool {
        Arc::ptr_eq(&self.connection, connection)
            && match &self.listening {
                Some(listening) => listening.end().is_none(),
                None => connection.session.open_streams.load(Ordering::Relaxed) > 0,
            }
    }

    pub async fn ended(&mut self) {
        match &mut self.listening {
            Some(listening) => while let Ok(Some(_)) = listening.next().await {},
            None => self.connection.session.closed.cancelled().await,
        }
    }
}
