//! Help, completions, manual pages, and links with the names of the tools that perfloom replaces.

use std::process::Command;

use crate::programs::{JOB, Running, Scratch};
use crate::support::{Outcome, PERFLOOM, example, isolated, read, run};

fn commands() -> Vec<String> {
    let help = run("--help", &[]).ok().stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let names: Vec<String> = names.filter(|&name| name != "help").map(str::to_owned).collect();
    assert!(names.len() > 15);
    names
}

#[test]
fn every_command_has_an_example_and_a_page() {
    let scratch = Scratch::new();
    run("man -o", &[&scratch.path("man1")]).ok();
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

    let mut job = Running::start(Command::new(&*JOB).args(["ready", "burn=400"]));
    Outcome::of(link("mantidprofiler").args([&job.ready().to_string(), "--outfile", "page.html"])).ok();
    assert!(read(&scratch.path("page.html")).contains("<html"));
}
