//! No CPU time is missed: not the kernel's, not that of short lives, and not that of a job that hides.
//!
//! These tests take turns too, as timers that work alone are exact only for a job that has a core to itself.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::MutexGuard;

use crate::programs::{Running, Scratch, signal, stop};
use crate::recordings::*;
use crate::support::*;
use crate::{disturbed_share, take_turn};

const UNPLACED: &str = "(unplaced)";

fn is_root() -> bool {
    // SAFETY: the call takes no arguments.
    unsafe { libc::geteuid() == 0 }
}

fn set_mode(path: &Path, mode: u32) {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
}

fn first_allowed_cpu() -> String {
    let status = read(Path::new("/proc/self/status"));
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim();
    allowed.split([',', '-']).next().unwrap().to_owned()
}

/// The time since the boot in which the hypervisor has kept this machine's cores.
fn stolen_seconds() -> f64 {
    read(Path::new("/proc/stat")).split_whitespace().nth(8).unwrap().parse::<f64>().unwrap() / 100.0
}

/// A time in which no other test records.
struct Turn {
    _guard: MutexGuard<'static, ()>,
    stolen_before: f64,
}

impl Turn {
    fn take() -> Option<Self> {
        Some(Self { _guard: take_turn()?, stolen_before: stolen_seconds() })
    }

    /// For seconds, and for shares of a second or more. Perf events count stolen time and the job's own clock does
    /// not, so the two may differ by that much more.
    #[track_caller]
    fn assert_near(&self, value: f64, expected: f64, distance: f64) {
        assert_near(value, expected, distance + stolen_seconds() - self.stolen_before);
    }
}

impl Functions {
    fn share(&self, function: &str) -> f64 {
        self.inclusive(CPU, function) / self.total(CPU)
    }
}

#[test]
fn time_in_the_kernel_goes_to_the_function_that_caused_it() {
    let Some(turn) = Turn::take() else { return };
    let home = Scratch::for_anyone(&ELUSIVE);
    for sampler in users_samplers() {
        let functions = home.sample(sampler, "./job compute=0.5 fetch=1 touch=1 compute=0.5");
        turn.assert_near(functions.total(CPU), 3.0, 0.3);
        for function in ["compute", "fetch", "touch"] {
            turn.assert_near(functions.share(function), 1.0 / 3.0, 0.06);
        }
    }
}

#[test]
fn long_system_calls_take_no_time_from_the_code_between_them() {
    let Some(turn) = Turn::take() else { return };
    let home = Scratch::for_anyone(&ELUSIVE);
    for sampler in users_samplers() {
        let mut record = home.without_rights("./perfloom record -q --force -o out ./job turns=300");
        let share = Outcome::of(record.env("PERFLOOM_SAMPLER", sampler)).ok().stdout.trim().parse().unwrap();
        if sampler == "timer" && disturbed_share(&home) > 0.05 {
            announce_skip("other programs took the cores, and timers alone cannot see between the ticks");
            continue;
        }
        turn.assert_near(Functions::of("", &home.recording).share("compute"), share, 0.06);
    }
}

#[test]
fn a_phase_under_a_tick_keeps_its_time_on_a_core_that_is_shared() {
    let Some(turn) = Turn::take() else { return };
    if !users_samplers().contains(&"perf") {
        return announce_skip("timers alone cannot see between the ticks");
    }
    let (home, pinned) = (Scratch::for_anyone(&ELUSIVE), format!("taskset -c {}", first_allowed_cpu()));
    let _rival = Running::start(&mut home.without_rights(&format!("{pinned} ./job compute=60")));
    let mut record =
        home.without_rights(&format!("./perfloom record -q -F 500 -o out {pinned} ./job turns=300"));
    let share = Outcome::of(&mut record).ok().stdout.trim().parse().unwrap();
    turn.assert_near(Functions::of("", &home.recording).share("compute"), share, 0.04);
}

