//! `perfloom stacks`, on processes whose threads stay where they are.

use std::fs;
use std::process::Command;

use super::sources::NO_PERF;
use super::*;
use crate::programs::Running;

static STANDSTILL: LazyLock<PathBuf> =
    LazyLock::new(|| build("cc", "tests/programs/standstill.c", &["-g".into()]));

/// The number of threads and the state of the group that is in each of the program's three functions.
fn groups(stacks: &mut Command) -> Vec<(String, i64, String)> {
    let output = Outcome::of(stacks.args(["--format", "csv"]));
    let mut frames = rows(&output.stdout, b',');
    frames.retain(|row| ["spin_forever", "wait_for_input", "wait_for_lock"].contains(&row.text("function")));
    let group =
        |row: &Row| (row.text("function").to_owned(), row.int("threads"), row.text("state").to_owned());
    frames.iter().map(group).collect()
}

/// The odd ones come first.
fn expected() -> Vec<(String, i64, String)> {
    let groups =
        [("spin_forever", 1, "running"), ("wait_for_input", 1, "blocked"), ("wait_for_lock", 10, "blocked")];
    groups.map(|(function, threads, state)| (function.to_owned(), threads, state.to_owned())).into()
}

/// Waits until all but one of the processes below `pid` are asleep, and `pid` too.
fn wait_until_still(pid: i32) {
    let is_asleep = |pid: &str| fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") S ");
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let all = format!("{pid} {children}");
    wait_for(|| all.split_whitespace().filter(|pid| is_asleep(pid)).count() == 11);
}

#[test]
fn a_running_tree_is_grouped_and_left_unharmed_with_or_without_perf_events() {
    let mut job = Running::start(&mut isolated(&*STANDSTILL));
    let pid = job.ready();
    wait_until_still(pid);
    assert_eq!(groups(&mut command(&format!("stacks {pid}"), &[])), expected());
    assert_eq!(groups(isolated(&*NO_PERF).args([PERFLOOM, "stacks", &pid.to_string()])), expected());

    let text = run(&format!("stacks {pid}"), &[]).ok().stdout;
    assert!(
        text.contains("10 threads, blocked: standstill_c (") && text.contains("standstill.c:22"),
        "{text}"
    );
    job.proceed();
    job.finish().ok();
}

#[test]
fn a_recording_has_the_last_places_while_it_grows_and_when_it_is_finished() {
    let scratch = Scratch::new();
    let mut job = Running::start(&mut scratch.record("-q", &STANDSTILL, ""));
    job.ready();
    wait_for(|| groups(&mut command("stacks", &[&scratch.recording])) == expected());
    job.proceed();
    job.finish().ok();
    // The parent may have been sampled as it left.
    let finished = groups(&mut command("stacks", &[&scratch.recording]));
    assert!(
        finished.iter().any(|(function, threads, _)| function == "wait_for_lock" && *threads > 1),
        "{finished:?}"
    );
}

#[test]
fn what_has_no_stacks_is_refused_with_the_reason() {
    run("stacks 4194305", &[]).fails_with(1, &["4194305"]);
    run("stacks", &[&project("examples/sprof")]).fails_with(1, &["no call stacks"]);
}
