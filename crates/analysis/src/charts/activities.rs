//! What all ranks did when, in few enough rows to be read: neighbours are summed, and ranks unlike the rest are
//! repeated on their own.

use perfloom_model::*;
use serde::Serialize;

use crate::Options;
use crate::findings::{Verdict, verdict_with_timeline};
use crate::ledger::{Activities, TimelineRow};

/// A row of a few pixels can still show shares, and so many fit on a screen.
const MOST_ROWS: usize = 40;

/// Ranks are compared with each other in at most so many cells, so very many get fewer columns.
const MOST_CELLS: usize = 1 << 20;
const MOST_COLUMNS: usize = 300;
const LEAST_COLUMNS: usize = 100;

const MOST_UNUSUAL_ROWS: usize = 3;

/// A rank is unusual if this share of its time went to other activities than the job's did, and if that is
/// [`UNUSUAL_FACTOR`] times as much as for the median rank.
const UNUSUAL_SHARE: f64 = 0.1;
const UNUSUAL_FACTOR: f64 = 2.0;

/// `time` is the workers' time in one activity, and `percent` its share of each column.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ActivityShares {
    pub activity: &'static str,
    pub time: f64,
    pub percent: Vec<u8>,
}

/// `ranks` are the first and the last. A row without them is a worker of the only rank, on `track`.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ActivityRow {
    pub title: String,
    pub ranks: Option<(u32, u32)>,
    pub track: u32,
    pub shares: Vec<ActivityShares>,
}

/// `all` is the sum of `rows`. Those of `unusual` are within sums of `rows` too.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ActivityChart {
    pub length: Nanos,
    pub all: ActivityRow,
    pub rows: Vec<ActivityRow>,
    pub unusual: Vec<ActivityRow>,
}

fn sum<'a>(cells: impl IntoIterator<Item = &'a Activities>) -> Activities {
    cells.into_iter().copied().sum()
}

/// The sum of neighbouring rows, of which there is at least one.
fn summed(rows: &[TimelineRow]) -> ActivityRow {
    let (first, last) = (&rows[0], &rows[rows.len() - 1]);
    let cells = Vec::from_iter((0..first.cells.len()).map(|at| sum(rows.iter().map(|row| &row.cells[at]))));
    let shares = |(activity, time): (Activity, f64)| {
        let percent = |cell: &Activities| (100.0 * cell[activity] / cell.total()).round() as u8;
        ActivityShares { activity: activity.name(), time, percent: cells.iter().map(percent).collect() }
    };
    let (sums, drawn) = (sum(rows.iter().map(|row| &row.sums)), sum(&cells));
    let ranks = first.ranks.as_ref().zip(last.ranks.as_ref()).map(|(from, to)| (from.start().0, to.end().0));
    ActivityRow {
        title: match ranks {
            Some((from, to)) if from != to => format!("ranks {from}–{to}"),
            _ if rows.len() > 1 => format!("{} and {} more", first.title, rows.len() - 1),
            _ => first.title.clone(),
        },
        ranks,
        track: first.track.0,
        shares: sums.iter().filter(|&(activity, time)| time + drawn[activity] >= 1.0).map(shares).collect(),
    }
}

/// The positions of the rows that are least like the job as a whole, in order.
fn unusual(rows: &[TimelineRow]) -> Vec<usize> {
    let totals = Vec::from_iter(rows.iter().map(|row| row.sums));
    let all = sum(&totals);
    let distance = |row: &Activities| -> f64 {
        let excess = |(activity, time): (Activity, f64)| time / row.total() - all[activity] / all.total();
        row.iter().map(excess).filter(|&excess| excess > 0.0).sum()
    };
    let mut ranked = Vec::from_iter(totals.iter().map(distance).enumerate());
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let least = UNUSUAL_SHARE.max(UNUSUAL_FACTOR * ranked[ranked.len() / 2].1);
    let farthest = ranked.into_iter().take(MOST_UNUSUAL_ROWS).filter(|&(_, distance)| distance >= least);
    let mut positions = Vec::from_iter(farthest.map(|(position, _)| position));
    positions.sort_unstable();
    positions
}

/// 1, 2 or 5 times a power of ten, so that the rows begin at round ranks.
fn round_up(count: usize) -> usize {
    let decade = 10_usize.pow(count.ilog10());
    [1, 2, 5].into_iter().map(|factor| factor * decade).find(|&round| round >= count).unwrap_or(10 * decade)
}

/// The chart comes with the verdict, as both are made from one ledger. A profile without times has none.
pub fn with_verdict(profile: &Profile, options: &Options) -> (Verdict, Option<ActivityChart>) {
    let columns = (MOST_CELLS / profile.ranks().len().max(1)).clamp(LEAST_COLUMNS, MOST_COLUMNS);
    let (verdict, timeline) = verdict_with_timeline(profile, options, columns, MOST_CELLS / columns);
    let rows = &timeline.rows;
    let chart = (!rows.is_empty()).then(|| {
        let together = round_up(rows.len().div_ceil(MOST_ROWS));
        let apart = if together > 1 { unusual(rows) } else { Vec::new() };
        ActivityChart {
            length: timeline.length,
            all: summed(rows),
            rows: rows.chunks(together).map(summed).collect(),
            unusual: apart.into_iter().map(|position| summed(&rows[position..=position])).collect(),
        }
    });
    (verdict, chart)
}
