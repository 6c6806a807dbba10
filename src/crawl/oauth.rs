//! OAuth tokens for one server: stored for all processes, and renewed by one at a time.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use parking_lot::Mutex;
use rmcp::transport::auth::OAuthClientConfig;
use rmcp::transport::{
    AuthError, AuthorizationManager, ClientCredentialsConfig, CredentialStore, InMemoryCredentialStore,
    OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest, StoredCredentials, WWWAuthenticateParams,
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::secrets::Secrets;
use super::{Cause, Crawler, Failure, endpoint};
use crate::catalog::{Fingerprint, OAuthClient, Remote, ServerSpec, Transport};
use crate::error::{Error, Result};
use crate::store::{Kind, Store};

/// A token is renewed when this share of its life is over.
const USED_SHARE: f64 = 0.9;
const TURN_INTERVAL: Duration = Duration::from_millis(50);

/// A `Kind::Credential` record.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Credential {
    pub tokens: Option<StoredCredentials>,
    /// The secret that dynamic registration gave.
    pub client_secret: Option<String>,
    /// The last challenge that asked for more scopes, which the next login requests.
    pub step_up: Option<String>,
}

#[derive(Clone)]
struct Token {
    text: String,
    renew_at: Option<i64>,
}

impl Credential {
    fn token(&self) -> Option<Token> {
        let tokens = self.tokens.as_ref()?;
        let response = serde_json::to_value(&tokens.token_response).ok()?;
        let lifetime = response["expires_in"].as_f64().zip(tokens.token_received_at);
        let renew_at = lifetime.map(|(seconds, received_at)| (received_at as f64 + seconds * USED_SHARE) as i64);
        Some(Token { text: response["access_token"].as_str()?.into(), renew_at })
    }
}

/// A token is bound to its URL, so an entry that is pointed elsewhere never sends it there.
fn record_key(id: &str, remote: &Remote) -> String {
    Fingerprint::of(format!("{id}\0{}", remote.url)).to_string()
}

/// Erases the login of a server that is removed.
pub fn forget_login(store: &Store, spec: &ServerSpec) -> Result<()> {
    match &spec.transport {
        Transport::Remote(remote) => store.delete_record(Kind::Credential, &record_key(&spec.id, remote)).map(drop),
        Transport::Stdio(_) => Ok(()),
    }
}

pub struct Authorizer {
    crawler: Arc<Crawler>,
    server: String,
    key: String,
    pub url: Url,
    pub client: OAuthClient,
    guarded: bool,
    secrets: Arc<Secrets>,
    token: Mutex<Option<Token>>,
    turn: tokio::sync::Mutex<()>,
}

impl Authorizer {
    pub async fn load(
        crawler: &Arc<Crawler>,
        id: &str,
        remote: &Remote,
        url: &Url,
        secrets: &Arc<Secrets>,
    ) -> Result<Arc<Self>> {
        let authorizer = Self {
            crawler: crawler.clone(),
            server: id.into(),
            key: record_key(id, remote),
            url: url.clone(),
            client: remote.oauth.clone().unwrap_or_default(),
            guarded: remote.guarded,
            secrets: secrets.clone(),
            token: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        };
        authorizer.adopt(&authorizer.read().await?);
        Ok(Arc::new(authorizer))
    }

    /// The token to send, if there is one.
    pub async fn token(self: &Arc<Self>) -> Result<Option<String>, Failure> {
        let Some(token) = self.token.lock().clone() else { return Ok(None) };
        if token.renew_at.is_none_or(|time| Timestamp::now().as_second() < time) {
            return Ok(Some(token.text));
        }
        // If renewal fails, the server decides whether the old token still does.
        *self.token.lock() = Some(Token { renew_at: None, ..token.clone() });
        Ok(self.renew(Some(token.text.clone()), None).await.ok().flatten().or(Some(token.text)))
    }

    /// A token other than `spent`, if one can be had without a person.
    pub async fn renew(
        self: &Arc<Self>,
        spent: Option<String>,
        challenge: Option<String>,
    ) -> Result<Option<String>, Failure> {
        let this = self.clone();
        let limit = self.crawler.settings.timeout;
        // A task of its own, because a rotated refresh token is lost for good if its caller goes away.
        let renewal = self
            .crawler
            .tasks
            .spawn(async move { tokio::time::timeout(limit, this.renew_in_turn(spent, challenge)).await });
        renewal.await.map_err(Error::from)?.map_err(|_| Failure::timeout(limit))?
    }

