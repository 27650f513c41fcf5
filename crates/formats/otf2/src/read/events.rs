//! Goes through the events of one location, in their order.

use std::collections::BTreeSet;

use perfloom_model::{Logged, Losses, Role, SpanId, TIME_LIMIT, Value, limits};

use super::archive::Archive;
use super::attributes::{Attributes, NamedValue};
use super::call_stack::{CallStack, LocationSpans};
use super::clock::{LocationClock, Timer};
use super::local_definitions::{LocalDefinitions, Mappings};
use super::metrics::{Curve, Metrics};
use super::mpi_events::{self, MpiContext, Skip};
use super::processes::{Location, ProcessIndex};
use super::regions::{Duty, RegionIndex};
use super::requests::Operation;
use super::signals::{Side, Signal, Signals, Topic};
use crate::defects;
use crate::extensions::OwnAttribute;
use crate::wire::codes::{event, mapping};
use crate::wire::fields::Fields;
use crate::wire::{Ref, UNDEFINED};

/// Score-P gives a launch and its kernel a parameter of this name, with the same value.
const LAUNCH_PARAMETER: &str = "callsite id";

/// Score-P's attribute of the start of a program.
const PROCESS_ID_ATTRIBUTE: &str = "ProcessId";

/// The attribute of a span of I/O that names its file.
const FILE_KEY: &str = "File";

/// The mode of a `MeasurementOnOff` event that switches the tracer on.
const MEASUREMENT_ON: u8 = 1;

/// An exit status that is not known.
const UNDEFINED_STATUS: i64 = i64::MIN;

/// An operation of MPI, with the innermost span around its event.
#[derive(Clone, Copy)]
pub struct MpiEvent {
    pub time: Logged,
    pub span: Option<SpanId>,
    pub operation: Operation,
}

pub struct SpanAttribute<'a> {
    pub span: SpanId,
    pub attribute: NamedValue<'a>,
}

/// The tracer was switched on or off.
pub struct Switch {
    pub time: Logged,
    pub is_on: bool,
}

/// What a location's events say of its process.
#[derive(Default)]
pub struct Program {
    pub command: Option<String>,
    pub pid: Option<u64>,
    pub exit_status: Option<i64>,
}

/// All that the events of one location give, but for those of MPI.
#[derive(Default)]
pub struct Timeline<'a> {
    pub spans: LocationSpans,
    pub attributes: Vec<SpanAttribute<'a>>,
    /// The regions in which a file is used.
    pub io_regions: BTreeSet<RegionIndex>,
    pub signals: Vec<Signal>,
    pub curves: Vec<Curve<'a>>,
    pub switches: Vec<Switch>,
    pub program: Program,
    /// `None` if there are no events.
    pub first_time: Option<Logged>,
    pub last_time: Logged,
    pub losses: Losses,
}

pub struct EventReader<'a, OnMpi> {
    archive: &'a Archive<'a>,
    process: ProcessIndex,
    is_on_device: bool,
    mappings: Mappings,
    clock: LocationClock,
    /// The time of the next event. It never decreases.
    now: Logged,
    attributes: Attributes<'a>,
    stack: CallStack,
    metrics: Metrics<'a>,
    signals: Signals,
    timeline: Timeline<'a>,
    on_mpi: OnMpi,
}

/// What an event that the model has no place for is about, or `None` if its region says all that it does.
fn subject_of_unread(kind: u8) -> Option<&'static str> {
    use event::*;
    let subject = match kind {
        MPI_REQUEST_TEST | MPI_COLLECTIVE_BEGIN | COMM_CREATE | COMM_DESTROY | THREAD_JOIN => return None,
        RMA_WIN_CREATE | RMA_WIN_DESTROY | RMA_COLLECTIVE_BEGIN => return None,
        RMA_OP_COMPLETE_BLOCKING..=RMA_OP_COMPLETE_REMOTE | IO_OPERATION_TEST | IO_OPERATION_ISSUED => {
            return None;
        }
        RMA_GROUP_SYNC..=RMA_WAIT_CHANGE => "one-sided locks and synchronisation",
        THREAD_TASK_CREATE..=THREAD_TASK_COMPLETE | OMP_TASK_CREATE..=OMP_TASK_COMPLETE => "tasks",
        OMP_FORK | OMP_JOIN | OMP_ACQUIRE_LOCK | OMP_RELEASE_LOCK => "OpenMP as OTF2 1.0 logged it",
        CALLING_CONTEXT_SAMPLE => "samples",
        IO_DELETE_FILE | IO_OPERATION_CANCELLED | IO_ACQUIRE_LOCK..=IO_TRY_LOCK => {
            "locks and deletions of files"
        }
        _ => "unknown to OTF2 3.2",
    };
    Some(subject)
}

