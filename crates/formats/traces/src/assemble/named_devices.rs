//! Finds a GPU's work in traces that have no categories, by the names of their processes and threads. Those are the
//! traces of TensorFlow, JAX, rocprof and rpd.

use foldhash::HashMap;
use perfloom_model::*;

use super::tracks::number_after;
use crate::capture::{Capture, Lane};
use crate::kinds::{SliceKind, is_runtime_function};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LaneUse {
    Host,
    Stream,
    Copies,
    /// The lane shows the work of the streams again, in other terms.
    Summary,
}

/// `has_streams` says whether any lane of the process is called a stream.
fn use_of(process: &str, lane: &Lane, has_streams: bool) -> LaneUse {
    let is_numbered_gpu =
        process.strip_prefix("GPU").is_some_and(|rest| rest.trim().bytes().all(|c| c.is_ascii_digit()));
    match process {
        _ if is_numbered_gpu => LaneUse::Stream,
        "COPY" => LaneUse::Copies,
        _ if !process.contains("/device:GPU:") && !process.contains("/device:TPU:") => LaneUse::Host,
        // TensorFlow 1 has a process for each stream, and one for the host's side of the device's operations.
        _ if process.contains("/stream:all") => LaneUse::Summary,
        _ if process.contains("/stream:") => LaneUse::Stream,
        _ if process.contains("/memcpy") => LaneUse::Copies,
        _ if process.ends_with(" Compute") => LaneUse::Host,
        _ if lane.name.starts_with("Stream") || lane.name.is_empty() => LaneUse::Stream,
        _ if lane.name == "XLA Ops" && !has_streams => LaneUse::Stream,
        _ => LaneUse::Summary,
    }
}

/// The kind of device that a process stands for, with its number.
fn device_of(process: &str) -> Option<(&'static str, u32)> {
    number_after(process, "gpu")
        .map(|number| ("GPU", number))
        .or_else(|| Some(("TPU", number_after(process, "tpu")?)))
}

/// Gives the spans that have no kind yet that of their lane.
pub fn classify(capture: &mut Capture) {
    let Capture { processes, lanes, .. } = capture;
    let mut has_streams = vec![false; processes.len()];
    for lane in lanes.iter().filter(|lane| lane.name.starts_with("Stream")) {
        has_streams[lane.process] = true;
    }
    let name_of = |lane: &Lane| processes.get(lane.process).map_or("", |process| process.name.trim());
    let use_of_lane = |lane: &Lane| use_of(name_of(lane), lane, has_streams.get(lane.process) == Some(&true));
    let uses: Vec<LaneUse> = lanes.iter().map(use_of_lane).collect();
    if uses.iter().all(|&lane| lane == LaneUse::Host) {
        return;
    }

    // rocprof does not say whose its copies are, which is known all the same if there is only one device.
    let mut devices = processes.iter().filter_map(|process| device_of(&process.name));
    let only_device = devices.next().filter(|&first| devices.all(|other| other == first));
    for (lane, _) in lanes.iter_mut().zip(&uses).filter(|&(_, &lane_use)| lane_use != LaneUse::Host) {
        let device = device_of(name_of(lane)).or(only_device);
        lane.device = Some(device.map_or("GPU".to_owned(), |(class, number)| format!("{class} {number}")));
        lane.device_number = device.map(|(_, number)| number.into());
    }

    let mut labels: HashMap<(LabelId, LaneUse), LabelId> = HashMap::default();
    for row in 0..capture.builder.spans.len() {
        let (label, lane_use) =
            (capture.builder.spans.label[row], uses[capture.builder.spans.track[row].index()]);
        if capture.kinds[label.index()] != SliceKind::Work {
            continue;
        }
        let new_label = *labels.entry((label, lane_use)).or_insert_with(|| {
            let name = capture.builder.text(capture.builder.labels.name[label.index()]).into_owned();
            let kind = match lane_use {
                LaneUse::Host if is_runtime_function(&name) => SliceKind::of_call(&name),
                LaneUse::Host => return label,
                LaneUse::Stream => SliceKind::on_device(&name),
                LaneUse::Copies => SliceKind::Transfer,
                LaneUse::Summary => SliceKind::Summary,
            };
            capture.relabel(label, kind)
        });
        capture.builder.spans.label[row] = new_label;
    }
    let device = &mut capture.device;
    device.correlations.append(&mut device.possible_correlations);
}
