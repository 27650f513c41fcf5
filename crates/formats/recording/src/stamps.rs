//! What the agent wrote, with begins and ends paired.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use perfloom_model::{Id, LabelId, Logged, Losses, Nanos, SpanColumns, SpanId};
use perfloom_recording_codec::Record;

use crate::defects;
use crate::details::{Details, LoggedDetails};
use crate::fields::{Writer, text, time};

/// The end of a span that never ended.
pub const OPEN: Nanos = Nanos::MAX;

/// A name is a position in [`StampLog::names`].
pub struct LoggedMark {
    pub time: Nanos,
    pub name: u32,
    pub virtual_size: u64,
    pub rss: u64,
    /// A place among the texts of [`StampLog::details`].
    pub meta: Range<usize>,
    pub details: LoggedDetails,
}

pub struct LoggedRange {
    pub start: Nanos,
    pub name: u32,
    pub id: u64,
    pub on_thread: bool,
}

pub struct LoggedPoint {
    pub time: Nanos,
    pub name: u32,
    pub value: f64,
}

/// A span whose begin was recorded, and whose end has not come yet.
struct OpenSpan {
    /// A position among the thread's spans.
    span: u32,
    depth: u64,
}

/// A known time, from which the records that follow count their ticks.
#[derive(Clone, Copy)]
struct Anchor {
    time: Nanos,
    tick_ns: f64,
}

#[derive(Default)]
pub struct ThreadStamps {
    /// Until they go into a profile, their labels are names and their times are the host's.
    pub spans: SpanColumns,
    /// Spans that were ended for want of an end.
    pub abandoned: Vec<u32>,
    pub ranges: Vec<LoggedRange>,
    pub marks: Vec<LoggedMark>,
    /// Each with the position of its span. A span may have some from its begin and some from its end.
    pub span_details: Vec<(u32, LoggedDetails)>,
    open: Vec<OpenSpan>,
    /// How many spans are open, including those from before a fork, a delay or a lost chunk.
    depth: u64,
    now: Nanos,
    /// The time of the last begin or end.
    last_edge: Nanos,
}

impl ThreadStamps {
    /// The time of an event that is written now, and may give one of its own.
    #[inline]
    fn time_of(&self, own_time: Option<Nanos>) -> Nanos {
        own_time.map_or(self.now, |time| time.min(self.now))
    }

    /// Likewise for a begin or an end. Those must come in order, or spans would not nest.
    #[inline]
    fn next_edge(&mut self, own_time: Option<Nanos>) -> Nanos {
        self.last_edge = self.last_edge.max(self.time_of(own_time));
        self.last_edge
    }
}

#[derive(Default)]
pub struct StampLog {
    /// The category and the text of each name.
    pub names: Vec<(String, String)>,
    pub threads: BTreeMap<u64, ThreadStamps>,
    pub range_ends: HashMap<u64, Nanos>,
    /// Each with the id of its range, and in that order once the file has been read.
    range_details: Vec<(u64, LoggedDetails)>,
    pub details: Details,
    pub counters: Vec<LoggedPoint>,
    /// The earliest time that an event has given as its own, which may be before the file was begun.
    pub earliest_own_time: Option<Nanos>,
    /// The last time at which the process is known to have lived.
    pub last_time: Nanos,
}

impl StampLog {
    pub fn details_of_range(&self, id: u64) -> impl Iterator<Item = &LoggedDetails> {
        let later = &self.range_details[self.range_details.partition_point(|&(range, _)| range < id)..];
        later.iter().take_while(move |&&(range, _)| range == id).map(|(_, details)| details)
    }
}

pub struct StampReader {
    log: StampLog,
    /// The keys are the length of the category, the category and the text.
    name_numbers: HashMap<Vec<u8>, u32>,
    /// The key that was last looked up, kept for its room.
    name_key: Vec<u8>,
    /// The thread that is writing, taken out of `log`.
    thread: Option<(u64, ThreadStamps)>,
    slots: [Option<u32>; 256],
    anchor: Option<Anchor>,
    /// The ticks from the anchor to the last begin or end.
    ticks: u32,
    /// What has come for the next event.
    own_time: Option<Nanos>,
    details: Option<LoggedDetails>,
}

