//! A shared page counts once. Each job runs without root, and its true size follows from its steps.

use std::path::Path;

use crate::programs::{Running, SHARING, Scratch};
use crate::support::*;

const MIB: f64 = (1 << 20) as f64;

/// Within 5%, and the few MiB of a program's own code and stacks.
#[track_caller]
fn assert_size(bytes: f64, mebibytes: f64) {
    assert!(
        (bytes / MIB - mebibytes).abs() <= 0.05 * mebibytes + 3.0,
        "{} MiB, not {mebibytes}",
        bytes / MIB
    );
}

fn recorded(steps: &str) -> Scratch {
    let scratch = Scratch::for_anyone(&SHARING);
    Outcome::of(&mut scratch.without_rights(&format!("./perfloom record -q -o out ./job {steps}"))).ok();
    scratch
}

fn most_rss(recording: &Path) -> f64 {
    let counters = table("counters", recording);
    counters.iter().filter(|row| row.text("name") == "rss").map(|row| row.float("value")).fold(0.0, f64::max)
}

fn rules(recording: &Path) -> Vec<String> {
    table("findings", recording).iter().map(|row| row.text("rule").to_owned()).collect()
}

#[test]
fn what_forked_workers_inherit_counts_once_and_for_their_parent() {
    let scratch = recorded("heap=400 workers=7 heap=20 rest=1500");
    assert_size(summary(&scratch.recording).float("peak_rss_bytes"), 400.0 + 7.0 * 20.0);
    assert_size(most_rss(&scratch.recording), 400.0 + 7.0 * 20.0);
    let processes = table("processes", &scratch.recording);
    assert_eq!(processes.len(), 8);
    assert_size(processes[0].float("peak_rss_bytes"), 400.0);
    assert_size(processes[1..].iter().map(|row| row.float("peak_rss_bytes")).sum(), 7.0 * 20.0);
}

#[test]
fn workers_that_only_sleep_add_nothing() {
    let processes = table("processes", &recorded("heap=200 workers=7 rest=1000").recording);
    assert_size(processes.iter().map(|row| row.float("peak_rss_bytes")).sum(), 200.0);
}

#[test]
fn many_busy_workers_are_all_followed() {
    assert_size(most_rss(&recorded("heap=50 workers=16 leak=40 rest=1500").recording), 50.0 + 16.0 * 40.0);
}

#[test]
fn pages_that_workers_write_to_become_their_own() {
    let scratch = recorded("heap=100 workers=4 touch rest=3000");
    assert_size(summary(&scratch.recording).float("peak_rss_bytes"), 5.0 * 100.0);
}

#[test]
fn shared_memory_counts_once_whether_workers_use_all_of_it_or_a_slice_each() {
    for steps in ["touch workers=4 rest=300 touch", "workers=4 slice"] {
        let scratch = recorded(&format!("window=200 {steps} rest=2500"));
        assert_size(summary(&scratch.recording).float("peak_rss_bytes"), 200.0);
    }
}

#[test]
fn a_pool_that_fills_up_is_no_leak_and_a_leak_in_its_workers_is_one() {
    let filling = recorded("heap=40 pace=100 workers=24 heap=3 rest=2500");
    let window = run("table findings --stop-trim 2400000 --format csv", &[&filling.recording]).ok().stdout;
    assert!(!window.contains("leak") && !rules(&filling.recording).contains(&"leak".to_owned()), "{window}");
    assert!(rules(&recorded("heap=40 workers=2 leak=160").recording).contains(&"leak".to_owned()));
}

#[test]
fn the_ranks_of_a_host_count_their_shared_memory_once_between_them() {
    let scratch = Scratch::for_anyone(&SHARING);
    let start = |rank: usize| {
        // The first rank has the window to itself for a while, and ends before it can learn otherwise.
        let steps = if rank == 0 { "touch ready" } else { "ready rest=1000 touch" };
        let mut record = scratch.without_rights(&format!(
            "./perfloom record -q -o out ./job heap=20 window=240 {steps} rest=1000 ready listen"
        ));
        record.env("OMPI_COMM_WORLD_RANK", rank.to_string()).env("PMIX_NAMESPACE", "9");
        Running::start(record.env("OMPI_COMM_WORLD_SIZE", "3").env("OMPI_COMM_WORLD_LOCAL_SIZE", "3"))
    };
    let mut ranks = [0, 1, 2].map(start);
    ranks.iter_mut().for_each(|rank| _ = [rank.ready(), rank.ready()]);
    ranks.iter_mut().for_each(Running::proceed);
    ranks.into_iter().for_each(|rank| _ = rank.finish().ok());

    let report = scratch.report();
    let (before, _) = report.split_once(" MiB on the fullest host").expect(&report);
    assert_size(before.rsplit(' ').next().unwrap().parse::<f64>().unwrap() * MIB, 240.0 + 3.0 * 20.0);
}

#[test]
fn memory_is_followed_after_the_main_thread_has_left() {
    assert_size(most_rss(&recorded("leave=200").recording), 200.0);

    let scratch = Scratch::for_anyone(&SHARING);
    let mut job = Running::start(&mut scratch.without_rights("./job ready leave=200"));
    let pid = job.ready();
    wait_for(|| read(format!("/proc/{pid}/stat").as_ref()).contains(") Z"));
    Outcome::of(&mut scratch.without_rights(&format!("./perfloom record -q -o out --pid {pid}"))).ok();
    assert_size(most_rss(&scratch.recording), 200.0);
}

#[test]
fn a_peak_between_samples_is_kept() {
    assert_size(summary(&recorded("rest=100 heap=60 free rest=100").recording).float("peak_rss_bytes"), 60.0);
}

#[test]
fn the_agents_own_pages_are_not_the_jobs() {
    let [with, without] = ["-q", "-q --no-agent"].map(|flags| {
        let scratch = Scratch::new();
        Outcome::of(&mut scratch.record(flags, "sleep".as_ref(), "0.7")).ok();
        summary(&scratch.recording).float("peak_rss_bytes")
    });
    // The agent takes over a mebibyte. It also has the program touch a few more pages of the C library.
    assert!((with - without).abs() < 700e3, "{with} bytes with the agent, and {without} without");
}
