//! One rank or thread had more to do than the others. The cost is its useful time above the mean.

use foldhash::HashMap;

use super::serial_phase;
use crate::balance::{Balance, Participant, taking_part};
use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::run::{Run, format_time, short_name};
use crate::ledger::{Evidence, Site, TimeUse, Worker};

/// An imbalance of this share shows even in a short run, if it is worth a handful of samples.
const STARK_SHARE: f64 = 0.25;
const LEAST_STARK_COST: f64 = 4e7;

pub const RANK_ADVICE: &str =
    "Divide the data so that each rank gets the same work, and not only the same number of items.";
const WORKER_ADVICE: &str = "Give each thread the same amount of work, or hand it out in smaller pieces as threads become \
    free.";
const WORKER_FITTED: Fitted = &[
    (
        Setting::Tasks,
        "Cut the largest tasks into smaller ones, or map them so that each processor or device gets the \
        same amount of work.",
    ),
    (
        Setting::Python,
        "Hand the work out in smaller pieces as workers become free, with imap_unordered or as_completed \
        and a small chunksize, and start the largest pieces first.",
    ),
    (
        Setting::OpenMp,
        "Hand the loop's iterations out as threads become free, with schedule(dynamic) or \
        schedule(guided).",
    ),
    (
        Setting::Processes,
        "Start the longest processes first, or split the longest into several, so that all cores finish \
        together.",
    ),
];

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(balance) = Balance::of(&run.ledger) else { return Vec::new() };
    let heaviest = balance.heaviest();
    if heaviest.rank.is_none() {
        return within_rank(run, &run.ledger.main_workers()).into_iter().collect();
    }
    let between_ranks = if run.mpi_between_ranks().is_some() { None } else { finding(run, &balance) };
    let within_heaviest = within_rank(run, &heaviest.workers);
    between_ranks.into_iter().chain(within_heaviest).collect()
}

/// Compares those workers of one rank that were alive together, and leaves out the rank's serial phase.
fn within_rank(run: &Run, workers: &[&Worker]) -> Option<Finding> {
    let mut workers: Vec<Worker> = workers.iter().copied().cloned().collect();
    let serial = serial_phase::serial(run);
    for worker in &mut workers {
        let serial_time = match &serial {
            Some(serial) if serial.thread.is_none_or(|thread| thread == worker.track()) => serial.time,
            _ => 0.0,
        };
        worker.times[TimeUse::Work] = (worker.useful() - serial_time).max(0.0);
    }
    let mut team = taking_part(&run.ledger, workers.iter().filter(|worker| worker.useful() > 0.0).collect());
    let busiest = *team.iter().max_by(|a, b| a.useful().total_cmp(&b.useful()))?;
    team.retain(|Worker { lifetime, .. }| {
        let overlap = lifetime.end.min(busiest.lifetime.end) - lifetime.start.max(busiest.lifetime.start);
        overlap >= (lifetime.end - lifetime.start) / 2
    });
    let mut finding = finding(run, &Balance::of_workers(&team)?)?;
    // With more threads than cores, a light one hands its core to another.
    if run.ledger.is_of_threads()
        && let Some(cores) = &run.cores
    {
        finding.cost = finding.cost.min(cores.unused());
    }
    finding.cost -= run.explained_by(&["gil", "spinning-threads", "slow-stage"]);
    Some(finding)
}

/// The time per name of some participants' workers.
fn sites<'a>(run: &Run, participants: impl Iterator<Item = &'a Participant<'a>>) -> HashMap<String, Site> {
    let mut by_name: HashMap<String, Site> = HashMap::default();
    let workers = participants.flat_map(|participant| &participant.workers);
    for site in workers.flat_map(|worker| run.ledger.sites(worker, TimeUse::Work)) {
        by_name.entry(site.name.clone()).and_modify(|known| known.time += site.time).or_insert(site);
    }
    by_name
}

fn finding(run: &Run, balance: &Balance) -> Option<Finding> {
    let heaviest = balance.heaviest();
    let count = balance.participants.len();
    let cost = heaviest.useful - balance.mean();
    let is_stark =
        run.ledger.evidence == Evidence::Samples && cost >= LEAST_STARK_COST.max(STARK_SHARE * run.length());
    if !run.matters(cost) && !is_stark {
        return None;
    }
    let worker = heaviest.workers.iter().max_by(|a, b| a.useful().total_cmp(&b.useful()))?;
    let others =
        sites(run, balance.participants.iter().filter(|participant| !std::ptr::eq(*participant, heaviest)));
    let mean_of_others =
        |site: &Site| others.get(&site.name).map_or(0.0, |other| other.time / (count - 1) as f64);
    let own = sites(run, [heaviest].into_iter());
    let excess = |site: &Site| site.time - mean_of_others(site);
    let site = own.values().max_by(|a, b| excess(a).total_cmp(&excess(b)).then_with(|| b.name.cmp(&a.name)));

    // Spans do not say whether a thread ran, so only threads that do the same thing are compared.
    let is_only_spans = run.ledger.evidence == Evidence::Spans && run.ledger.is_of_threads();
    if heaviest.rank.is_none() && is_only_spans && site.is_none_or(|site| mean_of_others(site) == 0.0) {
        return None;
    }
    let (who, group, advice, fitted) = match (heaviest.rank, heaviest.workers.len()) {
        (Some(rank), _) => (format!("rank {rank}"), "ranks", RANK_ADVICE, Fitted::default()),
        (None, 1) => (run.title(worker), "workers", WORKER_ADVICE, WORKER_FITTED),
        (None, _) => {
            (run.title(worker) + " and those before and after it", "workers", WORKER_ADVICE, WORKER_FITTED)
        }
    };
    let mut message = format!(
        "The work is uneven: {who} did {} of it, against a mean of {} over {count} {group}.",
        format_time(heaviest.useful),
        format_time(balance.mean())
    );
    if let Some(site) = site {
        message += &format!(
            " It differs most in {}: {}, against {} on the others.",
            site.context.map_or_else(|| short_name(&site.name), |(context, _)| run.function(context)),
            format_time(site.time),
            if mean_of_others(site) > 0.0 { format_time(mean_of_others(site)) } else { "none".to_owned() }
        );
    }
    // No start of a program makes its workers spend different times in the same function.
    let is_plain = is_stark && site.is_some_and(|site| mean_of_others(site) > 0.0);
    let finding = Finding::new("load-imbalance", cost, Place::at(worker.track(), site), message, advice);
    Some(Finding { is_plain, ..finding.fitted(fitted) })
}
