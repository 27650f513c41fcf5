//! Which sampler runs, on what, and what is said when there is nothing.

use super::*;
use crate::hpctoolkit::cell;
use crate::programs::{Running, signal, stop};

pub static NO_PERF: LazyLock<PathBuf> = LazyLock::new(|| build("cc", "tests/programs/no_perf.c", &[]));

/// Attaches to a job that waits, lets it go on, and returns what `record` said.
fn attach(mut record: std::process::Command, scratch: &Scratch) -> Outcome {
    let mut job = Running::start(isolated(&*SPLIT).args(["ready", "fork", "threads=2", "split=0.3"]));
    let pid = job.ready().to_string();
    let recorder = Running::start(record.args(["record", "-q", "--pid", &pid, "-o"]).arg(&scratch.recording));
    scratch.wait_until_watched();
    job.proceed();
    job.finish().ok();
    recorder.finish().ok()
}

#[test]
fn an_attached_job_is_sampled_with_the_threads_and_children_that_it_starts() {
    if samplers().contains(&"perf") {
        let scratch = Scratch::new();
        attach(isolated(PERFLOOM), &scratch);
        let functions = Functions::of("", &scratch.recording);
        assert_eq!(cell(&functions.0, &[("metric", CPU), ("function", "heavy")], "threads"), 4.0);
        assert_roughly(seconds_in_rounds(&functions), 1.2);
    }
}

#[test]
fn without_perf_events_timers_sample_a_launched_job_and_an_attached_one_is_only_monitored() {
    let forbidden = || {
        let mut command = isolated(&*NO_PERF);
        command.arg(PERFLOOM);
        command
    };
    let scratch = Scratch::new();
    let launched = Outcome::of(
        forbidden().args(["record", "-q", "-o"]).args([&scratch.recording, &*SPLIT]).arg("split=0.5"),
    )
    .ok();
    assert_eq!((launched.stderr.as_str(), summary(&scratch.recording).text("sampler")), ("", "timer"));
    assert_roughly(Functions::of("", &scratch.recording).inclusive(CPU, "worker"), 0.5);

    let scratch = Scratch::new();
    assert!(attach(forbidden(), &scratch).stderr.contains("only monitored"));
    let summary = summary(&scratch.recording);
    assert!(summary.text("sampler") == "none" && summary.float("cpu_seconds") > 0.5, "{summary:?}");
    assert!(scratch.report().contains("timers work only in a job that record launches"));
}

#[test]
fn timers_do_not_harm_a_program_under_address_sanitizer() {
    let scratch = Scratch::new();
    let (program, source) = (scratch.path("checked"), project("tests/programs/split.c"));
    Outcome::of(
        isolated("cc").args(["-O1", "-fsanitize=address", "-pthread", "-o"]).args([&program, &source]),
    )
    .ok();
    let recording = record("timer", "", &program, "split=0.2");
    assert!(Functions::of("", &recording.recording).inclusive(CPU, "heavy") > 0.05);
}

#[test]
fn a_user_without_privileges_can_sample() {
    let home = Scratch::for_anyone(&SPLIT);
    for sampler in users_samplers() {
        let functions = home.sample(sampler, "./job split=0.5 nap=1");
        assert_roughly(functions.inclusive(CPU, "worker"), 0.5);
        assert_roughly(functions.inclusive(BLOCKED, "nap"), 1.0);
    }
}

#[test]
fn other_events_are_sampled_or_refused_before_the_job_starts() {
    if samplers().contains(&"perf") {
        let scratch = record("perf", "-e page-faults@100", &SPLIT, "touch=3000");
        let lost = health(&scratch.recording).get("lost_samples").copied().unwrap_or(0) as f64;
        // Each CPU counts to 100 by itself.
        assert_near(
            Functions::of("", &scratch.recording).inclusive("page-faults", "touch") + 100.0 * lost,
            3000.0,
            300.0,
        );
    }
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("-e cycels", &SPLIT, "ready")).fails_with(2, &["cycels", "avail -H"]);
    let refused = Outcome::of(
        isolated(&*NO_PERF)
            .args([PERFLOOM, "record", "-e", "cycles", "-o"])
            .args([&scratch.recording, &*SPLIT]),
    );
    refused.fails_with(1, &["cycles", "does not offer"]);
    assert!(!scratch.recording.exists());
}

#[test]
fn samples_that_come_while_the_recorder_is_stopped_are_counted_as_lost() {
    if samplers().contains(&"perf") {
        let scratch = Scratch::new();
        let mut running = Running::start(&mut scratch.record(
            "-q -e page-faults@1",
            &SPLIT,
            "ready touch=5000 ready nap=0.2 split=0.3",
        ));
        running.ready();
        stop(running.1);
        running.proceed();
        running.ready();
        signal(running.1, libc::SIGCONT);
        running.finish().ok();
        let (kept, lost) = (
            Functions::of("", &scratch.recording).inclusive("page-faults", "touch"),
            health(&scratch.recording)["lost_samples"],
        );
        assert!(lost > 4000 && kept < 1000.0, "{kept} kept and {lost} lost");
    }
}

#[test]
fn settings_choose_the_rate_and_the_time() {
    let sampled = |settings: &[(&str, &str)], steps: &str| {
        let scratch = Scratch::new();
        Outcome::of(scratch.record("-q", &SPLIT, steps).envs(settings.iter().copied())).ok();
        (Functions::of("", &scratch.recording), summary(&scratch.recording))
    };
    let (functions, summary) =
        sampled(&[("PERFLOOM_SAMPLING_FREQ", "20"), ("PERFLOOM_SAMPLING_BLOCKED", "off")], "split=0.5");
    // The usual rate would give 100.
    assert!((4..=20).contains(&summary.int("samples")) && functions.total(BLOCKED) == 0.0, "{summary:?}");
    let (functions, _) =
        sampled(&[("PERFLOOM_SAMPLING_DELAY", "0.8"), ("PERFLOOM_SAMPLING_DURATION", "0.6")], "nap=1.5");
    assert_roughly(functions.total(BLOCKED), 0.6);
    let (functions, summary) = sampled(&[("PERFLOOM_USE_SAMPLING", "off")], "split=0.1");
    assert!(functions.0.is_empty() && summary.text("sampler") == "none");
}

#[test]
fn no_samples_are_explained() {
    let scratch = Scratch::new();
    // Any moment of CPU time has its chance of a sample, which at this rate is one in a million for a millisecond.
    Outcome::of(
        scratch.record("-q --freq 0.001", Path::new("true"), "").env("PERFLOOM_SAMPLING_BLOCKED", "off"),
    )
    .ok();
    let advice = ["no samples", "run it for longer"];
    for said in [scratch.report(), run("table functions", &[&scratch.recording]).ok().stderr] {
        assert!(advice.iter().all(|words| said.contains(words)), "{said}");
    }
    run("export --format pprof -o", &[&scratch.path("x"), &scratch.recording]).fails_with(1, &advice);
    run("hpcprof -o", &[&scratch.path("x"), &scratch.recording]).fails_with(2, &advice);
    run("hpcprof -o", &[&scratch.path("x"), &example()]).fails_with(2, &["no call paths", "perfloom record"]);
}
