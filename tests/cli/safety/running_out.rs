//! Too little memory, too few threads, and a store that changes under its reader.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::resource::{Resource, setrlimit};

use super::{run_in, set_mode, tree};
use crate::programs::{Running, Scratch};
use crate::support::{Outcome, PERFLOOM, corpus, example, isolated};
use crate::viewer::Served;

const MIB: u64 = 1 << 20;

/// A user that has no other process, so that its limit counts only ours.
const UNUSED_USER: u32 = 54_321;

const COMMANDS: [&str; 7] = [
    "report",
    "table spans",
    "report -o out/result",
    "import -o out/result",
    "archive --levels 1 -o out/result",
    "export --format parquet -o out/result",
    "export --format rocpd -o out/result",
];

/// A directory that any user can work in, with a log and an empty `out`.
fn place() -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("out")).unwrap();
    fs::copy(example().join("prof_0.gz"), scratch.path("log.gz")).unwrap();
    set_mode(scratch.directory.path(), 0o755);
    set_mode(&scratch.path("log.gz"), 0o644);
    set_mode(&scratch.path("out"), 0o777);
    scratch
}

/// The words of `line` under a limit, as on a host with 256 cores. glibc would allow that 2,048 arenas.
fn limited(scratch: &Scratch, resource: Resource, limit: u64, line: &str) -> Command {
    // The directories above the program may be closed to another user, so it is run by a descriptor.
    let mut command = isolated("/proc/self/fd/0");
    command.stdin(File::open(PERFLOOM).unwrap()).args(line.split_whitespace());
    command.env("RAYON_NUM_THREADS", "256").env("MALLOC_ARENA_MAX", "2048");
    command.current_dir(scratch.directory.path());
    // Root is not held to the limit on processes.
    if resource == Resource::RLIMIT_NPROC && nix::unistd::geteuid().is_root() {
        command.uid(UNUSED_USER).gid(UNUSED_USER);
    }
    // SAFETY: setting a limit is safe between fork and exec.
    unsafe { command.pre_exec(move || Ok(setrlimit(resource, limit, limit)?)) };
    command
}

/// Empties `out`, and returns the names that it had.
fn take_outputs(scratch: &Scratch) -> Vec<String> {
    let entries = scratch.path("out").read_dir().unwrap().map(|entry| entry.unwrap());
    let take = |entry: fs::DirEntry| {
        fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).unwrap();
        entry.file_name().into_string().unwrap()
    };
    entries.map(take).collect()
}

#[test]
fn a_small_input_needs_neither_much_address_space_nor_a_second_thread() {
    let scratch = place();
    for line in COMMANDS.map(|line| format!("{line} log.gz")) {
        let unlimited = run_in(&scratch, &line).ok();
        let outputs = take_outputs(&scratch);
        for (resource, limit) in
            [(Resource::RLIMIT_AS, 400 * MIB), (Resource::RLIMIT_NPROC, 1), (Resource::RLIMIT_NPROC, 20)]
        {
            let outcome = Outcome::of(&mut limited(&scratch, resource, limit, &line)).ok();
            assert!(outcome.stdout == unlimited.stdout, "{line} with {resource:?} at {limit}");
            assert_eq!(take_outputs(&scratch), outputs);
        }
    }
}

