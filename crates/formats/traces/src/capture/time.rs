//! The range of times as a file gives them.

use perfloom_model::*;

/// Readers keep times below this, so that the sum or difference of two is an `i64`.
pub const RAW_LIMIT: Nanos = (1 << 62) - 1;
