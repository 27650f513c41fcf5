//! Inputs that are larger than the memory that a command may use.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::sys::resource::{Resource, setrlimit};
use perfloom_recording_codec::{Record, chunk, file_header, stop};

use super::{run_in, tree};
use crate::programs::{Running, Scratch};
use crate::support::{Outcome, command, rows, table};

const MIB: u64 = 1 << 20;

/// The columns of this many steps take 57 MiB.
const STEPS: u32 = 750_000;
const DATA_LIMIT: u64 = 48 * MIB;

/// Writes a rank's file, in which each step of 100 ns holds a solve that takes `30 + rank % 7` ns.
fn write_rank(directory: &Path, rank: u64, steps: u32) {
    let mut file = file_header().to_vec();
    for first in (0..steps).step_by(10_000) {
        let head = [
            Record::Writer {
                run: 1,
                rank,
                host: b"node",
                pid: 7,
                started: 1000 + rank,
                started_wall: 1 << 60,
            },
            Record::Thread { tid: 7, depth: 0 },
            Record::Anchor { time: 10_000, tick_ns: 1.0 },
            Record::Name { slot: 0, category: b"", text: b"step" },
            Record::Name { slot: 1, category: b"", text: b"solve" },
        ];
        let last = steps.min(first + 10_000);
        let events = (first..last).map(|step| 100 * step).flat_map(|ticks| {
            [
                Record::Begin { ticks, slot: 0 },
                Record::Begin { ticks: ticks + 10, slot: 1 },
                Record::End { ticks: ticks + 40 + rank as u32 % 7 },
                Record::End { ticks: ticks + 100 },
            ]
        });
        let end = Record::Stop { time: 10_000 + 100 * u64::from(steps), reason: stop::ENDED };
        let mut records = Vec::new();
        let all = head.into_iter().chain(events).chain((last == steps).then_some(end));
        all.for_each(|record| record.encode(&mut records));
        chunk::write_sealed(&records, &mut file);
    }
    fs::create_dir_all(directory).unwrap();
    fs::write(directory.join(format!("0000000000000001.r{rank}.node.7.0.rec")), file).unwrap();
}

/// A directory with the recording `run`, and an empty `scratch` that is sure to be on a disk.
fn place(steps: u32) -> Scratch {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let scratch = Scratch { recording: directory.path().join("run"), directory };
    write_rank(&scratch.recording, 0, steps);
    fs::create_dir(scratch.path("scratch")).unwrap();
    scratch
}

fn limited(scratch: &Scratch, line: &str, limits: &'static [(Resource, u64)]) -> Command {
    let mut command = command(line, &[]);
    command.current_dir(scratch.directory.path()).env("TMPDIR", scratch.path("scratch"));
    let set_limits = || limits.iter().try_for_each(|&(resource, most)| Ok(setrlimit(resource, most, most)?));
    // SAFETY: setting a limit is safe between fork and exec.
    unsafe { command.pre_exec(set_limits) };
    command
}

#[test]
fn a_profile_larger_than_the_limit_on_data_is_imported_and_summed() {
    let scratch = place(STEPS);
    let run = |line| Outcome::of(&mut limited(&scratch, line, &[(Resource::RLIMIT_DATA, DATA_LIMIT)])).ok();
    assert_eq!(run("import run -o run.loom").stderr, "");
    assert!(scratch.path("run.loom/spans.arrow").metadata().unwrap().len() > DATA_LIMIT);
    let names = rows(&run("table names --format csv run.loom").stdout, b',');
    let sums =
        Vec::from_iter(names.iter().map(|row| (row.text("name"), row.int("count"), row.int("self_ns"))));
    let steps = i64::from(STEPS);
    assert_eq!(sums, [("step", steps, 70 * steps), ("solve", steps, 30 * steps)]);
}

#[test]
fn a_disk_without_room_is_named_and_leaves_no_output() {
    let scratch = place(STEPS);
    let limits = &[(Resource::RLIMIT_DATA, DATA_LIMIT), (Resource::RLIMIT_FSIZE, MIB)];
    let outcome = Outcome::of(&mut limited(&scratch, "import run -o run.loom", limits));
    assert_eq!(outcome.code, Some(1), "{outcome:?}");
    for words in [scratch.path("scratch").to_str().unwrap(), "set TMPDIR", "out of memory"] {
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
    }
    assert!(!scratch.path("run.loom").exists());
}

#[test]
fn no_output_depends_on_the_budget() {
    let scratch = place(40_000);
    for line in [
        "report run",
        "table spans run --start-trim 100 --stop-trim 3500",
        "export --format perfetto -o - run",
        "diff run run",
    ] {
        let output = |flags: &str| {
            let output = limited(&scratch, &format!("{line} {flags}"), &[]).output().unwrap();
            assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
            output.stdout
        };
        assert!(output("") == output("--memory-budget 1"), "{line}");
    }
}

#[test]
fn the_scratch_files_have_no_names_and_so_outlast_no_kill() {
    let scratch = place(40_000);
    // The rows do not fit into a pipe, so the command waits with its profile in place.
    let mut printing = Running::start(&mut limited(&scratch, "table spans run --memory-budget 1", &[]));
    assert!(printing.line().starts_with("span"));
    let maps = fs::read_to_string(format!("/proc/{}/maps", printing.1)).unwrap();
    assert!(maps.contains(scratch.path("scratch").canonicalize().unwrap().to_str().unwrap()), "{maps}");
    assert_eq!(tree(&scratch.path("scratch")).len(), 1);
}

#[test]
fn a_long_table_is_aligned_and_has_one_heading_however_many_batches_it_takes() {
    let scratch = place(6_000);
    let text = run_in(&scratch, "table spans run").ok().stdout;
    let heading = text.lines().next().unwrap();
    let with_parents = Vec::from_iter(text.lines().filter(|line| line.contains("solve")));
    assert_eq!((text.lines().count(), with_parents.len()), (12_001, 6_000));
    assert!(with_parents.iter().all(|line| line.len() == heading.len()));
    assert_eq!(table("spans", &scratch.recording).len(), 12_000);
    let json = run_in(&scratch, "table spans run --format json").ok().stdout;
    assert_eq!(serde_json::from_str::<Vec<serde_json::Value>>(&json).unwrap().len(), 12_000);
}

#[test]
fn a_recording_is_not_refused_for_the_size_of_a_file() {
    let scratch = place(10);
    let file = tree(&scratch.recording).pop().unwrap();
    // Zeros may lie between chunks. There are more of them than the command may hold.
    File::options().write(true).open(file).unwrap().set_len(2 * DATA_LIMIT).unwrap();
    let limits = &[(Resource::RLIMIT_DATA, DATA_LIMIT), (Resource::RLIMIT_FSIZE, MIB)];
    let outcome = Outcome::of(&mut limited(&scratch, "table spans --format csv run", limits)).ok();
    assert_eq!(rows(&outcome.stdout, b',').len(), 20);
}

#[test]
fn ranks_that_are_read_in_batches_give_what_they_give_when_read_at_once() {
    let scratch = place(3);
    (1..2100).for_each(|rank| write_rank(&scratch.recording, rank, 3));
    let tables = || ["spans", "tracks", "clocks"].map(|name| table(name, &scratch.recording));
    let in_batches = tables();
    assert_eq!(in_batches[0].len(), 2100 * 6);
    // A name that does not tell its rank makes the reader take all files at once.
    fs::rename(tree(&scratch.recording).pop().unwrap(), scratch.recording.join("renamed")).unwrap();
    assert!(in_batches == tables());
}
