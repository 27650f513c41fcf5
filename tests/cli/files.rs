//! The calls on files, held to `strace`, to the files' sizes and to the programs' sources.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::programs::{Scratch, build};
use crate::sampling::CPU;
use crate::support::*;

static FILE_CALLS: LazyLock<PathBuf> =
    LazyLock::new(|| build("cc", "tests/programs/file_calls.c", &["-g".into(), "-ldl".into()]));

const COUNTS: [&str; 6] = ["opens", "reads", "writes", "syncs", "read_bytes", "write_bytes"];

/// The rows of `files`, with paths from the scratch directory on where they lie in it.
fn files(scratch: &Scratch) -> BTreeMap<String, Row> {
    let directory = format!("{}/", scratch.directory.path().canonicalize().unwrap().display());
    let name = |row: &Row| row.text("path").trim_start_matches(&directory).to_owned();
    table("files", &scratch.recording).into_iter().map(|row| (name(&row), row)).collect()
}

fn recorded(mode: &str) -> (Scratch, Outcome) {
    let scratch = Scratch::new();
    let outcome = Outcome::of(&mut scratch.record("-q", &FILE_CALLS, mode));
    (scratch, outcome)
}

/// The [`COUNTS`] of each `.dat` file, from the system calls of a run without us.
fn traced(strace: &Path, program: &Path, arguments: &[&str]) -> BTreeMap<String, [i64; 6]> {
    let scratch = Scratch::new();
    let mut trace = isolated(strace);
    trace.args(["-ff", "-y", "-s", "0", "-o", "trace"]).arg(program).args(arguments);
    Outcome::of(trace.current_dir(scratch.directory.path())).ok();
    let call = regex::Regex::new(r"(?m)^(\w+)\((.*)\) += (\d+)(.*)$").unwrap();
    let file = regex::Regex::new(r"/([\w.]+\.dat)>").unwrap();
    let mut counts: BTreeMap<String, [i64; 6]> = BTreeMap::new();
    let paths = scratch.directory.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let text: String =
        paths.filter(|path| path.file_stem() == Some("trace".as_ref())).map(|it| read(&it)).collect();
    for (_, [name, arguments, result, opened]) in call.captures_iter(&text).map(|it| it.extract()) {
        let result: i64 = result.parse().unwrap();
        let (reading, writing) = ([0, 1, 0, 0, result, 0], [0, 0, 1, 0, 0, result]);
        let (files, additions) = match name {
            "open" | "openat" | "creat" => (opened, vec![[1, 0, 0, 0, 0, 0]]),
            "read" | "pread64" | "readv" | "preadv" => (arguments, vec![reading]),
            "write" | "pwrite64" | "writev" | "pwritev" => (arguments, vec![writing]),
            "fsync" | "fdatasync" => (arguments, vec![[0, 0, 0, 1, 0, 0]]),
            "sendfile" => (arguments, vec![writing, reading]),
            "copy_file_range" => (arguments, vec![reading, writing]),
            _ => continue,
        };
        for (found, addition) in file.captures_iter(files).zip(additions) {
            let sums = counts.entry(found[1].to_owned()).or_default();
            sums.iter_mut().zip(addition).for_each(|(sum, more)| *sum += more);
        }
    }
    counts
}

/// Each of the program's `.dat` files has the calls that `strace` sees.
#[track_caller]
fn assert_as_traced(program: &Path, arguments: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    Outcome::of(scratch.record("-q", program, "").args(arguments)).ok();
    if let Some(strace) = on_path("strace") {
        let rows = files(&scratch).into_iter().filter(|(name, _)| name.ends_with(".dat"));
        let ours = BTreeMap::from_iter(rows.map(|(name, row)| (name, COUNTS.map(|column| row.int(column)))));
        assert!(!ours.is_empty());
        assert_eq!(ours, traced(&strace, program, arguments));
    }
    scratch
}

#[track_caller]
fn assert_written_whole(scratch: &Scratch, names: &[&str]) {
    let rows = files(scratch);
    for &name in names {
        assert_eq!(
            rows[name].int("write_bytes"),
            fs::metadata(scratch.path(name)).unwrap().len() as i64,
            "{name}"
        );
    }
}

