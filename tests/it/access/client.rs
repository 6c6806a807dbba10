//! Asking as the holder of an issued key.

use std::io::{BufRead, BufReader, Lines};

use reqwest::Method;
use reqwest::blocking::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::support::mock::STATELESS;
use crate::support::{ADMIN_KEY, Answer, Service};

pub struct Client<'a> {
    pub service: &'a Service,
    pub key: Option<String>,
}

impl<'a> Client<'a> {
    pub fn keyless(service: &'a Service) -> Self {
        Self { service, key: None }
    }

    pub fn admin(service: &'a Service) -> Self {
        Self { service, key: Some(ADMIN_KEY.into()) }
    }

    #[track_caller]
    pub fn with_new_key(service: &'a Service, key: Value) -> Self {
        Self { service, key: service.post("/v1/keys", key).ok()["key"].as_str().map(Into::into) }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.key.iter().fold(self.service.anonymous(method, path), RequestBuilder::bearer_auth)
    }

    pub fn get(&self, path: &str) -> Answer {
        Answer::of(self.request(Method::GET, path))
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        Answer::of(self.request(Method::POST, path).json(&body))
    }

    /// One request to `/mcp` in the stateless era.
    pub fn mcp(&self, method: &str, mut params: Value) -> Answer {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": STATELESS,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let request = self
            .request(Method::POST, "/mcp")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", STATELESS)
            .header("mcp-method", method);
        let request =
            params["name"].as_str().into_iter().fold(request, |request, name| request.header("mcp-name", name));
        Answer::of(request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})))
    }

    pub fn events(&self, last_seen: Option<&str>) -> Events {
        let request = self.request(Method::GET, "/v1/events");
        let request = last_seen.into_iter().fold(request, |request, id| request.header("last-event-id", id));
        Events(BufReader::new(request.send().unwrap().error_for_status().unwrap()).lines())
    }
}

#[derive(Debug, Default)]
pub struct Event {
    pub name: String,
    pub id: String,
    pub data: Value,
}

pub struct Events(Lines<BufReader<Response>>);

impl Events {
    /// The events up to and including the next one that `is_last` accepts.
    pub fn until(&mut self, is_last: impl Fn(&Event) -> bool) -> Vec<Event> {
        let mut events = Vec::new();
        while !events.last().is_some_and(&is_last) {
            events.push(self.next().expect("the stream ended"));
        }
        events
    }
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let mut event = Event::default();
        // Keep-alive comments stop a read from timing out, so they are counted instead.
        let mut quiet_spells = 0;
        loop {
            match self.0.next()?.unwrap().split_once(':') {
                Some(("event", name)) => event.name = name.trim().into(),
                Some(("id", id)) => event.id = id.trim().into(),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                None if !event.name.is_empty() => return Some(event),
                None => quiet_spells += 1,
                Some(_) => assert!(quiet_spells < 5, "gave up waiting for an event"),
            }
        }
    }
}

/// Each method and path in the service's OpenAPI description.
pub fn routes(service: &Service) -> Vec<(Method, String)> {
    let description = service.get("/openapi.json").ok();
    let paths = description["paths"].as_object().unwrap();
    let methods = |item: &Value| item.as_object().unwrap().keys().map(|name| name.to_uppercase()).collect::<Vec<_>>();
    let each = paths.iter().flat_map(|(path, item)| methods(item).into_iter().map(move |method| (method, path)));
    each.map(|(method, path)| (method.parse().unwrap(), path.clone())).collect()
}
