//! Puts one stamp file's spans, marks and counters on a job's tracks.

use std::mem::take;

use perfloom_model::vocabulary::UNFINISHED;
use perfloom_model::*;

use super::job::{Job, SpanBatch};
use crate::details::{Details, LoggedDetails};
use crate::stamps::{LoggedPoint, OPEN, StampLog};

/// The group of the threads that have spans.
const THREADS: &str = "Threads";

/// The attribute that lists the frames of a span's call stack, innermost first.
const CALL_STACK: &str = "Call stack";

/// One file's names, as they are turned into labels.
struct Names {
    texts: Vec<(String, String)>,
    labels: Vec<Option<LabelId>>,
}

impl Job<'_> {
    /// Spans that are still open end at `end`. Returns how many lacked an end of their own.
    pub fn add_stamps(&mut self, pid: u64, mut log: StampLog, end: Nanos) -> u64 {
        let mut names = Names { labels: vec![None; log.names.len()], texts: take(&mut log.names) };
        let mut unfinished = Vec::new();
        for (tid, stamps) in take(&mut log.threads) {
            let (process, thread) = (self.process(pid, ""), self.thread(pid, tid, ""));
            let first = self.builder.spans.len();
            let mut spans = stamps.spans;
            for label in &mut spans.label {
                *label = self.label(&mut names, label.index() as u32);
            }
            for (position, (start, until)) in spans.start.iter_mut().zip(&mut spans.end).enumerate() {
                if until.0 == OPEN {
                    unfinished.push(SpanId::new(first + position));
                    until.0 = end.max(start.0);
                }
                start.0 -= self.origin;
                until.0 -= self.origin;
            }
            self.builder.append_spans(thread, spans);
            self.note_batch(thread, first, false);
            for (span, details) in &stamps.span_details {
                self.add_details(SpanId::new(first + *span as usize), details, &log.details);
            }

            for on_thread in [true, false] {
                let first = self.builder.spans.len();
                for range in stamps.ranges.iter().filter(|range| range.on_thread == on_thread) {
                    let track = if on_thread { thread } else { self.range_track(process) };
                    let own_end = log.range_ends.get(&range.id).copied();
                    let [start, until] =
                        [range.start, own_end.unwrap_or(end)].map(|time| Logged(time - self.origin));
                    let label = self.label(&mut names, range.name);
                    let id = self.builder.span(track, label, start, until);
                    unfinished.extend(own_end.is_none().then_some(id));
                    for details in log.details_of_range(range.id) {
                        self.add_details(id, details, &log.details);
                    }
                }
                if on_thread {
                    self.note_batch(thread, first, true);
                }
            }
            unfinished.extend(stamps.abandoned.iter().map(|&span| SpanId::new(first + span as usize)));

            for mark in stamps.marks {
                let size = |bytes: u64| if bytes == 0 { -1 } else { bytes.min(TIME_LIMIT as u64) as i64 };
                let (_category, name) = &names.texts[mark.name as usize];
                let name = self.builder.intern(name);
                let meta = self.builder.intern(&log.details.meta_of_mark(&mark.meta, &mark.details));
                let (time, vm_bytes, rss_bytes) =
                    (Logged(mark.time - self.origin), size(mark.virtual_size), size(mark.rss));
                self.builder.marks.push(Mark { track: thread, name, time, vm_bytes, rss_bytes, meta });
            }
        }

        let mut series_of = vec![None; names.texts.len()];
        for LoggedPoint { time, name, value } in log.counters {
            let series = *series_of[name as usize].get_or_insert_with(|| {
                let process = self.process(pid, "");
                let (_category, name) = &names.texts[name as usize];
                *self
                    .counters
                    .entry((process, name.clone()))
                    .or_insert_with(|| self.builder.counter(process, name, "", Shape::LEVEL))
            });
            self.builder.points.push(Point { series, time: Logged(time - self.origin), value });
        }
        let key = self.builder.intern(UNFINISHED);
        unfinished.iter().for_each(|&span| self.builder.attribute(span, key, Value::Int(1)));
        unfinished.len() as u64
    }

    fn add_details(&mut self, span: SpanId, details: &LoggedDetails, all: &Details) {
        let frames = all.stack_of(details).map(|caller| (CALL_STACK, Value::Text(caller)));
        for (key, value) in all.arguments_of(details).chain(frames) {
            let key = self.builder.intern(key);
            self.builder.attribute(span, key, value);
        }
    }

    #[inline]
    fn label(&mut self, names: &mut Names, name: u32) -> LabelId {
        *names.labels[name as usize].get_or_insert_with(|| {
            let key @ (category, text) = &names.texts[name as usize];
            *self.labels.entry(key.clone()).or_insert_with(|| self.builder.label(text, category, Role::WORK))
        })
    }

    fn range_track(&mut self, process: TrackId) -> TrackId {
        *self
            .range_tracks
            .entry(process)
            .or_insert_with(|| self.builder.track(process, TrackKind::POOL, "ranges", ""))
    }

    /// Notes that the spans from `first` on are `thread`'s.
    pub fn note_batch(&mut self, thread: TrackId, first: usize, lacks_parents: bool) {
        if first < self.builder.spans.len() {
            self.builder.tracks.group[thread.index()] = self.builder.intern(THREADS);
            self.batches
                .entry(thread)
                .or_default()
                .push(SpanBatch { rows: first..self.builder.spans.len(), lacks_parents });
        }
    }

    /// Where ranges, or two copies of the library, share a thread, only time tells what is inside what.
    pub fn nest_mixed_threads(&mut self) {
        for batches in self.batches.values().filter(|batches| batches.len() > 1 || batches[0].lacks_parents) {
            let mut spans: Vec<SpanId> = batches.iter().flat_map(|batch| ids(batch.rows.clone())).collect();
            self.builder.nest_by_time(&mut spans);
        }
    }
}
