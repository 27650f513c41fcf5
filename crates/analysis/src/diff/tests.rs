//! Simulated programs under a simulated sampler, whose true times are known.

use perfloom_model::vocabulary::{counter, fact, metric};
use perfloom_model::*;

use super::*;
use crate::Options;
use crate::mpi::simulation::{Exchange, Simulation};
use crate::sketch::{Sketch, lines};

const PERIOD: f64 = 0.005;
const GATE: Thresholds =
    Thresholds { fail_above: Some(0.1), min_share: 0.01, fail_on: Vec::new(), is_strict: false };

/// One thread that goes `rounds` times through `steps`, each a stack and its seconds in all. The rounds
/// differ in length by `seed`. A stack that ends in `sleep` is blocked, and `-` waits for a core.
fn simulate(builder: &mut Builder, rank: Rank, steps: &[(&str, f64)], rounds: u32, mut seed: u64) {
    let clock = builder.clock(rank);
    let track = builder.job(None, "app", clock);
    let [cpu, blocked] = [metric::CPU_TIME, metric::BLOCKED_TIME].map(|name| builder.named_metric(name, ""));
    let mut random = || {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 11) as f64 / (1u64 << 53) as f64
    };
    let lengths: Vec<f64> = (0..rounds).map(|_| 0.2 + random()).collect();
    let (mut now, mut until_sample, all) = (0.0, PERIOD * random(), lengths.iter().sum::<f64>());
    let contexts = Vec::from_iter(steps.iter().map(|(stack, _)| {
        stack.split(';').fold(builder.entry("main thread"), |parent, name| {
            let name = builder.intern(name);
            let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, ..Scope::default() });
            builder.step(parent, Step::new(Relation::CALL, scope))
        })
    }));
    for length in lengths {
        for (&(stack, seconds), &context) in steps.iter().zip(&contexts) {
            let seconds = seconds * length / all;
            let mut sample = |time: f64, metric: MetricId, value| {
                let (time, context, metric) = (Logged((time * 1e9) as Nanos), context.into(), metric.into());
                builder.add_sample(Sample { track, time, context, metric, value });
            };
            if stack.ends_with("sleep") {
                sample(now, blocked, seconds);
            } else if stack != "-" {
                while until_sample < seconds {
                    sample(now + until_sample, cpu, PERIOD);
                    until_sample += PERIOD;
                }
                until_sample -= seconds;
            }
            now += seconds;
        }
    }
}

fn simulated(steps: &[(&str, f64)], rounds: u32, seed: u64) -> Builder {
    let mut builder = Builder::default();
    simulate(&mut builder, Rank(0), steps, rounds, seed);
    builder
}

fn compared(base: Vec<Profile>, new: Vec<Profile>) -> Comparison {
    let mut comparison = Comparison::default();
    for (side, runs) in [(Side::Base, base), (Side::New, new)] {
        runs.iter().for_each(|run| comparison.add(side, run, None, &Options::default()));
    }
    comparison
}

fn of_steps(base: &[(&str, f64)], new: &[(&str, f64)], rounds: u32, seed: u64) -> Comparison {
    let run = |steps, seed| vec![simulated(steps, rounds, seed).finish().unwrap()];
    compared(run(base, 2 * seed), run(new, 2 * seed + 1))
}

fn outcome(base: &[(&str, f64)], new: &[(&str, f64)], rounds: u32, seed: u64) -> Outcome {
    of_steps(base, new, rounds, seed).changes(GATE).outcome()
}

fn of_builders([base, new]: [Builder; 2]) -> Comparison {
    compared(vec![base.finish().unwrap()], vec![new.finish().unwrap()])
}

/// The gate of 10%, on these targets alone.
fn gate_on(targets: &str) -> Thresholds {
    Thresholds { fail_on: targets.split(',').map(|name| GateTarget::named(name).unwrap()).collect(), ..GATE }
}

fn strict() -> Thresholds {
    Thresholds { is_strict: true, ..GATE }
}

/// The lines of the text up to its first table.
fn summary(comparison: &Comparison) -> String {
    comparison.changes(GATE).text(&ChangeKind::ALL).split("\n\n").next().unwrap().to_owned()
}

