//! Simulated programs under a simulated sampler, whose true times are known.

use perfloom_model::vocabulary::{fact, metric};
use perfloom_model::*;

use super::*;
use crate::Options;
use crate::sketch::{Sketch, lines};

const PERIOD: f64 = 0.005;
const GATE: Thresholds = Thresholds { fail_above: Some(0.1), min_share: 0.01 };

/// One thread that goes `rounds` times through `steps`, each a stack and its seconds in all. The rounds
/// differ in length by `seed`. A stack that ends in `sleep` is blocked, and `-` waits for a core.
fn simulated(steps: &[(&str, f64)], rounds: u32, mut seed: u64) -> Builder {
    let mut builder = Builder::default();
    let clock = builder.clock(Rank(0));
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
    builder
}

fn compared(base: Vec<Profile>, new: Vec<Profile>) -> Comparison {
    let mut comparison = Comparison::default();
    for (side, runs) in [(Side::Base, base), (Side::New, new)] {
        runs.iter().for_each(|run| comparison.add(side, run, None, &Options::default()));
    }
    comparison
}

fn outcome(base: &[(&str, f64)], new: &[(&str, f64)], rounds: u32, seed: u64) -> Outcome {
    let run = |steps, seed| vec![simulated(steps, rounds, seed).finish().unwrap()];
    compared(run(base, 2 * seed), run(new, 2 * seed + 1)).changes(GATE).outcome()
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
