//! Why talking to a server failed.

use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::ErrorData;
use rmcp::service::ClientInitializeError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::transport::{AuthError, DynamicTransportError};

use crate::error::{Code, Error};

/// The kinds of failure that are handled differently.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// There is nothing to talk to, so no other protocol is worth a try.
    Unreachable,
    Timeout,
    /// The server wants credentials, and sent this `WWW-Authenticate` header.
    Login(Option<String>),
    /// HTTP 4xx, which is how a server turns down a transport that it does not speak.
    Refused,
    Closed,
    Other,
}

/// Its message may hold secrets until [`super::Upstream`] has masked it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub cause: Cause,
    pub message: String,
}

impl Cause {
    pub fn because(self, message: impl std::fmt::Display) -> Failure {
        Failure { cause: self, message: message.to_string() }
    }
}

impl Failure {
    pub fn closed() -> Self {
        Cause::Closed.because("the server closed the connection")
    }

    pub fn timeout(limit: Duration) -> Self {
        Cause::Timeout.because(format!("no answer within {} s", limit.as_secs_f32()))
    }

    /// An error with all its sources, which is where network libraries put the cause.
    fn chain(cause: Cause, error: &dyn std::error::Error) -> Self {
        let links = std::iter::successors(Some(error), |error| error.source());
        cause.because(links.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        if failure.cause == Cause::Timeout { Code::Timeout } else { Code::Upstream }.because(failure.message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Cause::Unreachable.because(error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let root = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        match root {
            Some(root) if error.is_connect() => Cause::Unreachable.because(format!("cannot connect: {root}")),
            _ => Self::chain(Cause::Other, &error),
        }
    }
}

impl From<AuthError> for Failure {
    fn from(error: AuthError) -> Self {
        Self::chain(Cause::Unreachable, &error)
    }
}

impl From<ErrorData> for Failure {
    fn from(error: ErrorData) -> Self {
        Cause::Other.because(format!("the server answered with error {}: {}", error.code.0, error.message))
    }
}

impl From<StreamableHttpError<Failure>> for Failure {
    fn from(error: StreamableHttpError<Failure>) -> Self {
        match error {
            StreamableHttpError::Client(failure) => failure,
            StreamableHttpError::TransportChannelClosed => Self::closed(),
            other => Cause::Other.because(other),
        }
    }
}

impl From<DynamicTransportError> for Failure {
    fn from(error: DynamicTransportError) -> Self {
        error.error.downcast().map_or_else(|other| Cause::Other.because(other), |failure| *failure)
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed => Self::closed(),
            ServiceError::Timeout { timeout } => Self::timeout(timeout),
            other => Cause::Other.because(other),
        }
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::JsonRpcError(error) => error.into(),
            ClientInitializeError::ConnectionClosed(_) => Self::closed(),
            ClientInitializeError::Cancelled => Cause::Unreachable.because("toolscout is shutting down"),
            other => Cause::Other.because(other),
        }
    }
}