#[test]
fn posix_and_stdio_count_as_strace_does_under_plain_fortified_and_old_names() {
    let check = |program: &Path| {
        let scratch = assert_as_traced(program, &["posix", "streams"]);
        assert_written_whole(&scratch, &["text.dat", "wide.dat", "stdout.dat"]);
        files(&scratch)["posix.dat"].int("metadata_calls")
    };
    // The program makes one `fstat` and one `close` on that file.
    assert_eq!(check(&FILE_CALLS), 2);
    let scratch = Scratch::new();
    let variant = |name: &str, flags: &str| {
        let mut compile = isolated("cc");
        compile.args(["-O2", "-std=gnu11", "-pthread", "-o"]).arg(scratch.path(name));
        Outcome::of(compile.arg(project("tests/programs/file_calls.c")).args(flags.split(' ')).arg("-ldl"))
            .ok();
        scratch.path(name)
    };
    assert_eq!(check(&variant("fortified", "-D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64")), 2);
    let Some(root) = tool(project("target/tools/old-glibc/x86_64-conda-linux-gnu/sysroot")) else { return };
    let root = root.display();
    let old = format!(
        "--sysroot={root} -B{root}/usr/lib64 \
         -Wl,--dynamic-linker,{root}/lib64/ld-2.17.so,--disable-new-dtags,-rpath,{root}/lib64"
    );
    assert_eq!(check(&variant("old", &old)), 2);
}

#[test]
fn cpp_streams_and_fortran_units_count_as_strace_does() {
    if on_path("g++").is_some() {
        let scratch = assert_as_traced(&build("g++", "tests/programs/file_streams.cpp", &[]), &[]);
        assert_written_whole(&scratch, &["cpp.dat"]);
    }
    if on_path("gfortran").is_some() {
        let scratch = assert_as_traced(&build("gfortran", "tests/programs/file_units.f90", &[]), &[]);
        assert_written_whole(&scratch, &["formatted.dat"]);
    }
}

#[test]
fn python_and_a_shells_redirections_count_as_strace_does() {
    let script = "seq 30000 > a.dat; sort < a.dat >> b.dat; echo more >> b.dat; (exec 5< b.dat; tr 1 2 <&5) | wc -c > d.dat; \
                  cp b.dat c.dat; dd if=c.dat of=e.dat bs=100 conv=fsync 2> /dev/null; cat e.dat > f.dat";
    assert_written_whole(
        &assert_as_traced("sh".as_ref(), &["-c", script]),
        &["a.dat", "b.dat", "c.dat", "f.dat"],
    );
    let Some(python) = python() else { return };
    let script = "import shutil\nwith open('a.dat', 'w') as file:\n  for line in range(30000): print(line, file=file)\n\
                  shutil.copyfile('a.dat', 'b.dat')\nassert len(open('b.dat').readlines()) == 30000";
    assert_written_whole(&assert_as_traced(&python, &["-c", script]), &["a.dat", "b.dat"]);
}

#[test]
fn descriptors_are_followed_and_pipes_sockets_and_terminals_are_no_files() {
    let (scratch, outcome) = recorded("descriptors");
    outcome.ok();
    let rows = files(&scratch);
    let expected = [
        ("30.dat", "file", 0, 30),
        ("5.dat", "file", 0, 5),
        ("2.dat", "file", 0, 2),
        ("below/6.dat", "file", 0, 6),
        ("(pipes)", "pipe", 111, 111),
        ("(sockets)", "socket", 7, 7),
        ("(terminals)", "terminal", 0, 3),
        ("/dev/null", "special", 0, 4),
    ];
    for (path, kind, read, written) in expected {
        let row = &rows[path];
        assert_eq!(
            (row.text("kind"), row.int("read_bytes"), row.int("write_bytes")),
            (kind, read, written),
            "{path}"
        );
    }
    // A child waits for 50 ms after its parent has begun to read.
    assert!(rows["(pipes)"].int("io_ns") > 20_000_000);
}

#[test]
fn very_many_files_are_folded_but_for_a_large_one_that_comes_last() {
    let (scratch, outcome) = recorded("many");
    outcome.ok();
    let mut rows = files(&scratch);
    let counts = |row: &Row| ["opens", "writes", "write_bytes"].map(|column| row.int(column));
    assert_eq!(rows.remove("many/large").as_ref().map(counts), Some([1, 20, 20 << 20]));
    // A file whose writer lost its core for long may have seemed heavy, but is folded again.
    rows.retain(|path, _| path.starts_with("many/"));
    assert_eq!(Vec::from_iter(rows.values().map(counts)), [[3000, 3000, 30_000]]);
}

