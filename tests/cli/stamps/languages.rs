use std::path::{Path, PathBuf};
use std::process::Command;

use super::paths;
use crate::programs::{SDK, Scratch, build, sdk_flags};
use crate::support::*;

/// Every `steps` example does the same.
#[track_caller]
fn assert_steps(program: &Path) {
    let scratch = Scratch::new();
    assert_eq!(Outcome::of(&mut scratch.record("", program, "")).ok().stdout, "1.4142\n");
    assert_eq!(
        paths(&scratch.recording),
        ["span:solve", "span:solve/step", "span:solve/step", "span:solve/step"]
    );
    let marks = table("marks", &scratch.recording);
    assert_eq!(
        marks.iter().map(|mark| mark.text("meta")).collect::<Vec<_>>(),
        ["step=0", "step=1", "step=2"]
    );
    let counters = table("counters", &scratch.recording);
    assert_eq!(counters.iter().find(|row| row.text("name") == "estimate").unwrap().float("value"), 1.5);
}

#[test]
fn rust() {
    tool(Path::new(PERFLOOM).with_file_name("examples/steps")).inspect(|program| assert_steps(program));
}

#[test]
fn c_with_pkg_config() {
    let Some(pkg_config) = on_path("pkg-config") else { return };
    let flags = Outcome::of(
        Command::new(pkg_config)
            .args(["--cflags", "--libs", "perfloom"])
            .env("PKG_CONFIG_PATH", SDK.join("lib/pkgconfig")),
    );
    let flags: Vec<_> =
        flags.ok().stdout.split_whitespace().chain(["-std=c99", "-pedantic"]).map(Into::into).collect();
    assert_steps(&build("cc", "examples/stamps/steps.c", &flags));
}

#[test]
fn c_cpp_and_fortran_with_cmake() {
    let (Some(cmake), Some(_)) = (on_path("cmake"), on_path("gfortran")) else { return };
    let scratch = Scratch::new();
    let mut configure = Command::new(&cmake);
    configure
        .arg("-S")
        .arg(project("examples/stamps"))
        .arg("-B")
        .arg(scratch.path("build"))
        .env("CMAKE_PREFIX_PATH", &*SDK);
    Outcome::of(
        configure
            .env("FFLAGS", "-std=f2008 -Wall -Werror")
            .env("CXXFLAGS", "-std=c++11 -Wall -Wextra -Werror"),
    )
    .ok();
    Outcome::of(Command::new(cmake).arg("--build").arg(scratch.path("build"))).ok();
    ["c", "cpp", "fortran"]
        .iter()
        .for_each(|language| assert_steps(&scratch.path(&format!("build/steps_{language}"))));
}

