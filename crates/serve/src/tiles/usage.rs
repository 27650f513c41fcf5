//! How busy a group of tracks was. Its busy time so far is kept at the bucket edges of every tile that
//! would be too heavy to scan.

use perfloom_analysis::view::{Group, TrackRows, busy};
use perfloom_model::*;

use super::CurveTile;
use super::run::Run;
use super::tile::{BUCKETS, SCAN_LIMIT, TileKey};

/// The weight of a tile is judged from every so many starts.
const SAMPLING: usize = 512;

/// A tile costs a search in every track of its group. If exact tiles did not grow with the group, their
/// number would too, and a page would cost the square of the ranks.
const EXACT_ITEMS_PER_TRACK: usize = 16;

pub struct Usage {
    group: Group,
    edges: Vec<Nanos>,
    /// At each of `edges`.
    busy_so_far: Vec<f64>,
}

/// Adds the edges within `key`, given that its parent is heavy. `starts` are the samples in it.
fn add_edges(key: TileKey, starts: &[Nanos], edges: &mut Vec<Nanos>) {
    match key.halves().filter(|_| starts.len() * SAMPLING > SCAN_LIMIT) {
        Some([left, right]) => {
            let (earlier, later) = starts.split_at(starts.partition_point(|&start| start < right.edge(0)));
            add_edges(left, earlier, edges);
            add_edges(right, later, edges);
        }
        None => edges.extend((0..BUCKETS).step_by(2).map(|bucket| key.edge(bucket))),
    }
}

impl Usage {
    pub fn new(run: &Run, group: Group) -> Self {
        let Run { profile, rows, .. } = run;
        let mut starts = Vec::new();
        let mut skip = 0;
        for rows in group.tracks.iter().map(|track| &rows[track.index()]) {
            let waits = TrackRows::waits_of_all(profile, &rows.spans);
            for times in [&(*profile.spans.start)[rows.spans.clone()], &(*profile.waits.start)[waits]] {
                starts.extend(times.iter().skip(skip).step_by(SAMPLING).map(|&start| rows.placer.at(start)));
                skip = (skip + SAMPLING - times.len() % SAMPLING) % SAMPLING;
            }
        }
        starts.sort_unstable();
        let mut edges = Vec::new();
        match starts.len() * SAMPLING > SCAN_LIMIT {
            true => add_edges(run.root(), &starts, &mut edges),
            false => edges.push(0),
        }
        edges.push(run.root().edge(BUCKETS));
        edges.shrink_to_fit();
        let mut busy_so_far = group.busy_time(profile, rows, &edges);
        let all = busy_so_far.iter_mut().fold(0.0, |before, cell| before + std::mem::replace(cell, before));
        busy_so_far.push(all);
        busy_so_far.shrink_to_fit();
        Self { group, edges, busy_so_far }
    }

    pub fn percent(&self, run: &Run) -> f64 {
        perfloom_analysis::units::percent(self.busy_so_far[self.edges.len() - 1], run.duration as f64)
    }

    /// Every time at which it may change, unless that takes more than `limit` spans and waits.
    fn changes(&self, Run { profile, rows, .. }: &Run, key: TileKey, limit: usize) -> Option<Vec<Nanos>> {
        let window = key.window();
        let members = self.group.tracks.iter().map(|track| &rows[track.index()]);
        members.clone().try_fold(0, |weight, rows| {
            let starting = rows.starting_in(profile, &window);
            Some(weight + starting.len() + TrackRows::waits_of_all(profile, &starting).len())
                .filter(|&all| all <= limit)
        })?;
        let mut times = vec![window.start, window.end];
        members.for_each(|rows| busy(profile, rows, &window, |start, end| times.extend([start, end])));
        times.sort_unstable();
        times.dedup();
        (times.len() <= 4 * limit).then_some(times)
    }

    /// In percent.
    pub fn tile(&self, run: &Run, key: TileKey, exact_limit: usize) -> CurveTile {
        let mut edges: Vec<Nanos> = (0..=BUCKETS).map(|bucket| key.edge(bucket)).collect();
        let known = edges.iter().map(|edge| Some(self.busy_so_far[self.edges.binary_search(edge).ok()?]));
        let mut exact = false;
        let sums: Vec<f64> = match known.collect::<Option<Vec<f64>>>() {
            Some(so_far) => so_far.windows(2).map(|pair| pair[1] - pair[0]).collect(),
            None => {
                let limit = exact_limit.max(SCAN_LIMIT.min(EXACT_ITEMS_PER_TRACK * self.group.tracks.len()));
                if let Some(changes) = self.changes(run, key, limit) {
                    (edges, exact) = (changes, true);
                }
                self.group.busy_time(&run.profile, &run.rows, &edges)
            }
        };
        let step = |(cell, sum): (&[Nanos], f64)| {
            (cell[0], (1e3 * sum / (cell[1] - cell[0]) as f64).round() / 10.0 + 0.0)
        };
        let mut steps: Vec<(Nanos, f64)> = edges.windows(2).zip(sums).map(step).collect();
        steps.dedup_by_key(|step| step.1);
        CurveTile { exact, curves: vec![steps.into_iter().collect()] }
    }
}
