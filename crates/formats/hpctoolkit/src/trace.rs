//! `.hpctrace` files, and putting traces on the timeline.

use std::io::{self, Write};
use std::path::Path;

use perfloom_input::{Progress, stream};
use perfloom_model::*;
use perfloom_team::Team;

use super::bytes::Bytes;

pub const MAGIC: &[u8] = b"HPCRUN-trace______";
pub const ENDING: &str = "hpctrace";

const DATA_CENTRIC: u64 = 1;
const CALLS: u64 = 1 << 2;

pub const BAD_TRACE: Defect = Defect {
    kind: "unreadable_trace",
    description: "the trace cannot be read, so its thread has no samples on the timeline",
};

const CUT_TRACE: Defect = Defect {
    kind: "truncated_record",
    description: "the trace ends inside a record; every whole one was kept",
};

pub const STRAY_RECORD: Defect = Defect {
    kind: "bad_trace_record",
    description: "a trace record names no context of its profile, or a time decades from the others; it was skipped",
};

/// Times in nanoseconds since 1970. A thread without a context is idle.
pub type Trace = Vec<(u64, Maybe<ContextId>)>;

/// The first and the last time of some traces' records.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct TraceTimes {
    pub first: u64,
    pub last: u64,
}

impl TraceTimes {
    /// `None` if the trace is empty.
    pub fn of(trace: &Trace) -> Option<Self> {
        let times = || trace.iter().map(|&(time, _)| time);
        Some(Self { first: times().min()?, last: times().max()? })
    }

    /// The times that cover both.
    pub fn join(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        match (one, other) {
            (Some(one), Some(other)) => {
                Some(Self { first: one.first.min(other.first), last: one.last.max(other.last) })
            }
            _ => one.or(other),
        }
    }
}

/// The trace is empty if there is no file. `context` looks up a record's id, and is told whether the
/// record stands for a whole call.
pub fn read(
    path: &Path,
    nanoseconds_per_tick: u64,
    context: impl Fn(u32, bool) -> Option<Maybe<ContextId>>,
    losses: &mut Losses,
) -> Trace {
    if !path.is_file() {
        return Trace::new();
    }
    let file = stream::whole(path, &Progress::default(), losses).unwrap_or_default();
    decode(&file, nanoseconds_per_tick, context, losses)
}

/// As [`read`], from the bytes of a file.
pub fn decode(
    file: &[u8],
    nanoseconds_per_tick: u64,
    context: impl Fn(u32, bool) -> Option<Maybe<ContextId>>,
    losses: &mut Losses,
) -> Trace {
    let header = || {
        let mut bytes = Bytes(file.strip_prefix(MAGIC)?);
        let flags = if bytes.array()? == *b"01.00b" { 0 } else { bytes.be64()? };
        Some((flags, bytes.0))
    };
    let Some((flags, body)) = header() else {
        losses.note(BAD_TRACE);
        return Trace::new();
    };
    let size = if flags & DATA_CENTRIC == 0 { 12 } else { 16 };
    let records = body.chunks_exact(size).map(Bytes);
    let count = records.len();
    losses.add(CUT_TRACE, (body.len() % size != 0).into(), String::new);
    let record = |mut bytes: Bytes| {
        let time = bytes.be64()?.checked_mul(nanoseconds_per_tick)?;
        Some((time, context(bytes.be32()?, flags & CALLS != 0)?))
    };
    let mut trace: Trace = records.filter_map(record).collect();
    losses.add(STRAY_RECORD, (count - trace.len()) as u64, String::new);
    tidy(&mut trace);
    trace
}

/// Sorts by time, and drops each idle record that follows another.
pub fn tidy(trace: &mut Trace) {
    trace.sort_by_key(|&(time, _)| time);
    trace.dedup_by(|(_, next), (_, last)| next.get().is_none() && last.get().is_none());
}

pub fn write(records: impl Iterator<Item = (u64, u32)>, out: &mut impl Write) -> io::Result<()> {
    out.write_all(&[MAGIC, b"01.01b", &[0; 8]].concat())?;
    for (time, id) in records {
        out.write_all(&time.to_be_bytes())?;
        out.write_all(&id.to_be_bytes())?;
    }
    out.flush()
}

/// Adds traces as samples, with time 0 at the earliest record. Returns how many had to be left out.
pub fn add_all(builder: &mut Builder, traces: Vec<(TrackId, Trace)>) -> u64 {
    add_together(&Team::default(), builder, traces)
}

/// As [`add_all`], where each rank of `team` adds its own traces.
pub fn add_together(team: &Team, builder: &mut Builder, traces: Vec<(TrackId, Trace)>) -> u64 {
    // A damaged record can hold any time, so those far from the median of the traces' middles are left out.
    let middles = traces.iter().filter_map(|(_, trace)| trace.get(trace.len() / 2)).map(|&(time, _)| time);
    let mut middles: Vec<u64> = team.concatenate(middles.collect());
    middles.sort_unstable();
    let Some(&middle) = middles.get(middles.len() / 2) else { return 0 };
    let is_near = |time: &u64| time.abs_diff(middle) < TIME_LIMIT as u64 / 4 && *time <= i64::MAX as u64;
    let times = || traces.iter().flat_map(|(_, trace)| trace).map(|&(time, _)| time);
    let own_first = times().filter(is_near).min();
    let epoch = team.concatenate(Vec::from_iter(own_first)).into_iter().min().unwrap_or(0);
    let strays = team.sum(times().filter(|time| !is_near(time)).count() as u64);
    builder.frame.epoch_ns = Some(epoch as i64);
    for (track, trace) in traces {
        for (time, context) in trace.into_iter().filter(|(time, _)| is_near(time)) {
            builder.samples.push(Sample {
                track,
                time: Logged((time - epoch) as Nanos),
                context,
                ..Sample::default()
            });
        }
    }
    strays
}
