//! Connections to MCP servers: listing their tools, hearing of changes, and forwarding calls.
//!
//! rmcp runs the protocol. The transports under it are ours, because its own drop unknown tool
//! fields, fail a page over one bad tool, and lack HTTP+SSE. An [`Upstream`] is one server: it
//! connects on need, and masks secrets in all that leaves this module. `sources` decides when to list.

mod call;
mod child;
mod connection;
mod endpoint;
mod failure;
mod login;
mod message;
mod oauth;
mod pages;
mod secrets;
mod settings;
mod sse;
mod streamable;
mod upstream;
mod wire;

use std::sync::Arc;
use std::time::Duration;

pub use call::Relay;
pub use connection::{Connection, Subscription};
pub(crate) use failure::{Cause, Failure};
pub use login::LoginOptions;
pub use oauth::forget_login;
pub use pages::Pages;
pub use settings::CrawlSettings;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub use upstream::{Upstream, preview};

use crate::error::Result;
use crate::store::Store;

/// Longer than a child takes to end, and so it cuts short only a goodbye to a silent HTTP server.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(3);

/// What all upstreams of a process share.
pub struct Crawler {
    pub settings: CrawlSettings,
    pub store: Store,
    /// Cancelled on shutdown.
    pub stop: CancellationToken,
    /// Whatever shutdown must wait for.
    pub tasks: TaskTracker,
    clients: endpoint::Clients,
}

impl Crawler {
    pub fn new(store: &Store, settings: &CrawlSettings) -> Arc<Self> {
        Arc::new(Self {
            settings: settings.clone(),
            store: store.clone(),
            stop: CancellationToken::new(),
            tasks: TaskTracker::new(),
            clients: endpoint::Clients::default(),
        })
    }

    /// Runs `work` on the store, off the async threads.
    pub async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        self.tasks.spawn_blocking(move || work(&store)).await?
    }

    /// Closes every connection and ends every child.
    pub async fn shutdown(&self) {
        self.stop.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(SHUTDOWN_WAIT, self.tasks.wait()).await;
    }
}

/// Hundreds of servers need more sockets and pipes than the usual soft limit allows.
pub fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        // The most that macOS grants.
        const WANTED: u64 = 10_240;
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        if current.is_some_and(|current| current < WANTED) {
            let current = Some(maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
            let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
        }
    }
}
