//! Joins what the processes' files say into one profile.
//!
//! A few processes are read at a time, and then added in their order. So the result does not depend on the
//! number of threads, and little more than the profile itself is ever in memory.

use std::io;
use std::path::Path;

use foldhash::HashMap;
use perfloom_input::stream::source_name;
use perfloom_model::*;
use rayon::prelude::*;

use super::archive::Archive;
use super::call_stack::LocationSpans;
use super::causes;
use super::communicators::CommunicatorIndex;
use super::events::{Program, SpanAttribute, Switch, Timeline};
use super::labels::Labels;
use super::matching::{self, Sender};
use super::metrics::{Curve, Subject};
use super::process_files::{LocationData, ProcessData, read_process};
use super::processes::{Location, Process, ProcessIndex};
use super::regions::Duty;
use super::requests::{self, Receive, Sequence};
use super::signals::Signal;
use crate::defects;

/// How many processes are read at a time for each thread. More even out their sizes, and take more memory.
const PROCESSES_PER_THREAD: usize = 8;

const SWITCHED_OFF_NOTE: &str =
    "the program switched its tracer off for a while; that time counts for the region around it";

/// A location whose definition file cannot be opened.
struct Undefined {
    location: u64,
    cause: io::Error,
}

/// What the edges of one process are made from. Its span ids are those of the profile.
#[derive(Default)]
struct Dependencies {
    signals: Vec<Signal>,
    device_waits: Vec<SpanId>,
    device_work: Vec<SpanId>,
}

struct Assembler<'a> {
    archive: &'a Archive<'a>,
    builder: Builder,
    labels: Labels<'a>,
    communicator_names: Vec<StrId>,
    hosts: HashMap<&'a str, TrackId>,
    track_of_location: HashMap<u64, TrackId>,
    senders: Vec<Sender>,
    receives: Vec<Vec<Receive>>,
    /// The spans that were open at the end of a whole file.
    open_at_end: Vec<SpanId>,
    first_time: Logged,
    last_time: Logged,
    without_definitions: Vec<Undefined>,
    has_local_definitions: bool,
    /// The losses that belong to no single file.
    losses: Losses,
}

/// `losses` are those of the archive as a whole, which are reported under its `anchor`.
pub fn assemble(archive: &Archive, anchor: &Path, losses: Losses) -> Result<Profile, TooManyRows> {
    let mut assembler = Assembler::new(archive, losses);
    let processes: Vec<ProcessIndex> = (0..archive.processes.list.len() as ProcessIndex).collect();
    let batch_size = PROCESSES_PER_THREAD * rayon::current_num_threads();
    for batch in processes.chunks(batch_size) {
        let read: Vec<ProcessData> =
            batch.par_iter().map(|&process| read_process(archive, process)).collect();
        for (&process, data) in batch.iter().zip(read) {
            assembler.add_process(&archive.processes.list[process as usize], data)?;
        }
    }
    assembler.add_messages(&processes, batch_size);
    assembler.finish(anchor)
}

impl<'a> Assembler<'a> {
    fn new(archive: &'a Archive, losses: Losses) -> Self {
        let mut builder = Builder::new(crate::FORMAT_NAME);
        builder.report(&source_name(&archive.paths.definitions), &archive.definitions.losses);
        let communicator_names =
            archive.communicators.list.iter().map(|it| builder.intern(&it.name)).collect();
        Self {
            archive,
            builder,
            labels: Labels::new(archive),
            communicator_names,
            hosts: HashMap::default(),
            track_of_location: HashMap::default(),
            senders: Vec::new(),
            receives: Vec::new(),
            open_at_end: Vec::new(),
            first_time: Logged(0),
            last_time: Logged(-TIME_LIMIT),
            without_definitions: Vec::new(),
            has_local_definitions: false,
            losses,
        }
    }

    fn add_process(&mut self, process: &Process<'a>, data: ProcessData) -> Result<(), TooManyRows> {
        let spans: usize = data.locations.iter().map(|it| it.timeline.spans.region.len()).sum();
        let rows = (self.builder.spans.len() + spans) as u64;
        if rows > MAX_ROWS {
            return Err(TooManyRows { table: "spans", rows });
        }

        let builder = &mut self.builder;
        let clock = builder.clock(process.rank.unwrap_or_default());
        let host =
            process.host.map(|name| *self.hosts.entry(name).or_insert_with(|| builder.host(name, clock)));
        let track = builder.process(host, process.name, clock);
        builder.tracks.rank[track.index()] = process.rank.into();
        let first_span = SpanId::new(builder.spans.len());

        let mut dependencies = Dependencies::default();
        for (location, data) in process.locations.iter().zip(data.locations) {
            self.add_location(track, location, data, &mut dependencies);
        }
        causes::join_signals(&mut self.builder, dependencies.signals);
        causes::join_device_waits(&mut self.builder, &dependencies.device_waits, dependencies.device_work);
        self.add_collectives(first_span, data.traffic.collectives);
        self.senders.push(Sender { clock, first_span, sends: data.traffic.sends });
        self.receives.push(data.traffic.receives);
        self.losses = std::mem::take(&mut self.losses).join(data.losses);
        Ok(())
    }