/// The job reads its CPU clock, at which the scheduler takes its core before a tick can find it.
#[test]
fn time_in_the_kernel_keeps_its_function_on_a_core_that_is_shared() {
    let Some(turn) = Turn::take() else { return };
    let (home, cpu) = (Scratch::for_anyone(&ELUSIVE), first_allowed_cpu());
    let job = format!("taskset -c {cpu} ./job fetch=0.3 ready fetch=2 ready fetch=0.3");
    let mut record = Running::start(&mut home.without_rights(&format!("./perfloom record -q -o out {job}")));
    record.ready();
    let spin = ["-c", &cpu, "sh", "-c", "while :; do :; done"];
    let rivals = [(); 2].map(|()| Running::start(isolated("taskset").args(spin)));
    record.proceed();
    record.ready();
    drop(rivals);
    record.finish().ok();
    turn.assert_near(Functions::of("", &home.recording).inclusive(CPU, "fetch"), 2.6, 0.2);
}

#[test]
fn the_starts_of_short_programs_are_placed() {
    let Some(_turn) = take_turn() else { return };
    let home = Scratch::for_anyone(&ELUSIVE);
    for sampler in users_samplers() {
        let mut record = home.without_rights("./perfloom record -q --force -o out ./job starts=1000");
        let printed = Outcome::of(record.env("PERFLOOM_SAMPLER", sampler)).ok().stdout;
        let until_main: f64 = printed.lines().map(|line| line.parse::<f64>().unwrap()).sum();
        // The rest of that time is the child's part of `fork`, and the start of the timer and the C library.
        let functions = Functions::of("", &home.recording);
        let placed =
            functions.inclusive(CPU, "(program start)") + functions.inclusive(CPU, "(perfloom's start)");
        assert!((0.5 * until_main..=until_main).contains(&placed), "{placed} of {until_main}");
    }
}

#[test]
fn threads_and_processes_that_are_shorter_than_a_period_get_their_time() {
    let Some(turn) = Turn::take() else { return };
    let home = Scratch::for_anyone(&ELUSIVE);
    for sampler in users_samplers() {
        for job in ["./job threads=1000", "./job procs=1000"] {
            // A thread of 2 ms gets a sample by chance, so the sum over 1,000 varies by about 4%.
            turn.assert_near(home.sample(sampler, job).inclusive(CPU, "burn"), 2.0, 0.4);
        }
    }
}

#[test]
fn timers_keep_their_samples_while_the_recorder_is_held_up() {
    let Some(turn) = Turn::take() else { return };
    let scratch = Scratch::new();
    let mut record = scratch.record("-q", &ELUSIVE, "ready compute=2 ready");
    let mut running = Running::start(record.env("PERFLOOM_SAMPLER", "timer"));
    running.ready();
    stop(running.1);
    running.proceed();
    running.ready();
    signal(running.1, libc::SIGCONT);
    running.finish().ok();
    turn.assert_near(Functions::of("", &scratch.recording).inclusive(CPU, "compute"), 2.0, 0.1);
}

#[test]
fn a_job_that_moves_to_another_cpu_is_followed() {
    let Some(turn) = Turn::take() else { return };
    let home = Scratch::for_anyone(&ELUSIVE);
    let first = first_allowed_cpu();
    for sampler in users_samplers() {
        let words = format!(
            "taskset -c {first} ./perfloom record -q --force -o out ./job burn=0.3 repin compute=1.2"
        );
        Outcome::of(home.without_rights(&words).env("PERFLOOM_SAMPLER", sampler)).ok();
        turn.assert_near(Functions::of("", &home.recording).share("compute"), 0.8, 0.06);
    }
}

#[test]
fn a_library_that_is_loaded_where_another_was_keeps_its_own_time() {
    let Some(turn) = Turn::take() else { return };
    let home = Scratch::for_anyone(&ELUSIVE);
    for (name, seconds) in [("first", 0.3), ("second", 0.9)] {
        let mut compile = isolated("cc");
        compile.args([
            "-O1",
            "-shared",
            "-fPIC",
            &format!("-DWORK={name}"),
            &format!("-DSECONDS={seconds}"),
            "-o",
        ]);
        Outcome::of(compile.args([home.path(name), project("tests/programs/elusive.c")])).ok();
    }
    let addresses = Outcome::of(&mut home.without_rights("./job load=./first load=./second")).ok().stdout;
    assert_eq!(addresses.lines().next(), addresses.lines().last());
    for sampler in users_samplers() {
        let functions = home.sample(sampler, "./job load=./first load=./second");
        turn.assert_near(functions.share("first"), 0.25, 0.05);
        turn.assert_near(functions.share("second"), 0.75, 0.05);
    }
}

