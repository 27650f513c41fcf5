//! How `perfloom record` tells the stamp library inside its job where and when to write.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// It is no setting, so it lacks their prefix. A program may hold an older library than the
/// perfloom that runs it: fields may be added before the `/`, and none may change.
pub const VARIABLE: &str = "_PERFLOOM_RECORDING";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handover {
    pub run: u64,
    pub rank: u32,
    /// The monotonic times between which to record.
    pub window: Range<u64>,
    /// Read the monotonic clock even where the cycle counter would do.
    pub avoid_counter: bool,
    /// An absolute directory, a slash and any prefix.
    pub stem: PathBuf,
}

impl Handover {
    pub fn encode(&self) -> OsString {
        let Self { run, rank, window, avoid_counter, stem } = self;
        let mut text = OsString::from(format!(
            "{run}:{rank}:{}:{}:{}:",
            window.start,
            window.end,
            u8::from(*avoid_counter)
        ));
        text.push(stem);
        text
    }

    pub fn decode(text: &OsStr) -> Option<Self> {
        let (numbers, stem) =
            text.as_bytes().split_at(text.as_bytes().iter().position(|&byte| byte == b'/')?);
        let mut numbers = str::from_utf8(numbers).ok()?.split(':').map(|number| number.parse::<u64>().ok());
        let [run, rank, start, end, avoid_counter] = std::array::from_fn(|_| numbers.next().flatten());
        let stem = OsStr::from_bytes(stem).into();
        Some(Self {
            run: run?,
            rank: rank? as u32,
            window: start?..end?,
            avoid_counter: avoid_counter? != 0,
            stem,
        })
    }
}
