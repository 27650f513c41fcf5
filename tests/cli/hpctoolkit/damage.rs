//! Files that are cut, changed or out of place.

use std::fs;

use super::writer::*;
use super::*;
use crate::mutations::{exercise, for_mutations};

fn total(input: &Path) -> f64 {
    table("threads", input).iter().map(|row| row.float("total")).sum()
}

#[test]
fn a_cut_or_foreign_file_costs_only_itself_and_is_named() {
    let scratch = tempfile::tempdir().unwrap();
    let input = solver(&scratch.path().join("m"), 3);
    let cut = input.join("app-000002-000-000000a1-7-0.hpcrun");
    let bytes = fs::read(&cut).unwrap();
    fs::write(&cut, &bytes[..bytes.len() / 2]).unwrap();
    fs::write(input.join("photo.hpcrun"), b"\x89PNG").unwrap();
    fs::write(input.join("empty.hpcrun"), b"").unwrap();
    fs::write(input.join("app.log"), "a log of hpcrun's").unwrap();
    let trace = input.join("app-000001-000-000000a1-7-0.hpctrace");
    fs::write(&trace, &fs::read(&trace).unwrap()[..32 + 12 + 5]).unwrap();

    assert_eq!((total(&input), summary(&input).int("samples")), (4.0 + 5.0, 3));
    let sources: Vec<String> =
        table("health", &input).iter().map(|row| row.text("source").to_owned()).collect();
    let named = [cut, input.join("empty.hpcrun"), input.join("photo.hpcrun"), trace]
        .map(|path| path.display().to_string());
    assert_eq!(sources, named);
    let said = run("hpcprof -o", &[&scratch.path().join("db"), &input]).ok().stderr;
    assert!(named.iter().all(|name| said.contains(name)), "{said}");
    assert_eq!(total(&scratch.path().join("db")), 9.0);

    run("report", &[&input.join("photo.hpcrun")]).fails_with(1, &["photo.hpcrun", "no profile of hpcrun's"]);
    run("report", &[&named[3]]).fails_with(1, &["no profile by itself", "directory"]);
    run("report", &[&input, &input.join("structs/_opt_app.hpcstruct")]).fails_with(1, &["-S"]);
}

#[test]
fn threads_without_samples_are_said_to_have_none() {
    let scratch = tempfile::tempdir().unwrap();
    let input = Thread::new(&[TIME]).save(&scratch.path().join("m"));
    let said = [
        run("report", &[&input]).ok().stdout,
        run("hpcprof -o", &[&scratch.path().join("db"), &input]).ok().stderr,
    ];
    assert!(said.iter().all(|said| said.contains("no samples") && said.contains("hpcrun -e")), "{said:?}");
    assert!(table("threads", &scratch.path().join("db")).is_empty());
}

#[test]
fn a_binary_that_is_not_the_measured_one_gives_no_names() {
    for case in cases(&["v4-nest-recursion"]) {
        let flag =
            format!("-R /home/demo/hpctk/prog/nest={}", case.join("../v4-shapes/program/shapes").display());
        let said = run(&format!("table functions {flag} --format csv"), &[&case.join("measurements")]).ok();
        assert!(
            !said.stdout.contains(",nest,") && said.stderr.contains("not the build that was measured"),
            "{said:?}"
        );
    }
}

/// Changes each of `names` in turn, in a copy of `directory`.
fn survives_changes(directory: &Path, is_chosen: impl Fn(&str) -> bool) {
    let scratch = tempfile::tempdir().unwrap();
    let copy = scratch.path().join("copy");
    Outcome::of(isolated("cp").args(["-r", "--no-preserve=mode"]).args([directory, &copy])).ok();
    let files = Outcome::of(isolated("find").arg(&copy).args(["-type", "f"])).ok().stdout;
    let chosen: Vec<&str> = files.lines().filter(|file| is_chosen(file)).collect();
    assert!(!chosen.is_empty() && exercise(&copy).is_some());
    for file in chosen {
        let original = fs::read(file).unwrap();
        for_mutations(&original, |bytes| {
            fs::write(file, bytes).unwrap();
            if let Some(profile) = exercise(&copy) {
                write_everything(profile);
            }
        });
        fs::write(file, original).unwrap();
    }
}

fn write_everything(profile: perfloom_model::Profile) {
    use perfloom_formats::hpctoolkit::{Statistics, WriteOptions, write};
    let metrics = perfloom_analysis::calls::metrics(&profile);
    perfloom_formats::pprof::write(&profile, &metrics, &mut Vec::new()).unwrap();
    let paths = perfloom_formats::CallPaths::of(vec![profile], &Default::default(), &Default::default());
    for xml in [false, true] {
        let statistics = Statistics { sum: true, normal: true, extrema: true, threads: true };
        let options =
            WriteOptions { xml, statistics, thread_values: true, traces: true, ..WriteOptions::default() };
        write(&paths, &options, tempfile::tempdir().unwrap().path()).unwrap();
    }
}

#[test]
fn changed_files_cause_no_panic() {
    let scratch = tempfile::tempdir().unwrap();
    let input = solver(&scratch.path().join("m"), 1);
    for directory in [
        &input,
        &hpcprof("", &input, scratch.path()),
        &hpcprof("-f xml -M stats,thread", &input, scratch.path()),
    ] {
        survives_changes(directory, |file| !file.ends_with(".yaml") && !file.ends_with("cct.db"));
    }
}

#[test]
fn changed_files_of_the_corpus_cause_no_panic() {
    for case in cases(&["v2-nest", "rice-recursion"]) {
        let measurements = case.join("measurements");
        let scratch = tempfile::tempdir().unwrap();
        // The large structure files of the GPU's libraries would only take time.
        let script = format!(
            "cp -r --no-preserve=mode {}/. . && rm -f structs/lib* structs/test*",
            measurements.display()
        );
        Outcome::of(isolated("sh").args(["-c", &script]).current_dir(scratch.path())).ok();
        survives_changes(scratch.path(), |file| {
            file.contains("-000-") && file.ends_with(".hpcrun") || file.contains("gpubin")
        });
    }
}
