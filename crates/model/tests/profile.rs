use perfloom_model::*;

/// One thread with a span, a counter, a mark, a sample in `main > leaf`, and a launch on a GPU.
fn run(epoch_ns: i64, leaf: &str) -> Profile {
    let mut builder = Builder::new("test");
    builder.frame.epoch_ns = Some(epoch_ns);
    let clock = builder.clock(Rank(0));
    let process = builder.process(None, "job", clock);
    let thread = builder.track(process, TrackKind::THREAD, "main", "Threads");
    let stream = builder.track(process, TrackKind::GPU_STREAM, "stream", "GPU");
    let (launch, kernel) = (builder.label("launch", "", Role::WORK), builder.label("gemm", "", Role::KERNEL));
    let kernel = builder.span(stream, kernel, Logged(40), Logged(90));
    let launch = builder.span(thread, launch, Logged(10), Logged(20));
    builder.edges.push(Edge {
        target: kernel,
        source: launch.into(),
        kind: EdgeKind::LAUNCH,
        time: Logged(15).into(),
        ..Edge::default()
    });
    let series = builder.counter(process, "rss", "bytes", Shape::LEVEL);
    for (time, value) in [(50, 2.0), (0, 1.0), (100, 3.0)] {
        builder.points.push(Point { series, time: Logged(time), value });
    }
    let name = builder.intern("step");
    builder.marks.push(Mark { track: thread, name, time: Logged(30), ..Mark::default() });
    let context = ["main", leaf].iter().fold(None, |parent: Option<ContextId>, name| {
        let name = builder.intern(name);
        let scope = builder.scopes.push(Scope { name, ..Scope::default() });
        Some(builder.contexts.push(Context { parent: parent.into(), scope, ..Context::default() }))
    });
    let name = builder.intern("time");
    let metric = builder.metrics.push(Metric { name, ..Metric::default() });
    builder.costs.push(Cost { context: context.unwrap(), track: thread, metric, value: 0.5 });
    builder.samples.push(Sample {
        track: thread,
        time: Logged(12),
        context: context.unwrap().into(),
        ..Sample::default()
    });
    builder.finish().unwrap()
}

#[test]
fn merging_shares_call_paths_and_places_by_epoch_and_the_store_keeps_it_all() {
    let scratch = tempfile::tempdir().unwrap();
    store::write(
        &merge(vec![run(1_000_500, "solve"), run(1_000_000, "setup")]).unwrap(),
        &[],
        scratch.path(),
    )
    .unwrap();
    let both = store::open(scratch.path(), Detail::Full).unwrap();

    assert_eq!((both.epoch_ns(), both.duration()), (Some(1_000_000), 600));
    assert_eq!((both.contexts.len(), both.metrics.len(), both.labels.len(), both.marks.len()), (3, 1, 2, 2));
    let leaves: Vec<&str> = both
        .costs
        .rows()
        .map(|cost| &both.strings[both.scopes.name[both.contexts.scope[cost.context]]])
        .collect();
    assert_eq!(leaves, ["solve", "setup"]);
    let flows: Vec<_> = both
        .edges
        .rows()
        .map(|edge| (both.placed(edge.source.get().unwrap()), both.placed(edge.target)))
        .collect();
    assert_eq!(flows, [((510, 520), (540, 590)), ((10, 20), (40, 90))]);
}

#[test]
fn a_trim_keeps_the_counter_value_in_force_and_forgets_sources_outside() {
    let trimmed =
        Selection { start: Some(35), stop: Some(60), ..Selection::default() }.apply(run(7, "solve")).unwrap();
    assert_eq!((trimmed.epoch_ns(), trimmed.duration()), (Some(42), 25));
    assert_eq!(
        trimmed.points.rows().map(|point| (point.time.0, point.value)).collect::<Vec<_>>(),
        [(35, 1.0), (50, 2.0), (60, 2.0)]
    );
    assert_eq!((trimmed.spans.len(), trimmed.placed(SpanId(0))), (1, (5, 25)));
    assert_eq!(trimmed.edges.get(0).source.get(), None);
    assert!(trimmed.marks.is_empty() && trimmed.samples.is_empty());
}
