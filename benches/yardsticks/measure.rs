//! Times child processes, and prints each figure beside its yardstick and its target.

use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

#[allow(clippy::zombie_processes, reason = "wait4 reaps the child, to get its resource use")]
pub fn once(command: &mut Command) -> Cost {
    // A child's peak starts from ours, which making its input may have raised.
    // SAFETY: it only hands memory that is free back to the kernel.
    unsafe { libc::malloc_trim(0) };
    std::fs::write("/proc/self/clear_refs", "5").expect("a process may reset its own peak");
    let started = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("the command starts");
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live locals, and the child is ours.
    unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) };
    assert_eq!(status, 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        seconds: started.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 / 1024.0,
    }
}

pub fn output(command: &mut Command) -> String {
    String::from_utf8_lossy(&command.output().expect("the command starts").stdout).into_owned()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median run of each command. They take turns, so that a slow minute hits all alike.
pub fn medians<const N: usize>(rounds: usize, mut commands: [Command; N]) -> [Cost; N] {
    let runs: Vec<[Cost; N]> = (0..rounds).map(|_| commands.each_mut().map(once)).collect();
    std::array::from_fn(|command| {
        let mut costs: Vec<Cost> = runs.iter().map(|round| round[command]).collect();
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        costs[rounds / 2]
    })
}

pub fn figure(what: &str, value: f64, unit: &str) {
    println!("  {what:<58} {value:>9.3} {unit}");
}

pub fn at_most(what: &str, value: f64, unit: &str, target: f64) {
    let verdict = if value <= target { "met" } else { "MISSED" };
    figure(what, value, &format!("{unit:<14} target {target}: {verdict}"));
}
