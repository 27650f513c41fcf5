use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{DuckDb, ODD_FILE, ODD_NAME, json_table, odd_recording, reference_running_ns, sum};
use crate::programs::Scratch;
use crate::support::{Outcome, corpus, example, isolated, project, python, run, table, table_names};

/// Exports `input`, and checks that pyarrow reads the rows that `table` prints.
fn read_back(python: &Path, flags: &str, input: &Path, output: &Path) -> BTreeMap<String, Vec<Value>> {
    run(&format!("export --format parquet {flags} -o"), &[&output, &input]).ok();
    let judged = Outcome::of(isolated(python).arg(project("tests/judges/parquet_rows.py")).arg(output)).ok();
    let tables: BTreeMap<String, Vec<Value>> = serde_json::from_str(&judged.stdout).unwrap();
    assert_eq!(tables.len(), table_names().len());
    for name in table_names() {
        assert!(tables[&name] == json_table(&format!("{name} {flags}"), input), "{name}");
    }
    tables
}

#[test]
fn pyarrow_and_duckdb_find_legion_profs_running_time() {
    let (Some(python), Some(duckdb), scratch) = (python(), DuckDb::installed(), Scratch::new()) else {
        return;
    };
    let mut tables = read_back(&python, "--no-align", &example(), &scratch.path("tables"));
    let mut spans = tables.remove("spans").unwrap();
    let is_processor = |track: &Value| track["kind"] == "processor" || track["kind"] == "pool";
    spans.retain(|span| is_processor(&tables["tracks"][span["track"].as_u64().unwrap() as usize]));
    assert_eq!(sum(&spans, "self_ns"), reference_running_ns());

    let query = "SELECT sum(self_ns)::BIGINT AS running FROM 'spans.parquet' JOIN 'tracks.parquet' USING (track) \
                 WHERE kind IN ('processor', 'pool')";
    assert_eq!(
        duckdb.ask(&scratch.path("tables"), ":memory:", query),
        [json!({"running": reference_running_ns()})]
    );
}

#[test]
fn pyarrow_and_duckdb_find_a_recordings_names_and_sums() {
    let (Some(python), Some(duckdb)) = (python(), DuckDb::installed()) else { return };
    let scratch = odd_recording();
    let output = scratch.path(&format!("{ODD_FILE} tables"));
    let tables = read_back(&python, "", &scratch.recording, &output);
    let odd =
        |table: &str| Vec::from_iter(tables[table].iter().filter(|row| row["name"] == ODD_NAME).cloned());
    assert_eq!(["spans", "marks", "counters"].map(|table| odd(table).len()), [3; 3]);

    let query = "SELECT name, sum(end_ns - start_ns)::BIGINT AS total, \
                 (SELECT sum(value) FROM 'counters.parquet' c WHERE c.name = s.name) AS counted \
                 FROM 'spans.parquet' s WHERE depth = 1 GROUP BY name";
    let expected = json!({"name": ODD_NAME, "total": sum(&odd("names"), "total_ns"), "counted": 6.0});
    assert_eq!(duckdb.ask(&output, ":memory:", query), [expected]);
    // In CSV, a quote in front keeps it from being a formula.
    assert_eq!(table("marks", &scratch.recording)[0].text("meta"), format!("'{ODD_NAME}"));
}

#[test]
fn a_selection_gives_the_rows_that_table_prints() {
    let (Some(python), scratch) = (python(), Scratch::new()) else { return };
    let flags = "--nodes 1 --start-trim 2170000 --stop-trim 2700000";
    assert!(!read_back(&python, flags, &example(), &scratch.path("tables"))["names"].is_empty());
}

#[test]
fn tables_that_are_made_in_batches_come_out_whole() {
    let (Some(duckdb), Some(case)) = (DuckDb::installed(), corpus("legion/v1006-flexflow-gpu")) else {
        return;
    };
    let scratch = Scratch::new();
    let store = scratch.path("run.loom");
    run("import -o", &[&store, &case]).ok();
    run("export --format parquet -o", &[&scratch.path("tables"), &store]).ok();
    for name in ["spans", "waits", "attributes", "causes"] {
        let rows = duckdb.ask(&scratch.path("tables"), ":memory:", &format!("FROM '{name}.parquet'"));
        assert!(rows == json_table(name, &store), "{name}");
        assert!(name != "spans" || rows.len() > 8192);
    }
}

#[test]
fn force_replaces_only_an_earlier_export() {
    let (scratch, stamps) = (Scratch::new(), project("examples/sprof/SProf.txt"));
    let export = |flags: &str| {
        run(&format!("export --format parquet {flags} -o"), &[&scratch.path("tables"), &stamps])
    };
    export("").ok();
    export("").fails_with(1, &["--force"]);
    export("--force").ok();
    fs::write(scratch.path("tables/mine.parquet"), "").unwrap();
    export("--force").fails_with(1, &["will not delete"]);
    export("--metric cpu").fails_with(2, &["--metric"]);
    assert!(scratch.path("tables/mine.parquet").exists());
}
