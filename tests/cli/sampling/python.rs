//! Python's frames, on each interpreter that `scripts/test` installs. The right stacks are read off `python_job.py`.

use std::collections::HashMap;
use std::process::Command;

use perfloom_cpython::{Interpreter, Memory, Torn};

use super::stacks::{STRAY_SHARE, share_where, stacks};
use super::*;
use crate::programs::Running;

const JOB: &str = "tests/programs/python_job.py";
const DEBIANS: &str = "/usr/bin/python3";

fn installed(name: &str) -> Option<PathBuf> {
    tool(project(&format!("target/tools/pythons/{name}/bin/python3")))
}

/// Debian's, the oldest, the newest, one without the GIL, and any others that have been put beside those.
fn pythons() -> Vec<PathBuf> {
    let required =
        ["3.9", "3.14t", "3.15"].map(installed).into_iter().chain([tool(DEBIANS.into())]).flatten();
    let beside = project("target/tools/pythons").read_dir().into_iter().flatten();
    let mut all =
        Vec::from_iter(required.chain(beside.map(|entry| entry.unwrap().path().join("bin/python3"))));
    all.sort();
    all.dedup();
    all
}

fn printed_by(python: &Path, code: &str) -> String {
    Outcome::of(isolated(python).args(["-c", code])).ok().stdout.trim().to_owned()
}

fn job_command(scratch: &Scratch, flags: &str, python: &Path, steps: &str) -> Command {
    let mut record = scratch.record(&format!("-q {flags}"), python, "");
    record.arg(project(JOB)).args(steps.split_whitespace());
    record
}

/// The recording, and what the job printed.
fn launched(flags: &str, python: &Path, steps: &str) -> (Scratch, String) {
    let scratch = Scratch::new();
    let printed = Outcome::of(&mut job_command(&scratch, flags, python, steps)).ok().stdout;
    (scratch, printed)
}

/// No sample of it is read from outside.
fn by_timers(flags: &str, python: &Path, steps: &str) -> Scratch {
    let scratch = Scratch::new();
    Outcome::of(job_command(&scratch, flags, python, steps).env("PERFLOOM_SAMPLER", "timer")).ok();
    scratch
}

/// A job that waits for `proceed` before it takes `steps`.
fn waiting(python: &Path, steps: &str) -> Running {
    Running::start(isolated(python).arg(project(JOB)).arg("ready").args(steps.split_whitespace()))
}

fn attached(flags: &str, python: &Path, steps: &str) -> (Scratch, String) {
    let scratch = Scratch::new();
    let mut job = waiting(python, steps);
    let line = format!("record -q {flags} --pid {} -o", job.ready());
    let recorder = Running::start(&mut command(&line, &[&scratch.recording]));
    // The recorder has read the interpreter's binary once it has written the name of a Python function.
    let has_frames =
        |file: &PathBuf| std::fs::read(file).unwrap().windows(8).any(|bytes| bytes == b"<module>");
    wait_for(|| scratch.files().iter().any(has_frames));
    job.proceed();
    let printed = job.finish().ok().stdout;
    recorder.finish().ok();
    (scratch, printed)
}

/// The number of the job's line that has the comment `# at: NAME`.
fn line_at(name: &str) -> i64 {
    1 + read(&project(JOB)).lines().position(|line| line.ends_with(&format!("# at: {name}"))).unwrap() as i64
}

/// Some stack must have each of `paths`. In those, `*` stands for any number of frames.
#[track_caller]
fn assert_has(metric: &str, recording: &Path, paths: &[&str], python: &Path) {
    let all = stacks(metric, recording);
    for path in paths {
        let has_path = |(stack, _): &(String, f64)| {
            let stack = format!(";{stack};");
            let mut parts = path.split(";*;").map(|part| format!(";{part};"));
            parts
                .try_fold(&stack[..], |rest, part| Some(&rest[rest.find(&part)? + part.len() - 1..]))
                .is_some()
        };
        assert!(all.iter().any(has_path), "{python:?} lacks {path}: {all:#?}");
    }
}

