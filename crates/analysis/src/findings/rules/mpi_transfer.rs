//! Measured MPI calls took time apart from their waits: by their number, or by the size of their data.
//!
//! The cost is what an ideal network would gain, divided between the two as the calls' own time is.

use perfloom_model::Mechanism;

use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time};
use crate::mpi::MpiRun;
use crate::mpi::call_sites::{Site, Sums, over_ranks};
use crate::units::{bytes, counted};

/// Below this size, the time of a message hardly depends on its size.
const SMALL_BYTES: f64 = 8192.0;

/// Calls that take longer than this each are slow for another reason than their number.
const SHORT_CALL_NANOS: f64 = 100_000.0;

/// Fewer calls than this on each rank are not many, however short the run.
const LEAST_CALLS_PER_RANK: u64 = 100;

const SMALL_ADVICE: &str = "Send fewer and larger messages: pack what goes to one rank into one buffer, and combine \
    reductions into one call.";
const LARGE_ADVICE: &str = "Send less data, overlap it with work by non-blocking calls, and check that the fast \
    network is in use. Place ranks that exchange much on one node.";

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(MpiRun { graph, communication }) = run.mpi_between_ranks() else { return Vec::new() };
    // A transfer stands still while either of its two ranks waits for a core.
    let gain = (graph.duration - communication.ideal_network_length) as f64 - 2.0 * run.most_queued();
    let sites = over_ranks(&communication.sites);
    let all_transfer: f64 = sites.iter().map(|(_, sums)| sums.transfer as f64).sum();
    let is_small = |(_, sums): &(Site, Sums)| {
        sums.count >= LEAST_CALLS_PER_RANK * communication.rank_count as u64
            && per_call(sums, sums.handled_bytes() as f64) < SMALL_BYTES
            && per_call(sums, sums.transfer as f64) < SHORT_CALL_NANOS
    };
    let (small, large): (Vec<_>, Vec<_>) = sites.into_iter().partition(is_small);

    let finding = |rule, subject: &str, sites: &[(Site, Sums)], advice| {
        let (site, sums) =
            sites.iter().max_by_key(|(_, sums)| sums.transfer).filter(|_| all_transfer > 0.0)?;
        let transfer: f64 = sites.iter().map(|(_, sums)| sums.transfer as f64).sum();
        let cost = gain * transfer / all_transfer;
        let is_poll =
            run.profile.labels.mechanism[run.profile.spans.label[sums.first_span?]] == Mechanism::POLL;
        let size = match sums.handled_bytes() {
            total if total > 0 && !is_poll => format!(" of {}", bytes(per_call(sums, total as f64))),
            _ => String::new(),
        };
        let message = format!(
            "Apart from waits for other ranks, {subject} cost {}. The most went to {}: {}{size} over all ranks, \
             which took {} with their waits.",
            run.share(cost),
            run.call_site(site),
            counted(sums.count, "call"),
            format_time(sums.total as f64)
        );
        Some(Finding::new(rule, cost, Place::span(run.profile, sums.first_span?), message, advice))
    };
    let of_small = finding("small-messages", "the number of MPI calls", &small, SMALL_ADVICE);
    let of_large = finding("blocked-on-mpi", "moving data", &large, LARGE_ADVICE);
    of_small.into_iter().chain(of_large).collect()
}

fn per_call(sums: &Sums, total: f64) -> f64 {
    total / sums.count as f64
}
