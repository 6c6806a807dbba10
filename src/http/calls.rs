//! Calling tools over REST.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::extract::Body;
use super::{Failure, Routes};
use crate::call::Confirmation;
use crate::engine::{CallOutcome, CallRequest, Engine};
use crate::error::{Code, Error, Result};
use crate::policy::Caller;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(call))
}

/// A refusal that a person can lift.
#[derive(Serialize, ToSchema)]
struct Unconfirmed {
    error: Error,
    /// Present when the code is `confirmation_required`.
    confirmation: Option<Confirmation>,
}

/// Runs a tool and gives MCP's result. Needs the call right.
///
/// Where a person must confirm, the answer is a 403 with `confirmation`. Show its `message`, and if
/// the person agrees, send the same call again with its `token`.
#[utoipa::path(post, path = "/v1/call", request_body = CallRequest, responses(
    (status = OK, body = Object), (status = FORBIDDEN, body = Unconfirmed), (status = "default", body = Failure)))]
async fn call(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Body(request): Body<CallRequest>,
) -> Result<Response> {
    Ok(match engine.call(&caller, request).await? {
        CallOutcome::Done(result) => Json(result).into_response(),
        CallOutcome::NeedsConfirmation(confirmation) => {
            // The token stays out of this message, which a host may hand to its model.
            let error = Code::ConfirmationRequired.because(
                "a person must confirm this call; show them `confirmation.message`, and if they agree, send the \
                 same call again with `confirmation.token` as `confirmation`",
            );
            (StatusCode::FORBIDDEN, Json(Unconfirmed { error, confirmation: Some(confirmation) })).into_response()
        }
    })
}
