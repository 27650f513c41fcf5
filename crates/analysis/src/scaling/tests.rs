//! Made-up programs, whose scaling follows from arithmetic.

use perfloom_model::vocabulary::metric;
use perfloom_model::*;

use super::functions::Cause;
use super::*;
use crate::mpi::simulation::{Exchange, Simulation};
use crate::sketch::{Sketch, lines};

const MILLISECOND: Nanos = 1_000_000;

fn study(mode: Mode, runs: impl IntoIterator<Item = Profile>) -> Study {
    let mut study = Study::new(mode);
    runs.into_iter().for_each(|run| study.add("run", &run, None).unwrap());
    study
}

/// A column of the table of sizes. An empty cell is -1.
fn column(study: &Study, name: &str) -> Vec<f64> {
    let table = study.scaling().unwrap().size_table();
    let at = table.schema().index_of(name).unwrap();
    lines(&table).iter().map(|row| row.split(',').nth(at).unwrap().parse().unwrap_or(-1.0)).collect()
}

#[track_caller]
fn assert_column(study: &Study, name: &str, expected: &[f64]) {
    let found = column(study, name);
    let is_close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-9);
    assert!(is_close && found.len() == expected.len(), "{name}: {found:?} for {expected:?}");
}

/// The name and the cause of each function that stops scaling, and the size from which it does.
fn stopped(study: &Study) -> Vec<(String, Cause, u32)> {
    let scaling = study.scaling().unwrap();
    let row = |it: &&functions::Function| {
        (it.name.to_owned(), it.at_largest().cause.unwrap(), scaling.sizes[it.stops_at().unwrap()].size)
    };
    scaling.stopped().iter().map(row).collect()
}

/// The first thread sets up alone for 16 ms, and then all share `parallel` milliseconds.
fn amdahl(threads: Nanos, parallel: Nanos) -> Profile {
    let (serial, end) = (16 * MILLISECOND, (16 + parallel / threads) * MILLISECOND);
    let others = (1..threads).map(|thread| format!("; t{thread}: solve#{thread} {serial}..{end}"));
    Sketch::of(&format!("t0: setup 0..{serial}, solve {serial}..{end}{}", String::from_iter(others))).finish()
}

#[test]
fn a_serial_tenth_gives_amdahls_law() {
    let study = study(Mode::Strong, [8, 1, 4, 2].map(|threads| amdahl(threads, 144)));
    let sizes = [1.0, 2.0, 4.0, 8.0];
    let speedups = sizes.map(|size| 1.0 / (0.1 + 0.9 / size));
    let efficiencies: [f64; 4] = std::array::from_fn(|at| speedups[at] / sizes[at]);
    assert_column(&study, "size", &sizes);
    assert_column(&study, "speedup", &speedups);
    for name in ["efficiency", "global_efficiency", "parallel_efficiency", "load_balance"] {
        assert_column(&study, name, &efficiencies);
    }
    assert_column(&study, "serial_fraction", &[-1.0, 0.1, 0.1, 0.1]);
    assert_column(&study, "computation_scalability", &[1.0; 4]);
    assert_eq!(stopped(&study), [("setup".to_owned(), Cause::Serial, 2)]);

    let scaling = study.scaling().unwrap();
    // It should take 2 ms of a run of 34 ms.
    let row = format!("8,16000000,2000000,2000000,14000000,0,{},0.125,serial,setup", 1400.0 / 34.0);
    assert_eq!(lines(&scaling.function_table())[3], row);
    let text = scaling.text(false);
    for words in ["speed-up above 10.0", "up to size 2.", "load balance falls most", "Look first at setup"] {
        assert!(text.contains(words), "{text}");
    }
    assert!(scaling.warnings().is_empty());
}

#[test]
fn the_smallest_run_need_not_have_one_worker() {
    let study = study(Mode::Strong, [2, 8].map(|threads| amdahl(threads, 144)));
    assert_column(&study, "speedup", &[1.0, 88.0 / 34.0]);
    assert_column(&study, "efficiency", &[1.0, 22.0 / 34.0]);
    assert_column(&study, "serial_fraction", &[-1.0, 0.1]);
    assert!(study.scaling().unwrap().text(false).contains("speed-up above 5.5"));
}

/// Each rank works for its `milliseconds` in each of ten steps, which end in a reduction of `latency` milliseconds.
fn steps(ranks: usize, latency: Nanos, milliseconds: impl Fn(usize) -> Nanos) -> Profile {
    let mut simulation = Simulation::new(ranks, latency * MILLISECOND);
    for _ in 0..10 {
        (0..ranks).for_each(|rank| simulation.work(rank, "relax", milliseconds(rank) * MILLISECOND));
        simulation.exchange(Exchange::AllReduce);
    }
    simulation.finish()
}

