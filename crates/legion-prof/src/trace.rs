//! Legion Prof's `trace`: a Chrome trace event for each state segment on a processor.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::Range;

use perfloom_analysis::view::{Gap, Packer, Placer, gaps};
use perfloom_model::*;
use rayon::prelude::*;
use serde_json::json;

use crate::slot::{Segment, State, listed_segments, realm_id};

/// The text of this many spans is made at once, by one thread.
const SPANS_PER_PIECE: usize = 2048;

/// A track as threads of the trace.
struct Lane {
    track: TrackId,
    pid: u64,
    /// What orders the lanes of a process.
    place: (u64, TrackId),
    /// The thread id of each row.
    tids: Vec<u64>,
    rows: Rows,
}

/// Viewers drop events that overlap on a thread without nesting, so such events go to further rows.
enum Rows {
    /// The row of each of the track's spans. It is empty if there is one row.
    OfSpans(Vec<u32>),
    /// The row of each segment that is not on the first, by its span and its position there. A Legion processor's
    /// tasks take turns, so it stays whole as in Legion Prof's trace, but for the waits that do not fit.
    OfSegments(BTreeMap<(SpanId, usize), u32>),
}

impl Rows {
    fn of(profile: &Profile, track: TrackId) -> Self {
        match realm_id(profile, track) {
            Some(_) => Self::OfSegments(displaced_segments(profile, track)),
            None => Self::OfSpans(rows_of_spans(profile, track)),
        }
    }

    fn count(&self) -> usize {
        let last = match self {
            Self::OfSpans(rows) => rows.iter().max(),
            Self::OfSegments(rows) => rows.values().max(),
        };
        last.map_or(1, |&last| last as usize + 1)
    }

    /// `first` is the track's first span.
    fn get(&self, first: usize, span: SpanId, position: usize) -> usize {
        let row = match self {
            Self::OfSpans(rows) => rows.get(span.index() - first),
            Self::OfSegments(rows) => rows.get(&(span, position)),
        };
        row.map_or(0, |&row| row as usize)
    }
}

fn displaced_segments(profile: &Profile, track: TrackId) -> BTreeMap<(SpanId, usize), u32> {
    let gaps = gaps(profile, track);
    let mut segments = Vec::new();
    for span in profile.spans_of(track) {
        let listed = listed_segments(profile, &gaps, span).into_iter().enumerate();
        segments.extend(listed.map(|(position, segment)| (segment, (span, position))));
    }
    segments.sort_by_key(|(segment, _)| (segment.start, Reverse(segment.end)));
    let is_running = |segment: &Segment| matches!(segment.state, State::Running);
    let running: Vec<&Segment> =
        segments.iter().map(|(segment, _)| segment).filter(|it| is_running(it)).collect();
    // A wait gives way to a task that starts to run within it and outlasts it.
    let is_in_the_way = |wait: &Segment| {
        let begun = &running[..running.partition_point(|task| task.start < wait.end)];
        begun.last().is_some_and(|task| wait.start < task.start && wait.end < task.end)
    };

    let (mut open_until, mut packer, mut displaced) = (Vec::new(), Packer::default(), BTreeMap::new());
    for (segment, place) in &segments {
        while open_until.pop_if(|end| *end <= segment.start).is_some() {}
        let nests = open_until.last().is_none_or(|&end| segment.end <= end);
        if nests && (is_running(segment) || !is_in_the_way(segment)) {
            open_until.push(segment.end);
        } else {
            displaced.insert(*place, 1 + packer.take(0, segment.start, segment.end) as u32);
        }
    }
    displaced
}

fn rows_of_spans(profile: &Profile, track: TrackId) -> Vec<u32> {
    let (mut packer, mut rows) = (Packer::default(), Vec::new());
    // For each span, where its children so far end.
    let mut reached: Vec<Nanos> = Vec::new();
    for span in profile.spans_of(track) {
        let (first, (start, end)) = (span.index() - rows.len(), Placer::span(profile, span));
        let below = |parent: SpanId| {
            let at = parent.index().checked_sub(first)?;
            let reached = reached.get_mut(at)?;
            let fits = *reached <= start && end <= Placer::span(profile, parent).1;
            *reached = end.max(*reached);
            fits.then(|| rows[at])
        };
        let row = profile.spans.parent[span].get().and_then(below);
        rows.push(row.unwrap_or_else(|| packer.take(0, start, end) as u32));
        reached.push(start);
    }
    if rows.iter().any(|&row| row > 0) { rows } else { Vec::new() }
}

