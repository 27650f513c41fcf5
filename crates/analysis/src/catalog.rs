//! The list of tables. Scripts rely on the names and columns that `docs/tables.md` shows.

use std::ops::RangeInclusive;

use arrow_array::RecordBatch;
use perfloom_model::{Detail, Profile, TooManyRows};
use perfloom_team::Team;

use crate::table::Batches;
use crate::*;

pub struct Analysis {
    pub name: &'static str,
    pub about: &'static str,
    pub detail: Detail,
    /// The table shows only durations as logged, so a trim applies to each rank's own clock.
    pub as_logged: bool,
    /// The table needs edges that say what each span waited for.
    pub needs_causes: bool,
    /// The table is empty without call paths.
    pub needs_costs: bool,
    /// The table is empty without measured MPI calls.
    pub needs_mpi_calls: bool,
    pub run: fn(&Profile, &Options) -> RecordBatch,
    /// A table that grows with the events can also be made a given number of rows at a time.
    pub batches: Option<fn(&Profile, usize) -> Batches<'_>>,
    /// For a table that the ranks of a team can make together.
    pub of_parts: Option<TableOfParts>,
}

/// Each rank brings its part of a profile, and the first gets the rows.
type TableOfParts = fn(&Profile, &Team) -> Result<RecordBatch, TooManyRows>;

/// A batch has a copy of a text for each row that shows it, so long texts make its rows fewer.
const TEXT_BYTES_PER_BATCH: usize = 16 << 20;
const ROWS_PER_BATCH: RangeInclusive<usize> = 16..=8192;

impl Analysis {
    /// The rows that `run` gives. Of a table that grows with the events, few are in memory at a time.
    pub fn in_batches<'a>(&self, profile: &'a Profile, options: &Options) -> Batches<'a> {
        let Some(batches) = self.batches else {
            return Box::new(std::iter::once((self.run)(profile, options)));
        };
        let rows = TEXT_BYTES_PER_BATCH / profile.strings.longest().max(1);
        batches(profile, rows.clamp(*ROWS_PER_BATCH.start(), *ROWS_PER_BATCH.end()))
    }
}

const fn table(
    name: &'static str,
    about: &'static str,
    run: fn(&Profile, &Options) -> RecordBatch,
) -> Analysis {
    Analysis {
        name,
        about,
        detail: Detail::Times,
        as_logged: false,
        needs_causes: false,
        needs_costs: false,
        needs_mpi_calls: false,
        run,
        batches: None,
        of_parts: None,
    }
}

/// A table from the function that makes its batches.
macro_rules! long {
    ($name:literal, $about:literal, $batches:path) => {
        Analysis {
            batches: Some($batches),
            ..table($name, $about, |profile, _| $batches(profile, usize::MAX).next().expect("a first batch"))
        }
    };
}

const fn full(analysis: Analysis) -> Analysis {
    Analysis { detail: Detail::Full, ..analysis }
}

const fn causal(analysis: Analysis) -> Analysis {
    Analysis { needs_causes: true, ..full(analysis) }
}

const fn of_calls(analysis: Analysis) -> Analysis {
    Analysis { needs_costs: true, ..analysis }
}

const fn of_mpi(analysis: Analysis) -> Analysis {
    Analysis { needs_mpi_calls: true, ..full(analysis) }
}

