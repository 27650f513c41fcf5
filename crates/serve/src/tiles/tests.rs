//! Tiles of profiles that are large enough for the index, against plain sums over all their rows.

use perfloom_analysis::view::groups;
use perfloom_model::*;
use serde_json::Value as Json;

use super::tile::{BUCKET_BITS, BUCKETS, SCAN_LIMIT};
use super::*;

const SPANS: i64 = 3 * SCAN_LIMIT as i64;

/// One long span with a wait before each of its many children, which come in bursts.
fn busy_run() -> Run {
    let mut builder = Builder::new("test");
    let clock = builder.clock(Rank(0));
    let process = builder.process(None, "job", clock);
    let track = builder.track(process, TrackKind::PROCESSOR, "cpu", "CPU");
    let label = builder.label("work", "task", Role::WORK);
    let (outer, mut now) = (builder.span(track, label, Logged(0), Logged(0)), Logged(0));
    for child in 0..SPANS {
        let (pause, length) = (if child % 50_000 == 0 { 9_000_000 } else { child % 7 }, child * 7919 % 101);
        builder.waits.push(Wait {
            span: outer,
            start: now,
            ready: now + pause,
            end: now + pause,
            ..Wait::default()
        });
        let span = builder.span(track, label, now + pause, now + pause + length);
        builder.set_parent(span, outer);
        now += pause + length + 1;
    }
    builder.spans.end[0] = now;
    let spike = |at| {
        if at == 77_777 {
            1e6
        } else if at == 99_999 {
            -5.0
        } else {
            (at % 3) as f64
        }
    };
    builder.curve(process, ("level", "", Shape::LEVEL), (0..SPANS).map(|at| (Logged(at * 100), spike(at))));
    Run::new(builder.finish().unwrap())
}

/// From the whole run down to a nanosecond a bucket, around `time`.
fn keys_at(run: &Run, time: Nanos) -> impl Iterator<Item = TileKey> {
    (0..=run.root().shift).map(move |shift| TileKey { shift, index: time as u64 >> shift >> BUCKET_BITS })
}

fn column(tile: &Json, name: &str) -> Vec<f64> {
    tile[name].as_array().unwrap().iter().map(|cell| cell.as_f64().unwrap()).collect()
}

#[test]
fn bars_are_bound_by_buckets_and_keep_the_count_and_the_longest() {
    let run = busy_run();
    let (pyramid, spans) = (Pyramid::new(&run, SpanBars(TrackId(1))), &run.profile.spans);
    for key in keys_at(&run, spans.start[SpanId(70_000)].0) {
        let tile: Json = serde_json::from_slice(&pyramid.tiles(&run, key, 0..1, 0)[0].json).unwrap();
        let (rows, window) = (column(&tile, "row"), key.window());
        assert!(rows.len() <= 6 * BUCKETS);
        let children = spans.rows().skip(1);
        let inside = children.filter(|span| {
            window.contains(&span.start.0) || (span.start.0..span.end.0).contains(&window.start)
        });
        let lengths: Vec<Nanos> = inside.map(|span| span.end - span.start).collect();

        let ids = column(&tile, "id").into_iter().scan(0.0, |id, step| {
            *id += step;
            Some(SpanId(*id as u32))
        });
        let bars: Vec<_> =
            ids.zip(column(&tile, "count")).zip(rows).filter(|bar| bar.1 == 1.0).map(|bar| bar.0).collect();
        assert_eq!(bars.iter().map(|bar| bar.1).sum::<f64>(), lengths.len() as f64, "{key:?}");
        assert_eq!(
            bars.iter().map(|bar| spans.end[bar.0] - spans.start[bar.0]).max(),
            lengths.into_iter().max()
        );
    }
}

#[test]
fn no_level_loses_a_spike() {
    let run = busy_run();
    let curves = [Curve::of_counter(&run.profile, SeriesId(0))];
    for (time, spike) in [(7_777_700, 1e6), (9_999_900, -5.0)] {
        for key in keys_at(&run, time) {
            let values =
                column(&serde_json::to_value(CurveTile::of(&curves, key, 0)).unwrap()["curves"][0], "value");
            assert!(values.contains(&spike) && values.len() <= 3 * BUCKETS + 2, "{key:?}");
        }
    }
}

#[test]
fn usage_is_the_time_outside_waits_at_every_level() {
    let run = busy_run();
    let usage = Usage::new(&run, groups(&run.profile, [TrackId(1)]).remove(0));
    for (key, exact_limit) in
        keys_at(&run, run.profile.spans.start[SpanId(70_000)].0).flat_map(|key| [(key, 0), (key, 500)])
    {
        let (window, tile) =
            (key.window(), serde_json::to_value(usage.tile(&run, key, exact_limit)).unwrap());
        let inside = |start: Nanos, end: Nanos| (end.min(window.end) - start.max(window.start)).max(0) as f64;
        let waiting: f64 = run.profile.waits.rows().map(|wait| inside(wait.start.0, wait.end.0)).sum();
        let (mut lengths, values) = (column(&tile["curves"][0], "time"), column(&tile["curves"][0], "value"));
        lengths.push(window.end as f64 - lengths.iter().sum::<f64>());
        let busy: f64 =
            lengths[1..].iter().zip(values).map(|(length, percent)| length * percent / 100.0).sum();
        // Values are sent to a tenth of a percent.
        let allowed = 0.0005 * inside(window.start, window.end);
        assert!((busy - (inside(0, run.duration) - waiting)).abs() <= allowed, "{key:?}");
    }
}
