//! One rank or thread had more to do than the others. The cost is its useful time above the mean.

use foldhash::HashMap;

use super::serial_phase;
use crate::findings::run::{Run, lasting, short};
use crate::findings::{Finding, Place};
use crate::work::{Activity, Balance, Party, Site, Worker, working};

const RANK_ADVICE: &str =
    "Divide the data so that each rank gets the same work, and not only the same number of items.";
const THREAD_ADVICE: &str = "Hand the work out in smaller pieces as workers become free, as OpenMP does with \
    schedule(dynamic).";

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(balance) = Balance::of(&run.work) else { return Vec::new() };
    match balance.heaviest().rank {
        Some(_) => [finding(run, &balance), within(run, balance.heaviest().workers.clone())],
        None => [None, within(run, run.work.engines().iter().collect())],
    }
    .into_iter()
    .flatten()
    .collect()
}

/// Among the workers of one rank that were there together, leaving out its serial phase.
fn within(run: &Run, workers: Vec<&Worker>) -> Option<Finding> {
    let mut workers: Vec<Worker> = workers.into_iter().cloned().collect();
    let serial = serial_phase::serial(run);
    for worker in &mut workers {
        let alone =
            serial.as_ref().filter(|serial| serial.thread.is_none_or(|thread| thread == worker.track()));
        worker.times[Activity::Work] = (worker.useful() - alone.map_or(0.0, |serial| serial.time)).max(0.0);
    }
    let mut team = working(&workers);
    let (start, end) = team.iter().max_by(|a, b| a.useful().total_cmp(&b.useful()))?.life;
    team.retain(|worker| {
        worker.life.1.min(end) - worker.life.0.max(start) >= (worker.life.1 - worker.life.0) / 2
    });
    let mut finding = finding(run, &Balance::of_workers(team)?)?;
    // With more threads than cores, a light one hands its core to another.
    if let Some(cores) =
        run.cores.as_ref().filter(|_| run.work.processors.is_empty() && run.work.devices.is_empty())
    {
        finding.cost = finding.cost.min(cores.unused());
    }
    Some(finding)
}

/// The time per name of some parties' workers.
fn sites<'a>(run: &Run, parties: impl Iterator<Item = &'a Party<'a>>) -> HashMap<String, Site> {
    let mut by_name: HashMap<String, Site> = HashMap::default();
    for site in
        parties.flat_map(|party| &party.workers).flat_map(|worker| run.work.sites(worker, Activity::Work))
    {
        by_name.entry(site.name.clone()).and_modify(|known| known.time += site.time).or_insert(site);
    }
    by_name
}

fn finding(run: &Run, balance: &Balance) -> Option<Finding> {
    let (heaviest, count) = (balance.heaviest(), balance.parties.len());
    let cost = Some(heaviest.useful - balance.mean()).filter(|&cost| run.matters(cost))?;
    let worker = heaviest.workers.iter().max_by(|a, b| a.useful().total_cmp(&b.useful()))?;
    let others = sites(run, balance.parties.iter().filter(|party| !std::ptr::eq(*party, heaviest)));
    let elsewhere = |site: &Site| others.get(&site.name).map_or(0.0, |other| other.time / (count - 1) as f64);
    let own = sites(run, [heaviest].into_iter());
    let excess = |site: &Site| site.time - elsewhere(site);
    let site = own.values().max_by(|a, b| excess(a).total_cmp(&excess(b)).then_with(|| b.name.cmp(&a.name)));

    // Spans do not say whether a thread ran. Only those that do the same thing are compared.
    let is_only_spans = !run.work.is_measured && std::ptr::eq(run.work.engines(), &run.work.threads[..]);
    if heaviest.rank.is_none() && is_only_spans && site.is_none_or(|site| elsewhere(site) == 0.0) {
        return None;
    }
    let (who, group, advice) = match heaviest.rank {
        Some(rank) => (format!("rank {rank}"), "ranks", RANK_ADVICE),
        None => (run.title(worker), "workers", THREAD_ADVICE),
    };
    let mut message = format!(
        "The load balance is {:.2}: {who} did {} of useful work, against a mean of {} over {count} {group}.",
        balance.load_balance(),
        lasting(heaviest.useful),
        lasting(balance.mean())
    );
    if let Some(site) = site {
        message += &format!(
            " It differs most in {}: {}, against {} on the others.",
            site.context.map_or_else(|| short(&site.name), |(context, _)| run.function(context)),
            lasting(site.time),
            if elsewhere(site) > 0.0 { lasting(elsewhere(site)) } else { "none".to_owned() }
        );
    }
    Some(Finding::new("load-imbalance", cost, Place::at(worker.track(), site), message, advice))
}