/// What a failure names, without the figures and the paths.
#[track_caller]
fn culprits(outcome: Outcome) -> Vec<String> {
    let Outcome::Failed(lines) = outcome else { panic!("{outcome:?}") };
    lines
        .iter()
        .filter(|line| !line.starts_with("path"))
        .map(|line| line.split([',', ':']).next().unwrap().to_owned())
        .collect()
}

fn passes(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Passed(_))
}

#[test]
fn sampling_noise_alone_hardly_ever_fails() {
    let names = Vec::from_iter((0..40).map(|number| format!("main;f{number}")));
    let many = Vec::from_iter(names.iter().map(|name| (name.as_str(), 0.075)));
    let few = [("main;a", 0.5), ("main;b", 0.4), ("main;c", 0.1)];
    for (steps, rounds) in [(&many[..], 500), (&many, 10), (&few, 1000), (&few, 200), (&few, 70), (&few, 20)]
    {
        let failures = (0..200).filter(|&seed| !passes(&outcome(steps, steps, rounds, seed))).count();
        assert!(failures <= 2, "{failures} in {rounds} rounds");
    }
}

#[test]
fn a_slower_function_is_named_though_the_total_passes() {
    let steps = |solve| [("main;solve;dot", solve), ("main;mesh;dot", 6.0), ("main;write", 6.0)];
    for seed in 0..20 {
        let mut named = culprits(outcome(&steps(6.0), &steps(7.5), 3000, seed));
        // All calls of `dot` together grow by 12.5%, which noise may take below the limit.
        named.retain(|name| name != "function dot");
        assert_eq!(named, ["function solve"]);
    }
}

#[test]
fn long_phases_need_few_samples() {
    let steps = |solve| [("main;solve", solve), ("main;write", 0.7)];
    assert_eq!(culprits(outcome(&steps(0.3), &steps(0.375), 1, 0)), ["function solve"]);
}

#[test]
fn inlining_renaming_and_small_parts_do_not_fail() {
    let base = [("main;solve", 1.0), ("main;solve;dot", 1.0), ("main;old", 1.0), ("main;tiny", 0.02)];
    let new = [("main;solve", 2.0), ("main;new", 1.0), ("main;tiny", 0.04)];
    assert!(passes(&outcome(&base, &new, 1, 0)));
}

#[test]
fn a_busy_machine_passes_and_a_longer_sleep_fails() {
    let base = [("main;work", 1.0), ("main;sleep", 1.0)];
    assert!(passes(&outcome(&base, &[("main;work", 1.0), ("-", 2.0), ("main;sleep", 1.0)], 10, 0)));
    let named = culprits(outcome(&base, &[("main;work", 1.0), ("main;sleep", 2.0)], 10, 0));
    assert_eq!(named, ["total wall time", "total BLOCKTIME (sec)", "function sleep"]);
}

#[test]
fn it_never_passes_on_nothing() {
    let reason = |outcome| if let Outcome::Undecided(why) = outcome { why } else { panic!("{outcome:?}") };
    assert!(reason(outcome(&[("main;a", 0.2)], &[("main;a", 0.2)], 1, 0)).contains("too few samples"));
    assert!(reason(outcome(&[("main;a", 2.0)], &[("main;b", 4.0)], 1, 0)).contains("nothing in common"));
    let empty = compared(vec![Profile::default()], vec![Profile::default()]);
    assert!(reason(empty.changes(GATE).outcome()).contains("nothing in common"));

    let mut crashed = simulated(&[("main;a", 1.0)], 1, 0);
    crashed.fact(TrackId(0), fact::EXIT_SIGNAL, Value::Int(11));
    let crashed = compared(
        vec![simulated(&[("main;a", 2.0)], 1, 0).finish().unwrap()],
        vec![crashed.finish().unwrap()],
    );
    assert!(reason(crashed.changes(GATE).outcome()).contains("signal 11"));
}

