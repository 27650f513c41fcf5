//! The section that says where the time went, from the ledger.

use std::collections::BTreeMap;

use perfloom_model::*;

use super::page::{Page, share};
use crate::findings::Verdict;
use crate::ledger::{Activities, Worker, by_slot};
use crate::units::{counted, duration, percent};

/// A part below this share, in percent, is not spelled out.
const LEAST_PERCENT: f64 = 0.5;

/// A row of the table, and how its activities are worded for threads.
struct Group {
    title: &'static str,
    parts: &'static [(Activity, &'static str)],
}

const UNKNOWN: &str = "Unknown";

const GROUPS: [Group; 6] = [
    Group { title: "Compute", parts: &[(Activity::COMPUTE, "")] },
    Group {
        title: "MPI",
        parts: &[
            (Activity::MPI_WAIT, "waiting for ranks, or to start"),
            (Activity::MPI_TRANSFER, "moving data"),
        ],
    },
    Group {
        title: "Waiting",
        parts: &[
            (Activity::THREAD_WAIT, "for work or other workers"),
            (Activity::GPU_WAIT, "for a GPU"),
            (Activity::SLEEP, "asleep"),
            (Activity::QUEUED, "for a core"),
        ],
    },
    Group { title: "I/O", parts: &[(Activity::IO, "")] },
    Group { title: "Memory", parts: &[(Activity::MEMORY, "")] },
    Group { title: UNKNOWN, parts: &[(Activity::UNKNOWN, "")] },
];

impl Group {
    fn percent_of(&self, all: &Activities) -> f64 {
        percent(self.parts.iter().map(|&(activity, _)| all[activity]).sum(), all.total())
    }

    /// As in `30% asleep, 2% for a core`.
    fn breakdown(&self, all: &Activities) -> String {
        let parts = self.parts.iter().map(|&(activity, words)| (percent(all[activity], all.total()), words));
        let notable = parts.filter(|&(part, words)| part >= LEAST_PERCENT && !words.is_empty());
        notable.map(|(part, words)| format!("{part:.0}% {words}")).collect::<Vec<_>>().join(", ")
    }

    /// As in `20% on rank 1 to 89% on rank 0`.
    fn spread(&self, ranks: &BTreeMap<Rank, Activities>) -> String {
        let shares = || ranks.iter().map(|(rank, all)| (self.percent_of(all), rank));
        let ends =
            shares().min_by(|a, b| a.0.total_cmp(&b.0)).zip(shares().max_by(|a, b| a.0.total_cmp(&b.0)));
        match ends {
            Some(((least, low), (most, high))) if most - least >= 1.0 => {
                format!("{least:.0}% on rank {low} to {most:.0}% on rank {high}")
            }
            Some((_, (most, _))) if most >= LEAST_PERCENT => "the same on all".to_owned(),
            _ => String::new(),
        }
    }
}

fn sum(workers: &[&Worker]) -> Activities {
    workers.iter().map(|worker| worker.activities).sum()
}

fn noun(profile: &Profile, worker: &Worker) -> &'static str {
    match profile.tracks.kind[worker.track()] {
        TrackKind::GPU_STREAM => "GPU",
        TrackKind::PROCESSOR => "processor",
        _ => "worker",
    }
}

pub fn write(profile: &Profile, verdict: &Verdict, page: &mut Page) {
    let threads = Vec::from_iter(verdict.threads.iter().filter(|thread| !thread.is_helper));
    let others = Vec::from_iter(&verdict.other_workers);
    let workers = if others.is_empty() { &threads } else { &others };
    let all = sum(workers);
    if all.total() <= 0.0 {
        return;
    }
    let mut ranks: BTreeMap<Rank, Activities> = BTreeMap::new();
    for worker in workers.iter().filter(|worker| worker.activities.total() > 0.0) {
        let rank = profile.tracks.rank[worker.track()].get();
        rank.into_iter().for_each(|rank| *ranks.entry(rank).or_default() += worker.activities);
    }
    let (slots, noun) = (by_slot(workers).len(), noun(profile, workers[0]));
    let whose = match (workers.len(), slots) {
        (1, _) => String::new(),
        (count, slots) if count == slots => format!(", summed over {}", counted(count as u64, noun)),
        (count, slots) => format!(", summed over {}, {slots} at a time", counted(count as u64, noun)),
    };
    page.heading(&format!("Where the time went: {}{whose}", duration(all.total() as Nanos)));

    page.keep_whole();

    let shown =
        GROUPS.iter().filter(|group| group.title != UNKNOWN || group.percent_of(&all) >= LEAST_PERCENT);
    let cells =
        |group: &Group| (group.title.to_owned(), share(group.percent_of(&all)), group.breakdown(&all));
    if ranks.len() > 1 {
        let row = |group| {
            let (title, part, breakdown) = cells(group);
            [title, part, Group::spread(group, &ranks), breakdown]
        };
        page.table(["<", "share", "<over the ranks", "<"], shown.map(row));
    } else {
        page.table(["<", "share", "<"], shown.map(|group| cells(group).into()));
    }

    let on_host = sum(&threads);
    if !others.is_empty() && on_host.total() > 0.0 && noun == "GPU" {
        let parts = on_host.iter().map(|(activity, time)| (activity.name(), percent(time, on_host.total())));
        let parts =
            parts.filter(|&(_, part)| part >= LEAST_PERCENT).map(|(name, part)| format!("{name} {part:.0}%"));
        page.line(&format!("The host's threads: {}.", parts.collect::<Vec<_>>().join(", ")));
    }
}
