//! Under MPI, any number of ranks must give what one process gives.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::hpctoolkit::cases;
use crate::hpctoolkit::writer::{EPOCH, MAIN, TIME, Thread, describe, solver};
use crate::programs::{STAMPING, Scratch};
use crate::sampling::SPLIT;
use crate::support::*;

fn mpirun(directory: &Path) -> Command {
    let mut command = isolated("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--timeout", "300"]);
    // Ranks on one host need no network, and looking for one takes most of a short job's time.
    command.args(["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]).current_dir(directory);
    command
}

fn on_ranks(ranks: usize, line: &str, inputs: &[PathBuf], directory: &Path) -> Outcome {
    let mut command = mpirun(directory);
    Outcome::of(command.args(["-n", &ranks.to_string(), PERFLOOM]).args(line.split_whitespace()).args(inputs))
}

fn files_below(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => _ = files.insert(path.strip_prefix(root).unwrap().to_owned(), fs::read(&path).unwrap()),
        }
    }
    files
}

/// Holds what each number of ranks prints and writes against one process. Returns the last one's messages.
#[track_caller]
pub fn assert_same(line: &str, inputs: &[PathBuf], counts: &[usize]) -> String {
    let result = |start: &dyn Fn(&Path) -> Outcome| {
        let scratch = tempfile::tempdir().unwrap();
        (start(scratch.path()).ok(), files_below(scratch.path()))
    };
    let (alone, expected) =
        result(&|directory| Outcome::of(command(line, &[]).args(inputs).current_dir(directory)));
    assert!(!alone.stdout.is_empty() || !expected.is_empty());
    let mut told = String::new();
    for &ranks in counts {
        let (outcome, files) = result(&|directory| on_ranks(ranks, line, inputs, directory));
        let differing = Vec::from_iter(
            files.keys().chain(expected.keys()).filter(|it| files.get(*it) != expected.get(*it)),
        );
        assert!(differing.is_empty(), "{line} {inputs:?} on {ranks} ranks: {differing:?}");
        assert!(outcome.stdout == alone.stdout, "{line} {inputs:?} on {ranks} ranks prints something else");
        told = outcome.stderr;
    }
    told
}

/// As [`assert_same`] for `import`, where the stores may have their strings in another order.
#[track_caller]
fn assert_same_tables(flags: &str, inputs: &[PathBuf], counts: &[usize]) -> String {
    let line = format!("import -o out {flags}");
    let contents = |start: &dyn Fn(&Path) -> Outcome| {
        let scratch = tempfile::tempdir().unwrap();
        let told = start(scratch.path()).ok().stderr;
        let [store, tables] = ["out", "tables"].map(|name| scratch.path().join(name));
        run("export --format parquet -o", &[&tables, &store]).ok();
        (told, files_below(&tables))
    };
    let (_, expected) =
        contents(&|directory| Outcome::of(command(&line, &[]).args(inputs).current_dir(directory)));
    assert!(expected.contains_key(Path::new("spans.parquet")), "{:?}", expected.keys());
    let mut last_told = String::new();
    for &ranks in counts {
        let (told, files) = contents(&|directory| on_ranks(ranks, &line, inputs, directory));
        let differing = Vec::from_iter(expected.keys().filter(|it| files.get(*it) != expected.get(*it)));
        assert!(differing.is_empty(), "{line} {inputs:?} on {ranks} ranks: {differing:?}");
        last_told = told;
    }
    last_told
}

#[test]
fn measurements_give_the_same_database_and_store() {
    let Some(_) = on_path("mpirun") else { return };
    let scratch = tempfile::tempdir().unwrap();
    let input = [solver(scratch.path(), 7)];
    // This thread has its own metric and paths, and values whose sums depend on the order of adding.
    for rank in [1, 4, 6] {
        let mut thread = Thread { rank, number: 1, ..Thread::new(&["WALLCLOCK (usec)"]) };
        let caller = thread.node(MAIN, 1, 0x110, &[0.1 * f64::from(rank)]);
        thread.node(caller, 1, 0x200 + u64::from(rank % 3) * 0x100, &[1e9 / 3.0]);
        thread.save(scratch.path());
    }
    describe(scratch.path(), "/opt/app", "solve.c", &["main", "solve", "MPI_Wait"], &[]);
    fs::write(scratch.path().join("app-000005-001-000000a1-7-0.hpcrun"), "cut").unwrap();

    for line in ["hpcprof -o out -M stats", "import -o out"] {
        let told = assert_same(line, &input, &[1, 2, 4]);
        assert!(told.matches("warning").count() == 1 && !told.contains("rank 0"), "{told}");
    }
    for flags in ["-f xml -M stats,thread --agent-mpi", "--no-thread-local", "--nodes 1,4-5"] {
        assert_same(&format!("hpcprof -o out {flags}"), &input, &[3]);
    }
    assert_same("import -o out --nodes 2-6 --stop-trim 0.1", &input, &[3]);
    assert_same("hpcprof -o out", &[solver(&scratch.path().join("few"), 2)], &[4]);
}

