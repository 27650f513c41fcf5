//! A file's processes and lanes, and the begins and ends on them.

use perfloom_model::*;

/// A file's thread or track: spans that nest among themselves.
pub type LaneId = TrackId;

/// The lane of spans that will be left out.
pub const DISCARDED: LaneId = TrackId(0);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ProcessRank {
    /// The process is of its file's rank, unless its name tells another.
    #[default]
    OfFile,
    Stated(u32),
    /// The process is a rank of its own, whose number the file does not say.
    Unnumbered,
}

#[derive(Default)]
pub struct Process {
    pub rank: ProcessRank,
    pub pid: Option<i64>,
    pub name: String,
    /// What PyTorch calls it besides, such as `GPU 0`.
    pub label: String,
    pub sort_index: i64,
    pub facts: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum LaneKind {
    #[default]
    Thread,
    /// The lane is no thread, so what runs on it may overlap in any way.
    Free,
    /// The lane stands for its process, and has no track of its own unless it has spans.
    Process,
    /// The lane holds what was taken off another lane for not being work.
    Beside(LaneId),
    /// The lane is this track of the manifest. With `is_stacks`, it holds the track's sampled stacks.
    Restored { track: TrackId, is_stacks: bool },
}

#[derive(Default)]
pub struct Lane {
    pub process: usize,
    pub kind: LaneKind,
    pub tid: Option<i64>,
    pub name: String,
    pub sort_index: i64,
    /// The device that it belongs to, should it turn out to be a stream.
    pub device: Option<String>,
    /// The number of that device within its host.
    pub device_number: Option<i64>,
    /// Its spans were in flight while the threads of its process did what their own spans say.
    pub is_async: bool,
    pub brackets: Vec<Bracket>,
    /// Some of its spans came without a begin and an end to show what is inside what.
    pub needs_nesting: bool,
}

/// A begin or an end, which are paired once all are known.
#[derive(Clone, Copy)]
pub struct Bracket {
    pub time: Nanos,
    pub side: Side,
}

#[derive(Clone, Copy)]
pub enum Side {
    Begin(SpanId),
    /// The end's number among all ends, which stands for its span until that is known.
    End(u32),
}

/// A begin or an end of a span whose two halves belong together by an id, whatever their threads.
pub struct AsyncBracket {
    pub group: u64,
    pub name: StrId,
    pub bracket: Bracket,
}
