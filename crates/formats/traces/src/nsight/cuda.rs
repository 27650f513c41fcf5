//! CUDA's calls, kernels and copies, and what waited for them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::meaning::activities::waits_for_device;
use perfloom_model::*;

use super::report::{GlobalId, Report};
use crate::capture::{AwaitedEvent, Lane, ProcessRank, Synchronization, key_of};
use crate::kinds::SliceKind;
use crate::sqlite::{Cell, Database};

/// The directions of copies, by `copyKind`. They are spelt as PyTorch spells them, so that runs compare.
#[rustfmt::skip]
const COPY_NAMES: [&str; 14] = [
    "Memcpy", "Memcpy HtoD", "Memcpy DtoH", "Memcpy HtoA", "Memcpy AtoH", "Memcpy AtoA", "Memcpy AtoD", "Memcpy DtoA",
    "Memcpy DtoD", "Memcpy HtoH", "Memcpy PtoP", "Unified memory HtoD", "Unified memory DtoH", "Unified memory DtoD",
];

/// The kinds of memory, by `srcKind` and `dstKind`.
const MEMORY_NAMES: [&str; 7] =
    ["Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"];

/// The values of `syncType`.
const WAITS_FOR_EVENT: [i64; 2] = [1, 2];
const CONCERNS_STREAM: [i64; 2] = [2, 3];

/// The columns that every table of a device's work has.
struct DeviceRow<'a> {
    process: Cell<'a>,
    device: Cell<'a>,
    stream: Cell<'a>,
    correlation: Cell<'a>,
    times: [Cell<'a>; 2],
}

const ACTIVITY_COLUMNS: [&str; 6] = ["globalPid", "deviceId", "streamId", "correlationId", "start", "end"];

/// Each process counts its calls from 1, in 32 bits. The result is 0 for a row that has no id.
fn correlation_id(process: usize, cell: Cell) -> u64 {
    match cell.int().map_or(0, |id| id as u32) {
        0 => 0,
        id => (process as u64) << 32 | u64::from(id),
    }
}

/// CUPTI appends the release that a function came with, as in `cudaLaunchKernel_v7000`.
fn without_release(name: &str) -> &str {
    let is_release = |digits: &str| digits.len() >= 4 && digits.bytes().all(|byte| byte.is_ascii_digit());
    name.rsplit_once("_v").filter(|(_, digits)| is_release(digits)).map_or(name, |(function, _)| function)
}

fn listed<'a>(names: &[&'a str], cell: Cell) -> Option<&'a str> {
    names.get(usize::try_from(cell.int()?).ok()?).copied()
}

impl Report {
    fn activity(&mut self, label: LabelId, activity: DeviceRow) -> Option<SpanId> {
        let DeviceRow { process, device, stream, correlation, times } = activity;
        let process = self.process(GlobalId::of(process));
        let lane = self.capture.lane((key_of((process, device.id())), stream.id() as u64), |capture| {
            // Without MPI, each process that uses a GPU is a rank, as under `torchrun`.
            capture.processes[process].rank = ProcessRank::Unnumbered;
            Lane {
                process,
                tid: stream.int(),
                device: Some(format!("GPU {}", device.text())),
                device_number: device.int(),
                ..Lane::default()
            }
        });
        let span = self.span(lane, label, times)?;
        self.capture.device.correlate(span, correlation_id(process, correlation));
        Some(span)
    }
}

/// Visits each row of a table of a device's work, with the cells of its `own` columns.
macro_rules! activities {
    ($database:expr, $table:literal, [$($own:literal),*], $visit:expr) => {{
        let [process, device, stream, correlation, start, end] = ACTIVITY_COLUMNS;
        let columns = [process, device, stream, correlation, start, end, $($own),*];
        $database.rows($table, columns, |[process, device, stream, correlation, start, end, own @ ..]| {
            $visit(DeviceRow { process, device, stream, correlation, times: [start, end] }, own)
        });
    }};
}

fn calls(database: &mut Database, report: &mut Report) {
    let strings = report.strings.clone();
    let mut labels: HashMap<i64, LabelId> = HashMap::default();
    let columns = ["globalTid", "nameId", "correlationId", "start", "end"];
    database.rows("CUPTI_ACTIVITY_KIND_RUNTIME", columns, |[thread, name, correlation, times @ ..]| {
        let label = *labels.entry(name.id()).or_insert_with(|| {
            let name = without_release(strings.of(name));
            report.capture.label(name, if name.starts_with("cuda") { "cuda_runtime" } else { "cuda_driver" })
        });
        let lane = report.thread(GlobalId::of(thread));
        let process = report.capture.lanes[lane.index()].process;
        if let Some(span) = report.span(lane, label, times) {
            report.capture.device.correlate(span, correlation_id(process, correlation));
        }
    });

    for table in ["CUPTI_ACTIVITY_KIND_OVERHEAD", "PROFILER_OVERHEAD"] {
        database.rows(table, ["globalTid", "nameId", "start", "end"], |[thread, name, times @ ..]| {
            // A launch that finds the device's queue full waits for the device, with or without a profiler.
            let label = match strings.of(name) {
                name if waits_for_device(name) => report.capture.label(name, "cuda_driver"),
                name => report.capture.label(name, "overhead"),
            };
            let lane = report.thread(GlobalId::of(thread));
            report.span(lane, label, times);
        });
    }
}

