//! OpenMP under `record`, held to the programs' own clocks and counts.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::programs::{Running, Scratch, signal};
use crate::support::*;

/// A compiler with a runtime.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Toolchain {
    Gcc,
    Clang,
    /// LLVM's runtime has GCC's functions too, and conda puts it in the place of GCC's.
    GccOnLlvm,
}

fn printed_by(compiler: &str, question: &str) -> PathBuf {
    Outcome::of(isolated(compiler).arg(question)).ok().stdout.trim().into()
}

/// The directory of LLVM's runtime, in which it also goes by the name of GCC's.
fn llvm_libraries() -> Option<PathBuf> {
    on_path("clang")?;
    let resources = printed_by("clang", "-print-resource-dir");
    tool(resources.join("include/omp-tools.h"))?;
    Some(resources.join("../.."))
}

fn toolchains() -> Vec<Toolchain> {
    let of_llvm = llvm_libraries().map(|_| [Toolchain::Clang, Toolchain::GccOnLlvm]);
    [Toolchain::Gcc].into_iter().chain(of_llvm.into_iter().flatten()).collect()
}

/// A directory in which programs are built and recorded.
struct Bench(Scratch);

impl Bench {
    /// It holds `openmp.c` as the program `job`.
    fn with_job(toolchain: Toolchain) -> Self {
        let bench = Self(Scratch::new());
        bench.build_with(toolchain, "openmp.c", "job", "");
        bench
    }

    fn build(&self, compiler: &str, source: &str, output: &str, flags: &str) {
        let mut compile = isolated(compiler);
        compile.args(["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-Wl,-rpath,$ORIGIN", "-o", output]);
        compile.arg(project("tests/programs").join(source)).args(flags.split_whitespace());
        Outcome::of(compile.current_dir(self.0.directory.path())).ok();
    }

    fn build_with(&self, toolchain: Toolchain, source: &str, output: &str, flags: &str) {
        let (compiler, runtime) = match toolchain {
            Toolchain::Gcc => ("gcc", String::new()),
            Toolchain::Clang => ("clang", String::new()),
            Toolchain::GccOnLlvm => {
                ("gcc", format!("-L{0} -Wl,-rpath,{0}", llvm_libraries().unwrap().display()))
            }
        };
        self.build(compiler, source, output, &format!("-fopenmp {runtime} {flags}"));
    }

    /// Threads that sleep while they wait leave the cores to other tests.
    fn command(&self, arguments: &str) -> Command {
        let mut record = self.0.record("-q --force", &self.0.path("job"), arguments);
        record.env("OMP_WAIT_POLICY", "passive");
        record
    }

    #[track_caller]
    fn record(&self, arguments: &str) -> String {
        let outcome = Outcome::of(&mut self.command(arguments)).ok();
        assert_eq!(outcome.stderr, "");
        outcome.stdout
    }

    fn table(&self, name: &str) -> Vec<Row> {
        table(name, &self.0.recording)
    }

    /// The only row of a table that has `text` in `column`.
    #[track_caller]
    fn row(&self, name: &str, column: &str, text: &str) -> Row {
        let all = self.table(name);
        let rows = Vec::from_iter(all.iter().filter(|row| row.text(column) == text));
        assert_eq!(rows.len(), 1, "wanted one {text} in {all:#?}");
        rows[0].clone()
    }

    #[track_caller]
    fn region(&self, function: &str) -> Row {
        self.row("regions", "function", function)
    }

    fn total(&self, name: &str, column: &str) -> i64 {
        self.table(name).iter().map(|row| row.int(column)).sum()
    }
}

fn numbers(printed: &str) -> HashMap<&str, f64> {
    let pairs = printed.lines().filter_map(|line| line.split_once(' '));
    pairs.map(|(name, number)| (name, number.parse().unwrap())).collect()
}

/// The clocks may differ by a millisecond.
#[track_caller]
fn assert_seconds(row: &Row, column: &str, least: f64, most: f64) {
    let seconds = row.float(column) / 1e9;
    assert!(least - 1e-3 <= seconds && seconds <= most + 1e-3, "wanted {column} in {least}..{most}: {row:?}");
}

