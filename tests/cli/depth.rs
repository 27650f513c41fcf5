//! Spans and call paths that are 100,000 deep. Recursion over them would overflow the stack.

use std::path::{Path, PathBuf};

use perfloom_model::vocabulary::metric;
use perfloom_model::*;
use perfloom_team::Team;

use crate::programs::Scratch;
use crate::support::{command, read, run, table};
use crate::viewer::Served;

const DEPTH: i64 = 100_000;

/// They take turns, as `diff` folds what calls itself.
const NAMES: [&str; 2] = ["even", "odd"];

fn store(scratch: &Scratch, fill: impl FnOnce(&mut Builder, TrackId)) -> PathBuf {
    let (mut builder, path) = (Builder::new("deep"), scratch.path("deep.loom"));
    let clock = builder.clock(Rank(0));
    let job = builder.job(None, "app", clock);
    let thread = builder.track(job, TrackKind::THREAD, "main", "Threads");
    fill(&mut builder, thread);
    std::fs::create_dir(&path).unwrap();
    store::write_together(&Team::default(), &builder.finish().unwrap(), &[], &path).unwrap();
    path
}

/// Returns the report, after the HTML page and a comparison have been made too.
fn analysed(scratch: &Scratch, store: &Path) -> String {
    let diff = run("diff -o", &[&scratch.path("diff.html"), &store, &store]).ok().stdout;
    assert!(diff.contains("same") && !diff.contains("slower"), "{diff}");
    let report = run("report --print --budget 2 -o", &[&scratch.path("page.html"), &store]).ok().stdout;
    assert!(read(&scratch.path("page.html")).contains("\nscene "));
    report
}

#[test]
fn nested_spans() {
    let scratch = Scratch::new();
    let store = store(&scratch, |builder, thread| {
        let labels = NAMES.map(|name| builder.label(name, "span", Role::WORK));
        let span = |level| {
            builder.span(thread, labels[level as usize % 2], Logged(level), Logged(2 * DEPTH - level))
        };
        let mut spans: Vec<SpanId> = (0..DEPTH).map(span).collect();
        builder.nest_by_time(&mut spans);
    });
    assert!(analysed(&scratch, &store).contains("100,000 spans"));
    // Each span runs for a nanosecond before its child, and for one after it.
    assert!(table("names", &store).iter().all(|name| name.int("self_ns") == DEPTH));

    let served = Served::start(&mut command("serve --port 0", &[&store]));
    let lanes = served.json("scene")["lanes"].as_array().unwrap().len();
    let range = served.json(&format!("range?start=0&end={}&lanes=0,{lanes}", 2 * DEPTH));
    assert_eq!(range["spans"][DEPTH as usize - 1]["total"], 2);
    assert_eq!(served.json("span/0")["items"][0]["children"][0][2], 2 * DEPTH - 2);
}

#[test]
fn call_paths() {
    let scratch = Scratch::new();
    let store = store(&scratch, |builder, track| {
        let metrics = [metric::CPU_TIME, metric::BLOCKED_TIME].map(|name| builder.named_metric(name, ""));
        let mut context = builder.entry("main thread");
        for level in 0..DEPTH {
            let name = builder.intern(NAMES[level as usize % 2]);
            let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, ..Scope::default() });
            context = builder.step(context, Step::new(Relation::CALL, scope));
            let (context, metric) = (context.into(), metrics[0].into());
            builder.add_sample(Sample {
                track,
                time: Logged(level * 1_000_000),
                context,
                metric,
                value: 1e-3,
            });
        }
        let (context, metric) = (context.into(), metrics[1].into());
        builder.add_sample(Sample { track, time: Logged(DEPTH * 1_000_000), context, metric, value: 1.0 });
    });
    let report = analysed(&scratch, &store);
    assert!(report.contains("CPUTIME (sec): 100 s") && report.contains("1.00 s blocked"), "{report}");
    let functions = table("functions", &store);
    assert!(functions[..2].iter().all(|function| (function.float("exclusive") - 50.0).abs() < 1e-6));

    let served = Served::start(&mut command("serve --port 0", &[&store]));
    let tree = served.json("calls/tree?metric=0&whole=false");
    assert!(tree["contexts"]["up"].as_array().unwrap().len() >= DEPTH as usize && tree["cut"].is_null());
}
