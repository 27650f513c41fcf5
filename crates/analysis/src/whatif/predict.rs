//! From the changes that a user asks about to the length of the run after each.

use arrow_array::RecordBatch;
use perfloom_model::*;
use rayon::prelude::*;

use super::speedup::{self, Speedup};
use crate::graph::{self, Durations, Graph};
use crate::ledger::{Ledger, TimeUse, Worker, working};
use crate::mpi::steps;
use crate::table::Table;
use crate::units::{duration, fitted, percent};

const SCENARIO_WIDTH: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub speedups: Vec<Speedup>,
    /// Whether every rank or worker does the mean of their work.
    pub balance: bool,
    /// Whether data moves between ranks in no time.
    pub ideal_network: bool,
}

impl Changes {
    fn one_by_one(&self) -> Vec<Self> {
        let of_speedup = |speedup: &Speedup| Self { speedups: vec![speedup.clone()], ..Self::default() };
        let balance = self.balance.then(|| Self { balance: true, ..Self::default() });
        let ideal_network = self.ideal_network.then(|| Self { ideal_network: true, ..Self::default() });
        self.speedups.iter().map(of_speedup).chain(balance).chain(ideal_network).collect()
    }

    fn name(&self) -> String {
        let mut words: Vec<String> =
            self.speedups.iter().map(|speedup| format!("speedup {speedup}")).collect();
        words.extend(self.balance.then(|| "balance".to_owned()));
        words.extend(self.ideal_network.then(|| "ideal-network".to_owned()));
        words.join(" + ")
    }
}

#[derive(Debug)]
pub struct Prediction {
    pub scenario: String,
    pub measured: Nanos,
    pub predicted: Nanos,
}

/// A prediction for each change alone, and if there are several, one for all together.
/// The error says what the profile lacks for them.
pub fn predict(profile: &Profile, changes: &Changes) -> Result<Vec<Prediction>, String> {
    if !graph::has_causes(profile) {
        return Err(match &profile.frame.no_causes {
            Some(reason) => format!("this run cannot be replayed, because {reason}"),
            None => "this run cannot be replayed, because the input does not say what waited for what; recordings \
                     and OTF2 traces of MPI ranks, Legion logs and GPU traces do"
                .to_owned(),
        });
    }
    if let Some(Speedup { function, .. }) = changes.speedups.iter().find(|speedup| !speedup.is_in(profile)) {
        return Err(format!(
            "no span or function is named {function}; `perfloom table names` and `perfloom table functions` list them"
        ));
    }
    let mut scenarios = changes.one_by_one();
    if scenarios.len() > 1 {
        scenarios.push(changes.clone());
    }
    let graph = Graph::of(profile);
    let prediction = |changes: &Changes| Prediction {
        scenario: changes.name(),
        measured: graph.duration,
        predicted: length_after(profile, &graph, changes),
    };
    Ok(scenarios.iter().map(prediction).collect())
}

fn length_after(profile: &Profile, graph: &Graph, changes: &Changes) -> Nanos {
    let replay = |scales: &[f64], balances_steps: bool| {
        let mut work = graph.measured_work();
        let mut after_wait: Vec<Nanos> =
            (0..graph.stops.len()).into_par_iter().map(|stop| graph.time_after_wait(stop)).collect();
        speedup::scale_spans(profile, graph, scales, &mut work, &mut after_wait);
        speedup::scale_samples(profile, graph, &changes.speedups, &mut work);
        if balances_steps {
            steps::balance(profile, graph, &mut work);
        }
        let has_ideal_network = changes.ideal_network;
        graph.replay(Durations { work: Some(&work), after_wait: Some(&after_wait), has_ideal_network })
    };
    let mut scales = speedup::span_scales(profile, &changes.speedups);
    if changes.ideal_network {
        remove_network_spans(profile, &mut scales);
    }
    let unbalanced = replay(&scales, false);
    if !changes.balance {
        return unbalanced;
    }
    let balances_steps = graph::has_mpi_calls(profile);
    if !balances_steps {
        balance_workers(profile, &mut scales);
    }
    // The measured division of work remains a choice where an equal one would be slower.
    replay(&scales, balances_steps).min(unbalanced)
}

/// Takes away the time of copies between ranks, and of spans such as NCCL's kernels. The graph knows MPI's calls.
fn remove_network_spans(profile: &Profile, scales: &mut [f64]) {
    for track in profile.tracks.ids() {
        let Track { rank, peer, .. } = profile.tracks.get(track);
        let is_between_ranks = peer.get().is_some() && peer != rank;
        for span in profile.spans_of(track) {
            let Label { role, activity, .. } = profile.labels.get(profile.spans.label[span]);
            if is_between_ranks || (activity == Activity::MPI_TRANSFER && role != Role::MPI_CALL) {
                scales[span.index()] = 0.0;
            }
        }
    }
}

/// Tasks and kernels have no steps in common, so each worker gets the mean of the whole run's useful time.
fn balance_workers(profile: &Profile, scales: &mut [f64]) {
    let ledger = Ledger::of(profile);
    let workers = working(ledger.main_workers());
    let mean = workers.iter().copied().map(Worker::useful).sum::<f64>() / workers.len() as f64;
    for worker in workers {
        for span in worker.tracks.iter().flat_map(|&track| profile.spans_of(track)) {
            if ledger.labels.time_use(profile, span) == Some(TimeUse::Work) {
                scales[span.index()] *= mean / worker.useful();
            }
        }
    }
}

pub fn table(predictions: &[Prediction]) -> RecordBatch {
    Table::of(predictions)
        .text("scenario", |prediction| &prediction.scenario)
        .int("duration_ns", |prediction| prediction.measured)
        .int("predicted_ns", |prediction| prediction.predicted)
        .finish()
}

/// A line for each prediction, for people to read.
pub fn text(predictions: &[Prediction]) -> String {
    let line = |Prediction { scenario, measured, predicted }: &Prediction| {
        let change = percent((predicted - measured).abs() as f64, *measured as f64);
        let direction = if predicted > measured { "longer" } else { "shorter" };
        let (scenario, predicted, measured) =
            (fitted(scenario, SCENARIO_WIDTH), duration(*predicted), duration(*measured));
        format!("{scenario}: {predicted} instead of {measured}, {change:.1}% {direction}\n")
    };
    predictions.iter().map(line).collect()
}
