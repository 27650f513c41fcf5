//! Code that is compiled while the job runs.

use std::fs;

use super::*;
use crate::programs::Running;

static JIT: LazyLock<PathBuf> = LazyLock::new(|| build("cc", "tests/programs/jit.c", &["-g".into()]));

/// Records the tiny compiler, and removes its map.
fn compiled(when: &str) -> Option<Scratch> {
    if !cfg!(target_arch = "x86_64") {
        announce_skip("the test's compiler makes x86-64 code");
        return None;
    }
    let scratch = Scratch::new();
    let map = Outcome::of(&mut scratch.record("-q", &JIT, when)).ok().stdout;
    fs::remove_file(map.trim()).unwrap();
    Some(scratch)
}

/// The share of `function`'s CPU time whose stacks reach a root other than that of cut stacks.
fn whole_share(recording: &Path, function: &str) -> f64 {
    let (mut is_whole, mut whole, mut all) = (false, 0.0, 0.0);
    for row in table("contexts", recording).iter().filter(|row| row.text("metric") == CPU) {
        if row.int("depth") == 0 {
            is_whole = row.text("name") != "unknown entry";
        } else if row.text("name") == function && row.text("kind") == "function" {
            all += row.float("inclusive");
            whole += if is_whole { row.float("inclusive") } else { 0.0 };
        }
    }
    whole / all
}

#[test]
fn a_map_names_code_whenever_it_is_written_and_stacks_go_through_that_code() {
    for when in ["early", "late"] {
        let Some(scratch) = compiled(when) else { return };
        let functions = Functions::of("", &scratch.recording);
        // Each has 0.3 s, less the samples that a busy machine makes the recorder lose.
        for name in ["first loop", "second loop"] {
            assert_near(functions.inclusive(CPU, name), 0.3, 0.2);
            assert!(whole_share(&scratch.recording, name) > 0.8, "{}", scratch.report());
        }
        assert_eq!(health(&scratch.recording).get("skipped_jit_entry"), (when == "early").then_some(&1));
    }
}

#[test]
fn the_report_says_how_code_without_names_gets_them() {
    let Some(scratch) = compiled("never") else { return };
    let report = scratch.report();
    assert!(report.contains("JIT code that has no names: have its runtime write a perf map"), "{report}");
}

/// Lets a job that runs until there is a file `stop` go on until its JIT code has had some time. The recorder takes a
/// while to read a large runtime, and can ask for the names of such code only while the job lives.
fn stop_once_sampled(scratch: &Scratch, job: Running) {
    scratch.wait_for_row("modules", |row| {
        (row.text("metric"), row.text("module")) == (CPU, "[jit]") && row.float("inclusive") > 0.4
    });
    fs::write(scratch.path("stop"), "").unwrap();
    job.finish().ok();
}

const SCRIPT: &str = "
function spin(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1000003; return sum }
function drive() { while (!require('fs').existsSync('stop')) spin(2e6) }
console.log(process.pid)
drive()";

#[test]
fn the_switch_that_the_report_names_for_node_works_and_so_does_its_jitdump() {
    let Some(node) = on_path("node") else { return };
    let record = |switches: &str| {
        let scratch = Scratch::new();
        fs::write(scratch.path("spin.js"), SCRIPT).unwrap();
        let mut job = Running::start(&mut scratch.record("-q", &node, &format!("{switches} spin.js")));
        let pid = job.ready();
        stop_once_sampled(&scratch, job);
        let _ = fs::remove_file(format!("/tmp/perf-{pid}.map"));
        scratch
    };
    let report = record("").report();
    let (_, advice) = report.split_once("start node with ").unwrap_or_else(|| panic!("{report}"));
    let switches = advice.lines().next().unwrap().trim_end_matches('.');
    for switches in [switches, "--perf-prof --interpreted-frames-native-stack"] {
        let scratch = record(switches);
        let functions = Functions::of("", &scratch.recording);
        assert!(functions.inclusive(CPU, "drive") > 0.1, "{}", scratch.report());
        assert!(whole_share(&scratch.recording, "drive") > 0.7, "{}", scratch.report());
    }
}

const NUMBA_SCRIPT: &str = "
import math, os, numba

@numba.njit
def waves(count):
    total = 0.0
    for step in range(count):
        total += math.sin(step)
    return total

waves(1)
print(os.getpid(), flush=True)
while not os.path.exists('stop'):
    waves(100_000)
";

#[test]
fn numba_needs_no_switch_and_its_stacks_are_whole_though_it_keeps_no_frame_pointer() {
    let Some(python) = python() else { return };
    let scratch = Scratch::new();
    fs::write(scratch.path("waves.py"), NUMBA_SCRIPT).unwrap();
    let mut job = Running::start(&mut scratch.record("-q", &python, "waves.py"));
    job.ready();
    stop_once_sampled(&scratch, job);
    assert!(Functions::of("", &scratch.recording).inclusive(CPU, "waves") > 0.1, "{}", scratch.report());
    assert!(whole_share(&scratch.recording, "waves") > 0.8, "{}", scratch.report());
}