impl<'a, OnMpi: FnMut(MpiEvent)> EventReader<'a, OnMpi> {
    pub fn new(
        archive: &'a Archive,
        process: ProcessIndex,
        location: &Location,
        local: LocalDefinitions,
        on_mpi: OnMpi,
    ) -> Self {
        Self {
            archive,
            process,
            is_on_device: location.is_on_device(),
            clock: LocationClock::new(archive.timer.unwrap_or(Timer::NANOSECONDS), &local.clock_offsets),
            mappings: local.mappings,
            now: Logged(0),
            attributes: Attributes::default(),
            stack: CallStack::default(),
            metrics: Metrics::default(),
            signals: Signals::default(),
            timeline: Timeline::default(),
            on_mpi,
        }
    }

    /// Returns `None` for a record that cannot be decoded.
    #[inline]
    pub fn record(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        match kind {
            event::TIMESTAMP => fields.fixed_u64().map(|tick| self.advance_to(tick)),
            event::ATTRIBUTE_LIST => self.attributes.decode(fields, self.archive, &self.mappings),
            _ => {
                // Every chunk begins with a time, so an event that has none before it is damaged.
                let outcome = self.timeline.first_time.and_then(|_| self.event(kind, &mut fields));
                self.keep_attributes();
                outcome
            }
        }
    }

