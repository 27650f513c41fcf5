//! Files that are cut, changed or out of place.

use std::fs;

use super::writer::*;
use super::*;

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

    run("report", &[&input.join("photo.hpcrun")])
        .fails_with(1, &["photo.hpcrun", "not a profile that hpcrun wrote"]);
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