#[test]
fn the_spread_among_runs_is_allowed_for() {
    let runs = |times: &[u32]| {
        times.iter().map(|time| Sketch::of(&format!("t0: a 0..{time}000000000")).finish()).collect()
    };
    assert!(passes(&compared(runs(&[90, 110]), runs(&[110, 130])).changes(GATE).outcome()));
    let steady = compared(runs(&[99, 101]), runs(&[119, 121]));
    assert!(culprits(steady.changes(GATE).outcome()).contains(&"span a".to_owned()));
    // The pooled variance is 2, so the difference of the means has a standard error of its root.
    let noise = 4.303 * 2f64.sqrt();
    let row = format!("span,span time,self,seconds,100,120,20,20,{noise},slower,1,a");
    assert_eq!(lines(&steady.changes(GATE).table(&[ChangeKind::Span]))[0], row);
}

#[test]
fn a_little_over_the_limit_takes_more_than_one_run_a_side() {
    let runs = |seconds, count| {
        (0..count).map(|seed| simulated(&[("main;a", seconds)], 1, seed).finish().unwrap()).collect()
    };
    let outcome = |count| compared(runs(10.0, count), runs(11.2, count)).changes(GATE).outcome();
    assert!(matches!(outcome(1), Outcome::Passed(caveats) if caveats[0].contains("+12.0%")));
    assert!(culprits(outcome(2)).contains(&"function a".to_owned()));
}

#[test]
fn recursion_counts_once() {
    let run = || vec![simulated(&[("main;a;a;b;a", 1.0)], 1, 0).finish().unwrap()];
    let comparison = compared(run(), run());
    let rows = lines(&comparison.changes(GATE).table(&[ChangeKind::Function, ChangeKind::Path]));
    assert!(
        rows.iter().all(|row| (row.split(',').nth(4).unwrap().parse::<f64>().unwrap() - 1.0).abs() < 0.01)
    );
    assert!(rows.last().unwrap().ends_with(",main;a;b;a"), "{rows:?}");
}

#[test]
fn time_that_lacks_samples_in_one_run_is_no_change_in_the_program() {
    let whole = [("main;solve", 1.0), ("main;write", 1.0)];
    let in_part = [("main;solve", 0.7), ("(unplaced)", 0.3), ("main;write", 1.0)];
    assert!(passes(&outcome(&whole, &in_part, 1, 0)) && passes(&outcome(&in_part, &whole, 1, 0)));

    // Where that time comes on top, it is named.
    let more = |unplaced| [("main;solve", 4.0), ("(unplaced)", unplaced)];
    assert_eq!(culprits(outcome(&more(0.3), &more(0.6), 1, 0)), ["function (unplaced)"]);
}

#[test]
fn samples_beyond_the_kernels_count_of_cpu_time_are_no_change_in_the_program() {
    let run = |[a, b]: [f64; 2], counted: f64| {
        let mut builder = simulated(&[("main;a", a), ("main;b", b)], 1, 0);
        let load = [(Logged(0), 0.0), (Logged(((a + b) * 1e9) as Nanos), 100.0 * counted / (a + b))];
        builder.curve(TrackId(0), (counter::CPU, "percent", Shape::RATE), load.into_iter());
        builder
    };
    let outcome = |new| of_builders([run([2.0, 2.0], 4.0), new]).changes(gate_on("function")).outcome();
    assert!(passes(&outcome(run([2.5, 2.3], 4.0))));
    // The same samples fail if the job did use that time, and so does a growth that stolen time cannot explain.
    assert!(culprits(outcome(run([2.5, 2.3], 4.8))).contains(&"function a".to_owned()));
    assert!(culprits(outcome(run([3.3, 2.2], 5.0))).contains(&"function a".to_owned()));
}

#[test]
fn time_that_only_moved_passes_even_on_a_slower_machine() {
    let base = [("main;a", 5.0), ("main;b", 1.0), ("main;c", 4.0)];
    for (seed, speed) in (0..30).zip([1.0, 1.04, 1.08].into_iter().cycle()) {
        let new = [("main;a", 3.0 * speed), ("main;b", 3.0 * speed), ("main;c", 4.0 * speed)];
        let comparison = of_steps(&base, &new, 300, seed);
        let Outcome::Passed(caveats) = comparison.changes(GATE).outcome() else { panic!("{seed}") };
        assert!(caveats[0].starts_with("function b,") && caveats[0].contains("--strict"), "{caveats:?}");
        assert!(passes(&comparison.changes(gate_on("function")).outcome()));
        assert_eq!(culprits(comparison.changes(strict()).outcome()), ["function b"]);
    }
}

