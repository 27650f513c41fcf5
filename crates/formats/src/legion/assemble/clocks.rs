//! Puts the ranks on one clock, where that makes fewer messages arrive before they were sent.
//!
//! Wall clock = `zero_time` + t - `calibration_err` * t / T, with T the rank's last time. Across
//! hosts this inherits the error of NTP, which is why the messages get the last word.

use perfloom_model::*;

use crate::legion::gather::Log;

/// Real clocks drift by parts in ten thousand. More than this is a damaged record.
const DRIFT_LIMIT: f64 = 0.01;

pub fn align(builder: &mut Builder, logs: &[Log]) {
    let epoch = logs.iter().filter_map(|log| log.machine.zero_time).min();
    builder.frame.epoch_ns = epoch;
    if builder.messages.is_empty() {
        return;
    }
    let as_logged: Vec<Clock> = ids(0..builder.clocks.len()).map(|clock| builder.clocks.get(clock)).collect();
    let mut last_times = vec![0; as_logged.len()];
    for (track, &end) in builder.spans.track.iter().zip(&builder.spans.end) {
        let last = &mut last_times[builder.tracks.clock[track.index()].index()];
        *last = end.max(*last);
    }
    let corrected = as_logged.iter().zip(last_times).map(|(&clock, last_time)| {
        let log = logs.binary_search_by_key(&clock.rank, |log| log.machine.rank).ok();
        let corrected = log.and_then(|log| {
            let machine = &logs[log].machine;
            let offset = machine.zero_time?.checked_sub(epoch?).filter(|&offset| offset < TIME_LIMIT)?;
            let drift = -(machine.calibration_error.unwrap_or(0) as f64) / last_time as f64;
            let drift = if drift.abs() < DRIFT_LIMIT { drift } else { 0.0 };
            Some(Clock { offset, drift, method: ClockMethod::WALL_CLOCK, ..clock })
        });
        corrected.unwrap_or(clock)
    });

    let [before, after] = [as_logged.clone(), corrected.collect()].map(|clocks| Fit::of(builder, clocks));
    builder.clocks = ClockDraft::default();
    for clock in (if after.impossible < before.impossible { after } else { before }).clocks {
        builder.clocks.push(clock);
    }
}

/// How well a set of clocks agrees with the messages.
struct Fit {
    clocks: Vec<Clock>,
    impossible: u64,
}

impl Fit {
    /// A clock could move back by its fastest incoming message, or on by its fastest outgoing
    /// one, before that message became impossible. The larger of the two is its error.
    fn of(builder: &Builder, mut clocks: Vec<Clock>) -> Self {
        let mut fastest = vec![[Nanos::MAX; 2]; clocks.len()];
        let mut impossible = 0;
        for Message { span, sender, sent, received } in
            (0..builder.messages.len()).map(|row| builder.messages.get(row))
        {
            let receiver = builder.tracks.clock[builder.spans.track[span.index()].index()].index();
            let Some(sender) = sender.get().map(Id::index).filter(|&sender| sender != receiver) else {
                continue;
            };
            let latency =
                TimeMap::new(clocks[receiver]).place(received) - TimeMap::new(clocks[sender]).place(sent);
            impossible += u64::from(latency < 0);
            fastest[receiver][0] = fastest[receiver][0].min(latency);
            fastest[sender][1] = fastest[sender][1].min(latency);
        }
        for (clock, [incoming, outgoing]) in clocks.iter_mut().zip(fastest) {
            if incoming.max(outgoing) < Nanos::MAX {
                clock.error = incoming.abs().max(outgoing.abs()).min(TIME_LIMIT);
            }
        }
        Self { clocks, impossible }
    }
}