pub const TABLES: &[Analysis] = &[
    table("summary", "The run's key figures", |profile, _| summary::table(profile)),
    full(table("findings", "What is wrong, what it cost, where, and what to try", findings::table)),
    full(table("activities", "What each rank's workers spent their time on", |profile, _| {
        ledger::tables::activities(profile)
    })),
    full(table(
        "workers",
        "The same for each thread, processor and GPU, and which are only helpers",
        |profile, _| ledger::tables::workers(profile),
    )),
    table("tracks", "Hosts, processes, threads, processors, memories and channels", |profile, _| {
        tracks::table(profile)
    }),
    table("facts", "Details of each track", |profile, _| tracks::facts(profile)),
    long!("spans", "Every span, on the shared clock", spans::batches),
    full(long!("waits", "When each span was blocked, and where", spans::waits)),
    full(long!("attributes", "Details of each span", attributes::batches)),
    Analysis { as_logged: true, ..table("names", "Time per span name", |profile, _| names::table(profile)) },
    full(long!("counters", "Every value of every counter", counters::batches)),
    table("jobs", "CPU, memory, I/O and exit status per rank", |profile, _| resources::table(profile)),
    table("processes", "Each process's command, times, peak memory and end", |profile, _| {
        processes::table(profile)
    }),
    table("gpus", "How busy each GPU was, with its memory and power", |profile, _| gpus::table(profile)),
    table(
        "algorithms",
        "CPU time, fill factor, memory growth and I/O of each Mantid algorithm",
        |profile, _| algorithms::table(profile),
    ),
    table("algorithm-functions", "The hottest functions of each Mantid algorithm", |profile, _| {
        algorithms::functions_table(profile)
    }),
    long!("marks", "Every stamp and mark", stamps::marks::batches),
    table("ranges", "Time between pairs of marks, per label", stamps::ranges::table),
    table("range-list", "Every interval between a pair of marks", stamps::ranges::list),
    table("events", "Time, memory and counts per tagged event", stamps::events::table),
    table("junctures", "When chosen marks were first reached", stamps::junctures::table),
    table("utilization", "How busy each group of tracks was", |profile, _| utilization::table(profile)),
    causal(long!("critical-path", "The chain of steps that set the run's length", critical_path::batches)),
    causal(long!("causes", "What each span and each wait was last waiting for", causes::batches)),
    table("messages", "Latency and clock skew per pair of ranks", messages::table),
    full(table("collectives", "Count, bytes and time of each rank's collective operations", |profile, _| {
        collectives::table(profile)
    })),
    of_mpi(table(
        "mpi-calls",
        "Count, bytes, time and waiting of each rank's MPI calls, per call site",
        |profile, _| mpi::call_sites::table(profile),
    )),
    Analysis {
        of_parts: Some(mpi::wait_states::table_of_parts),
        ..of_mpi(table(
            "wait-states",
            "Who waited in MPI, and the rank and function that caused it",
            |profile, _| mpi::wait_states::table(profile),
        ))
    },
    table("regions", "Time, imbalance and waits of each OpenMP parallel region", |profile, _| {
        openmp::regions_table(profile)
    }),
    table("region-waits", "Waits at each OpenMP barrier, critical section and lock", |profile, _| {
        openmp::waits_table(profile)
    }),
    table("files", "Calls, bytes and time per file", |profile, _| files::table(profile)),
    table("file-calls", "The calls on each file, by their size and the line that made them", |profile, _| {
        files::call_sites_table(profile)
    }),
    table(
        "allocations",
        "Bytes that each line allocated, held at the peak and held at the end",
        |profile, _| heap::table(profile),
    ),
    table("copies", "Bytes and bandwidth per channel", |profile, _| copies::table(profile)),
    table("memories", "Peak use per memory", |profile, _| memories::table(profile)),
    of_calls(table("functions", "Inclusive and exclusive cost per function", |profile, _| {
        calls::tables::functions(profile)
    })),
    of_calls(table("modules", "Inclusive and exclusive cost per program and library", |profile, _| {
        calls::tables::modules(profile)
    })),
    of_calls(table("contexts", "The call tree, top-down", |profile, _| calls::tables::contexts(profile))),
    of_calls(table("callers", "Each function's cost per caller, bottom-up", |profile, _| {
        calls::tables::callers(profile)
    })),
    of_calls(full(table("lines", "Cost per source line", |profile, _| calls::tables::lines(profile)))),
    of_calls(table("threads", "The total cost of each thread", |profile, _| calls::tables::threads(profile))),
    of_calls(table("metrics", "What the call paths measure, with statistics over threads", |profile, _| {
        calls::tables::metric_list(profile)
    })),
    table("clocks", "How each rank was put on the shared clock", |profile, _| clocks::table(profile)),
    full(table("health", "What was skipped, repaired or lost", |profile, _| health::table(profile))),
];
