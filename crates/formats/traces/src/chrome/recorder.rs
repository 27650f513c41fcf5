//! What each phase of event, and each key beside the events, means.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use perfloom_model::*;

use super::event::Event;
use super::json::{Form, Member, Token};
use crate::capture::*;
use crate::defects::tells_of_loss;
use crate::kinds::SliceKind;
use crate::{defects, manifest};

const RECENT_LABELS: usize = 1 << 12;

/// A name and a category as they stand in the file, with the label that they were given.
#[derive(Clone, Default)]
struct RecentLabel {
    name: Vec<u8>,
    category: Vec<u8>,
    label: Option<LabelId>,
}

pub struct Recorder {
    pub capture: Capture,
    series: HashMap<u64, SeriesId>,
    /// A cache of labels, each at the position that the hash of its name gives.
    labels: Vec<RecentLabel>,
    hasher: FixedState,
    /// The models of PyTorch's devices, by number.
    devices: HashMap<i64, String>,
}

/// A process or a thread is known by a number, or by a text.
#[inline(always)]
fn identity(token: Token) -> u64 {
    token.integer().map_or_else(|| key_of(token.bytes), |number| number as u64)
}

/// The text that stands in for a number.
fn text_id(token: Token) -> String {
    if token.integer().is_none() && token.is_present() { token.text().into_owned() } else { String::new() }
}

fn process(capture: &mut Capture, pid: Token) -> usize {
    let known = capture.processes.len();
    let process = capture.process(identity(pid));
    if process == known {
        capture.processes[process] = Process { pid: pid.integer(), name: text_id(pid), ..Process::default() };
    }
    process
}

/// rpd's converter draws the host's ranges and its graphs around their kernels, and only their arguments say so.
fn is_range_of_rpd(event: &Event) -> bool {
    let argument = |key| event.args.member(key, event.is_lenient);
    !event.category.is_present()
        && (argument("desc").bytes.starts_with(b"UserMarker frame")
            || (event.name.bytes.starts_with(b"Graph ") && argument("kernels").is_present()))
}

/// What the names of a counter event's series start with. Each has a copy, so it is cut as an outer key is.
fn counter_title(event: &Event) -> String {
    let id = if event.id.is_present() { format!(" id: {}", event.id.text()) } else { String::new() };
    outer_key(&format!("{}{id}", event.name.text())).to_owned()
}

impl Recorder {
    pub fn new(capture: Capture) -> Self {
        Self {
            capture,
            series: HashMap::default(),
            labels: vec![Default::default(); RECENT_LABELS],
            hasher: FixedState::default(),
            devices: HashMap::default(),
        }
    }

    /// A recorder for events that will be appended to another recorder's.
    pub fn for_stretch(is_full: bool) -> Self {
        Self::new(Capture::nameless(is_full))
    }

    pub fn append(&mut self, later: Self) {
        let mut keys = keys_in_order(later.series);
        self.capture.append(later.capture, |capture, counter| {
            *self.series.entry(keys.next().unwrap_or_default()).or_insert_with(|| capture.counter(counter))
        });
    }

    pub fn finish(mut self) -> Capture {
        for process in &mut self.capture.processes {
            let number = process.label.strip_prefix("GPU ").and_then(|number| number.parse().ok());
            let device = number.and_then(|number: i64| self.devices.get(&number));
            process.facts.extend(device.map(|device| ("device", device.clone())));
        }
        self.capture
    }

    pub fn header(&mut self, key: &str, value: Token) {
        let capture = &mut self.capture;
        let bounded = |time: Token| time.integer().filter(|time| (1..RAW_LIMIT).contains(time));
        match key {
            manifest::KEY => capture.restore(value.bytes),
            "baseTimeNanoseconds" => capture.base = bounded(value),
            "viztracer_metadata" => {
                capture.base = bounded(value.member("baseTimeNanoseconds", false));
                let has_overflowed = value.member("overflow", false).bytes == b"true";
                capture
                    .losses
                    .add(defects::LOST_EVENTS, has_overflowed.into(), || "its buffer was full".to_owned());
            }
            // PyTorch copies its profiler's log into the trace.
            "WARNING" | "ERROR" => value.for_items(false, |line| {
                capture.losses.add(defects::LOST_EVENTS, tells_of_loss(&line.text()).into(), String::new);
            }),
            "beginningOfTime" => {
                capture.base = value.nanoseconds();
                capture.is_from_clang = true;
            }
            "distributedInfo" => {
                let rank = value.member("rank", false).integer().and_then(|rank| i32::try_from(rank).ok());
                capture.rank = rank.and_then(|rank| rank.try_into().ok());
            }
            "host_name" if value.is_present() => capture.host = Some(value.text().into_owned()),
            "deviceProperties" => value.for_items(false, |device| {
                let name = device.member("name", false).text().into_owned();
                self.devices.extend(device.member("id", false).integer().map(|number| (number, name)));
            }),
            "samples" if value.form == Form::Array => {
                value.for_items(false, |_| capture.losses.note(defects::UNSUPPORTED))
            }
            _ => {}
        }
    }

