//! Selection, intents and feedback.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::extract::{Body, Narrowing, Parameters};
use super::{Failure, Routes};
use crate::engine::Engine;
use crate::error::Result;
use crate::policy::Caller;
use crate::select::{Feedback, FeedbackEntry, FeedbackFilter, Intent, SelectRequest, Selection};

const FEEDBACK_PAGE: usize = 200;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(select)).routes(routes!(intents)).routes(routes!(
        add_feedback,
        list_feedback,
        erase_feedback
    ))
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

#[derive(Serialize, ToSchema)]
struct Menu {
    intents: Vec<Intent>,
}

/// A short menu of what the caller may do.
#[utoipa::path(get, path = "/v1/intents", params(Narrowing),
    responses((status = OK, body = Menu), (status = "default", body = Failure)))]
async fn intents(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Parameters(Narrowing { profile }): Parameters<Narrowing>,
) -> Result<Json<Menu>> {
    let intents = engine.query(move |engine| engine.intents(&caller, profile.as_deref())).await?;
    Ok(Json(Menu { intents }))
}

#[derive(Serialize, ToSchema)]
struct AddedFeedback {
    id: u64,
}

/// Says which tool served a request. The request's text is stored.
#[utoipa::path(post, path = "/v1/feedback", request_body = Feedback,
    responses((status = OK, body = AddedFeedback), (status = "default", body = Failure)))]
async fn add_feedback(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Body(feedback): Body<Feedback>,
) -> Result<Json<AddedFeedback>> {
    let id = engine.unblock(move |engine| engine.add_feedback(&caller, feedback)).await?;
    Ok(Json(AddedFeedback { id }))
}

#[derive(Serialize, ToSchema)]
struct FeedbackPage {
    /// Newest first. Pass the last `id` as `before` for the next page.
    feedback: Vec<FeedbackEntry>,
}

/// A page of stored feedback.
#[utoipa::path(get, path = "/v1/feedback", params(FeedbackFilter),
    responses((status = OK, body = FeedbackPage), (status = "default", body = Failure)))]
async fn list_feedback(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Parameters(filter): Parameters<FeedbackFilter>,
) -> Result<Json<FeedbackPage>> {
    let feedback = engine.unblock(move |engine| engine.feedback(&caller, &filter, FEEDBACK_PAGE)).await?;
    Ok(Json(FeedbackPage { feedback }))
}

#[derive(Serialize, ToSchema)]
struct ErasedFeedback {
    erased: u64,
}

/// Erases feedback, and all that was learnt from it.
#[utoipa::path(delete, path = "/v1/feedback", params(FeedbackFilter),
    responses((status = OK, body = ErasedFeedback), (status = "default", body = Failure)))]
async fn erase_feedback(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Parameters(filter): Parameters<FeedbackFilter>,
) -> Result<Json<ErasedFeedback>> {
    let erased = engine.unblock(move |engine| engine.erase_feedback(&caller, &filter)).await?;
    Ok(Json(ErasedFeedback { erased }))
}
