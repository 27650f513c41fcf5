//! Perfetto's own trace processor opens what we write.

use perfloom_api::Inputs;
use perfloom_input::ReadOptions;

use super::*;
use crate::programs::STAMPING;
use crate::sampling::record;

/// The one value of each query.
fn judged<const N: usize>(trace: &Path, queries: [&str; N]) -> Option<[String; N]> {
    let tools = python()?.parent()?.to_owned();
    tool(tools.join("viztracer"))?;
    let mut judge = isolated(on_path("node")?);
    judge.env("PATH", tools).arg(project("tests/judges/perfetto-query")).arg(trace).args(queries);
    let values: Vec<String> =
        Outcome::of(&mut judge).ok().stdout.lines().skip(1).step_by(2).map(str::to_owned).collect();
    Some(values.try_into().unwrap())
}

const PROBLEMS: &str =
    "select ifnull(group_concat(name), 'none') from stats where value > 0 and severity != 'info'";

/// The edges that can be drawn, as the starts of their two spans.
fn arrows(input: &Path) -> Vec<(i64, i64)> {
    let profile = Inputs::find(&[input.to_owned()]).unwrap().read(&ReadOptions::default()).unwrap();
    let profile = perfloom_model::Selection { unaligned: true, ..Default::default() }.apply(profile).unwrap();
    let ends = profile
        .edges
        .rows()
        .filter_map(|edge| Some((edge.source.get().filter(|&source| source != edge.target)?, edge.target)));
    let times = ends.map(|(source, target)| (profile.placed(source), profile.placed(target)));
    times
        .filter(|(source, target)| source.0 < target.1)
        .map(|(source, target)| (source.0, target.0))
        .collect()
}

#[track_caller]
fn assert_all_is_found(input: &Path) {
    let folder = Folder::new();
    let [spans, marks, points] =
        ["spans", "marks", "counters"].map(|name| table(&format!("{name} --no-align"), input));
    let (total, arrows): (f64, _) = (points.iter().map(|row| row.float("value")).sum(), arrows(input));
    for format in ["perfetto", "chrome"] {
        let queries = [
            PROBLEMS,
            "select count(*) || ' ' || ifnull(sum(dur), 0) from slice where category is not 'timer_sampling'",
            "select count(*) from counter",
            "select ifnull(sum(value), 0) from counter",
            "select count(*) from flow",
            "select ifnull(sum(i.ts - o.ts), 0) from flow join slice o on o.id = slice_out join slice i on i.id = slice_in",
        ];
        let Some([problems, slices, counted, sum, flows, reach]) =
            judged(&folder.export(&format!("{format} --no-align"), input), queries)
        else {
            return;
        };
        assert_eq!(problems, "none", "{format}");
        assert_eq!(
            slices,
            format!("{} {}", spans.len() + marks.len(), spans.iter().map(length).sum::<i64>()),
            "{format}"
        );
        assert_eq!((counted, flows), (points.len().to_string(), arrows.len().to_string()), "{format}");
        assert!(
            (sum.parse::<f64>().unwrap() - total).abs() <= 1e-9 * total,
            "{format}: {sum}, expected {total}"
        );
        // It turns each arrow to point at the span that starts later. In JSON an arrow is tied to a
        // time, and so may land on a child of its span.
        if format == "perfetto" {
            assert_eq!(reach, arrows.iter().map(|(from, to)| (to - from).abs()).sum::<i64>().to_string());
        }
    }
}

#[test]
fn a_legion_run() {
    assert!(arrows(&example()).len() > 100);
    assert_all_is_found(&example());
}

#[test]
fn every_event_of_legion_profs_trace() {
    let folder = Folder::new();
    let path = folder.path().join("trace.json");
    run("trace -o", &[&path, &example()]).ok();
    let Some(found) = judged(&path, [PROBLEMS, "select count(*) from slice"]) else { return };
    assert_eq!(found, ["none".to_owned(), read(&path).matches(r#""ph":"X""#).count().to_string()]);
}

#[test]
fn a_recording_with_its_stacks() {
    let (folder, scratch) = (Folder::new(), record("auto", "", &STAMPING, "steady"));
    assert_eq!(summary(&scratch.recording).int("spans"), 1101);
    assert_all_is_found(&scratch.recording);
    let sampled: f64 = table("threads", &scratch.recording).iter().map(|row| row.float("total")).sum();
    let queries = [
        "select sum(real_value) from slice join args using (arg_set_id) where category = 'timer_sampling'",
        "select thread.name from slice join thread_track t on t.id = track_id join thread using (utid) where slice.name = 'outer'",
    ];
    for format in ["perfetto", "chrome"] {
        let Some([cost, thread]) = judged(&folder.export(format, &scratch.recording), queries) else {
            return;
        };
        assert!(
            sampled > 0.5 && (cost.parse::<f64>().unwrap() - sampled).abs() < 1e-6,
            "{format}: {cost} {sampled}"
        );
        assert!(thread.contains("stamping"), "{thread}");
    }
}

#[test]
fn spans_that_overlap_in_every_way() {
    assert_all_is_found(&tangle(&Folder::new()));
}

#[test]
fn the_slices_that_it_drops_from_pytorchs_own_file() {
    corpus("traces/kineto-cuda-alexnet.json.gz").into_iter().for_each(|trace| assert_all_is_found(&trace));
}

#[test]
fn odd_names() {
    let folder = Folder::new();
    let hex = |name: &str| name.bytes().map(|byte| format!("{byte:02X}")).collect::<String>();
    let query = "select group_concat(hex(name)) from (select name from slice where dur > 0 order by ts)";
    for format in ["perfetto", "chrome"] {
        let Some(found) = judged(&folder.export(format, &odd_trace(&folder)), [PROBLEMS, query]) else {
            return;
        };
        // In JSON it leaves the escapes of a text with a `\u` as they are.
        let mut names = ODD_NAMES;
        names[2] = if format == "chrome" { r"two\nlines\t\u0001\u001b[0m" } else { names[2] };
        assert_eq!(found, ["none".to_owned(), names.map(hex).join(",")], "{format}");
    }
}