#[test]
fn each_factor_has_its_own_loss() {
    // Four ranks work for 150 ms a step where 120 ms would do, unevenly, and then take 10 ms to talk.
    let study = study(Mode::Strong, [steps(1, 0, |_| 120), steps(4, 10, |rank| [60, 30, 30, 30][rank])]);
    assert_column(&study, "computation_scalability", &[1.0, 120.0 / 150.0]);
    assert_column(&study, "load_balance", &[1.0, 37.5 / 60.0]);
    assert_column(&study, "serialization_efficiency", &[1.0, 1.0]);
    assert_column(&study, "transfer_efficiency", &[1.0, 60.0 / 70.0]);
    for name in ["efficiency", "global_efficiency"] {
        assert_column(&study, name, &[1.0, 30.0 / 70.0]);
    }
    // The wait loses more, and only follows from the work.
    let causes = [("relax", Cause::Imbalance), ("MPI_Allreduce", Cause::Waiting)];
    assert_eq!(stopped(&study), causes.map(|(name, cause)| (name.to_owned(), cause, 4)));
}

#[test]
fn weak_scaling_expects_the_same_time() {
    let runs = || [steps(2, 0, |_| 100), steps(4, 0, |_| 100), steps(8, 10, |_| 150)];
    let weak = study(Mode::Weak, runs());
    assert_column(&weak, "efficiency", &[1.0, 1.0, 100.0 / 160.0]);
    assert_column(&weak, "speedup", &[1.0, 2.0, 400.0 / 160.0]);
    assert_column(&weak, "computation_scalability", &[1.0, 1.0, 100.0 / 150.0]);
    assert_column(&weak, "serial_fraction", &[-1.0; 3]);
    assert_eq!(stopped(&weak)[0], ("relax".to_owned(), Cause::MoreWork, 8));
    assert!(weak.scaling().unwrap().warnings().is_empty());

    let mistaken = study(Mode::Strong, runs().into_iter().take(2));
    assert!(mistaken.scaling().unwrap().warnings()[0].contains("weak scaling"));
}

#[test]
fn idle_threads_within_ranks_are_a_factor_of_their_own() {
    let hybrid = "t0@0: a 0..400; t1@0: a#1 0..200; t2@1: a#2 0..400; t3@1: a#3 0..200";
    let study = study(Mode::Strong, ["t0: a 0..1200", hybrid].map(|text| Sketch::of(text).finish()));
    assert_column(&study, "size", &[1.0, 4.0]);
    assert_column(&study, "parallel_efficiency", &[1.0, 1.0]);
    assert_column(&study, "thread_efficiency", &[-1.0, 0.75]);
    assert_column(&study, "global_efficiency", &[1.0, 0.75]);
}

#[test]
fn runs_of_one_size_count_as_their_mean_and_one_size_is_too_few() {
    let mut study = study(Mode::Strong, [amdahl(1, 140), amdahl(1, 148)]);
    assert!(study.scaling().err().unwrap().contains("every run has a size of 1"));
    assert!(study.add("empty", &Profile::default(), Some(2)).unwrap_err().contains("no length"));
    study.add("given", &amdahl(1, 64), Some(4)).unwrap();
    assert_column(&study, "speedup", &[1.0, 2.0]);
    assert_column(&study, "efficiency", &[1.0, 0.5]);
}

/// Threads that share 10,000 samples of 5 ms, which fall into one of 20 functions by chance.
fn sampled(threads: usize) -> Profile {
    let mut builder = Builder::default();
    let clock = builder.clock(Rank(0));
    let (process, cpu) = (builder.process(None, "job", clock), builder.named_metric(metric::CPU_TIME, ""));
    let contexts = Vec::from_iter((0..20).map(|number| {
        let (entry, name) = (builder.entry("main thread"), builder.intern(&format!("f{number}")));
        let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, ..Scope::default() });
        builder.step(entry, Step::new(Relation::CALL, scope))
    }));
    let mut seed = threads as u64;
    for _ in 0..threads {
        let track = builder.track(process, TrackKind::THREAD, "worker", "");
        for tick in 1..=(10_000 / threads) as Nanos {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let (time, context) =
                (Logged(5 * MILLISECOND * tick), contexts[(seed >> 33) as usize % 20].into());
            builder.add_sample(Sample { track, time, context, metric: cpu.into(), value: 0.005 });
        }
    }
    builder.finish().unwrap()
}

#[test]
fn the_unluckiest_of_many_sampled_workers_is_no_imbalance() {
    let study = study(Mode::Strong, [1, 100].map(sampled));
    assert_column(&study, "size", &[1.0, 100.0]);
    assert_eq!(stopped(&study), []);
}

#[test]
fn a_function_with_most_of_the_time_need_not_scale_badly_to_be_named() {
    let study = study(Mode::Strong, [steps(1, 0, |_| 180), steps(2, 0, |_| 100)]);
    assert_eq!(stopped(&study), [("relax".to_owned(), Cause::MoreWork, 2)]);
}
