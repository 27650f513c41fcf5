//! Puts the ranks on one clock by their anchors, unless the messages agree as well without them.
//!
//! Wall clock = `zero_time` + t - `calibration_err` * t / T, with T the rank's last time. Across
//! hosts this inherits the error of NTP, which is why the messages get the last word.

use perfloom_model::*;

use crate::gather::Log;

/// Real clocks drift by parts in ten thousand. More than this is a damaged record.
const DRIFT_LIMIT: f64 = 0.01;

pub fn align(builder: &mut Builder, logs: &[Log]) {
    let epoch = logs.iter().filter_map(|log| log.machine.zero_time).min();
    builder.frame.epoch_ns = epoch;
    if logs.len() < 2 {
        return;
    }
    let as_logged: Vec<Clock> = ids(0..builder.clocks.len()).map(|clock| builder.clocks.get(clock)).collect();
    let mut last_times = vec![0; as_logged.len()];
    for (track, &end) in builder.spans.track.iter().zip(&builder.spans.end) {
        let last = &mut last_times[builder.tracks.clock[track.index()].index()];
        *last = end.0.max(*last);
    }
    let mut anchored = Vec::with_capacity(as_logged.len());
    for (&clock, last_time) in as_logged.iter().zip(last_times) {
        let by_wall_clock = epoch.and_then(|epoch| anchored_clock(clock, last_time, epoch, logs));
        anchored.push(by_wall_clock.unwrap_or(clock));
    }
    if builder.messages.is_empty()
        || count_impossible_messages(builder, &anchored) < count_impossible_messages(builder, &as_logged)
    {
        builder.clocks = ClockDraft::default();
        for clock in anchored {
            builder.clocks.push(clock);
        }
    }
}

/// `clock` placed by its rank's wall clock, if that rank has a log that gives its zero. `logs` are sorted by rank.
fn anchored_clock(clock: Clock, last_time: Nanos, epoch: i64, logs: &[Log]) -> Option<Clock> {
    let position = logs.binary_search_by_key(&clock.rank, |log| log.machine.rank).ok()?;
    let machine = &logs[position].machine;
    let offset = machine.zero_time?.checked_sub(epoch).filter(|&offset| offset < TIME_LIMIT)?;
    let drift = -(machine.calibration_error.unwrap_or(0) as f64) / last_time as f64;
    let drift = if drift.abs() < DRIFT_LIMIT { drift } else { 0.0 };
    Some(Clock { offset, drift, method: ClockMethod::WALL_CLOCK, ..clock })
}

/// How many messages would arrive before they were sent.
fn count_impossible_messages(builder: &Builder, clocks: &[Clock]) -> usize {
    let place = |clock: ClockId, time| TimeMap::new(clocks[clock.index()]).place(time);
    let is_impossible = |&Message { span, sender, sent, received, .. }: &Message| {
        let receiver = builder.tracks.clock[builder.spans.track[span.index()].index()];
        sender.get().is_some_and(|sender| {
            sender != receiver && place(receiver, received) < place(sender, sent.on_its_clock())
        })
    };
    (0..builder.messages.len()).map(|row| builder.messages.get(row)).filter(is_impossible).count()
}
