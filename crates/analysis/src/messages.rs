//! Latency and clock skew between ranks, by the times that the input states.
//!
//! Those are the times before any correction, so that skew shows. Only `impossible` uses placed times.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::*;
use perfloom_team::Team;
use serde::{Deserialize, Serialize};

use crate::table::Table;
use crate::units::{counted, percent};
use crate::{Options, graph};

/// The messages from one rank to another.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pair {
    pub from: Maybe<Rank>,
    pub to: Rank,
    pub count: u64,
    /// `None` if the size of no message is known.
    pub bytes: Option<u64>,
    /// The messages that were logged as arriving before they were sent, and by how much in all.
    pub skewed: u64,
    total_skew: i128,
    squared_skew_deviations: f64,
    /// The messages that still arrive before they were sent on the shared clock.
    pub impossible: u64,
    pub latencies: Latencies,
}

/// Of the messages that have a latency, once the mean skew is allowed for.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Latencies {
    count: u64,
    total: i128,
    pub longest: Nanos,
    pub slow: u64,
}

impl Latencies {
    fn add(&mut self, latency: Nanos, options: &Options) {
        if latency >= 0 {
            self.count += 1;
            self.total += i128::from(latency);
            self.longest = self.longest.max(latency);
            self.slow += u64::from(latency >= options.slow_message);
        }
    }
}

impl Pair {
    fn mean_skew(&self) -> Option<f64> {
        (self.skewed > 0).then(|| self.total_skew as f64 / self.skewed as f64)
    }

    fn skew_deviation(&self) -> Option<f64> {
        (self.skewed > 0).then(|| (self.squared_skew_deviations / self.skewed as f64).sqrt())
    }

    pub fn mean_latency(&self) -> Option<f64> {
        let Latencies { count, total, .. } = self.latencies;
        (count > 0).then(|| total as f64 / count as f64)
    }
}

/// Sorted by sender, then receiver. Messages of unknown senders come last.
pub fn pairs(profile: &Profile, options: &Options) -> Vec<Pair> {
    let Profile { messages, clocks, .. } = profile;
    let mut by_clocks: HashMap<(Maybe<ClockId>, ClockId), Pair> = HashMap::default();
    for message in messages.rows() {
        let (sent, received) = (profile.sent(&message), profile.received(&message));
        let pair = by_clocks.entry((message.sender, received.clock)).or_default();
        // This is how long before it was sent the message seems to have arrived. It is negative for most.
        let lead = profile.stated_duration(received, sent);
        pair.count += 1;
        pair.skewed += u64::from(lead > 0);
        pair.total_skew += i128::from(lead.max(0));
        if let Some(bytes) = message.bytes.get() {
            pair.bytes = Some(pair.bytes.unwrap_or(0).saturating_add(bytes));
        }
        if message.sender.get().is_some() {
            pair.impossible += u64::from(profile.place_unclamped(sent) > profile.place_unclamped(received));
            pair.latencies.add(-lead, options);
        }
    }

    // The latencies of a skewed pair allow for its mean skew, which takes a second pass.
    let mut skewed: HashMap<_, _> = by_clocks.iter_mut().filter(|(_, pair)| pair.skewed > 0).collect();
    skewed.values_mut().for_each(|pair| pair.latencies = Latencies::default());
    for message in messages.rows().take(if skewed.is_empty() { 0 } else { usize::MAX }) {
        let received = profile.received(&message);
        let Some(pair) = skewed.get_mut(&(message.sender, received.clock)) else { continue };
        let lead = profile.stated_duration(received, profile.sent(&message));
        let mean_skew = pair.mean_skew().unwrap_or(0.0);
        if lead > 0 {
            pair.squared_skew_deviations += (lead as f64 - mean_skew).powi(2);
        }
        if message.sender.get().is_some() {
            pair.latencies.add((mean_skew as Nanos).saturating_sub(lead), options);
        }
    }
    let named = by_clocks.into_iter().map(|((sender, receiver), pair)| {
        let (from, to) = (sender.get().map(|sender| clocks.rank[sender]).into(), clocks.rank[receiver]);
        ((from, to, sender, receiver), Pair { from, to, ..pair })
    });
    named.collect::<BTreeMap<_, _>>().into_values().collect()
}

