//! Which heaps leak, in runs of ten seconds whose memory follows a formula.

use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;

use super::verdict;
use crate::Options;

const MIB: i64 = 1 << 20;
const STEPS: i64 = 100;
const STEP_NS: Nanos = 100_000_000;

/// The message of the leak in a job with a limit of 1,000 MiB. Each of `heaps` is a process, and gives the MiB that
/// its function `halo` holds at each step. `resident` gives the job's.
fn leak(heaps: &[&dyn Fn(i64) -> i64], resident: impl Fn(i64) -> i64) -> Option<String> {
    leak_in("halo", heaps, resident)
}

fn leak_in(function: &str, heaps: &[&dyn Fn(i64) -> i64], resident: impl Fn(i64) -> i64) -> Option<String> {
    let mut builder = Builder::default();
    let clock = builder.clock(Rank(0));
    let job = builder.job(None, "job", clock);
    builder.fact(job, fact::MEMORY_LIMIT, Value::Int(1000 * MIB));
    let points = (0..=STEPS).map(|step| (Logged(step * STEP_NS), (resident(step) * MIB) as f64));
    builder.curve(job, (counter::RSS, "bytes", Shape::SAMPLED), points);

    let (name, root) = (builder.intern(function), builder.entry("main thread"));
    let function = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, ..Scope::default() });
    let context = builder.step(root, Step::new(Relation::CALL, function));
    for held in heaps {
        let (process, metrics) =
            (builder.track(job, TrackKind::PROCESS, "process", ""), builder.heap_metrics());
        let track = builder.track(process, TrackKind::THREAD, "thread", "");
        let at =
            |step: i64| HeapChange { track, context, time: Logged(step * STEP_NS), ..HeapChange::default() };
        for step in 0..=STEPS {
            let growth = (held(step) - if step == 0 { 0 } else { held(step - 1) }) * MIB;
            builder
                .add_heap_change(HeapChange { growth, allocated: growth.max(0) as u64, ..at(step) }, metrics);
        }
        let (at_peak, at_end) = ((0..=STEPS).map(held).max().unwrap() * MIB, held(STEPS) * MIB);
        builder.add_heap_change(
            HeapChange { at_peak: at_peak as u64, at_end: at_end as u64, ..at(STEPS) },
            metrics,
        );
    }
    let findings = verdict(&builder.finish().unwrap(), &Options::default()).findings;
    findings.into_iter().find(|finding| finding.rule == "leak").map(|finding| finding.message)
}

#[test]
fn blocks_that_keep_adding_up_leak_and_the_limit_is_foreseen() {
    let message = leak(&[&|step| 2 * step], |step| 2 * step).unwrap();
    assert!(message.starts_with("halo leaks 20.") && message.contains("still held 200 MiB"), "{message}");
    assert!(
        message.contains("the limit of 1000 MiB in another 39.") || message.contains("another 40."),
        "{message}"
    );
}

#[test]
fn the_pages_of_a_garbage_collector_are_no_leak() {
    for function in ["ggc_internal_alloc(unsigned long)", "GC_unix_get_mem"] {
        assert_eq!(leak_in(function, &[&|step| 2 * step], |step| 2 * step), None);
    }
}

#[test]
fn a_leak_is_seen_if_it_starts_late_or_lies_below_larger_swings() {
    let late = |step: i64| 4 * (step - 55).max(0);
    let swinging = |step: i64| step + 300 * (step % 2);
    assert!(leak(&[&late], late).is_some() && leak(&[&swinging], swinging).is_some());
}

#[test]
fn a_block_that_is_filled_a_phase_a_cache_that_is_full_and_a_pool_that_fills_up_are_no_leaks() {
    assert_eq!(leak(&[&|_| 200], |step| 2 * step), None);
    let phase = |step: i64| if step < STEPS { 2 * step } else { 0 };
    assert_eq!(leak(&[&phase], phase), None);
    let cache = |step: i64| 4 * step.min(50);
    assert_eq!(leak(&[&cache], cache), None);
    let workers: Vec<_> =
        (0..20).map(|worker| move |step: i64| if step >= 5 * worker { 10i64 } else { 0 }).collect();
    assert_eq!(leak(&Vec::from_iter(workers.iter().map(|it| it as _)), |step| 10 + 2 * step), None);
}

#[test]
fn growth_that_no_heap_explains_is_only_said_to_grow() {
    for heaps in [&[][..], &[&(|_: i64| 5i64) as _]] {
        let message = leak(heaps, |step| 5 + 2 * step).unwrap();
        assert!(message.starts_with("Memory grows") && !message.contains("leak"), "{message}");
    }
}
