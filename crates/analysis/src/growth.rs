//! Which spans a job's memory grew in.

use std::ops::Range;

use foldhash::HashMap;
use perfloom_model::vocabulary::{counter, fact, process};
use perfloom_model::*;

use crate::curves::Curve;
use crate::resources::Job;
use crate::running::{Stretch, gaps, stretches};

/// The resident size at one time.
#[derive(Clone, Copy)]
pub struct Reading {
    pub time: Logged,
    pub bytes: f64,
}

impl From<Point> for Reading {
    fn from(point: Point) -> Self {
        Self { time: point.time, bytes: point.value }
    }
}

/// A track of a job that holds threads.
pub struct Process {
    /// Every reading of its RSS, from the monitor and from its threads' stamps, in order of time.
    readings: Vec<Reading>,
    pub threads: Vec<TrackId>,
}

/// The process that a job was launched as starts with no memory.
fn at_launch(job: &Job, track: TrackId) -> Option<Reading> {
    let number = |key| job.profile.fact(track, key)?.as_f64();
    let is_watched_from_launch =
        job.number(fact::ATTACHED).is_none() && job.profile.frame.window_ns.is_none();
    let is_first = number(process::PID) == job.number(process::PID);
    let started = number(process::STARTED).filter(|_| is_watched_from_launch && is_first)?;
    Some(Reading { time: Logged((started as Nanos).clamp(0, TIME_LIMIT)), bytes: 0.0 })
}

pub fn processes(job: &Job) -> Vec<Process> {
    let profile = job.profile;
    let parents = &profile.tracks.parent;
    let mut threads = job.threads.clone();
    threads.sort_by_key(|&thread| parents[thread]);
    let of_process = |threads: &[TrackId]| {
        let process = parents[threads[0]].get().unwrap_or(job.track);
        let curves = [counter::PROCESS_RSS, counter::RSS].map(|name| Curve::of(profile, process, name));
        let sampled = curves.into_iter().flatten().flat_map(Curve::points).map(Reading::from);
        let marks = threads.iter().flat_map(|&thread| profile.marks_of(thread));
        let stamped = (marks.filter(|mark| mark.rss_bytes >= 0))
            .map(|mark| Reading { time: mark.time, bytes: mark.rss_bytes as f64 });
        let mut readings: Vec<Reading> =
            at_launch(job, process).into_iter().chain(sampled).chain(stamped).collect();
        readings.sort_by_key(|reading| reading.time);
        Process { readings, threads: threads.to_vec() }
    };
    threads.chunk_by(|a, b| parents[*a] == parents[*b]).map(of_process).collect()
}

/// The monitor's readings of a whole job, or else those of its process that has the most.
pub fn of_job(job: &Job, processes: &[Process]) -> Vec<Reading> {
    if let Some(rss) = job.curve(counter::RSS) {
        return rss.points().map(Reading::from).collect();
    }
    let most_read = processes.iter().max_by_key(|process| process.readings.len());
    most_read.map(|process| process.readings.clone()).unwrap_or_default()
}

pub struct Growth {
    pub label: LabelId,
    /// The change of RSS that falls to spans of this name, while they were the innermost of their threads.
    pub bytes: f64,
    pub time: Nanos,
}

/// With more changes of size than this, readings are left out.
const MOST_CHANGES: usize = 20_000;

/// The rates of growth are improved this often at most, and less often where that would take more steps.
const MOST_ROUNDS: usize = 200;
const MOST_STEPS: usize = 20_000_000;

/// What a thread that uses no CPU is first taken to allocate, beside one that is always busy.
const IDLE_WEIGHT: f64 = 0.01;

/// A process's size changed between two readings.
struct Change {
    start: Logged,
    end: Logged,
    bytes: f64,
    /// How long each suspect ran meanwhile, summed over threads.
    exposures: Vec<(usize, f64)>,
}

/// What may have caused a change: the spans of one name, or for the first suspect all time outside spans.
#[derive(Default)]
struct Suspect {
    label: Option<LabelId>,
    time: Nanos,
    /// Its time between the first reading and the last, and the same weighted by its threads' use of the CPU.
    watched: f64,
    busy: f64,
}

fn overlap(a: &Range<Logged>, b: &Range<Logged>) -> f64 {
    (a.end.min(b.end) - a.start.max(b.start)).max(0) as f64
}

impl Process {
    fn changes(&self) -> Vec<Change> {
        let differ = |pair: &&[Reading]| pair[0].bytes != pair[1].bytes;
        let step = self.readings.windows(2).filter(differ).count().div_ceil(MOST_CHANGES).max(1);
        let kept: Vec<Reading> =
            self.readings.iter().step_by(step).chain(self.readings.last()).copied().collect();
        let change = |pair: &[Reading]| Change {
            start: pair[0].time,
            end: pair[1].time,
            bytes: pair[1].bytes - pair[0].bytes,
            exposures: Vec::new(),
        };
        kept.windows(2).filter(differ).map(change).collect()
    }

