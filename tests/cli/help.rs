//! Help, completions, manual pages, and links with the names of the tools that perfloom replaces.

use std::process::Command;

use crate::programs::{JOB, Running, Scratch};
use crate::support::{Outcome, PERFLOOM, example, isolated, project, read, run, tool};

/// The commands that `--help` lists, in its order.
fn commands() -> Vec<String> {
    let help = run("--help", &[]).ok().stdout;
    let listed = help.lines().take_while(|line| *line != "Options:");
    let entries = listed.filter(|line| line.starts_with("  ") && !line.starts_with("   "));
    entries.filter_map(|line| Some(line.split_whitespace().next()?.to_owned())).collect()
}

fn headings(line: &str) -> Vec<String> {
    let help = run(line, &[]).ok().stdout;
    help.lines()
        .filter(|line| !line.starts_with(' '))
        .filter_map(|line| Some(line.strip_suffix(':')?.to_owned()))
        .collect()
}

#[test]
fn everyday_commands_and_flags_come_first() {
    let commands = commands();
    assert_eq!(commands[..3], ["record", "report", "view"]);
    assert_eq!(commands[commands.len() - 2..], ["hpcprof", "mantid"]);
    let help = run("--help", &[]).ok().stdout;
    assert_eq!([run("help", &[]).ok().stdout, run("", &[]).stderr], [help.clone(), help]);
    assert_eq!(headings("--help")[..2], ["Record a job and read the result", "Compare runs and predict"]);

    let shared = ["Part of the run", "Reading", "Names and sources", "For other tools' logs"];
    assert_eq!(headings("view -h")[..3], ["Arguments", "Options", "Server"]);
    assert_eq!(headings("view -h")[3..7], shared);
    assert_eq!(headings("diff -h")[2..4], ["The gate", "Output"]);
}

#[test]
fn the_examples_of_the_everyday_commands_work_on_a_plain_recording() {
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("-q", &JOB, "burn=300")).ok();
    std::fs::rename(&scratch.recording, scratch.path("run1")).unwrap();
    let duckdb = tool(project("target/tools/python/bin/duckdb"));
    let commands =
        ["report", "stacks", "table", "export", "import"].into_iter().chain(duckdb.as_ref().map(|_| "sql"));
    for name in commands {
        let help = run(&format!("{name} --help"), &[]).ok().stdout;
        let examples =
            help.split_once("Example").unwrap().1.replace("\n  perfloom ", "\0").replace('\n', " ");
        let examples = Vec::from_iter(examples.split('\0').filter(|example| example.contains("run1")));
        assert!(!examples.is_empty(), "{name}");
        for example in examples {
            let mut command = isolated(PERFLOOM);
            command.args(shlex::split(example).unwrap()).current_dir(scratch.directory.path());
            command.envs(duckdb.iter().map(|duckdb| ("PATH", duckdb.parent().unwrap())));
            command.args(if name == "sql" { &["--format", "csv"][..] } else { &[] });
            let printed = Outcome::of(&mut command).ok().stdout;
            assert!(name != "sql" || printed.lines().count() > 1, "{printed}");
        }
    }
}

#[test]
fn every_command_has_an_example_and_a_page() {
    let scratch = Scratch::new();
    run("man -o", &[&scratch.path("man1")]).ok();
    // There is a page for the program too.
    assert_eq!(commands().len() + 1, scratch.path("man1").read_dir().unwrap().count());
    for command in commands() {
        let help = run(&format!("{command} --help"), &[]).ok().stdout;
        assert!(
            help.split_once("Example").is_some_and(|(_, rest)| rest.contains(&format!("perfloom {command}"))),
            "{command}"
        );
        let page = read(&scratch.path(&format!("man1/perfloom-{command}.1")));
        assert!(
            page.contains(".SH OPTIONS") && page == run(&format!("man {command}"), &[]).ok().stdout,
            "{command}"
        );
    }
    run("man nothing", &[]).fails_with(2, &["nothing"]);
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = run("completions bash", &[]).ok().stdout;
    let scratch = Scratch::new();
    std::fs::write(scratch.path("script"), script).unwrap();
    let complete = |words: &str| {
        let ask = format!(
            r#"source "$0"; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _perfloom perfloom "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        Outcome::of(Command::new("bash").args(["-c", &ask]).arg(scratch.path("script"))).ok().stdout
    };
    assert_eq!(
        [complete("perfloom stat"), complete("perfloom report --start-")],
        ["statistics\n", "--start-trim\n"]
    );
}

#[test]
fn links_act_as_the_tools_that_they_are_named_for() {
    let scratch = Scratch::new();
    let link = |name: &str| {
        std::os::unix::fs::symlink(PERFLOOM, scratch.path(name)).unwrap();
        let mut command = isolated(scratch.path(name));
        command.current_dir(scratch.directory.path());
        command
    };
    let statistics = Outcome::of(link("legion_prof").arg("statistics").arg(example())).ok().stdout;
    assert_eq!(statistics, run("statistics", &[&example()]).ok().stdout);

    let mut job = Running::start(Command::new(&*JOB).args(["ready", "burn=100", "listen"]));
    let mut watcher =
        Running::start(link("mantidprofiler").args([&job.ready().to_string(), "--outfile", "page.html"]));
    watcher.line();
    job.proceed();
    watcher.finish().ok();
    assert!(read(&scratch.path("page.html")).contains("<html"));
}
