//! The ledger as tables: by rank, and by worker.

use arrow_array::RecordBatch;
use perfloom_model::*;

use super::accounts::Ledger;
use super::activities::Activities;
use super::worker::Worker;
use crate::table::Table;

/// What is left of a sum in floating point may be this share of it, and is no activity.
const ROUNDING: f64 = 1e-7;

/// The kinds of worker, each with all that the ledger has of it.
fn kinds<'a>(ledger: &'a Ledger) -> [(&'static str, &'a [Worker]); 3] {
    [("thread", &ledger.threads), ("processor", &ledger.processors), ("gpu", &ledger.devices)]
}

pub fn activities(profile: &Profile) -> RecordBatch {
    struct Row {
        rank: Option<Rank>,
        kind: &'static str,
        activity: Activity,
        time: f64,
    }
    let (ledger, mut rows) = (Ledger::of(profile), Vec::new());
    for (kind, all) in kinds(&ledger) {
        for (rank, workers) in ledger.by_rank(all.iter().filter(|worker| !worker.is_helper).collect()) {
            let sums: Activities = workers.iter().map(|worker| worker.activities).sum();
            let nonzero = sums.iter().filter(|&(_, time)| time >= 0.5 && time >= ROUNDING * sums.total());
            rows.extend(nonzero.map(|(activity, time)| Row { rank, kind, activity, time }));
        }
    }
    rows.sort_by_key(|row| row.rank);
    Table::of(&rows)
        .int("rank", |row| Maybe::from(row.rank))
        .text("activity", |row| row.activity.name())
        .int("time_ns", |row| row.time.round() as Nanos)
        .text("kind", |row| row.kind)
        .finish()
}

/// In the order of [`Activities::ALL`].
const COLUMNS: [&str; Activities::ALL.len()] = [
    "compute_ns",
    "mpi_wait_ns",
    "mpi_transfer_ns",
    "thread_wait_ns",
    "gpu_wait_ns",
    "io_ns",
    "memory_ns",
    "sleep_ns",
    "queued_ns",
    "unknown_ns",
];

pub fn workers(profile: &Profile) -> RecordBatch {
    let ledger = Ledger::of(profile);
    let of_kinds = kinds(&ledger).map(|(kind, all)| all.iter().map(move |worker| (kind, worker)));
    let rows: Vec<(&str, &Worker)> = of_kinds.into_iter().flatten().collect();
    let mut table = Table::of(&rows)
        .id("track", |(_, worker)| worker.track())
        .int("rank", |(_, worker)| profile.tracks.rank[worker.track()])
        .text("name", |(_, worker)| ledger.name_of(worker))
        .text("kind", |&(kind, _)| kind)
        .text("role", |(_, worker)| if worker.is_helper { "helper" } else { "worker" })
        .int("slot", |(_, worker)| Maybe::from((!worker.is_helper).then_some(worker.slot)))
        .int("start_ns", |(_, worker)| worker.lifetime.start)
        .int("end_ns", |(_, worker)| worker.lifetime.end);
    for (column, activity) in COLUMNS.into_iter().zip(Activities::ALL) {
        table = table.int(column, |(_, worker)| worker.activities[activity].round() as Nanos);
    }
    table.int("standby_ns", |(_, worker)| worker.standby.round() as Nanos).finish()
}