#[test]
fn time_may_move_between_callers_or_come_from_many_small_parts() {
    let callers = |a, b| [("main;a;dot", 1.05 * a), ("main;b;dot", 1.05 * b), ("main;c", 20.0)];
    assert!(passes(&outcome(&callers(1.0, 3.0), &callers(2.2, 2.2), 1, 0)));

    // Each of the others loses too little to be marked.
    let names = Vec::from_iter((0..40).map(|number| format!("main;f{number}")));
    let spread = |own, others| {
        Vec::from_iter(names.iter().map(|name| (name.as_str(), others)).chain([("main;eval", own)]))
    };
    assert!(passes(&outcome(&spread(1.0, 0.25), &spread(2.0, 0.2275), 1, 0)));
    assert_eq!(culprits(outcome(&spread(1.0, 0.25), &spread(2.0, 0.25), 1, 0)), ["function eval"]);
}

#[test]
fn neither_a_renaming_nor_a_smaller_saving_hides_a_slowdown() {
    let base = [("main;old", 6.0), ("main;solve", 2.0), ("main;write", 4.0)];
    let renamed = [("main;new", 6.0), ("main;solve", 3.0), ("main;write", 4.0)];
    assert_eq!(culprits(outcome(&base, &renamed, 1, 0))[0], "function solve");
    let saved = [("main;old", 6.0), ("main;solve", 3.0), ("main;write", 3.7)];
    assert_eq!(culprits(outcome(&base, &saved, 1, 0)), ["function solve"]);
    let mostly_moved = [("main;old", 0.5), ("main;solve", 10.0), ("main;write", 4.0)];
    assert!(culprits(outcome(&base, &mostly_moved, 1, 0)).contains(&"function solve".to_owned()));
}

/// A recording of `./app` with that much peak memory.
fn recorded(steps: &[(&str, f64)], mebibytes: f64) -> Builder {
    let mut builder = simulated(steps, 1, 0);
    builder.fact(TrackId(0), fact::COMMAND, Value::Text("./app"));
    let rss_bytes = (mebibytes * 1048576.0) as i64;
    builder.marks.push(Mark { track: TrackId(0), rss_bytes, vm_bytes: -1, ..Mark::default() });
    builder
}

#[test]
fn a_faster_job_fails_only_on_what_is_asked_for() {
    let base = recorded(&[("main;loop", 8.0), ("main;eval", 2.0)], 100.0);
    let comparison = of_builders([base, recorded(&[("main;loop", 4.0), ("main;eval", 3.3)], 200.0)]);
    let changes = comparison.changes(GATE);
    let Outcome::Passed(caveats) = changes.outcome() else { panic!() };
    assert!(caveats.len() == 1 && caveats[0].starts_with("total peak memory"), "{caveats:?}");
    assert!(changes.headline(&changes.outcome()).unwrap().starts_with("the job got faster"));
    assert!(summary(&comparison).starts_with("The new run took 27% less time"));
    assert!(summary(&comparison).lines().nth(1).unwrap().starts_with("  Most was saved in loop:"));

    assert!(passes(&comparison.changes(gate_on("wall-time,function,path")).outcome()));
    assert_eq!(culprits(comparison.changes(gate_on("memory")).outcome()), ["total peak memory"]);
    assert_eq!(culprits(comparison.changes(strict()).outcome()), ["total peak memory", "function eval"]);

    let as_fast = of_builders([100.0, 200.0].map(|memory| recorded(&[("main;loop", 8.0)], memory)));
    assert_eq!(culprits(as_fast.changes(GATE).outcome()), ["total peak memory"]);
}

