//! Whole and true stacks, where unwinding is hard. The right stacks are read off the programs' sources.

use super::*;

use crate::programs::{Running, signal};

/// A sample may fall where no stack is whole, such as between two of the kernel's steps of delivering a signal. A few
/// of those must not fail a test.
pub const STRAY_SHARE: f64 = 0.04;

/// The stacks of one metric, each with its share. Left out are the time of lost samples, and the stacks that a sample
/// found inside the agent, whose handler has a stack of its own.
pub fn stacks(metric: &str, recording: &Path) -> Vec<(String, f64)> {
    let lines = crate::hpctoolkit::folded(&format!("--metric {}", &metric[..5]), recording);
    let is_the_jobs = |line: &&String| !line.contains("(unplaced)") && !line.contains("handler::on_signal");
    let parts = lines.iter().filter(is_the_jobs).map(|line| line.rsplit_once(' ').unwrap());
    let stacks: Vec<(String, f64)> =
        parts.map(|(stack, cost)| (stack.into(), cost.parse().unwrap())).collect();
    let total: f64 = stacks.iter().map(|(_, cost)| cost).sum();
    stacks.into_iter().map(|(stack, cost)| (stack, cost / total)).collect()
}

pub fn share_where(stacks: &[(String, f64)], is_wanted: impl Fn(&str) -> bool) -> f64 {
    stacks.iter().filter(|(stack, _)| is_wanted(&format!(";{stack};"))).map(|(_, share)| share).sum()
}

/// The stacks that have the function `last` must reach it by `path`, and together they hold much of the time.
#[track_caller]
fn assert_path(metric: &str, recording: &Path, path: &str, last: &str) {
    let all = stacks(metric, recording);
    let [reached, rightly] = [format!(";{last};"), format!(";{path};{last};")]
        .map(|frames| share_where(&all, |stack| stack.contains(&frames)));
    assert!(rightly > 0.4 && reached - rightly < STRAY_SHARE, "{metric}: {all:#?}");
}

