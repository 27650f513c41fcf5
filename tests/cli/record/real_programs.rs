//! Real programs print the same and end the same with the whole agent inside them as they do alone.

use std::fs;

use crate::programs::Scratch;
use crate::support::*;

/// Runs `prepare` once, and then `script` alone and under `record`, each in an empty directory. In both, `$P` is
/// the directory of the test programs, and `$B` that in which `prepare` ran. Returns the recording's scratch.
#[track_caller]
fn assert_unharmed(prepare: &str, script: &str, code: i32) -> Scratch {
    let built = Scratch::new();
    let run_in = |scratch: &Scratch, mut command: std::process::Command| {
        command.env("P", project("tests/programs")).env("B", built.directory.path());
        fs::create_dir(scratch.path("work")).unwrap();
        Outcome::of(command.current_dir(scratch.directory.path()))
    };
    let shell = |script: &str| {
        let mut shell = isolated("bash");
        shell.args(["-c", script]);
        shell
    };
    run_in(&built, shell(&format!("set -e; {prepare}"))).ok();
    let (script, scratch) = (format!("cd work; {script}"), Scratch::new());
    let alone = run_in(&Scratch::new(), shell(&script));
    assert!(alone.code == Some(code) && !alone.stdout.is_empty(), "{alone:?}");
    let mut record = scratch.record("-q", "bash".as_ref(), "-c");
    record.arg(&script);
    let recorded = run_in(&scratch, record);
    assert_eq!((recorded.code, recorded.stdout, recorded.stderr), (alone.code, alone.stdout, alone.stderr));
    scratch
}

/// The agent was really at work in the program that wrote this file.
#[track_caller]
fn assert_saw(scratch: &Scratch, name: &str, bytes: i64) {
    let rows = table("files", &scratch.recording);
    let row = rows.iter().find(|row| row.text("path").ends_with(name));
    assert_eq!(row.map(|row| row.int("write_bytes")), Some(bytes), "{name}");
}

#[test]
fn shells_and_their_tools() {
    let script = r#"
        for shell in bash sh; do
            $shell -c 'trap "echo trapped" USR1; kill -USR1 $$; x=$(seq 1000 | sort -r | head -n 2 | tr -d "\n"); echo $x
                exec 7> seven; echo a >&7; exec 7>&-; cat seven; (exit 3); echo $?; yes | head -n 1; ls absent'
        done
        diff <(seq 3) <(seq 4); read -r line <<< 'here string'; echo $line; ls /proc/self/fd
        mkdir -p a/b; seq 5000 > a/b/c; tar czf a.tgz a; rm -r a; tar xzf a.tgz; find a -type f -exec cksum {} +
        awk '{ sum += $1 } END { print sum }' a/b/c; (ulimit -n 8; cat a/b/c | wc -l); (ulimit -v 30000; sed -n 2p a/b/c)
        exit 5"#;
    assert_saw(&assert_unharmed("", script, 5), "a/b/c", 2 * 23_893);
}

#[test]
fn make_and_compilers() {
    if ["make", "g++", "gfortran", "clang"].iter().any(|tool| on_path(tool).is_none()) {
        return;
    }
    let script = r#"
        printf '%s\n\t%s\n' 'all: c.o cpp.o f.o clang.o' 'cksum $^ && false' \
            c.o: 'cc -O1 -c $P/job.c -o $@' cpp.o: 'g++ -c $P/file_streams.cpp -o $@' \
            f.o: 'gfortran -c $P/file_units.f90 -o $@' clang.o: 'clang -O1 -c $P/job.c -o $@' > Makefile
        g++ $P/file_streams.cpp -o linked && ./linked && cksum cpp.dat
        make -s -j 2"#;
    assert_unharmed("", script, 2);
}

#[test]
fn python_with_multiprocessing() {
    let Some(python) = python() else { return };
    assert_saw(
        &assert_unharmed("", &format!("{} $P/workers.py", python.display()), 4),
        "squares.txt",
        3 * 18,
    );
}

#[test]
fn java() {
    if on_path("javac").is_some() {
        assert_saw(
            &assert_unharmed("javac -d . $P/Workers.java", "java -cp $B Workers", 4),
            "java.txt",
            4000,
        );
    }
}

#[test]
fn node() {
    if on_path("node").is_some() {
        assert_saw(&assert_unharmed("", "node $P/workers.cjs", 4), "node.txt", 1000);
    }
}

#[test]
fn go_with_and_without_the_c_library() {
    if on_path("go").is_some() {
        let prepare = "CGO_ENABLED=0 go build -o static $P/workers.go; go build -o dynamic $P/workers_c.go";
        assert_saw(&assert_unharmed(prepare, "$B/dynamic; $B/static", 4), "from-c.txt", 4000);
    }
}

#[test]
fn static_and_sanitized_binaries() {
    let prepare = "for flag in -static -fsanitize={address,undefined,thread,leak}; do
            cc -w $flag -pthread -o ./app$flag $P/file_calls.c -ldl 2> /dev/null &
        done; wait; ls app-static app-fsanitize={address,undefined,thread,leak}";
    // Old sanitizers fail by chance where the kernel draws addresses from a wide range.
    let script =
        "for app in $B/app-*; do setarch -R $app posix streams threads; echo $?; cksum *.dat; rm *.dat; done";
    assert_saw(&assert_unharmed(prepare, script, 0), "threads.dat", 4 * 160_000);
}

#[test]
fn a_program_that_is_hard_on_profilers() {
    let Some(source) = corpus("../faults/record/hard.c") else { return };
    let prepare = format!(
        "cc -w -O1 {} -o hard -lpthread -ldl
         for name in a b; do echo \"void work_$name(double s) {{}}\" | cc -shared -fPIC -x c - -o lib$name.so; done",
        source.display()
    );
    // What it prints on stderr is its CPU time, and its signal masks are those of a moment inside `system`.
    let script = "cp $B/lib?.so .; run() { for mode; do $B/hard $mode 2> /dev/null; echo $?; done; }
        run 'threads 100' 'churn 100' 'procs 50' 'vfork 10' 'chain 10' 'dl 50' 'rec 5000' sig 'alt 65536' > one &
        run 'tiny 4096' 'co 16384' close block eintr dfl mainexit state > other; wait; cat one other | grep -v ^Sig";
    assert_unharmed(&prepare, script, 0);
}

#[test]
fn one_flag_keeps_all_of_the_agent_out() {
    let script = "echo ${LD_PRELOAD+1}${NVTX_INJECTION64_PATH+2}${KOKKOS_TOOLS_LIBS+3}${ASAN_OPTIONS+4} \
                  $(grep -c -m 1 libperfloom /proc/self/maps)";
    for (flags, expected) in [("-q", "1234 1\n"), ("-q --no-agent", "0\n"), ("-q --set PRELOAD=off", "0\n")] {
        let scratch = Scratch::new();
        assert_eq!(Outcome::of(scratch.record(flags, "sh".as_ref(), "-c").arg(script)).ok().stdout, expected);
    }
}
