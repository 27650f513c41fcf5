//! The `.rpd` files of rocmProfileData, which are version 2 of the schema.

use foldhash::HashMap;
use perfloom_model::*;

use crate::capture::{Capture, Counter, Lane, key_of};
use crate::defects;
use crate::kinds::{SliceKind, is_runtime_function};
use crate::sqlite::{Cell, Database};

/// The name of a call that stands for a range of roctx or PyTorch, which its arguments name.
const MARKER: &str = "UserMarker";

fn kind_of_call(name: &str) -> (SliceKind, &'static str) {
    match name {
        MARKER => (SliceKind::Annotation, "marker"),
        _ if is_runtime_function(name) => (SliceKind::of_call(name), "api"),
        _ if name.ends_with("Table::writeRows") || name.ends_with("_activity_callback") => {
            (SliceKind::Profiler, "overhead")
        }
        _ => (SliceKind::Work, "api"),
    }
}

fn kind_of_operation(operation: &str) -> SliceKind {
    let says = |words: &[&str]| words.iter().any(|word| operation.contains(word));
    if says(&["Copy", "Fill", "Memcpy", "Memset"]) {
        SliceKind::Transfer
    } else if says(&["Barrier", "Marker"]) {
        SliceKind::Summary
    } else {
        SliceKind::Kernel
    }
}

pub fn read(database: &mut Database, mut capture: Capture) -> Capture {
    let mut strings: HashMap<i64, String> = HashMap::default();
    database.rows("string", ["id", "string"], |[id, text]| {
        drop(strings.insert(id.id(), text.text().into_owned()))
    });
    let string = |id: Cell| strings.get(&id.id()).map_or("", String::as_str);

    // Each call's span and process.
    let mut calls: HashMap<i64, (SpanId, usize)> = HashMap::default();
    let columns = ["id", "pid", "tid", "start", "end", "apiName_id", "args_id"];
    database.rows("api", columns, |[id, pid, tid, start, end, name, arguments]| {
        let Some((start, end)) = start.time().zip(end.time()) else {
            return capture.losses.note(defects::BAD_RECORD);
        };
        let process = capture.process(pid.id() as u64);
        capture.processes[process].pid = pid.int();
        let lane = capture.lane((pid.id() as u64, tid.id() as u64), |_| Lane {
            process,
            tid: tid.int(),
            ..Lane::default()
        });
        let (kind, category) = kind_of_call(string(name));
        let (name, arguments) =
            if string(name) == MARKER { (string(arguments), "") } else { (string(name), string(arguments)) };
        let label = capture.label_as(name, category, Some(kind));
        let span = capture.slice(lane, label, start, end);
        if capture.is_full && !arguments.is_empty() {
            capture.detail(span, "args", Value::Text(arguments));
        }
        calls.insert(id.id(), (span, process));
    });
    let mut details = |capture: &mut Capture, table: &str, columns: [&str; 8]| {
        database.rows(table, columns, |cells| {
            let Some(&(span, _)) = calls.get(&cells[0].id()) else { return };
            for (key, cell) in columns.iter().zip(cells).skip(1) {
                cell.with_value(|value| capture.detail(span, key, value));
            }
        });
    };
    details(
        &mut capture,
        "copyapi",
        ["api_ptr_id", "stream", "size", "kind", "dst", "src", "sync", "pinned"],
    );
    let launch =
        ["api_ptr_id", "stream", "gridX", "gridY", "gridZ", "workgroupX", "workgroupY", "workgroupZ"];
    details(&mut capture, "kernelapi", launch);

    let mut callers: HashMap<i64, i64> = HashMap::default();
    database.rows("api_ops", ["op_id", "api_id"], |[operation, call]| {
        _ = callers.insert(operation.id(), call.id())
    });
    // What no call explains belongs to the first process.
    let first_process = if capture.processes.is_empty() { capture.process(0) } else { 0 };
    let columns = ["id", "gpuId", "queueId", "start", "end", "description_id", "opType_id"];
    database.rows("op", columns, |[id, gpu, queue, start, end, description, operation]| {
        let Some((start, end)) = start.time().zip(end.time()) else {
            return capture.losses.note(defects::BAD_RECORD);
        };
        let call = callers.get(&id.id()).and_then(|call| calls.get(call)).copied();
        let process = call.map_or(first_process, |(_, process)| process);
        let lane = capture.lane((key_of((process, gpu.id())), queue.id() as u64), |_| Lane {
            process,
            name: format!("Queue {}", queue.text()),
            device: Some(format!("GPU {}", gpu.text())),
            device_number: gpu.int(),
            ..Lane::default()
        });
        let (description, operation) = (string(description), string(operation));
        let name = if description.is_empty() { operation } else { description };
        let label = capture.label_as(name, operation, Some(kind_of_operation(operation)));
        let span = capture.slice(lane, label, start, end);
        if let Some((call, _)) = call {
            [call, span].into_iter().for_each(|span| capture.device.correlate(span, u64::from(call.0) + 1));
        }
    });

    let mut series: HashMap<String, SeriesId> = HashMap::default();
    let columns = ["deviceType", "deviceId", "monitorType", "start", "value"];
    database.rows("monitor", columns, |[device, number, quantity, time, value]| {
        let Some((time, value)) = time.time().zip(value.float()) else {
            return capture.losses.note(defects::BAD_RECORD);
        };
        let name = format!("{} {} {}", device.text().to_uppercase(), number.text(), quantity.text());
        let series = *series.entry(name).or_insert_with_key(|name| {
            let lane = capture.process_lane(first_process);
            capture.counter(Counter { number: 0, lane, name: name.clone(), unit: String::new() })
        });
        capture.point(series, time, value);
    });
    capture
}