#[cfg(target_arch = "x86_64")]
fn has_realigned_frame(scratch: &Scratch) -> bool {
    let tables = Outcome::of(isolated("readelf").arg("-wf").arg(scratch.path("app"))).ok().stdout;
    tables.lines().any(|line| line.contains("DW_CFA_def_cfa_expression") && line.contains("DW_OP_deref"))
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_realigned_frame_has_its_true_callers_running_and_blocked() {
    if !is_x86_feature_detected!("avx2") {
        return announce_skip("this processor has no AVX2");
    }
    let built = built_by("cc -O3 -g -march=haswell -o app $P/realigned.c");
    assert!(has_realigned_frame(&built));
    for sampler in samplers() {
        let run = record(sampler, "--freq 2000", &built.path("app"), "");
        for metric in [CPU, BLOCKED] {
            let share = Functions::of("", &run.recording).inclusive(metric, "kernel");
            assert!(share > 0.0, "{sampler}");
            assert_path(metric, &run.recording, "main;simulate;step", "kernel");
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn vectorised_fortran_is_whole_below_a_caller_without_a_frame_pointer() {
    if on_path("gfortran").is_none() || !is_x86_feature_detected!("avx2") {
        return announce_skip("it takes gfortran and AVX2");
    }
    let built = built_by(
        "gfortran -Ofast -g -march=haswell -c $P/realigned.f90 && gfortran -O2 -g -o app $P/calls_sweep.c realigned.o",
    );
    assert!(has_realigned_frame(&built));
    for sampler in samplers() {
        assert_path(CPU, &record(sampler, "", &built.path("app"), "").recording, "main;drive", "sweep");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_stack_goes_on_from_a_handler_to_the_instruction_that_was_interrupted() {
    let built = built_by("cc -O2 -g -o app $P/handlers.c");
    for sampler in samplers() {
        for mode in ["plain", "altstack", "restorer", "null"] {
            let run = record(sampler, "", &built.path("app"), mode);
            let interrupted = if mode == "null" { "<code without a binary>" } else { "crash" };
            // Timers keep their signal off a stack that the job has sized itself.
            let is_unsampled = mode == "altstack" && sampler == "timer";
            for metric in [CPU, BLOCKED].into_iter().skip(is_unsampled.into()) {
                let all = stacks(metric, &run.recording);
                let (stack, _) = all.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
                // A running thread's callers on another stack lie outside the copy, and may be cut.
                if mode == "altstack" && metric == CPU {
                    assert!(stack.contains("crash;") && stack.contains(";handler;"), "{all:#?}");
                    continue;
                }
                let frames: Vec<&str> = stack.split(';').skip_while(|name| *name != "main").collect();
                // The frame that is left out is the trampoline, whose name is the C library's matter.
                let named = [0, 1, 2, 4].map(|at| frames.get(at).copied().unwrap_or_default());
                assert_eq!(named, ["main", "jump", interrupted, "handler"], "{sampler} {mode}: {all:#?}");
            }
        }
    }
}

#[test]
fn debug_frame_serves_where_there_is_no_eh_frame() {
    let compile = "cc -O2 -g -fno-asynchronous-unwind-tables -fomit-frame-pointer -pthread -o app $P/split.c";
    let apart = "objcopy --only-keep-debug --compress-debug-sections app app.debug && strip app && \
                 objcopy --add-gnu-debuglink=app.debug app";
    for after in ["readelf -S app | grep -q debug_frame", "objcopy --compress-debug-sections app", apart] {
        let built = built_by(&format!("{compile} && {after}"));
        let run = record("auto", "", &built.path("app"), "split=0.3");
        let functions = Functions::of("", &run.recording);
        assert!(functions.inclusive(CPU, "worker") > 0.9 * seconds_in_rounds(&functions), "{after}");
        assert!(functions.inclusive(CPU, "heavy") > 0.0, "{after}");
    }
}

#[test]
fn code_without_any_table_gets_no_false_caller() {
    for (flag, is_whole) in [("-fno-omit-frame-pointer", true), ("-fomit-frame-pointer", false)] {
        let built = built_by(&format!("cc -O0 -fno-asynchronous-unwind-tables {flag} -o app $P/realigned.c"));
        let run = record("auto", "", &built.path("app"), "");
        let all = stacks(CPU, &run.recording);
        let has_false_caller = |stack: &str| {
            let calls = ["main;simulate", "simulate;step", "step;kernel", "step;leaf", "kernel;leaf"];
            let own: Vec<&str> =
                stack.split(';').filter(|name| !name.is_empty() && calls.concat().contains(name)).collect();
            own.windows(2).any(|pair| !calls.contains(&&*pair.join(";")))
        };
        assert!(share_where(&all, has_false_caller) < STRAY_SHARE, "{flag}: {all:#?}");
        assert!(!is_whole || share_where(&all, |stack| stack.contains(";main;")) > 0.8, "{all:#?}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn assembly_without_tables_is_left_by_what_its_prologue_did() {
    let built = built_by("cc -O2 -g -o app $P/bare_kernel.c");
    for sampler in samplers() {
        assert_path(CPU, &record(sampler, "", &built.path("app"), "").recording, "main;drive", "kernel");
    }
}

#[test]
fn a_go_program_has_whole_stacks() {
    if on_path("go").is_none() || !samplers().contains(&"perf") {
        return;
    }
    let built = built_by("go build -o app $P/spin.go");
    // Go's preemption runs on a signal stack, whose copy lacks the frames of the goroutine.
    let job = format!("GODEBUG=asyncpreemptoff=1 {}", built.path("app").display());
    let run = record("perf", "", "env".as_ref(), &job);
    assert_path(CPU, &run.recording, "runtime.main;main.main;main.middle", "main.leaf");
}

#[test]
fn a_process_whose_main_thread_has_left_has_names_and_stacks() {
    if !samplers().contains(&"perf") {
        return;
    }
    let built = built_by("cc -O1 -g -pthread -o app $P/left_by_main.c");
    let mut job = Running::start(&mut isolated(built.path("app")));
    assert_eq!(job.line().trim(), "ready");
    let recorder =
        Running::start(&mut command(&format!("record -q --pid {} -o", job.1), &[&built.recording]));
    built.wait_for_row("metrics", |row| row.text("metric") == CPU && row.float("total") > 0.3);
    signal(recorder.1, libc::SIGINT);
    recorder.finish().ok();
    assert_path(CPU, &built.recording, "worker", "burn");
    if !health(&built.recording).contains_key("hidden_waits") {
        assert!(Functions::of("", &built.recording).inclusive(BLOCKED, "worker") > 0.0);
    }
}
