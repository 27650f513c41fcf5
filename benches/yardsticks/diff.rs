//! How often `diff --fail-above 10%` is right about a program of fixed work, whose time varies with the machine.

use std::path::Path;
use std::process::Stdio;

use crate::measure::{at_most, figure, once};
use crate::perfloom;

const RERUNS: usize = 20;

pub fn run() {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let (root, source) =
        (scratch.path(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/phases.c"));
    once(std::process::Command::new("cc").args(["-O2", "-g", "-o", "phases"]).arg(source).current_dir(root));
    let record = |name: &str, solve: u32| {
        let line = format!("record -q --force -o {name} -- ./phases steps 20 {solve} 700 700");
        once(perfloom(&line).current_dir(root)).seconds
    };
    let gate = |name: &str| {
        let mut command = perfloom(&format!("diff --fail-above 10% base {name}"));
        let output = command.current_dir(root).stdout(Stdio::null()).output().expect("diff starts");
        (output.status.code(), String::from_utf8_lossy(&output.stderr).contains("function solve"))
    };

    println!("diff, of one run against {RERUNS} others");
    let mut seconds = vec![record("base", 600)];
    let (mut alarms, mut misses) = (0, 0);
    for _ in 0..RERUNS {
        seconds.push(record("same", 600));
        record("slower", 750);
        alarms += u8::from(gate("same").0 != Some(0));
        misses += u8::from(gate("slower") != (Some(3), true));
    }
    seconds.sort_by(f64::total_cmp);
    figure("the quickest run", seconds[0], "s");
    figure("the slowest run", seconds[RERUNS], "s");
    at_most("reruns that did not pass", alarms.into(), "", 0.0);
    at_most("runs whose 25% slower function was not named", misses.into(), "", 0.0);
}
