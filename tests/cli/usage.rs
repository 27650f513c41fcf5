use std::fs;
use std::process::Stdio;

use crate::support::{Outcome, command, example, project, read, run, table_names};

#[test]
fn what_is_no_profile_gets_one_line_and_exit_1() {
    let scratch = tempfile::tempdir().unwrap();
    let cut_header = b"FileType: BinaryLegionProf v: 1.0\nTaskInfo {id:1";
    for (name, bytes) in [
        ("notes.txt", &b"hello"[..]),
        ("empty.gz", b""),
        ("noise.gz", b"\x1f\x8b\x08xyz"),
        ("cut.log", cut_header),
    ] {
        fs::write(scratch.path().join(name), bytes).unwrap();
    }
    fs::create_dir(scratch.path().join("bare")).unwrap();
    for name in ["notes.txt", "empty.gz", "noise.gz", "cut.log", "bare", "missing"] {
        for command in ["report", "statistics", "table spans", "dump"] {
            run(command, &[&scratch.path().join(name)]).fails_with(1, &[name]);
        }
    }
}

#[test]
fn bad_usage_exits_2() {
    for line in [
        "",
        "report",
        "table nope x",
        "table spans",
        "report x --nodes 3-1",
        "report x --ranks 1 --nodes 1",
        "report x --start-trim 2parsecs",
        "report x --start-trim=-2s",
        "report x --message-percentage 100",
        "diff x y --fail-above 0.1",
    ] {
        assert_eq!(run(line, &[]).code, Some(2), "{line}");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut child =
        command("dump", &[&example()]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn every_table_is_documented_with_its_columns() {
    let manual = read(&project("docs/tables.md"));
    for name in table_names() {
        let csv = run(&format!("table {name} --format csv"), &[&example()]).ok().stdout;
        let columns = csv.lines().next().unwrap().replace(',', " ");
        assert!(manual.contains(&format!("| `{name}` | `{columns}` |")), "{name}: {columns}");
        let json = run(&format!("table {name} --format json"), &[&example()]).ok().stdout;
        serde_json::from_str::<Vec<serde_json::Map<_, _>>>(&json).unwrap();
    }
}

#[test]
fn likely_mistakes_are_named() {
    let stamps = project("examples/sprof");
    run("sql", &[&stamps, &"SELECT 1"]).fails_with(2, &["-c"]);
    assert!(run("statistics", &[&stamps]).ok().stderr.contains("has no spans"));
    assert!(run("table names", &[&stamps]).ok().stderr.contains("has no spans"));
    assert!(run("report", &[&stamps, &project("examples/mantid")]).ok().stderr.contains("another run"));
    assert!(!run("record --set foo=1 -- true", &[]).stderr.contains("nearest"));
    run("report", &[&project("examples")]).fails_with(1, &["examples/legion-stencil-2n"]);
}

#[test]
fn a_pid_is_pointed_to_the_command_that_takes_one() {
    run("attach 1234", &[]).fails_with(2, &["`perfloom record --pid 1234`"]);
    run("dump 1234", &[]).fails_with(2, &["`perfloom stacks 1234`"]);

    let scratch = tempfile::tempdir().unwrap();
    fs::copy(project("examples/sprof/SProf.txt"), scratch.path().join("1234")).unwrap();
    assert!(Outcome::of(command("dump 1234", &[]).current_dir(scratch.path())).ok().stdout.contains("marks"));
}

#[test]
fn times_take_units_and_ranks_are_nodes() {
    let summary =
        |flags: &str| run(&format!("table summary --format csv {flags}"), &[&example()]).ok().stdout;
    let bare = summary("--nodes 1 --start-trim 2000000 --stop-trim 2500000");
    assert!(bare.contains("duration_ns,500000000\n") && bare.contains("ranks,1\n"), "{bare}");
    assert_eq!(summary("--ranks 1 --start-trim 2s --stop-trim 2.5s"), bare);
    assert_eq!(summary("--ranks 1 --start-trim 2000000us --stop-trim 2500ms"), bare);
    assert!(run("report --ranks 7", &[&example()]).ok().stderr.contains("--ranks names no rank"));

    let scratch = tempfile::tempdir().unwrap();
    let mut record =
        command("record -v --delay 1ms --duration 2min -o", &[&scratch.path().join("run"), &"true"]);
    let said = Outcome::of(&mut record).ok().stderr;
    assert!(said.contains("TRACE_DELAY = 0.001 ") && said.contains("TRACE_DURATION = 120 "), "{said}");
}

#[test]
fn an_export_goes_to_a_pipe_as_to_a_file() {
    let scratch = tempfile::tempdir().unwrap();
    let (stamps, file) = (project("examples/sprof"), scratch.path().join("file"));
    run("export --format chrome -o", &[&file, &stamps]).ok();
    assert_eq!(run("export --format chrome -o -", &[&stamps]).ok().stdout, read(&file));
    run("export --format parquet -o -", &[&stamps]).fails_with(1, &["stdout"]);
}
