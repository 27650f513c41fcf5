//! Ranks waited for each other in measured MPI calls, because their work differed or because they took turns.
//!
//! Replays tell the two apart. What equal work in each step would gain is imbalance. The waiting that is left with
//! equal work and an ideal network is serialization.

use perfloom_model::*;

use super::load_imbalance::RANK_ADVICE;
use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time};
use crate::graph::{Durations, WaitKind};
use crate::mpi::MpiRun;
use crate::mpi::call_sites::site_of;
use crate::mpi::steps;
use crate::mpi::wait_states::{Circumstances, grouped};
use crate::units::{counted, percent};

/// A rank that caused this share of the waiting for a function is named as the one that is slow.
const DOMINANT_PERCENT: f64 = 75.0;

/// A second function is named if it caused this share of the waiting.
const NOTABLE_PERCENT: f64 = 20.0;

const SERIALIZATION_ADVICE: &str = "Let the ranks work at the same time: send what the next rank needs before doing \
    the rest, pass work on in smaller pieces as a pipeline, or replace a chain of sends by a collective.";

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(MpiRun { graph, communication }) = run.mpi_between_ranks() else { return Vec::new() };
    // No replay can gain more than all waits together.
    let all_waits: f64 = communication.wait_states.iter().map(|state| state.waiting.time as f64).sum();
    if !run.matters(all_waits) {
        return Vec::new();
    }
    let Some(Blame { words, span }) = Blame::of(run) else { return Vec::new() };
    let place = Place::span(run.profile, span);

    let mut work = graph.measured_work();
    steps::balance(run.profile, graph, &mut work);
    let balanced = Durations { work: Some(&work), ..Durations::default() };
    let serial_loss = || {
        let ideal = Durations { has_ideal_network: true, ..Durations::default() };
        let as_measured = communication.ideal_network_length - graph.replay_without_waits(ideal);
        if !run.matters(as_measured as f64) {
            return 0;
        }
        let both = Durations { has_ideal_network: true, ..balanced };
        as_measured.min(graph.replay(both) - graph.replay_without_waits(both))
    };
    let (balanced_length, serial_loss) = rayon::join(|| graph.replay(balanced), serial_loss);

    let queued = run.most_queued();
    let gain = (graph.duration - balanced_length) as f64 - queued;
    let serial_loss = serial_loss as f64 - queued;
    let imbalance = format!(
        "With equal work on the {} in each step, the run would be {} shorter. {words}",
        counted(communication.rank_count as u64, "rank"),
        format_time(gain)
    );
    let serialization = format!(
        "The ranks take turns: with equal work and an ideal network, they would still wait for {}. {words}",
        run.share(serial_loss)
    );
    vec![
        Finding::new("load-imbalance", gain, place.clone(), imbalance, RANK_ADVICE),
        Finding::new("serialization", serial_loss, place, serialization, SERIALIZATION_ADVICE),
    ]
}

/// The function that caused the most waiting.
struct Blame {
    words: String,
    /// The call that waited longest for it.
    span: SpanId,
}

impl Blame {
    fn of(run: &Run) -> Option<Self> {
        let states = &run.ledger.mpi.as_ref()?.communication.wait_states;
        // The program is not to blame for the order in which its ranks were started.
        let counts = |wait: &Circumstances| !matches!(wait.kind, WaitKind::Init | WaitKind::Unfinished);
        let functions = grouped(states, |wait| counts(wait).then_some(wait.cause_function));
        let function = functions.first()?;
        let is_its = |wait: &Circumstances| counts(wait) && wait.cause_function == function.key;
        let ranks = grouped(states, |wait| is_its(wait).then_some(wait.cause_rank));
        let calls = grouped(states, |wait| is_its(wait).then_some(wait.call));

        let all: f64 = functions.iter().map(|group| group.waiting.time as f64).sum();
        let name = |name: StrId| run.function_named(name);
        let mut words = format!(
            "{:.0}% of the waiting goes back to {}",
            percent(function.waiting.time as f64, all),
            if function.key == StrId::EMPTY {
                "the code between the calls".to_owned()
            } else {
                name(function.key)
            }
        );
        let slowest = ranks[0].key.get().unwrap_or_default();
        let slowest_share = percent(ranks[0].waiting.time as f64, function.waiting.time as f64);
        words += &if slowest_share >= DOMINANT_PERCENT {
            format!(" on rank {slowest}.")
        } else {
            let ranks = counted(ranks.len() as u64, "rank");
            format!(" on {ranks}, of which rank {slowest} caused the most, {slowest_share:.0}%.")
        };
        if let Some(next) = functions.get(1).filter(|next| next.key != StrId::EMPTY) {
            let share = percent(next.waiting.time as f64, all);
            if share >= NOTABLE_PERCENT {
                words += &format!(" Another {share:.0}% goes back to {}.", name(next.key));
            }
        }
        let call = run.call_site(&site_of(run.profile, calls[0].waiting.longest_span));
        words += &format!(" The ranks wait mostly in {call}.");
        Some(Self { words, span: function.waiting.longest_span })
    }
}