#[test]
fn times_and_waits_lie_within_the_programs_own_timers() {
    for toolchain in toolchains() {
        let bench = Bench::with_job(toolchain);
        let printed = bench.record("waits");
        let own = numbers(&printed);

        // The threads take turns to keep each other waiting for 0.3 s.
        let uneven = bench.region("uneven");
        assert_eq!((uneven.int("rank"), uneven.int("count"), uneven.float("threads")), (0, 3, 2.0));
        assert!(uneven.text("file").ends_with("openmp.c"), "{uneven:?}");
        assert!((uneven.float("line") - own["uneven_line"]).abs() <= 1.0, "{toolchain:?}: {uneven:?}");
        assert_seconds(&uneven, "total_ns", 0.9, own["uneven_total"]);
        assert_seconds(&uneven, "work_ns", own["uneven_work"], own["uneven_work"] + 0.3);
        assert_seconds(&uneven, "wait_ns", 0.45, 2.0 * own["uneven_total"] - own["uneven_work"]);
        assert_eq!(uneven.int("lock_ns"), 0);

        let waits = bench.table("region-waits");
        for kind in ["barrier", "critical", "lock"] {
            let is_wanted =
                |row: &&Row| row.text("kind") == kind && row.text("region_function") == "contended";
            let longest = waits.iter().find(is_wanted).unwrap_or_else(|| panic!("no {kind} in {waits:#?}"));
            assert_eq!((longest.text("function"), longest.int("count")), ("contended", 2), "{waits:#?}");
            assert_seconds(longest, "wait_ns", own[kind] - 0.15, own[kind]);
        }
        assert_seconds(&bench.region("contended"), "lock_ns", 0.3, own["critical"] + own["lock"]);

        // Eight tasks of 0.1 s are work, though they run inside barriers.
        assert_seconds(&bench.region("tasks"), "work_ns", 0.8, f64::MAX);
        assert!(bench.0.report().contains("OpenMP: 3 parallel regions"), "{}", bench.0.report());
    }
}

#[test]
fn every_construct_gives_its_result() {
    for toolchain in toolchains() {
        let printed = Bench::with_job(toolchain).record("constructs");
        let wide = if toolchain == Toolchain::Clang { 0 } else { 4950 };
        let sums = "loops 4950\ntask_reduction 4950\ntaskloop 4950\n";
        assert_eq!(
            printed,
            format!("{sums}copied 288\nordered 100\nwide {wide}\ndeep 41\n"),
            "{toolchain:?}"
        );
    }
}

#[test]
fn counts_are_exact_and_the_file_does_not_grow_with_them() {
    for toolchain in toolchains() {
        let bench = Bench::with_job(toolchain);
        bench.record("many 200");
        let counts = ["nested", "inner", "alone"].map(|function| bench.region(function).int("count"));
        assert_eq!(counts, [200, 400, 20_000], "{toolchain:?}");
        assert_eq!(bench.row("region-waits", "kind", "critical").int("count"), 20_000);

        // GCC's runtime has started 400 threads. A page for each would take 1.6 MB.
        let bytes: u64 = bench.0.files().iter().map(|file| file.metadata().unwrap().len()).sum();
        assert!(bytes < 800_000, "{toolchain:?}: {bytes} bytes");
    }
}

#[test]
fn regions_of_an_old_gcc_are_counted() {
    let bench = Bench::with_job(Toolchain::Gcc);
    assert_eq!(bench.record("old-style"), "numbers 15\n");
    let region = bench.region("old_body");
    assert_eq!((region.int("count"), region.float("threads")), (5, 2.0));
}

#[test]
fn a_forks_child_keeps_totals_of_its_own() {
    for toolchain in toolchains() {
        let bench = Bench::with_job(toolchain);
        bench.record("forks");
        assert_eq!(bench.region("alone").int("count"), 3 + 4 + 5, "{toolchain:?}");
    }
}

#[test]
fn a_killed_job_keeps_its_totals_and_the_wait_that_it_was_in() {
    for toolchain in toolchains() {
        let bench = Bench::with_job(toolchain);
        let mut running = Running::start(&mut bench.command("stuck"));
        signal(running.ready(), libc::SIGKILL);
        running.finish();
        assert_eq!(bench.region("alone").int("count"), 7);
        assert_seconds(&bench.region("stuck"), "total_ns", 0.15, 600.0);
        assert_seconds(&bench.row("region-waits", "kind", "barrier"), "wait_ns", 0.1, 600.0);
    }
}

#[test]
fn a_workers_stacks_hang_below_the_call_that_opened_the_region() {
    for toolchain in toolchains() {
        let bench = Bench::with_job(toolchain);
        bench.record("callers");
        let contexts = bench.table("contexts");
        let by_id: HashMap<&str, &Row> = contexts.iter().map(|row| (row.text("context"), row)).collect();
        let seconds = |metric: &str, callee: &str, caller: &str| -> f64 {
            let is_below = |row: &&Row| {
                let mut lineage =
                    std::iter::successors(Some(*row), |row| by_id.get(row.text("parent")).copied());
                lineage.any(|above| above.text("name") == caller)
            };
            let rows =
                contexts.iter().filter(|row| row.text("metric") == metric && row.text("name") == callee);
            rows.filter(is_below).map(|row| row.float("inclusive")).sum()
        };
        // Only the worker computes and sleeps, for 0.3 s each below one caller and for 0.6 s below the other.
        for (caller, expected) in [("first_caller", 0.3), ("second_caller", 0.6)] {
            let (computed, slept) =
                (seconds("CPUTIME (sec)", "burn", caller), seconds("BLOCKTIME (sec)", "usleep", caller));
            assert!((computed - expected).abs() < 0.14, "{toolchain:?}: {computed} s below {caller}");
            assert!(slept > expected / 2.0, "{toolchain:?}: {slept} s asleep below {caller}");
        }
        let of_main = |row: &&Row| (row.text("metric"), row.text("name")) == ("ALLOCATED (B)", "main");
        let allocated: f64 = contexts.iter().filter(of_main).map(|row| row.float("inclusive")).sum();
        assert!(allocated >= f64::from(2 * (4 << 20)), "{toolchain:?}: {allocated} bytes below main");
    }
}

