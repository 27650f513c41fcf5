//! The rules about threads and processes, on sampled runs whose costs can be worked out by hand.

use perfloom_model::vocabulary::{fact, thread};

use super::{Finding, verdict};
use crate::sampled_sketch::Phase::{self, Run, Wait};
use crate::sampled_sketch::{LENGTH, LIBC, MS, Recording};

const STDLIB: &str = "/usr/lib/python3.12";

impl Recording {
    pub(super) fn findings(self, ending: (&str, u64)) -> Vec<Finding> {
        verdict(&self.finish(ending), &Default::default()).findings
    }

    /// The only finding has this rule, these words, and a cost within 100 ms of this one.
    #[track_caller]
    pub(super) fn assert_finds(self, rule: &str, cost_ms: f64, words: &[&str]) {
        let findings = self.findings((fact::EXIT_SIGNAL, 15));
        let [only] = &findings[..] else { panic!("{findings:#?}") };
        assert!(only.rule == rule && (only.cost / MS as f64 - cost_ms).abs() < 100.0, "{only:#?}");
        assert!(words.iter().all(|word| only.message.contains(word)), "{}", only.message);
    }

    #[track_caller]
    pub(super) fn assert_lacks(self, rule: &str) {
        let findings = self.findings((fact::EXIT_SIGNAL, 15));
        assert!(findings.iter().all(|finding| finding.rule != rule), "{findings:#?}");
    }
}

const AT_GIL: &str = "crunch@job.py;take_gil@[Python]";

fn two_threads_in_turn(cores: f64) -> Recording {
    let mut run = Recording::on_cores(cores);
    run.thread("python", [1, 1], &[Run(5, "crunch@job.py"), Wait(5, AT_GIL)]);
    run.thread("python", [1, 2], &[Wait(5, AT_GIL), Run(5, "crunch@job.py")]);
    run
}

#[test]
fn the_gil_costs_what_its_threads_would_gain_side_by_side() {
    two_threads_in_turn(2.0).assert_finds("gil", 2000.0, &["2 threads", "crunch"]);
    two_threads_in_turn(1.0).assert_lacks("gil");

    let mut heartbeat = Recording::on_cores(2.0);
    heartbeat.thread("python", [1, 1], &[Run(99, "crunch@job.py"), Wait(1, AT_GIL)]);
    heartbeat.thread("python", [1, 2], &[Wait(99, "beat@job.py;take_gil@[Python]"), Run(1, "beat@job.py")]);
    heartbeat.assert_lacks("gil");
}

/// Beside a main thread, a pool's thread that spins in `idle` for this many of each 10 ms, and else works below it.
fn pool(main: &str, idle: &str, kernel: &str, spinning_ms: i64) -> Recording {
    let mut run = Recording::on_cores(2.0);
    let idle = format!("start_thread@{LIBC};{idle}");
    run.thread("app", [1, 1], &[Run(10, main)]);
    run.thread("app", [1, 2], &[Run(spinning_ms, &idle), Run(10 - spinning_ms, &format!("{idle};{kernel}"))]);
    run
}

#[test]
fn a_librarys_pool_that_mostly_spins_costs_its_share_of_the_cores_also_without_symbols() {
    for idle in ["blas_thread_server@libopenblas.so.0", "<unknown procedure> 0x40@libopenblas.so.0"] {
        let blas = |spinning_ms| pool("main@app", idle, "dgemm_kernel@libopenblas.so.0", spinning_ms);
        blas(9).assert_finds("spinning-threads", 1800.0, &["OPENBLAS_NUM_THREADS"]);
        blas(3).assert_lacks("spinning-threads");
    }
    let openmp = |main, kernel| pool(main, "gomp_thread_start@libgomp.so.1", kernel, 9);
    openmp("main@app", "dgemm@libmkl_avx2.so.2").assert_finds(
        "spinning-threads",
        1800.0,
        &["MKL_NUM_THREADS"],
    );
    openmp("fit@job.py", "tree@_forest.so").assert_finds("spinning-threads", 1800.0, &["of OpenMP"]);
    openmp("main@app", "step._omp_fn.0@app").assert_lacks("spinning-threads");
}

/// The stack of an import of each of `files` by the one before, with `|` between them.
fn importing(files: &str) -> String {
    let import = |file| format!(";_find_and_load@<frozen importlib._bootstrap>;<module>@{file}");
    "<module>@job.py".to_owned() + &String::from_iter(files.split('|').map(import))
}

#[test]
fn imports_are_charged_to_the_outermost_installed_package_unless_they_are_the_program() {
    let script = |phases: &[Phase]| {
        let mut run = Recording::on_cores(1.0);
        run.thread("python", [1, 1], phases);
        run
    };
    let scipy = importing("helpers.py|/v/site-packages/scipy/__init__.py|/v/site-packages/numpy/__init__.py");
    let (tables, work) = (importing("tables.py"), "<module>@job.py;solve@job.py");
    let slow = script(&[Run(1500, &scipy), Run(500, &tables), Run(2000, work)]);
    slow.assert_finds("slow-imports", 2000.0, &["scipy 1.50 s, tables 500 ms"]);
    script(&[Run(600, &scipy), Run(3400, work)]).assert_lacks("slow-imports");
    script(&[Run(4000, &(importing("main.py") + ";solve@main.py"))]).assert_lacks("slow-imports");
}

