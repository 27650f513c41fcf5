//! Inputs beyond each limit of `docs/formats.md`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use perfloom_model::limits::{self, Limit};
use perfloom_model::{Builder, Rank, TrackKind, store};
use perfloom_recording_codec::Record;

use super::samples::{self, gzip, saved};
use crate::hpctoolkit::hpcprof;
use crate::hpctoolkit::writer::{describe, solver};
use crate::stack_profiles::writer::PerfFile;
use crate::support::*;
use crate::traces::perfetto::{bytes, number, packet};

/// The input is read, and `health` names the limit.
#[track_caller]
pub(super) fn assert_counted(input: &Path, limit: impl ToString) {
    let (rows, limit) = (table("health", input), limit.to_string());
    assert!(rows.iter().any(|row| row.text("description").contains(&limit)), "no {limit:?} in {rows:?}");
}

#[track_caller]
fn assert_refused(input: &Path, limit: Limit) {
    run("report", &[&input]).fails_with(1, &[input.to_str().unwrap(), &limit.to_string()]);
}

pub(super) fn zstd(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

/// Packed streams may be put end to end. This one is `head`, that many MiB of `filler`, and `tail`.
fn padded(pack: fn(&[u8]) -> Vec<u8>, head: &[u8], (mebibytes, filler): (usize, u8), tail: &[u8]) -> Vec<u8> {
    [pack(head), pack(&vec![filler; 1 << 20]).repeat(mebibytes), pack(tail)].concat()
}

fn lengthen(file: &Path, bytes: usize) {
    File::options().write(true).open(file).unwrap().set_len(bytes as u64).unwrap();
}

#[test]
fn the_manual_states_every_limit() {
    let page = read(&project("docs/formats.md")).to_lowercase().replace([',', '`'], "");
    for limit in limits::ALL {
        let row = format!("| {} | {} |", limit.what, limit.amount()).to_lowercase().replace(',', "");
        assert!(page.contains(&row), "{row}");
    }
}

#[test]
fn a_format_must_show_itself_in_time() {
    let scratch = tempfile::tempdir().unwrap();
    let log = read(&samples::legion_text(scratch.path()));
    let after = |bytes: usize| saved(scratch.path(), "log", "x".repeat(bytes) + &log);
    assert_eq!(summary(&after(limits::RECOGNITION.most - 100)).int("spans"), 5);
    run("report", &[&after(limits::RECOGNITION.most)]).fails_with(1, &["not a profile"]);
}

#[test]
fn a_file_that_is_read_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let file = samples::sprof(scratch.path());
    let stamps = fs::read(&file).unwrap();
    lengthen(&file, limits::WHOLE_FILE.most + 1);
    assert_refused(&file, limits::WHOLE_FILE);
    assert_refused(
        &saved(scratch.path(), "packed", padded(gzip, &stamps, (256, b'\n'), b"")),
        limits::UNPACKING,
    );
}

#[test]
fn archives() {
    let scratch = tempfile::tempdir().unwrap();
    let archive = samples::archive(scratch.path());
    let (store, info) = (archive.join("profile.loom.tar.zst"), fs::read(archive.join("info")).unwrap());
    let zeros = padded(zstd, b"", (256, 0), b"");
    fs::write(&store, [fs::read(&store).unwrap(), zeros.clone()].concat()).unwrap();
    assert_counted(&archive, limits::UNPACKING);
    assert_eq!(summary(&archive).int("spans"), 5);

    let slot = archive.join("slot_meta_tile").read_dir().unwrap().next().unwrap().unwrap().path();
    lengthen(&slot.read_dir().unwrap().next().unwrap().unwrap().path(), limits::ARCHIVE_FILE.most + 1);
    assert_counted(&archive, limits::ARCHIVE_FILE);

    assert_refused(&saved(&archive, "info", [info, zeros.clone()].concat()), limits::UNPACKING);
    let tar = fs::read(samples::packed_archive(&scratch.path().join("other"))).unwrap();
    assert_refused(&saved(scratch.path(), "tar", [tar, zeros].concat()), limits::UNPACKING);
}