#[test]
fn real_measurements_give_the_same_database() {
    let Some(_) = on_path("mpirun") else { return };
    for case in cases(&["v3-halo", "v4-halo", "rice-loops-cuda-nvidiapc-t"]) {
        let input = [case.join("measurements")];
        assert_same("hpcprof -o out", &input, &[2, 4]);
        assert_same("hpcprof -o out -f xml", &input, &[3]);
        assert_same("import -o out", &input, &[3]);
    }
}

#[test]
fn legion_logs_give_the_same_statistics_and_store() {
    let Some(_) = on_path("mpirun") else { return };
    let leaves_work_to_one =
        |told: String| told.lines().any(|line| line.contains("rank 0") && !line.contains("ahead of"));
    assert_same("statistics --nodes 1 --call-threshold 20 --start-trim 3000000", &[example()], &[2]);
    assert_same("statistics", &["prof_1.gz", "prof_0.gz"].map(|log| example().join(log)), &[2]);
    for input in [Some(example()), corpus("legion/circuit-4n")].into_iter().flatten() {
        let input = [input];
        assert!(!leaves_work_to_one(assert_same("statistics", &input, &[1, 2, 4])));
        assert_same("import -o out", &input, &[1]);
        assert!(!leaves_work_to_one(assert_same_tables("", &input, &[2, 4])));
    }
    for flags in ["--nodes 1", "--start-trim 3s --call-threshold 20"] {
        assert_same_tables(flags, &[example()], &[3]);
    }
    assert_same_tables("", &[example().join("prof_1.gz"), example().join("prof_0.gz")], &[2]);
}

#[test]
fn traces_give_the_same_statistics_and_store() {
    let Some(_) = on_path("mpirun") else { return };
    let scratch = tempfile::tempdir().unwrap();
    // Each file has a flow to the next, which arrives before it is sent unless the clocks are corrected.
    for rank in 0..3 {
        let (next, start) = ((rank + 1) % 3, 1000 * rank);
        let events = format!(
            r#"[{{"ph": "X", "name": "step {rank}", "pid": 1, "tid": 1, "ts": {start}, "dur": 50}},
                {{"ph": "s", "name": "halo", "id": {next}, "pid": 1, "tid": 1, "ts": {}}},
                {{"ph": "f", "name": "halo", "id": {rank}, "bp": "e", "pid": 1, "tid": 1, "ts": {}}}]"#,
            start + 10,
            start + 30
        );
        fs::write(scratch.path().join(format!("{rank}.json")), events).unwrap();
    }
    assert!(table("clocks", scratch.path()).iter().all(|clock| clock.text("method") == "messages"));
    for line in ["statistics", "import -o out"] {
        assert!(assert_same(line, &[scratch.path().to_owned()], &[2, 4]).contains("divide the reading"));
    }
}

#[test]
fn the_recording_of_an_mpi_job_gives_the_same_of_all_three() {
    let Some(_) = on_path("mpirun") else { return };
    let scratch = Scratch::new();
    let mut record = mpirun(scratch.directory.path());
    record.args(["-n", "5", PERFLOOM, "record", "-q", "-o", "out", "--", "sh", "-c"]);
    // The ranks differ in their threads and names, and meet those in different orders.
    let job = "r=$OMPI_COMM_WORLD_RANK; [ $r != 3 ] || \"$0\" steady; [ $r = 0 ] || \"$0\" names; \
               \"$1\" threads=$((r % 2 + 1)) split=0.05 nap=0.0$r";
    Outcome::of(record.arg(job).args([&*STAMPING, &*SPLIT])).ok();
    let input = [scratch.recording.clone()];
    assert!(summary(&input[0]).int("spans") > 0 && summary(&input[0]).int("samples") > 0);
    for line in ["statistics", "import -o out", "hpcprof -o out"] {
        assert!(!assert_same(line, &input, &[1, 2, 4]).contains("rank 0"));
    }
    assert_same("import -o out --nodes 1,3-4 --start-trim 1000", &input, &[3]);

    // Names that say the wrong rank, and a file that says nothing.
    let last = scratch.files().into_iter().rfind(|file| file.to_str().unwrap().contains(".r4.")).unwrap();
    fs::write(last.with_extension("9.rec").to_str().unwrap().replace(".0.9.", ".9."), "").unwrap();
    assert_same("import -o out", &input, &[3]);
    fs::rename(&last, last.to_str().unwrap().replace(".r4.", ".r0.")).unwrap();
    assert_same("import -o out", &input, &[3]);
}

