//! Advice on the catalog.

use axum::extract::State;
use axum::{Extension, Json};
use utoipa_axum::routes;

use super::extract::{Narrowing, Parameters};
use super::{Failure, Routes};
use crate::advice::Advice;
use crate::engine::Engine;
use crate::error::Result;
use crate::policy::Caller;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(advice))
}

/// Tools that search cannot tell apart, tools with no description, and the definitions that cost most.
#[utoipa::path(get, path = "/v1/advice", params(Narrowing),
    responses((status = OK, body = Advice), (status = "default", body = Failure)))]
async fn advice(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Parameters(Narrowing { profile }): Parameters<Narrowing>,
) -> Result<Json<Advice>> {
    engine.query(move |engine| engine.advice(&caller, profile.as_deref())).await.map(Json)
}
