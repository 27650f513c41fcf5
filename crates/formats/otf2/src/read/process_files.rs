//! Reads the files of one process's locations.

use std::io;

use perfloom_model::{Losses, SpanId};
use rayon::prelude::*;

use super::archive::Archive;
use super::events::{EventReader, MpiEvent, Timeline};
use super::local_definitions::LocalDefinitions;
use super::processes::{Location, ProcessIndex};
use super::requests::{Requests, Traffic};
use crate::defects;
use crate::wire::chunk_reader::{ChunkReader, Content};

pub struct LocationData<'a> {
    /// Its losses are those of the event file.
    pub timeline: Timeline<'a>,
    /// The losses of the location's definition file, or why that cannot be opened.
    pub definition_losses: io::Result<Losses>,
}

pub struct ProcessData<'a> {
    /// One for each location of the process, in its order.
    pub locations: Vec<LocationData<'a>>,
    /// Its span ids count through all those locations.
    pub traffic: Traffic,
    pub losses: Losses,
}

fn read_location<'a>(
    archive: &'a Archive,
    process: ProcessIndex,
    location: &Location,
    on_mpi: impl FnMut(MpiEvent),
) -> LocationData<'a> {
    let Archive { anchor, paths, options, .. } = archive;
    let progress = &options.progress;
    let chunks =
        ChunkReader { content: Content::Definitions, chunk_bytes: anchor.definition_chunk_bytes, progress };
    let mut local = LocalDefinitions::default();
    let definition_losses = local.read(&paths.definitions_of(location.id), &chunks);

    let mut events = EventReader::new(archive, process, location, local, on_mpi);
    let chunks = ChunkReader { content: Content::Events, chunk_bytes: anchor.event_chunk_bytes, progress };
    let outcome = chunks.read(&paths.events_of(location.id), |kind, fields| events.record(kind, fields));
    let mut timeline = events.finish();
    match outcome {
        Ok(losses) => timeline.losses = losses.join(timeline.losses),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound && !location.has_events => {}
        Err(cause) => timeline.losses.add(defects::MISSING_FILE, 1, || cause.to_string()),
    }
    LocationData { timeline, definition_losses }
}

/// Reads several locations side by side. One thread may complete another's request, so their events of MPI
/// are held back, and applied in the order of their times.
fn read_side_by_side<'a>(
    archive: &'a Archive,
    process: ProcessIndex,
    locations: &[Location],
    requests: &mut Requests,
) -> Vec<LocationData<'a>> {
    let read = |location| {
        let mut events = Vec::new();
        let data = read_location(archive, process, location, |event| events.push(event));
        (data, events)
    };
    let (all_data, events_of_each): (Vec<LocationData>, Vec<Vec<MpiEvent>>) =
        locations.par_iter().map(read).unzip();

    let mut merged = Vec::with_capacity(events_of_each.iter().map(Vec::len).sum());
    let mut earlier_spans = 0u32;
    for (data, events) in all_data.iter().zip(events_of_each) {
        let in_process = |span: SpanId| SpanId(span.0.saturating_add(earlier_spans));
        merged.extend(events.into_iter().map(|event| MpiEvent { span: event.span.map(in_process), ..event }));
        earlier_spans = earlier_spans.saturating_add(data.timeline.spans.region.len() as u32);
    }
    merged.sort_by_key(|event| event.time);
    for event in merged {
        requests.apply(event.operation, event.span);
    }
    all_data
}

pub fn read_process<'a>(archive: &'a Archive, process: ProcessIndex) -> ProcessData<'a> {
    let mut requests = Requests::default();
    let locations = match archive.processes.list[process as usize].locations.as_slice() {
        [only] => {
            vec![read_location(archive, process, only, |event| requests.apply(event.operation, event.span))]
        }
        several => read_side_by_side(archive, process, several, &mut requests),
    };
    let mut losses = Losses::default();
    ProcessData { locations, traffic: requests.finish(&mut losses), losses }
}
