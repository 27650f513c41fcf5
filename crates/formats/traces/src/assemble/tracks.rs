//! Makes the tree of tracks: a process for each that has events, and a track for each lane.

use foldhash::HashMap;
use perfloom_model::*;

use super::restore::{KeptCounter, keep_counters};
use crate::capture::{Capture, Lane, LaneKind, Process, ProcessRank};
use crate::kinds::SliceKind;

/// Where a capture stands in its run.
pub struct Place {
    /// The time of the file that becomes its logged time 0.
    pub origin: Nanos,
    pub rank: Rank,
    /// The numbers for those of its processes that are ranks of their own.
    pub new_ranks: Vec<Rank>,
}

const THREADS: &str = "Threads";

/// The number after `word` in `name`, as in `rank 3`, `Rank_3` or `GPU [3]`.
pub fn number_after(name: &str, word: &str) -> Option<u32> {
    let name = name.to_ascii_lowercase();
    let starts_word = |&(at, _): &(usize, &str)| !name[..at].ends_with(char::is_alphabetic);
    name.match_indices(word).filter(starts_word).find_map(|(at, _)| {
        let rest = name[at + word.len()..].trim_start_matches([' ', '_', '-', ':', '=', '[', '#']);
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}

fn device_number(lane: &Lane, process: &Process) -> Option<i64> {
    if lane.device.is_some() {
        return lane.device_number;
    }
    let stated = number_after(&process.label, "gpu").or(number_after(&process.name, "gpu"));
    // ROCm's tools put the device's number in brackets, first in the track's name.
    let in_name = || {
        let (_, after_bracket) = lane.name.split_once('[')?;
        let (number, _) = after_bracket.split_once(']')?;
        number.parse().ok()
    };
    stated.or_else(in_name).map(i64::from).or(process.pid.filter(|_| lane.kind == LaneKind::Thread))
}

/// A stream's group is the name of its device.
fn add_stream(builder: &mut Builder, parent: TrackId, name: &str, lane: &Lane, process: &Process) -> TrackId {
    let number = device_number(lane, process);
    let numbered = || number.map_or("GPU".to_owned(), |number| format!("GPU {number}"));
    let track =
        builder.track(parent, TrackKind::GPU_STREAM, name, &lane.device.clone().unwrap_or_else(numbered));
    let class = builder.intern("GPU");
    let device = number.and_then(|number| u32::try_from(number).ok()).into();
    builder.resources.push(Resource { track, class, device, ..Resource::default() });
    track
}

fn process_name(process: &Process) -> String {
    match (process.name.trim(), process.label.trim()) {
        ("", "") => process.pid.map_or("Process".to_owned(), |pid| format!("Process {pid}")),
        (name, "" | "CPU") if !name.is_empty() => name.to_owned(),
        ("", label) => label.to_owned(),
        (name, label) => format!("{name} ({label})"),
    }
}

struct Tree<'a> {
    builder: &'a mut Builder,
    place: &'a Place,
    host: Option<&'a str>,
    /// Whether a process may tell its own rank.
    is_rank_open: bool,
    clocks: HashMap<Rank, ClockId>,
    host_track: Option<TrackId>,
    processes: HashMap<usize, TrackId>,
    /// Unnamed lanes of summaries share a track. clang makes up a thread for each total.
    summaries: HashMap<TrackId, TrackId>,
}

impl Tree<'_> {
    fn process(&mut self, index: usize, process: &Process) -> TrackId {
        let Self { builder, place, .. } = self;
        *self.processes.entry(index).or_insert_with(|| {
            let name = process_name(process);
            let rank = match process.rank {
                ProcessRank::Stated(rank) => Rank(rank),
                _ => number_after(&name, "rank").filter(|_| self.is_rank_open).map_or(place.rank, Rank),
            };
            let method = builder.frame.epoch_ns.map_or(ClockMethod::AS_LOGGED, |_| ClockMethod::WALL_CLOCK);
            let new_clock = || builder.clocks.push(Clock { method, ..Clock::as_logged(rank) });
            let clock = *self.clocks.entry(rank).or_insert_with(new_clock);
            let host =
                self.host.map(|host| *self.host_track.get_or_insert_with(|| builder.host(host, clock)));
            let track = builder.process(host, &name, clock);
            if let Some(pid) = process.pid {
                builder.fact(track, "pid", Value::Int(pid));
            }
            builder.fact(track, "origin_ns", Value::Int(place.origin));
            process.facts.iter().for_each(|(key, text)| builder.fact(track, key, Value::Text(text)));
            track
        })
    }
}