fn assert_nap(recording: &Path, python: &Path) {
    assert_has(BLOCKED, recording, &["<module>;*;nap;*;ffi_call"], python);
    if printed_by(python, "import sys; print(sys.abiflags)") != "t" {
        assert_has(BLOCKED, recording, &["Thread.run;await_gil;take_gil"], python);
    }
}

fn assert_tour(recording: &Path, python: &Path) {
    let deep = format!("tour;{}spin", "recurse;".repeat(301));
    let running = [
        "<module>;tour;Solver.step;Solver.step.<locals>.größe;spin",
        "tour;construct;Solver.__init__;spin",
        "tour;produce;spin",
        "tour;run;*;outer;inner;spin",
        "tour;sort_natively;*;ffi_call;*;sort_natively.<locals>.compare;spin",
        &deep,
        "Thread._bootstrap;Thread._bootstrap_inner;Thread.run;in_thread;spin",
        "tour;*;BaseProcess.run;in_fork;spin",
        "spawn_main;*;BaseProcess.run;in_spawned;spin",
    ];
    assert_has(CPU, recording, &running, python);
    assert_nap(recording, python);
    let is_unfolded = |stack: &str| stack.contains(";tour;") && stack.contains("_PyEval_");
    assert!(share_where(&stacks(CPU, recording), is_unfolded) < STRAY_SHARE, "{python:?}");

    let lines = table("lines", recording);
    for (metric, mark, function) in [(CPU, "step", "Solver.step"), (BLOCKED, "nap", "nap")] {
        let mut of_function =
            lines.iter().filter(|row| (row.text("metric"), row.text("function")) == (metric, function));
        let row =
            of_function.find(|row| row.int("line") == line_at(mark)).unwrap_or_else(|| panic!("{python:?}"));
        assert!(row.text("file") == "python_job.py" && row.text("source").ends_with(mark), "{row:?}");
    }
    let threads = table("threads", recording);
    assert!(
        threads.iter().any(|row| row.text("name").starts_with("a rather long name, № 2 (")),
        "{threads:?}"
    );
}

#[test]
fn a_launched_job_has_its_python_frames_in_every_kind_of_call_thread_and_process() {
    for python in pythons() {
        assert_tour(&launched("", &python, "tour").0.recording, &python);
    }
}

#[test]
fn an_attached_job_has_the_python_frames_of_running_and_blocked_threads() {
    let oldest_and_newest = ["3.9", "3.15"].map(installed).into_iter().flatten();
    for python in oldest_and_newest.filter(|_| samplers().contains(&"perf")) {
        let (scratch, _) = attached("", &python, "visit");
        assert_has(CPU, &scratch.recording, &["Thread._bootstrap_inner;Thread.run;in_thread;spin"], &python);
        assert_nap(&scratch.recording, &python);
        assert!(
            table("threads", &scratch.recording).iter().any(|row| row.text("name").starts_with("visitor ("))
        );
    }
}

/// The job has printed the percentage of `heavy`. A second has 250 ticks or more, so five sigmas are 14 points.
#[track_caller]
fn assert_split((scratch, printed): (Scratch, String)) {
    let functions = Functions::of("", &scratch.recording);
    let [heavy, light] = ["heavy", "light"].map(|name| functions.inclusive(CPU, name));
    assert_near(100.0 * heavy / (heavy + light), printed.trim().parse().unwrap(), 14.0);
    assert_roughly(heavy + light, 1.0);
}

#[test]
fn calls_of_100_microseconds_get_their_shares() {
    pythons().iter().for_each(|python| assert_split(launched("--freq 1000", python, "split:0.0001:1")));
}