#[test]
fn a_rewritten_program_is_judged_by_its_totals() {
    let against =
        |seconds| of_builders([("main;a", 4.0), ("main;b", seconds)].map(|step| recorded(&[step], 9.0)));
    assert!(passes(&against(1.0).changes(GATE).outcome()));
    assert!(culprits(against(8.0).changes(GATE).outcome()).contains(&"function b".to_owned()));
    assert!(matches!(against(1.0).changes(gate_on("function")).outcome(), Outcome::Undecided(_)));
}

#[test]
fn a_gate_on_totals_ignores_parts_and_still_names_the_culprit() {
    let steps = |solve| [("main;solve;dot", solve), ("main;mesh;dot", 9.0)];
    assert!(passes(&of_steps(&steps(1.0), &steps(1.5), 1, 0).changes(gate_on("total")).outcome()));
    let comparison = of_steps(&steps(1.0), &steps(4.0), 1, 0);
    let changes = comparison.changes(gate_on("wall-time"));
    assert_eq!(culprits(changes.outcome())[..2], ["total wall time", "function solve"]);
    let failing =
        lines(&changes.table(&ChangeKind::ALL)).into_iter().filter(|row| row.contains(",slower,1,"));
    assert_eq!(Vec::from_iter(failing.map(|row| row[..15].to_owned())), ["total,wall time"]);
    assert!(
        matches!(comparison.changes(gate_on("mpi")).outcome(), Outcome::Undecided(why) if why.contains("mpi"))
    );
}

#[test]
fn kernels_of_two_sizes_in_turn_are_no_noise() {
    let trace = |steps: usize| {
        let (mut spans, mut now) = (Vec::new(), 0);
        for (number, length) in [7_870_000, 150_000].into_iter().cycle().take(2 * steps).enumerate() {
            spans.push(format!("attention#{number} {now}..{}", now + length));
            now += length;
        }
        vec![Sketch::of(&format!("g0: {}", spans.join(", "))).finish()]
    };
    let comparison = compared(trace(17), trace(15));
    let row = lines(&comparison.changes(GATE).table(&[ChangeKind::Span])).remove(0);
    assert!(row.ends_with(",0,faster,0,attention"), "{row}");
    assert!(summary(&comparison).contains("in 30 calls where it had 34"));
}

#[test]
fn a_span_that_only_covers_more_of_the_run_passes() {
    let run = |end| vec![Sketch::of(&format!("t0: a 0..{end}000000000, b 9000000000..10000000000")).finish()];
    assert!(passes(&compared(run(2), run(8)).changes(GATE).outcome()));
}

/// Eight ranks, of which the first may be slower, meet `meetings` times in each of ten steps.
fn ranks(first: Nanos, meetings: usize) -> Vec<Profile> {
    let mut simulation = Simulation::new(8, 1_000);
    for _ in 0..10 {
        (0..8).for_each(|rank| simulation.work(rank, "relax", if rank == 0 { first } else { 100_000_000 }));
        (0..meetings).for_each(|_| simulation.exchange(Exchange::AllReduce));
    }
    vec![simulation.finish()]
}

#[test]
fn the_culprit_is_the_work_that_others_wait_for() {
    let comparison = compared(ranks(100_000_000, 1), ranks(200_000_000, 1));
    assert!(summary(&comparison).contains("Most was added to relax"), "{}", summary(&comparison));
    // Seven ranks wait for 0.1 s in each of ten steps.
    let rows = lines(&comparison.changes(GATE).table(&[ChangeKind::Mpi]));
    assert!(rows.iter().any(|row| row.starts_with("mpi,MPI wait,self,seconds,0,7,7,")), "{rows:?}");
    assert!(culprits(comparison.changes(GATE).outcome()).contains(&"mpi MPI_Allreduce".to_owned()));
}

#[test]
fn more_mpi_calls_that_cost_no_time_fail_only_if_asked() {
    let comparison = compared(ranks(100_000_000, 1), ranks(100_000_000, 3));
    assert!(passes(&comparison.changes(GATE).outcome()));
    let Outcome::Failed(lines) = comparison.changes(gate_on("mpi")).outcome() else { panic!() };
    assert_eq!(lines[1], "mpi MPI_Allreduce, MPI calls: 80 to 240, +200.0%, with a noise of 0");
}

