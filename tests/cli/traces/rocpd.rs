//! rocpd databases, changed and queried with SQLite itself.

use rusqlite::Connection;

use super::*;

const SUFFIX: &str = "_00001234_5678_7678_9abc_0123456789ab";

/// The sample in rocprofv3's style after `statements`, in which `@` stands for the tables' suffix.
fn changed(folder: &Folder, statements: &str) -> PathBuf {
    let path =
        folder.file("results.db", fs::read(project("tests/data/traces/made-rocprofv3-style.db")).unwrap());
    Connection::open(&path).unwrap().execute_batch(&statements.replace('@', SUFFIX)).unwrap();
    path
}

fn query(path: &Path, query: &str) -> Vec<String> {
    let connection = Connection::open(path).unwrap();
    connection.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_version_that_is_not_known_is_refused_by_name() {
    let folder = Folder::new();
    let of_version = |version| {
        changed(
            &folder,
            &format!("UPDATE rocpd_metadata@ SET value = '{version}' WHERE tag = 'schema_version'"),
        )
    };
    for version in ["4", "4.0.0", "3.1", "2", "three"] {
        run("report", &[&of_version(version)]).fails_with(
            1,
            &["results.db", &format!("rocpd schema version {version} "), "3.0 with any patch"],
        );
    }
    for version in ["3", "3.0.0", "3.0.4", "3.0.17"] {
        assert_eq!(summary(&of_version(version)).int("spans"), 28);
    }
}

#[test]
fn rows_that_amds_views_would_hide_are_kept() {
    let folder = Folder::new();
    let path = changed(
        &folder,
        "DELETE FROM rocpd_info_thread@; DELETE FROM rocpd_info_queue@; DROP VIEW rocpd_event",
    );
    assert_eq!(summary(&path).int("spans"), 28);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn kernel_counters_are_summed_and_allocations_make_a_curve() {
    let folder = Folder::new();
    let path = changed(
        &folder,
        r#"INSERT INTO rocpd_memory_allocate@ (nid, pid, agent_id, type, start, "end", address, size) VALUES
            (4242, 9100, 1, 'ALLOC', 0, 305419896000001, 16, 100), (4242, 9100, 1, 'ALLOC', 0, 305419896000002, 32, 50),
            (4242, 9100, NULL, 'FREE', 0, 305419896000003, 16, 0)"#,
    );
    let values = lines("counters", &path, "name value");
    assert_eq!(values[..3], ["GPU 0 allocated 100", "GPU 0 allocated 150", "GPU 0 allocated 50"]);
    assert_eq!(values[3..], ["SQ_WAVES 16384"; 12]);
}

#[test]
fn ids_of_merged_databases_count_only_within_their_guid() {
    let folder = Folder::new();
    let path = changed(
        &folder,
        r#"DROP VIEW rocpd_string; DROP VIEW rocpd_region;
        CREATE VIEW rocpd_string AS SELECT * FROM rocpd_string@ UNION ALL SELECT 2, 'other', 'elsewhere';
        CREATE VIEW rocpd_region AS SELECT * FROM rocpd_region@
            UNION ALL SELECT 1, 'other', 1, 9100, 9100, 305419896000000, 305419896000009, 2, NULL, '{}'"#,
    );
    let names = lines("names", &path, "name count");
    assert!(names.contains(&"elsewhere 1".into()) && names.contains(&"hipMemcpy 2".into()), "{names:?}");
    assert_eq!(summary(&path).int("ranks"), 2);
}

#[test]
fn a_view_that_never_ends_is_given_up() {
    let folder = Folder::new();
    let endless = "DROP VIEW rocpd_memory_allocate; CREATE VIEW rocpd_memory_allocate AS
        WITH RECURSIVE more(id) AS (SELECT 1 UNION ALL SELECT id FROM more) SELECT id FROM more WHERE id < 0";
    let path = changed(&folder, endless);
    assert_eq!((summary(&path).int("spans"), losses(&path)), (28, vec!["unreadable_data 1".into()]));
}

#[test]
fn an_export_has_the_schema_and_answers_amds_joins() {
    let folder = Folder::new();
    let (path, sample) = (folder.export("rocpd", &gpu_step()), changed(&folder, ""));
    let schema = r#"SELECT v.name || ' ' || c.name || ' ' || c.type FROM sqlite_master v, pragma_table_info(v.name) c
        WHERE v.type = 'view' ORDER BY v.name, c.cid"#;
    assert_eq!(query(&path, schema), query(&sample, schema));
    let kernels = r#"SELECT format('%s %d %d %s %s %s', S.display_name, K."end" - K.start, K.grid_size_x, A.name, T.name, N.string)
        FROM rocpd_kernel_dispatch K JOIN rocpd_info_kernel_symbol S ON S.id = K.kernel_id
        JOIN rocpd_info_agent A ON A.id = K.agent_id JOIN rocpd_info_queue Q ON Q.id = K.queue_id
        JOIN rocpd_info_thread T ON T.id = K.tid JOIN rocpd_info_process P ON P.id = K.pid
        JOIN rocpd_string G ON G.id = K.region_name_id JOIN rocpd_event E ON E.id = K.event_id
        JOIN rocpd_event C ON C.stack_id = E.stack_id JOIN rocpd_region R ON R.event_id = C.id
        JOIN rocpd_string N ON N.id = R.name_id ORDER BY K.start"#;
    assert_eq!(
        query(&path, kernels),
        ["gemm 500000 4096 GPU 0 main cudaLaunchKernel", "relu 90000 1048576 GPU 0 main cudaLaunchKernel"]
    );
    assert_eq!(
        query(&path, "SELECT format('%d %d', start, size) FROM rocpd_memory_copy"),
        ["1790000000000025000 4194304"]
    );
}

#[test]
fn sql_finds_the_spans_of_a_legion_run_and_odd_names() {
    let folder = Folder::new();
    let spans = table("spans", &example());
    let sums = r#"SELECT format('%d %d', count(*), sum(R."end" - R.start)) FROM rocpd_region R
        JOIN rocpd_event E ON E.id = R.event_id JOIN rocpd_info_thread T ON T.id = R.tid"#;
    assert_eq!(
        query(&folder.export("rocpd", &example()), sums),
        [format!("{} {}", spans.len(), spans.iter().map(length).sum::<i64>())]
    );
    let names = "SELECT string FROM rocpd_region R JOIN rocpd_string S ON S.id = R.name_id ORDER BY start";
    assert_eq!(query(&folder.export("rocpd", &odd_trace(&folder)), names), ODD_NAMES);
}
