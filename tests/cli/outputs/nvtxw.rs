use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::{ODD_FILE, ODD_NAME, json_table, nanoseconds, odd_recording, reference_trace};
use crate::programs::Scratch;
use crate::support::{Outcome, Row, command, example, project, read, rows, summary, tool};

/// The directory of the mock of each generation, under that generation's usual name.
fn backends() -> Vec<PathBuf> {
    static BUILT: [OnceLock<PathBuf>; 2] = [OnceLock::new(), OnceLock::new()];
    let generations = [("old", "libNvtxwBackend.so"), ("new", "libnvtxw3.so")];
    let built = generations.into_iter().zip(&BUILT).filter_map(|((generation, library), built)| {
        let headers = tool(project("target/tools/nvtxw").join(generation))?;
        let build = || {
            let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("nvtxw").join(generation);
            fs::create_dir_all(&directory).unwrap();
            let mut cc = Command::new("cc");
            cc.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-isystem"]).arg(headers);
            Outcome::of(
                cc.arg(project("tests/programs/nvtxw_backend.c")).arg("-o").arg(directory.join(library)),
            )
            .ok();
            directory
        };
        Some(built.get_or_init(build).clone())
    });
    built.collect()
}

fn nvtxw(scratch: &Scratch, flags: &str, backend: &Path, input: &Path) -> Command {
    let mut command = command(&format!("nvtxw {flags} --backend"), &[&backend, &input]);
    command.current_dir(scratch.directory.path());
    command
}

fn report(scratch: &Scratch, name: &str) -> Vec<Row> {
    rows(&read(&scratch.path(name)), b',')
}

#[test]
fn both_generations_get_legion_profs_segments_on_the_wall_clock() {
    let epoch = summary(&example()).int("epoch_ns");
    let of_event = |event: &serde_json::Value| {
        let start = epoch + nanoseconds(&event["ts"]);
        (format!("{} {}", event["pid"], event["tid"]), start, start + nanoseconds(&event["dur"]))
    };
    let mut expected: Vec<_> = reference_trace().iter().map(of_event).collect();
    expected.sort();
    let mut others = json_table("spans", &example());
    others.retain(|span| {
        ["instance", "copy", "fill", "partition"].iter().any(|&category| span["category"] == category)
    });

    for backend in backends() {
        let scratch = Scratch::new();
        let outcome =
            Outcome::of(&mut nvtxw(&scratch, "--no-align --output run.nsys-rep", &backend, &example())).ok();
        assert_eq!(
            (outcome.stdout.as_str(), outcome.stderr.lines().last()),
            ("run.nsys-rep\n", Some("finalized"))
        );
        let ranges = report(&scratch, "run.nsys-rep");
        let on_processor = |range: &Row| match range.text("stream").split(' ').collect::<Vec<_>>()[..] {
            ["Legion", "Node", node, "CPU" | "Utility" | "IO", index] => {
                Some((format!("{node} {index}"), range.int("start"), range.int("end")))
            }
            _ => None,
        };
        let mut found: Vec<_> = ranges.iter().filter_map(on_processor).collect();
        found.sort();
        assert!(found == expected);
        // A channel between the nodes is there once.
        assert_eq!(ranges.len(), expected.len() + others.len());
        assert!(ranges.iter().all(|range| range.text("color").starts_with("ff")));
        let top_level = ranges.iter().filter(|range| range.text("title") == "top_level [cpu] <6>");
        let looks: BTreeSet<_> = top_level.map(|range| (range.text("domain"), range.text("color"))).collect();
        assert_eq!(Vec::from_iter(looks.iter().map(|look| look.0)), ["Legion/n0/cpu/c0"; 3]);
    }
}

#[test]
fn a_taken_name_is_numbered_unless_forced_and_a_merge_keeps_its_input() {
    for backend in backends() {
        let scratch = odd_recording();
        let write = |flags: &str| nvtxw(&scratch, flags, &backend, &scratch.recording);
        let written = |flags: &str| Outcome::of(&mut write(flags)).ok().stdout;
        assert_eq!(
            [written("--output a.b"), written("--output a.b.nsys-rep")],
            ["a.b.nsys-rep\n", "a.b.1.nsys-rep\n"]
        );
        let alone = report(&scratch, "a.b.nsys-rep");
        assert_eq!(alone.iter().filter(|range| range.text("title") == ODD_NAME).count(), 3);

        let odd = format!("{ODD_FILE}.nsys-rep");
        fs::rename(scratch.path("a.b.1.nsys-rep"), scratch.path(&odd)).unwrap();
        assert_eq!(
            Outcome::of(write("-f --output a.b").args(["--merge", &odd])).ok().stdout,
            "a.b.nsys-rep\n"
        );
        assert_eq!(report(&scratch, "a.b.nsys-rep"), [&alone[..], &alone].concat());

        fs::write(scratch.path("a|b"), "").unwrap();
        for (merge, words) in
            [("a.b.nsys-rep", "another name"), ("absent", "cannot read"), ("a|b", "no path with a |")]
        {
            Outcome::of(&mut write(&format!("-f --output a.b --merge {merge}")))
                .fails_with(1, &[merge, words]);
        }
    }
}

#[test]
fn a_failing_back_end_changes_nothing() {
    for backend in backends() {
        let scratch = Scratch::new();
        fs::write(scratch.path("run.nsys-rep"), "mine").unwrap();
        for failing in ["SessionBegin", "EventWrite", "SessionEnd", "report"] {
            let outcome = Outcome::of(
                nvtxw(&scratch, "-f --output run", &backend, &example()).env("MOCK_FAIL", failing),
            );
            assert_eq!(outcome.code, Some(1));
            assert!(outcome.stderr.lines().last().unwrap().contains(failing), "{outcome:?}");
            assert_eq!(read(&scratch.path("run.nsys-rep")), "mine");
            assert_eq!(scratch.directory.path().read_dir().unwrap().count(), 1);
        }
    }
}

#[test]
fn the_back_end_is_found_as_a_file_by_its_variable_or_on_the_search_path() {
    let (scratch, stamps) = (Scratch::new(), project("examples/sprof/SProf.txt"));
    let bare = || command("nvtxw --output", &[&scratch.path("run"), &stamps]);
    for backend in backends() {
        let library = backend.read_dir().unwrap().next().unwrap().unwrap();
        Outcome::of(bare().arg("--backend").arg(library.file_name()).current_dir(&backend)).ok();
        Outcome::of(bare().env("NVTXW3_LIBRARY", library.path())).ok();
        Outcome::of(bare().env("LD_LIBRARY_PATH", &backend)).ok();
    }
    Outcome::of(bare().arg("--backend").arg(scratch.directory.path()))
        .fails_with(1, &["libNvtxwBackend.so", "--backend"]);
    Outcome::of(bare().args(["--backend", "libm.so.6"])).fails_with(1, &["exports neither"]);
}