impl Default for StampReader {
    fn default() -> Self {
        let (log, name_numbers) = Default::default();
        Self {
            log,
            name_numbers,
            name_key: Vec::new(),
            thread: None,
            slots: [None; 256],
            anchor: None,
            ticks: 0,
            own_time: None,
            details: None,
        }
    }
}

/// A tick of even the slowest counter is shorter.
const LONGEST_TICK_NS: f64 = 1e4;

impl StampReader {
    pub fn start_chunk(&mut self) {
        self.put_thread_back();
        (self.slots, self.anchor) = ([None; 256], None);
        (self.own_time, self.details) = (None, None);
    }

    fn put_thread_back(&mut self) {
        if let Some((tid, thread)) = self.thread.take() {
            self.log.last_time = self.log.last_time.max(thread.now);
            self.log.threads.insert(tid, thread);
        }
    }

    pub fn finish(mut self) -> StampLog {
        self.put_thread_back();
        self.log.range_details.sort_by_key(|&(id, _)| id);
        self.log
    }

    /// The writing thread, with its time moved on to `ticks`. Anchors differ by a little, and
    /// that must not turn a thread's time back.
    #[inline]
    fn at(&mut self, ticks: u32) -> Option<&mut ThreadStamps> {
        let (_, thread) = self.thread.as_mut()?;
        let anchor = self.anchor?;
        thread.now = thread.now.max(anchor.time + (f64::from(ticks) * anchor.tick_ns) as Nanos);
        Some(thread)
    }

    fn number_of(&mut self, category: &[u8], name: &[u8]) -> u32 {
        self.name_key.clear();
        for part in [&category.len().to_le_bytes(), category, name] {
            self.name_key.extend_from_slice(part);
        }
        if let Some(&number) = self.name_numbers.get(&self.name_key) {
            return number;
        }
        let number = self.log.names.len() as u32;
        self.log.names.push((text(category), text(name)));
        self.name_numbers.insert(self.name_key.clone(), number);
        number
    }

    fn event_time(&mut self, ticks: u32) -> Option<Nanos> {
        let own_time = self.own_time.take();
        Some(self.at(ticks)?.time_of(own_time))
    }

    fn add_mark(&mut self, time: Nanos, name: u32, [virtual_size, rss]: [u64; 2], meta: &[u8]) -> Option<()> {
        let (meta, details) = (self.log.details.keep_text(meta), self.details.take().unwrap_or_default());
        self.at(0)?.marks.push(LoggedMark { time, name, virtual_size, rss, meta, details });
        Some(())
    }

    fn keep_details_of_range(&mut self, id: u64) {
        self.log.range_details.extend(self.details.take().map(|details| (id, details)));
    }

    #[inline]
    fn begin(&mut self, ticks: u32, slot: u8) -> Option<()> {
        self.ticks = ticks;
        let (own_time, details) = (self.own_time.take(), self.details.take());
        let (name, thread) = (self.slots[usize::from(slot)]?, self.at(ticks)?);
        let start = thread.next_edge(own_time);
        let span = thread.spans.start.len() as u32;
        if let Some(details) = details {
            thread.span_details.push((span, details));
        }
        thread.spans.label.push(LabelId::new(name as usize));
        thread.spans.start.push(Logged(start));
        thread.spans.end.push(Logged(OPEN));
        thread.spans.parent.push(thread.open.last().map(|open| SpanId(open.span)).into());
        thread.open.push(OpenSpan { span, depth: thread.depth });
        thread.depth = thread.depth.saturating_add(1);
        Some(())
    }

