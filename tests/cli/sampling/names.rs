//! Where the names of sampled code come from.

use super::*;

use crate::programs::{Running, signal};

/// A copy of the program in `scratch`, after `script` has run there.
fn changed_copy(scratch: &Scratch, script: &str) -> PathBuf {
    let script = format!("cp {} app && {script}", SPLIT.display());
    Outcome::of(isolated("sh").args(["-c", &script]).current_dir(scratch.directory.path())).ok();
    scratch.path("app")
}

fn has_names(flags: &str, recording: &Path) -> bool {
    Functions::of(flags, recording).inclusive(CPU, "churn") > 0.0
}

#[test]
fn a_recording_that_was_cut_short_takes_names_from_the_same_build_only() {
    let scratch = Scratch::new();
    let program = changed_copy(&scratch, "mkdir moved=here");
    let running = Running::start(&mut scratch.record("-q", &program, "split=100"));
    wait_for(|| scratch.files().len() > 1 && has_names("", &scratch.recording));
    signal(-running.1, libc::SIGKILL);
    running.finish();
    assert!(has_names("", &scratch.recording));

    std::fs::rename(&program, scratch.path("moved=here/app")).unwrap();
    let without = run("table functions", &[&scratch.recording]).ok();
    assert!(!without.stdout.contains("churn") && without.stderr.contains("cannot find"), "{without:?}");
    let directory = scratch.directory.path().display();
    assert!(has_names(&format!("-R {directory}={directory}/moved=here"), &scratch.recording));
    assert!(has_names(&format!("-I {directory}/+"), &scratch.recording));

    Outcome::of(
        isolated("cc")
            .args(["-O1", "-g", "-pthread", "-o"])
            .args([&program, &project("tests/programs/split.c")]),
    )
    .ok();
    assert!(!has_names("", &scratch.recording));
    assert_eq!(health(&scratch.recording)["different_binary"], 1);
}

#[test]
fn a_binary_that_is_deleted_while_it_runs_keeps_its_names() {
    for sampler in samplers() {
        let scratch = Scratch::new();
        let program = changed_copy(&scratch, "true");
        let mut running = Running::start(
            scratch.record("-q", &program, "ready split=0.2 nap=0.7").env("PERFLOOM_SAMPLER", sampler),
        );
        running.ready();
        std::fs::remove_file(program).unwrap();
        running.proceed();
        running.finish().ok();
        assert!(has_names("", &scratch.recording));
    }
}

#[test]
fn a_separate_debug_file_is_used_only_if_it_is_of_the_same_build() {
    let split = "objcopy --only-keep-debug --compress-debug-sections app app.debug && strip app && objcopy --add-gnu-debuglink=app.debug app";
    let swap = format!("cc -O1 -g -pthread -o app.debug {}", project("tests/programs/split.c").display());
    for (script, is_named) in [
        (format!("{split} && mkdir .debug && mv app.debug .debug"), true),
        (format!("{split} && {swap}"), false),
    ] {
        let scratch = Scratch::new();
        Outcome::of(&mut scratch.record("-q", &changed_copy(&scratch, &script), "split=0.2")).ok();
        assert_eq!(has_names("", &scratch.recording), is_named, "{script}");
    }
}

#[test]
fn dwarf_that_cannot_be_read_is_counted_and_symbols_stay() {
    let padded = |zeros: &str| {
        format!(
            "objcopy --dump-section .debug_line=lines app && truncate -s +{zeros} lines && \
             objcopy --update-section .debug_line=lines app && objcopy --compress-debug-sections=zlib app"
        )
    };
    let garbled =
        |section: &str| format!("yes | head -c 999 > junk && objcopy --update-section {section}=junk app");
    for (script, has_lines) in [
        (padded("1M"), true),
        (padded("256M"), false),
        (garbled(".debug_line"), false),
        (garbled(".debug_info"), false),
        (garbled(".debug_abbrev"), false),
    ] {
        let scratch = Scratch::new();
        Outcome::of(&mut scratch.record("-q", &changed_copy(&scratch, &script), "split=0.2")).ok();
        assert!(Functions::of("", &scratch.recording).inclusive(CPU, "heavy") > 0.0, "{script}");
        let lines = table("lines", &scratch.recording);
        assert_eq!(lines.iter().any(|row| row.text("file").ends_with("split.c")), has_lines, "{script}");
        assert_eq!(health(&scratch.recording).contains_key("unreadable_dwarf"), !has_lines, "{script}");
    }
}