#[test]
fn time_that_cannot_be_placed_is_a_row_of_its_own_with_its_cause() {
    let Some(turn) = Turn::take() else { return };
    let level = read(Path::new("/proc/sys/kernel/perf_event_paranoid"));
    if !users_samplers().contains(&"perf") || level.trim() != "2" {
        return announce_skip("perf events do not hide the kernel's time here, or are forbidden");
    }
    let home = Scratch::for_anyone(&ELUSIVE);
    let mut job = Running::start(&mut home.without_rights("./job ready fetch=1.5 compute=0.5 doze=0.2"));
    let recorder = Running::start(
        &mut home.without_rights(&format!("./perfloom record -q -o out --pid {}", job.ready())),
    );
    home.wait_until_watched();
    job.proceed();
    job.finish().ok();
    recorder.finish().ok();

    let functions = Functions::of("", &home.recording);
    turn.assert_near(functions.total(CPU), 2.0, 0.1);
    turn.assert_near(functions.share(UNPLACED), 0.75, 0.06);
    turn.assert_near(functions.share("compute"), 0.25, 0.06);
    turn.assert_near(health(&home.recording)["unplaced_cpu_ms"] as f64 / 1000.0, 1.5, 0.15);
    let report = home.report().replace("\n", " ");
    assert!(report.contains(UNPLACED) && report.contains("launch the job with record"), "{report}");
}

#[test]
fn a_job_behind_a_set_uid_starter_is_sampled_and_one_that_is_hidden_is_said_to_be() {
    let Some(turn) = Turn::take() else { return };
    if !is_root() {
        return announce_skip("only root can make a program that belongs to another user");
    }
    let home = Scratch::for_anyone(&ELUSIVE);
    for (name, mode) in [("starter", 0o4755), ("closed", 0o711)] {
        Outcome::of(isolated("cp").args([&*ELUSIVE, &home.path(name)])).ok();
        set_mode(&home.path(name), mode);
    }
    for sampler in users_samplers() {
        let functions = home.sample(sampler, "./starter start ./job compute=1.5");
        turn.assert_near(functions.total(CPU), 1.5, 0.1);
        if sampler == "perf" {
            turn.assert_near(functions.share("compute"), 1.0, 0.1);
        } else {
            assert!(home.report().contains("set-uid"), "{}", home.report());
        }

        let functions = home.sample(sampler, "./closed compute=1");
        turn.assert_near(functions.total(CPU), 1.0, 0.1);
        assert!(!home.report().contains("too little CPU time"));
    }
}

#[test]
fn a_job_in_namespaces_is_sampled_from_outside_and_from_inside() {
    let Some(turn) = Turn::take() else { return };
    let home = Scratch::for_anyone(&ELUSIVE);
    if !home.without_rights("unshare -Urpf true").output().is_ok_and(|output| output.status.success()) {
        return announce_skip("users may not make namespaces here");
    }
    for sampler in users_samplers() {
        let functions = home.sample(sampler, "unshare -Urpf ./job compute=1");
        turn.assert_near(functions.total(CPU), 1.0, 0.1);
        if sampler == "perf" {
            turn.assert_near(functions.share("compute"), 1.0, 0.1);
        } else {
            assert!(home.report().contains("namespace"), "{}", home.report());
        }

        let words = "unshare -Urpf ./perfloom record -q --force -o out ./job fetch=0.5 doze=0.5 compute=0.5";
        Outcome::of(home.without_rights(words).env("PERFLOOM_SAMPLER", sampler)).ok();
        let functions = Functions::of("", &home.recording);
        turn.assert_near(functions.inclusive(CPU, "fetch"), 0.5, 0.12);
        turn.assert_near(functions.inclusive(CPU, "compute"), 0.5, 0.12);
        turn.assert_near(functions.inclusive(BLOCKED, "doze"), 0.5, 0.12);
    }
}
