use std::fs;
use std::path::Path;

use crate::programs::{JOB, Running, Scratch};
use crate::support::*;

const MIB: f64 = (1 << 20) as f64;

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value / expected - 1.0).abs() <= tolerance, "{value} is not near {expected}");
}

/// The job's exit comes after its own count, and the kernel tells its children's time in whole ticks.
#[track_caller]
fn assert_cpu_seconds(figures: &Row, counted: f64) {
    assert!(
        (counted - 0.03..counted + 0.1).contains(&figures.float("cpu_seconds")),
        "{counted}: {figures:?}"
    );
}

#[test]
fn cpu_time_is_getrusages_and_a_childs_io_counts_once_also_without_root() {
    let scratch = Scratch::for_anyone(&JOB);
    let mut record = scratch
        .without_rights("./perfloom record -q -o out -- ./job burn=200 brief=60 threads=60 write=20 usage");
    let outcome = Outcome::of(&mut record).ok();
    assert_eq!(outcome.stderr, "");

    let figures = summary(&scratch.recording);
    assert_cpu_seconds(&figures, outcome.stdout.trim().parse().unwrap());
    assert_near(figures.float("write_bytes"), 20.0 * MIB, 0.001);
    assert!(figures.int("minor_faults") > 60 && figures.int("context_switches") > 60);
    let counters = table("counters", &scratch.recording);
    let most = |name| {
        counters
            .iter()
            .filter(|row| row.text("name") == name)
            .map(|row| row.float("value"))
            .fold(0.0, f64::max)
    };
    assert_eq!((most("threads"), most("processes") >= 2.0), (4.0, true));
    assert!(most("active_threads") >= 3.0 && most("thread_cpu") > 0.0 && most("virtual") > most("rss"));
}

#[test]
fn an_orphan_and_a_peak_between_samples_are_counted() {
    let scratch = Scratch::new();
    // The kernel's peak for the job includes the recorder's own before the exec, so the job must be the larger.
    let mut record = scratch.record("--set USE_PROCESS_SAMPLING=off", &JOB, "orphan=300 grow=100 usage");
    let without_orphan: f64 = Outcome::of(&mut record).ok().stdout.trim().parse().unwrap();
    let figures = summary(&scratch.recording);
    assert!((0.29..0.55).contains(&(figures.float("cpu_seconds") - without_orphan)), "{figures:?}");
    assert!((100.0 * MIB..106.0 * MIB).contains(&figures.float("peak_rss_bytes")), "{figures:?}");
    assert_eq!(
        table("counters", &scratch.recording).iter().filter(|row| row.text("name") == "cpu").count(),
        2
    );
}

#[test]
fn an_attached_job_counts_from_the_attach() {
    let scratch = Scratch::new();
    let mut job = Running::start(
        isolated(&*JOB)
            .args("burn=300 write=5 ready usage listen burn=500 brief=100 write=8 usage".split(' ')),
    );
    let (pid, before): (i32, f64) = (job.ready(), job.line().parse().unwrap());
    let recorder = Running::start(&mut command(&format!("record --pid {pid} -o"), &[&scratch.recording]));
    scratch.wait_until_watched();
    job.proceed();
    assert!(recorder.finish().ok().stderr.contains("fill factor"));
    let after: f64 = job.finish().ok().stdout.trim().parse().unwrap();

    let figures = summary(&scratch.recording);
    assert_cpu_seconds(&figures, after - before);
    assert_near(figures.float("write_bytes"), 8.0 * MIB, 0.001);
    run("record --pid 4194999 -o", &[&scratch.path("none")]).fails_with(1, &["4194999", "no such process"]);
    assert!(!scratch.path("none").exists());
}

#[test]
fn the_fill_factor_is_against_the_cores_that_the_job_may_use() {
    let Some(taskset) = on_path("taskset") else { return };
    let allowed = read(Path::new("/proc/self/status"));
    let cpu = allowed
        .split("Cpus_allowed_list:\t")
        .nth(1)
        .unwrap()
        .split(['-', ',', '\n'])
        .next()
        .unwrap()
        .to_owned();
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("", &taskset, &format!("-c {cpu} {} burn=300 rest=300", JOB.display())))
        .ok();
    let figures = summary(&scratch.recording);
    assert!(figures.float("cores") <= 1.0);
    let expected =
        100.0 * figures.float("cpu_seconds") / (figures.float("duration_ns") / 1e9 * figures.float("cores"));
    assert_near(figures.float("fill_factor_percent"), expected, 1e-6);
}

#[test]
fn delay_duration_and_frequency_set_the_samples() {
    let times = |flags| {
        let scratch = Scratch::new();
        Outcome::of(&mut scratch.record(flags, &JOB, "rest=2000")).ok();
        let counters = table("counters", &scratch.recording);
        counters
            .iter()
            .filter(|row| row.text("name") == "cpu")
            .map(|row| row.int("time_ns") / 1_000_000)
            .collect::<Vec<_>>()
    };
    let windowed = times("--delay 0.2 --duration 0.3 --process-freq 10");
    assert!(
        windowed[0] >= 200 && (500..2000).contains(windowed.last().unwrap()) && windowed.len() <= 4,
        "{windowed:?}"
    );
    let stopped = times("--set process_sampling_duration=0.12");
    assert!(stopped.len() <= 4 && stopped.last().unwrap() >= &1990, "{stopped:?}");
}

#[test]
fn the_environment_is_not_stored() {
    let scratch = Scratch::new();
    Outcome::of(scratch.record("", &JOB, "rest=100").env("API_TOKEN", "hunter2").env("SLURM_JOB_ID", "4711"))
        .ok();
    let bytes = fs::read(&scratch.files()[0]).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"));
    let facts = table("facts", &scratch.recording);
    let fact = |key| facts.iter().find(|row| row.text("key") == key).unwrap().text("value");
    assert_eq!(fact("slurm_job_id"), "4711");
    assert!(fact("command").ends_with("'rest=100'") && !fact("cpu_affinity").is_empty());
}