    /// Lists the span names that ran, and notes in each of the `changes` how long each ran during it.
    fn suspects(&self, profile: &Profile, changes: &mut [Change]) -> Vec<Suspect> {
        let Some((first, last)) = self.readings.first().zip(self.readings.last()) else { return Vec::new() };
        let watched = first.time..last.time;
        let mut suspects = vec![Suspect::default()];
        let mut positions: HashMap<LabelId, usize> = HashMap::default();
        let mut exposures: HashMap<(usize, usize), f64> = HashMap::default();
        for &thread in &self.threads {
            let length = (watched.end - watched.start) as f64;
            let cpu_ns =
                Curve::of(profile, thread, counter::THREAD_CPU).map_or(0.0, |cpu| cpu.integral() * 1e7);
            let (weight, mut outside_spans) = (IDLE_WEIGHT + cpu_ns / length.max(1.0), length);
            for Stretch { start, end, span } in stretches(profile, thread, &gaps(profile, thread)) {
                let label = profile.spans.label[span];
                let position = *positions.entry(label).or_insert_with(|| {
                    suspects.push(Suspect { label: Some(label), ..Suspect::default() });
                    suspects.len() - 1
                });
                let suspect = &mut suspects[position];
                let seen = overlap(&(start..end), &watched);
                suspect.time = suspect.time.saturating_add(end - start);
                suspect.watched += seen;
                suspect.busy += seen * weight;
                outside_spans -= seen;
                let from = changes.partition_point(|change| change.end <= start);
                for (at, change) in changes.iter().enumerate().skip(from).take_while(|(_, it)| it.start < end)
                {
                    *exposures.entry((at, position)).or_default() +=
                        overlap(&(start..end), &(change.start..change.end));
                }
            }
            suspects[0].watched += outside_spans.max(0.0);
            suspects[0].busy += outside_spans.max(0.0) * weight;
        }
        exposures.into_iter().for_each(|((at, position), time)| changes[at].exposures.push((position, time)));
        for change in changes {
            change.exposures.sort_by_key(|&(suspect, _)| suspect);
            let all = (change.end - change.start) as f64 * self.threads.len() as f64;
            let in_spans: f64 = change.exposures.iter().map(|&(_, time)| time).sum();
            change.exposures.push((0, (all - in_spans).max(0.0)));
        }
        suspects
    }
}

/// Shares out the rises, or with a `sign` of -1 the falls, so that each byte falls to one suspect.
///
/// Each suspect is taken to change the size at a rate of its own. A change is divided by rate times exposure, and
/// the rates are then fitted to what each got: expectation-maximisation. So a name that also runs while the size
/// stands still loses its share to one that runs only while it changes. Names that always run together keep
/// their first ratio, which follows their threads' use of the CPU.
fn share_out(changes: &[Change], suspects: &[Suspect], sign: f64) -> Vec<f64> {
    let changes: Vec<&Change> = changes.iter().filter(|change| change.bytes * sign > 0.0).collect();
    let steps: usize = suspects.len() + changes.iter().map(|change| change.exposures.len()).sum::<usize>();
    let mut shares: Vec<f64> = suspects.iter().map(|suspect| suspect.busy).collect();
    for _ in 0..(MOST_STEPS / steps.max(1)).clamp(1, MOST_ROUNDS) {
        let rates: Vec<f64> =
            shares.iter().zip(suspects).map(|(share, it)| share / it.watched.max(1.0)).collect();
        shares.fill(0.0);
        for change in &changes {
            let expected: f64 = change.exposures.iter().map(|&(suspect, time)| rates[suspect] * time).sum();
            for &(suspect, time) in change.exposures.iter().filter(|_| expected > 0.0) {
                shares[suspect] += change.bytes * sign * (rates[suspect] * time / expected);
            }
        }
    }
    shares
}

pub fn most(profile: &Profile, processes: &[Process]) -> Option<Growth> {
    let mut by_label: HashMap<LabelId, Growth> = HashMap::default();
    let has_spans =
        |process: &&Process| process.threads.iter().any(|&it| profile.spans_of(it).next().is_some());
    for process in processes.iter().filter(has_spans) {
        let mut changes = process.changes();
        let suspects = process.suspects(profile, &mut changes);
        let [risen, fallen] = [1.0, -1.0].map(|sign| share_out(&changes, &suspects, sign));
        for ((suspect, risen), fallen) in suspects.iter().zip(risen).zip(fallen) {
            let Some(label) = suspect.label else { continue };
            let growth = by_label.entry(label).or_insert(Growth { label, bytes: 0.0, time: 0 });
            growth.bytes += risen - fallen;
            growth.time = growth.time.saturating_add(suspect.time);
        }
    }
    // Less than a page is only what the fitting has left over.
    let grown = by_label.into_values().filter(|growth| growth.bytes >= 4096.0);
    grown.max_by(|a, b| a.bytes.total_cmp(&b.bytes).then((b.time, b.label).cmp(&(a.time, a.label))))
}

#[test]
fn growth_falls_once_to_the_span_that_runs_only_while_the_size_grows() {
    const MIB: f64 = (1 << 20) as f64;
    // `grow` adds 10 MiB in each period of 120. Three other threads are in `halo` all the time.
    let grows: Vec<String> =
        (0..20).map(|step| format!("grow#{step} {}..{}", 120 * step + 5, 120 * step + 8)).collect();
    let text =
        format!("t0: {}; t1: halo#1 0..2400; t2: halo#2 0..2400; t3: halo#3 0..2400", grows.join(", "));
    let mut sketch = crate::sketch::Sketch::of(&text);
    let (mut first_labels, builder) = (HashMap::default(), &mut sketch.builder);
    for label in builder.spans.label.iter_mut() {
        *label = *first_labels.entry(builder.labels.name[label.index()]).or_insert(*label);
    }
    let profile = sketch.finish();
    let reading =
        |time: Nanos| Reading { time: Logged(time), bytes: ((time + 112) / 120) as f64 * 10.0 * MIB };
    let threads = profile.tracks.ids().filter(|&track| profile.tracks.kind[track] == TrackKind::THREAD);
    let process = Process {
        readings: (0..=48).map(|sample| reading(50 * sample)).collect(),
        threads: threads.collect(),
    };
    let growth = most(&profile, &[process]).unwrap();
    assert_eq!(&profile.strings[profile.labels.name[growth.label]], "grow");
    assert!((growth.bytes / MIB - 200.0).abs() < 1.0, "{}", growth.bytes);
}