#[test]
fn the_header_of_a_perf_data_and_what_is_kept_of_its_packed_samples() {
    let (scratch, mut file) = (tempfile::tempdir().unwrap(), PerfFile::shell_and_child());
    let with_size_at = |offset: usize| {
        let mut bytes = file.as_file();
        bytes[offset..offset + 8].copy_from_slice(&(limits::PERF_HEADER.most as u64 + 1).to_le_bytes());
        saved(scratch.path(), "perf.data", bytes)
    };
    assert_refused(&with_size_at(32), limits::PERF_HEADER);
    assert_counted(&with_size_at(368 + file.records.len() + 8), limits::PERF_HEADER);

    // Each of these stacks has a root of its own, and so shares no frame.
    for root in 0..300 {
        file.sample(0, 30, 8, &[&[0x1001; 7000][..], &[0x1002 + root]].concat());
    }
    assert_counted(&saved(scratch.path(), "packed", file.packed(false).as_file()), limits::UNPACKING);
}

#[test]
fn cbor_nested_100_000_deep() {
    let scratch = tempfile::tempdir().unwrap();
    let panels = b"\xa1\x65Panel\xa1\x67summary".repeat(100_000);
    let info = saved(scratch.path(), "info", zstd(&[&b"\xa1\x6aentry_info"[..], &panels].concat()));
    assert_refused(&info, limits::CBOR_NESTING);
}

#[test]
fn symbols_packed_with_xz() {
    let zeros = fs::read(project("tests/data/limits/4-mib-of-zeros.xz")).unwrap();
    assert_eq!(perfloom_symbols::unxz(&zeros).unwrap().len(), 4 << 20);
    assert_eq!(
        Limit::behind(&perfloom_symbols::unxz(&zeros.repeat(32)).unwrap_err()),
        Some(limits::UNPACKING)
    );
}

#[test]
fn legion_records_lines_and_headers() {
    let scratch = tempfile::tempdir().unwrap();
    let log = read(&samples::legion_text(scratch.path()));
    let long_line = b"[0 - 7f00] 0.1 {3}{legion_prof}: Prof Task Variant 1 2 ";
    let text =
        saved(scratch.path(), "text", padded(gzip, long_line, (17, b'x'), format!("\n{log}").as_bytes()));
    assert_counted(&text, limits::LEGION_RECORD);
    assert_eq!(summary(&text).int("spans"), 5);

    let header = "FileType: BinaryLegionProf v: 1.0\n".to_owned();
    let kind = "OpDesc {id:0, name:string:-1}\n";
    let start = format!("{header}{kind}\n\0\0\0\0short\0\0\0\0\0");
    assert_counted(
        &saved(scratch.path(), "log", padded(gzip, start.as_bytes(), (17, b'x'), b"\0")),
        limits::LEGION_RECORD,
    );
    let sound = example().join("prof_0.gz");
    for (lines, problem) in [(kind.repeat(4096), "more than 4096 lines"), (" ".repeat(4096) + kind, "no end")]
    {
        let log = saved(scratch.path(), "log", header.clone() + &lines + "\n");
        assert!(run("table health", &[&log, &sound]).ok().stdout.contains(problem));
    }
}

