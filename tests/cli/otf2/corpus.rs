//! Score-P's traces, against the figures in their `ORIGIN.txt` and against `otf2-print`.

use std::collections::BTreeSet;

use perfloom_model::{EdgeKind, Role};
use regex::Regex;

use super::{losses, otf2_print, span_named};
use crate::readers::load;
use crate::support::{corpus, read, table};

const TRACES: [&str; 4] = ["ping-pong", "ping-pong-papi", "hip-mi300", "stencil4d-64"];

/// On rank 0 of `stencil4d-64`, regions are left out of order. `ORIGIN.txt` pairs each leave with the last enter
/// of any region, so its times for these two are not theirs.
const MISPAIRED: [&str; 2] = ["TRACER_Loop", "TRACER_WallTime_Loop"];

/// The number that follows `words` in `text`, or 0.
fn number_after(text: &str, words: &str) -> i64 {
    let pattern = Regex::new(&format!(r"{words} (\d+)")).unwrap();
    pattern.captures(text).map_or(0, |found| found[1].parse().unwrap())
}

#[test]
fn the_figures_of_the_origin_come_out() {
    let region_line = Regex::new(r"region (.*) count (\d+) inclusive ticks (\d+)").unwrap();
    for name in TRACES {
        let Some(directory) = corpus(&format!("otf2/{name}")) else { return };
        let origin = read(&directory.join("ORIGIN.txt"));
        let (_, figures) = origin.split_once("Read here").unwrap();
        let profile = load(&directory).unwrap();
        assert_eq!(profile.spans.len() as i64, number_after(figures, "'Enter':"), "{name}");
        assert_eq!(profile.messages.len() as i64, number_after(figures, "'MpiSend':"), "{name}");
        assert!(profile.messages.rows().all(|message| message.source.get().is_some()));
        let bytes: u64 = profile.messages.rows().map(|message| message.bytes.get().unwrap()).sum();
        assert_eq!(bytes as i64, number_after(figures, "bytes sent"), "{name}");
        assert_eq!(profile.ranks().len() as i64, number_after(figures, "'CPU_THREAD':"), "{name}");

        let tick = 1e9 / number_after(figures, "ticks/s") as f64;
        let names = table("names", &directory.join("traces.otf2"));
        for region in region_line.captures_iter(figures) {
            let row = names.iter().find(|row| row.text("name") == &region[1]).unwrap();
            assert_eq!(row.text("count"), &region[2], "{name}: {row:?}");
            // Each span's length is rounded to a nanosecond.
            let error = (row.float("total_ns") - region[3].parse::<f64>().unwrap() * tick).abs();
            assert!(error <= row.float("count") || MISPAIRED.contains(&&region[1]), "{name}: {row:?}");
        }
    }
}

/// This holds the mapping tables and the clock offsets to the library's reading of them.
#[test]
fn every_span_starts_when_otf2_print_says() {
    let enter = Regex::new(r#"(?m)^ENTER +\d+ +(\d+) +Region: "(.*)" <"#).unwrap();
    for name in TRACES {
        let Some(directory) = corpus(&format!("otf2/{name}")) else { return };
        let Some(printed) = otf2_print(&[], &directory.join("traces.otf2")) else { return };
        let origin = read(&directory.join("ORIGIN.txt"));
        let [per_second, first] = ["ticks/s", "offset"].map(|words| i128::from(number_after(&origin, words)));
        let nanoseconds =
            |tick: i128| (((tick - first) * 2_000_000_000 + per_second) / (2 * per_second)) as i64;
        let expected: BTreeSet<(i64, String)> = (enter.captures_iter(&printed.stdout))
            .map(|found| (nanoseconds(found[1].parse().unwrap()), found[2].to_owned()))
            .collect();
        let profile = load(&directory).unwrap();
        let start = |span| (profile.spans.start[span].0, profile.span_name(span).to_owned());
        assert_eq!(profile.spans.ids().map(start).collect::<BTreeSet<_>>(), expected, "{name}");
    }
}

#[test]
fn regions_that_do_not_nest_end_with_the_one_around_them() {
    let Some(directory) = corpus("otf2/stencil4d-64") else { return };
    let profile = load(&directory).unwrap();
    assert_eq!(losses(&profile), ["overlapping_regions 1", "unfinished_span 2"]);
    // `otf2-print` shows rank 0 entering the loop at tick ...257609375, and leaving it at ...276022070.
    let in_loop = span_named(&profile, "TRACER_Loop");
    let expected = (276_022_070.0 - 257_609_375.0) / 2.095_146_805;
    assert!(((profile.spans.end[in_loop] - profile.spans.start[in_loop]) as f64 - expected).abs() <= 1.0);

    assert!(profile.messages.rows().all(|it| profile.span_name(it.posted_in.get().unwrap()) == "MPI_Irecv"));
    let barriers = profile.collectives.rows().filter(|part| profile.span_name(part.span) == "MPI_Barrier");
    let sequences: Vec<u64> = barriers.map(|part| part.sequence.get().unwrap()).collect();
    assert_eq!(sequences, [0, 1, 2].repeat(64));
    assert_eq!(profile.marks.len(), 192);
}

#[test]
fn metrics_become_counters() {
    let (Some(papi), Some(hip)) = (corpus("otf2/ping-pong-papi"), corpus("otf2/hip-mi300")) else { return };
    // The trace has 84 records of three counters each.
    let counters = table("counters", &papi);
    assert_eq!(counters.len(), 84 * 3);
    assert_eq!((counters[0].text("name"), counters[0].float("value")), ("PAPI_TOT_CYC", 98850.0));
    assert_eq!(load(&hip).unwrap().points.len(), 72584);
}

#[test]
fn kernels_are_joined_to_their_launches_and_to_the_calls_that_wait() {
    let Some(directory) = corpus("otf2/hip-mi300") else { return };
    let profile = load(&directory).unwrap();
    for (name, device) in
        [("heavy_kernel(float*, float const*)", "GPU 0"), ("light_kernel(float*, float const*)", "GPU 1")]
    {
        let kernel = span_named(&profile, name);
        assert_eq!(profile.span_role(kernel), Role::KERNEL);
        assert_eq!(&profile.strings[profile.tracks.group[profile.spans.track[kernel]]], device);
        let launch = profile.edges_into(kernel, None).find(|edge| edge.kind == EdgeKind::LAUNCH).unwrap();
        assert_eq!(profile.span_name(launch.source.get().unwrap()), "hipLaunchKernel");
        let wait = profile.edges.rows().find(|edge| edge.source.get() == Some(kernel)).unwrap();
        assert_eq!(profile.span_name(wait.target), "hipEventSynchronize");
    }
    assert!(profile.health.is_empty());
}
