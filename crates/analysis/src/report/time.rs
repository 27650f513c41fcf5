//! The sections that say where the time went.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use perfloom_model::*;

use super::page::{Page, Priority, TOP, share};
use crate::bottleneck::Bottleneck;
use crate::critical_path::{State, Step};
use crate::names;
use crate::units::{count, counted, duration, fitted_name, percent};
use crate::utilization::{self, Usage};

fn title(profile: &Profile, label: LabelId) -> String {
    match (&profile.strings[profile.labels.name[label]], &profile.strings[profile.labels.variant[label]]) {
        (name, "") => name.to_owned(),
        (name, variant) => format!("{name} [{variant}]"),
    }
}

fn category(profile: &Profile, label: LabelId) -> &str {
    &profile.strings[profile.labels.category[label]]
}

/// The sums of `times` per key, largest first.
fn ranked<K: Ord>(times: impl Iterator<Item = (K, Nanos)>) -> Vec<(K, Nanos)> {
    let mut sums: BTreeMap<K, Nanos> = BTreeMap::new();
    for (key, time) in times {
        let sum = sums.entry(key).or_default();
        *sum = sum.saturating_add(time);
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|&(_, time)| Reverse(time));
    sums
}

pub fn by_name(profile: &Profile, page: &mut Page) {
    let mut groups = names::totals(profile);
    groups.retain(|group| {
        !matches!(profile.labels.role[group.label], Role::BYSTANDER | Role::ALLOCATION | Role::TRANSFER)
    });
    if groups.is_empty() {
        return;
    }
    let all: f64 = groups.iter().map(|group| group.self_time as f64).sum();
    page.heading(&format!("Spans by name: {} of running time, summed over tracks", duration(all as Nanos)));
    // The section on MPI has said most of this already.
    if groups.iter().all(|group| profile.labels.role[group.label] == Role::MPI_CALL) {
        page.set_priority(Priority::Low);
    }
    let categories = ranked(groups.iter().map(|group| (category(profile, group.label), group.self_time)));
    if categories.len() > 1 {
        let shares = categories
            .iter()
            .take(TOP)
            .map(|(name, time)| format!("{name} {}", share(percent(*time as f64, all))));
        page.line(&shares.collect::<Vec<_>>().join(", "));
    }
    let rows = groups.iter().take(TOP).map(|group| {
        [
            duration(group.self_time),
            share(percent(group.self_time as f64, all)),
            duration(group.total),
            count(group.count),
            category(profile, group.label).to_owned(),
            title(profile, group.label),
        ]
    });
    page.table(["self", "share", "total", "count", "<category", "<name"], rows);
    page.rest(groups.len(), TOP, "names");
}

pub fn utilization(profile: &Profile, page: &mut Page) {
    let mut usage = utilization::usage(profile);
    // A thread inside a span may well be asleep; the fill factor says how busy threads were.
    usage.retain(|usage| !matches!(usage.kind, TrackKind::MEMORY | TrackKind::THREAD));
    if usage.is_empty() {
        return;
    }
    page.heading("Utilization");
    let rows = usage.chunk_by(|a, b| (a.group, a.kind) == (b.group, b.kind)).map(|group| {
        let (all, mut ranks) = (&group[0], group[1..].iter().collect::<Vec<&Usage>>());
        ranks.sort_by(|a, b| a.percent().total_cmp(&b.percent()));
        let on_rank =
            |usage: &Usage| format!("{} on rank {}", share(usage.percent()), usage.rank.unwrap_or_default());
        let spread = match ranks[..] {
            [least, .., most] => format!("from {} to {}", on_rank(least), on_rank(most)),
            [only] => format!("only rank {}", only.rank.unwrap_or_default()),
            [] => String::new(),
        };
        let tracks = if all.kind == TrackKind::CHANNEL { String::new() } else { count(all.tracks) };
        [share(all.percent()), tracks, profile.strings[all.group].to_owned(), spread]
    });
    page.table(["busy", "tracks", "<group", "<"], rows);
}

/// A step of the critical path, with the label that it is charged to.
struct ChargedStep {
    label: LabelId,
    state: State,
    time: Nanos,
}

pub fn critical_path(profile: &Profile, steps: &[Step], page: &mut Page) {
    if let Some(reason) = &profile.frame.no_causes {
        page.heading("Critical path");
        return page.line(&format!("Not available, because {reason}."));
    }
    let Some(length) = steps.last().map(|step| step.end) else { return };
    let timed = |time: Nanos| (duration(time), share(percent(time as f64, length as f64)));
    page.heading(&format!("Critical path: {} in {}", duration(length), counted(steps.len() as u64, "step")));
    let states = ranked(steps.iter().map(|step| (step.state, step.end - step.start)));
    let rows = states.into_iter().filter(|&(_, time)| time > 0).map(|(state, time)| {
        let (time, share) = timed(time);
        [time, share, state.name().to_owned(), state.meaning().to_owned()]
    });
    page.table(["time", "share", "<state", "<"], rows);

    page.heading("Critical path by name");
    let mut first_labels = foldhash::HashMap::default();
    let charge = |step: &Step| {
        let label = profile.spans.label[step.span?];
        let Label { name, variant, category, .. } = profile.labels.get(label);
        // Labels that read alike count as the first of them.
        let label = *first_labels.entry((name, variant, category)).or_insert(label);
        Some(ChargedStep { label, state: step.state, time: step.end - step.start })
    };
    let charged: Vec<ChargedStep> =
        steps.iter().filter(|step| step.state != State::Shutdown).filter_map(charge).collect();
    let names = ranked(charged.iter().map(|step| (step.label, step.time)));
    let rows = names.iter().take(TOP).map(|&(label, total)| {
        let of_label = charged.iter().filter(|step| step.label == label);
        let (main_state, time_in_state) = ranked(of_label.map(|step| (step.state, step.time)))[0];
        let (time, part) = timed(total);
        let mostly = format!("{} {:.0}%", main_state.name(), percent(time_in_state as f64, total as f64));
        [time, part, mostly, title(profile, label)]
    });
    page.table(["time", "share", "<mostly", "<name"], rows);
    page.rest(names.len(), TOP, "critical-path");
    if let Some((name, Bottleneck { gain, .. })) = Bottleneck::longest_name(profile, steps) {
        let name = fitted_name(&profile.strings[name], 60);
        page.line(&format!("If {name} took no time, the run would be at most {} shorter.", duration(gain)));
    }
}
