//! When to measure, from the settings' delays, durations and rates.

use perfloom_recorder::Schedule;
use perfloom_settings::*;

pub fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}

/// The end of a duration from the settings, where one that is not positive means none.
pub fn end_of(from: u64, seconds: f64) -> u64 {
    if seconds > 0.0 { from + nanoseconds(seconds) } else { u64::MAX }
}

pub fn schedule(settings: &Settings, started: u64) -> Schedule {
    let from = started + nanoseconds(settings.get(TRACE_DELAY));
    let frequency = settings.get(PROCESS_SAMPLING_FREQ);
    Schedule {
        started,
        window: from..end_of(from, settings.get(TRACE_DURATION)),
        periodic_until: if settings.get(USE_PROCESS_SAMPLING) {
            end_of(from, settings.get(PROCESS_SAMPLING_DURATION))
        } else {
            0
        },
        period: (frequency > 0.0).then(|| nanoseconds((1.0 / frequency).min(1e9))),
        always_thorough: false,
    }
}