fn chrome_event(arguments: &str) -> String {
    format!(r#"{{"ph":"X","name":"a","pid":1,"tid":1,"ts":1,"dur":1,"args":{arguments}}}"#)
}

fn perfetto_event(annotation: &[u8]) -> Vec<u8> {
    packet(&[number(8, 100), bytes(11, &[number(9, 1), bytes(4, annotation)].concat())])
}

fn keys(input: &Path) -> Vec<String> {
    table("attributes", input).iter().map(|row| row.text("key").to_owned()).collect()
}

#[test]
fn nested_json() {
    let scratch = tempfile::tempdir().unwrap();
    let trace = |(open, close): (&str, &str), depth: usize| {
        let nested = format!(r#"{{"k":{}1{}}}"#, open.repeat(depth - 1), close.repeat(depth - 1));
        saved(scratch.path(), "t", format!("[{},{}]", chrome_event(&nested), chrome_event("{}")))
    };
    for brackets in [("[", "]"), (r#"{"k":"#, "}")] {
        assert_eq!(summary(&trace(brackets, limits::NESTING.most)).int("spans"), 2);
        for depth in [limits::NESTING.most + 1, 100_000] {
            let trace = trace(brackets, depth);
            assert_counted(&trace, limits::NESTING);
            assert_eq!(summary(&trace).int("spans"), 1);
        }
    }
}

/// An annotation with `depth` levels of the key `k`. Its lengths are worked out from the inside.
fn nested_annotation(depth: usize) -> Vec<u8> {
    let mut pieces = vec![[bytes(10, b"k"), number(4, 1)].concat()];
    let mut length = pieces[0].len();
    for _ in 1..depth {
        pieces.push([&bytes(10, b"k")[..], &[11 << 3 | 2], &number(0, length as u64)[1..]].concat());
        length += pieces[pieces.len() - 1].len();
    }
    pieces.into_iter().rev().flatten().collect()
}

#[test]
fn nested_annotations() {
    let scratch = tempfile::tempdir().unwrap();
    let trace = |depth| saved(scratch.path(), "t", perfetto_event(&nested_annotation(depth)));
    assert!(keys(&trace(limits::NESTING.most)).contains(&["k"; limits::NESTING.most].join(".")));
    [limits::NESTING.most + 1, 100_000]
        .into_iter()
        .for_each(|depth| assert_counted(&trace(depth), limits::NESTING));
}

#[test]
fn an_outer_key_is_cut() {
    let scratch = tempfile::tempdir().unwrap();
    let key = "\u{4e2d}".repeat(1000);
    let json = format!("[{}]", chrome_event(&format!(r#"{{"{key}":{{"k":1}}}}"#)));
    let protobuf = perfetto_event(&[bytes(10, key.as_bytes()), bytes(11, &nested_annotation(1))].concat());
    for trace in [json.into_bytes(), protobuf] {
        let cut = format!("{}.k", &key[..limits::OUTER_KEY.most / 3 * 3]);
        assert!(keys(&saved(scratch.path(), "t", trace)).contains(&cut));
    }
}

#[test]
fn perfetto_packets() {
    let scratch = tempfile::tempdir().unwrap();
    let event = perfetto_event(&nested_annotation(1));
    let claim = [&[1 << 3 | 2], &number(0, limits::PACKET.most as u64 + 1)[1..]].concat();
    assert_counted(&saved(scratch.path(), "t", [event.clone(), claim].concat()), limits::PACKET);

    let filler = packet(&[bytes(35, &vec![0; 1 << 20])]);
    let mut deflated = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    (0..256).for_each(|_| deflated.write_all(&filler).unwrap());
    for (field, packed) in [(50, deflated.finish().unwrap()), (133, zstd(&filler).repeat(256))] {
        let trace = [event.clone(), packet(&[bytes(field, &packed)]), event.clone()].concat();
        let trace = saved(scratch.path(), "t", trace);
        assert_counted(&trace, limits::PACKET);
        assert_eq!(summary(&trace).int("spans"), 2);
    }
}

#[test]
fn an_endless_xml_tag() {
    let scratch = tempfile::tempdir().unwrap();
    let file =
        padded(gzip, b"<HPCToolkitExperiment><Header n=\"", (65, b'x'), b"\"/></HPCToolkitExperiment>");
    assert_refused(&saved(scratch.path(), "experiment.xml", file), limits::XML_TAG);
}

#[test]
fn loops_and_inlined_calls() {
    let scratch = tempfile::tempdir().unwrap();
    let measurements = samples::measurements(scratch.path());
    let structure = measurements.join("structs/_opt_app.hpcstruct");
    let loops = "<L>".repeat(100_000) + &"</L>".repeat(100_000);
    fs::write(&structure, read(&structure).replace("</F>", &(loops + "</F>"))).unwrap();
    assert_counted(&measurements, limits::SCOPES);
    assert!(table("functions", &measurements).iter().any(|row| row.text("function") == "solve"));

    let (recording, mut records) = (scratch.path().join("recording"), samples::sampled(1));
    records.push(Record::Place { module: 0, address: 0, links: limits::SCOPES.most as u64 + 1 });
    samples::add_recorded(&recording, 7, &records);
    assert_counted(&recording, limits::SCOPES);
}

#[test]
fn a_name_in_a_database() {
    let scratch = tempfile::tempdir().unwrap();
    let measurements = samples::measurements(scratch.path());
    let database = |bytes: usize| {
        describe(&measurements, "/opt/app", "app.c", &[&"x".repeat(bytes)], &[]);
        hpcprof("", &measurements, scratch.path())
    };
    assert!(health(&database(limits::DATABASE_TEXT.most)).is_empty());
    assert_refused(&database(limits::DATABASE_TEXT.most + 1), limits::DATABASE_TEXT);
}

fn word(bytes: &[u8], at: usize) -> usize {
    usize::from_le_bytes(bytes[at..][..8].try_into().unwrap())
}

/// Points the array of a database file's section at `records`, which are put before the file's footer.
fn with_array(file: &[u8], section: usize, records: &[&[u8]]) -> Vec<u8> {
    let (header, (body, footer)) = (word(file, 24 + 16 * section), file.split_at(file.len() - 8));
    let mut changed = [body, &records.concat(), footer].concat();
    changed[header..][..8].copy_from_slice(&body.len().to_le_bytes());
    changed[header + 8..][..4].copy_from_slice(&(records.len() as u32).to_le_bytes());
    changed
}

#[test]
fn many_pointers_to_one_long_name() {
    const METRICS: usize = 2;
    let scratch = tempfile::tempdir().unwrap();
    let measurements = samples::measurements(scratch.path());
    let name = "x".repeat(limits::DATABASE_TEXT.most);
    describe(&measurements, "/opt/app", "app.c", &[&name], &[]);
    let database = hpcprof("", &measurements, scratch.path());
    let meta = fs::read(database.join("meta.db")).unwrap();
    let long = meta.windows(100).position(|window| window == &name.as_bytes()[..100]).unwrap();
    let real = &meta[word(&meta, word(&meta, 24 + 16 * METRICS))..][..32];
    let empty = [&long.to_le_bytes()[..], &[0; 24]].concat();
    let report = |copies: usize| {
        let metrics = [vec![real], vec![&empty[..]; copies]].concat();
        saved(&database, "meta.db", with_array(&meta, METRICS, &metrics));
        run("report", &[&database])
    };
    report(10).ok();
    report(1000).fails_with(1, &["meta.db", "damaged"]);
}

#[test]
fn many_profiles_with_the_same_values() {
    let scratch = tempfile::tempdir().unwrap();
    let measurements = solver(&scratch.path().join("measurements"), 1);
    let database = hpcprof("", &measurements, scratch.path());
    let profiles = fs::read(database.join("profile.db")).unwrap();
    let (summary, thread) = profiles[word(&profiles, word(&profiles, 24))..][..96].split_at(48);
    let claimed = 10 * word(thread, 0) + 12 * (word(thread, 16) as u32) as usize;
    let changed = with_array(&profiles, 0, &[vec![summary], vec![thread; 1000]].concat());
    let fitting =
        (2 * changed.len() - 10 * word(summary, 0) - 12 * (word(summary, 16) as u32) as usize) / claimed;
    assert!(fitting < 1000);
    saved(&database, "profile.db", changed);
    assert_eq!(health(&database).values().sum::<i64>(), 1000 - fitting as i64);
}

#[test]
fn the_identity_of_a_thread() {
    let scratch = tempfile::tempdir().unwrap();
    let store = nested_tracks(2, scratch.path(), 1000);
    let threads = table("threads", &hpcprof("", &store, scratch.path()));
    assert_eq!(threads[0].text("name"), ["CORE=1"; limits::IDENTITY.most].join(" "));
}

/// A store whose innermost track has a cost, and the given identity.
fn nested_tracks(levels: usize, directory: &Path, identity_parts: usize) -> PathBuf {
    use perfloom_model::{Cost, Placement, vocabulary};
    let mut builder = Builder::default();
    let clock = builder.clock(Rank(0));
    let process = builder.process(None, "app", clock);
    let track = (1..levels).fold(process, |parent, _| builder.track(parent, TrackKind::THREAD, "inner", ""));
    let level = builder.intern("CORE");
    for _ in 0..identity_parts {
        builder.placements.push(Placement { track, level, value: 1, is_physical: 0 });
    }
    let (metric, context) =
        (builder.named_metric("cycles", ""), builder.entry(vocabulary::entry::MAIN_THREAD));
    builder.costs.push(Cost { track, metric, context, value: 1.0 });
    let path = directory.join(format!("{levels}.loom"));
    fs::create_dir(&path).unwrap();
    store::write(&builder.finish().unwrap(), &[], &path).unwrap();
    path
}

#[test]
fn tracks() {
    let scratch = tempfile::tempdir().unwrap();
    let store = |levels| nested_tracks(levels, scratch.path(), 0);
    assert_eq!(table("tracks", &store(limits::TRACKS.most)).len(), limits::TRACKS.most);
    run("report", &[&store(limits::TRACKS.most + 1)]).fails_with(1, &["damaged", "tracks"]);

    let inner: String = (0..limits::TRACKS.most).map(|parent| format!(r#",{{"parent":{parent}}}"#)).collect();
    let trace = format!(
        r#"{{"perfloom":{{"clocks":[0],"tracks":[{{}}{inner}]}},"traceEvents":[{}]}}"#,
        chrome_event("{}")
    );
    assert_counted(&saved(scratch.path(), "t", trace), "manifest");
}

#[test]
fn a_view_that_never_ends() {
    let scratch = tempfile::tempdir().unwrap();
    let (path, endless) = (
        samples::rpd(scratch.path()),
        "CREATE VIEW rocpd_copyapi AS
        WITH RECURSIVE more(size) AS (SELECT 1 UNION ALL SELECT size FROM more) SELECT size FROM more",
    );
    rusqlite::Connection::open(&path).unwrap().execute_batch(endless).unwrap();
    assert_counted(&path, "limit of 40 steps");
}

#[test]
fn configs() {
    let scratch = tempfile::tempdir().unwrap();
    saved(scratch.path(), "empty", "");
    for (text, limit) in [
        ("#".repeat((4 << 20) + 1), "4 MiB"),
        ("CONFIG_FILE = empty\n".repeat(256), "256 config files"),
        ("$A = x\n".to_owned() + &"$A = $A$A\n".repeat(17), "64 KiB"),
        (format!("OUTPUT_PATH = {}", "${".repeat(1 << 20)), "64 KiB"),
        ("$A = x\n".repeat(4097), "4096 variables"),
        ("{\"a\":".repeat(100_000), "recursion limit"),
        ("<a b=\"/>\"><!-- </a> -->".repeat(100_000), "128 levels"),
    ] {
        run("avail --config", &[&saved(scratch.path(), "config", text)]).fails_with(1, &["config", limit]);
    }
}
