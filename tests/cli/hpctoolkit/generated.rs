//! Small profiles whose answers follow by arithmetic.

use std::fs;

use super::writer::*;
use super::*;

#[test]
fn recursion_counts_once_in_every_view_and_the_deviation_is_the_populations() {
    let scratch = tempfile::tempdir().unwrap();
    let input = solver(scratch.path(), 3);
    // `solve` has 3, 4 and 5 seconds.
    let solve = |column| cell(&table("functions", &input), &[("function", "solve")], column);
    assert_eq!(
        ["inclusive", "exclusive", "threads", "mean", "min", "max"].map(solve),
        [12.0, 12.0, 3.0, 4.0, 3.0, 5.0]
    );
    assert!(
        (solve("stddev") - (2f64 / 3.0).sqrt()).abs() < 1e-12
            && (solve("cv") - solve("stddev") / 4.0).abs() < 1e-12
    );
    let callers = table("callers", &input);
    let from = |caller| {
        ["line", "inclusive", "exclusive"]
            .map(|column| cell(&callers, &[("function", "solve"), ("caller", caller)], column))
    };
    assert_eq!((from("main"), from("solve")), ([11.0, 12.0, 6.0], [21.0, 6.0, 6.0]));
    let lines = table("lines", &input);
    assert_eq!(
        ["11", "21", "22"].map(|line| ["inclusive", "exclusive"].map(|column| cell(
            &lines,
            &[("line", line)],
            column
        ))),
        [[12.0, 0.0], [6.0, 0.0], [6.0, 6.0]]
    );
    assert_eq!(cell(&table("threads --nodes 1-2", &input), &[("rank", "2"), ("thread", "0")], "total"), 6.0);
    assert_eq!(folded("", &input), ["main 3000000", "main;solve 6000000", "main;solve;solve 6000000"]);
    assert_eq!(
        ["epoch_ns", "duration_ns", "samples"].map(|key| summary(&input).int(key)),
        [EPOCH as i64, 500, 6]
    );
}

#[test]
fn sources_are_found_by_include_and_replacement_on_every_kind_of_input() {
    let scratch = tempfile::tempdir().unwrap();
    let (input, root) = (solver(&scratch.path().join("m"), 1), scratch.path().display());
    for (directory, word) in [("a=b/app", "right"), ("a=b/other", "wrong")] {
        fs::create_dir_all(scratch.path().join(directory)).unwrap();
        let text: String = (1..30).map(|line| format!("\t{word} {line}\r\n")).collect();
        fs::write(scratch.path().join(directory).join("solve.c"), text).unwrap();
    }
    let store = scratch.path().join("x.loom");
    run("import -o", &[&store, &input]).ok();
    let hottest =
        |flags: &str, input: &Path| table(&format!("lines {flags}"), input)[0].text("source").to_owned();
    for input in
        [&input, &store, &hpcprof("", &input, scratch.path()), &hpcprof("-f xml", &input, scratch.path())]
    {
        assert_eq!(hottest("", input), "");
        assert_eq!(hottest(&format!("-I {root}/a=b"), input), "");
        for flags in [
            format!("-I {root}/a=b/+"),
            format!("-R /src={root}/a=b"),
            format!("-R /src={root}/gone -R /*/app={root}/a=b/app"),
        ] {
            assert_eq!(hottest(&flags, input), "right 22", "{flags}");
        }
    }
    let copies =
        ["", "-f xml"].map(|format| hpcprof(&format!("{format} -I {root}/a=b/+"), &input, scratch.path()));
    fs::remove_dir_all(scratch.path().join("a=b")).unwrap();
    copies.iter().for_each(|database| assert!(run("report", &[database]).ok().stdout.contains("right 22")));
}

#[test]
fn a_structure_file_of_another_path_needs_a_replacement_and_says_which() {
    let scratch = tempfile::tempdir().unwrap();
    let input = solver(&scratch.path().join("m"), 1);
    let structure = describe(scratch.path(), "/n=4/app", "x.c", &["first", "second"], &[]);
    let flag = format!("-S {}", structure.display());
    let vain = run(&format!("table functions {flag}"), &[&input]).ok();
    assert!(vain.stdout.contains("solve") && vain.stderr.contains("-R '/opt/app=/n=4/app'"), "{vain:?}");
    for rule in ["/opt=/n=4", r"/n\=4=/opt"] {
        assert_eq!(folded(&format!("{flag} -R {rule}"), &input)[1], "first;second 1000000");
    }
    assert_eq!(folded("--ignore-structs", &input)[0], "app+0x100 1000000");
    run("report -S /no/such.hpcstruct", &[&input]).fails_with(1, &["/no/such.hpcstruct", "-S"]);
}