    #[inline]
    fn thread(&mut self, event: &Event) -> LaneId {
        self.capture.lane((identity(event.pid), identity(event.tid)), |capture| Lane {
            process: process(capture, event.pid),
            tid: event.tid.integer(),
            name: text_id(event.tid),
            ..Lane::default()
        })
    }

    fn process_lane(&mut self, event: &Event) -> LaneId {
        let process = process(&mut self.capture, event.pid);
        self.capture.process_lane(process)
    }

    /// All spans of one category that a process has apart from its threads share a lane.
    fn async_lane(&mut self, event: &Event) -> LaneId {
        self.capture.lane((key_of((identity(event.pid), event.category.bytes)), u64::MAX), |capture| Lane {
            process: process(capture, event.pid),
            kind: LaneKind::Free,
            is_async: true,
            name: format!("Async {}", event.category.text()),
            ..Lane::default()
        })
    }

    #[inline]
    fn label(&mut self, event: &Event) -> LabelId {
        let (name, category) = (event.name.bytes, event.category.bytes);
        let recent = &mut self.labels[self.hasher.hash_one(name) as usize % RECENT_LABELS];
        if let Some(label) = recent.label.filter(|_| recent.name == name && recent.category == category) {
            return label;
        }
        name.clone_into(&mut recent.name);
        category.clone_into(&mut recent.category);
        *recent.label.insert(self.capture.label(&event.name.text(), &event.category.text()))
    }

    #[inline]
    fn details(&mut self, event: &Event, listed: Option<&[Member]>, span: SpanId, time: Nanos) {
        let capture = &mut self.capture;
        if event.args.form == Form::Object && capture.wants_details(span) {
            event.for_args(listed, capture.restored.is_some(), &mut |key, value| {
                capture.detail(span, key, value)
            });
        }
        if event.bind_id.is_present() && (event.flows_in || event.flows_out) {
            let stage = match (event.flows_in, event.flows_out) {
                (true, true) => Stage::Step,
                (true, _) => Stage::End,
                _ => Stage::Start,
            };
            let (key, binding) = (key_of(event.bind_id.bytes), Binding::Span(span));
            capture.flows.push(FlowPoint { key, time, stage, binding, name: StrId::EMPTY, is_local: false });
        }
    }

    fn end_details(&mut self, event: &Event, end: u32) {
        if self.capture.is_full {
            event.for_args(None, false, &mut |key, value| self.capture.end_detail(end, key, value));
        }
    }

    #[inline]
    pub fn event(&mut self, event: &Event, listed: Option<&[Member]>) {
        match (event.phase.bytes, event.time.nanoseconds()) {
            (b"X", Some(time)) => {
                let (lane, mut label) = (self.thread(event), self.label(event));
                if event.pid.form == Form::Text && is_range_of_rpd(event) {
                    label = self.capture.relabel(label, SliceKind::Summary);
                }
                let duration = event.duration.nanoseconds().filter(|&duration| duration != -1000);
                let span = self.capture.slice(lane, label, time, time + duration.unwrap_or(0));
                // Chrome gives a span that never ended no duration, or -1.
                if duration.is_none() {
                    let bracket = Bracket { time, side: Side::Begin(span) };
                    self.capture.async_brackets.push(AsyncBracket {
                        group: key_of(span),
                        name: StrId::EMPTY,
                        bracket,
                    });
                }
                self.details(event, listed, span, time);
            }
            (b"M", _) => self.metadata(event),
            (&[phase], Some(time)) => self.timed(event, listed, phase, time),
            // Some tracers close their array with an empty object.
            (b"", None) if !event.name.is_present() => {}
            _ => self.capture.losses.note(defects::BAD_RECORD),
        }
    }

