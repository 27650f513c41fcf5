//! What sampling costs the job, beside `perf record`.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::measure::{at_most, figure, median, medians, once};
use crate::{compile, perfloom};

const ROUNDS: usize = 11;

/// The seconds that the job says its work took.
fn seconds(command: &mut Command) -> f64 {
    let output = command.stderr(Stdio::null()).output().expect("the command starts");
    String::from_utf8_lossy(&output.stdout).trim().parse().unwrap_or_else(|_| panic!("{command:?} failed"))
}

fn bytes(path: &Path, ending: &str) -> f64 {
    let files = path
        .read_dir()
        .expect("a recording")
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().ends_with(ending));
    files.map(|file| file.metadata().map_or(0, |file| file.len())).sum::<u64>() as f64
}

fn ours(recording: &str, flags: &str, settings: &[(&str, &str)]) -> Command {
    let mut command = perfloom(&format!("record -q --force {flags} -o {recording} --"));
    command.env("PERFLOOM_SAMPLER", "perf").envs(settings.iter().copied());
    command
}

fn perf(stack_bytes: u32) -> Command {
    let mut command = Command::new("perf");
    command.args(format!("record -e cpu-clock:u --user-callchains -F 1000 --call-graph dwarf,{stack_bytes} -o {stack_bytes}.data --").split(' '));
    command
}

/// The plain job; ours at the default rate by both samplers; ours at 1 kHz with our default of 32 KB of
/// stack and with 8 KB; and if it is there, perf at 1 kHz with its default of 8 KB and with 32 KB.
pub fn contenders(job: &Path, arguments: &str) -> Vec<Command> {
    let mut commands = vec![
        Command::new("env"),
        ours("events", "", &[]),
        ours("timers", "", &[("PERFLOOM_SAMPLER", "timer")]),
        ours("fast", "-F 1000", &[]),
        ours("fast-short", "-F 1000", &[("PERFLOOM_SAMPLING_STACK_BYTES", "8192")]),
    ];
    let has_perf = Command::new("perf").arg("--version").output().is_ok_and(|output| output.status.success());
    commands.extend([8192, 32768].into_iter().filter(|_| has_perf).map(perf));
    let directory = job.parent().expect("a scratch directory");
    commands
        .iter_mut()
        .for_each(|command| _ = command.arg(job).args(arguments.split(' ')).current_dir(directory));
    commands
}

/// `slowdowns` are in the order of [`contenders`].
pub fn compare(slowdowns: &[f64]) {
    at_most("slowdown at the default rate, perf events", slowdowns[1], "%", 2.0);
    at_most("slowdown at the default rate, timers", slowdowns[2], "%", 2.0);
    let [_, _, _, ours, ours_short, perf, perf_long] = *slowdowns else {
        figure("slowdown at 1 kHz", slowdowns[3], "%");
        return println!("  perf is not on the PATH, so it was not compared");
    };
    for (stacks, ours, perf) in [
        ("each with its default", ours, perf),
        ("both with 8 KB", ours_short, perf),
        ("both with 32 KB", ours, perf_long),
    ] {
        at_most(
            &format!("slowdown at 1 kHz against perf, {stacks}"),
            ours,
            "%",
            (100.0 * perf).round() / 100.0,
        );
    }
}

pub fn run() {
    one_thread();
    every_core();
}

/// With no core to spare, the recorder's own work comes out of the job's time too. The job is short,
/// because the recorder looks for blocked threads most often in the first 2 s.
fn every_core() {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let job = compile("interrupted", scratch.path(), &["-pthread".into()]);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut commands = contenders(&job, &format!("{cores} 20000 4 500000000"));
    let mut taken = vec![Vec::new(); commands.len()];
    for _ in 0..ROUNDS {
        for (command, taken) in commands.iter_mut().zip(&mut taken) {
            let output = command.stderr(Stdio::null()).output().expect("the command starts");
            taken.extend(
                String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| line.parse::<f64>().ok()),
            );
        }
    }
    let taken: Vec<f64> = taken.into_iter().map(median).collect();
    println!("sampling a job that fills all {cores} cores for 2 s");
    figure("time taken from the job with nothing watching", taken[0], "%");
    compare(&taken.iter().map(|percent| percent - taken[0]).collect::<Vec<_>>());
}

fn one_thread() {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let (job, source) =
        (scratch.path().join("job"), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/split.c"));
    once(Command::new("cc").args(["-O2", "-g", "-fomit-frame-pointer", "-pthread", source, "-o"]).arg(&job));
    let mut commands = contenders(&job, "work=40");

    // Each run is held against the plain runs just before and after it, as the machine's speed drifts.
    let mut ratios = vec![Vec::new(); commands.len()];
    let mut before = seconds(&mut commands[0]);
    for at in (0..ROUNDS).flat_map(|_| 1..ratios.len()).collect::<Vec<_>>() {
        let (sampled, after) = (seconds(&mut commands[at]), seconds(&mut commands[0]));
        ratios[at].push(2.0 * sampled / (before + after));
        ratios[0].push(after);
        before = after;
    }
    let plain = median(ratios[0].clone());
    let slowdowns: Vec<f64> = ratios.into_iter().map(|ratios| 100.0 * (median(ratios) - 1.0)).collect();
    println!("sampling a busy thread");
    figure("the job alone", plain, "s");
    compare(&slowdowns);
    let recorded = bytes(&scratch.path().join("fast"), ".rec");
    figure("recorded at 1 kHz", recorded / plain / 1e3, "kB a second");
    if commands.len() < 6 {
        return;
    }
    at_most("bytes at 1 kHz", recorded / bytes(scratch.path(), "8192.data"), "x perf's", 0.01);
    // The whole command, with the start and the end of each tool.
    let [perf, ours, alone] = medians(7, [5, 3, 0].map(|at| commands.remove(at)));
    figure("wall time of perf record at 1 kHz", perf.seconds / alone.seconds, "x the job's");
    figure("wall time of record at 1 kHz", ours.seconds / alone.seconds, "x the job's");
    at_most("wall time of record at 1 kHz", ours.seconds / perf.seconds, "x perf's", 1.0);
    figure("CPU time of job and perf record at 1 kHz", perf.cpu_seconds / alone.cpu_seconds, "x the job's");
    figure("CPU time of job and recorder at 1 kHz", ours.cpu_seconds / alone.cpu_seconds, "x the job's");
    at_most("CPU time of job and recorder at 1 kHz", ours.cpu_seconds / perf.cpu_seconds, "x perf's", 1.0);
}
