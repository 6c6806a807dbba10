//! HTTP+SSE, the transport of revision 2024-11-05: answers come on one stream, and requests go to the address it names.

use std::future::ready;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::BoxStream;
use http::Method;
use http::header::ACCEPT;
use rmcp::model::ClientJsonRpcMessage;
use url::Url;

use super::endpoint::{self, EVENT_STREAM, Endpoint};
use super::wire::Session;
use super::{Cause, Failure};

pub struct EventChannel {
    endpoint: Arc<Endpoint>,
    inbox: Url,
    pub messages: BoxStream<'static, String>,
}

impl EventChannel {
    pub async fn open(endpoint: Arc<Endpoint>, session: Arc<Session>) -> Result<Self, Failure> {
        let response = endpoint.send(endpoint.request(Method::GET, &endpoint.url).header(ACCEPT, EVENT_STREAM)).await?;
        if !response.status().is_success() {
            return Err(endpoint::bad_status(response.status()));
        }
        if !endpoint::is_event_stream(&response) {
            return Err(
                Cause::Refused.because("the answer is no event stream; check that `url` is the server's MCP endpoint")
            );
        }
        let mut events = endpoint::events(response, session).scan((), |(), event| ready(event.ok()));
        let address = loop {
            let event = events.next().await.ok_or_else(Failure::closed)?;
            if event.event.as_deref() == Some("endpoint") {
                break event.data.unwrap_or_default();
            }
        };
        let inbox = endpoint.url.join(address.trim()).ok().filter(|inbox| inbox.origin() == endpoint.url.origin());
        let inbox =
            inbox.ok_or_else(|| Cause::Unreachable.because("the server names a message endpoint on another origin"))?;
        Ok(Self { endpoint, inbox, messages: events.filter_map(|event| ready(event.data)).boxed() })
    }

    pub fn send(&self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Failure>> + use<> {
        let (endpoint, request) =
            (self.endpoint.clone(), self.endpoint.request(Method::POST, &self.inbox).json(&message));
        async move {
            match endpoint.send(request).await?.status() {
                status if status.is_success() => Ok(()),
                status => Err(endpoint::bad_status(status)),
            }
        }
    }
}
