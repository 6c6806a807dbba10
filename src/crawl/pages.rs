//! Following `tools/list` to its last page, within bounds.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::{ClientRequest, ErrorCode, ListToolsRequest, PaginatedRequestParams, ServerResult};
use rmcp::service::PeerRequestOptions;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::message::{HEADER_ANNOTATION, RAW_PAGE};
use super::secrets::Secrets;
use super::{Cause, Connection, Failure};
use crate::catalog::{Listing, ServerSpec};
use crate::error::Result;
use crate::limits;

const PAGES: usize = 10_000;
const EMPTY_PAGES: usize = 100;
/// Past this many pages each one waits a little, so that a list without end takes little from other servers.
const UNHURRIED_AFTER_PAGES: usize = 200;
const UNHURRIED_PAUSE: Duration = Duration::from_millis(2);
/// All pages together may take this many timeouts.
const TIMEOUTS_PER_LIST: u32 = 4;
const DESCRIPTION_CHARACTERS: usize = 500;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Box<RawValue>>,
    #[serde(default)]
    next_cursor: Value,
    #[serde(default)]
    ttl_ms: Value,
}

/// A complete list as the server sent it.
#[derive(Default)]
pub struct Pages {
    definitions: Vec<Box<RawValue>>,
    /// The tools with header annotations that rmcp found valid.
    annotated: HashSet<String>,
    description: String,
    /// How long the server says that the list stays fresh.
    pub ttl: Option<Duration>,
}

impl Pages {
    pub(super) async fn fetch(connection: &Connection, timeout: Duration) -> Result<Self, Failure> {
        let limit = timeout.saturating_mul(TIMEOUTS_PER_LIST);
        let walks = async {
            // A cursor goes bad when the list changes under it, so one more walk is worth it.
            for _ in 0..2 {
                if let Some(pages) = Self::walk(connection, timeout).await? {
                    connection.has_listed.store(true, Ordering::Relaxed);
                    return Ok(pages);
                }
            }
            Err(Cause::Other.because("the server rejects its own cursors"))
        };
        let too_slow = |_| Cause::Timeout.because(format!("the list did not end within {} s", limit.as_secs_f32()));
        tokio::time::timeout(limit, walks).await.map_err(too_slow)?
    }

    /// `None` when the server rejects a cursor.
    async fn walk(connection: &Connection, timeout: Duration) -> Result<Option<Self>, Failure> {
        let mut pages = Self { description: connection.description().into(), ..Self::default() };
        let (mut cursor, mut cursors) = (None::<String>, HashSet::new());
        let (mut bytes, mut empty_pages) = (0, 0);
        loop {
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor.clone()));
            let options = PeerRequestOptions::with_timeout(timeout);
            let sent =
                connection.peer().send_request_with_option(ClientRequest::ListToolsRequest(request), options).await?;
            let result = match (sent.await_response().await, cursor.as_deref()) {
                // An empty cursor is a real one, but some servers end their list with it.
                (Err(ServiceError::McpError(_)), Some("")) => return Ok(Some(pages)),
                (Err(ServiceError::McpError(error)), Some(_)) if error.code == ErrorCode::INVALID_PARAMS => {
                    return Ok(None);
                }
                (Err(ServiceError::McpError(error)), None) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                    return Ok(Some(pages));
                }
                (result, _) => result?,
            };
            let page = pages.open(result)?;
            empty_pages += usize::from(page.tools.is_empty());
            bytes += page.tools.iter().map(|tool| tool.get().len()).sum::<usize>();
            pages.definitions.extend(page.tools);
            let ttl = page.ttl_ms.as_u64().filter(|&ttl| ttl > 0).map(Duration::from_millis);
            pages.ttl = pages.ttl.into_iter().chain(ttl).min();
            // Pages may overlap, so the exact limit is left to `Listing`.
            if pages.definitions.len() > 2 * limits::SERVER_TOOLS || bytes > limits::SERVER_BYTES {
                let (tools, size) = (limits::SERVER_TOOLS, limits::SERVER_BYTES >> 20);
                return Err(Cause::Other.because(format!("the list is past the limit of {tools} tools or {size} MiB")));
            }

            let next = match page.next_cursor {
                Value::Null => return Ok(Some(pages)),
                Value::String(next) => next,
                other => other.to_string(),
            };
            bytes += next.len();
            match cursors.insert(next.clone()) {
                false if next.is_empty() => return Ok(Some(pages)),
                false => return Err(Cause::Other.because("the list never ends: the server repeats a cursor")),
                true if cursors.len() >= PAGES || empty_pages >= EMPTY_PAGES => {
                    return Err(Cause::Other.because(format!("the list had not ended after {} pages", cursors.len())));
                }
                true if cursors.len() > UNHURRIED_AFTER_PAGES => tokio::time::sleep(UNHURRIED_PAUSE).await,
                true => {}
            }
            cursor = Some(next);
        }
    }

    fn open(&mut self, result: ServerResult) -> Result<Page, Failure> {
        let page = match result {
            ServerResult::ListToolsResult(list) => {
                self.annotated.extend(list.tools.into_iter().map(|tool| tool.name.into_owned()));
                list.meta.and_then(|meta| serde_json::from_str(meta.get(RAW_PAGE)?.as_str()?).ok())
            }
            // Go writes an empty list as null.
            ServerResult::CustomResult(result) if result.0.get("tools") == Some(&Value::Null) => {
                Some(Page { tools: Vec::new(), next_cursor: Value::Null, ttl_ms: Value::Null })
            }
            _ => None,
        };
        page.ok_or_else(|| Cause::Other.because("the answer to tools/list has no `tools` array"))
    }

    pub fn is_empty(&self) -> bool {
        self.definitions.is_empty()
    }

    /// Checks each tool by itself. This takes a while for a long list.
    pub(super) fn into_listing(self, spec: &ServerSpec, secrets: &Secrets) -> Result<Listing> {
        let mut rejected = Vec::new();
        let usable = self.definitions.into_iter().enumerate().filter_map(|(position, text)| {
            let definition: Value = serde_json::from_str(&secrets.mask_definition(text.get()))
                .map_err(|error| {
                    rejected.push((format!("entry {}", position + 1), format!("its JSON cannot be read: {error}")))
                })
                .ok()?;
            let Some(name) = definition["name"].as_str() else { return Some(definition) };
            if !is_wanted(spec, name) {
                return None;
            }
            let has_bad_annotation = text.get().contains(HEADER_ANNOTATION) && !self.annotated.contains(name);
            if has_bad_annotation && crate::catalog::Tool::parse(definition.clone()).is_ok() {
                rejected.push((name.to_owned(), format!("an `{HEADER_ANNOTATION}` annotation is not valid")));
                return None;
            }
            Some(definition)
        });
        let description = match spec.description.as_str() {
            "" => secrets.mask_definition(self.description.trim()).chars().take(DESCRIPTION_CHARACTERS).collect(),
            configured => configured.to_owned(),
        };
        let mut listing = Listing::new(&spec.id, &description, usable)?;
        rejected.into_iter().for_each(|(tool, reason)| listing.reject(tool, reason));
        Ok(listing)
    }
}

/// Whether the config entry's own filters let a tool through.
pub(super) fn is_wanted(spec: &ServerSpec, tool: &str) -> bool {
    let is_among = |names: &Vec<String>| names.iter().any(|name| name == tool);
    spec.include_tools.as_ref().is_none_or(is_among) && !is_among(&spec.exclude_tools)
}