    fn add_location(
        &mut self,
        process: TrackId,
        location: &Location,
        data: LocationData,
        dependencies: &mut Dependencies,
    ) {
        let Timeline {
            spans,
            attributes,
            io_regions,
            signals,
            curves,
            switches,
            program,
            first_time,
            last_time,
            losses,
        } = data.timeline;
        let paths = self.archive.paths;
        self.builder.report(&source_name(&paths.events_of(location.id)), &losses);
        match data.definition_losses {
            Ok(losses) => {
                self.has_local_definitions = true;
                self.builder.report(&source_name(&paths.definitions_of(location.id)), &losses);
            }
            Err(_) if first_time.is_none() => {}
            Err(cause) => self.without_definitions.push(Undefined { location: location.id, cause }),
        }
        if let Some(first_time) = first_time {
            self.first_time = self.first_time.min(first_time);
            self.last_time = self.last_time.max(last_time);
        }

        let track = self.add_track(process, location, !spans.region.is_empty());
        let first_span = self.builder.spans.len() as u32;
        let in_profile = |span: SpanId| SpanId(first_span + span.0);
        self.add_spans(track, &spans);
        for region in io_regions {
            self.labels.mark_as_io(region, &mut self.builder);
        }
        if self.archive.wants_details() {
            let signals =
                signals.into_iter().map(|signal| Signal { span: in_profile(signal.span), ..signal });
            dependencies.signals.extend(signals);
            self.find_device_spans(first_span, &spans, location, dependencies);
            for SpanAttribute { span, attribute } in attributes {
                let key = self.builder.intern(attribute.key);
                self.builder.attribute(in_profile(span), key, attribute.value);
            }
            for &span in &spans.unfinished {
                let key = self.builder.intern(vocabulary::UNFINISHED);
                self.builder.attribute(in_profile(span), key, Value::Int(1));
            }
        }
        // Where a file is cut, nothing says that its open calls went on for long.
        if !losses.has(defects::CUT) {
            self.open_at_end.extend(spans.unfinished.into_iter().map(in_profile));
        }
        self.add_counters(process, track, curves);
        self.add_switches(track, &switches);
        self.add_program(process, program);
    }

    /// A location that only records metrics is no track, and what it has goes to its process.
    fn add_track(&mut self, process: TrackId, location: &Location, has_spans: bool) -> TrackId {
        let clock_of = |track: TrackId| self.builder.tracks.clock[track.index()];
        let continued = location.continues.and_then(|first| self.track_of_location.get(&first).copied());
        let continued = continued.filter(|&track| clock_of(track) == clock_of(process));
        let track = match (continued, location.kind.or(has_spans.then_some(TrackKind::THREAD))) {
            (Some(track), _) => track,
            (None, None) => process,
            (None, Some(kind)) => {
                let name = match location.name {
                    "" => format!("Location {}", location.id),
                    name => name.to_owned(),
                };
                let track = self.builder.track(process, kind, &name, &location.group);
                if location.is_on_device() {
                    let (class, device) = (self.builder.intern("GPU"), location.device.into());
                    self.builder.resources.push(Resource { track, class, device, ..Resource::default() });
                }
                track
            }
        };
        self.track_of_location.insert(location.id, track);
        track
    }

    /// Whole columns are appended, which is several times faster than a span at a time.
    fn add_spans(&mut self, track: TrackId, spans: &LocationSpans) {
        let first_span = self.builder.spans.len() as u32;
        let in_profile = |span: SpanId| SpanId(first_span + span.0);
        let mut labels = std::mem::take(&mut self.builder.spans.label);
        labels.extend(spans.region.iter().map(|&region| self.labels.of(region, &mut self.builder)));
        let columns = &mut self.builder.spans;
        columns.track.resize(labels.len(), track);
        columns.label = labels;
        columns.start.extend_from_slice(&spans.start);
        columns.end.extend_from_slice(&spans.end);
        columns.parent.extend(spans.parent.iter().map(|parent| Maybe::from(parent.get().map(in_profile))));
        for size in &spans.sizes {
            self.builder.sizes.push(Size { span: in_profile(size.span), bytes: size.bytes });
        }
    }

    fn find_device_spans(
        &self,
        first_span: u32,
        spans: &LocationSpans,
        location: &Location,
        dependencies: &mut Dependencies,
    ) {
        for (span, region) in (first_span..).map(SpanId).zip(&spans.region) {
            let label = self.archive.regions.label(*region);
            if label.duty == Duty::WaitForDevice {
                dependencies.device_waits.push(span);
            } else if location.is_on_device() && matches!(label.meaning.role, Role::KERNEL | Role::TRANSFER) {
                dependencies.device_work.push(span);
            }
        }
    }

