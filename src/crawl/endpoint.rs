//! HTTP requests to one server: its headers, its login, and bounds on what comes back.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use reqwest::{Client, RequestBuilder, Response, redirect};
use sse_stream::{Sse, SseStream};
use url::{Host, Url};

use super::message::{self, MESSAGE_BYTES};
use super::oauth::Authorizer;
use super::secrets::Secrets;
use super::wire::Session;
use super::{Cause, Crawler, Failure};
use crate::catalog::{Remote, web_url};
use crate::error::{Code, Result};

pub const EVENT_STREAM: &str = "text/event-stream";
const REDIRECTS: usize = 5;
const IDLE_SOCKETS_PER_HOST: usize = 32;

pub type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

/// The HTTP clients of a process, built on first use.
#[derive(Default)]
pub struct Clients {
    /// For plain HTTP to this machine, which needs no certificates and must not go to a proxy.
    local: OnceLock<Result<Client, Failure>>,
    other: OnceLock<Result<Client, Failure>>,
}

impl Clients {
    pub fn for_url(&self, url: &Url) -> Result<Client, Failure> {
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let is_local = is_loopback && url.scheme() == "http";
        let build = || {
            let builder = Client::builder()
                .user_agent(concat!("toolscout/", env!("CARGO_PKG_VERSION")))
                .pool_max_idle_per_host(IDLE_SOCKETS_PER_HOST)
                .redirect(redirect::Policy::custom(within_origin));
            Ok(if is_local { builder.no_proxy().tls_certs_only([]) } else { builder }.build()?)
        };
        if is_local { &self.local } else { &self.other }.get_or_init(build).clone()
    }
}

/// Another origin would get the configured headers, and may be a host that is not allowed.
fn within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let keeps_method = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let same_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_method && same_origin && attempt.previous().len() <= REDIRECTS { attempt.follow() } else { attempt.stop() }
}

/// Checks all that can be known of a remote server without asking it.
pub fn check(crawler: &Crawler, remote: &Remote) -> Result<(Url, HeaderMap)> {
    let url = web_url(&remote.url)
        .ok_or_else(|| Code::InvalidInput.because("`url` is not a valid http:// or https:// address"))?;
    if remote.guarded {
        crawler.settings.check_host(&url)?;
    }
    let mut headers = HeaderMap::new();
    for (name, value) in &remote.headers {
        let invalid = |part| Code::InvalidInput.because(format!("a header's {part} has characters that HTTP forbids"));
        let mut value = HeaderValue::from_str(value.trim()).map_err(|_| invalid("value"))?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(name).map_err(|_| invalid("name"))?, value);
    }
    Ok((url, headers))
}

pub struct Endpoint {
    pub url: Url,
    headers: HeaderMap,
    client: Client,
    /// `None` where the config brings its own `Authorization`.
    pub authorizer: Option<Arc<Authorizer>>,
}

impl Endpoint {
    pub async fn new(
        crawler: &Arc<Crawler>,
        id: &str,
        remote: &Remote,
        secrets: &Arc<Secrets>,
    ) -> Result<Arc<Self>, Failure> {
        let (url, headers) = check(crawler, remote)?;
        let authorizer = match headers.contains_key(AUTHORIZATION) || !url.username().is_empty() {
            true => None,
            false => Some(Authorizer::load(crawler, id, remote, &url, secrets).await?),
        };
        Ok(Arc::new(Self { client: crawler.clients.for_url(&url)?, url, headers, authorizer }))
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone()).headers(self.headers.clone())
    }

    /// Sends a request with the server's token. It is repeated only after a 401, which means that it was not run.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let Some(authorizer) = &self.authorizer else {
            let response = request.send().await?;
            return match response.status() {
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Cause::Unreachable
                    .because(format!("HTTP {}; check the credentials in the server's entry", response.status()))),
                _ => Ok(response),
            };
        };
        let send = |request: RequestBuilder, token: &Option<String>| match token {
            Some(token) => request.bearer_auth(token).send(),
            None => request.send(),
        };
        let (again, token) = (request.try_clone(), authorizer.token().await?);
        let mut response = send(request, &token).await?;
        if let (StatusCode::UNAUTHORIZED, Some(again)) = (response.status(), again) {
            let renewed = authorizer.renew(token.clone(), challenge(&response)).await?;
            if renewed.is_some() && renewed != token {
                response = send(again, &renewed).await?;
            }
        }
        match response.status() {
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Err(authorizer.denied(status, challenge(&response)).await)
            }
            _ => Ok(response),
        }
    }
}

fn challenge(response: &Response) -> Option<String> {
    Some(response.headers().get(WWW_AUTHENTICATE)?.to_str().ok()?.to_owned())
}

pub fn bad_status(status: StatusCode) -> Failure {
    match status.as_u16() {
        300..400 => Cause::Unreachable.because(format!(
            "HTTP {status}; only 307 and 308 within one origin are followed, so give the final address as `url`"
        )),
        400..429 => Cause::Refused.because(format!("HTTP {status}; check that `url` is the server's MCP endpoint")),
        _ => Cause::Other.because(format!("HTTP {status}")),
    }
}

pub fn is_event_stream(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.is_some_and(|value| value.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

pub async fn read_body(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    loop {
        match response.chunk().await {
            Ok(Some(chunk)) if body.len() + chunk.len() > MESSAGE_BYTES => return Err(message::too_large()),
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => return Ok(body),
            // Simple servers end a body by hanging up, which TLS reports as an error. JSON shows when it is whole.
            Err(_) if serde_json::from_slice::<serde::de::IgnoredAny>(&body).is_ok() => return Ok(body),
            Err(error) => return Err(error.into()),
        }
    }
}

/// The events of a response, with each message prepared for rmcp and in an event of its own.
pub fn events(response: Response, session: Arc<Session>) -> Events {
    let pending_bytes = Arc::new(AtomicUsize::new(0));
    let counted = pending_bytes.clone();
    let bytes =
        response.bytes_stream().take_until(session.closed.clone().cancelled_owned()).map(move |chunk| match chunk {
            Ok(chunk) if counted.fetch_add(chunk.len(), Ordering::Relaxed) > MESSAGE_BYTES => {
                session.end(message::too_large());
                Err(message::too_large())
            }
            chunk => Ok(chunk?),
        });
    let split = move |event: Sse| {
        pending_bytes.store(0, Ordering::Relaxed);
        let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
        let messages = event.data.as_deref().filter(|_| is_message).map(message::prepare).unwrap_or_default();
        let events = match messages.is_empty() {
            true => vec![event],
            false => messages
                .into_iter()
                .map(|data| Sse { event: None, data: Some(data), id: event.id.clone(), retry: event.retry })
                .collect(),
        };
        futures::stream::iter(events).map(Ok)
    };
    message::throttled(SseStream::from_bytes_stream(bytes)).map_ok(split).try_flatten().boxed()
}