/// Makes the numbers distinct. Each stays as it is, unless an earlier one has taken it.
fn distinct(wishes: &[u64]) -> Vec<u64> {
    let (mut taken, mut highest) = (BTreeSet::new(), wishes.iter().copied().max().unwrap_or(0));
    let granted = wishes.iter().map(|&wish| {
        if taken.insert(wish) {
            return wish;
        }
        highest += 1;
        highest
    });
    granted.collect()
}

/// The name of each process by its pid, and the lanes in order.
fn layout(profile: &Profile) -> (BTreeMap<u64, String>, Vec<Lane>) {
    let kind = |track: TrackId| profile.tracks.kind[track];
    // Legion Prof leaves out the device side of a GPU, which has the id of its host side.
    let is_legion_device = |track| kind(track) == TrackKind::GPU_STREAM && realm_id(profile, track).is_some();
    let mut processes = BTreeMap::<(Rank, Option<TrackId>), Vec<TrackId>>::new();
    for track in profile.shown_tracks().filter(|&track| kind(track).executes() && !is_legion_device(track)) {
        if profile.spans_of(track).len() > 0 {
            let process = profile.track_lineage(track).find(|&above| kind(above).is_rank());
            let rank = profile.tracks.rank[track].get().unwrap_or_default();
            processes.entry((rank, process)).or_default().push(track);
        }
    }

    let has_ranks = processes.keys().any(|&(rank, _)| rank != Rank(0));
    let pids = distinct(&Vec::from_iter(processes.keys().map(|(rank, _)| rank.0.into())));
    let (mut names, mut lanes) = (BTreeMap::new(), Vec::new());
    for (((rank, process), tracks), pid) in processes.into_iter().zip(pids) {
        let node = format!("Node {rank}");
        let name = match process.map(|process| profile.track_name(process)).filter(|&name| name != node) {
            Some(name) if has_ranks => format!("{name} (rank {rank})"),
            Some(name) => name.to_owned(),
            None => node,
        };
        names.insert(pid, name);
        let wish = |track: TrackId| realm_id(profile, track).map_or(track.0.into(), |id| id & 0xfff);
        let rows: Vec<Rows> = tracks.par_iter().map(|&track| Rows::of(profile, track)).collect();
        let wishes = tracks.iter().zip(&rows).flat_map(|(&track, rows)| vec![wish(track); rows.count()]);
        let mut tids = distinct(&Vec::from_iter(wishes));
        // Perfetto takes the thread 0 for the main thread, whose id is that of its process.
        if pid != 0 && tids.contains(&pid) {
            let unused = tids.iter().max().map_or(0, |highest| highest + 1);
            tids.iter_mut().filter(|tid| **tid == 0).for_each(|tid| *tid = unused);
        }
        let mut tids = tids.into_iter();
        for (track, rows) in tracks.into_iter().zip(rows) {
            lanes.push(Lane {
                track,
                pid,
                place: (wish(track), track),
                tids: tids.by_ref().take(rows.count()).collect(),
                rows,
            });
        }
    }
    lanes.sort_by_key(|lane| (lane.pid, lane.place));
    (names, lanes)
}

/// An event up to the end of its name, with the quote left open for the state.
fn opening(profile: &Profile, label: Label) -> String {
    let [name, variant] = [label.name, label.variant].map(|id| &profile.strings[id]);
    let is_task = label.heading != StrId::EMPTY && matches!(label.role, Role::WORK | Role::BYSTANDER);
    // The model drops a variant that is named as its task, where Legion Prof repeats the name.
    let variant = if variant.is_empty() && is_task { name } else { variant };
    let name = if variant.is_empty() { json!(name) } else { json!(format!("{name} ({variant})")) };
    let mut opening = format!(",\n{{\"name\":{name}");
    opening.pop();
    opening
}

