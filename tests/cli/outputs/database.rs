use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use super::{DuckDb, ODD_FILE, ODD_NAME, json_table, odd_recording, reference_running_ns, sum};
use crate::programs::Scratch;
use crate::support::{Outcome, command, example, project, read, rows, table_names};

const INTERVAL: &str = "STRUCT(start BIGINT, stop BIGINT, duration BIGINT)";

/// Writes a database, and returns a way to query it.
fn database(duckdb: DuckDb, flags: &str, input: &Path) -> impl Fn(&str) -> Vec<Value> + use<> {
    let scratch = Scratch::new();
    let directory = scratch
        .directory
        .path()
        .join(OsStr::from_bytes(&[ODD_FILE.replace('?', "").as_bytes(), b"\xff"].concat()));
    fs::create_dir(&directory).unwrap();
    Outcome::of(&mut duckdb.perfloom(&format!("duckdb {flags} -o"), &[&directory.join(ODD_FILE), &input]))
        .ok();
    assert_eq!(directory.read_dir().unwrap().count(), 1);
    fs::rename(directory.join(ODD_FILE), scratch.path("run.db")).unwrap();
    move |query| duckdb.ask(scratch.directory.path(), "run.db", query)
}

/// The types are those of Legion Prof's database of a profile that has every field.
fn check_columns(ask: impl Fn(&str) -> Vec<Value>) {
    let link = format!("STRUCT(item_uid UBIGINT, title VARCHAR, interval {INTERVAL}, entry_slug VARCHAR)");
    let links = format!("{link}[]");
    let described = ask("SELECT table_name, column_name, data_type FROM information_schema.columns");
    let text = |row: &Value, column: &str| row[column].as_str().unwrap().replace('"', "");
    let types: BTreeMap<(String, String), String> = described
        .iter()
        .map(|row| ((text(row, "table_name"), text(row, "column_name")), text(row, "data_type")))
        .collect();
    for (table, kind, columns) in [
        ("data_source", "VARCHAR[]", "source_locator"),
        ("data_source", INTERVAL, "interval"),
        ("data_source", "VARCHAR", "warning_message"),
        ("entries", "VARCHAR", "entry_slug short_name long_name parent_slug type"),
        ("items", "UBIGINT", "item_uid"),
        ("items", INTERVAL, "lifetime running waiting ready deferred delayed"),
        ("items", INTERVAL, "triggering_latency scheduling_overhead message_latency"),
        (
            "items",
            &link,
            "operation creator critical_path caller callee previous_executing previous_instance",
        ),
        ("items", &links, "instances"),
        (
            "items",
            "VARCHAR",
            "entry_slug title size effective_bandwidth fields field_space index_space layout",
        ),
        ("items", "VARCHAR", "mapper mapper_processor backtrace launch_domain reduction_operator provenance"),
    ] {
        columns
            .split(' ')
            .for_each(|column| assert_eq!(types[&(table.into(), column.into())], kind, "{column}"));
    }
    for name in table_names() {
        let has = |name: &str| types.keys().any(|(table, _)| table == name);
        assert!(has(&name) && has(&name.replace('-', "_")), "{name}");
    }
}

