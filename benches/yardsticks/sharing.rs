//! Writing an archive and a page, against Legion Prof's archive of the same logs.

use std::path::Path;
use std::process::Command;

use crate::measure::{at_most, figure, medians, once};
use crate::perfloom;

const CASE: &str = "corpus/legion/stencil-4n-mid";

pub fn run() {
    let case = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(CASE);
    if !case.exists() {
        return println!("{CASE}: skipped, as ../shared is absent");
    }
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let into = |mut command: Command, name: &str| {
        command
            .arg("-o")
            .arg(scratch.path().join(name))
            .args((0..4).map(|rank| case.join(format!("prof_{rank}.gz"))));
        command
    };
    let [archive, page, legacy] = medians(
        3,
        ["archive", "report", "legacy"].map(|name| into(perfloom(&format!("{name} --force")), name)),
    );
    println!("{CASE}");
    figure("archive", archive.seconds, "s");
    figure("archive, peak memory", archive.peak_mib, "MiB");
    figure("report -o", page.seconds, "s");
    figure(
        "report -o, size",
        scratch.path().join("report").metadata().map_or(0.0, |file| file.len() as f64 / 1e6),
        "MB",
    );
    figure("legacy", legacy.seconds, "s");
    if Command::new("legion_prof").arg("--version").output().is_err() {
        return println!("  legion_prof is not on the PATH, so it was not timed");
    }
    let [their_archive, their_legacy] = ["archive", "legacy"].map(|name| {
        let mut reference = Command::new("legion_prof");
        reference.arg(name);
        once(&mut into(reference, &format!("their-{name}")))
    });
    figure("legion_prof archive", their_archive.seconds, "s");
    at_most("archive", archive.seconds / their_archive.seconds, "x that", 0.4);
    at_most("report -o", page.seconds / their_archive.seconds, "x that", 0.05);
    at_most("legacy", legacy.seconds / their_legacy.seconds, "x legion_prof's", 1.0 / 3.0);
}