    fn timed(&mut self, event: &Event, listed: Option<&[Member]>, phase: u8, time: Nanos) {
        match phase {
            b'B' => {
                let (lane, label) = (self.thread(event), self.label(event));
                let span = self.capture.begin(lane, label, time);
                self.details(event, listed, span, time);
            }
            b'E' => {
                let lane = self.thread(event);
                let end = self.capture.end(lane, &event.name.text(), time);
                self.end_details(event, end);
            }
            b'b' | b'e' => self.async_bracket(event, phase, time),
            b'i' | b'I' | b'n' => {
                let lane = match event.scope.bytes {
                    _ if phase == b'n' => self.async_lane(event),
                    b"p" | b"g" => self.process_lane(event),
                    _ => self.thread(event),
                };
                let mut details = MarkDetails::default();
                event.for_args(None, false, &mut |key, value| details.add(key, value));
                self.capture.mark(lane, &event.name.text(), time, &details);
            }
            b'C' => self.counter(event, time),
            b's' | b't' | b'f' => self.flow(event, phase, time),
            _ => self
                .capture
                .losses
                .add(defects::UNSUPPORTED, 1, || format!("first of phase {}", event.phase.text())),
        }
    }

    fn async_bracket(&mut self, event: &Event, phase: u8, time: Nanos) {
        let process = event.is_local.then(|| identity(event.pid));
        let group = key_of((process, event.category.bytes, event.id.bytes));
        let side = if phase == b'b' {
            let (lane, label) = (self.async_lane(event), self.label(event));
            let span = self.capture.builder.span(lane, label, Logged(time), Logged(time));
            self.details(event, None, span, time);
            Side::Begin(span)
        } else {
            let end = self.capture.new_end("");
            self.end_details(event, end);
            Side::End(end)
        };
        let name = self.capture.builder.intern(&event.name.text());
        self.capture.async_brackets.push(AsyncBracket { group, name, bracket: Bracket { time, side } });
    }

    fn counter(&mut self, event: &Event, time: Nanos) {
        let lane = self.process_lane(event);
        let Self { capture, series, .. } = self;
        // An event may have a long name and many values, so the name is gone through only once.
        let event_key = key_of((identity(event.pid), event.name.bytes, event.id.bytes));
        let mut title = None;
        event.args.for_members(event.is_lenient, |key, value| {
            let Some(value) = value.float() else { return };
            let series = *series.entry(key_of((event_key, key.bytes))).or_insert_with(|| {
                let (title, number) =
                    title.get_or_insert_with(|| (counter_title(event), identity(event.tid)));
                let name = format!("{title} {}", key.text()).trim().to_owned();
                capture.counter(Counter { number: *number, lane, name, unit: String::new() })
            });
            capture.point(series, time, value);
        });
    }

    fn flow(&mut self, event: &Event, phase: u8, time: Nanos) {
        let is_launch = matches!(event.category.bytes, b"ac2g" | b"async_cpu_to_gpu" | b"async_gpu");
        let is_local = event.is_local || event.category.bytes == b"fwdbwd";
        // In our own exports, the notes on spans give the same edges exactly. A flow that cannot be a message is
        // wanted only as an edge, and so only at full detail.
        if self.capture.restored.is_some() || ((is_launch || is_local) && !self.capture.is_full) {
            return;
        }
        let lane = self.thread(event);
        let (stage, binding) = match phase {
            b's' => (Stage::Start, Binding::Enclosing(lane)),
            b't' => (Stage::Step, Binding::Enclosing(lane)),
            _ if event.binds_to_enclosing => (Stage::End, Binding::Enclosing(lane)),
            _ => (Stage::End, Binding::Next(lane)),
        };
        let process = is_local.then(|| identity(event.pid));
        let key = key_of((process, event.category.bytes, event.name.bytes, event.id.bytes));
        let name = self.capture.builder.intern(&event.name.text());
        let flows = if is_launch { &mut self.capture.launch_flows } else { &mut self.capture.flows };
        flows.push(FlowPoint { key, time, stage, binding, name, is_local });
    }

    fn metadata(&mut self, event: &Event) {
        let text = |key| event.args.member(key, event.is_lenient).text().into_owned();
        let sort_index = || event.args.member("sort_index", event.is_lenient).integer().unwrap_or(0);
        if event.name.bytes == b"trace_buffer_overflowed" {
            return self.capture.losses.add(defects::LOST_EVENTS, 1, || "its buffer was full".to_owned());
        }
        if event.name.bytes.starts_with(b"thread_") {
            let lane = self.thread(event);
            let lane = &mut self.capture.lanes[lane.index()];
            match event.name.bytes {
                b"thread_name" => lane.name = text("name"),
                b"thread_sort_index" => lane.sort_index = sort_index(),
                _ => {}
            }
            return;
        }
        let process = process(&mut self.capture, event.pid);
        let process = &mut self.capture.processes[process];
        match event.name.bytes {
            b"process_name" => process.name = text("name"),
            b"process_labels" => process.label = text("labels"),
            b"process_sort_index" => process.sort_index = sort_index(),
            _ => {}
        }
    }
}
