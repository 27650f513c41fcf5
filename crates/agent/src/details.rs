//! What any event may carry besides its name: a time of its own, arguments and a call stack.

use perfloom_recording_codec::{Record, argument};

use crate::name::{NAME_LIMIT, cut};

/// Further arguments and outer frames are left out, which bounds the room that one event needs.
const MOST_ARGUMENTS: usize = 16;
pub const MOST_CALLERS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Text(&'a [u8]),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Bytes(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    pub key: &'a str,
    pub value: Value<'a>,
}

/// One frame of a call stack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Caller<'a> {
    /// Empty for code that has no binary.
    pub binary: &'a [u8],
    pub build_id: &'a [u8],
    /// Within the call instruction, as the binary's symbol table counts.
    pub address: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Details<'a> {
    /// When the event happened, on the monotonic clock, if that was before now.
    pub time: Option<u64>,
    pub arguments: &'a [Argument<'a>],
    /// Innermost first.
    pub stack: &'a [Caller<'a>],
}

impl Details<'_> {
    pub const NONE: Self = Self { time: None, arguments: &[], stack: &[] };

    /// Calls `put` on the records that go before the event's own. No time is earlier than `earliest`.
    #[inline]
    pub(crate) fn records(&self, earliest: u64, mut put: impl FnMut(Record)) {
        if let Some(time) = self.time {
            put(Record::At { time: time.max(earliest) });
        }
        for Argument { key, value } in self.arguments.iter().take(MOST_ARGUMENTS) {
            let (kind, number, text): (u8, u64, &[u8]) = match *value {
                Value::Text(text) => (argument::TEXT, 0, cut(text, NAME_LIMIT)),
                Value::Signed(number) => (argument::SIGNED, number as u64, b""),
                Value::Unsigned(number) => (argument::UNSIGNED, number, b""),
                Value::Float(number) => (argument::FLOAT, number.to_bits(), b""),
                Value::Bytes(number) => (argument::BYTES, number, b""),
            };
            put(Record::Argument { key: cut(key.as_bytes(), NAME_LIMIT), kind, number, text });
        }
        let stack = &self.stack[..self.stack.len().min(MOST_CALLERS)];
        for callers in stack.chunk_by(|inner, outer| inner.binary == outer.binary) {
            put(Record::Binary { path: cut(callers[0].binary, NAME_LIMIT), build_id: callers[0].build_id });
            callers.iter().for_each(|caller| put(Record::Caller { address: caller.address }));
        }
    }
}
