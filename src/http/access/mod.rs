//! Who is asking: the gate that every request passes, and the routes for keys and the audit trail.

mod gate;
mod origin;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

pub use gate::protect;

use super::extract::{Body, Parameters, Segment};
use super::{Failure, Routes};
use crate::engine::{Engine, Identity};
use crate::error::Result;
use crate::policy::{AuditPage, AuditQuery, Caller, IssuedKey, KeyInfo, NewKey};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(identity))
        .routes(routes!(list_keys, create_key))
        .routes(routes!(revoke_key))
        .routes(routes!(audit))
}

/// The keys that were ever issued, oldest first.
#[derive(Serialize, ToSchema)]
struct KeyList {
    keys: Vec<KeyInfo>,
}

/// What the caller's key allows.
#[utoipa::path(get, path = "/v1/me", responses((status = OK, body = Identity), (status = "default", body = Failure)))]
async fn identity(State(engine): State<Engine>, Extension(caller): Extension<Caller>) -> Json<Identity> {
    Json(engine.identity(&caller))
}

/// Every key, without its secret. Needs the admin right.
#[utoipa::path(get, path = "/v1/keys", responses((status = OK, body = KeyList), (status = "default", body = Failure)))]
async fn list_keys(State(engine): State<Engine>, Extension(caller): Extension<Caller>) -> Result<Json<KeyList>> {
    engine.unblock(move |engine| engine.keys(&caller)).await.map(|keys| Json(KeyList { keys }))
}

/// Issues a key, which ends keyless selection. Needs the admin right.
#[utoipa::path(post, path = "/v1/keys", request_body = NewKey,
    responses((status = CREATED, body = IssuedKey), (status = "default", body = Failure)))]
async fn create_key(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Body(request): Body<NewKey>,
) -> Result<impl IntoResponse> {
    let issued = engine.unblock(move |engine| engine.create_key(&caller, request)).await?;
    Ok((StatusCode::CREATED, [(header::CACHE_CONTROL, "no-store")], Json(issued)))
}

/// Revokes a key. Needs the admin right.
#[utoipa::path(delete, path = "/v1/keys/{name}", params(("name" = String, Path)),
    responses((status = OK, body = KeyInfo), (status = "default", body = Failure)))]
async fn revoke_key(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Segment(name): Segment<String>,
) -> Result<Json<KeyInfo>> {
    engine.unblock(move |engine| engine.revoke_key(&caller, &name)).await.map(Json)
}

/// The audit trail, newest first. Needs the admin right.
#[utoipa::path(get, path = "/v1/audit", params(AuditQuery),
    responses((status = OK, body = AuditPage), (status = "default", body = Failure)))]
async fn audit(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Parameters(query): Parameters<AuditQuery>,
) -> Result<Json<AuditPage>> {
    engine.unblock(move |engine| engine.audit(&caller, &query)).await.map(Json)
}
