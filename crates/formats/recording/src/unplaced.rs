//! Checks samples against the CPU time that the monitor saw, and finds whose and when the rest was.

use perfloom_call_paths::{Entry, Frame, FrameId, Module};
use perfloom_model::Nanos;
use perfloom_model::vocabulary::function;
use perfloom_symbols::{Chain, Link, LinkKind};

use crate::monitor::{CpuCurve, MonitorLog};
use crate::samples::{CPU_TIME, LoggedSample, NamedAddress, SampleLog, SampledThread};

/// The module that holds [`function::UNPLACED`].
const MODULE: &str = "[unplaced]";

/// Samples count in whole periods, and so may fall short by chance: by this many, and by this part of the total.
const CHANCE_PERIODS: f64 = 3.0;
const CHANCE_SHARE: f64 = 0.01;

/// The window is cut into bins that are long beside the steps of both the monitor and the sampler.
const SHORTEST_BIN: Nanos = 250_000_000;
const MOST_BINS: Nanos = 500;

/// CPU time of one thread that has no samples.
#[derive(Debug, PartialEq)]
pub struct Unplaced {
    pub pid: u64,
    pub tid: u64,
    pub time: Nanos,
    pub seconds: f64,
}

struct Bins {
    from: Nanos,
    until: Nanos,
    width: Nanos,
}

impl Bins {
    fn new(from: Nanos, until: Nanos) -> Self {
        Self { from, until, width: SHORTEST_BIN.max((until - from) / MOST_BINS + 1) }
    }

    fn index(&self, time: Nanos) -> usize {
        ((time.clamp(self.from, self.until - 1) - self.from) / self.width) as usize
    }

    fn bounds(&self, index: usize) -> (Nanos, Nanos) {
        let start = self.from + index as Nanos * self.width;
        (start, self.until.min(start + self.width))
    }

    /// For each bin, the seconds of `cpu` less those that `threads` have samples for.
    fn shortfalls<'a>(&self, cpu: &CpuCurve, threads: impl Iterator<Item = &'a SampledThread>) -> Vec<f64> {
        let mut shortfalls = vec![0.0; self.index(self.until) + 1];
        for (&(since, _), &(until, percent)) in cpu.curve.0.iter().zip(cpu.curve.0.iter().skip(1)) {
            let covered =
                shortfalls.iter_mut().enumerate().take(self.index(until) + 1).skip(self.index(since));
            for (index, shortfall) in covered {
                let (start, end) = self.bounds(index);
                let overlap = (until.min(end) - since.max(start)).max(0);
                *shortfall += overlap as f64 * 1e-9 * percent / 100.0;
            }
        }
        for sample in threads.flat_map(|thread| &thread.samples).filter(|sample| sample.metric == CPU_TIME) {
            shortfalls[self.index(sample.time)] -= sample.value;
        }
        shortfalls
    }

    /// Spreads `seconds` over the bins in proportion to their `shortfalls`.
    fn spread(&self, (pid, tid): (u64, u64), seconds: f64, shortfalls: &[f64], into: &mut Vec<Unplaced>) {
        let total: f64 = shortfalls.iter().map(|shortfall| shortfall.max(0.0)).sum();
        for (index, shortfall) in shortfalls.iter().enumerate().filter(|(_, shortfall)| **shortfall > 0.0) {
            let (start, end) = self.bounds(index);
            into.push(Unplaced { pid, tid, time: start.midpoint(end), seconds: seconds * shortfall / total });
        }
    }
}

/// The job's total decides how much is missing, since the chance errors of its threads cancel there. What no
/// thread accounts for was used by ones too short for the monitor, and goes to the main thread of `root`.
/// A sampler that has not `finished` is checked only as far as it has written.
pub fn find(monitor: &MonitorLog, log: &SampleLog, root: u64, is_finished: bool) -> Vec<Unplaced> {
    let (Some(window), Some(period), Some(first), Some(last)) =
        (&log.window, log.cpu_period(), monitor.cpu.curve.0.first(), monitor.cpu.curve.0.last())
    else {
        return Vec::new();
    };
    let samples = log.threads.values().flat_map(|thread| &thread.samples);
    let written = samples.map(|sample| sample.time).max().filter(|_| !is_finished);
    let (from, until) =
        (window.start.max(first.0), window.end.min(last.0).min(written.unwrap_or(Nanos::MAX)));
    if from >= until {
        return Vec::new();
    }
    let bins = Bins::new(from, until);
    let of_job = bins.shortfalls(&monitor.cpu, log.threads.values());
    let missing: f64 = of_job.iter().sum();
    if missing <= CHANCE_PERIODS * period + CHANCE_SHARE * log.cpu_seconds() {
        return Vec::new();
    }

    let mut of_threads = Vec::new();
    for (&pid, process) in &monitor.processes {
        for (&tid, thread) in process.threads.iter().filter(|(_, thread)| !thread.cpu.curve.0.is_empty()) {
            let shortfalls = bins.shortfalls(&thread.cpu, log.threads.get(&(pid, tid)).into_iter());
            let seconds: f64 = shortfalls.iter().sum();
            if seconds > period {
                of_threads.push(((pid, tid), seconds, shortfalls));
            }
        }
    }
    let claimed: f64 = of_threads.iter().map(|(_, seconds, _)| seconds).sum();
    let mut unplaced = Vec::new();
    for (thread, seconds, shortfalls) in of_threads {
        bins.spread(thread, seconds * (missing / claimed).min(1.0), &shortfalls, &mut unplaced);
    }
    if missing > claimed {
        bins.spread((root, root), missing - claimed, &of_job, &mut unplaced);
    }
    unplaced
}

