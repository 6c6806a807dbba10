//! The mock's authorization server. It agrees to every login, and rotates its refresh tokens.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Inner;

type Fields = HashMap<String, String>;

#[derive(Default)]
pub struct Provider {
    /// The grant type of each token issued. The last token is the only valid one.
    pub grants: Vec<String>,
    /// Turns the last access token down, but not its refresh token.
    pub has_expired: bool,
    /// How long new tokens claim to last, where not an hour.
    pub lifetime_seconds: Option<u64>,
    /// Names this authorization server instead of itself.
    pub issuer: Option<String>,
    /// How often its metadata was fetched.
    pub look_ups: usize,
    code_challenge: String,
}

impl Provider {
    pub fn refusal(&self, address: SocketAddr, headers: &HeaderMap) -> Option<Response> {
        let valid = format!("Bearer access-token-{}", self.grants.len());
        let challenge = format!(r#"Bearer resource_metadata="http://{address}/resource""#);
        (self.has_expired || headers.get("authorization").is_none_or(|sent| *sent != valid))
            .then(|| (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response())
    }
}

pub(super) fn routes() -> Router<Arc<Inner>> {
    Router::new()
        .route("/resource", get(resource))
        .route("/.well-known/oauth-authorization-server", get(metadata))
        .route(
            "/register",
            post(Json(json!({"client_id": "new", "client_secret": "client-secret-1", "redirect_uris": []}))),
        )
        .route("/authorize", get(authorize))
        .route("/token", post(token))
}

fn provider<T>(inner: &Inner, work: impl FnOnce(&mut Provider) -> T) -> T {
    work(inner.state.lock().oauth.as_mut().unwrap())
}

async fn resource(State(inner): State<Arc<Inner>>) -> Json<Value> {
    let own = format!("http://{}", inner.http);
    let issuer = provider(&inner, |provider| provider.issuer.clone()).unwrap_or(own.clone());
    Json(json!({"resource": format!("{own}/mcp"), "authorization_servers": [issuer]}))
}

async fn metadata(State(inner): State<Arc<Inner>>) -> Json<Value> {
    provider(&inner, |provider| provider.look_ups += 1);
    let issuer = format!("http://{}", inner.http);
    Json(json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "registration_endpoint": format!("{issuer}/register"),
        "token_endpoint_auth_methods_supported": ["client_secret_post"],
        "code_challenge_methods_supported": ["S256"],
    }))
}

async fn authorize(State(inner): State<Arc<Inner>>, Query(query): Query<Fields>) -> Redirect {
    provider(&inner, |provider| provider.code_challenge = query["code_challenge"].clone());
    Redirect::to(&format!("{}?code=granted&state={}", query["redirect_uri"], query["state"]))
}

async fn token(State(inner): State<Arc<Inner>>, Form(form): Form<Fields>) -> Response {
    provider(&inner, |provider| {
        let is_proven = match form["grant_type"].as_str() {
            "authorization_code" => {
                URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"])) == provider.code_challenge
            }
            "refresh_token" => form["refresh_token"] == format!("refresh-token-{}", provider.grants.len()),
            _ => true,
        };
        if !is_proven || form.get("client_secret").is_none_or(|secret| secret != "client-secret-1") {
            let echo = format!("you sent {:?}", form.get("client_secret"));
            return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant", "error_description": echo})))
                .into_response();
        }
        provider.grants.push(form["grant_type"].clone());
        provider.has_expired = false;
        let number = provider.grants.len();
        let tokens = json!({
            "token_type": "Bearer",
            "access_token": format!("access-token-{number}"),
            "refresh_token": format!("refresh-token-{number}"),
            "expires_in": provider.lifetime_seconds.unwrap_or(3600),
        });
        Json(tokens).into_response()
    })
}