#[test]
fn a_legion_users_queries_give_legion_profs_answers() {
    let Some(duckdb) = DuckDb::installed() else { return };
    let ask = database(duckdb, "--no-align", &example());
    check_columns(&ask);
    assert_eq!(
        ask("SELECT sum(running.duration)::BIGINT AS ns FROM items"),
        [json!({"ns": reference_running_ns()})]
    );
    let stencils = "SELECT count(DISTINCT item_uid) AS n, sum(running.duration)::BIGINT AS ns FROM items \
                    JOIN entries USING (entry_slug) WHERE title LIKE 'stencil [cpu] <%' AND parent_slug LIKE 'n__cpu'";
    assert_eq!(ask(stencils), [json!({"n": 12, "ns": 7_064_264})]);

    // Legion Prof's tiles, with a row for each segment.
    let tiles = rows(&read(&project("tests/data/legion-stencil-2n/critical_paths.tsv.zst")), b'\t');
    let of_tile = |row: &crate::support::Row| {
        let has = |column| !row.text(column).is_empty();
        let state = row.text("segment").to_lowercase();
        json!([row.text("slot"), row.int("start_ns"), row.int("stop_ns"), state, has("message_latency")])
            .to_string()
    };
    let items = ask(
        "SELECT long_name, lifetime.start AS start, lifetime.stop AS stop, message_latency NOTNULL AS message, \
         CASE WHEN running NOTNULL THEN 'running' WHEN waiting NOTNULL THEN 'waiting' \
         WHEN ready NOTNULL THEN 'ready' ELSE '' END AS state FROM items JOIN entries USING (entry_slug)",
    );
    let of_item = |row: &Value| {
        json!(["long_name", "start", "stop", "state", "message"].map(|column| &row[column])).to_string()
    };
    let mut balance = BTreeMap::<String, i64>::new();
    for row in &tiles {
        // The reference's file has each item once, and its database has a channel under both its nodes.
        let nodes = ["Node 0", "Node 1"].iter().filter(|node| row.text("slot").contains(*node)).count();
        *balance.entry(of_tile(row)).or_default() += if nodes == 2 { 2 } else { 1 };
    }
    items.iter().for_each(|row| *balance.entry(of_item(row)).or_default() -= 1);
    balance.retain(|_, difference| *difference != 0);
    assert_eq!(balance, BTreeMap::new());

    let links = "WITH links AS (SELECT unnest([operation, creator, critical_path, caller, callee, previous_executing] \
                 || coalesce(instances, [])) AS link FROM items) \
                 SELECT count(*) > 1000 AS many, bool_and(EXISTS (FROM items WHERE item_uid = link.item_uid \
                 AND entry_slug = link.entry_slug AND lifetime = link.interval)) AS whole \
                 FROM links WHERE link.item_uid NOTNULL";
    assert_eq!(ask(links), [json!({"many": true, "whole": true})]);
    let slugs = "SELECT count(*) AS n FROM entries WHERE entry_slug IN ('all', 'n0', 'n0_cpu', 'n0_cpu_c0', \
                 'n0_chan_n0s0_n1s0', 'n1_chan_n0s0_n1s0')";
    assert_eq!(ask(slugs), [json!({"n": 6})]);
}

#[test]
fn a_recording_has_the_same_columns_and_its_own_sums() {
    let Some(duckdb) = DuckDb::installed() else { return };
    let scratch = odd_recording();
    let ask = database(duckdb, "", &scratch.recording);
    check_columns(&ask);
    let mut spans = json_table("spans", &scratch.recording);
    assert_eq!(ask("FROM spans"), spans);
    spans.retain(|span| span["name"] == ODD_NAME);
    let query = "SELECT title, sum(running.duration)::BIGINT AS ns FROM items JOIN spans ON span + 1 = item_uid \
                 WHERE caller.title = 'step' AND name = title GROUP BY title";
    assert_eq!(ask(query), [json!({"title": ODD_NAME, "ns": sum(&spans, "self_ns")})]);
    let directory = scratch.recording.canonicalize().unwrap();
    assert_eq!(ask("SELECT unnest(source_locator) AS path FROM data_source"), [json!({"path": directory})]);
}

#[test]
fn a_profile_without_spans_has_the_same_columns() {
    let Some(duckdb) = DuckDb::installed() else { return };
    check_columns(database(duckdb, "", &project("examples/sprof/SProf.txt")));
}

#[test]
fn without_a_working_duckdb_nothing_is_changed() {
    let (scratch, stamps) = (Scratch::new(), project("examples/sprof/SProf.txt"));
    let place = scratch.directory.path();
    let run = |line| Outcome::of(command(line, &[&stamps]).env("PATH", place).current_dir(place));
    for line in ["duckdb", "sql", "sql -c 1"] {
        run(line).fails_with(1, &["pip install duckdb-cli"]);
    }
    fs::write(scratch.path("legion_prof"), "mine").unwrap();
    fs::write(scratch.path("duckdb"), "#!/bin/sh\necho half >new; echo no room >&2; exit 1").unwrap();
    fs::set_permissions(scratch.path("duckdb"), fs::Permissions::from_mode(0o755)).unwrap();
    run("duckdb").fails_with(1, &["legion_prof", "--force"]);
    run("duckdb --force").fails_with(1, &["nothing was changed", "no room"]);
    assert_eq!((read(&scratch.path("legion_prof")), place.read_dir().unwrap().count()), ("mine".into(), 2));
    fs::create_dir(scratch.path("a?")).unwrap();
    run("duckdb -o a?/run").fails_with(1, &["whose path has a ?"]);
    fs::write(scratch.path("legion_prof.wal"), "").unwrap();
    run("duckdb --force").fails_with(1, &["legion_prof.wal"]);
}