    fn add_counters(&mut self, process: TrackId, recorder: TrackId, curves: Vec<Curve>) {
        for curve in curves {
            let track = match curve.subject {
                Subject::Recorder => recorder,
                Subject::Location(location) => {
                    self.track_of_location.get(&location).copied().unwrap_or(process)
                }
                Subject::Process => process,
            };
            let points = curve.times.into_iter().zip(curve.values);
            self.builder.curve(track, (curve.name, curve.unit, curve.shape), points);
        }
    }

    fn add_switches(&mut self, track: TrackId, switches: &[Switch]) {
        for &Switch { time, is_on } in switches {
            let name = self.builder.intern(if is_on { "Measurement on" } else { "Measurement off" });
            self.builder.marks.push(Mark {
                track,
                name,
                time,
                vm_bytes: -1,
                rss_bytes: -1,
                meta: StrId::EMPTY,
            });
        }
        if switches.iter().any(|switch| !switch.is_on) && self.builder.frame.notes.is_empty() {
            self.builder.frame.notes.push(SWITCHED_OFF_NOTE.to_owned());
        }
    }

    fn add_program(&mut self, process: TrackId, program: Program) {
        if let Some(command) = &program.command {
            self.builder.fact(process, vocabulary::process::COMMAND_LINE, Value::Text(command));
        }
        if let Some(pid) = program.pid {
            self.builder.fact(process, vocabulary::process::PID, Value::Int(pid.cast_signed()));
        }
        if let Some(status) = program.exit_status {
            self.builder.fact(process, vocabulary::process::EXIT_CODE, Value::Int(status));
        }
    }

    /// All members of a communicator start its collectives in the same order, so counting pairs their parts.
    fn add_collectives(&mut self, first_span: SpanId, collectives: Vec<requests::Collective>) {
        let in_profile = |span: SpanId| SpanId(first_span.0 + span.0);
        let mut started: HashMap<CommunicatorIndex, u64> = HashMap::default();
        for requests::Collective { part, started_in, completed_in } in collectives {
            let sequence = match part.sequence {
                Sequence::Next => {
                    let count = started.entry(part.communicator).or_default();
                    *count += 1;
                    Some(*count - 1)
                }
                Sequence::Stated(number) => Some(number),
                Sequence::None => None,
            };
            self.builder.collectives.push(Collective {
                span: in_profile(started_in),
                kind: part.kind,
                communicator: self.communicator_names[part.communicator.0 as usize],
                sequence: sequence.into(),
                bytes: part.bytes,
                root: part.root,
                completed_in: completed_in.get().map(in_profile).into(),
            });
        }
    }

    /// Each process's receives are freed as soon as they have become messages.
    fn add_messages(&mut self, processes: &[ProcessIndex], batch_size: usize) {
        let (senders, mut receives) = (std::mem::take(&mut self.senders), std::mem::take(&mut self.receives));
        let names = &self.communicator_names;
        self.builder.messages.reserve(receives.iter().map(Vec::len).sum());
        // Our exports hold messages that never had a sender, and those are no loss.
        let needs_send =
            |receive: &&Receive| !self.archive.is_our_export || receive.envelope.peer.get().is_some();
        let needing_sends = receives.iter().flatten().filter(needs_send).count();
        let mut matched = 0;
        for (processes, receives) in processes.chunks(batch_size).zip(receives.chunks_mut(batch_size)) {
            let pair = |(&process, receives): (&ProcessIndex, &mut Vec<Receive>)| {
                matching::messages_of(process, &std::mem::take(receives), &senders, names)
            };
            let messages: Vec<Vec<Message>> = processes.par_iter().zip(receives).map(pair).collect();
            for message in messages.into_iter().flatten() {
                matched += usize::from(message.sender.get().is_some());
                self.builder.messages.push(message);
            }
        }
        let sends: usize = senders.iter().map(|sender| sender.sends.len()).sum();
        self.losses.add(defects::UNMATCHED_SEND, (sends - matched) as u64, String::new);
        self.losses.add(defects::UNMATCHED_RECEIVE, (needing_sends - matched) as u64, String::new);
    }

    fn finish(mut self, anchor: &Path) -> Result<Profile, TooManyRows> {
        for span in self.open_at_end {
            self.builder.spans.end[span.index()] = self.last_time;
        }
        // Events may come before the tick that the definitions call the first.
        let head_start = Logged(0) - self.first_time;
        self.builder.clocks.offset.fill(head_start);
        let realtime = self.archive.definitions.clock.and_then(|clock| i64::try_from(clock.realtime?).ok());
        self.builder.frame.epoch_ns = realtime.map(|realtime| realtime - head_start);

        // A tracer may write no local definitions at all, but not for only some of its locations.
        for Undefined { location, cause } in self.without_definitions {
            if self.has_local_definitions || cause.kind() != io::ErrorKind::NotFound {
                let mut losses = Losses::default();
                losses.add(defects::MISSING_FILE, 1, || cause.to_string());
                self.builder.report(&source_name(&self.archive.paths.definitions_of(location)), &losses);
            }
        }
        self.builder.report(&source_name(anchor), &self.losses);
        self.builder.finish()
    }
}
