//! Wait states and `whatif`, on a store that is made here and on other tools' files.

use std::path::{Path, PathBuf};

use perfloom_model::*;

use crate::programs::Scratch;
use crate::support::{Row, corpus, example, project, rows, run, summary, table};

const MILLISECOND: Nanos = 1_000_000;

/// Two ranks take ten steps of 41 ms. One computes for 40 ms and the other for 10 ms, and they swap in each step.
/// The all-reduce takes 1 ms once both are there.
fn rotating_slow_rank(scratch: &Scratch) -> PathBuf {
    let mut builder = Builder::new("test");
    let compute = builder.label("compute", "", Role::WORK);
    let reduce = builder.label("MPI_Allreduce", "", Role::MPI_CALL);
    let communicator = builder.intern("world");
    for rank in 0..2 {
        let clock = builder.clock(Rank(rank));
        let process = builder.process(None, "app", clock);
        let thread = builder.track(process, TrackKind::THREAD, "main", "thread");
        for step in 0..10 {
            let at = |milliseconds| Logged((41 * Nanos::from(step) + milliseconds) * MILLISECOND);
            let done = at(if step % 2 == rank { 40 } else { 10 });
            builder.span(thread, compute, at(0), done);
            let span = builder.span(thread, reduce, done, at(41));
            builder.collectives.push(Collective {
                span,
                kind: CollectiveKind::ALL_REDUCE,
                communicator,
                sequence: u64::from(step).into(),
                bytes: 8.into(),
                ..Collective::default()
            });
        }
    }
    let directory = scratch.path("store");
    std::fs::create_dir(&directory).unwrap();
    store::write(&builder.finish().unwrap(), &[], &directory).unwrap();
    directory
}

fn cells(row: &Row, columns: &str) -> String {
    columns.split(' ').map(|column| row.text(column)).collect::<Vec<_>>().join(" ")
}

fn whatif(flags: &str, input: &Path) -> Vec<serde_json::Value> {
    serde_json::from_str(&run(&format!("whatif {flags} --format json"), &[&input]).ok().stdout).unwrap()
}

/// The measured length less the predicted one.
fn gain(flags: &str, input: &Path) -> Nanos {
    let row = &whatif(flags, input)[0];
    row["duration_ns"].as_i64().unwrap() - row["predicted_ns"].as_i64().unwrap()
}

#[test]
fn a_slow_rank_that_changes_is_found_with_its_function_and_its_cost() {
    let scratch = Scratch::new();
    let store = rotating_slow_rank(&scratch);
    let waits = table("wait-states", &store);
    assert_eq!(
        Vec::from_iter(
            waits.iter().map(|row| cells(row, "kind rank call cause_rank cause_function count wait_ns"))
        ),
        [
            "all-to-all 0 MPI_Allreduce 1 compute 5 150000000",
            "all-to-all 1 MPI_Allreduce 0 compute 5 150000000"
        ]
    );
    let calls = table("mpi-calls", &store);
    assert_eq!(
        cells(&calls[0], "rank call count bytes total_ns wait_ns"),
        "0 MPI_Allreduce 10 80 160000000 150000000"
    );
    let findings = table("findings", &store);
    assert_eq!(
        (findings.len(), cells(&findings[0], "rule cost_ns")),
        (1, "load-imbalance 150000000".to_owned())
    );
    assert_eq!(cells(&summary(&store), "load_balance serialization_efficiency"), "1 0.625");
    let report = run("report", &[&store]).ok().stdout;
    assert!(
        findings[0].text("message").contains("goes back to compute")
            && report.contains("MPI: 320 ms in 20 calls"),
        "{report}"
    );
}

#[test]
fn each_change_is_predicted_alone_and_with_the_others() {
    let scratch = Scratch::new();
    let store = rotating_slow_rank(&scratch);
    let row = |scenario: &str, milliseconds: Nanos| {
        let (measured, predicted) = (410 * MILLISECOND, milliseconds * MILLISECOND);
        serde_json::json!({ "scenario": scenario, "duration_ns": measured, "predicted_ns": predicted })
    };
    let expected = [
        row("speedup compute=2", 210),
        row("balance", 260),
        row("ideal-network", 400),
        row("speedup compute=2 + balance + ideal-network", 125),
    ];
    assert_eq!(whatif("--speedup compute=2 --balance --ideal-network", &store), expected);
    assert_eq!(
        run("whatif --balance", &[&store]).ok().stdout,
        "balance: 260 ms instead of 410 ms, 36.6% shorter\n"
    );
}

#[test]
fn what_cannot_be_predicted_or_shown_is_said() {
    let without_causes = project("examples/sprof");
    run("whatif --balance", &[&without_causes]).fails_with(1, &["does not say what waited for what"]);
    let scratch = Scratch::new();
    run("whatif --speedup solve=2", &[&rotating_slow_rank(&scratch)]).fails_with(1, &["named solve"]);
    for flags in ["", "--speedup compute", "--speedup compute=0"] {
        assert_eq!(run(&format!("whatif {flags}"), &[&without_causes]).code, Some(2), "{flags}");
    }
    assert!(run("table wait-states", &[&without_causes]).ok().stderr.contains("no measured MPI calls"));
}

#[test]
fn a_legion_run_replays_to_its_length_and_gains_no_more_than_the_work_that_went() {
    assert_eq!(gain("--speedup top_level=1", &example()), 0);
    let names = table("names", &example());
    let analysis = names.iter().find(|row| row.text("name") == "Logical Dependence Analysis").unwrap();
    let arguments = ["--speedup", "Logical Dependence Analysis=2"];
    let text = run("whatif --format csv", &[&arguments[0], &arguments[1], &example()]).ok().stdout;
    let row = &rows(&text, b',')[0];
    let gain = row.int("duration_ns") - row.int("predicted_ns");
    assert!(0 < gain && gain <= analysis.int("total_ns") / 2, "{gain}");
}

/// The expected times are from a script over the format's own Python package, which pairs sends with receives.
#[test]
fn score_ps_ping_pong_has_the_waits_that_its_events_give() {
    let Some(trace) = corpus("otf2/ping-pong") else { return };
    let waits = table("wait-states", &trace);
    let expected = [
        ("late-sender 0", 11_836),
        ("late-sender 1", 33_288),
        ("late-receiver 0", 602_735),
        ("late-receiver 1", 17_826),
    ];
    for (who, time) in expected {
        let matching = waits.iter().filter(|row| cells(row, "kind rank") == who);
        let found: Nanos = matching.map(|row| row.int("wait_ns")).sum();
        assert!((found - time).abs() <= 8, "{who}: {found}");
    }
}

/// The trace's `ORIGIN.txt` gives the kernel's ticks, for all of which the host waits.
#[test]
fn a_kernel_that_the_host_waits_for_gains_all_that_it_saves() {
    let Some(trace) = corpus("otf2/hip-mi300") else { return };
    let half_of_kernel = 17_520_723_958.0 / 3_699_958_577.0 * 1e9 / 2.0;
    assert!((gain("--speedup heavy_kernel=2", &trace) as f64 / half_of_kernel - 1.0).abs() < 0.001);
}