const READING: &str = "main@app;read@libc.so.6;(empty pipe)@[wait]";
const WRITING: &str = "main@cat;write@libc.so.6;(full pipe)@[wait]";

#[test]
fn a_full_pipe_leads_through_the_stages_that_wait_to_the_busy_one() {
    let mut run = Recording::on_cores(2.0);
    for pid in [2, 3] {
        let writer = run.thread("cat", [pid, pid], &[Wait(LENGTH, WRITING)]);
        run.fact(writer, thread::WAITED_FOR_READER, pid + 1);
    }
    run.thread("pack", [4, 4], &[Run(10, "main@pack;squeeze@pack")]);
    run.assert_finds("slow-stage", 2000.0, &["stage is pack (4)", "squeeze"]);
}

#[test]
fn a_reader_is_starved_if_it_works_between_its_waits_for_another_stage_that_is_not_its_parent() {
    let pair = |[reader, writer]: [u64; 2], work_ms, writers_work| {
        let mut run = Recording::on_cores(2.0);
        let phases = [Wait(200 - work_ms, READING), Run(work_ms, "main@app;train@app")];
        let track = run.thread("app", [reader, reader], &phases);
        run.fact(track, thread::WAITED_FOR_WRITER, writer);
        run.thread("app", [writer, writer], &[Run(10, writers_work)]);
        run
    };
    pair([1, 2], 20, "main@app;decode@app").assert_finds("slow-stage", 3600.0, &["app (2)", "decode"]);
    pair([1, 2], 1, "main@app;decode@app").assert_lacks("slow-stage");
    pair([2, 1], 20, "main@app;decode@app").assert_lacks("slow-stage");
    pair([2, 3], 20, "main@app;train@app").assert_lacks("slow-stage");
}

#[test]
fn a_python_queue_between_threads_is_a_pipeline_too() {
    let mut run = Recording::on_cores(1.0);
    let getting = format!("train@job.py;Queue.get@{STDLIB}/queue.py;sem_wait@{LIBC}");
    run.thread("python", [1, 1], &[Wait(90, &getting), Run(10, "train@job.py")]);
    let loading = "load@job.py;open@/v/site-packages/PIL/Image.py;decode@libjpeg.so";
    run.thread("python", [1, 2], &[Run(90, loading), Wait(10, "load@job.py")]);
    run.assert_finds("slow-stage", 3600.0, &["mostly in load."]);
}

#[test]
fn threads_that_wait_for_each_other_hang_and_one_that_waits_for_a_sleeper_does_not() {
    let joining = format!("<module>@job.py;Thread.join@{STDLIB}/threading.py;sem_wait@{LIBC}");
    let program = |locking: &[&str], other: Option<Phase>| {
        let mut run = Recording::on_cores(2.0);
        run.stuck_thread("python", [1, 1], &joining);
        for (tid, function) in (2..).zip(locking) {
            run.stuck_thread("python", [1, tid], &format!("{function}@job.py;sem_wait@{LIBC}"));
        }
        other.into_iter().for_each(|phase| _ = run.thread("python", [1, 9], &[phase]));
        run
    };
    let (both, sleeper) = (["writer", "reader"], Some(Wait(LENGTH, "beat@job.py;nanosleep@libc.so.6")));
    for other in [None, sleeper] {
        program(&both, other).assert_finds("hang", 4000.0, &["for a lock in writer", "for a lock in reader"]);
    }
    program(&[], sleeper).assert_lacks("hang");
    program(&both, Some(Run(10, "solve@job.py"))).assert_lacks("hang");
    assert!(program(&both, None).findings((fact::EXIT_CODE, 0)).iter().all(|finding| finding.rule != "hang"));
}

#[test]
fn a_pipe_is_a_hang_only_if_the_job_itself_has_its_other_end() {
    let reader = |has_writer: bool| {
        let mut run = Recording::on_cores(1.0);
        let track = run.thread("app", [1, 1], &[Run(1000, "main@app"), Wait(3000, READING)]);
        has_writer.then(|| run.fact(track, thread::WAITED_FOR_WRITER, 1));
        run
    };
    reader(true).assert_finds("hang", 3000.0, &["for input from a pipe or a queue in main"]);
    reader(false).assert_finds("idle-time", 3000.0, &["read"]);
}

#[test]
fn a_package_that_collects_its_own_threads_results_is_no_starved_consumer() {
    let with_work_in = |stack: &str| {
        let mut run = Recording::on_cores(8.0);
        let getting = format!("main@job.py:5;Queue.get@{STDLIB}/queue.py;sem_wait@{LIBC}");
        run.thread("python", [1, 1], &[Wait(90, &getting), Run(10, stack)]);
        run.thread("python", [1, 2], &[Run(LENGTH, "task@job.py:1")]);
        run
    };
    with_work_in("main@job.py:5;schedule@/v/site-packages/dask/local.py").assert_lacks("slow-stage");
    with_work_in("main@job.py:6;step@/v/site-packages/torch/optim.py").assert_finds(
        "slow-stage",
        3600.0,
        &["task at job.py:1"],
    );
}
