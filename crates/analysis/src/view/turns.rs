//! Lays a track's samples out in time.
//!
//! A sample of CPU time or of blocked time lasts for as long as it stands for, and no longer. So a sleep of which
//! there is no sample is not given to the function that ran before it, and the turns of a function add up to its
//! costs. Samples that do not say how long they are, such as those of a trace, last until the next.

use std::ops::Range;

use perfloom_model::*;

use super::Placer;

/// A sample's time is known to about a sampling period. So it may start this many periods late, to let the one
/// before it finish.
const MOST_PERIODS_LATE: Nanos = 2;

/// A thread that shares its core is off it for a few periods at a time, and then goes on where it was.
const MOST_PERIODS_BRIDGED: Nanos = 8;

/// The period is the median of about this many samples.
const SAMPLES_FOR_PERIOD: usize = 255;

/// What a track did from `start` until the next turn. The last turn of a track has no context.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Turn {
    pub start: Nanos,
    pub context: Option<ContextId>,
    /// No sample stands for this short time. It has the context before it, and counts in no figure.
    pub is_pause: bool,
}

/// A sample that has not yet had all its time.
struct Pending {
    context: Option<ContextId>,
    remaining: Nanos,
    /// Where samples stand for more time than passed, the excess is dropped here.
    latest_end: Nanos,
}

struct Schedule<F> {
    period: Nanos,
    /// All time before this has been given out.
    now: Nanos,
    /// A later sample interrupts the earlier ones.
    pending: Vec<Pending>,
    last_context: Option<ContextId>,
    visit: F,
}

impl<F: FnMut(Turn)> Schedule<F> {
    fn give(&mut self, context: Option<ContextId>, is_pause: bool, until: Nanos) {
        if until > self.now {
            (self.visit)(Turn { start: self.now, context, is_pause });
            self.last_context = context;
            self.now = until;
        }
    }

    /// Gives out the time until `time`. A sample that needs at most `grace` more is allowed to finish.
    fn run_until(&mut self, time: Nanos, grace: Nanos) {
        while let Some(sample) = self.pending.pop() {
            let end = self.now.saturating_add(sample.remaining).min(sample.latest_end);
            if end > time.saturating_add(grace) {
                self.give(sample.context, false, time);
                self.pending.push(Pending { remaining: end - self.now, ..sample });
                return;
            }
            self.give(sample.context, false, end);
        }
    }

    fn add(&mut self, time: Nanos, context: Option<ContextId>, length: Nanos) {
        let grace = self.period.saturating_mul(MOST_PERIODS_LATE);
        self.run_until(time, grace);
        let is_short = time - self.now <= self.period.saturating_mul(MOST_PERIODS_BRIDGED);
        let context_before = self.last_context.filter(|_| is_short);
        self.give(context_before, context_before.is_some(), time);
        let latest_end = self.now.saturating_add(length.saturating_mul(2));
        self.pending.push(Pending { context, remaining: length, latest_end });
    }
}

fn kind_of(profile: &Profile, sample: usize) -> Option<MetricKind> {
    profile.samples.metric[sample].get().map(|metric| profile.metrics.kind[metric])
}

/// The time that a sample of CPU time or of blocked time stands for.
fn length_of(profile: &Profile, sample: usize) -> Option<Nanos> {
    let seconds = profile.metrics.unit[profile.samples.metric[sample].get()?].seconds()?;
    let has_length = matches!(kind_of(profile, sample)?, MetricKind::CPU_TIME | MetricKind::BLOCKED_TIME);
    has_length.then(|| ((profile.samples.value[sample] * seconds * 1e9).round() as Nanos).max(0))
}

/// The usual length of the samples of CPU time, or 0 if there are none.
fn period_of(profile: &Profile, samples: Range<usize>) -> Nanos {
    let stride = samples.len() / SAMPLES_FOR_PERIOD + 1;
    let on_cpu = samples.filter(|&sample| kind_of(profile, sample) == Some(MetricKind::CPU_TIME));
    let mut lengths: Vec<Nanos> =
        on_cpu.step_by(stride).filter_map(|sample| length_of(profile, sample)).collect();
    lengths.sort_unstable();
    lengths.get(lengths.len() / 2).copied().unwrap_or(0)
}

