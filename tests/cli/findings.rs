//! Findings on other tools' files. Programs with planted faults are in `tests/planted`.

use crate::programs::Scratch;
use crate::support::{Row, corpus, example, example_log, project, run, summary, table};

fn findings(case: &str) -> Option<Vec<Row>> {
    Some(table("findings", &corpus(case)?))
}

#[test]
fn a_leak_of_a_mebibyte_per_event() {
    let Some((leaking, healthy)) = findings("sprof/events-40-leak.txt").zip(findings("sprof/events-3.txt"))
    else {
        return;
    };
    assert_eq!((leaking[0].text("rule"), healthy), ("leak", vec![]));
    assert!((leaking[0].float("cost_bytes") / f64::from(40 << 20) - 1.0).abs() < 0.15, "{leaking:?}");
}

#[test]
fn a_leak_over_a_few_events_is_told_in_bytes() {
    let report = run("report", &[&project("examples/sprof")]).ok().stdout;
    // Four events, of 4 MiB each.
    assert!(report.contains("1. leak (") && report.contains("holds 16.0 MiB by the end"), "{report}");
}

#[test]
fn a_selection_that_leaves_nothing_is_not_called_healthy() {
    for flags in ["--nodes 7", "--start-trim 99999999"] {
        assert!(
            run(&format!("report {flags}"), &[&example()])
                .ok()
                .stdout
                .contains("Findings: none can be given")
        );
    }
}

#[test]
fn openmp_threads_with_uneven_work() {
    let Some(case) = corpus("hpctoolkit/v4-skew/database") else { return };
    let top = &table("findings", &case)[0];
    assert!(top.text("rule") == "load-imbalance" && top.text("message").contains("thread 3"), "{top:?}");
    assert!(summary(&case).float("load_balance") < 0.8);
    assert_eq!(findings("hpctoolkit/rice-loops-cputime-t/database"), Some(vec![]));
}

#[test]
fn a_database_that_holds_only_sums_has_no_balance() {
    let Some(case) = corpus("hpctoolkit/v3-halo/database") else { return };
    assert!(!summary(&case).has("load_balance") && table("findings", &case).is_empty());
}

#[test]
fn legion_tasks_that_only_add_two_numbers() {
    let Some(case) = corpus("legion/fibonacci") else { return };
    let top = &table("findings", &case)[0];
    assert!(top.text("rule") == "small-tasks" && top.text("message").contains("fibonacci"), "{top:?}");
    // The runtime's tasks and calls had two processors, so they took from half their sum to all of it.
    let is_runtime =
        |name: &&Row| ["runtime-task", "runtime-call", "mapper-call"].contains(&name.text("category"));
    let runtime: f64 =
        table("names", &case).iter().filter(is_runtime).map(|name| name.float("self_ns")).sum();
    assert!((0.45 * runtime..runtime).contains(&top.float("cost_ns")), "{top:?}");
}

#[test]
fn a_debug_build_of_legion_that_leaves_its_gpu_idle() {
    let Some(case) = corpus("legion/v1006-flexflow-gpu") else { return };
    let found = table("findings", &case);
    assert_eq!(
        found.iter().map(|finding| finding.text("rule")).collect::<Vec<_>>(),
        ["idle-gpu", "debug-build"]
    );
    let busy = table("utilization", &case)
        .iter()
        .find(|usage| usage.text("group") == "GPU Device")
        .unwrap()
        .float("busy_percent");
    let idle = summary(&case).float("duration_ns") * (1.0 - busy / 100.0);
    assert!((found.iter().map(|finding| finding.float("cost_ns")).sum::<f64>() / idle - 1.0).abs() < 0.05);
}

#[test]
fn a_log_that_says_its_runtime_was_a_debug_build() {
    let (scratch, log, mut bytes) = (Scratch::new(), example().join("prof_0.gz"), example_log(0));
    // A RuntimeConfig record: its id in this log, and ten flags of which the first is `debug`.
    bytes.extend([9, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    std::fs::write(scratch.path("log"), bytes).unwrap();
    let top = &table("findings", &scratch.path("log"))[0];
    assert!(top.text("rule") == "debug-build" && top.text("message").contains("Debug Mode"), "{top:?}");
    let names = table("names", &log);
    let sum = |wanted: fn(&str) -> bool| -> f64 {
        names.iter().filter(|name| wanted(name.text("category"))).map(|name| name.float("self_ns")).sum()
    };
    let runtime = sum(|category| category.starts_with("runtime") || category == "mapper-call");
    assert!((runtime / 2.0..runtime).contains(&top.float("cost_ns")), "{top:?}");
    assert!(table("findings", &log).iter().all(|finding| finding.text("rule") != "debug-build"));
}

/// The first finding on a trace of `tests/data/cases`, as its rule and its message.
fn verdict_on(case: &str) -> String {
    let findings = table("findings", &project("tests/data/cases").join(case));
    findings.first().map(|top| format!("{}: {}", top.text("rule"), top.text("message"))).unwrap_or_default()
}

#[test]
fn traces_whose_trouble_is_known() {
    let cases = [
        ("pool.json", "load-imbalance", ""),
        ("rccl", "load-imbalance", "rank 1"),
        ("host-straggler", "idle-gpu", "rank 1"),
        ("xla-gpu.json", "idle-gpu", ""),
        ("ninja.json", "serial-phase", ""),
    ];
    for (case, rule, words) in cases {
        let verdict = verdict_on(case);
        assert!(verdict.starts_with(rule) && verdict.contains(words), "{case}: {verdict}");
    }
    assert_eq!(verdict_on("window-end.json"), "");
    assert!(!verdict_on("waiting-thread.json").contains("threading.py"));
    assert!(!verdict_on("ps-big.txt").contains("oversubscription"));
}

#[test]
fn the_report_is_one_page_that_starts_with_the_shares_and_says_what_it_left_out() {
    let [page, whole] = ["report", "report --all"].map(|command| run(command, &[&example()]).ok().stdout);
    assert!(page.lines().count() <= 60 && whole.lines().count() > 60, "{page}");
    let headings = |text: &str| {
        Vec::from_iter(text.split("\n\n").map(|part| part.split([':', ',', '\n']).next().unwrap().to_owned()))
    };
    assert_eq!(headings(&page)[1..3], ["Where the time went", "Findings"]);
    assert!(headings(&whole).iter().all(|heading| page.contains(heading)), "{page}");
}

#[test]
fn a_short_run_gets_no_all_clear_and_a_failure_comes_first() {
    let scratch = Scratch::new();
    scratch.record("-q", "false".as_ref(), "").output().unwrap();
    let report = scratch.report();
    assert!(report.split("\n\n").nth(1).unwrap().starts_with("Failed: the job exited with 1"), "{report}");
    // A loaded machine can stretch even this run.
    let is_short = summary(&scratch.recording).float("duration_ns") < 1e9;
    assert!(
        !report.contains("Findings: none\n") && report.contains("too short to judge") == is_short,
        "{report}"
    );
}
