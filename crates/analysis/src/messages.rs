//! Latency and clock skew between ranks, by the times as logged.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::*;

use crate::Options;
use crate::table::Table;
use crate::units::{counted, percent};

/// The messages from one rank to another.
#[derive(Clone, Default)]
pub struct Pair {
    pub from: Maybe<Rank>,
    pub to: Rank,
    pub count: u64,
    /// Those that were logged as arriving before they were sent, and by how much in all.
    pub skewed: u64,
    total_skew: i128,
    squared_skew_deviations: f64,
    /// Those that still arrive before they were sent on the shared clock.
    pub impossible: u64,
    /// Those with a latency, once the mean skew is allowed for.
    timed: u64,
    total_latency: i128,
    pub max_latency: Nanos,
    pub slow: u64,
}

impl Pair {
    fn mean_skew(&self) -> Option<f64> {
        (self.skewed > 0).then(|| self.total_skew as f64 / self.skewed as f64)
    }

    fn skew_deviation(&self) -> Option<f64> {
        (self.skewed > 0).then(|| (self.squared_skew_deviations / self.skewed as f64).sqrt())
    }

    pub fn mean_latency(&self) -> Option<f64> {
        (self.timed > 0).then(|| self.total_latency as f64 / self.timed as f64)
    }
}

/// Sorted by sender, then receiver. Messages of unknown senders come last.
pub fn pairs(profile: &Profile, options: &Options) -> Vec<Pair> {
    let Profile { messages, clocks, .. } = profile;
    let receiver = |message: &Message| profile.tracks.clock[profile.spans.track[message.span]];
    let mut by_clocks: HashMap<(Maybe<ClockId>, ClockId), Pair> = HashMap::default();
    for message in messages.rows() {
        let pair = by_clocks.entry((message.sender, receiver(&message))).or_default();
        pair.count += 1;
        pair.skewed += u64::from(message.sent > message.received);
        pair.total_skew += i128::from((message.sent - message.received).max(0));
    }
    for message in messages.rows() {
        let pair = by_clocks.entry((message.sender, receiver(&message))).or_default();
        let (lead, mean_skew) = (message.sent - message.received, pair.mean_skew().unwrap_or(0.0));
        if lead > 0 {
            pair.squared_skew_deviations += (lead as f64 - mean_skew).powi(2);
        }
        let Some(sender) = message.sender.get() else { continue };
        let place = |clock, time| TimeMap::new(clocks.get(clock)).place(time);
        pair.impossible +=
            u64::from(place(sender, message.sent) > place(receiver(&message), message.received));
        let latency = (mean_skew as Nanos).saturating_sub(lead);
        if latency >= 0 {
            pair.timed += 1;
            pair.total_latency += i128::from(latency);
            pair.max_latency = pair.max_latency.max(latency);
            pair.slow += u64::from(latency >= options.slow_message);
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
        .int("max_latency_ns", |pair| (pair.timed > 0).then_some(pair.max_latency))
        .int("slow", |pair| known(pair, pair.slow))
        .int("skewed", |pair| pair.skewed)
        .float("mean_skew_ns", Pair::mean_skew)
        .float("stddev_skew_ns", Pair::skew_deviation)
        .int("skewed_after_alignment", |pair| known(pair, pair.impossible))
        .finish()
}

/// A large run has millions of pairs; the table has them all.
const PAIRS_LISTED: usize = 12;

/// The warnings about skewed clocks and slow messages, where they are due.
pub fn warnings(profile: &Profile, options: &Options) -> Vec<String> {
    let pairs = pairs(profile, options);
    let sum = |count: fn(&Pair) -> u64| pairs.iter().map(count).sum::<u64>();
    let (all, skewed, slow) = (sum(|pair| pair.count), sum(|pair| pair.skewed), sum(|pair| pair.slow));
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
    if slow > 0 && slow_percent >= options.slow_message_percent {
        let longest_us = pairs.iter().map(|pair| pair.max_latency).max().unwrap_or(0) as f64 / 1e3;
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
        let options = Options { slow_message: 100, ..Options::default() };
        // The skews are 10 and 30. Less their mean, the latencies are 10, -10 and 120.
        assert_eq!(lines(&table(&run.finish(), &options)), ["0,1,3,65,120,1,2,20,10,2", "1,0,1,7,7,0,0,,,0"]);
    }
}
