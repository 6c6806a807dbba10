//! The checks before every route: host, origin, key and rate. They read only memory.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};

use super::origin::{self, Host};
use crate::engine::Engine;
use crate::error::{Code, Result};
use crate::policy::{self, Caller, PolicySettings};

/// All that a caller without a key can reach.
const KEYLESS_PATHS: [&str; 3] = ["/v1/select", "/v1/status", "/mcp"];
/// A proxy on this machine connects from loopback, whoever it speaks for.
const PROXY_HEADERS: [&str; 6] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

struct Gate {
    engine: Engine,
    admin_hash: String,
}

/// Checks every request, and gives those that need one a [`Caller`] extension.
pub fn protect(router: Router, engine: &Engine) -> Result<Router> {
    let admin_hash = policy::admin_key_hash(engine.settings().data_dir.as_deref())?;
    Ok(router.layer(middleware::from_fn_with_state(Arc::new(Gate { engine: engine.clone(), admin_hash }), check)))
}

async fn check(State(gate): State<Arc<Gate>>, mut request: Request, next: Next) -> Result<Response> {
    let settings = gate.engine.guard().view().settings().clone();
    let host = Host::checked(&request, &settings)?;
    let page = host.foreign_origin(request.headers(), &settings)?;
    let mut response = if page.is_some() && request.method() == Method::OPTIONS {
        StatusCode::NO_CONTENT.into_response()
    } else if let Some(refusal) = gate.admit(&mut request, &host, &settings) {
        refusal
    } else {
        next.run(request).await
    };
    if let Some(page) = page {
        origin::allow_page(response.headers_mut(), page);
    }
    Ok(response)
}

impl Gate {
    /// Gives the request its caller, or else returns the refusal.
    fn admit(&self, request: &mut Request, host: &Host, settings: &PolicySettings) -> Option<Response> {
        // Taken out, so that nothing further on can log it or pass it upstream.
        let authorization = request.headers_mut().remove(header::AUTHORIZATION);
        let path = request.uri().path();
        let is_public = matches!(path, "/" | "/healthz" | "/readyz" | "/openapi.json") || path.starts_with("/console/");
        // A path that matches no route gets its 404, which tells no more than /openapi.json does.
        if is_public || request.extensions().get::<MatchedPath>().is_none() {
            return None;
        }
        let caller = match self.identify(request, host, authorization) {
            Ok(caller) => caller,
            Err(error) => return Some(error.into_response()),
        };
        if let Err(wait) = self.engine.guard().keys.charge(&caller, settings) {
            let (name, seconds) = (caller.name(), wait.as_secs() + 1);
            let cause = format!("{name} is over its `requests_per_minute`; try again in {seconds} s");
            let mut response = Code::RateLimited.because(cause).into_response();
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
            return Some(response);
        }
        request.extensions_mut().insert(caller);
        None
    }

    fn identify(&self, request: &Request, host: &Host, authorization: Option<HeaderValue>) -> Result<Caller> {
        if origin::is_embedded_elsewhere(request.headers()) {
            return Err(Code::Forbidden.because("another web page caused this request"));
        }
        let Some(authorization) = authorization else { return self.keyless(request, host) };
        match std::str::from_utf8(authorization.as_bytes()).unwrap_or_default().split_once(' ') {
            Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => {
                self.engine.guard().keys.identify(key.trim(), &self.admin_hash)
            }
            _ => Err(Code::Unauthorized.because("send the key as `Authorization: Bearer KEY`")),
        }
    }

    fn keyless(&self, request: &Request, host: &Host) -> Result<Caller> {
        let is_loopback = |address: &SocketAddr| address.ip().to_canonical().is_loopback();
        let is_local = host.is_loopback()
            && request.extensions().get::<ConnectInfo<SocketAddr>>().is_some_and(|peer| is_loopback(&peer.0))
            && !PROXY_HEADERS.iter().any(|&name| request.headers().contains_key(name));
        let cause = match self.engine.guard().keys.keyless() {
            _ if !KEYLESS_PATHS.contains(&request.uri().path()) => "this route needs a key",
            _ if !is_loopback(&self.engine.settings().listen) => "a service that listens beyond loopback needs a key",
            _ if !is_local => "a request that came through a proxy needs a key",
            None => "every request needs a key once one has been issued",
            Some(caller) => return Ok(caller),
        };
        Err(Code::Unauthorized.because(format!(
            "{cause}; send `Authorization: Bearer KEY` with a key from `toolscout keys create`, \
             or the admin key (TOOLSCOUT_ADMIN_KEY, or else admin.key in the data folder)"
        )))
    }
}
