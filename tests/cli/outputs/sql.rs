use std::fs::{self, File};
use std::process::Stdio;

use serde_json::json;

use super::{DuckDb, ODD_NAME, json, json_table, odd_recording, reference_running_ns};
use crate::programs::Scratch;
use crate::support::{Outcome, example, rows, table_names};

#[test]
fn a_query_gets_only_the_tables_that_it_can_use() {
    let Some(duckdb) = DuckDb::installed() else { return };
    let sql = |query: &str| {
        Outcome::of(&mut duckdb.perfloom("sql --no-align --format json -c", &[&query, &example()]))
    };
    let query = "-- A comment.\nSELECT sum(self_ns)::BIGINT AS ns FROM Spans JOIN tracks USING (track) \
                 WHERE kind IN ('processor', 'pool')";
    assert_eq!(json(&sql(query).ok().stdout), [json!({"ns": reference_running_ns()})]);
    assert_eq!(json(&sql("SELECT 1 AS one").ok().stdout), [json!({"one": 1})]);
    for name in ["critical_path", "\"critical-path\""] {
        assert_eq!(
            json(&sql(&format!("FROM {name}")).ok().stdout),
            json_table("critical-path --no-align", &example())
        );
    }
    let listed = json(&sql("SHOW TABLES").ok().stdout);
    table_names().iter().for_each(|name| assert!(listed.contains(&json!({"name": name})), "{name}"));

    // DuckDB suggests a table for a misspelt name, and can do so only for one that was made.
    let suggests = |query| {
        let outcome = sql(query);
        assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(1), ""));
        outcome.stderr.contains("attributes")
    };
    assert_eq!([suggests("FROM attribute"), suggests("FROM attribute -- attributes")], [false, true]);
}

#[test]
fn an_odd_name_stays_data_in_every_format() {
    let Some(duckdb) = DuckDb::installed() else { return };
    let scratch = odd_recording();
    let sql = |format: &str, query: &str| {
        let mut sql = duckdb.perfloom(&format!("sql --format {format} -c"), &[&query, &scratch.recording]);
        Outcome::of(sql.env("TMPDIR", &scratch.recording)).ok().stdout
    };
    let (query, files) = ("SELECT DISTINCT name, NULL AS nothing, -1 AS number FROM marks", scratch.files());
    assert_eq!(json(&sql("json", query)), [json!({"name": ODD_NAME, "nothing": null, "number": -1})]);
    let csv = rows(&sql("csv", query), b',');
    let cells = ["name", "nothing", "number"].map(|column| csv[0].text(column));
    assert_eq!((csv.len(), cells), (1, [&*format!("'{ODD_NAME}"), "", "-1"]));
    assert_eq!(rows(&sql("csv", "SELECT parent FROM spans"), b',').len(), 6);
    let text = sql("text", query);
    assert!(text.contains("DROP TABLE spans") && !text.contains(['\x1b', '\t']), "{text}");
    assert_eq!(scratch.files(), files);
}

#[test]
fn text_has_every_row_and_a_closed_pipe_ends_quietly() {
    let Some(duckdb) = DuckDb::installed() else { return };
    let text =
        Outcome::of(&mut duckdb.perfloom("sql -c", &[&"SELECT 'row' || span FROM spans", &example()])).ok();
    assert!(
        (0..json_table("spans", &example()).len()).all(|span| text.stdout.contains(&format!("row{span} ")))
    );
    for format in ["text", "csv"] {
        let mut sql = duckdb.perfloom(&format!("sql --format {format} -c"), &[&"FROM spans", &example()]);
        let mut child = sql.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        assert!(!Outcome::from(child.wait_with_output().unwrap()).ok().stderr.contains("error"));
    }
}

#[test]
fn the_shell_reads_stdin() {
    let (Some(duckdb), scratch) = (DuckDb::installed(), Scratch::new()) else { return };
    let script = ".mode json\nSELECT count FROM names WHERE name = 'stencil';\n";
    fs::write(scratch.path("script"), script).unwrap();
    let outcome =
        Outcome::of(duckdb.perfloom("sql", &[&example()]).stdin(File::open(scratch.path("script")).unwrap()));
    assert_eq!(json(&outcome.ok().stdout), [json!({"count": 12})]);
}