/// Gives that time a function of its own, so that every share is of all CPU time.
pub fn add(unplaced: &[Unplaced], log: &mut SampleLog) {
    let (module, entry) = (log.modules.len() as u32, log.frames.len() as FrameId);
    log.modules.push(Module { path: MODULE.to_owned(), ..Module::default() });
    log.frames.extend([Frame::entry(Entry::Unknown), Frame::new(entry, module, 0)]);
    let (name, file) = (function::UNPLACED.into(), "".into());
    let link = Link { kind: LinkKind::Function, name, file, line: 0, address: 0, element: 0 };
    log.names.push(NamedAddress { module, address: 0, chain: Chain::from_iter([link]) });
    for &Unplaced { pid, tid, time, seconds } in unplaced {
        let sample = LoggedSample { time, frame: entry + 1, metric: CPU_TIME, value: seconds };
        log.threads.entry((pid, tid)).or_default().samples.push(sample);
    }
}

#[cfg(test)]
mod tests {
    use perfloom_model::Losses;
    use perfloom_recording_codec::Record;

    use super::*;

    const SECOND: Nanos = 1_000_000_000;

    /// For two seconds, a job uses `job_percent` of a core, and its thread 8 uses a whole one. That thread has
    /// samples of 10 ms, from the start on.
    fn unplaced(job_percent: f64, samples: u64, window: (u64, u64)) -> Vec<(u64, Nanos, f64)> {
        let mut monitor = MonitorLog::default();
        monitor.cpu.curve.0 = vec![(0, 0.0), (2 * SECOND, job_percent)];
        let thread = monitor.processes.entry(7).or_default().threads.entry(8).or_default();
        thread.cpu.curve.0 = vec![(0, 0.0), (2 * SECOND, 100.0)];
        let opening = [
            Record::Metric { id: CPU_TIME, period: 10_000_000, unit: 1e-9, name: b"CPUTIME (sec)" },
            Record::SampledWindow { from: window.0, until: window.1 },
            Record::Samples { pid: 7, tid: 8, time: 0 },
        ];
        let after = |number| if number == 0 { 5_000_000 } else { 10_000_000 };
        let samples = (0..samples).map(|number| Record::Sample {
            after: after(number),
            frame: 1,
            metric: 0,
            amount: 0,
        });
        let mut log = SampleLog::default();
        opening
            .into_iter()
            .chain(samples)
            .for_each(|record| log.add(record, &mut Losses::default()).unwrap());
        let found = find(&monitor, &log, 7, true).into_iter().filter(|found| found.seconds > 1e-6);
        found.map(|found| (found.tid, found.time, (found.seconds * 1e3).round())).collect()
    }

    #[test]
    fn what_samples_lack_goes_to_its_thread_and_its_time() {
        assert_eq!(
            unplaced(100.0, 150, (0, u64::MAX)),
            [(8, 1_625_000_000, 250.0), (8, 1_875_000_000, 250.0)]
        );
    }

    #[test]
    fn what_no_thread_accounts_for_goes_to_the_first() {
        let found = unplaced(150.0, 200, (0, u64::MAX));
        assert!(found.len() == 8 && found.iter().all(|&(tid, _, ms)| (tid, ms) == (7, 125.0)), "{found:?}");
    }

    #[test]
    fn chance_and_time_outside_the_window_are_no_shortfall() {
        assert_eq!(unplaced(100.0, 197, (0, u64::MAX)), []);
        assert_eq!(unplaced(100.0, 100, (0, 1_000_000_000)), []);
    }
}