fn kernels(database: &mut Database, report: &mut Report) {
    let strings = report.strings.clone();
    let mut labels: HashMap<[i64; 2], LabelId> = HashMap::default();
    let keys = ["gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ", "registersPerThread"];
    let mut kernel = |activity: DeviceRow, [short, full, sizes @ ..]: [Cell; 9]| {
        let label = *labels.entry([short.id(), full.id()]).or_insert_with(|| {
            let (name, variant) = match (strings.of(short), strings.of(full)) {
                ("", full) => (full, ""),
                (short, full) => (short, if full == short { "" } else { full }),
            };
            report.capture.label_of_variant(name, variant, "kernel", SliceKind::Kernel)
        });
        if let Some(span) = report.activity(label, activity) {
            report.details(span, &keys, &sizes);
        }
    };
    activities!(
        database,
        "CUPTI_ACTIVITY_KIND_KERNEL",
        [
            "shortName",
            "demangledName",
            "gridX",
            "gridY",
            "gridZ",
            "blockX",
            "blockY",
            "blockZ",
            "registersPerThread"
        ],
        kernel
    );

    // Unless it is asked for their nodes, Nsight Systems logs each launch of a graph as a whole.
    let mut graph = |activity: DeviceRow, [graph]: [Cell; 1]| {
        let label = report.capture.label(&format!("CUDA graph {}", graph.text()), "kernel");
        report.activity(label, activity);
    };
    activities!(database, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", ["graphId"], graph);
}

fn transfers(database: &mut Database, report: &mut Report) {
    let mut labels: HashMap<[i64; 3], LabelId> = HashMap::default();
    let mut copy = |activity: DeviceRow, [bytes, kind, from, to]: [Cell; 4]| {
        let label = *labels.entry([kind, from, to].map(Cell::id)).or_insert_with(|| {
            let direction = listed(&COPY_NAMES, kind).unwrap_or(COPY_NAMES[0]);
            let name = match listed(&MEMORY_NAMES, from).zip(listed(&MEMORY_NAMES, to)) {
                Some((from, to)) => format!("{direction} ({from} -> {to})"),
                None => direction.to_owned(),
            };
            report.capture.label(&name, "gpu_memcpy")
        });
        if let Some(span) = report.activity(label, activity) {
            report.details(span, &["bytes"], &[bytes]);
        }
    };
    activities!(database, "CUPTI_ACTIVITY_KIND_MEMCPY", ["bytes", "copyKind", "srcKind", "dstKind"], copy);

    let mut fill = |activity: DeviceRow, [bytes]: [Cell; 1]| {
        let label = report.capture.label_as("Memset", "gpu_memset", Some(SliceKind::Transfer));
        if let Some(span) = report.activity(label, activity) {
            report.details(span, &["bytes"], &[bytes]);
        }
    };
    activities!(database, "CUPTI_ACTIVITY_KIND_MEMSET", ["bytes"], fill);
}

fn synchronizations(database: &mut Database, report: &mut Report) {
    // The stream that each event was recorded on, by the event and then the call that recorded it.
    let mut recordings: BTreeMap<(i64, u64), u64> = BTreeMap::new();
    let columns = ["globalPid", "eventId", "correlationId", "streamId"];
    database.rows("CUPTI_ACTIVITY_KIND_CUDA_EVENT", columns, |[process, event, correlation, stream]| {
        let process = report.process(GlobalId::of(process));
        recordings.insert((event.id(), correlation_id(process, correlation)), stream.id() as u64);
    });

    let columns = ["globalPid", "syncType", "eventId", "correlationId", "streamId"];
    database.rows(
        "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
        columns,
        |[process, kind, event, correlation, stream]| {
            let process = report.process(GlobalId::of(process));
            let correlation = correlation_id(process, correlation);
            // A call waits for the event's latest recording, which must be one of the same process.
            let latest = recordings.range(..(event.id(), correlation)).next_back();
            let is_meant = |&(&(recorded, by), _): &(&(i64, u64), &u64)| {
                WAITS_FOR_EVENT.contains(&kind.id())
                    && recorded == event.id()
                    && by >> 32 == correlation >> 32
            };
            let event = latest
                .filter(is_meant)
                .map(|(&(_, by), &stream)| AwaitedEvent { stream: Some(stream), recorded_by: Some(by) });
            let stream = CONCERNS_STREAM.contains(&kind.id()).then_some(stream.id() as u64);
            let event = event.unwrap_or_default();
            report.capture.device.synchronizations.push(Synchronization {
                correlation,
                process,
                stream,
                event,
            });
        },
    );
}

pub fn read(database: &mut Database, report: &mut Report) {
    calls(database, report);
    kernels(database, report);
    transfers(database, report);
    if report.capture.is_full {
        synchronizations(database, report);
    }
}