    async fn renew_in_turn(&self, spent: Option<String>, challenge: Option<String>) -> Result<Option<String>, Failure> {
        let _turn = self.turn.lock().await;
        let mut lease = None;
        let credential = loop {
            let credential = self.read().await?;
            if credential.token().is_some_and(|token| Some(token.text) != spent) {
                return Ok(self.adopt(&credential));
            }
            if credential.tokens.is_none() && !self.client.client_credentials {
                return Ok(None);
            }
            if lease.is_some() {
                break credential;
            }
            let name = format!("token {}", self.key);
            lease = self.crawler.with_store(move |store| store.try_lease(&name)).await?;
            if lease.is_none() {
                tokio::time::sleep(TURN_INTERVAL).await;
            }
        };

        let (mut manager, issued) = self.discover(challenge.as_deref()).await?;
        if self.client.client_credentials {
            self.exchange_secret(&mut manager).await?;
        } else if let Some(tokens) = credential.tokens.clone() {
            let mut client = OAuthClientConfig::new(&tokens.client_id, self.url.as_str());
            client.client_secret = credential.client_secret.clone().or(self.client.client_secret.clone());
            manager.configure_client(client)?;
            issued.save(tokens).await?;
            // rmcp refuses to send a refresh token to any issuer but its own.
            match manager.refresh_token().await {
                Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => return Ok(None),
                outcome => drop(outcome?),
            }
        }
        let credential = Credential { tokens: issued.load().await?, ..credential };
        self.write(credential.clone()).await?;
        Ok(self.adopt(&credential))
    }

    async fn exchange_secret(&self, manager: &mut AuthorizationManager) -> Result<(), Failure> {
        let OAuthClient { client_id: Some(client_id), client_secret: Some(client_secret), mut scopes, .. } =
            self.client.clone()
        else {
            return Err(
                Cause::Unreachable.because("the client credentials grant needs a client id and a client secret")
            );
        };
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
            scopes.retain(|scope| scope != "offline_access");
        }
        let config = ClientCredentialsConfig::ClientSecret {
            client_id,
            client_secret,
            scopes,
            resource: Some(self.url.to_string()),
        };
        manager.validate_client_credentials_metadata(&config)?;
        manager.configure_client_credentials(&config)?;
        Ok(manager.exchange_client_credentials(&config).await.map(drop)?)
    }

    /// The failure for a request that no token got through.
    pub async fn denied(&self, status: StatusCode, challenge: Option<String>) -> Failure {
        let wants_scopes = challenge
            .as_ref()
            .is_some_and(|text| WWWAuthenticateParams::parse(text, &self.url).is_insufficient_scope());
        if wants_scopes
            && let Ok(credential) = self.read().await
            && credential.step_up != challenge
        {
            let _ = self.write(Credential { step_up: challenge.clone(), ..credential }).await;
        }
        let remedy = match self.client.client_credentials {
            true => "check the OAuth client and its scopes".to_owned(),
            false => {
                format!("run `toolscout servers login {:?}`, or give the server an Authorization header", self.server)
            }
        };
        Cause::Login(challenge).because(format!("HTTP {status}; {remedy}"))
    }

    /// Finds the authorization server. The manager puts the tokens that it gets into the store beside it.
    pub async fn discover(
        &self,
        challenge: Option<&str>,
    ) -> Result<(AuthorizationManager, InMemoryCredentialStore), Failure> {
        let mut manager = match self.guarded {
            true => {
                AuthorizationManager::new_with_oauth_http_client(
                    self.url.clone(),
                    Arc::new(Guarded(self.crawler.clone())),
                )
                .await?
            }
            false => AuthorizationManager::new(self.url.clone()).await?,
        };
        let issued = InMemoryCredentialStore::new();
        manager.set_credential_store(issued.clone());
        let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
        manager.set_metadata(metadata);
        Ok((manager, issued))
    }

    pub async fn read(&self) -> Result<Credential> {
        let key = self.key.clone();
        Ok(self.crawler.with_store(move |store| store.record(Kind::Credential, &key)).await?.unwrap_or_default())
    }

    pub async fn write(&self, credential: Credential) -> Result<()> {
        let key = self.key.clone();
        self.crawler.with_store(move |store| store.put_record(Kind::Credential, &key, &credential)).await
    }

    fn adopt(&self, credential: &Credential) -> Option<String> {
        let token = credential.token()?;
        self.secrets.learn(&token.text);
        Some(self.token.lock().insert(token).text.clone())
    }
}

/// Keeps the OAuth requests of a server registered over HTTP to the allowed hosts.
struct Guarded(Arc<Crawler>);

impl OAuthHttpClient for Guarded {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut outgoing = reqwest::Request::try_from(request.request)?;
            *outgoing.timeout_mut() = request.timeout;
            self.0.settings.check_host(outgoing.url())?;
            let response = self.0.clients.for_url(outgoing.url())?.execute(outgoing).await?;
            let mut answer = http::Response::new(Vec::new());
            (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
            *answer.body_mut() = endpoint::read_body(response).await?;
            Ok(answer)
        })
    }
}