#[test]
fn files_are_matched_without_their_directories_and_long_numbers() {
    let writing = |path: &str, calls| {
        let mut builder = simulated(&[("main;a", 2.0)], 1, 0);
        let (path, operation) = (builder.intern(path), FileOperation::WRITE);
        builder.file_totals.push(FileTotal {
            path,
            operation,
            calls,
            bytes: 800_000,
            ..FileTotal::default()
        });
        builder
    };
    let comparison =
        of_builders([writing("/ci/17/part2.4711.dat", 100), writing("/ci/18/part2.981.dat", 100_000)]);
    assert!(passes(&comparison.changes(GATE).outcome()));
    assert_eq!(culprits(comparison.changes(gate_on("file")).outcome()), ["file total", "file part2.#.dat"]);

    // A run that did not count its files has not written less.
    let unequal = of_builders([simulated(&[("main;a", 2.0)], 1, 0), writing("/out.dat", 100)]);
    assert!(summary(&unequal).contains("A base run has no figures for files"));
    assert!(matches!(unequal.changes(gate_on("file")).outcome(), Outcome::Undecided(_)));
}

#[test]
fn more_memory_is_charged_to_the_function_that_holds_it() {
    let holding = |mebibytes: u64| {
        let mut builder = recorded(&[("main;keep", 2.0)], mebibytes as f64 + 10.0);
        let (metrics, context) = (builder.heap_metrics(), ContextId::new(builder.contexts.len() - 1));
        let bytes = mebibytes << 20;
        let change =
            HeapChange { context, allocated: bytes, allocations: 1, at_peak: bytes, ..HeapChange::default() };
        builder.add_heap_change(change, metrics);
        builder
    };
    let comparison = of_builders([holding(100), holding(120)]);
    assert_eq!(culprits(comparison.changes(GATE).outcome()), ["total peak memory", "allocation keep"]);
    assert!(
        summary(&comparison)
            .contains("Peak heap went from 100 MiB to 120 MiB (+20.0%), most of all for keep")
    );
    assert!(passes(&of_builders([holding(100), holding(105)]).changes(gate_on("allocation")).outcome()));
}

#[test]
fn an_idle_helper_thread_is_never_named() {
    let run = |seconds| {
        let mut builder = simulated(&[("main;solve", seconds)], 1, 0);
        let track = builder.track(TrackId(0), TrackKind::THREAD, "helper", "");
        let [name, module] = ["epoll_wait", "/lib/libc.so.6"].map(|text| builder.intern(text));
        let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, module, ..Scope::default() });
        let entry = builder.entry("application thread");
        let context = builder.step(entry, Step::new(Relation::CALL, scope)).into();
        let metric = builder.named_metric(metric::BLOCKED_TIME, "").into();
        builder.add_sample(Sample { track, time: Logged(0), context, metric, value: seconds });
        builder
    };
    let named = culprits(of_builders([run(2.0), run(3.0)]).changes(GATE).outcome());
    assert_eq!(named, ["total wall time", "total CPUTIME (sec)", "function solve"]);
}

#[test]
fn spinning_for_a_worker_that_has_no_core_is_the_machines_doing() {
    let run = |pause: f64, is_starved: bool| {
        let late = if is_starved { "-" } else { "main;work" };
        let ranks = [
            [("main;work", 1.0), (late, pause), ("main;work", 3.0), ("main;sleep", 0.01)],
            [("main;work", 1.0), ("main;MPI_Wait", pause + 0.5), ("main;work", 2.5), ("main;sleep", 0.01)],
        ];
        let mut builder = Builder::default();
        ranks.iter().zip(0..).for_each(|(steps, rank)| simulate(&mut builder, Rank(rank), steps, 1, 0));
        builder
    };
    let outcome = |is_starved| of_builders([run(0.0, false), run(2.0, is_starved)]).changes(GATE).outcome();
    assert!(passes(&outcome(true)), "{:?}", outcome(true));
    assert!(culprits(outcome(false)).contains(&"function work".to_owned()));
}