#[test]
fn fortran_is_measured_too() {
    let Some(_) = on_path("gfortran") else { return };
    let bench = Bench(Scratch::new());
    bench.build("gfortran", "openmp.f90", "job", "-fopenmp");
    assert_eq!(bench.record(""), "total 20200\n");
    let regions = bench.table("regions");
    assert_eq!((regions.len(), regions[0].int("count"), regions[0].int("line")), (1, 4, 16), "{regions:?}");
    assert_eq!(bench.row("region-waits", "kind", "lock").int("count"), 400);
}

/// Copies GCC's runtime under another name of the same length, as the tools that make Python's wheels do.
fn copy_runtime(runtime: &Path, directory: &Path, name: &str) {
    let mut bytes = fs::read(runtime).unwrap();
    let own_name = b"libgomp.so.1\0";
    let start = bytes.windows(own_name.len()).position(|window| window == own_name).unwrap();
    bytes[start..start + own_name.len() - 1].copy_from_slice(name.as_bytes());
    fs::write(directory.join(name), bytes).unwrap();
}

#[test]
fn each_library_keeps_the_runtime_that_it_would_have_had() {
    let bench = Bench(Scratch::new());
    bench.build("gcc", "openmp_host.c", "job", "-ldl");
    let runtime = printed_by("gcc", "-print-file-name=libgomp.so.1");
    for (plugin, flags) in [("a", ""), ("b", ""), ("c", "-DAT_LOAD")] {
        let own_runtime = format!("libgomp-{plugin}.so");
        copy_runtime(&runtime, bench.0.directory.path(), &own_runtime);
        let flags = format!("-shared -fPIC -Wl,--as-needed {own_runtime} {flags}");
        bench.build_with(Toolchain::Gcc, "openmp_plugin.c", &format!("{plugin}.so"), &flags);
    }
    let mut cases = vec![
        ("now:./a.so now:./b.so call:0 call:1 call:0", 3),
        ("lazy:./a.so lazy:./b.so call:1 call:0", 2),
        // The first is bound to its own runtime by then, and the second will be bound to the global one.
        ("now:./a.so lazy:./b.so global:libgomp.so.1 call:0 call:1", 2),
        ("now:./a.so lazy:./c.so call:0", 2),
        ("now:./libgomp-a.so now:./libgomp-b.so now:./a.so call:2 close:2 now:./b.so call:3", 2),
    ];
    if llvm_libraries().is_some() {
        bench.build_with(Toolchain::GccOnLlvm, "openmp_plugin.c", "llvm.so", "-shared -fPIC");
        cases.push(("now:./a.so now:./llvm.so call:1 call:0 call:1", 3));
    }
    for (steps, regions) in cases {
        assert_eq!(bench.record(steps), "3\n".repeat(steps.matches("call:").count()), "{steps}");
        assert_eq!(bench.total("regions", "count"), regions, "{steps}");
        assert!(bench.table("regions").iter().all(|region| region.float("threads") == 2.0), "{steps}");
    }

    // Kokkos loads the agent so if it is not preloaded, after a runtime and before that is first called.
    let steps = "lazy:./a.so global:KOKKOS_TOOLS_LIBS call:0";
    assert_eq!(Outcome::of(bench.command(steps).env("PERFLOOM_USE_SAMPLING", "off")).ok().stdout, "3\n");

    assert_eq!(bench.record("probe"), "ran\n");
    assert!(bench.table("regions").is_empty() && !bench.0.report().contains("OpenMP"));
}

#[test]
fn the_users_own_tool_keeps_its_runtime() {
    let Some(_) = llvm_libraries() else { return };
    let bench = Bench::with_job(Toolchain::Clang);
    bench.build("clang", "openmp_tool.c", "libtool.so", "-shared -fPIC");
    let check = |record: &mut Command| {
        // One nested region opens two more.
        assert_eq!(Outcome::of(record).ok().stdout.lines().count(), 3 + 100);
        assert!(bench.table("regions").is_empty());
    };
    check(bench.command("many 1").env("OMP_TOOL_LIBRARIES", bench.0.path("libtool.so")));
    assert_eq!(health(&bench.0.recording)["other_openmp_tool"], 1);
    check(bench.command("many 1").env("LD_PRELOAD", bench.0.path("libtool.so")));
    bench.build_with(Toolchain::Clang, "openmp.c", "job", "-L. -Wl,--no-as-needed -ltool");
    check(&mut bench.command("many 1"));
}

#[test]
fn a_store_has_the_same_regions_and_a_delay_leaves_earlier_ones_out() {
    let bench = Bench::with_job(Toolchain::Gcc);
    bench.record("many 2");
    let store = bench.0.path("store");
    run("import -o", &[&store, &bench.0.recording]).ok();
    for name in ["regions", "region-waits"] {
        assert_eq!(table(name, &store), bench.table(name));
    }
    Outcome::of(bench.command("many 2").env("PERFLOOM_TRACE_DELAY", "600")).ok();
    assert!(bench.table("regions").is_empty());
}
