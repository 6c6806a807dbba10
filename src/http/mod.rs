//! The REST API, the MCP endpoint and the console, on one listener.

mod access;
mod advice;
mod calls;
mod console;
mod extract;
mod failure;
mod mcp;
mod select;
mod servers;
mod status;
mod tools;

use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request};
use axum::http::header;
use axum::response::Response;
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Extension, Router, middleware};
use failure::Failure;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use utoipa::OpenApi;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;

use crate::engine::Engine;
use crate::error::{Code, Result};
use crate::{limits, metrics};

/// How long requests in flight get to finish after a signal.
const DRAIN_TIME: Duration = Duration::from_secs(5);

type Routes = OpenApiRouter<Engine>;

#[derive(OpenApi)]
#[openapi(info(title = "toolscout"), components(schemas(Failure)), security((), ("key" = [])))]
struct Api;

/// Serves until `stopping` is cancelled, then lets requests in flight finish.
///
/// Handlers that stream find `stopping` among their extensions, and end when it is cancelled.
pub async fn serve(engine: Engine, listener: TcpListener, stopping: CancellationToken) -> Result<()> {
    let router = router(&engine, &stopping)?;
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let serving = axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>())
        .with_graceful_shutdown(stopping.clone().cancelled_owned());
    let out_of_time = async {
        stopping.cancelled().await;
        tokio::time::sleep(DRAIN_TIME).await;
    };
    tokio::select! {
        served = serving => Ok(served?),
        () = out_of_time => Ok(()),
    }
}

fn router(engine: &Engine, stopping: &CancellationToken) -> Result<Router> {
    let areas = [
        select::routes(),
        calls::routes(),
        tools::routes(),
        advice::routes(),
        servers::routes(),
        access::routes(),
        status::routes(),
    ];
    let (api, mut description) =
        areas.into_iter().fold(Routes::with_openapi(Api::openapi()), Routes::merge).split_for_parts();
    let bearer = SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).build());
    description.components.get_or_insert_default().add_security_scheme("key", bearer);
    let description = bytes::Bytes::from(description.to_pretty_json().map_err(|error| Code::Internal.because(error))?);

    let router = api
        .route("/openapi.json", get(|| async { ([(header::CONTENT_TYPE, "application/json")], description) }))
        .merge(mcp::routes(engine, stopping))
        .merge(console::routes())
        .fallback(async |request: Request| {
            Code::NotFound.because(format!("there is no route {}; see /openapi.json", request.uri().path()))
        })
        .method_not_allowed_fallback(async |request: Request| {
            Code::MethodNotAllowed.because(format!(
                "{} does not take {}; see /openapi.json",
                request.uri().path(),
                request.method()
            ))
        })
        .with_state(engine.clone());
    Ok(access::protect(router, engine)?
        .layer(Extension(stopping.clone()))
        .layer(DefaultBodyLimit::max(limits::BODY_BYTES))
        .layer(middleware::map_response(async |response: Response| {
            metrics::count_response(response.status().as_u16());
            response
        })))
}
