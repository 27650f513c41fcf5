//! The sections on messages, copies and memories.

use std::cmp::Reverse;

use perfloom_model::{Clock, ClockMethod, Nanos, Profile};

use super::page::{Page, share};
use crate::messages::{self, Pair};
use crate::units::{bytes, count, counted, duration, percent};
use crate::{Options, clocks, copies, graph, memories};

const TOP: usize = 4;

pub fn messages(profile: &Profile, options: &Options, page: &mut Page) {
    let pairs = messages::pairs(profile, options);
    let sum = |count: fn(&Pair) -> u64| pairs.iter().map(count).sum::<u64>();
    let (all, slow, skewed) =
        (sum(|pair| pair.count), sum(|pair| pair.latencies.slow), sum(|pair| pair.skewed));
    if all == 0 {
        return;
    }
    page.heading(&format!("Messages between ranks: {}", count(all)));
    let timed = pairs.iter().filter(|pair| pair.mean_latency().is_some());
    if graph::has_mpi_calls(profile) {
        // The time of an MPI message is in the section on waits, apart from that of its late receiver.
        let moved = pairs.iter().filter_map(|pair| pair.bytes).fold(0, u64::saturating_add);
        let kept = if profile.call_gaps.is_empty() { "" } else { ", in the stretches that were kept" };
        page.line(&format!("They carried {}{kept}.", bytes(moved as f64)));
    } else if let Some(worst) = timed.max_by_key(|pair| pair.latencies.longest) {
        page.line(&format!(
            "{} ({}) took {} or more; the longest took {}, from rank {} to rank {}.",
            count(slow),
            share(percent(slow as f64, all as f64)),
            duration(options.slow_message),
            duration(worst.latencies.longest),
            worst.from.get().unwrap_or_default(),
            worst.to
        ));
    }
    let clocks: Vec<Clock> = clocks::shown(profile).into_iter().map(|(clock, _)| clock).collect();
    let is_one_clock = skewed == 0 && clocks.iter().all(|clock| clock.error == 0);
    if !is_one_clock && clocks.iter().any(|clock| clock.method != ClockMethod::AS_LOGGED) {
        let moved: Nanos = clocks.iter().map(|clock| clock.offset.abs()).max().unwrap_or(0);
        page.line(&format!(
            "The ranks' clocks were aligned, by up to {}: {} arrived before being sent, and now {} do.",
            duration(moved),
            count(skewed),
            count(sum(|pair| pair.impossible))
        ));
        if let Some(error) =
            clocks.iter().try_fold(0, |most, clock| (clock.error >= 0).then(|| clock.error.max(most)))
        {
            page.line(&format!("Each is now within {} of the first rank's.", duration(error)));
        }
    } else if skewed > 0 {
        page.line(&format!(
            "{} arrive before they are sent: times on different ranks do not compare.",
            count(skewed)
        ));
    }
}

pub fn copies(profile: &Profile, page: &mut Page) {
    let channels = copies::channels(profile);
    if channels.is_empty() {
        return;
    }
    let moved = bytes(channels.iter().map(|channel| channel.bytes as f64).sum());
    let transfers = counted(channels.iter().map(|channel| channel.count).sum(), "transfer");
    page.heading(&format!("Copies and fills: {moved} in {transfers}"));
    let rows = channels.iter().take(TOP).map(|channel| {
        [
            bytes(channel.bytes as f64),
            count(channel.count),
            duration(channel.busy),
            channel.bytes_per_second().map(|rate| bytes(rate) + "/s").unwrap_or_default(),
            profile.track_name(channel.track).to_owned(),
        ]
    });
    page.table(["bytes", "count", "busy", "bandwidth", "<channel"], rows);
    page.rest(channels.len(), TOP, "copies");
}

pub fn memories(profile: &Profile, page: &mut Page) {
    let mut memories = memories::memories(profile);
    if memories.is_empty() {
        return;
    }
    memories.sort_by_key(|memory| Reverse(memory.peak_bytes));
    page.heading("Memories");
    let rows = memories.iter().take(TOP).map(|memory| {
        [
            bytes(memory.peak_bytes as f64),
            memory.peak_percent().map(share).unwrap_or_default(),
            memory.peak_time.map(duration).unwrap_or_default(),
            count(memory.instances),
            profile.track_name(memory.track).to_owned(),
        ]
    });
    page.table(["peak", "of capacity", "at", "instances", "<memory"], rows);
    page.rest(memories.len(), TOP, "memories");
}