/// Returns the track of each lane that holds anything, and adds the counters.
pub fn arrange(
    capture: &mut Capture,
    nested: &[Vec<SpanId>],
    streams: &[bool],
    place: &Place,
) -> Vec<TrackId> {
    let mut is_used: Vec<bool> = nested.iter().map(|spans| !spans.is_empty()).collect();
    capture.builder.marks.track.iter().for_each(|lane| is_used[lane.index()] = true);
    let counters = keep_counters(capture);
    for counter in &counters {
        if let KeptCounter::OnLane(lane) = counter {
            is_used[lane.index()] = true;
        }
    }
    let first_kinds: Vec<Option<SliceKind>> =
        nested.iter().map(|spans| Some(capture.kind(*spans.first()?))).collect();

    let Capture { builder, lanes, processes, .. } = capture;
    let mut order: Vec<usize> = (0..lanes.len()).filter(|&lane| is_used[lane]).collect();
    order.sort_by_key(|&at| {
        let (lane, process) = (&lanes[at], processes.get(lanes[at].process));
        let is_late = (matches!(lane.kind, LaneKind::Beside(_)), lane.tid.is_none());
        (
            process.map(|process| (process.sort_index, process.pid.is_none(), process.pid)),
            lane.process,
            is_late,
            lane.sort_index,
            lane.tid,
        )
    });
    let mut tree = Tree {
        builder,
        place,
        host: capture.host.as_deref(),
        is_rank_open: capture.rank.is_none(),
        clocks: HashMap::default(),
        host_track: None,
        processes: HashMap::default(),
        summaries: HashMap::default(),
    };
    let (mut tracks, unknown) = (vec![TrackId::default(); lanes.len()], Process::default());
    let mut threads: HashMap<(usize, Option<i64>), TrackId> = HashMap::default();
    for at in order {
        let (lane, process) = (&lanes[at], processes.get(lanes[at].process).unwrap_or(&unknown));
        if let LaneKind::Restored { track, .. } = lane.kind {
            tracks[at] = track;
            continue;
        }
        let (parent, has_spans) = (tree.process(lane.process, process), !nested[at].is_empty());
        let builder = &mut *tree.builder;
        let named = |what: &str| match (lane.name.trim(), lane.tid) {
            ("", Some(tid)) => format!("{what} {tid}"),
            ("", None) => what.to_owned(),
            (name, _) => name.to_owned(),
        };
        tracks[at] = match lane.kind {
            _ if streams[at] => add_stream(builder, parent, &named("Stream"), lane, process),
            LaneKind::Thread => builder.track(
                parent,
                TrackKind::THREAD,
                &named("Thread"),
                if has_spans { THREADS } else { "" },
            ),
            LaneKind::Beside(own) => builder.track(tracks[own.index()], TrackKind::POOL, &lane.name, ""),
            LaneKind::Process if !has_spans => parent,
            _ if first_kinds[at] == Some(SliceKind::Summary) && lane.name.is_empty() => *tree
                .summaries
                .entry(parent)
                .or_insert_with(|| builder.track(parent, TrackKind::POOL, "Summaries", "")),
            _ => {
                // rocprof-sys ends the name of a track of frames with its thread's id.
                let tid = lane.name.rsplit(' ').next().and_then(|tid| tid.parse().ok());
                let thread =
                    threads.get(&(lane.process, tid)).filter(|_| first_kinds[at] == Some(SliceKind::Frame));
                builder.track(thread.copied().unwrap_or(parent), TrackKind::POOL, &named("Track"), "")
            }
        };
        if let Some(tid) = lane.tid.filter(|_| lane.kind == LaneKind::Thread) {
            builder.fact(tracks[at], "tid", Value::Int(tid));
            threads.insert((lane.process, Some(tid)), tracks[at]);
        }
    }

    for (counter, kept) in capture.counters.iter().zip(counters) {
        match kept {
            KeptCounter::Restored(series) => tree.builder.series.push(series),
            KeptCounter::OnLane(lane) => {
                tree.builder.counter(tracks[lane.index()], &counter.name, &counter.unit, Shape::LEVEL)
            }
        };
    }
    tracks
}

#[cfg(test)]
mod tests {
    use super::number_after;

    #[test]
    fn a_rank_is_a_word_with_a_number() {
        let ranks = ["rank 3", "MPI Rank_12 (a)", "crank 4", "ranking 5", "rank"]
            .map(|name| number_after(name, "rank"));
        assert_eq!(ranks, [Some(3), Some(12), None, None, None]);
    }
}
