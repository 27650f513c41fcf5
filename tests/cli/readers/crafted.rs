//! Small files that ask for work or memory in proportion to the product of two of their sizes.

use std::fs;
use std::process::Command;

use perfloom_format_legion::viewer::schema::{Entry, FieldSchema, Info, Interval, TileSet};
use perfloom_model::limits;

use super::limits::{assert_counted, zstd};
use super::samples::saved;
use crate::support::*;
use crate::traces::perfetto::{bytes, number, packet};

const SOUND_EVENT: &str = r#"{"ph":"X","name":"a","pid":1,"tid":1,"ts":1,"dur":1}"#;

#[test]
fn a_counter_with_a_long_name_and_many_values() {
    let (scratch, name) = (tempfile::tempdir().unwrap(), "n".repeat(100_000));
    let values = Vec::from_iter((0..300).map(|key| format!(r#""{key}":{key}"#))).join(",");
    let trace = format!(r#"[{{"ph":"C","name":"{name}","pid":1,"ts":1,"args":{{{values}}}}}]"#);
    let counters = table("counters", &saved(scratch.path(), "t", trace));
    assert_eq!(counters.len(), 300);
    for row in counters {
        assert_eq!(row.text("name"), format!("{} {}", &name[..limits::OUTER_KEY.most], row.int("value")));
    }
}

#[test]
fn events_whose_repairs_all_search_far() {
    let scratch = tempfile::tempdir().unwrap();
    let damage = format!(r#"{{"ph":1}}{{"a":"x"z{}"#, " ".repeat(100)).repeat(3000);
    let trace = saved(scratch.path(), "t", format!("[{SOUND_EVENT},{damage}]"));
    assert_counted(&trace, limits::JSON_REPAIRS);
    assert_eq!(summary(&trace).int("spans"), 1);
}

/// A Perfetto trace in which the first text of `table` is long, with the events that `fields` make.
fn with_long_text(table: u64, events: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
    let entry = [number(1, 1), bytes(2, &[b'n'; 1 << 16])].concat();
    let interning = packet(&[number(13, 1), bytes(12, &bytes(table, &entry))]);
    let packets = (1..).zip(events).flat_map(|(time, event)| packet(&[number(8, time), bytes(11, &event)]));
    interning.into_iter().chain(packets).collect()
}

#[test]
fn a_long_interned_name_is_whole_on_every_span() {
    let scratch = tempfile::tempdir().unwrap();
    let span = [[number(9, 1), number(10, 1)].concat(), number(9, 2)];
    let trace = saved(scratch.path(), "t", with_long_text(2, span.into_iter().cycle().take(10_000)));
    let names = table("names", &trace);
    assert_eq!((names.len(), names[0].text("name").len(), names[0].int("count")), (1, 1 << 16, 5000));
    assert!(health(&trace).is_empty());
}

#[test]
fn a_long_interned_text_is_not_copied_without_end() {
    let scratch = tempfile::tempdir().unwrap();
    let categories = [number(9, 1), number(3, 1).repeat(10_000)].concat();
    let annotations = [number(9, 3), bytes(4, &number(17, 1)).repeat(10_000)].concat();
    for (table, event) in [(1, categories), (29, annotations)] {
        let trace = saved(scratch.path(), "t", with_long_text(table, [event].into_iter()));
        assert_counted(&trace, limits::INTERNED_TEXT);
    }
}

#[test]
fn many_packed_packets_that_each_keep_to_their_limit() {
    let scratch = tempfile::tempdir().unwrap();
    let packed = packet(&[bytes(133, &zstd(&packet(&[bytes(35, &vec![0; 1 << 20])])).repeat(16))]);
    let event = packet(&[number(8, 100), bytes(11, &number(9, 3))]);
    assert_counted(&saved(scratch.path(), "t", [event, packed.repeat(100)].concat()), limits::UNPACKING);
}

#[test]
fn an_archive_that_lists_many_slots_and_tiles_and_has_none() {
    const COUNT: usize = 5000;
    let scratch = tempfile::tempdir().unwrap();
    let panel =
        |slots| Entry::Panel { short_name: "n0".into(), long_name: "Node 0".into(), summary: None, slots };
    let slot = Entry::Slot { short_name: "c1".into(), long_name: "CPU 1".into(), max_rows: 1 };
    let tiles = (0..COUNT as i64).map(|start| Interval { start, stop: start + 1 });
    let info = Info {
        entry_info: panel(vec![panel(vec![panel(vec![slot; COUNT])])]),
        interval: Interval { start: 0, stop: COUNT as i64 },
        tile_set: TileSet { tiles: vec![tiles.collect()] },
        field_schema: FieldSchema::default(),
        warning_message: None,
        nonempty_tiles: Default::default(),
        perfloom_store: false,
    };
    let mut plain = Vec::new();
    ciborium::into_writer(&info, &mut plain).unwrap();
    let counts = health(&saved(scratch.path(), "info", zstd(&plain)));
    assert!(counts["unreadable_tile"] < 300_000, "{counts:?}");
    assert_eq!(counts["beyond_limit"], COUNT as i64);
}

#[test]
fn a_long_cycle_of_gpu_functions_that_is_called_from_many_places() {
    const COUNT: u64 = 12_000;
    let Some(case) = corpus("hpctoolkit/rice-recursion-cuda-nvidiapc-t/measurements") else { return };
    let scratch = tempfile::tempdir().unwrap();
    let copy = scratch.path().join("measurements");
    Outcome::of(Command::new("cp").args(["-r", "--no-preserve=mode"]).args([&case, &copy])).ok();
    let mut structures = copy.join("structs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let structure = structures.find(|path| path.to_string_lossy().contains("gpubin")).unwrap();

    let entry = |member: u64| 0x10000 + 0x20 * (member % COUNT);
    let call =
        |at: u64, callee: u64| format!(r#"<C l="1" v="{{[{at:#x}-{:#x})}}" t="{callee:#x}"/>"#, at + 16);
    let function =
        |at: u64, calls: String| format!(r#"<P n="g" l="1" v="{{[{at:#x}-{:#x})}}">{calls}</P>"#, at + 1);
    let cycle = (0..COUNT).map(|member| function(entry(member), call(entry(member), entry(member + 1))));
    let caller =
        function(0x900_0000, (0..COUNT).map(|site| call(0x900_0000 + 16 * site, entry(0))).collect());
    let mut text = read(&structure);
    text.insert_str(text.rfind("</F>").unwrap(), &String::from_iter(cycle.chain([caller])));
    fs::write(&structure, text).unwrap();

    // Nothing that was sampled leads to the new functions. Address space is limited, as no file can stand in for it.
    let mut limited = isolated("prlimit");
    limited.args(["--as=1000000000", PERFLOOM, "table", "functions", "--format", "csv"]).arg(&copy);
    assert_eq!(rows(&Outcome::of(&mut limited).ok().stdout, b','), table("functions", &case));
}
