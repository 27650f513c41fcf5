//! Archives with files that are missing, cut, changed or from a later version.

use std::fs;
use std::path::{Path, PathBuf};

use perfloom_model::{Builder, Logged, Rank, Role, TrackKind, limits};

use super::export::many_messages;
use super::losses;
use crate::readers::{load, samples};
use crate::support::{run, table};

const CHUNK_HEADER_BYTES: usize = 18;
const CHUNK_BYTES: usize = 256 << 10;

fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

/// Puts `records` in front of the two bytes that end a file.
fn append_records(file: &Path, records: &[u8]) {
    edit(file, |bytes| drop(bytes.splice(bytes.len() - 2..bytes.len() - 2, records.iter().copied())));
}

/// An export of two ranks, whose event files have several chunks. Location 0 receives, and location 1 sends.
fn long_trace(directory: &Path) -> PathBuf {
    perfloom_format_otf2::write(&many_messages(20_000), directory).unwrap();
    directory.join("traces")
}

#[test]
fn a_missing_event_file_costs_its_location_and_the_other_ends_of_its_messages() {
    let scratch = tempfile::tempdir().unwrap();
    let trace = samples::otf2(scratch.path());
    // Rank 3 sent two messages and received one.
    fs::remove_file(trace.join("traces/3.evt")).unwrap();
    let profile = load(&trace).unwrap();
    assert_eq!(
        losses(&profile),
        ["missing_file 1", "unmatched_receive 2", "unmatched_send 1", "unsupported_event 1"]
    );
    assert_eq!((profile.ranks().len(), profile.messages.len()), (4, 7));
    assert!(run("report", &[&trace]).ok().stdout.contains("3.evt"));
}

#[test]
fn a_cut_keeps_what_came_before_it() {
    for length in [CHUNK_BYTES, CHUNK_BYTES + 5, CHUNK_BYTES + 1000] {
        let scratch = tempfile::tempdir().unwrap();
        edit(&long_trace(scratch.path()).join("1.evt"), |bytes| bytes.truncate(length));
        let profile = load(scratch.path()).unwrap();
        assert!(losses(&profile).contains(&"truncated_record 1".to_owned()));
        // A send takes less than 40 bytes, and message number n has n bytes and starts at 100 n.
        let matched: Vec<_> = profile.messages.rows().filter(|it| it.source.get().is_some()).collect();
        assert!(matched.len() > CHUNK_BYTES / 40);
        assert!(matched.iter().all(|it| it.sent.on_its_clock().0 as u64 == 100 * it.bytes.get().unwrap()));
    }
}

#[test]
fn a_damaged_chunk_costs_only_itself() {
    let scratch = tempfile::tempdir().unwrap();
    edit(&long_trace(scratch.path()).join("1.evt"), |bytes| bytes[CHUNK_BYTES] = 0x77);
    let profile = load(scratch.path()).unwrap();
    assert!(losses(&profile).contains(&"damaged_chunk 1".to_owned()));
    let has_source = |row: usize| profile.messages.source[row].get().is_some();
    assert_eq!([has_source(0), has_source(10_000), has_source(19_999)], [true, false, true]);
}

#[test]
fn records_and_fields_of_a_later_version_are_passed_over() {
    let scratch = tempfile::tempdir().unwrap();
    let trace = samples::otf2(scratch.path());
    let before = table("spans", &trace);
    let unknown = [&[200, 3, 1, 2, 3, 201, 0xff][..], &300u64.to_le_bytes(), &[12; 300]].concat();
    append_records(&trace.join("traces.def"), &unknown);
    edit(&trace.join("traces/1.evt"), |bytes| {
        let after_first_time = CHUNK_HEADER_BYTES + 9;
        bytes.splice(after_first_time..after_first_time, unknown);
    });
    // This switches the tracer on, and has two more bytes than that takes.
    append_records(&trace.join("traces/1.evt"), &[11, 3, 1, 7, 7]);
    assert_eq!(table("spans", &trace), before);
    let profile = load(&trace).unwrap();
    assert_eq!((losses(&profile), profile.marks.len()), (vec!["unsupported_event 3".to_owned()], 1));
}

#[test]
fn a_call_that_is_open_at_the_end_lasts_until_the_end_of_the_trace() {
    let scratch = tempfile::tempdir().unwrap();
    let trace = samples::otf2(scratch.path());
    // The worker's last event is at 491 microseconds. This enters region 0 there.
    append_records(&trace.join("traces/4.evt"), &[12, 0]);
    let profile = load(&trace).unwrap();
    let open = profile.spans.ids().find(|&span| profile.attribute_row(span, "Unfinished").is_some()).unwrap();
    assert_eq!(profile.placed(open), (491_000, 1_000_000));
}

#[test]
fn what_cannot_be_read_is_refused_with_the_file_and_advice() {
    let scratch = tempfile::tempdir().unwrap();
    let trace = samples::otf2(scratch.path());
    run("report", &[&trace.join("traces/0.evt")]).fails_with(1, &["0.evt", "name the trace's .otf2 file"]);
    let (anchor, byte_order, layout, substrate) = (trace.join("traces.otf2"), 1, 8, 28);
    let original = fs::read(&anchor).unwrap();
    for (position, value, words) in
        [(byte_order, 0x23, "big-endian"), (layout, 9, "newer"), (substrate, 2, "SION")]
    {
        edit(&anchor, |bytes| bytes[position] = value);
        run("report", &[&trace]).fails_with(1, &["traces.otf2", words]);
        fs::write(&anchor, &original).unwrap();
    }
    fs::remove_file(trace.join("traces.def")).unwrap();
    run("report", &[&anchor]).fails_with(1, &["traces.def", "whole directory"]);
}

#[test]
fn a_string_is_cut_at_its_limit() {
    let scratch = tempfile::tempdir().unwrap();
    let trace = samples::otf2(scratch.path());
    let text = vec![b'x'; limits::OTF2_TEXT.most + 1];
    let string = [&[10, 0xff][..], &(text.len() as u64 + 4).to_le_bytes(), &[2, 0, 9], &text, &[0]].concat();
    append_records(&trace.join("traces.def"), &string);
    assert!(losses(&load(&trace).unwrap()).contains(&"beyond_limit 1".to_owned()));
}

#[test]
fn a_leave_closes_only_so_many_other_regions() {
    for (inner, expected) in [
        (limits::OTF2_UNCLOSED.most, vec!["unfinished_span 256"]),
        (limits::OTF2_UNCLOSED.most + 1, vec!["end_without_begin 1", "unfinished_span 258"]),
    ] {
        let mut builder = Builder::new("test");
        let clock = builder.clock(Rank(0));
        let process = builder.process(None, "app", clock);
        let (thread, label) =
            (builder.track(process, TrackKind::THREAD, "main", ""), builder.label("a", "", Role::WORK));
        let other = builder.label("b", "", Role::WORK);
        builder.span(thread, label, Logged(0), Logged(1));
        builder.span(thread, other, Logged(1), Logged(2));
        let scratch = tempfile::tempdir().unwrap();
        perfloom_format_otf2::write(&builder.finish().unwrap(), scratch.path()).unwrap();
        let (enter_a, enter_b, leave_a) = ([12, 0], [12, 1, 1], [13, 0]);
        append_records(
            &scratch.path().join("traces/0.evt"),
            &[&enter_a[..], &enter_b.repeat(inner), &leave_a].concat(),
        );
        assert_eq!(losses(&load(scratch.path()).unwrap()), expected);
    }
}
