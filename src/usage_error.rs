//! The error that makes the program exit with status 2.

/// A mistake in the arguments that the parser cannot see. It exits as the parser's own do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);
