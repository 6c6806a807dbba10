//! The one error type, whose codes REST, MCP and the command line share.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong. Codes are stable; messages are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// A request is malformed or lacks a field.
    InvalidRequest,
    /// A config, catalog or query file, or an option, cannot be used.
    InvalidInput,
    /// A call's arguments do not fit the tool's schema.
    InvalidArguments,
    /// The caller can see no server with that id.
    UnknownServer,
    /// The caller can use no profile with that name.
    UnknownProfile,
    /// The caller can see no intent with that id.
    UnknownIntent,
    /// The caller can see no tool with that name.
    UnknownTool,
    /// The route or record does not exist.
    NotFound,
    /// The route does not take that method.
    MethodNotAllowed,
    /// The change clashes with the present state.
    Conflict,
    /// The input is past a stated limit.
    TooLarge,
    /// A key is missing or wrong.
    Unauthorized,
    /// The key or the policy does not allow this.
    Forbidden,
    /// A person must confirm the call first.
    ConfirmationRequired,
    /// The key has used up its rate.
    RateLimited,
    /// The service has no room for more work.
    Overloaded,
    /// An MCP server failed or cannot be reached.
    Upstream,
    /// An MCP server did not answer in time.
    Timeout,
    /// A model cannot be loaded or gave unusable output.
    Model,
    /// The database cannot be read or written.
    Storage,
    /// A fault in toolscout or its surroundings.
    Internal,
}

impl Code {
    /// An error of this kind. The message names the cause and, where there is one, the remedy.
    pub fn because(self, message: impl std::fmt::Display) -> Error {
        Error { code: self, message: message.to_string() }
    }
}

/// A stable code with a message for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The kind of error.
    pub code: Code,
    /// The cause and the remedy.
    pub message: String,
}

impl Error {
    /// Puts where the error happened in front of its message.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        self.code.because(format!("{place}: {}", self.message))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Code::Internal.because(error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Code::Internal.because(error)
    }
}
