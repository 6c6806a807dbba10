//! Extractors whose refusals have the API's error shape and name the field at fault.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::error::{Code, Error, Result};
use crate::limits;

/// A JSON object in the request body, whatever the `Content-Type` says.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let too_large = || Code::TooLarge.because(format!("the request body is over {} MiB", limits::BODY_BYTES >> 20));
        let declared_length =
            request.headers().get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
        // A client that waits for the go-ahead is spared the upload. Any other could not read an early answer.
        if request.headers().contains_key(header::EXPECT)
            && declared_length.is_some_and(|length| length > limits::BODY_BYTES)
        {
            return Err(too_large());
        }
        let bytes = Bytes::from_request(request, state).await.map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(),
            _ => Code::InvalidRequest.because(rejection.body_text()),
        })?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        // serde would also fill a struct from an array, by position.
        if malformed || !text.trim_start().starts_with('{') {
            return Err(Code::InvalidRequest.because("the request body must be a JSON object in UTF-8"));
        }
        let mut json = serde_json::Deserializer::from_str(&text);
        let value = serde_path_to_error::deserialize(&mut json).map_err(|error| Code::InvalidRequest.because(error))?;
        json.end().map_err(|error| Code::InvalidRequest.because(error))?;
        Ok(Self(value))
    }
}

/// The parameters after `?`.
pub struct Parameters<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(value)| Self(value))
            .map_err(|rejection| Code::InvalidRequest.because(rejection.body_text()))
    }
}

/// The parameters of a route that takes only a profile.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Narrowing {
    /// Narrows what the caller may see.
    pub profile: Option<String>,
}

/// The variable part of the path, percent-decoded.
pub struct Segment<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segment<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(value)| Self(value)).map_err(|rejection| Code::InvalidRequest.because(rejection.body_text()))
    }
}