/// Visits the turns of `track` in order of time. None starts after `end_of_run`.
pub fn turns(profile: &Profile, track: TrackId, end_of_run: Nanos, mut visit: impl FnMut(Turn)) {
    let samples = profile.samples_of(track);
    let placer = Placer::of(profile, track);
    let time_of = |sample: usize| placer.at(profile.samples.time[sample]).min(end_of_run);
    let covers_all_time =
        |sample| matches!(kind_of(profile, sample), Some(MetricKind::REAL_TIME | MetricKind::TRACED_TIME));
    let has_lengths = samples.clone().any(|sample| length_of(profile, sample).is_some())
        && !samples.clone().any(covers_all_time);
    let mut schedule = Schedule {
        period: if has_lengths { period_of(profile, samples.clone()) } else { 0 },
        now: 0,
        pending: Vec::new(),
        last_context: None,
        visit: |turn: Turn| visit(Turn { start: turn.start.min(end_of_run), ..turn }),
    };
    for sample in samples.clone() {
        let until_next = || time_of((sample + 1).min(samples.end - 1)) - time_of(sample);
        // Beside samples of time, those of other events take up none.
        let length = if has_lengths { length_of(profile, sample) } else { Some(until_next()) };
        if let Some(length) = length {
            schedule.add(time_of(sample), profile.samples.context[sample].get(), length);
        }
    }
    schedule.run_until(end_of_run, 0);
    let start = schedule.now;
    (schedule.visit)(Turn { start, context: None, is_pause: false });
}

#[cfg(test)]
mod tests {
    use perfloom_model::vocabulary::{entry, metric};

    use super::*;
    use crate::sketch::Sketch;

    const CPU: &str = metric::CPU_TIME;
    const BLOCKED: &str = metric::BLOCKED_TIME;

    /// Each sample is a time, a function, a metric and a length. A pause is shown as `~` and nothing as `-`.
    fn laid_out(samples: &[(Nanos, &str, &str, Nanos)]) -> String {
        let mut run = Sketch::of("t0: all 0..1000");
        let (track, builder) = (run.tracks["t0"], &mut run.builder);
        let root = builder.entry(entry::MAIN_THREAD);
        for &(time, function, metric, length) in samples {
            let name = builder.intern(function);
            let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, ..Scope::default() });
            let context = builder.step(root, Step::new(Relation::CALL, scope)).into();
            let metric = builder.named_metric(metric, "").into();
            let value = length as f64 / 1e9;
            builder.add_sample(Sample { track, time: Logged(time), context, metric, value });
        }
        let profile = run.finish();
        let mut words = Vec::new();
        turns(&profile, track, 1000, |Turn { start, context, is_pause }| {
            let name = context.map_or("-", |context| &profile.strings[profile.scope_of(context).name]);
            words.push(format!("{start} {}", if is_pause { "~" } else { name }));
        });
        words.join(", ")
    }

    #[test]
    fn a_sleep_without_samples_is_not_given_to_the_function_before_it() {
        let samples = [(0, "a", CPU, 10), (10, "a", CPU, 10), (50, "b", CPU, 10), (500, "a", CPU, 10)];
        assert_eq!(laid_out(&samples), "0 a, 10 a, 20 ~, 50 b, 60 -, 500 a, 510 -");
    }

    #[test]
    fn every_sample_gets_its_whole_length_and_the_last_too() {
        let samples =
            [(0, "a", CPU, 10), (3, "nap", BLOCKED, 300), (308, "a", CPU, 10), (312, "nap", BLOCKED, 300)];
        assert_eq!(laid_out(&samples), "0 a, 10 nap, 310 a, 320 nap, 620 -");
    }

    #[test]
    fn a_wait_goes_on_after_a_sample_that_fell_inside_it() {
        let samples = [(0, "nap", BLOCKED, 300), (5, "a", CPU, 10), (900, "nap", BLOCKED, 300)];
        assert_eq!(laid_out(&samples), "0 nap, 5 a, 15 nap, 310 -, 900 nap, 1000 -");
    }

    #[test]
    fn samples_of_a_trace_last_until_the_next() {
        let samples =
            [(100, "a", metric::WALL_TIME, 1), (700, "b", metric::WALL_TIME, 1), (800, "c", CPU, 1)];
        assert_eq!(laid_out(&samples), "0 -, 100 a, 700 b, 800 -");
    }
}