#[test]
fn threads_that_cannot_be_had_are_an_error_that_names_the_limit() {
    let scratch = place();
    for line in ["import -j 8 -o out/result log.gz", "serve --port 0 --nodes 0 trace.json"] {
        fs::write(scratch.path("trace.json"), r#"[{"ph":"X","name":"a","pid":1,"tid":1,"ts":0,"dur":1}]"#)
            .unwrap();
        set_mode(&scratch.path("trace.json"), 0o644);
        let outcome = Outcome::of(&mut limited(&scratch, Resource::RLIMIT_NPROC, 1, line));
        outcome.fails_with(1, &["cannot start threads", "`ulimit -u` allows you 1 ", "-j"]);
        assert_eq!(take_outputs(&scratch), [""; 0]);
    }
}

#[test]
fn a_server_answers_within_a_limit_on_address_space() {
    let scratch = place();
    let served =
        Served::start(&mut limited(&scratch, Resource::RLIMIT_AS, 400 * MIB, "serve --port 0 log.gz"));
    assert!(served.json("table/names").to_string().contains("stencil"));
}

/// Raises the limit in steps until `line` succeeds, so that memory runs out at many places. Each run before
/// that must fail cleanly, and the last must give the whole result.
#[track_caller]
fn check_every_limit(scratch: &Scratch, line: &str, step_mebibytes: usize) {
    let starts = |mebibytes: &u64| {
        let output = limited(scratch, Resource::RLIMIT_AS, mebibytes * MIB, "table").output();
        output.is_ok_and(|output| output.status.success())
    };
    let least = (8..400).find(starts).unwrap() + 1;
    let whole = run_in(scratch, line).ok().stdout;
    take_outputs(scratch);
    let succeeds = |&mebibytes: &u64| {
        let outcome = Outcome::of(&mut limited(scratch, Resource::RLIMIT_AS, mebibytes * MIB, line));
        let outputs = take_outputs(scratch);
        if outcome.code == Some(0) {
            assert!(outcome.stdout == whole, "{line} gives less in {mebibytes} MiB: {}", outcome.stderr);
            return true;
        }
        assert_eq!(outputs, [""; 0], "{line} in {mebibytes} MiB");
        outcome.fails_with(1, &["out of memory", &format!("`ulimit -v` allows {} KiB", mebibytes << 10)]);
        false
    };
    let enough = (least..1000).step_by(step_mebibytes).find(succeeds).unwrap();
    assert!(enough > least, "{line} never ran out");
}

#[test]
fn wherever_memory_runs_out_there_is_one_line_and_nothing_is_left() {
    let scratch = place();
    let event = |at| format!(r#"{{"ph":"X","name":"step {at}","pid":1,"tid":1,"ts":{at},"dur":1}}"#);
    let events = Vec::from_iter((0..20_000).map(event));
    fs::write(scratch.path("trace.json"), format!("[{}]", events.join(","))).unwrap();
    for writer in ["report", "archive --levels 1", "export --format parquet", "export --format rocpd"] {
        check_every_limit(&scratch, &format!("{writer} -o out/result trace.json"), 4);
    }
}

#[test]
fn a_limit_that_leaves_no_room_for_the_first_allocation_still_ends_the_program() {
    let scratch = place();
    // The loader fails at the lowest limits, and above those lies a narrow range in which only we do.
    let outcome = |kibibytes: u64| {
        let output = limited(&scratch, Resource::RLIMIT_AS, kibibytes << 10, "--version").output();
        output.ok().map(Outcome::from)
    };
    let starts = |&kibibytes: &u64| outcome(kibibytes).is_some_and(|outcome| outcome.code == Some(0));
    let enough = (8 << 10..400 << 10).step_by(1 << 10).find(starts).unwrap();
    let mut ours: Vec<Outcome> = (enough - (2 << 10)..enough).step_by(16).filter_map(outcome).collect();
    ours.retain(|outcome| outcome.stderr.starts_with("perfloom: "));
    assert!(!ours.is_empty());
    ours.into_iter().for_each(|outcome| outcome.fails_with(1, &["out of memory", "ulimit -v"]));
}

#[test]
fn a_lack_of_memory_is_not_taken_for_a_damaged_input_or_a_missing_binary() {
    let scratch = place();
    run_in(&scratch, "archive --levels 1 log.gz -o archive").ok();
    check_every_limit(&scratch, "table names archive", 1);

    let Some(case) = corpus("hpctoolkit/v4-halo") else { return };
    // Zeros after its end leave a binary valid, and make it too large to be mapped at first.
    let binary = fs::read(case.join("program/halo")).unwrap();
    fs::write(scratch.path("halo"), [binary, vec![0; 32 * MIB as usize]].concat()).unwrap();
    std::os::unix::fs::symlink(case.join("measurements"), scratch.path("measurements")).unwrap();
    check_every_limit(&scratch, "table functions measurements --ignore-structs -I .", 8);
}

fn with_store() -> Scratch {
    let scratch = place();
    run_in(&scratch, "import log.gz -o run.loom").ok();
    scratch
}

fn truncate_store(scratch: &Scratch) {
    for file in tree(&scratch.path("run.loom")).into_iter().filter(|path| path.is_file()) {
        File::create(file).unwrap();
    }
}

#[test]
fn a_server_keeps_its_profile_however_the_store_is_overwritten() {
    let replace =
        |scratch: &Scratch| drop(run_in(scratch, "import log.gz --stop-trim 1 -f -o run.loom").ok());
    let scribble = |scratch: &Scratch| {
        for file in tree(&scratch.path("run.loom")).into_iter().filter(|path| path.is_file()) {
            fs::write(&file, vec![0xff; file.metadata().unwrap().len() as usize]).unwrap();
        }
    };
    // Where TMPDIR cannot take the server's copy, that is in memory.
    for (start, tmpdir) in [("serve", "out"), ("serve", "absent"), ("attach", "out")] {
        for overwrite in [replace, scribble, truncate_store] {
            let scratch = with_store();
            let mut serve = crate::support::command(start, &[&"--port=0", &scratch.path("run.loom")]);
            let served = Served::start(serve.env("TMPDIR", scratch.path(tmpdir)));
            let expected = run_in(&scratch, "table spans --format csv run.loom").ok().stdout;
            overwrite(&scratch);
            assert!(served.ask("GET", "api/table/spans.csv", "").body == expected.as_bytes());
            assert_eq!(take_outputs(&scratch), [""; 0]);
        }
    }
}

#[test]
fn another_command_says_that_its_store_was_cut() {
    let scratch = with_store();
    // The rows do not fit into a pipe, so the command waits with most of the store still to be read.
    let mut export = crate::support::command("export --format chrome -o -", &[&scratch.path("run.loom")]);
    let mut export = Running::start(&mut export);
    assert!(!export.line().is_empty());
    truncate_store(&scratch);
    let outcome = export.finish();
    assert!(
        outcome.code == Some(1) && outcome.stderr.contains("an input was cut short"),
        "{}",
        outcome.stderr
    );
}
