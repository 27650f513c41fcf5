//! Inputs of any size, in each format but Legion's.

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../../../tests/cli/hpctoolkit/writer.rs"]
mod hpcrun;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::measure::once;
use crate::{compile_with_stamps, perfloom, traces};

fn write(path: &Path, head: &str, count: u64, item: impl Fn(&mut BufWriter<File>, u64) -> io::Result<()>) {
    let mut out = BufWriter::new(File::create(path).expect("a scratch file"));
    let written =
        out.write_all(head.as_bytes()).and_then(|()| (0..count).try_for_each(|at| item(&mut out, at)));
    written.and_then(|()| out.flush()).expect("room for the input");
}

pub fn chrome(path: &Path, scale: u64) {
    traces::generate(path, traces::operator, 10_000_000 * scale).expect("room for the trace");
}

pub fn exported(path: &Path, scale: u64, format: &str) {
    let scratch = tempfile::NamedTempFile::new().expect("a scratch file");
    chrome(scratch.path(), scale);
    once(perfloom(&format!("export --format {format} -o")).args([path, scratch.path()]));
}

pub fn many_names(path: &Path, scale: u64) {
    write(path, "[\n", 40_000 * scale, |out, at| {
        let (thread, name, start) = (at / 40, at / 2, at % 40 * 100);
        let place = format!(r#""pid":{},"tid":{thread}"#, thread / 10);
        writeln!(out, r#"{{"ph":"X",{place},"ts":{start},"dur":{},"name":"request {name}"}},"#, 10 + at % 83)
    });
}

/// Every profile has the same tree, with four calls from each frame, and values and a trace of its own.
pub fn measurements(directory: &Path, profiles: u64, frames: u64) {
    let functions = frames / 10;
    for rank in 0..profiles as u32 {
        let mut thread = hpcrun::Thread { rank, ..hpcrun::Thread::new(&[hpcrun::TIME]) };
        for frame in 0..frames {
            let address = 0x100 * (1 + frame / 4 * 7919 % functions) + 0x10 * (frame % 4);
            let seconds = ((frame * 31 + u64::from(rank)) % 17) as f64 / 200.0;
            let is_leaf = 4 * (frame + 1) >= frames;
            let id =
                thread.node(hpcrun::MAIN + frame as u32 / 4, 1, address, &[seconds][..usize::from(is_leaf)]);
            thread
                .trace
                .extend((is_leaf && frame % 4 == 0).then_some((hpcrun::EPOCH + frame * 5_000_000, id)));
        }
        thread.save(directory);
    }
    let names: Vec<String> = (0..functions).map(|function| format!("function_{function}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    hpcrun::describe(directory, "/opt/app", "/src/app.c", &names, &[]);
}

/// A step has three spans.
pub fn recording(directory: &Path, ranks: u64, steps: u64) {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let job = compile_with_stamps("steps", scratch.path());
    for rank in 0..ranks {
        let mut command = perfloom("record -q -o");
        command.arg(directory).arg(&job).arg(steps.to_string()).env("PMI_JOBID", "growth");
        once(command.env("PMI_RANK", rank.to_string()).env("PMI_SIZE", ranks.to_string()));
    }
}

pub fn mantid(path: &Path, scale: u64) {
    write(path, "START_POINT: 1700000000000000000 MAX_THREAD: 4\n", 20_000 * scale, |out, at| {
        // Three algorithms, and then the one that called them.
        let (begun, step) = (at / 4 * 4_000_000, at % 4);
        let (start, length) =
            if step == 3 { (begun, 3_900_000) } else { (begun + step * 1_000_000 + 10, 900_000) };
        let (name, end) = (at * 13 % 50, start + length);
        writeln!(out, "ThreadID=1, AlgorithmName=Step{name}, StartTime={start}, EndTime={end}")
    });
}

pub fn sprof(path: &Path, scale: u64) {
    write(path, "", 10_000 * scale, |out, event| {
        let names = ["SEvt__setIndex", "QSim__simulate_HEAD", "QSim__simulate_TAIL", "SEvt__endIndex"];
        names.iter().zip(0..).try_for_each(|(name, step)| {
            let (time, rss) = (1_700_000_000_000_000 + 1000 * event + 200 * step, 20_000 + event + step);
            writeln!(out, "A{event:03}_{name}:{time},{},{rss}", 2 * rss)
        })
    });
}
