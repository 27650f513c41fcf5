//! What recording with every probe on adds to a loop of tiny writes, and to three real jobs.

use std::path::Path;
use std::process::Command;

use crate::compile;
use crate::measure::{at_most, figure, median, once, output};

const ROUNDS: usize = 11;
const RECORD: [&str; 7] = [env!("CARGO_BIN_EXE_perfloom"), "record", "-q", "--force", "-o", "out", "--"];

/// It takes seconds to compile, most of them in templates.
const CPP_SOURCE: &str = "#include <bits/stdc++.h>
    int main(int, char **words) { return std::regex_search(words[0], std::regex(words[1])); }";

/// The median of a figure alone, and of its ratio under `record`. The two take turns to go first.
fn paired(mut measure: impl FnMut(&[&str]) -> f64) -> (f64, f64) {
    let round = |round: usize| {
        let mut figures = [0.0; 2];
        for side in [round % 2, 1 - round % 2] {
            figures[side] = measure(if side == 0 { &[] } else { &RECORD });
        }
        (figures[0], figures[1] / figures[0])
    };
    let (alone, ratios) = (0..ROUNDS).map(round).unzip();
    (median(alone), median(ratios))
}

fn command(directory: &Path, words: &[&[&str]]) -> Command {
    let words = words.concat();
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .current_dir(directory)
        .envs([("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")]);
    command
}

/// The job's own time is what `bash` measures around it, inside `record`. So it leaves out the recorder's start
/// and the naming of addresses at the end, which are given apart.
fn real_job(name: &str, directory: &Path, launcher: &[&str], job: &str) {
    let script = format!("TIMEFORMAT=%R; {{ time {job} > /dev/null 2>&1; }} 2> seconds");
    if !command(directory, &[launcher, &["bash", "-c", &script]]).output().is_ok_and(|it| it.status.success())
    {
        return println!("{name}: skipped, as `{job}` does not run here");
    }
    let mut around = [Vec::new(), Vec::new()];
    let (alone, ratio) = paired(|record| {
        let whole = once(&mut command(directory, &[launcher, record, &["bash", "-c", &script]])).seconds;
        let printed = std::fs::read_to_string(directory.join("seconds")).expect("bash has written the time");
        let own: f64 = printed.lines().next().and_then(|line| line.parse().ok()).expect("a time");
        around[usize::from(!record.is_empty())].push(whole - own);
        own
    });
    let [around_alone, around_recorded] = around.map(median);
    println!("{name}");
    figure("alone", alone, "s");
    at_most("record adds to the job", 100.0 * (ratio - 1.0), "%", 2.0);
    figure("record adds before and after it", around_recorded - around_alone, "s");
}

pub fn run() {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let directory = scratch.path();
    compile("tiny_writes", directory, &[]);
    let (alone, ratio) = paired(|record| {
        output(&mut command(directory, &[record, &["./tiny_writes"]])).trim().parse().expect("a time")
    });
    println!("a write of 8 bytes");
    figure("alone", alone, "ns");
    at_most("under record", ratio, "x that", 1.2);

    std::fs::write(directory.join("search.cpp"), CPP_SOURCE).expect("room for a source file");
    real_job("a g++ compile", directory, &[], "g++ -O2 -c search.cpp");
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/cases/programs");
    if ["in.melt", "job.py"].iter().any(|name| std::fs::copy(cases.join(name), directory.join(name)).is_err())
    {
        return println!("LAMMPS and pandas: skipped, as they need ../shared");
    }
    real_job(
        "LAMMPS on two ranks",
        directory,
        &["mpirun.openmpi", "--allow-run-as-root", "-n", "2"],
        "lmp -in in.melt",
    );
    real_job("pandas' apply", directory, &[], "python3 job.py pandas_apply");
}