#[test]
fn the_header_declares_exactly_what_the_library_exports() {
    let Some(nm) = on_path("nm") else { return };
    let names = |text: &str, then: char| {
        let found = text
            .match_indices("perfloom_")
            .filter_map(|(at, _)| text[at..].split_once(then))
            .map(|(name, _)| name.to_owned());
        found
            .filter(|name| name.chars().all(|c| c.is_ascii_lowercase() || c == '_'))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let exported = Outcome::of(
        Command::new(nm).args(["-D", "--defined-only"]).arg(SDK.join("lib/libperfloom_stamp.so")),
    )
    .ok()
    .stdout;
    let mut declared = names(&read(&SDK.join("include/perfloom.h")), '(');
    declared.remove("perfloom_name");
    assert_eq!(names(&exported, '\n'), declared);
}

#[test]
fn sprofs_interface_has_none_of_upstreams_bugs() {
    let scratch = Scratch::new();
    let program = build("c++", "tests/programs/sprof_api.cpp", &sdk_flags());
    let outcome = Outcome::of(isolated(program).env("TZ", "UTC").current_dir(scratch.directory.path())).ok();
    assert_eq!(
        outcome.stderr.lines().map(|line| line.contains("missing/out.txt")).collect::<Vec<_>>(),
        [true, true]
    );
}

#[test]
fn opticks_style_stamps_reach_both_the_file_and_the_recording() {
    let scratch = Scratch::new();
    let program = build("c++", "examples/stamps/events.cpp", &sdk_flags());
    Outcome::of(scratch.record("", &program, "").env("SProf__WRITE", "1")).ok();
    run("export --format sprof", &[&scratch.recording, &"-o", &scratch.path("exported")]).ok();
    for input in [scratch.recording.clone(), scratch.path("SProf.txt"), scratch.path("exported")] {
        assert!((summary(&input).float("leak_bytes_per_event") / (1 << 20) as f64 - 1.0).abs() < 0.02);
        let (ranges, events) = (table("ranges", &input), table("events", &input));
        assert_eq!(
            (ranges[0].text("label"), ranges[0].int("count"), events[39].int("hits")),
            ("QSim__simulate", 40, 39)
        );
    }
    // What upstream's readers accept: after the first colon and before any '#', three numbers, the first of 16 digits.
    for line in read(&scratch.path("SProf.txt")).lines().chain(read(&scratch.path("exported")).lines()) {
        let numbers: Vec<&str> =
            line.split_once(':').unwrap().1.split('#').next().unwrap().trim().split(',').collect();
        assert!(
            numbers.len() == 3
                && numbers[0].len() == 16
                && numbers.iter().all(|number| number.parse::<u64>().is_ok()),
            "{line}"
        );
    }
}

fn nvtx_headers(python: &Path) -> PathBuf {
    let script = "import importlib.metadata as m; print(next(f for f in m.files('nvidia-nvtx') if f.match('nvtx3/nvToolsExt.h')).locate())";
    Path::new(Outcome::of(Command::new(python).args(["-c", script])).ok().stdout.trim())
        .ancestors()
        .nth(2)
        .unwrap()
        .to_owned()
}

#[test]
fn real_nvtx_from_c_and_python() {
    let Some(python) = python() else { return };
    let program = build(
        "cc",
        "examples/stamps/nvtx.c",
        &["-isystem".into(), nvtx_headers(&python).into(), "-ldl".into()],
    );
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("", &program, "")).ok();
    let round = ["nvtx:physics:solve/step", "nvtx:solve/step/fl\u{fc}x"];
    assert_eq!(
        paths(&scratch.recording),
        [&["nvtx:solve"][..], &round, &round, &round, &["nvtx:transfer"]].concat()
    );
    let marks = table("marks", &scratch.recording);
    assert_eq!(
        marks.iter().map(|mark| (mark.text("name"), mark.text("meta"))).collect::<Vec<_>>(),
        [("step", "payload=0.5"), ("converged", "")]
    );
    assert!(health_but_for_samples(&scratch.recording).is_empty());

    Outcome::of(&mut scratch.record("--force --set USE_NVTX=off", &program, "")).ok();
    assert!(paths(&scratch.recording).is_empty());

    let script = "import nvtx\nwith nvtx.annotate('epoch'), nvtx.annotate('batch', domain='train'): pass";
    Outcome::of(scratch.record("--force", &python, "-c").arg(script)).ok();
    assert_eq!(paths(&scratch.recording), ["nvtx:epoch", "nvtx:train:epoch/batch"]);
}

#[test]
fn real_kokkos() {
    let Some(header) = tool("/usr/include/trilinos/Kokkos_Core.hpp".into()) else { return };
    let flags = [
        "-isystem".into(),
        header.with_file_name("").into(),
        "-std=c++17".into(),
        "-ltrilinos_kokkoscore".into(),
    ];
    let program = build("c++", "examples/stamps/kokkos.cpp", &flags);
    let scratch = Scratch::new();
    assert_eq!(Outcome::of(&mut scratch.record("", &program, "")).ok().stdout, "499500\n");
    let found = paths(&scratch.recording);
    for path in [
        "kokkos-region:solve",
        "kokkos-for:solve/fill",
        "kokkos-copy:solve/deep_copy x (Host) to y (Host)",
        "kokkos-scan:solve/prefix",
        "kokkos-reduce:solve/sum",
    ] {
        assert!(found.iter().any(|found| found == path), "{found:?}");
    }
    Outcome::of(&mut scratch.record("--force --set USE_KOKKOSP=off", &program, "")).ok();
    assert!(paths(&scratch.recording).is_empty());
}
