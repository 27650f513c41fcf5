//! `export --format otf2`: OTF2's own reader takes it without a warning, and ours gives back what went in.

use std::fs;
use std::path::{Path, PathBuf};

use perfloom_model::*;

use super::{otf2_print, record_counts};
use crate::readers::{exercise, load, samples};
use crate::support::{Outcome, command, corpus, example, project, run};

/// All that an export keeps of a span, without ids.
fn describe(profile: &Profile, span: impl Into<Maybe<SpanId>>) -> String {
    let Some(span) = span.into().get() else { return "-".to_owned() };
    let (label, track) =
        (profile.labels.get(profile.spans.label[span]), profile.tracks.get(profile.spans.track[span]));
    let texts = [label.name, label.variant, label.category, label.caller, label.file, track.group];
    let meaning = (label.role, label.activity, label.mechanism, label.line);
    let (times, size) = (profile.placed(span), profile.size_of(span));
    format!("{:?} {meaning:?} {:?} {times:?} {size:?}", texts.map(|text| &profile.strings[text]), track.rank)
}

/// A sorted line for each span, message, collective and point.
fn contents(profile: &Profile) -> Vec<String> {
    let span =
        |span| format!("{} in {}", describe(profile, span), describe(profile, profile.spans.parent[span]));
    let message = |it: Message| {
        let spans = [it.span.into(), it.posted_in, it.source, it.send_completed_in]
            .map(|span| describe(profile, span));
        let sender = it.sender.get().map(|clock| profile.clocks.rank[clock]);
        let times = [profile.sent(&it), profile.received(&it)].map(|time| profile.place(time));
        format!(
            "{spans:?} {sender:?} {times:?} {} {:?} {:?}",
            &profile.strings[it.communicator], it.tag, it.bytes
        )
    };
    let collective = |it: Collective| {
        let spans = [it.span.into(), it.completed_in].map(|span| describe(profile, span));
        format!(
            "{spans:?} {:?} {}",
            (it.kind, it.sequence, it.root, it.bytes),
            &profile.strings[it.communicator]
        )
    };
    let point = |it: Point| {
        let Series { track, name, unit, shape } = profile.series.get(it.series);
        let (name, unit, time) =
            (&profile.strings[name], &profile.strings[unit], profile.time_map(track).place(it.time));
        format!("{name} {unit} {shape:?} {:?} {time} {}", profile.tracks.rank[track], it.value)
    };
    let mut lines: Vec<String> = profile.shown_spans().map(span).collect();
    lines.extend(profile.messages.rows().map(message));
    lines.extend(profile.collectives.rows().map(collective));
    lines.extend(profile.points.rows().map(point));
    lines.sort();
    lines
}

/// Checks the export of `profile` in `directory`, and returns the profile that it gives.
#[track_caller]
fn assert_faithful(profile: &Profile, directory: &Path) -> Profile {
    if let Some(printed) = otf2_print(&["--show-all", "--warnings-as-errors"], &directory.join("traces.otf2"))
    {
        assert_eq!(printed.stderr, "");
        let counts = record_counts(&printed.stdout);
        let count = |kinds: &[&str]| kinds.iter().filter_map(|kind| counts.get(kind)).sum::<usize>();
        assert_eq!([count(&["ENTER"]), count(&["LEAVE"])], [profile.shown_spans().count(); 2]);
        assert_eq!(count(&["MPI_RECV", "MPI_IRECV"]), profile.messages.len());
        assert_eq!(
            count(&["MPI_COLLECTIVE_END", "NON_BLOCKING_COLLECTIVE_COMPLETE"]),
            profile.collectives.len()
        );
        assert_eq!(count(&["METRIC"]), profile.points.len());
    }
    let again = load(directory).unwrap();
    let (before, after) = (contents(profile), contents(&again));
    assert_eq!(before.iter().zip(&after).find(|(before, after)| before != after), None);
    assert_eq!(before.len(), after.len());
    again
}

fn exported(input: &Path, scratch: &Path) -> PathBuf {
    run("export --format otf2 --force -o", &[&scratch.join("export"), &input]).ok();
    scratch.join("export")
}

#[test]
fn inputs_of_every_kind_come_back() {
    let scratch = tempfile::tempdir().unwrap();
    let made = [samples::otf2, samples::recording, samples::chrome, samples::mantid]
        .map(|sample| sample(scratch.path()));
    for input in made.into_iter().chain([example()]) {
        let export = exported(&input, scratch.path());
        assert!(assert_faithful(&load(&input).unwrap(), &export).health.is_empty(), "{input:?}");
        exercise(&export).unwrap();
    }
}

