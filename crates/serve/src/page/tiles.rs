//! The timeline in a one-file page.

use perfloom_analysis::units::{count, duration};

use super::lines::{Portion, fill, line};
use crate::Viewer;
use crate::tiles::{Tile, TileKey};

/// More than a served tile has, as fewer levels make a smaller file.
const EXACT_LIMIT: usize = 4096;

/// These first ranks get all their lanes before any other rank gets one.
const FAVOURED_RANKS: usize = 8;

/// Tiles of one lane that go in together: its coarsest, or both halves of one that is not exact.
#[derive(Clone, Copy)]
struct Job {
    lane: usize,
    keys: [Option<TileKey>; 2],
}

/// It grows by levels, coarsest first.
pub struct Tiles<'a> {
    viewer: &'a Viewer,
    lines: String,
    /// What the current level still lacks, and what is known so far of the next one.
    level: Vec<Job>,
    finer: Vec<Job>,
    shift: u32,
}

/// The lanes that have tiles. Of many ranks, each gets the lane that it shows while folded before any gets a second.
fn lanes_by_worth(viewer: &Viewer) -> Vec<usize> {
    let (mut ranks, mut within_rank, mut lead) = (0, 0, 0);
    let mut lanes = Vec::new();
    for (position, lane) in viewer.lanes.iter().enumerate() {
        if lane.about.is_rank {
            (ranks, within_rank, lead) = (ranks + 1, 0, position + lane.about.lead.unwrap_or(0) as usize);
        }
        if lane.bands() > 0 {
            within_rank += 1;
            lanes.push((if ranks <= FAVOURED_RANKS || position == lead { 0 } else { within_rank }, position));
        }
    }
    lanes.sort_unstable();
    lanes.into_iter().map(|(_, position)| position).collect()
}

/// Also returns the jobs that make these tiles finer.
fn make(viewer: &Viewer, job: Job) -> (String, Vec<Job>) {
    let (position, lane) = (job.lane, &viewer.lanes[job.lane]);
    let (mut lines, mut finer) = (String::new(), Vec::new());
    for key in job.keys.into_iter().flatten() {
        let tiles = lane.tiles(&viewer.run, key, 0..lane.bands(), EXACT_LIMIT);
        let named = |(band, tile): (usize, &Tile)| {
            line(&format!("tile/{position}.{band}.{}.{}", key.shift, key.index), &tile.json)
        };
        lines.extend(tiles.iter().enumerate().map(named));
        let halves = key.halves().filter(|_| tiles.iter().any(|tile| !tile.is_exact));
        finer.extend(halves.map(|halves| Job { lane: position, keys: halves.map(Some) }));
    }
    (lines, finer)
}

impl<'a> Tiles<'a> {
    pub fn new(viewer: &'a Viewer) -> Self {
        let root = viewer.run.root();
        let level = lanes_by_worth(viewer).into_iter().map(|lane| Job { lane, keys: [Some(root), None] });
        Self { viewer, lines: String::new(), level: level.collect(), finer: Vec::new(), shift: root.shift }
    }
}

impl Portion for Tiles<'_> {
    fn grow(&mut self, limit: usize) {
        let viewer = self.viewer;
        while !self.level.is_empty() {
            let made = fill(&mut self.lines, limit, &self.level, || (), |(), &job| make(viewer, job));
            self.level.drain(..made.len());
            self.finer.extend(made.into_iter().flatten());
            if !self.level.is_empty() {
                return;
            }
            self.level = std::mem::take(&mut self.finer);
            self.shift = self.shift.saturating_sub(1);
        }
    }

    fn lines(&self) -> &str {
        &self.lines
    }

    fn omissions(&self) -> Vec<String> {
        let coarse = |shift: u32| {
            let grain = duration(1 << shift);
            format!("Where the timeline is dense, it keeps only the longest item in every {grain}.")
        };
        if self.level.is_empty() {
            return Vec::new();
        }
        if self.shift < self.viewer.run.root().shift {
            return vec![coarse(self.shift + 1)];
        }
        let all = self.viewer.lanes.iter().filter(|lane| lane.bands() > 0).count();
        let [lacking, all] = [self.level.len(), all].map(|lanes| count(lanes as u64));
        let blank = format!("{lacking} of the timeline's {all} rows are left blank.");
        [blank].into_iter().chain((!self.finer.is_empty()).then(|| coarse(self.shift))).collect()
    }
}
