//! Keeping other web pages out. A browser will send requests to loopback for any page that it shows.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};

use crate::error::{Code, Result};
use crate::policy::PolicySettings;

/// The name that a request was sent to.
pub struct Host(Authority);

impl Host {
    /// Refuses names that the operator has not allowed, since a page can point its own name at this address.
    pub fn checked(request: &Request, settings: &PolicySettings) -> Result<Self> {
        let stated = request.headers().get(header::HOST).map(|value| Authority::try_from(value.as_bytes()).ok());
        let authority = stated.unwrap_or_else(|| request.uri().authority().cloned());
        let host = authority
            .filter(|authority| !authority.as_str().contains('@'))
            .map(Self)
            .ok_or_else(|| Code::InvalidRequest.because("the `Host` header is missing or malformed"))?;
        if host.is_loopback() || host.address().is_some() {
            return Ok(host);
        }
        let name = host.0.host().to_ascii_lowercase();
        if settings.allowed_hosts.matches(&name) || settings.allowed_hosts.matches(host.0.as_str()) {
            return Ok(host);
        }
        Err(Code::Forbidden
            .because(format!("the host {name:?} is not allowed; add it to `allowed_hosts` under [policy]")))
    }

    pub fn is_loopback(&self) -> bool {
        self.0.host().eq_ignore_ascii_case("localhost") || self.address().is_some_and(|address| address.is_loopback())
    }

    fn address(&self) -> Option<IpAddr> {
        self.0.host().trim_matches(['[', ']']).parse().ok()
    }

    /// The request's origin, if that is another page which the operator allows. Any other page is refused.
    pub fn foreign_origin(&self, headers: &HeaderMap, settings: &PolicySettings) -> Result<Option<HeaderValue>> {
        let Some(value) = headers.get(header::ORIGIN) else { return Ok(None) };
        let origin = value.to_str().unwrap_or_default();
        let authority = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        if authority.is_some_and(|authority| self.0 == *authority) {
            return Ok(None);
        }
        if settings.allowed_origins.matches(origin) {
            return Ok(Some(value.clone()));
        }
        Err(Code::Forbidden
            .because(format!("the origin {origin:?} is not allowed; add it to `allowed_origins` under [policy]")))
    }
}

/// Whether another page caused the request without saying so in `Origin`, as images, scripts and links do.
pub fn is_embedded_elsewhere(headers: &HeaderMap) -> bool {
    !headers.contains_key(header::ORIGIN)
        && headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site")
}

/// Lets an allowed page read the answer. Keys travel in a header, so cookies stay out of it.
pub fn allow_page(headers: &mut HeaderMap, origin: HeaderValue) {
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    headers.extend(
        [
            (header::ACCESS_CONTROL_ALLOW_METHODS, "*"),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, *"),
            (header::ACCESS_CONTROL_EXPOSE_HEADERS, "*"),
            (header::ACCESS_CONTROL_MAX_AGE, "600"),
        ]
        .map(|(name, value)| (name, HeaderValue::from_static(value))),
    );
}
