//! What sampling costs a long job, finely enough to tell tenths of a point apart.
//!
//! On a shared host the price of an interrupt drifts by more than the tools differ. So all contenders
//! are started together and take short turns, each with its recorder, while the others are stopped.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use perfloom_recording_codec::host::monotonic_ns;

use crate::measure::{figure, median};
use crate::sampler::{compare, contenders};
use crate::{compile, summary};

const TURN_NS: u64 = 250_000_000;
/// Time for every contender to get going.
const LEAD_NS: u64 = 5_000_000_000;
const BATCHES: usize = 12;
/// Odd, so that a batch has a middle.
const ROUNDS_IN_BATCH: usize = 11;

pub fn run() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    for (threads, frame_bytes) in [(cores, 20_000), (cores, 0), (1, 20_000), (1, 0)] {
        println!("sampling in turns: {threads} of {cores} cores busy, below a frame of {frame_bytes} bytes");
        let taken = take_turns(threads, frame_bytes);
        let slowdowns: Vec<f64> = taken.iter().map(|turns| difference(turns, &taken[0]).0).collect();
        compare(&slowdowns);
        if let [_, _, _, ours, ours_short, perf, _] = &taken[..] {
            for (stack, ours) in [("32 KB", ours), ("8 KB", ours_short)] {
                let (points, error) = difference(ours, perf);
                figure(
                    &format!("ours with {stack} less perf's with 8 KB"),
                    points,
                    &format!("points, standard error {error:.3}"),
                );
            }
        }
    }
}

/// Each round has every contender once. The order changes, so that none always follows the same one.
fn whose(turn: usize, contenders: usize) -> usize {
    let (round, place) = (turn / contenders, turn % contenders);
    let place = if (round / contenders).is_multiple_of(2) { place } else { contenders - 1 - place };
    (round + place) % contenders
}

/// For each contender, the percent taken from its job in each round.
fn take_turns(threads: usize, frame_bytes: usize) -> Vec<Vec<f64>> {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let job = compile("interrupted", scratch.path(), &["-pthread".into()]);
    let mut commands = contenders(&job, &format!("{threads} {frame_bytes}"));
    let count = commands.len();
    let (turns, start) = (BATCHES * ROUNDS_IN_BATCH * count, monotonic_ns() + LEAD_NS);
    let launch = |command: &mut Command| {
        command.args([turns as u64, TURN_NS, start].map(|number| number.to_string()));
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        command.spawn().expect("the command starts")
    };
    let children: Vec<Child> = commands.iter_mut().map(launch).collect();
    for turn in 0..=turns {
        let due = start + turn as u64 * TURN_NS;
        std::thread::sleep(Duration::from_nanos(due.saturating_sub(monotonic_ns())));
        allow(&children, |contender| turn == turns || contender == whose(turn, count));
    }
    let own_turns = |(contender, child): (usize, Child)| {
        let output = child.wait_with_output().expect("the command ends");
        let lines: Vec<&str> = str::from_utf8(&output.stdout).expect("numbers").lines().collect();
        assert_eq!(lines.len(), turns, "{:?} failed", commands[contender]);
        let own = (0..turns).filter(|&turn| whose(turn, count) == contender);
        own.map(|turn| lines[turn].parse().expect("a number")).collect()
    };
    let taken = children.into_iter().enumerate().map(own_turns).collect();
    check_samples(scratch.path(), count, (threads * turns / count) as f64 * TURN_NS as f64 / 1e9);
    taken
}

/// A tool that stops recording looks cheap.
fn check_samples(directory: &Path, contenders: usize, busy_seconds: f64) {
    let ours = |name: &str| summary(&directory.join(name), "samples");
    // Each sample has the full size in the file, however little the kernel copied.
    let perf = |bytes: u64| {
        directory.join(format!("{bytes}.data")).metadata().map_or(0, |file| file.len() / bytes) as f64
    };
    let rates = [
        ("perf events", ours("events"), 199.0),
        ("timers", ours("timers"), 199.0),
        ("1 kHz", ours("fast"), 1e3),
        ("1 kHz with 8 KB", ours("fast-short"), 1e3),
        ("perf with 8 KB", perf(8192), 1e3),
        ("perf with 32 KB", perf(32768), 1e3),
    ];
    for (name, samples, rate) in rates.into_iter().take(contenders - 1) {
        let share = samples / (rate * busy_seconds);
        figure(&format!("samples, {name}"), share, "x those due");
        assert!(share > 0.8, "{name}: too many samples are missing to compare its cost");
    }
}

/// Each child leads a process group, which holds its job too.
pub fn allow(children: &[Child], may_run: impl Fn(usize) -> bool) {
    // Those that go on come last, since they may take our core.
    for (signal, runs) in [(libc::SIGSTOP, false), (libc::SIGCONT, true)] {
        for (_, child) in children.iter().enumerate().filter(|&(at, _)| may_run(at) == runs) {
            // SAFETY: it takes no pointers, and the group is that of a child that we have not reaped.
            unsafe { libc::killpg(child.id() as i32, signal) };
        }
    }
}

/// The mean over batches of the median difference within a round, and its standard error.
fn difference(these: &[f64], those: &[f64]) -> (f64, f64) {
    let rounds: Vec<f64> = these.iter().zip(those).map(|(this, that)| this - that).collect();
    let batches: Vec<f64> = rounds.chunks(ROUNDS_IN_BATCH).map(|batch| median(batch.to_vec())).collect();
    let count = batches.len() as f64;
    let mean = batches.iter().sum::<f64>() / count;
    let variance = batches.iter().map(|batch| (batch - mean).powi(2)).sum::<f64>() / (count - 1.0);
    (mean, (variance / count).sqrt())
}