#[test]
fn dwarf_that_cannot_be_read_is_counted_when_names_are_found_later() {
    let scratch = Scratch::new();
    let program = changed_copy(&scratch, "echo junk > junk && objcopy --update-section .debug_info=junk app");
    let running = Running::start(&mut scratch.record("-q", &program, "split=100"));
    wait_for(|| {
        scratch.files().len() > 1 && Functions::of("", &scratch.recording).inclusive(CPU, "heavy") > 0.0
    });
    signal(-running.1, libc::SIGKILL);
    running.finish();
    assert_eq!(health(&scratch.recording)["unreadable_dwarf"], 1);

    // A store that was made while the binary was away has only addresses.
    let (away, store) = (scratch.path("away"), scratch.path("store"));
    std::fs::rename(&program, &away).unwrap();
    run(&format!("import -o {}", store.display()), &[&scratch.recording]).ok();
    assert!(!health(&store).contains_key("unreadable_dwarf"));
    let named = run(&format!("table health -R {}={}", program.display(), away.display()), &[&store]).ok();
    assert!(named.stdout.contains("unreadable_dwarf"), "{named:?}");
}

#[test]
fn packed_symbols_that_cannot_be_read_are_counted() {
    let sound = project("tests/data/limits/4-mib-of-zeros.xz");
    for (copy, is_counted) in [("cat", false), ("head -c 100", true)] {
        let scratch = Scratch::new();
        let script =
            format!("{copy} {} > xz && objcopy --add-section .gnu_debugdata=xz app", sound.display());
        Outcome::of(&mut scratch.record("-q", &changed_copy(&scratch, &script), "split=0.2")).ok();
        assert!(has_names("", &scratch.recording));
        assert_eq!(health(&scratch.recording).contains_key("unreadable_dwarf"), is_counted, "{script}");
    }
}

#[test]
fn stripped_functions_stay_apart_by_their_ranges() {
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("-q", &changed_copy(&scratch, "strip app"), "split=1")).ok();
    let symbols = Outcome::of(isolated("nm").arg(&*SPLIT)).ok().stdout;
    let stripped = |name: &str| {
        let line = symbols.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap();
        format!("<unknown procedure> 0x{} [app]", line[..16].trim_start_matches('0'))
    };
    let functions = Functions::of("", &scratch.recording);
    assert_near(functions.inclusive(CPU, &stripped("heavy")) / functions.total(CPU), 0.75, 0.15);
    assert_near(functions.inclusive(CPU, &stripped("light")) / functions.total(CPU), 0.25, 0.15);
    // The user may still have the same build with its names.
    assert!(has_names(
        &format!("-R {}={}", scratch.path("app").display(), SPLIT.display()),
        &scratch.recording
    ));
}

#[test]
fn fortran_names_read_as_in_the_source() {
    let Some(compiler) = on_path("gfortran") else { return };
    let modules = format!("-J{}", env!("CARGO_TARGET_TMPDIR"));
    let program =
        build(compiler.to_str().unwrap(), "tests/programs/heat.f90", &["-g", &modules].map(Into::into));
    let stacks = crate::hpctoolkit::folded("", &record("auto", "", &program, "").recording);
    assert!(stacks.iter().any(|stack| stack.contains("main;plate;advance;heat::relax ")), "{stacks:?}");
}
