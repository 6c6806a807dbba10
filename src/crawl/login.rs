//! The OAuth login that needs a person: an authorization code with PKCE, returned to a port on loopback.

use std::net::Ipv4Addr;
use std::time::Duration;

use axum::extract::RawQuery;
use rmcp::transport::{AuthorizationRequest, AuthorizationSession, CredentialStore, WWWAuthenticateParams};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::endpoint::Endpoint;
use super::oauth::{Authorizer, Credential};
use super::{Cause, Failure, Upstream};
use crate::catalog::{Transport, web_url};
use crate::error::{Code, Result};

const PERSON_TIMEOUT: Duration = Duration::from_secs(600);

/// How to log in to a server.
#[derive(Clone, Debug, Default)]
pub struct LoginOptions {
    /// The port of the redirect URI, `http://127.0.0.1:PORT/callback`. With 0, any free one is taken.
    pub port: u16,
    /// The URL of a client ID metadata document, used where the authorization server supports those.
    pub client_metadata_url: Option<String>,
}

impl Upstream {
    /// Logs in and stores the tokens. `visit` gets the page that the person must open.
    pub async fn login(&self, options: &LoginOptions, visit: impl FnOnce(&str)) -> Result<()> {
        let Transport::Remote(remote) = &self.spec.transport else {
            return Err(Code::InvalidRequest.because("a stdio server has no login; put its credentials in `env`"));
        };
        let endpoint = Endpoint::new(&self.crawler, &self.spec.id, remote, &self.secrets).await?;
        let Some(authorizer) = endpoint.authorizer.as_ref().filter(|authorizer| !authorizer.client.client_credentials)
        else {
            return Err(
                Code::InvalidRequest.because("the server's entry has its own credentials, and so needs no login")
            );
        };
        let listed = async { self.list(&self.connect().await?).await }.await;
        self.reconnect();
        let challenge = match listed {
            Err(Failure { cause: Cause::Login(challenge), .. }) => challenge,
            _ => None,
        };
        Ok(authorize(authorizer, challenge, options, visit).await.map_err(|failure| self.mask(failure))?)
    }
}

async fn authorize(
    authorizer: &Authorizer,
    challenge: Option<String>,
    options: &LoginOptions,
    visit: impl FnOnce(&str),
) -> Result<(), Failure> {
    let local =
        |error| Cause::Other.because(format!("cannot listen for the browser's return: {error}; name another --port"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await.map_err(local)?;
    let redirect_uri = format!("http://{}/callback", listener.local_addr().map_err(local)?);

    let earlier = authorizer.read().await?;
    let (mut manager, issued) = authorizer.discover(challenge.as_deref().or(earlier.step_up.as_deref())).await?;
    let mut scopes = authorizer.client.scopes.clone();
    if scopes.is_empty() {
        scopes = manager.select_initial_scopes(&[]).await;
    }
    // A token with only the newly demanded scopes would lose what the old one could do.
    if let Some(step_up) = &earlier.step_up {
        let demanded = WWWAuthenticateParams::parse(step_up, &authorizer.url).scope.unwrap_or_default();
        scopes.extend(demanded.split_whitespace().map(str::to_owned));
        scopes.extend(earlier.tokens.into_iter().flat_map(|tokens| tokens.granted_scopes));
        scopes.sort();
        scopes.dedup();
    }

    let mut request = AuthorizationRequest::new(&redirect_uri).with_scopes(&scopes).with_initial_scope_selection();
    request.client_name = Some("toolscout".into());
    request.client_metadata_url = options.client_metadata_url.clone();
    (request.client_id, request.client_secret) =
        (authorizer.client.client_id.clone(), authorizer.client.client_secret.clone());
    let mut client_secret = None;
    // Registered here, because a session would not give away the secret that refreshing needs.
    if request.client_id.is_none() && request.client_metadata_url.is_none() {
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let client = manager.register_client("toolscout", &redirect_uri, &scopes).await.map_err(|error| {
            Cause::Other
                .because(format!("{error}; register a client with the provider and give its id in the server's entry"))
        })?;
        client_secret.clone_from(&client.client_secret);
        (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
    }
    let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
    let page = web_url(session.get_authorization_url())
        .ok_or_else(|| Cause::Other.because("the authorization endpoint is not a web address"))?;

    visit(page.as_str());
    let query = wait_for_return(listener, parameter(page.query(), "state")).await?;
    if let Some(error) = parameter(Some(&query), "error") {
        return Err(Cause::Other.because(format!("the login was refused: {error}")));
    }
    session.handle_callback_url(&format!("{redirect_uri}?{query}")).await?;
    Ok(authorizer.write(Credential { tokens: issued.load().await?, client_secret, step_up: None }).await?)
}

fn parameter(query: Option<&str>, name: &str) -> Option<String> {
    url::form_urlencoded::parse(query?.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// The query of the first request that carries `state`. Any other page in the browser could send one without.
async fn wait_for_return(listener: TcpListener, state: Option<String>) -> Result<String, Failure> {
    let (sender, mut queries) = mpsc::channel(1);
    let callback = move |RawQuery(query): RawQuery| async move {
        if parameter(query.as_deref(), "state") != state {
            return "This is not the login that toolscout is waiting for.";
        }
        let _ = sender.try_send(query.unwrap_or_default());
        "You can close this page and return to toolscout."
    };
    let serving = axum::serve(listener, axum::Router::new().route("/callback", axum::routing::get(callback)));
    tokio::select! {
        Some(query) = queries.recv() => Ok(query),
        _ = tokio::time::timeout(PERSON_TIMEOUT, serving.into_future()) => Err(Failure::timeout(PERSON_TIMEOUT)),
    }
}
