//! Adding, listing and refreshing servers. All of it needs the admin right and a tokio runtime.

use super::Engine;
use crate::catalog::{Listing, ServerSpec};
use crate::crawl::LoginOptions;
use crate::error::{Code, Result};
use crate::policy::{Caller, Right};
use crate::sources::{ServerStatus, ServersReport};

impl Engine {
    /// Every declared server with its state, whichever process crawls it.
    pub async fn servers(&self, caller: &Caller) -> Result<ServersReport> {
        caller.require(Right::Admin)?;
        let mut report = self.0.sources.report().await?;
        // After the report, so that the tools of a server that it calls ready are searchable.
        self.unblock(Self::sync).await?;
        let view = self.0.guard.view();
        let scope = view.scope(caller, None)?;
        report.servers.retain(|status| view.shows_server(&scope, &status.id));
        for status in &mut report.servers {
            if let Some(server) = view.snapshot.server(&status.id) {
                status.description.clone_from(&server.description);
                if caller.profile().is_some() {
                    status.tools = view.snapshot.tools_of(&status.id).filter(|&tool| scope.mask.contains(tool)).count();
                } else {
                    (status.tools, status.rejected) = (server.listed.len(), server.rejected.clone());
                    status.held =
                        view.snapshot.tools_of(&status.id).filter(|&tool| view.standing(tool).is_held).count();
                }
            }
        }
        // Like rejected entries, problems may name what a profile hides.
        report.problems.retain(|_| caller.profile().is_none());
        Ok(report)
    }

    /// Registers a list of tools that needs no crawl, in place of whatever was registered under its id.
    /// The tools can be found by their words when this returns.
    pub async fn put_tools(&self, caller: &Caller, listing: Listing) -> Result<ServerStatus> {
        caller.require(Right::Admin)?;
        if let ([], [first, ..]) = (&listing.tools[..], &listing.rejected[..]) {
            return Err(Code::InvalidRequest
                .because(format!("no tool can be used, so nothing was changed; {}: {}", first.tool, first.reason)));
        }
        let id = listing.server.clone();
        self.0.sources.register_listing(listing).await?;
        self.server(caller, &id).await
    }

    /// Registers servers to crawl, for every process on this store. It waits a while for their first
    /// lists; one that fails stays registered and is tried again.
    pub async fn add_servers(&self, caller: &Caller, specs: Vec<ServerSpec>) -> Result<Vec<ServerStatus>> {
        caller.require(Right::Admin)?;
        let ids: Vec<String> = specs.iter().map(|spec| spec.id.clone()).collect();
        self.0.sources.register(specs).await?;
        self.servers_among(caller, &ids).await
    }

    /// Removes a registered server with its tools and its login.
    pub async fn remove_server(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(Right::Admin)?;
        self.0.sources.remove(id).await?;
        self.unblock(Self::sync).await
    }

    /// Has servers listed anew, and returns how that went.
    pub async fn refresh_servers(&self, caller: &Caller, ids: &[String]) -> Result<Vec<ServerStatus>> {
        caller.require(Right::Admin)?;
        self.0.sources.refresh(ids).await?;
        self.servers_among(caller, ids).await
    }

    /// Logs in to a server with OAuth, and lists it anew. `visit` gets the page that the person must open.
    pub async fn login(
        &self,
        caller: &Caller,
        id: &str,
        options: &LoginOptions,
        visit: impl FnOnce(&str),
    ) -> Result<ServerStatus> {
        caller.require(Right::Admin)?;
        self.0.sources.login(id, options, visit).await?;
        self.server(caller, id).await
    }

    /// One declared server with its state.
    pub async fn server(&self, caller: &Caller, id: &str) -> Result<ServerStatus> {
        let found = self.servers_among(caller, &[id.into()]).await?.pop();
        found.ok_or_else(|| Code::UnknownServer.because(format!("there is no server {id:?}")))
    }

    async fn servers_among(&self, caller: &Caller, ids: &[String]) -> Result<Vec<ServerStatus>> {
        let mut servers = self.servers(caller).await?.servers;
        servers.retain(|status| ids.contains(&status.id));
        Ok(servers)
    }
}
