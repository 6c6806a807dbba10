//! Advice on the catalog.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::extract::Parameters;
use super::{Failure, Routes};
use crate::engine::{Advice, Engine};
use crate::error::Result;
use crate::policy::Caller;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(advice))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Narrowing {
    /// Narrows what the caller may see.
    profile: Option<String>,
}

/// Tools that search cannot tell apart, tools with no description, and the definitions that cost most.
#[utoipa::path(get, path = "/v1/advice", params(Narrowing),
    responses((status = OK, body = Advice), (status = "default", body = Failure)))]
async fn advice(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Parameters(narrowing): Parameters<Narrowing>,
) -> Result<Json<Advice>> {
    engine.query(move |engine| engine.advice(&caller, narrowing.profile.as_deref())).await.map(Json)
}
