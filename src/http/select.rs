//! Selection, intents and feedback.

use axum::extract::State;
use axum::{Extension, Json};
use utoipa_axum::routes;

use super::extract::Body;
use super::{Failure, Routes};
use crate::engine::Engine;
use crate::error::Result;
use crate::policy::Caller;
use crate::select::{SelectRequest, Selection};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(select))
}

/// The tools that a turn needs.
#[utoipa::path(post, path = "/v1/select", request_body = SelectRequest,
    responses((status = OK, body = Selection), (status = "default", body = Failure)))]
async fn select(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Body(request): Body<SelectRequest>,
) -> Result<Json<Selection>> {
    engine.query(move |engine| engine.select(&caller, &request)).await.map(Json)
}
