//! The job behaves as it does without us.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::programs::{Scratch, build};
use crate::sampling::{CPU, Functions};
use crate::support::*;

#[test]
fn the_timers_signal_and_its_stack_cannot_be_seen_and_sampling_goes_on() {
    let program = build("cc", "tests/programs/signal_habits.c", &["-g".into()]);
    // With a signal stack that could not hold our handler, only what comes after it is sampled.
    for (habit, seconds) in [
        ("block", 0.3),
        ("handler", 0.3),
        ("coroutine", 0.3),
        ("small-signal-stack", 0.3),
        ("tiny-signal-stack", 0.2),
    ] {
        let (scratch, alone) = (Scratch::new(), Outcome::of(isolated(&program).arg(habit)));
        let recorded = Outcome::of(scratch.record("-q", &program, habit).env("PERFLOOM_SAMPLER", "timer"));
        assert_eq!(
            (alone.code, recorded.code, &recorded.stdout),
            (Some(7), Some(7), &alone.stdout),
            "{habit}"
        );
        let sampled = Functions::of("", &scratch.recording).inclusive(CPU, "burn");
        // On a crowded core the ticks miss a thread for stretches, and nothing makes up for the last.
        assert!(sampled > 0.5 * seconds, "{habit}: {sampled}");
    }
}

#[test]
fn a_new_kokkos_is_not_warned_not_made_to_fence_and_keeps_a_wrappers_own_tool() {
    let program = build("cc", "tests/programs/new_kokkos.c", &["-ldl".into()]);
    let scratch = Scratch::new();
    assert_eq!(Outcome::of(&mut scratch.record("-q", &program, "")).ok().stdout, "fences: 0\n");
    assert_eq!(table("spans", &scratch.recording)[0].text("name"), "fill");

    let wrapper = scratch.path("wrapper");
    for (variable, expected) in
        [("KOKKOS_TOOLS_LIBS", "no tool\n"), ("KOKKOS_PROFILE_LIBRARY", "deprecated\nno tool\n")]
    {
        fs::write(scratch.path("tools.sh"), format!("export {variable}=/absent.so\n")).unwrap();
        fs::write(&wrapper, "#!/bin/sh\n. ./tools.sh\nexec \"$@\"\n").unwrap();
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
        assert_eq!(
            Outcome::of(scratch.record("-q -f", "sh".as_ref(), "./wrapper").arg(&program)).ok().stdout,
            expected
        );
    }
}