#[test]
fn native_code_is_charged_to_the_line_that_called_it_and_not_to_its_successor() {
    let Some(python) = installed("3.15") else { return };
    let scratch = by_timers("--freq 1000", &python, "alternate:1");
    let in_zlib = stacks(CPU, &scratch.recording).into_iter().filter(|(stack, _)| stack.contains(";deflate"));
    let in_zlib = Vec::from_iter(in_zlib.map(|(stack, _)| stack));
    assert!(in_zlib.iter().any(|stack| stack.contains(";alternate;")), "{in_zlib:#?}");
    assert!(!in_zlib.iter().any(|stack| stack.contains(";light;")), "{in_zlib:#?}");

    let lines = table("lines", &scratch.recording);
    let split_of = |function: &str| {
        let rows =
            || lines.iter().filter(|row| (row.text("metric"), row.text("function")) == (CPU, function));
        ["interpreter", "native"].map(|column| rows().map(|row| row.float(column)).sum::<f64>())
    };
    let ([own, in_zlib], [looping, from_loop]) = (split_of("alternate"), split_of("light"));
    assert!(in_zlib > 2.0 * own && looping > 2.0 * from_loop, "{own} {in_zlib} {looping} {from_loop}");
    let report = scratch.report();
    let (_, hot_lines) = report.split_once("Hot lines in Python").unwrap();
    assert!(hot_lines.contains(&format!("python_job.py:{}", line_at("compress"))), "{report}");
    assert!(hot_lines.contains("zlib.compress(data)"), "{report}");
}

/// A reading that is late by a call or more would put over a third of zlib's time below `light`.
#[test]
fn an_attached_job_has_nearly_all_native_code_below_the_function_that_called_it() {
    for python in pythons().into_iter().filter(|_| samplers().contains(&"perf")) {
        let (scratch, _) = attached("--freq 500", &python, "alternate:1.5");
        let all = stacks(CPU, &scratch.recording);
        let in_zlib_below = |function: &str| -> f64 {
            let below =
                all.iter().filter(|(stack, _)| stack.contains(";deflate") && stack.contains(function));
            below.map(|(_, share)| share).sum()
        };
        assert!(in_zlib_below(";light;") < 0.25 * in_zlib_below(";alternate;"), "{python:?}: {all:#?}");
    }
}

#[test]
fn the_interpreters_own_frames_are_kept_if_they_are_asked_for() {
    let Some(python) = installed("3.15") else { return };
    let (scratch, _) = launched("--interpreter-frames", &python, "in_fork");
    assert_has(
        CPU,
        &scratch.recording,
        &["Py_RunMain;*;_PyEval_EvalFrameDefault;<module>;in_fork;spin"],
        &python,
    );
}

#[test]
fn a_damaged_chain_costs_only_the_python_frames_of_its_samples_and_is_counted() {
    let Some(python) = installed("3.9") else { return };
    let scratch = by_timers("", &python, "damage");
    assert!(health(&scratch.recording)["torn_python_frames"] >= 4);
    let functions = Functions::of("", &scratch.recording);
    // Of its 0.4 s, it runs undamaged for a moment.
    assert!(functions.inclusive(CPU, "damaged") < 0.15);
    assert!(functions.inclusive(CPU, "Py_RunMain") > 0.15, "the native stacks are kept");
    assert_has(CPU, &scratch.recording, &["<module>;damage;spin"], &python);
}

#[test]
fn signals_forks_and_the_fault_handler_work_as_ever_and_a_crash_has_its_python_frames() {
    let Some(python) = tool(DEBIANS.into()) else { return };
    let scratch = Scratch::new();
    let outcome = Outcome::of(&mut job_command(&scratch, "--freq 1000", &python, "habits"));
    assert_eq!(outcome.stdout, "20\n");
    assert!(outcome.stderr.contains(&format!("line {} in habits", line_at("crash"))), "{outcome:?}");
    assert_eq!(summary(&scratch.recording).int("exit_signal"), i64::from(libc::SIGSEGV));
    let report = scratch.report();
    assert!(report.contains(&format!("python_job.py:{}", line_at("crash"))), "{report}");
}

/// Records `python_host.c`, built with `flags`, running one step of the job.
fn hosted(flags: &str) -> Scratch {
    let built = built_by(&format!("cc -O1 -g -o host $P/python_host.c {flags}"));
    let mut record = built.record("-q", &built.path("host"), "");
    record.env("PYTHONPATH", project("tests/programs")).env("PYTHONDONTWRITEBYTECODE", "1");
    Outcome::of(record.env("PYTHONHOME", "/usr").arg("import python_job; python_job.in_thread(1)")).ok();
    built
}

