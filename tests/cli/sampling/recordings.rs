//! Making recordings, also as a user without privileges, and reading their functions.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::programs::{Scratch, build};
use crate::support::*;

pub const CPU: &str = "CPUTIME (sec)";

pub const BLOCKED: &str = "BLOCKTIME (sec)";

pub static ELUSIVE: LazyLock<PathBuf> =
    LazyLock::new(|| build("cc", "tests/programs/elusive.c", &["-O2", "-g", "-ldl"].map(Into::into)));

/// The samplers that this machine allows.
pub fn samplers() -> Vec<&'static str> {
    let listing = run("avail -H --csv", &[]).ok().stdout;
    let has_perf = listing.lines().any(|line| line.contains("cpu-clock") && line.contains("true"));
    if !has_perf {
        announce_skip("perf events are forbidden here, so only timers are tried");
    }
    ["perf"].into_iter().filter(|_| has_perf).chain(["timer"]).collect()
}

/// The inclusive and exclusive values of a recording's functions.
pub struct Functions(pub Vec<Row>);

impl Functions {
    pub fn of(flags: &str, recording: &Path) -> Self {
        Self(table(&format!("functions {flags}"), recording))
    }

    pub fn inclusive(&self, metric: &str, function: &str) -> f64 {
        let rows =
            self.0.iter().filter(|row| row.text("metric") == metric && row.text("function") == function);
        rows.map(|row| row.float("inclusive")).sum()
    }

    pub fn total(&self, metric: &str) -> f64 {
        self.0.iter().filter(|row| row.text("metric") == metric).map(|row| row.float("exclusive")).sum()
    }
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, distance: f64) {
    assert!((value - expected).abs() <= distance, "{value}, expected {expected} within {distance}");
}

/// The samplers that this machine allows such a user.
pub fn users_samplers() -> Vec<&'static str> {
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    let may_use_perf = level.trim().parse().is_ok_and(|level: i32| level <= 2);
    samplers().into_iter().filter(|&sampler| sampler == "timer" || may_use_perf).collect()
}

impl Scratch {
    /// Records `job` as a user without rights, in a directory from [`Scratch::for_anyone`].
    pub fn sample(&self, sampler: &str, job: &str) -> Functions {
        let mut record = self.without_rights(&format!("./perfloom record -q --force -o out -- {job}"));
        assert_eq!(Outcome::of(record.env("PERFLOOM_SAMPLER", sampler)).ok().stderr, "");
        Functions::of("", &self.recording)
    }
}