    #[inline]
    fn end(&mut self, ticks: u32, losses: &mut Losses) -> Option<()> {
        self.ticks = ticks;
        let (own_time, details) = (self.own_time.take(), self.details.take());
        let thread = self.at(ticks)?;
        let end = thread.next_edge(own_time);
        match thread.depth.checked_sub(1) {
            Some(depth) => thread.depth = depth,
            None => losses.note(defects::END_WITHOUT_BEGIN),
        }
        if let Some(OpenSpan { span, .. }) = thread.open.pop_if(|open| open.depth == thread.depth) {
            thread.spans.end[span as usize] = Logged(end);
            if let Some(details) = details {
                thread.span_details.push((span, details));
            }
        }
        Some(())
    }

    /// Most records of a large file are short begins and ends. They have their own way in, because handing
    /// over a whole [`Record`] takes longer than reading one of them.
    #[inline]
    pub fn add_short_begin(&mut self, ticks: u16, slot: u8) -> Option<()> {
        self.begin(self.ticks.checked_add(ticks.into())?, slot)
    }

    #[inline]
    pub fn add_short_end(&mut self, ticks: u16, losses: &mut Losses) -> Option<()> {
        self.end(self.ticks.checked_add(ticks.into())?, losses)
    }

    /// `None` if the record cannot be right.
    pub fn add(&mut self, record: Record, writer: &Writer, losses: &mut Losses) -> Option<()> {
        match record {
            Record::Begin { ticks, slot } => self.begin(ticks, slot)?,
            Record::End { ticks } => self.end(ticks, losses)?,
            Record::Thread { tid, depth } => {
                self.put_thread_back();
                let mut thread = self.log.threads.remove(&tid).unwrap_or_default();
                while let Some(OpenSpan { span, .. }) = thread.open.pop_if(|open| open.depth >= depth) {
                    thread.spans.end[span as usize] = Logged(thread.next_edge(None));
                    thread.abandoned.push(span);
                }
                thread.depth = depth;
                self.thread = Some((tid, thread));
            }
            Record::Anchor { time: at, tick_ns } => {
                let tick_ns = Some(tick_ns).filter(|tick| *tick >= 0.0)?.min(LONGEST_TICK_NS);
                self.anchor = Some(Anchor { time: time(at)?, tick_ns });
                self.ticks = 0;
                self.at(0)?;
            }
            Record::Name { slot, category, text: name } => {
                self.slots[usize::from(slot)] = Some(self.number_of(category, name));
            }
            Record::Stamp { ticks, slot, virtual_size, rss, meta } => {
                let (name, time) = (self.slots[usize::from(slot)]?, self.event_time(ticks)?);
                self.add_mark(time, name, [virtual_size, rss], meta)?;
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
                self.own_time = None;
                self.add_mark(time, name, [virtual_size, rss], meta)?;
            }
            Record::Counter { ticks, slot, value } => {
                let name = self.slots[usize::from(slot)]?;
                let time = self.event_time(ticks)?;
                // The model has no place for the details of a counter's point.
                self.details = None;
                self.log.counters.push(LoggedPoint { time, name, value });
            }
            Record::RangeBegin { ticks, slot, id, on_thread } => {
                let (name, start) = (self.slots[usize::from(slot)]?, self.event_time(ticks)?);
                self.at(ticks)?.ranges.push(LoggedRange { start, name, id, on_thread: on_thread != 0 });
                self.keep_details_of_range(id);
            }
            Record::RangeEnd { ticks, id } => {
                let end = self.event_time(ticks)?;
                self.log.range_ends.insert(id, end);
                self.keep_details_of_range(id);
            }
            Record::At { time: at } => {
                let at = time(at)?;
                self.own_time = Some(at);
                self.log.earliest_own_time =
                    Some(self.log.earliest_own_time.map_or(at, |earliest| earliest.min(at)));
            }
            Record::Argument { .. } | Record::Binary { .. } | Record::Caller { .. } => {
                let details = self.details.get_or_insert_with(|| self.log.details.start());
                self.log.details.add(record, details)?;
            }
            _ => {}
        }
        Some(())
    }
}
