//! The measured calls that the rules on files share.

use perfloom_model::*;

use crate::calls::OwnCode;
use crate::files::{CallsOnFile, calls_on_files};

/// Below this size, the time of a read or a write hardly depends on its size.
const SMALL_BYTES: u64 = 4096;

/// Calls that take longer than this each are slow for another reason than their number.
const SHORT_CALL_NANOS: f64 = 5e6;

pub struct FileUse {
    /// Only those on real files. The time of any other is mostly a wait for someone else.
    pub calls: Vec<CallsOnFile>,
    pub own_code: OwnCode,
}

impl FileUse {
    pub fn of(profile: &Profile) -> Self {
        let mut calls = calls_on_files(profile);
        calls.retain(|calls| calls.kind == FileKind::FILE);
        Self { calls, own_code: OwnCode::of(profile) }
    }
}

/// Whether these calls cost by their number.
pub fn are_small(calls: &CallsOnFile) -> bool {
    calls.operation != FileOperation::SYNC
        && calls.least_size < SMALL_BYTES
        && calls.amounts.nanos <= SHORT_CALL_NANOS * calls.amounts.calls
}
