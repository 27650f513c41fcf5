//! What `perf record` writes on this machine, with `perf report` as the judge.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::stacks;
use crate::programs::Scratch;
use crate::support::*;

/// Without optimisation nothing is inlined, and a leaf has a frame like any other function.
fn compile(flag: &str) -> PathBuf {
    let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("for_perf{flag}"));
    let source = project("tests/programs/for_perf.c");
    Outcome::of(
        Command::new("cc")
            .args(["-O0", "-g", "-Wall", "-Werror", "-pthread", flag, "-o"])
            .args([&program, &source]),
    )
    .ok();
    program
}

static WITH_POINTERS: LazyLock<PathBuf> = LazyLock::new(|| compile("-fno-omit-frame-pointer"));
static WITHOUT_POINTERS: LazyLock<PathBuf> = LazyLock::new(|| compile("-fomit-frame-pointer"));

/// perf keeps its copies of binaries in the scratch directory.
fn in_scratch(scratch: &Scratch, program: &str, line: &str) -> Command {
    let mut command = isolated(program);
    command.args(line.split(' ')).current_dir(scratch.directory.path()).env("HOME", scratch.directory.path());
    command
}

/// Records a copy of `program`, as `./app`, into `perf.data`.
fn recorded(flags: &str, program: &Path) -> Option<Scratch> {
    let scratch = Scratch::new();
    on_path("perf")?;
    is_allowed(&mut in_scratch(&scratch, "perf", "stat -e cpu-clock true"), "perf events").then_some(())?;
    Outcome::of(isolated("cp").arg(program).arg(scratch.path("app"))).ok();
    let mut record =
        in_scratch(&scratch, "perf", &format!("record -q --no-bpf-event -o perf.data {flags} ./app"));
    if flags.contains("-o -") {
        record.stdout(fs::File::create(scratch.path("perf.data")).unwrap());
    }
    Outcome::of(&mut record).ok();
    Some(scratch)
}

/// The percentage of each function, or of each module, in one metric.
type Shares = BTreeMap<String, f64>;

fn our_shares(scratch: &Scratch, table: &str, metric: &str, column: &str) -> Shares {
    let read = |name: &str| {
        let printed =
            Outcome::of(&mut in_scratch(scratch, PERFLOOM, &format!("table {name} --format csv perf.data")));
        Vec::from_iter(
            rows(&printed.ok().stdout, b',').into_iter().filter(|row| row.text("metric") == metric),
        )
    };
    let (total, mut shares) = (read("metrics")[0].float("total"), Shares::new());
    for row in read(table) {
        *shares.entry(row.text(table.trim_end_matches('s')).to_owned()).or_default() +=
            100.0 * row.float(column) / total;
    }
    shares
}

/// From the first column of the section of `event`.
fn perfs_shares(scratch: &Scratch, flags: &str, event: &str) -> Shares {
    let line = format!("report --stdio -i perf.data -g none --no-inline -t | {flags}");
    let report = Outcome::of(&mut in_scratch(scratch, "perf", &line)).ok().stdout;
    let section =
        report.split("# Samples: ").find(|section| section.lines().next().unwrap().contains(event)).unwrap();
    let mut shares = Shares::new();
    for cells in section
        .lines()
        .filter(|line| line.contains('|') && !line.starts_with('#'))
        .map(|line| line.split('|'))
    {
        let cells: Vec<&str> = cells.map(str::trim).collect();
        let name = cells[cells.len() - 1].trim_start_matches("[.] ").trim_start_matches("[k] ");
        *shares.entry(name.to_owned()).or_default() += cells[0].trim_end_matches('%').parse::<f64>().unwrap();
    }
    shares
}

/// The percentage of a few samples. One that falls in a prologue or a page fault may lack callers, for perf or for us.
const STRAYS: f64 = 2.0;

#[track_caller]
fn assert_agree(ours: &Shares, theirs: &Shares, names: &[&str], slack: f64) {
    for &name in names {
        let [our_share, their_share] = [ours, theirs].map(|shares| shares.get(name).copied().unwrap_or(0.0));
        // perf prints hundredths of a percent.
        let is_close = (our_share - their_share).abs() <= 0.01 * their_share + 0.006 + slack;
        assert!(
            is_close && their_share > 0.0,
            "{name}: {our_share} against {their_share}\n{ours:?}\n{theirs:?}"
        );
    }
}

const CPU_TIME: &str = "CPUTIME (sec)";
const LEAVES: [&str; 4] = ["heavy", "light", "in_child", "after_exec"];