#[test]
fn an_embedded_interpreter_is_folded_and_its_host_is_not() {
    let Some(python) = tool("/usr/bin/python3-config".into()).and(tool(DEBIANS.into())) else { return };
    let variable = |name: &str| {
        printed_by(&python, &format!("import sysconfig; print(sysconfig.get_config_var('{name}'))"))
    };
    let (shared, archive) =
        (variable("INSTSONAME"), format!("{}/{}", variable("LIBPL"), variable("LIBRARY")));
    let linked_in = format!("-no-pie -rdynamic {archive} -lexpat -lz -lm");
    for flags in [format!("-l:{shared}"), format!("-DLIBRARY='\"{shared}\"' -ldl"), linked_in] {
        let paths = ["main;host_work", "main;host_script;<module>;in_thread;spin"];
        assert_has(CPU, &hosted(&flags).recording, &paths, Path::new(&flags));
    }
}

#[test]
fn an_unknown_interpreter_keeps_its_native_stacks_and_gets_a_note() {
    let built = hosted("-DUNKNOWN_PYTHON");
    assert_has(CPU, &built.recording, &["main;host_work"], Path::new("host"));
    let said = run("report", &[&built.recording]).ok().stderr;
    assert!(said.contains("host is a Python whose frames perfloom cannot read"), "{said}");
}

/// The first bytes of a runtime's state.
struct RuntimeStart(Vec<u8>);

impl Memory for RuntimeStart {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Torn> {
        into.copy_from_slice(&self.0[address as usize..][..into.len()]);
        Ok(())
    }
}

#[test]
fn every_offset_is_that_of_the_interpreters_own_headers() {
    let fields = |text: &str| -> HashMap<String, u64> {
        let pairs = text.lines().filter_map(|line| line.trim().trim_end_matches(',').split_once(": "));
        let numbers = pairs.filter_map(|(name, value)| Some((name.to_owned(), value.parse().ok()?)));
        numbers.filter(|(name, value)| name != "minor" && *value != 0).collect()
    };
    for python in pythons() {
        let headers = printed_by(&python, "import sysconfig; print(sysconfig.get_path('include'))");
        let compile = format!("cc -I{headers} -I{headers}/internal/mimalloc -o offsets $P/python_offsets.c");
        let expected = Outcome::of(&mut isolated(built_by(&compile).path("offsets"))).ok().stdout;

        let dump = "import ctypes, sys\n\
                    print(sys.version_info.minor, *(ctypes.c_ubyte * 1024).in_dll(ctypes.pythonapi, '_PyRuntime'))";
        let mut bytes =
            Vec::from_iter(printed_by(&python, dump).split(' ').map(|byte| byte.parse().unwrap()));
        let layout = Interpreter::at(0, bytes.remove(0), &mut RuntimeStart(bytes)).unwrap().layout;
        assert_eq!(fields(&format!("{layout:#?}")), fields(&expected), "{python:?}");
    }
}

#[test]
fn shares_agree_with_py_spy_on_pandas() {
    let (Some(python), Some(py_spy)) = (python(), tool(project("target/tools/python/bin/py-spy"))) else {
        return;
    };
    let steps = "frame_rows:250000";
    let (scratch, _) = launched("", &python, steps);
    let mut spy = isolated(py_spy);
    spy.args("record --rate 200 --gil --format raw --output".split(' ')).arg(scratch.path("spied"));
    // It gives up on an interpreter of its own that is slow to start, so it gets one that is ready.
    let mut job = waiting(&python, steps);
    let mut spy = Running::start(spy.args(["--pid", &job.ready().to_string()]));
    spy.line();
    job.proceed();
    job.finish().ok();
    // It may report as an error that the job has ended.
    spy.finish();
    let spied = read(&scratch.path("spied"));
    let count = |part: &str| -> f64 {
        let stacks =
            spied.lines().filter(|line| line.contains("apply_series_generator (") && line.contains(part));
        stacks.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
    };
    let functions = Functions::of("", &scratch.recording);
    let all = functions.inclusive(CPU, "FrameApply.apply_series_generator");
    // Five sigmas of the difference of two shares, where each is near a half.
    let margin = 2.5 * (1.0 / count("") + 1.0 / (199.0 * all)).sqrt();
    for (ours, theirs) in
        [("frame_rows.<locals>.<lambda>", "<lambda> ("), ("Series._get_value", "_get_value (")]
    {
        assert_near(functions.inclusive(CPU, ours) / all, count(theirs) / count(""), margin);
    }
}
