//! Folded stacks, as several tools write them.

use super::stacks;
use crate::readers::samples::{self, saved};
use crate::support::*;

#[test]
fn counts_add_up_and_marks_on_frames_are_understood() {
    let scratch = tempfile::tempdir().unwrap();
    let input = samples::folded(scratch.path());
    let expected =
        ["main;read;vfs_read 3", "main;solve 2", "main;solve;operator new(unsigned long) 15", "run;step 40"];
    assert_eq!(stacks("", &input), expected);
    let (functions, lines) = (table("functions", &input), table("lines", &input));
    let function = |name: &str| functions.iter().find(|row| row.text("function") == name).unwrap();
    assert_eq!([function("solve").float("inclusive"), function("solve").float("exclusive")], [17.0, 2.0]);
    assert_eq!(function("vfs_read").text("module"), "[kernel.kallsyms]");
    assert_eq!(
        (lines[0].text("file"), lines[0].int("line"), lines[0].float("exclusive")),
        ("heat.py", 12, 40.0)
    );
    assert_eq!(table("health", &input), []);
}

#[test]
fn a_comparison_has_two_metrics_and_a_name_may_end_in_a_number() {
    let scratch = tempfile::tempdir().unwrap();
    let compared = saved(scratch.path(), "compared", "a;b 10 20\na;c 5 0\n");
    assert_eq!(stacks("", &compared), ["a;b 20"]);
    assert_eq!(
        table("metrics", &compared).iter().map(|row| row.float("total")).collect::<Vec<_>>(),
        [20.0, 15.0]
    );
    assert_eq!(
        stacks("", &saved(scratch.path(), "named", "a;level 10 20\na;c 5")),
        ["a;c 5", "a;level 10 20"]
    );
}

#[test]
fn other_text_is_not_taken_for_stacks_and_an_export_does_not_count_twice() {
    let scratch = tempfile::tempdir().unwrap();
    for text in
        ["rank 0\nrank 1\n", "step 1; residual 5\nstep 2; residual 3\n", "int a;b = 1\nreturn a;\n}\n"]
    {
        run("report", &[&saved(scratch.path(), "log", text)]).fails_with(1, &["not a profile"]);
    }
    let recording = samples::recording(scratch.path());
    let before = table("metrics", &recording);
    for format in ["folded", "pprof"] {
        run(&format!("export --format {format} -o"), &[&scratch.path().join(format), &recording]).ok();
        assert_eq!(stacks("", &scratch.path().join(format)), stacks("", &recording));
        std::fs::rename(scratch.path().join(format), recording.join(format)).unwrap();
    }
    assert_eq!(table("metrics", &recording), before);
}