#[track_caller]
fn assert_agrees_with_perf_report(scratch: &Scratch, judges_callers: bool) {
    let own = perfs_shares(scratch, "--no-children --sort sym", "cpu-clock");
    assert_agree(&our_shares(scratch, "functions", CPU_TIME, "exclusive"), &own, &LEAVES, 0.0);
    let ours = our_shares(scratch, "functions", CPU_TIME, "inclusive");
    if judges_callers {
        let with_callees = perfs_shares(scratch, "--children --sort sym", "cpu-clock");
        assert_agree(&ours, &with_callees, &["heavy", "light", "in_child", "worker", "step"], STRAYS);
    }
    assert!(ours["worker"] >= ours["heavy"] + ours["light"] - STRAYS, "{ours:?}");
    // perf 6.1 unwinds no copied stack after an exec, so it can judge neither `main` nor `after_exec`.
    assert!(ours["main"] >= ours["in_child"] + ours["after_exec"] - STRAYS, "{ours:?}");
}

#[test]
fn frame_pointers_two_events_and_the_kernel() {
    let Some(scratch) = recorded("-g -e cpu-clock/period=500000/ -e page-faults/period=7/", &WITH_POINTERS)
    else {
        return;
    };
    assert_agrees_with_perf_report(&scratch, true);
    let faults = our_shares(&scratch, "functions", "page-faults/period=7/", "exclusive");
    assert_agree(
        &faults,
        &perfs_shares(&scratch, "--no-children --sort sym", "page-faults"),
        &["touch"],
        0.0,
    );

    let modules = perfs_shares(&scratch, "--no-children --sort dso", "cpu-clock");
    if !modules.contains_key("[kernel.kallsyms]") {
        return announce_skip("this user may not sample the kernel");
    }
    assert_agree(&our_shares(&scratch, "modules", CPU_TIME, "exclusive"), &modules, &["app"], 0.0);
    let mut in_kernel = perfs_shares(&scratch, "--no-children --sort sym", "cpu-clock");
    in_kernel.retain(|name, _| name != "touch" && !LEAVES.contains(&name.as_str()));
    // Some of the kernel's functions have several names, and which function is the hottest varies.
    let ours = our_shares(&scratch, "functions", CPU_TIME, "exclusive");
    let agreed: f64 = in_kernel.iter().filter_map(|(name, share)| Some(share.min(*ours.get(name)?))).sum();
    assert!(agreed > 0.5 * in_kernel.values().sum::<f64>(), "{ours:?}\n{in_kernel:?}");
}

#[test]
fn copied_stacks_in_a_file_a_packed_file_a_stream_and_a_directory() {
    for wrapping in ["", " -z", " -o -", " --threads"] {
        let flags = format!("--call-graph dwarf,4096 -e cpu-clock -F 499{wrapping}");
        let Some(scratch) = recorded(&flags, &WITHOUT_POINTERS) else { return };
        // perf 6.1 does not unwind the copied stacks of a stream.
        assert_agrees_with_perf_report(&scratch, wrapping != " -o -");
    }
}

#[test]
fn a_binary_that_has_changed_is_taken_from_perfs_copies_and_never_guessed() {
    let Some(scratch) = recorded("--call-graph dwarf,4096 -e cpu-clock -F 499", &WITHOUT_POINTERS) else {
        return;
    };
    let before = our_shares(&scratch, "functions", CPU_TIME, "inclusive");
    fs::create_dir(scratch.path("moved"))
        .and_then(|()| fs::rename(scratch.path("app"), scratch.path("moved/app")))
        .unwrap();
    fs::copy(&*WITH_POINTERS, scratch.path("app")).unwrap();
    assert_eq!(our_shares(&scratch, "functions", CPU_TIME, "inclusive"), before);

    // Other commands have another home, and so lack those copies.
    let input = scratch.path("perf.data");
    let has_names =
        |flags: &str| stacks(flags, &input).iter().any(|stack| stack.contains("worker;step;heavy"));
    assert_eq!([has_names(""), has_names(&format!("-I {}", scratch.path("moved").display()))], [false, true]);
    assert_eq!(health(&input)["different_binary"], 1);
}

#[test]
fn code_without_frame_pointers_is_pointed_out() {
    let Some(scratch) = recorded("-g -e cpu-clock", &WITHOUT_POINTERS) else { return };
    assert!(run("report", &[&scratch.path("perf.data")]).ok().stderr.contains("--call-graph dwarf`"));
}
