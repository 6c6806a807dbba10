//! Health, status and metrics.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use utoipa_axum::routes;

use super::{Failure, Routes};
use crate::engine::{Engine, Status};
use crate::error::Result;
use crate::policy::Caller;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(status)).routes(routes!(health)).routes(routes!(readiness)).routes(routes!(metrics))
}

/// The catalog's revision and size.
#[utoipa::path(get, path = "/v1/status", responses((status = OK, body = Status), (status = "default", body = Failure)))]
async fn status(State(engine): State<Engine>, Extension(caller): Extension<Caller>) -> Result<Json<Status>> {
    engine.status(&caller).map(Json)
}

/// Says that the process is alive. Needs no key.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// Says that the stored catalog is searchable; it waits for no server. Needs no key.
#[utoipa::path(get, path = "/readyz", security(()), responses((status = OK, body = String)))]
async fn readiness() -> &'static str {
    // Requests are accepted only once the first snapshot is out, and no longer after a signal.
    "ready\n"
}

/// Prometheus metrics. Needs the admin right.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String), (status = "default", body = Failure)))]
async fn metrics(State(engine): State<Engine>, Extension(caller): Extension<Caller>) -> Result<impl IntoResponse> {
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        engine.metrics(&caller).await?,
    ))
}
