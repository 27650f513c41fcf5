//! The sites whose live blocks keep adding up, and are still held at the end.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::*;

use super::sites::{Site, Sites};

/// A period is cut into this many parts. The first is warm-up, and in the last the program may write its results.
const PARTS: usize = 6;

/// Each part must add at least this share of the mean, so that a step or two is no growth.
const LEAST_STEP_SHARE: f64 = 0.3;

/// The periods that are tried, as shares of the process's life up to its end.
const PERIOD_SHARES: [f64; 3] = [1.0, 0.65, 0.4];

/// A period must last this long, because a shorter run grows steadily just by setting itself up.
const LEAST_PERIOD: Nanos = 800_000_000;

/// It must be this share of the job's run too, and end in the run's last part.
const LEAST_RUN_SHARE: f64 = 0.35;

/// Less growth may be the chance of sampling.
const LEAST_BYTES: f64 = (256 << 10) as f64;

/// The site must hold this share of its highest floor at the end.
const LEAST_HELD_SHARE: f64 = 0.9;

/// The steady growth of one site in one process.
pub struct Growth {
    /// Of the site's call paths, the one that holds the most.
    pub site: Site,
    pub context: ContextId,
    pub track: TrackId,
    pub period: Range<Logged>,
    pub bytes_per_ns: f64,
    pub held: f64,
}

/// The least level in each part of `period` after the first. What is freed again never shows in it.
/// `changes` are in order of time.
fn floors(changes: &[HeapChange], period: &Range<Logged>) -> [f64; PARTS - 1] {
    let (mut level, mut moments) = (0.0, changes.chunk_by(|a, b| a.time == b.time).peekable());
    let bound = |part: usize| period.start + (period.end - period.start) / PARTS as Nanos * part as Nanos;
    let mut advance_to = |time: Logged| {
        let mut least = level;
        while let Some(moment) = moments.next_if(|moment| moment[0].time <= time) {
            level += moment.iter().map(|change| change.growth as f64).sum::<f64>();
            least = least.min(level);
        }
        least
    };
    advance_to(bound(1));
    std::array::from_fn(|part| advance_to(bound(part + 2)))
}

/// `changes` are those of one site in one process, which lived for `life` of a job that ran for `run`.
fn steady_growth(sites: &Sites, changes: &[HeapChange], life: &Range<Logged>, run: Nanos) -> Option<Growth> {
    let held: f64 = changes.iter().map(|change| change.at_end as f64).sum();
    let largest = changes.iter().max_by_key(|change| change.at_end)?;
    PERIOD_SHARES.into_iter().find_map(|share| {
        let length = ((life.end - life.start) as f64 * share) as Nanos;
        let period = Logged(life.end.0 - length)..life.end;
        (length >= LEAST_PERIOD && length as f64 >= LEAST_RUN_SHARE * run as f64).then_some(())?;
        let floors = floors(changes, &period);
        let (rise, steps) = (floors[PARTS - 2] - floors[0], (PARTS - 2) as f64);
        let is_steady = floors.windows(2).all(|pair| pair[1] - pair[0] >= LEAST_STEP_SHARE * rise / steps);
        (is_steady && rise >= LEAST_BYTES && held >= LEAST_HELD_SHARE * floors[PARTS - 2]).then(|| Growth {
            site: sites.of(largest.context),
            context: largest.context,
            track: largest.track,
            period,
            bytes_per_ns: rise / (length as f64 * steps / PARTS as f64),
            held,
        })
    })
}

/// Of the job that has these `threads`. Each process is judged alone, so that a pool which fills up does not grow.
pub fn steady_growths(profile: &Profile, sites: &Sites, threads: &[TrackId]) -> Vec<Growth> {
    let mut by_process: BTreeMap<Option<TrackId>, Vec<HeapChange>> = BTreeMap::new();
    for &thread in threads {
        let changes = profile.heap_changes_of(thread).map(|row| profile.heap_changes.get(row));
        by_process.entry(profile.tracks.parent[thread].get()).or_default().extend(changes);
    }
    let Some(&any) = threads.first() else { return Vec::new() };
    let map = profile.time_map(any);
    let (run, run_end) = (profile.duration(), map.logged(profile.duration()));
    let mut growths = Vec::new();
    for mut changes in by_process.into_values() {
        let times = changes.iter().map(|change| change.time);
        let Some((start, end)) = times.clone().min().zip(times.max()) else { continue };
        if run_end - end <= run / 4 {
            let key = |change: &HeapChange| sites.of(change.context).key(profile);
            changes.sort_by_cached_key(|change| (key(change), change.time));
            let of_sites = changes.chunk_by(|a, b| key(a) == key(b));
            growths.extend(of_sites.filter_map(|changes| steady_growth(sites, changes, &(start..end), run)));
        }
    }
    growths
}

/// What `threads` have come to hold by `time`.
pub fn level_at(profile: &Profile, threads: &[TrackId], time: Logged) -> f64 {
    let rows = threads.iter().flat_map(|&thread| profile.heap_changes_of(thread));
    let changes = rows.map(|row| profile.heap_changes.get(row)).filter(|change| change.time <= time);
    changes.fold(0.0, |level, change| level + change.growth as f64 - change.at_end as f64)
}
