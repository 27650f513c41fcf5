//! What the agent promises to its probes, and where it loads.

use std::path::Path;

use super::count;
use crate::programs::{SDK, Scratch, build, sdk_flags};
use crate::sampling::{CPU, Functions};
use crate::support::*;

#[test]
fn an_allocator_may_stamp_every_call_while_it_holds_its_lock() {
    let program = build("cc", "tests/programs/malloc_hook.c", &sdk_flags());
    let (scratch, alone) = (Scratch::new(), Scratch::new());
    let mut standalone = isolated(&program);
    standalone.env("PERFLOOM_STAMP_DIR", "out").current_dir(alone.directory.path());
    assert_eq!(Outcome::of(&mut standalone).ok().stdout, "0 1\n");
    assert_eq!(count(&alone.recording, "ours"), 15_000);
    for sampler in ["auto", "timer"] {
        let outcome = Outcome::of(scratch.record("-q -f", &program, "").env("PERFLOOM_SAMPLER", sampler));
        assert_eq!((outcome.ok().stdout.as_str(), count(&scratch.recording, "ours")), ("0 1\n", 15_000));
    }
}

#[test]
fn events_carry_arguments_a_time_of_their_own_and_a_call_stack() {
    let Some(program) = tool(Path::new(PERFLOOM).with_file_name("examples/details")) else { return };
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("-q", &program, "")).ok();
    let spans = table("spans", &scratch.recording);
    let duration = |span: &Row| span.int("end_ns") - span.int("start_ns");
    assert_eq!(
        [&spans[0], &spans[1]].map(|span| (span.text("name"), duration(span))),
        [("call", 3_000_000), ("inner", 1000)]
    );
    assert_eq!(spans[1].int("depth"), 1);

    let attributes = table("attributes", &scratch.recording);
    let values = |key| {
        attributes
            .iter()
            .filter(|row| row.text("key") == key)
            .map(|row| row.text("value"))
            .collect::<Vec<_>>()
    };
    assert_eq!([values("peer"), values("file"), values("received")], [["-3"], ["mesh.h5"], ["4096"]]);
    let callers: Vec<_> =
        values("Call stack").into_iter().filter(|frame| frame.starts_with("details::")).collect();
    assert!(
        callers[0].starts_with("details::exchange (details.rs:") && callers[1].starts_with("details::main"),
        "{callers:?}"
    );

    let mark = &table("marks", &scratch.recording)[0];
    assert_eq!((mark.text("meta"), mark.int("time_ns")), ("residual=0.25", spans[0].int("start_ns")));
}

#[test]
fn both_libraries_work_with_glibc_2_17() {
    let Some(root) = tool(project("target/tools/old-glibc/x86_64-conda-linux-gnu/sysroot")) else { return };
    let scratch = Scratch::new();
    let (root, libraries) = (root.display(), root.join("lib64"));
    let compile = |source: &str, name: &str| {
        let mut compile = isolated("cc");
        compile.args([
            "-O1",
            "-std=gnu11",
            "-pthread",
            &format!("--sysroot={root}"),
            &format!("-B{root}/usr/lib64"),
        ]);
        compile.arg(format!(
            "-Wl,--dynamic-linker,{root}/lib64/ld-2.17.so,--disable-new-dtags,-rpath,{}",
            libraries.display()
        ));
        Outcome::of(compile.arg("-o").arg(scratch.path(name)).arg(project(source)).args(sdk_flags())).ok();
        scratch.path(name)
    };
    let (stamping, split) =
        (compile("tests/programs/stamping.c", "stamping"), compile("tests/programs/split.c", "split"));
    let loaded = Outcome::of(isolated(&stamping).env("LD_TRACE_LOADED_OBJECTS", "1")).ok().stdout;
    assert!(loaded.contains(&format!("{root}/lib64/libc.so.6")) && !loaded.contains("libgcc"), "{loaded}");

    assert_eq!(Outcome::of(&mut scratch.record("-q", &stamping, "forks")).ok().stderr, "");
    assert_eq!(count(&scratch.recording, "work"), 202_000);
    let timed =
        Outcome::of(scratch.record("-q -f", &split, "threads=2 split=0.2").env("PERFLOOM_SAMPLER", "timer"));
    assert_eq!(timed.ok().stderr, "");
    assert!(Functions::of("", &scratch.recording).inclusive(CPU, "worker") > 0.2);
}

#[test]
fn a_program_that_links_the_stamp_library_keeps_the_c_librarys_functions() {
    let Some(nm) = on_path("nm") else { return };
    let library = SDK.join("lib/libperfloom_stamp.so");
    let defined =
        Outcome::of(isolated(nm).args(["-D", "--defined-only", "--format=just-symbols"]).arg(library))
            .ok()
            .stdout;
    let is_ours = |name: &&str| {
        ["perfloom_", "kokkosp_", "InitializeInjectionNvtx"].iter().any(|start| name.starts_with(start))
    };
    assert!(defined.lines().count() > 30 && defined.lines().all(|name| is_ours(&name)), "{defined}");
}