/// Exact, and for times that are not negative.
fn push_microseconds(text: &mut Vec<u8>, time: Nanos) {
    text.extend_from_slice(itoa::Buffer::new().format(time / 1000).as_bytes());
    let digit = |place: Nanos| b'0' + (time / place % 10) as u8;
    let needed = 2 + usize::from(time % 100 != 0) + usize::from(time % 10 != 0);
    text.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)][..needed]);
}

fn events(profile: &Profile, openings: &[String], lane: &Lane, gaps: &[Gap], spans: Range<usize>) -> Vec<u8> {
    let process = format!(r#","pid":{},"tid":"#, lane.pid);
    let first = profile.spans_of(lane.track).next().map_or(0, SpanId::index);
    let mut text = Vec::with_capacity(spans.len() * 256);
    for span in ids::<SpanId>(spans) {
        for (position, segment) in listed_segments(profile, gaps, span).into_iter().enumerate() {
            let mut digits = itoa::Buffer::new();
            let tid = digits.format(lane.tids[lane.rows.get(first, span, position)]);
            text.extend_from_slice(openings[profile.spans.label[span].index()].as_bytes());
            text.extend_from_slice(segment.state.suffix().as_bytes());
            text.extend_from_slice(br#"","cat":"task","ph":"X","ts":"#);
            push_microseconds(&mut text, segment.start);
            text.extend_from_slice(br#","dur":"#);
            push_microseconds(&mut text, segment.end - segment.start);
            [process.as_str(), tid, "}"].iter().for_each(|part| text.extend_from_slice(part.as_bytes()));
        }
    }
    text
}

/// Writes one JSON array, and returns the number of tracks in it.
pub fn write(profile: &Profile, out: &mut (impl Write + Send)) -> io::Result<usize> {
    let (names, lanes) = layout(profile);
    let processes = names.into_iter().map(|(pid, name)| ("process_name", pid, 0, name));
    let threads = lanes.iter().flat_map(|lane| {
        let name = profile.track_name(lane.track);
        let names = [name.to_owned()].into_iter().chain((2..).map(move |row| format!("{name} ({row})")));
        lane.tids.iter().zip(names).map(move |(&tid, name)| ("thread_name", lane.pid, tid, name))
    });
    let naming = processes.chain(threads).map(|(what, pid, tid, name)| {
        format!(r#"{{"name":"{what}","ph":"M","pid":{pid},"tid":{tid},"args":{{"name":{}}}}}"#, json!(name))
    });
    write!(out, "[{}", naming.collect::<Vec<_>>().join(",\n"))?;

    let openings: Vec<String> = profile.labels.rows().map(|label| opening(profile, label)).collect();
    let gaps: Vec<Vec<Gap>> = lanes.par_iter().map(|lane| gaps(profile, lane.track)).collect();
    let mut pieces = Vec::new();
    for (lane, gaps) in lanes.iter().zip(&gaps) {
        let spans = profile.spans_of(lane.track);
        let end = spans.clone().next_back().map_or(0, |last| last.index() + 1);
        let firsts = spans.step_by(SPANS_PER_PIECE).map(SpanId::index);
        pieces.extend(firsts.map(|first| (lane, gaps, first..end.min(first + SPANS_PER_PIECE))));
    }
    // Each round is written while the next is made. The last is empty, and only writes.
    let mut made: Vec<Vec<u8>> = Vec::new();
    for round in pieces.chunks(2 * rayon::current_num_threads()).chain([&[][..]]) {
        let next =
            round.par_iter().map(|(lane, gaps, spans)| events(profile, &openings, lane, gaps, spans.clone()));
        let (written, next) =
            rayon::join(|| made.iter().try_for_each(|text| out.write_all(text)), || next.collect());
        written?;
        made = next;
    }
    out.write_all(b"]\n")?;
    Ok(lanes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn microseconds_keep_every_nanosecond() {
        let cases =
            [(0, "0.0"), (5, "0.005"), (1_050, "1.05"), (2_500, "2.5"), (1 << 60, "1152921504606846.976")];
        for (time, expected) in cases {
            let mut text = Vec::new();
            push_microseconds(&mut text, time);
            assert_eq!(text, expected.as_bytes());
        }
    }

    #[test]
    fn a_taken_number_displaces_no_other() {
        assert_eq!(distinct(&[0, 0, 1, 1, 3]), [0, 4, 1, 5, 3]);
    }
}
