//! The ledger as a picture: all ranks, or the workers of a single one, against time.

use std::ops::RangeInclusive;

use perfloom_model::*;
use rayon::prelude::*;

use super::accounts::Ledger;
use super::activities::{Activities, IDLE, UNSEEN};
use super::worker::{Worker, by_slot};

pub struct Timeline {
    pub length: Nanos,
    /// There are none if the profile has no times.
    pub rows: Vec<TimelineRow>,
}

pub struct TimelineRow {
    pub title: String,
    /// `None` where the rows are the workers of one rank.
    pub ranks: Option<RangeInclusive<Rank>>,
    /// That of the row's first worker.
    pub track: TrackId,
    /// Equal columns of the run, each summed over the row's workers. Where none was alive, the sum is 0.
    pub cells: Vec<Activities>,
    /// The workers' own sums, which the table `activities` has. The cells come close to them.
    pub sums: Activities,
}

fn summed(courses: impl Iterator<Item = Vec<Activities>>, columns: usize) -> Vec<Activities> {
    let mut sums = vec![Activities::default(); columns];
    courses.for_each(|cells| sums.iter_mut().zip(cells).for_each(|(sum, cell)| *sum += cell));
    sums
}

/// In columns about as short as a sample, chance leaves gaps between samples, which pass for unseen time. What the cells
/// have of that beyond `sums` goes to the activities that they lack.
fn give_back_gaps(cells: &mut [Activities], sums: &Activities) {
    let drawn: Activities = cells.iter().copied().sum();
    let mut lacking = Activities::default();
    sums.iter().for_each(|(activity, time)| lacking[activity] = (time - drawn[activity]).max(0.0));
    if lacking.total() == 0.0 {
        return;
    }
    for unseen in UNSEEN.into_iter().filter(|&unseen| drawn[unseen] > sums[unseen]) {
        let share = (drawn[unseen] - sums[unseen]).min(lacking.total()) / drawn[unseen];
        for cell in cells.iter_mut() {
            let excess = cell[unseen] * share;
            cell[unseen] -= excess;
            *cell += lacking.scaled(excess / lacking.total());
        }
    }
}

impl Ledger<'_> {
    /// A slot holds one worker at a time, so the idleness of those on standby gives way.
    fn course_of_slot(&self, workers: &[&Worker], columns: usize) -> Vec<Activities> {
        let mut cells = summed(workers.iter().map(|worker| self.course(worker, columns).cells), columns);
        for cell in &mut cells {
            let excess = (cell.total() - self.length as f64 / columns as f64).max(0.0);
            cell.resize(&IDLE, (cell.sum_of(&IDLE) - excess).max(0.0));
        }
        cells
    }

    /// Neighbours are joined if there would be more than `most_rows`.
    pub fn timeline(&self, columns: usize, most_rows: usize) -> Timeline {
        let mut workers = self.main_workers();
        if self.is_of_threads() {
            workers.retain(|thread| self.has_times(thread));
        }
        if self.profile.duration() == 0 || columns == 0 {
            workers.clear();
        }
        let ranks = self.by_rank(workers.clone());
        let has_ranks = ranks.len() > 1;
        let groups = if has_ranks { ranks.into_values().collect() } else { by_slot(&workers) };
        let row = |groups: &[Vec<&Worker>]| {
            let workers = groups.concat();
            let rank_of = |worker: &Worker| self.profile.tracks.rank[worker.track()].get();
            let ranks = rank_of(workers[0]).zip(rank_of(workers[workers.len() - 1])).filter(|_| has_ranks);
            let title = match (ranks, workers.len()) {
                (Some((first, last)), _) if first == last => format!("rank {first}"),
                (Some((first, last)), _) => format!("ranks {first}-{last}"),
                (None, 1) => self.name_of(workers[0]).to_owned(),
                (None, count) => format!("{} and {} more", self.name_of(workers[0]), count - 1),
            };
            let slots = by_slot(&workers);
            let mut cells = summed(slots.iter().map(|slot| self.course_of_slot(slot, columns)), columns);
            let sums = workers.iter().map(|worker| worker.activities).sum();
            give_back_gaps(&mut cells, &sums);
            TimelineRow {
                title,
                ranks: ranks.map(|(first, last)| first..=last),
                track: workers[0].track(),
                cells,
                sums,
            }
        };
        let per_row = groups.len().div_ceil(most_rows.max(1)).max(1);
        Timeline { length: self.length, rows: groups.par_chunks(per_row).map(row).collect() }
    }
}