#[test]
fn score_ps_traces_come_back() {
    for name in ["ping-pong-papi", "hip-mi300", "stencil4d-64"] {
        let (Some(input), scratch) = (corpus(&format!("otf2/{name}")), tempfile::tempdir().unwrap()) else {
            return;
        };
        assert_faithful(&load(&input).unwrap(), &exported(&input, scratch.path()));
    }
}

/// Rank 7 sends `count` messages to rank 4, from a call site. Rank 4 then gets one more from an unknown sender.
pub fn many_messages(count: i64) -> Profile {
    let mut builder = Builder::new("test");
    let clocks = [4, 7].map(|rank| builder.clock(Rank(rank)));
    let [receiver, sender] = clocks.map(|clock| {
        let process = builder.process(None, "app", clock);
        builder.track(process, TrackKind::THREAD, "main", "Threads")
    });
    let [name, caller, file, communicator] =
        ["MPI_Send", "exchange", "halo.c", "ring"].map(|it| builder.intern(it));
    let send =
        builder.labels.push(Label { name, caller, file, line: 31, role: Role::MPI_CALL, ..Label::default() });
    let receive = builder.label("MPI_Recv", "MPI", Role::MPI_CALL);
    for number in 0..=count {
        let (sent, received) = (Logged(100 * number), Logged(100 * number + 60));
        let span = builder.span(receiver, receive, sent, received);
        let mut message =
            Message { span, sent: received.into(), received, communicator, ..Message::default() };
        if number < count {
            let source = builder.span(sender, send, sent, sent + 20).into();
            message = Message {
                sender: clocks[1].into(),
                sent: sent.into(),
                source,
                send_completed_in: source,
                ..message
            };
            (message.tag, message.bytes) = (3.into(), (number as u64).into());
        }
        builder.messages.push(message);
    }
    builder.finish().unwrap()
}

#[test]
fn files_of_several_chunks_call_sites_and_gaps_between_ranks() {
    let (profile, scratch) = (many_messages(20_000), tempfile::tempdir().unwrap());
    perfloom_format_otf2::write(&profile, scratch.path()).unwrap();
    assert!(scratch.path().join("traces/0.evt").metadata().unwrap().len() > 2 * (256 << 10));
    assert!(assert_faithful(&profile, scratch.path()).health.is_empty());
}

#[test]
fn spans_that_overlap_or_take_no_time_keep_their_track_and_their_parents() {
    let mut builder = Builder::new("test");
    let clock = builder.clock(Rank(0));
    let process = builder.process(None, "app", clock);
    let pool = builder.track(process, TrackKind::POOL, "pool", "");
    let mut add = |name: &str, start, end, parent: Option<SpanId>| {
        let label = builder.label(name, "", Role::WORK);
        let span = builder.span(pool, label, Logged(start), Logged(end));
        builder.spans.parent[span.index()] = parent.into();
        Some(span)
    };
    let first = add("first", 0, 10, None);
    add("instant at the end of first", 10, 10, first);
    add("overlapping", 5, 15, None);
    add("instant between", 10, 10, None);
    let second = add("second", 10, 20, None);
    add("instant at the start of second", 10, 10, second);
    (0..100_000).fold(second, |parent, _| add("deep", 12, 18, parent));
    let (profile, scratch) = (builder.finish().unwrap(), tempfile::tempdir().unwrap());
    perfloom_format_otf2::write(&profile, scratch.path()).unwrap();
    assert_eq!(assert_faithful(&profile, scratch.path()).tracks.len(), 2);
}

#[test]
fn no_byte_depends_on_the_number_of_threads() {
    let scratch = tempfile::tempdir().unwrap();
    let input = corpus("otf2/stencil4d-64").unwrap_or(project("tests/data/otf2/made"));
    let [alone, together] = ["1", "5"].map(|threads| {
        let output = scratch.path().join(threads);
        Outcome::of(command("export --format otf2 -o", &[&output, &input]).env("RAYON_NUM_THREADS", threads))
            .ok();
        let files = walkdir::WalkDir::new(output).sort_by_file_name().into_iter().flatten();
        files.map(|entry| fs::read(entry.path()).ok()).collect::<Vec<_>>()
    });
    assert!(alone == together);
}

#[test]
fn another_tools_trace_is_never_replaced_and_a_profile_without_spans_is_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let theirs = samples::otf2(scratch.path());
    let input = project("examples/traces/gpu-step.json");
    run("export --format otf2 --force -o", &[&theirs, &input]).fails_with(1, &["not an earlier OTF2 export"]);
    run("export --format chrome --force -o", &[&theirs.join("traces/0.evt"), &theirs])
        .fails_with(1, &["input"]);
    let measurements = samples::measurements(scratch.path());
    run("export --format otf2 -o", &[&scratch.path().join("out"), &measurements])
        .fails_with(1, &["no spans"]);
}