#[test]
fn placeholders_partial_unwinds_and_logical_frames_get_their_names() {
    let scratch = tempfile::tempdir().unwrap();
    let mut thread = Thread::new(&["events"]);
    thread.modules.push("logical/python.1f".to_owned());
    let partial = thread.node(ROOT, 0, code(b"^Partial"), &[]);
    thread.node(partial, 0, code(b"OMPBarrW"), &[1.0]);
    thread.node(ROOT, 0, code(b"OMT None"), &[2.0]);
    let step = thread.node(MAIN, 2, 1 << 32 | 7, &[3.0]);
    thread.node(step, 2, 9 << 32, &[4.0]);
    let idle = thread.node(ROOT, 0, code(b"NoActvty"), &[]);
    thread.trace = vec![(EPOCH, step), (EPOCH + 1, idle), (EPOCH + 2, idle), (EPOCH + 3, 999)];
    thread.save(scratch.path());
    fs::create_dir(scratch.path().join("logical")).unwrap();
    fs::write(
        scratch.path().join("logical/python.1f"),
        b"HPCLOGICAL\0\0\0\x01\0\0\0\x08_Z4stepv\x01\0\0\0\x04a.py\0\0\0\x05",
    )
    .unwrap();

    assert_eq!(
        folded("--foreign", scratch.path()),
        ["<omp barrier wait> 1", "OMT None 2", "step() 3", "step();<unknown function> 4"]
    );
    assert_eq!(cell(&table("contexts", scratch.path()), &[("name", "unknown entry")], "inclusive"), 3.0);
    assert_eq!(
        cell(
            &table("lines", scratch.path()),
            &[("file", "a.py"), ("line", "7"), ("module", "<logical python>")],
            "inclusive"
        ),
        7.0
    );
    assert_eq!((summary(scratch.path()).int("samples"), health(scratch.path())["bad_trace_record"]), (2, 1));
}

#[test]
fn dense_profiles_are_read_in_every_variant() {
    let scratch = tempfile::tempdir().unwrap();
    let mut thread = Thread { nodes: Vec::new(), ..Thread::new(&["events"]) };
    thread.node(0, 0, 0, &[]);
    // As a caller it lies at the end of `main`, and as a sample at the start of `solve`.
    let caller = thread.node(ROOT, 1, 0x140, &[]);
    thread.node(caller, 1, 0x200, &[5.0]);
    let partial = thread.node(ROOT, 0, 1, &[]);
    thread.node(partial, 1, 0x210, &[1.0]);
    describe(scratch.path(), "/opt/app", "solve.c", &["main", "solve"], &[]);
    for (epochs, trailer, is_logical) in [(1, 0, false), (2, 20, false), (3, 0, true)] {
        fs::write(scratch.path().join("nameless"), thread.dense(epochs, trailer, is_logical)).unwrap();
        assert_eq!(
            folded("", scratch.path()),
            [format!("main;solve {}", 5 * epochs), format!("solve {epochs}")]
        );
        assert!(health(scratch.path()).is_empty());
    }
}

/// `kernel` calls `a` and `b`, which both call `leaf`. `other` is a kernel that calls nothing.
fn gpu_thread(directory: &Path) -> Thread {
    describe(directory, "/opt/app", "app.c", &["main", "again"], &[]);
    describe(
        directory,
        "/k.gpubin",
        "k.cu",
        &["kernel", "a", "b", "leaf", "other"],
        &[(0x110, 2), (0x120, 3), (0x210, 4), (0x310, 4)],
    );
    Thread {
        modules: vec!["/opt/app".to_owned(), "/k.gpubin".to_owned()],
        ..Thread::new(&["GINS", "GKER:COUNT", "GKER:SAMPLED_COUNT"])
    }
}

/// One launch, with samples in three functions of its kernel.
pub fn gpu_samples(directory: &Path) {
    let mut thread = gpu_thread(directory);
    let launch = thread.node(MAIN, 1, 0x100, &[]);
    thread.node(launch, 2, 0x100, &[0.0, 4.0, 2.0]);
    for (address, instructions) in [(0x210, 3.0), (0x310, 1.0), (0x400, 100.0)] {
        thread.node(launch, 2, address, &[instructions]);
        thread.nodes.last_mut().unwrap().is_unwound = false;
    }
    thread.save(directory);
}

#[test]
fn gpu_samples_are_shared_by_the_instructions_of_their_calls() {
    let scratch = tempfile::tempdir().unwrap();
    gpu_samples(scratch.path());
    // Half of the launches were sampled, so all counts double.
    let expected = ["main;kernel;a 6", "main;kernel;a;leaf 150", "main;kernel;b 2", "main;kernel;b;leaf 50"];
    assert_eq!(folded("--metric GINS", scratch.path()), expected);
}

#[test]
fn samples_of_a_gpu_range_are_shared_by_launch_count() {
    let scratch = tempfile::tempdir().unwrap();
    let (mut launcher, mut collector) =
        (gpu_thread(scratch.path()), Thread { number: 1, ..gpu_thread(scratch.path()) });
    for (caller, kernel, count) in [(0x100, 0x100, 3.0), (0x200, 0x100, 1.0), (0x200, 0x500, 9.0)] {
        let path = [(1, caller), (2, kernel), (65531, 8)]
            .iter()
            .fold(MAIN, |parent, &(module, address)| launcher.node(parent, module, address, &[]));
        launcher.node(path, 65532, 1, &[0.0, count]);
    }
    let range = [(65533, 0), (65531, 8), (65532, 1)]
        .iter()
        .fold(0, |parent, &(module, address)| collector.node(parent, module, address, &[]));
    collector.node(range, 2, 0x200, &[40.0]);
    [launcher, collector].iter().for_each(|thread| _ = thread.save(scratch.path()));
    assert_eq!(folded("--metric GINS", scratch.path()), ["again;kernel;a 10", "main;kernel;a 30"]);
    let threads = table("threads", scratch.path());
    assert_eq!(
        cell(&threads, &[("metric", "GINS"), ("name", "NODE=0xa1 RANK=0 GPUCONTEXT=8")], "total"),
        40.0
    );
    assert_eq!(cell(&threads, &[("metric", "GKER:COUNT")], "total"), 13.0);
}