pub fn table(profile: &Profile, options: &Options) -> RecordBatch {
    let known = |pair: &Pair, count: u64| pair.from.get().map(|_| count);
    Table::of(&pairs(profile, options))
        .int("from_rank", |pair| pair.from)
        .id("to_rank", |pair| pair.to)
        .int("count", |pair| pair.count)
        .float("mean_latency_ns", Pair::mean_latency)
        .int("max_latency_ns", |pair| (pair.latencies.count > 0).then_some(pair.latencies.longest))
        .int("slow", |pair| known(pair, pair.latencies.slow))
        .int("skewed", |pair| pair.skewed)
        .float("mean_skew_ns", Pair::mean_skew)
        .float("stddev_skew_ns", Pair::skew_deviation)
        .int("skewed_after_alignment", |pair| known(pair, pair.impossible))
        .int("bytes", |pair| pair.bytes)
        .finish()
}

/// A large run has millions of pairs; the table has them all.
const PAIRS_LISTED: usize = 12;

/// The warnings about skewed clocks and slow messages, where they are due. The first rank of `team` gets them.
pub fn warnings(profile: &Profile, options: &Options, team: &Team) -> Vec<String> {
    // All messages of a pair lie in their receiver's part.
    let mut pairs =
        team.reduce(pairs(profile, options), |earlier, later| [earlier, later].concat()).unwrap_or_default();
    pairs.sort_by_key(|pair| (pair.from, pair.to));
    let sum = |count: fn(&Pair) -> u64| pairs.iter().map(count).sum::<u64>();
    let (all, skewed, slow) =
        (sum(|pair| pair.count), sum(|pair| pair.skewed), sum(|pair| pair.latencies.slow));
    let is_mpi_run = team.any(graph::has_mpi_calls(profile));
    let mut warnings = Vec::new();
    if skewed > 0 {
        let mean_us = pairs.iter().map(|pair| pair.total_skew as f64).sum::<f64>() / skewed as f64 / 1e3;
        let mut text = format!(
            "clock skew: {skewed} of {all} messages were logged as arriving before they were sent, by {mean_us:.2} us on average"
        );
        if profile.clocks.method.iter().any(|&method| method != ClockMethod::AS_LOGGED) {
            text += &format!("; still so on the shared clock: {}", sum(|pair| pair.impossible));
        }
        warnings.push(text + &skewed_pairs(&pairs));
    }
    let slow_percent = percent(slow as f64, all as f64);
    // An MPI message also waits for its receiver, so its latency says nothing of the network.
    if slow > 0 && !is_mpi_run && slow_percent >= options.slow_message_percent {
        let longest_us = pairs.iter().map(|pair| pair.latencies.longest).max().unwrap_or(0) as f64 / 1e3;
        warnings.push(format!(
            "long latency: {slow} of {all} messages ({slow_percent:.2}%) took {:.2} us or more, the longest \
             {longest_us:.2} us; the network or the hosts may have been overloaded",
            options.slow_message as f64 / 1e3
        ));
    }
    warnings
}

fn skewed_pairs(pairs: &[Pair]) -> String {
    let mut skewed: Vec<(Rank, &Pair)> = pairs
        .iter()
        .filter(|pair| pair.skewed > 0)
        .filter_map(|pair| Some((pair.from.get()?, pair)))
        .collect();
    let directions: foldhash::HashSet<(Rank, Rank)> =
        skewed.iter().map(|(from, pair)| (*from, pair.to)).collect();
    skewed.sort_by_key(|(_, pair)| std::cmp::Reverse(pair.total_skew));
    let mut text = String::new();
    for &(from, pair) in skewed.iter().take(PAIRS_LISTED) {
        let [mean, deviation] =
            [pair.mean_skew(), pair.skew_deviation()].map(|time| time.unwrap_or(0.0) / 1e3);
        text += &format!(
            "\n  rank {from} is {mean:.3} us ahead of rank {} over {} (standard deviation {deviation:.3} us){}",
            pair.to,
            counted(pair.skewed, "message"),
            if directions.contains(&(pair.to, from)) { "; skewed both ways" } else { "" }
        );
    }
    if skewed.len() > PAIRS_LISTED {
        text += &format!("\n  and {} more pairs: see `perfloom table messages`", skewed.len() - PAIRS_LISTED);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::{Sketch, lines};

    #[test]
    fn latency_allows_for_the_mean_skew_of_its_pair() {
        let mut run = Sketch::of("p0: a 0..1; p1@1: b 0..1");
        run.message(0, 110, 100, "b")
            .message(0, 230, 200, "b")
            .message(0, 300, 400, "b")
            .message(1, 0, 7, "a");
        run.builder.messages.bytes[..2].copy_from_slice(&[8.into(), 64.into()]);
        let options = Options { slow_message: 100, ..Options::default() };
        // The skews are 10 and 30. Less their mean, the latencies are 10, -10 and 120.
        assert_eq!(
            lines(&table(&run.finish(), &options)),
            ["0,1,3,65,120,1,2,20,10,2,72", "1,0,1,7,7,0,0,,,0,"]
        );
    }
}