#[test]
fn what_cannot_be_divided_falls_to_the_first_rank_which_says_so() {
    let Some(_) = on_path("mpirun") else { return };
    let told = assert_same("import -o out", &[project("examples/mantid")], &[2]);
    assert_eq!(told.matches("rank 0 does all the work").count(), 1, "{told}");
}

#[test]
fn a_rank_that_fails_ends_the_job_with_one_message_and_no_output() {
    let Some(_) = on_path("mpirun") else { return };
    let scratch = tempfile::tempdir().unwrap();
    let [measurements, logs, work] = ["measurements", "logs", "work"].map(|name| scratch.path().join(name));
    [&logs, &work].into_iter().for_each(|directory| fs::create_dir(directory).unwrap());
    let fails = |on_rank_2: &str, line: &str, words: &[&str]| {
        let script =
            format!("[ $OMPI_COMM_WORLD_RANK != 2 ] || {{ {on_rank_2}; }}; exec \"$0\" {line} \"$@\"");
        let outcome = Outcome::of(mpirun(&work).args(["-n", "3", "sh", "-c", &script, PERFLOOM]));
        let is_told = words.iter().all(|word| outcome.stderr.contains(word));
        assert!(outcome.code != Some(0) && is_told, "{outcome:?}");
        assert_eq!(work.read_dir().unwrap().count(), 0, "{outcome:?}");
        outcome.stderr.matches("perfloom: error").count()
    };
    assert_eq!(fails("true", "import -o out ../missing", &["missing"]), 1);

    for (from, to) in [("prof_0.gz", "a"), ("prof_1.gz", "b"), ("prof_1.gz", "c")] {
        fs::copy(example().join(from), logs.join(to)).unwrap();
    }
    assert_eq!(fails("set -- --nodes 1", "import -o out ../logs", &["rank 2: its arguments"]), 1);
    // As on a host that lacks the file system.
    assert_eq!(fails("cd ../logs; mkdir -p x; cd x", "import -o out ../logs", &["rank 2: ../logs/c"]), 1);

    // A limit of 4.5 MB leaves room for MPI's own files, but not for what follows this long trace.
    let mut thread = Thread { number: 1, ..Thread::new(&[TIME]) };
    let nodes = [0x100, 0x200].map(|address| thread.node(MAIN, 1, address, &[1.0]));
    thread.trace = (0..400_000).map(|step| (EPOCH + step, nodes[step as usize % 2])).collect();
    thread.save(&solver(&measurements, 5));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o", "dies_writing.so"]).arg(project("tests/programs/dies_writing.c"));
    Outcome::of(cc.current_dir(&scratch)).ok();
    for line in ["import -o out ../measurements", "hpcprof -o out ../measurements"] {
        assert_eq!(fails("ulimit -f 8800", line, &["rank 2: ", "cannot write"]), 1);
        // Killed, it can tell nobody.
        fails("export LD_PRELOAD=../dies_writing.so", line, &["rank 2", "signal"]);
    }
}

#[test]
fn the_same_binary_works_under_mpich() {
    let Some(mpirun) = on_path("mpirun.mpich") else { return };
    let scratch = tempfile::tempdir().unwrap();
    let (input, root) = (solver(scratch.path(), 7), scratch.path());
    let on_ranks = |flags: &str, input: &Path| {
        let mut launch = isolated(&mpirun);
        Outcome::of(
            launch.args(["-n", "3", PERFLOOM, "hpcprof"]).args(flags.split(' ')).arg(input).current_dir(root),
        )
    };
    Outcome::of(command("hpcprof -o alone", &[&input]).current_dir(root)).ok();
    assert!(on_ranks("-v -o together", &input).ok().stderr.contains("on the others"));
    assert!(files_below(&root.join("alone")) == files_below(&root.join("together")));
    let failed = on_ranks("-o none", "absent".as_ref());
    assert!(failed.code != Some(0) && failed.stderr.contains("absent"), "{}", failed.stderr);
}
