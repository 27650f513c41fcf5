//! What a request asks, and what it can get.

use std::str::FromStr;

use axum::http::StatusCode;

/// A body with its media type, or why there is none.
pub type Answer = Result<(&'static str, Vec<u8>), Refusal>;

pub type Refusal = (StatusCode, String);

pub const BINARY: &str = "application/octet-stream";

pub fn malformed(problem: impl Into<String>) -> Refusal {
    (StatusCode::BAD_REQUEST, problem.into())
}

pub fn absent() -> Refusal {
    (StatusCode::NOT_FOUND, "there is no such thing here".to_owned())
}

pub fn failed(cause: impl ToString) -> Refusal {
    (StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
}

#[derive(Clone, Copy)]
pub struct Query<'a>(pub &'a str);

impl Query<'_> {
    pub fn optional<T: FromStr>(self, key: &str) -> Result<Option<T>, Refusal> {
        let given = form_urlencoded::parse(self.0.as_bytes()).find(|(name, _)| name == key);
        given
            .map(|(_, value)| value.parse().map_err(|_| malformed(format!("{key} has the wrong form"))))
            .transpose()
    }

    pub fn required<T: FromStr>(self, key: &str) -> Result<T, Refusal> {
        self.optional(key)?.ok_or_else(|| malformed(format!("{key} is missing")))
    }
}
