//! What the stamp library wrote, with begins and ends paired.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::{Losses, Nanos};
use perfloom_recording::Record;

use super::defects;
use super::file::{Writer, text, time};

/// A name is a position in [`StampLog::names`].
#[derive(Clone, Copy)]
pub struct LoggedSpan {
    pub start: Nanos,
    /// [`OPEN`] if it never ended.
    pub end: Nanos,
    pub name: u32,
    /// A position among the thread's spans, or [`NO_PARENT`].
    pub parent: u32,
}

pub const OPEN: Nanos = Nanos::MAX;
pub const NO_PARENT: u32 = u32::MAX;

pub struct LoggedMark {
    pub time: Nanos,
    pub name: u32,
    pub virtual_size: u64,
    pub rss: u64,
    pub meta: String,
}

pub struct LoggedRange {
    pub start: Nanos,
    pub name: u32,
    pub id: u64,
    pub on_thread: bool,
}

#[derive(Default)]
pub struct ThreadStamps {
    pub spans: Vec<LoggedSpan>,
    /// Spans that were ended for want of an end.
    pub abandoned: Vec<u32>,
    pub ranges: Vec<LoggedRange>,
    pub marks: Vec<LoggedMark>,
    /// The open spans that were recorded, each with its depth.
    open: Vec<(u32, u64)>,
    /// It includes spans from before a fork, a delay or a lost chunk.
    depth: u64,
    now: Nanos,
}

#[derive(Default)]
pub struct StampLog {
    /// Category and text.
    pub names: Vec<(String, String)>,
    pub threads: BTreeMap<u64, ThreadStamps>,
    pub range_ends: HashMap<u64, Nanos>,
    /// Name, time and value.
    pub counters: Vec<(u32, Nanos, f64)>,
    /// The last time at which the process is known to have lived.
    pub last_time: Nanos,
}

pub struct StampReader<'a> {
    log: StampLog,
    name_numbers: HashMap<(&'a [u8], &'a [u8]), u32>,
    /// The thread that is writing, taken out of `log`.
    thread: Option<(u64, ThreadStamps)>,
    slots: [Option<u32>; 256],
    anchor: Option<(Nanos, f64)>,
    /// From the anchor to the last begin or end.
    ticks: u32,
}

impl Default for StampReader<'_> {
    fn default() -> Self {
        let (log, name_numbers) = Default::default();
        Self { log, name_numbers, thread: None, slots: [None; 256], anchor: None, ticks: 0 }
    }
}

/// A tick of even the slowest counter is shorter.
const LONGEST_TICK_NS: f64 = 1e4;

impl<'a> StampReader<'a> {
    pub fn start_chunk(&mut self) {
        self.put_thread_back();
        (self.slots, self.anchor) = ([None; 256], None);
    }

    fn put_thread_back(&mut self) {
        if let Some((tid, thread)) = self.thread.take() {
            self.log.last_time = self.log.last_time.max(thread.now);
            self.log.threads.insert(tid, thread);
        }
    }

    pub fn finish(mut self) -> StampLog {
        self.put_thread_back();
        self.log
    }

    /// The writing thread, with its time moved on to `ticks`. Anchors differ by a little, and
    /// that must not turn a thread's time back.
    #[inline]
    fn at(&mut self, ticks: u32) -> Option<&mut ThreadStamps> {
        let ((_, thread), (anchor, tick_ns)) = (self.thread.as_mut()?, self.anchor?);
        thread.now = thread.now.max(anchor + (f64::from(ticks) * tick_ns) as Nanos);
        Some(thread)
    }

    /// `None` if the record cannot be right.
    #[inline]
    pub fn add(&mut self, record: Record<'a>, writer: &Writer, losses: &mut Losses) -> Option<()> {
        let record = match record {
            Record::ShortBegin { ticks, slot } => {
                Record::Begin { ticks: self.ticks.checked_add(ticks.into())?, slot }
            }
            Record::ShortEnd { ticks } => Record::End { ticks: self.ticks.checked_add(ticks.into())? },
            other => other,
        };
        match record {
            Record::Begin { ticks, slot } => {
                self.ticks = ticks;
                let (name, thread) = (self.slots[usize::from(slot)]?, self.at(ticks)?);
                let parent = thread.open.last().map_or(NO_PARENT, |open| open.0);
                thread.open.push((thread.spans.len() as u32, thread.depth));
                thread.spans.push(LoggedSpan { start: thread.now, end: OPEN, name, parent });
                thread.depth = thread.depth.saturating_add(1);
            }
            Record::End { ticks } => {
                self.ticks = ticks;
                let thread = self.at(ticks)?;
                match thread.depth.checked_sub(1) {
                    Some(depth) => thread.depth = depth,
                    None => losses.note(defects::END_WITHOUT_BEGIN),
                }
                if let Some((span, _)) = thread.open.pop_if(|open| open.1 == thread.depth) {
                    thread.spans[span as usize].end = thread.now;
                }
            }
            Record::Thread { tid, depth } => {
                self.put_thread_back();
                let mut thread = self.log.threads.remove(&tid).unwrap_or_default();
                while let Some((span, _)) = thread.open.pop_if(|open| open.1 >= depth) {
                    thread.spans[span as usize].end = thread.now;
                    thread.abandoned.push(span);
                }
                thread.depth = depth;
                self.thread = Some((tid, thread));
            }
            Record::Anchor { time: at, tick_ns } => {
                self.anchor =
                    Some((time(at)?, Some(tick_ns).filter(|tick| *tick >= 0.0)?.min(LONGEST_TICK_NS)));
                self.ticks = 0;
                self.at(0)?;
            }
            Record::Name { slot, category, text: name } => {
                let names = &mut self.log.names;
                self.slots[usize::from(slot)] =
                    Some(*self.name_numbers.entry((category, name)).or_insert_with(|| {
                        names.push((text(category), text(name)));
                        names.len() as u32 - 1
                    }));
            }
            Record::Stamp { ticks, slot, virtual_size, rss, meta } => {
                let (name, thread) = (self.slots[usize::from(slot)]?, self.at(ticks)?);
                thread.marks.push(LoggedMark { time: thread.now, name, virtual_size, rss, meta: text(meta) });
            }
            Record::PastStamp { wall, slot, virtual_size, rss, meta } => {
                let (name, thread) = (self.slots[usize::from(slot)]?, self.at(0)?);
                let monotonic =
                    i128::from(wall) - i128::from(writer.started_wall) + i128::from(writer.started);
                // A time from before the host was started, or from the future, is not this run's.
                let time = if (0..=thread.now.into()).contains(&monotonic) {
                    monotonic as Nanos
                } else {
                    thread.now
                };
                thread.marks.push(LoggedMark { time, name, virtual_size, rss, meta: text(meta) });
            }
            Record::Counter { ticks, slot, value } => {
                let point = (self.slots[usize::from(slot)]?, self.at(ticks)?.now, value);
                self.log.counters.push(point);
            }
            Record::RangeBegin { ticks, slot, id, on_thread } => {
                let (name, thread) = (self.slots[usize::from(slot)]?, self.at(ticks)?);
                thread.ranges.push(LoggedRange { start: thread.now, name, id, on_thread: on_thread != 0 });
            }
            Record::RangeEnd { ticks, id } => {
                let now = self.at(ticks)?.now;
                self.log.range_ends.insert(id, now);
            }
            _ => {}
        }
        Some(())
    }
}
