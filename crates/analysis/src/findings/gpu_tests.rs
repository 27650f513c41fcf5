//! The rules on monitored GPUs, in runs of ten seconds whose costs can be worked out by hand.

use perfloom_model::vocabulary::{counter, fact, gpu};
use perfloom_model::*;

use super::verdict;
use crate::Options;

const SECOND: Nanos = 1_000_000_000;
const FULL: &[f64] = &[100.0; 10];
const IDLE: &[f64] = &[0.0; 10];

/// A GPU as one rank saw it: its UUID, whether the rank held it, and how busy it was in each second.
type Seen<'a> = (&'a str, bool, &'a [f64]);

/// Each rank has eight cores, and its one thread takes `cpu_percent` of one. Each GPU has 100 bytes.
fn run(ranks: &[&[Seen]], cpu_percent: f64, used_bytes: f64) -> Profile {
    let mut builder = Builder::new("test");
    let each_second = |values: Vec<f64>| (0..).map(|second| Logged(second * SECOND)).zip(values);
    let mut host = None;
    for (rank, gpus) in (0..).zip(ranks) {
        let clock = builder.clock(Rank(rank));
        let host = *host.get_or_insert_with(|| builder.host("node", clock));
        let job = builder.job(Some(host), "app", clock);
        builder.fact(job, fact::CORES, Value::Float(8.0));
        builder.curve(job, (counter::CPU, "percent", Shape::RATE), each_second(vec![cpu_percent; 11]));
        for &(uuid, is_held, busy) in *gpus {
            let track = builder.track(job, TrackKind::GPU, uuid, "");
            builder.fact(track, gpu::UUID, Value::Text(uuid));
            builder.fact(track, gpu::CAPACITY, Value::Unsigned(100));
            if is_held {
                builder.fact(track, gpu::HELD, Value::Int(1));
            }
            builder.curve(
                track,
                (counter::GPU_BUSY, "percent", Shape::RATE),
                each_second([&[0.0], busy].concat()),
            );
            for name in [counter::GPU_MEMORY, counter::GPU_MEMORY_IN_USE] {
                builder.curve(
                    track,
                    (name, "bytes", Shape::SAMPLED),
                    each_second(vec![used_bytes; busy.len() + 1]),
                );
            }
        }
    }
    builder.finish().unwrap()
}

/// Each finding's rule and seconds, and all their messages.
fn found(profile: &Profile) -> (Vec<(&'static str, f64)>, String) {
    let findings = verdict(profile, &Options::default()).findings;
    let costs = findings.iter().map(|finding| (finding.rule, (finding.cost / 1e6).round() / 1e3)).collect();
    (costs, findings.into_iter().map(|finding| finding.message).collect())
}

#[test]
fn gpus_are_unused_only_if_no_rank_used_them() {
    let (costs, text) = found(&run(
        &[&[("a", true, FULL), ("b", false, IDLE), ("c", false, IDLE), ("d", false, IDLE)]],
        100.0,
        1.0,
    ));
    assert_eq!(costs, [("idle-gpu", 7.5)]);
    assert_eq!(text, "The job was given 4 GPUs and used 1. Nothing ran on b and 2 more.");

    let one_each = run(
        &[&[("a", true, FULL), ("b", false, IDLE)], &[("a", false, IDLE), ("b", true, FULL)]],
        100.0,
        1.0,
    );
    assert_eq!((found(&one_each).0, crate::gpus::table(&one_each).num_rows()), (vec![], 2));
    assert!(found(&run(&[&[("a", false, IDLE)]], 800.0, 99.0)).1.ends_with("was given a and never used it."));
}

#[test]
fn the_busiest_gpu_is_idle_for_what_its_readings_leave() {
    let with_pause = [90.0, 90.0, 0.0, 0.0, 0.0, 5.0, 90.0, 0.0, 90.0, 35.0];
    let (costs, text) = found(&run(&[&[("a", true, &[20.0; 10]), ("b", true, &with_pause)]], 100.0, 1.0));
    assert_eq!(costs, [("idle-gpu", 6.0)]);
    assert!(text.contains("device, b,") && text.contains("pause was 4.00 s, from 2.00 s on"), "{text}");
    assert_eq!(found(&run(&[&[("a", true, &[80.0; 10])]], 100.0, 1.0)).0, []);
}

#[test]
fn time_after_a_driver_stopped_answering_is_not_idle() {
    assert_eq!(found(&run(&[&[("a", true, &[100.0; 2]), ("b", false, &[0.0; 2])]], 100.0, 1.0)).0, []);
}

#[test]
fn a_host_that_sleeps_while_its_gpu_works_is_not_idle() {
    assert_eq!(found(&run(&[&[("a", true, FULL)]], 1.0, 1.0)).0, []);
    assert_eq!(found(&run(&[&[]], 1.0, 1.0)).0, [("idle-time", 9.9)]);
}

#[test]
fn memory_is_near_its_limit_from_nine_tenths_on() {
    let at = |bytes| found(&run(&[&[("a", true, FULL)]], 100.0, bytes)).0;
    assert_eq!([at(89.0), at(91.0)], [vec![], vec![("memory-near-limit", 10.0)]]);
}
