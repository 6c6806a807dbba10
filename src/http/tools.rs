//! Tools, their changes, approvals and events.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Sse};
use axum::{Extension, Json};
use futures::StreamExt;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::extract::{Body, Narrowing, Parameters, Segment};
use super::{Failure, Routes};
use crate::engine::{
    Approval, Approved, CatalogEvent, ChangePage, ChangeQuery, Classification, Engine, Events, HeldTool, Proposal,
    ToolDetail, ToolPage, ToolQuery, ToolSummary,
};
use crate::error::{Code, Result};
use crate::policy::Caller;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tools))
        .routes(routes!(show_tool))
        .routes(routes!(changes))
        .routes(routes!(events))
        .routes(routes!(held))
        .routes(routes!(approve))
        .routes(routes!(proposals, classify))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Resumption {
    /// The id of the last event seen. A `Last-Event-ID` header wins over it.
    after: Option<u64>,
}

/// Decisions that are taken together. Other fields are ignored, so a reviewed page can be sent back as it is.
#[derive(Deserialize, ToSchema)]
struct Batch<T> {
    tools: Vec<T>,
}

/// The tools that the caller can be offered.
#[utoipa::path(get, path = "/v1/tools", params(ToolQuery),
    responses((status = OK, body = ToolPage<ToolSummary>), (status = "default", body = Failure)))]
async fn list_tools(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Parameters(query): Parameters<ToolQuery>,
) -> Result<Json<ToolPage<ToolSummary>>> {
    engine.query(move |engine| engine.tools(&caller, &query)).await.map(Json)
}

/// One tool with its definition.
#[utoipa::path(get, path = "/v1/tools/{name}", params(("name" = String, Path, description = "The portable name"), Narrowing),
    responses((status = OK, body = ToolDetail), (status = "default", body = Failure)))]
async fn show_tool(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Segment(name): Segment<String>,
    Parameters(Narrowing { profile }): Parameters<Narrowing>,
) -> Result<Json<ToolDetail>> {
    engine.query(move |engine| engine.tool(&caller, &name, profile.as_deref())).await.map(Json)
}

/// What changed in each tool, field by field, newest first.
#[utoipa::path(get, path = "/v1/changes", params(ChangeQuery),
    responses((status = OK, body = ChangePage), (status = "default", body = Failure)))]
async fn changes(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Parameters(query): Parameters<ChangeQuery>,
) -> Result<Json<ChangePage>> {
    engine.unblock(move |engine| engine.changes(&caller, &query)).await.map(Json)
}

/// Server-sent events: `change`, `revision` and `reset`, and for admins `server` and `server_removed`.
#[utoipa::path(get, path = "/v1/events", params(Resumption),
    responses((status = OK, body = String, content_type = "text/event-stream"), (status = "default", body = Failure)))]
async fn events(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Extension(stopping): Extension<CancellationToken>,
    Parameters(Resumption { after }): Parameters<Resumption>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let last_seen = headers.get("last-event-id").map(|id| {
        let id = id.to_str().ok().and_then(|id| id.parse().ok());
        id.ok_or_else(|| Code::InvalidRequest.because("`Last-Event-ID` must be the id of an event"))
    });
    let events = engine.events(&caller, last_seen.transpose()?.or(after)).await?;
    // After a failure the stream just ends: the client reconnects, and then gets the error as an answer.
    let next = |mut events: Events| async move { Some((encode(&events.next().await.ok()??), events)) };
    let stream = futures::stream::unfold(events, next).take_until(stopping.cancelled_owned());
    Ok(([("x-accel-buffering", "no")], Sse::new(stream).keep_alive(KeepAlive::new())))
}

fn encode(event: &CatalogEvent) -> Result<Event, axum::Error> {
    let named = |name| Event::default().event(name);
    let head = match event {
        CatalogEvent::Change(change) => named("change").id(change.id.to_string()),
        CatalogEvent::Revision { position, .. } => named("revision").id(position.to_string()),
        CatalogEvent::Reset {} => named("reset"),
        CatalogEvent::Server(_) => named("server"),
        CatalogEvent::ServerRemoved { .. } => named("server_removed"),
    };
    head.json_data(event)
}

/// The tools that wait for approval, with reasons and diffs. Needs the admin right.
#[utoipa::path(get, path = "/v1/held", params(ToolQuery),
    responses((status = OK, body = ToolPage<HeldTool>), (status = "default", body = Failure)))]
async fn held(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Parameters(query): Parameters<ToolQuery>,
) -> Result<Json<ToolPage<HeldTool>>> {
    engine.unblock(move |engine| engine.held(&caller, &query)).await.map(Json)
}

/// Releases exact versions of tools, all or none. Needs the admin right.
#[utoipa::path(post, path = "/v1/approvals", request_body = Batch<Approval>,
    responses((status = OK, body = Approved), (status = "default", body = Failure)))]
async fn approve(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Body(batch): Body<Batch<Approval>>,
) -> Result<Json<Approved>> {
    engine.unblock(move |engine| engine.approve(&caller, &batch.tools)).await.map(Json)
}

/// Likely effects for the operator to approve. Needs the admin right.
#[utoipa::path(get, path = "/v1/effects", params(ToolQuery),
    responses((status = OK, body = ToolPage<Proposal>), (status = "default", body = Failure)))]
async fn proposals(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Parameters(query): Parameters<ToolQuery>,
) -> Result<Json<ToolPage<Proposal>>> {
    engine.unblock(move |engine| engine.proposals(&caller, &query)).await.map(Json)
}

/// Sets the effects of exact versions of tools, all or none. Needs the admin right.
#[utoipa::path(post, path = "/v1/effects", request_body = Batch<Classification>,
    responses((status = OK, body = Approved), (status = "default", body = Failure)))]
async fn classify(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Body(batch): Body<Batch<Classification>>,
) -> Result<Json<Approved>> {
    engine.unblock(move |engine| engine.classify(&caller, &batch.tools)).await.map(Json)
}