#[test]
fn totals_survive_a_kill() {
    let (scratch, outcome) = recorded("killed");
    assert_eq!(outcome.signal, Some(libc::SIGKILL));
    assert_eq!(COUNTS.map(|column| files(&scratch)["killed.dat"].int(column)), [1, 0, 1234, 0, 0, 3702]);
}

#[test]
fn errno_cancellation_threads_and_signal_handlers_work_as_ever_and_are_counted() {
    let (scratch, outcome) = recorded("habits threads");
    let alarms: i64 = outcome.ok().stdout.trim().parse().unwrap();
    let rows = files(&scratch);
    assert_eq!(["writes", "write_bytes"].map(|column| rows["threads.dat"].int(column)), [80_000, 160_000]);
    assert_eq!(rows["handler.dat"].int("writes"), alarms);
}

#[test]
fn calls_are_divided_among_their_lines_and_the_agent_leaves_no_frame_above_the_c_library() {
    let (scratch, outcome) = recorded("lines");
    outcome.ok();
    let mut sites = table("file-calls", &scratch.recording);
    sites.retain(|site| site.text("path").ends_with("lines.dat") && site.text("operation") == "write");
    let source = read(&project("tests/programs/file_calls.c"));
    let calls = |function: &str| {
        let site = sites.iter().find(|site| site.text("function") == function).unwrap();
        let line = source.lines().position(|line| line.contains(&format!("void {function}("))).unwrap() + 2;
        assert_eq!((site.int("line"), site.int("size_class_bytes")), (line as i64, 0));
        site.float("calls")
    };
    let (often, seldom) = (calls("write_often"), calls("write_seldom"));
    // Of 200 samples or more, the share has a deviation of 0.03.
    assert!(
        (often + seldom - 800_000.0).abs() < 40_000.0 && (often / 800_000.0 - 0.75).abs() < 0.17,
        "{sites:?}"
    );

    let mut callers = table("callers", &scratch.recording);
    callers.retain(|row| row.text("function").contains("pwrite"));
    callers.retain(|row| row.text("metric") == CPU);
    let seconds_from = |name: &str| -> f64 {
        callers.iter().filter(|row| row.text("caller").contains(name)).map(|row| row.float("inclusive")).sum()
    };
    // A sample that falls in the agent's own code keeps its frames.
    assert!(seconds_from("perfloom_agent") < 0.25 * seconds_from("write_often"), "{callers:?}");
}

#[test]
fn many_processes_share_one_row_and_add_no_files_to_the_recording() {
    let scratch = Scratch::new();
    let script = "for number in $(seq 300); do /bin/echo $number >> log.dat; done";
    Outcome::of(scratch.record("-q", "sh".as_ref(), "-c").arg(script)).ok();
    assert_eq!(["opens", "writes"].map(|column| files(&scratch)["log.dat"].int(column)), [300, 300]);
    assert_eq!(scratch.files().len(), 2);
}

#[test]
fn a_window_leaves_out_earlier_calls_and_the_setting_leaves_out_all_paths() {
    let scratch = Scratch::new();
    let script = "echo > secret.dat";
    for flags in ["-q -f --delay 1000", "-q -f --set USE_FILES=off"] {
        Outcome::of(scratch.record(flags, "sh".as_ref(), "-c").arg("eval $SCRIPT").env("SCRIPT", script))
            .ok();
        let has_name = |path: &PathBuf| fs::read(path).unwrap().windows(6).any(|bytes| bytes == b"secret");
        assert!(!scratch.files().iter().any(has_name), "{flags}");
    }
    Outcome::of(scratch.record("-q -f", "sh".as_ref(), "-c").arg(script)).ok();
    assert_eq!(files(&scratch)["secret.dat"].int("write_bytes"), 1);
}

#[test]
fn a_program_whose_c_library_cannot_be_changed_runs_and_is_counted_in_health() {
    let scratch = Scratch::new();
    let source =
        "int puts(const char *); int mprotect(void) { return -1; } int main(void) { puts(\"ran\"); }";
    fs::write(scratch.path("sealed.c"), source).unwrap();
    let mut compile = isolated("cc");
    Outcome::of(
        compile.args(["-rdynamic", "sealed.c", "-o", "sealed"]).current_dir(scratch.directory.path()),
    )
    .ok();
    assert_eq!(Outcome::of(&mut scratch.record("-q", &scratch.path("sealed"), "")).ok().stdout, "ran\n");
    assert_eq!(health(&scratch.recording)["unseen_streams"], 1);
}