    pub fn finish(mut self) -> Timeline<'a> {
        let spans = self.stack.finish(self.now, &mut self.timeline.losses);
        Timeline {
            spans,
            signals: self.signals.list,
            curves: self.metrics.curves,
            last_time: self.now,
            ..self.timeline
        }
    }

    #[inline]
    fn advance_to(&mut self, tick: u64) {
        let stated = self.clock.time(tick);
        let time = Logged(stated.clamp(-TIME_LIMIT, TIME_LIMIT));
        if time.0 != stated {
            self.timeline.losses.note(defects::FAR_TIME);
        }
        if self.timeline.first_time.is_none() {
            self.timeline.first_time = Some(time);
        } else if time < self.now {
            return self.timeline.losses.note(defects::BACKWARD_TIME);
        }
        self.now = time;
    }

    #[inline]
    fn innermost_span(&self) -> Option<SpanId> {
        self.stack.innermost().map(|open| open.span)
    }

    #[inline]
    fn reference(&self, kind: u8, fields: &mut Fields) -> Option<Ref> {
        Some(self.mappings.global(kind, fields.u32()?))
    }

    fn text(&self, fields: &mut Fields) -> Option<&'a str> {
        Some(self.archive.definitions.text(self.reference(mapping::STRING, fields)?))
    }

    /// The attributes of an event become those of the span around it.
    #[inline]
    fn keep_attributes(&mut self) {
        if !self.attributes.named.is_empty()
            && let Some(span) = self.innermost_span().filter(|_| self.archive.wants_details())
        {
            let named = self.attributes.named.drain(..);
            self.timeline.attributes.extend(named.map(|attribute| SpanAttribute { span, attribute }));
        }
        self.attributes.clear();
    }

    fn add_attribute(&mut self, attribute: NamedValue<'a>) {
        if let Some(span) = self.innermost_span().filter(|_| self.archive.wants_details()) {
            self.timeline.attributes.push(SpanAttribute { span, attribute });
        }
    }

    #[inline]
    fn event(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        match kind {
            event::ENTER => self.enter(self.reference(mapping::REGION, fields)?),
            event::LEAVE => self.leave(self.reference(mapping::REGION, fields)?),
            event::CALLING_CONTEXT_ENTER => self.enter(self.region_of_context(fields)?),
            event::CALLING_CONTEXT_LEAVE => self.leave(self.region_of_context(fields)?),
            event::MPI_SEND..=event::MPI_IRECV
            | event::MPI_REQUEST_CANCELLED
            | event::MPI_COLLECTIVE_END
            | event::NON_BLOCKING_COLLECTIVE_REQUEST
            | event::NON_BLOCKING_COLLECTIVE_COMPLETE
            | event::RMA_COLLECTIVE_END
            | event::MPI_PROBE..=event::MPI_IMRECV => self.mpi_event(kind, fields)?,
            event::METRIC => {
                let (metric, losses) = (self.reference(mapping::METRIC, fields)?, &mut self.timeline.losses);
                self.metrics.record(self.archive.definitions, metric, self.now, *fields, losses)?;
            }
            event::PARAMETER_STRING..=event::PARAMETER_UNSIGNED_INT => self.parameter(kind, fields)?,
            event::RMA_PUT..=event::RMA_ATOMIC => self.one_sided_transfer(kind, fields)?,
            event::RMA_OP_COMPLETE_BLOCKING => self.end_device_copy(),
            event::THREAD_FORK
            | event::THREAD_TEAM_BEGIN..=event::THREAD_RELEASE_LOCK
            | event::THREAD_CREATE..=event::THREAD_END => {
                if self.archive.wants_details() {
                    self.signals.thread_event(kind, fields, &self.mappings, &self.stack, self.now)?;
                }
            }
            event::IO_CREATE_HANDLE..=event::IO_CHANGE_STATUS_FLAGS | event::IO_OPERATION_BEGIN => {
                self.use_file(self.reference(mapping::IO_HANDLE, fields)?);
            }
            event::IO_OPERATION_COMPLETE => {
                let (_handle, bytes) = (fields.u32()?, fields.u64()?);
                // A call that failed has returned -1.
                self.stack.add_bytes(if bytes == u64::MAX { 0 } else { bytes });
            }
            event::PROGRAM_BEGIN => self.program_begin(fields)?,
            event::PROGRAM_END => {
                self.timeline.program.exit_status = Some(fields.i64()?).filter(|&it| it != UNDEFINED_STATUS);
            }
            event::MEASUREMENT_ON_OFF => {
                self.timeline.switches.push(Switch { time: self.now, is_on: fields.u8()? == MEASUREMENT_ON });
            }
            event::BUFFER_FLUSH => self.timeline.losses.note(defects::BUFFER_FLUSH),
            _ => {
                if let Some(subject) = subject_of_unread(kind) {
                    self.timeline.losses.add(defects::UNSUPPORTED, 1, || format!("kind {kind}: {subject}"));
                }
            }
        }
        Some(())
    }

    fn region_of_context(&self, fields: &mut Fields) -> Option<Ref> {
        let context = self.reference(mapping::CALLING_CONTEXT, fields)?;
        Some(self.archive.definitions.calling_contexts.get(&context).copied().unwrap_or(UNDEFINED))
    }

    #[inline]
    fn enter(&mut self, id: Ref) {
        let region = self.archive.regions.index_of(id).unwrap_or_else(|| {
            self.timeline.losses.add(defects::UNDEFINED_REFERENCE, 1, || format!("region {id}"));
            RegionIndex::UNDEFINED
        });
        let (span, duty) = (self.stack.enter(region, self.now), self.archive.regions.label(region).duty);
        self.signals.enter(span, self.now, duty == Duty::TeamBarrier);
        if let Some(bytes) = self.attributes.own(OwnAttribute::Bytes) {
            self.stack.add_bytes(bytes);
        }
        if let Some(operation) = mpi_events::implied_by(duty) {
            (self.on_mpi)(MpiEvent { time: self.now, span: Some(span), operation });
        }
    }

    #[inline]
    fn leave(&mut self, id: Ref) {
        self.keep_attributes();
        let region = self.archive.regions.index_of(id).unwrap_or(RegionIndex::UNDEFINED);
        // EZTrace's own last region sticks out of the one around the program on most ranks, which harms nothing.
        if let Some(defect) = self.stack.leave(region, self.now)
            && self.archive.regions.label(region).meaning.role != Role::PROFILER
        {
            self.timeline.losses.note(defect);
        }
    }

    #[inline]
    fn mpi_event(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let call = self.stack.innermost();
        let mut context = MpiContext {
            archive: self.archive,
            mappings: &self.mappings,
            attributes: &self.attributes,
            process: self.process,
            time: self.now,
            call_start: call.map_or(self.now, |call| call.start),
            duty: call.map_or(Duty::None, |call| self.archive.regions.label(call.region).duty),
            losses: &mut self.timeline.losses,
        };
        let operation = match context.decode(kind, fields) {
            Ok(operation) => operation,
            Err(Skip::Passed) => return Some(()),
            Err(Skip::Undecodable) => return None,
        };
        let span = self.innermost_span();
        match operation {
            // Our exports state the size of each span that has one.
            Operation::Send { .. } if self.archive.is_our_export => {}
            Operation::Send { bytes, .. } => self.stack.add_bytes(bytes),
            _ if span.is_none() => self.timeline.losses.note(defects::OUTSIDE_REGIONS),
            _ => {}
        }
        (self.on_mpi)(MpiEvent { time: self.now, span, operation });
        Some(())
    }

    fn parameter(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let definitions = self.archive.definitions;
        let name = definitions.parameter_names.get(&self.reference(mapping::PARAMETER, fields)?);
        let key = name.map_or("Parameter", |&name| definitions.text(name));
        let value = match kind {
            event::PARAMETER_STRING => Value::Text(self.text(fields)?),
            event::PARAMETER_INT => Value::Int(fields.i64()?),
            _ => Value::Unsigned(fields.u64()?),
        };
        if let (LAUNCH_PARAMETER, Value::Unsigned(callsite)) = (key, value) {
            let side = if self.is_on_device { Side::Effect } else { Side::Cause };
            self.signals.add(Topic::Launch { callsite }, side, self.innermost_span(), self.now);
        }
        self.add_attribute(NamedValue { key, value });
        Some(())
    }

    fn one_sided_transfer(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let (_window, _remote) = (fields.u32()?, fields.u32()?);
        if kind == event::RMA_ATOMIC {
            let _atomic_type = fields.u8()?;
        }
        let bytes = fields.u64()?;
        if self.is_on_device {
            self.end_device_copy();
            self.stack.enter(RegionIndex::DEVICE_COPY, self.now);
        }
        self.stack.add_bytes(bytes);
        Some(())
    }

    fn end_device_copy(&mut self) {
        if self.stack.innermost().is_some_and(|open| open.region == RegionIndex::DEVICE_COPY) {
            self.stack.leave(RegionIndex::DEVICE_COPY, self.now);
        }
    }

    fn use_file(&mut self, handle: Ref) {
        self.timeline.io_regions.extend(self.stack.innermost().map(|open| open.region));
        let definitions = self.archive.definitions;
        if let Some(handle) = definitions.io_handles.get(&handle) {
            // A standard stream has a handle with a name, and no file.
            let name = definitions.file_names.get(&handle.file).unwrap_or(&handle.name);
            self.add_attribute(NamedValue { key: FILE_KEY, value: Value::Text(definitions.text(*name)) });
        }
    }

    fn program_begin(&mut self, fields: &mut Fields) -> Option<()> {
        let (mut command, arguments) = (self.text(fields)?.to_owned(), fields.u32()?);
        for _ in 0..arguments {
            let argument = self.text(fields)?;
            if command.len() < limits::OTF2_TEXT.most {
                command.extend([" ", argument]);
            }
        }
        self.timeline.program.command = Some(command);
        self.timeline.program.pid = self.attributes.named.iter().find_map(|it| match (it.key, it.value) {
            (PROCESS_ID_ATTRIBUTE, Value::Unsigned(pid)) => Some(pid),
            _ => None,
        });
        Some(())
    }
}
