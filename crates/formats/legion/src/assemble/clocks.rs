//! Puts the ranks on one clock by their anchors, unless the messages agree as well without them.
//!
//! Wall clock = `zero_time` + t - `calibration_err` * t / T, with T the rank's last time. Across
//! hosts this inherits the error of NTP, which is why the messages get the last word.

use perfloom_model::*;
use perfloom_team::Team;

use super::run::Run;
use crate::gather::Machine;

/// Real clocks drift by parts in ten thousand. More than this is a damaged record.
const DRIFT_LIMIT: f64 = 0.01;

/// `machines` are those of all logs, sorted by rank.
pub fn align(run: &mut Run, machines: &[Machine], team: &Team) {
    let builder = &mut run.builder;
    let epoch = machines.iter().filter_map(|machine| machine.zero_time).min();
    builder.frame.epoch_ns = epoch;
    if machines.len() < 2 {
        return;
    }
    let as_logged: Vec<Clock> = ids(0..builder.clocks.len()).map(|clock| builder.clocks.get(clock)).collect();
    let mut last_times = vec![0; as_logged.len()];
    for (track, &end) in builder.spans.track.iter().zip(&builder.spans.end) {
        let last = &mut last_times[builder.tracks.clock[track.index()].index()];
        *last = end.0.max(*last);
    }
    let last_times = team.combine(last_times, |earlier, later| {
        earlier.into_iter().zip(later).map(|(one, other)| one.max(other)).collect()
    });
    let mut anchored = Vec::with_capacity(as_logged.len());
    for (&clock, last_time) in as_logged.iter().zip(last_times) {
        let by_wall_clock = epoch.and_then(|epoch| anchored_clock(clock, last_time, epoch, machines));
        anchored.push(by_wall_clock.unwrap_or(clock));
    }
    let impossible = |clocks| team.sum(count_impossible_messages(run, clocks));
    if team.every(run.builder.messages.is_empty()) || impossible(&anchored) < impossible(&as_logged) {
        run.builder.clocks = ClockDraft::default();
        for clock in anchored {
            run.builder.clocks.push(clock);
        }
    }
}

/// `clock` placed by its rank's wall clock, if that rank has a log that gives its zero.
fn anchored_clock(clock: Clock, last_time: Nanos, epoch: i64, machines: &[Machine]) -> Option<Clock> {
    let machine = &machines[machines.binary_search_by_key(&clock.rank, |machine| machine.rank).ok()?];
    let offset = machine.zero_time?.checked_sub(epoch).filter(|&offset| offset < TIME_LIMIT)?;
    let drift = -(machine.calibration_error.unwrap_or(0) as f64) / last_time as f64;
    let drift = if drift.abs() < DRIFT_LIMIT { drift } else { 0.0 };
    Some(Clock { offset, drift, method: ClockMethod::WALL_CLOCK, ..clock })
}

/// How many messages would arrive before they were sent.
fn count_impossible_messages(run: &Run, clocks: &[Clock]) -> u64 {
    let messages = &run.builder.messages;
    let place = |clock: ClockId, time| TimeMap::new(clocks[clock.index()]).place(time);
    let is_impossible = |&Message { span, sender, sent, received, .. }: &Message| {
        let receiver = run.clock_of(span);
        run.is_own(span)
            && sender.get().is_some_and(|sender| {
                sender != receiver && place(receiver, received) < place(sender, sent.on_its_clock())
            })
    };
    (0..messages.len()).map(|row| messages.get(row)).filter(is_impossible).count() as u64
}
