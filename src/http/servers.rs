//! Listing and registering servers. Every route needs the admin right.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::extract::{Body, Segment};
use super::{Failure, Routes};
use crate::catalog::{Listing, Remote, ServerSpec, Transport};
use crate::engine::Engine;
use crate::error::{Code, Error, Result};
use crate::policy::{Caller, Right};
use crate::sources::{ServerStatus, ServersReport};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_servers))
        .routes(routes!(show_server, put_server, delete_server))
        .routes(routes!(refresh_server))
}

/// A server to crawl, or a list of tools. A command to run is never accepted over HTTP.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Registration {
    /// The server's MCP endpoint, on a host that `allowed_hosts` names.
    url: Option<String>,
    /// Headers for every request to `url`.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// Tool definitions as `tools/list` gives them.
    #[schema(value_type = Option<Vec<Object>>)]
    tools: Option<Vec<Value>>,
    /// What the server is for.
    #[serde(default)]
    description: String,
    /// Always refused.
    #[schema(value_type = Option<String>)]
    command: Option<IgnoredAny>,
}

/// Every server with its state.
#[utoipa::path(get, path = "/v1/servers",
    responses((status = OK, body = ServersReport), (status = "default", body = Failure)))]
async fn list_servers(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<ServersReport>> {
    engine.servers(&caller).await.map(Json)
}

/// One server with its state.
#[utoipa::path(get, path = "/v1/servers/{id}",
    params(("id" = String, Path, description = "Any text, percent-encoded")),
    responses((status = OK, body = ServerStatus), (status = "default", body = Failure)))]
async fn show_server(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment<String>,
) -> Result<Json<ServerStatus>> {
    engine.server(&caller, &id).await.map(Json).map_err(as_missing)
}

/// Registers or replaces a server. The tools of a list, or of a server that answers in time, are searchable on return.
#[utoipa::path(put, path = "/v1/servers/{id}",
    params(("id" = String, Path, description = "Any text, percent-encoded")),
    request_body = Registration, responses((status = OK, body = ServerStatus), (status = "default", body = Failure)))]
async fn put_server(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment<String>,
    Body(registration): Body<Registration>,
) -> Result<Json<ServerStatus>> {
    caller.require(Right::Admin)?;
    match registration {
        Registration { command: Some(_), .. } => Err(Code::InvalidRequest
            .because("a `command` is never accepted over HTTP; use `toolscout servers add` or a config file")),
        Registration { url: Some(url), tools: None, headers, description, .. } => {
            let transport = Transport::Remote(Remote { url, headers, guarded: true, ..Remote::default() });
            engine.add_servers(&caller, vec![ServerSpec { description, ..ServerSpec::new(&id, transport) }]).await?;
            engine.server(&caller, &id).await.map(Json)
        }
        Registration { url: None, tools: Some(tools), headers, description, .. } if headers.is_empty() => {
            let listing = engine.unblock(move |_| Listing::new(&id, &description, tools)).await?;
            engine.put_tools(&caller, listing).await.map(Json)
        }
        _ => Err(Code::InvalidRequest.because("give either `url`, with any `headers`, or `tools`")),
    }
}

/// Removes a registered server and its tools.
#[utoipa::path(delete, path = "/v1/servers/{id}",
    params(("id" = String, Path, description = "Any text, percent-encoded")),
    responses((status = NO_CONTENT), (status = "default", body = Failure)))]
async fn delete_server(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment<String>,
) -> Result<StatusCode> {
    engine.remove_server(&caller, &id).await.map(|()| StatusCode::NO_CONTENT).map_err(as_missing)
}

/// Lists a server anew, and answers when that has succeeded or failed.
#[utoipa::path(post, path = "/v1/servers/{id}/refresh",
    params(("id" = String, Path, description = "Any text, percent-encoded")),
    responses((status = OK, body = ServerStatus), (status = "default", body = Failure)))]
async fn refresh_server(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Segment(id): Segment<String>,
) -> Result<Json<ServerStatus>> {
    // A plain list of tools is as fresh as it can be.
    let server = engine.server(&caller, &id).await.map_err(as_missing)?;
    if server.target.is_none() {
        return Ok(Json(server));
    }
    Ok(Json(engine.refresh_servers(&caller, &[id]).await?.pop().unwrap_or(server)))
}

/// An id in a path names a resource, so an unknown one is a 404.
fn as_missing(error: Error) -> Error {
    if error.code == Code::UnknownServer { Code::NotFound.because(error) } else { error }
}
