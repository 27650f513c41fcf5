//! The manual: its examples run, the commands in its text parse, and its links lead somewhere.
//!
//! Each page runs from top to bottom in a directory of its own, among stand-ins for the reader's files.
//!
//! | A block of | Is |
//! |---|---|
//! | `sh` | A command on each line, which must exit 0. A server must answer, and is then ended. |
//! | `console` | `$ COMMAND` and what it prints, where a line of `...` stands for any lines |
//! | `python` | Run by `python/tests/test_manual.py`, which has the package |
//! | `text` | Output that changes from run to run, and is not checked |
//! | Anything else | A file, named by a comment on its first line, that a later command must use |

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;
use regex::Regex;

use crate::hpctoolkit::writer::solver;
use crate::programs::{Scratch, build};
use crate::support::{Outcome, PERFLOOM, command, example, isolated, on_path, project, read, tool};
use crate::viewer::Served;

/// The starts of commands that are not run. Those of perfloom are still parsed.
const NOT_RUN: &[&str] = &[
    // These take minutes and the network. `scripts/check-install` and `scripts/test-python` install.
    "cargo install ",
    "pip install ",
    // These are the project's own checks, of which this test is one.
    "scripts/",
    "(cd viewer ",
    "cargo bench",
    // It needs a cluster.
    "module load ",
    // They need a cluster too. `record/from_outside.rs` and `record/slurm.rs` run the like.
    "perfloom record -- mpirun ",
    "perfloom record -o run3 -- srun ",
    // It needs Nsight Systems. `outputs/nvtxw.rs` runs it with a mock.
    "perfloom nvtxw ",
    "nsys ",
    // It needs the package. `python/tests/test_manual.py` runs it.
    "perfloom record -- python job.py",
];

/// Launchers are left off, so their command runs as one process: there is no Slurm here, and
/// `ranks/` and `record/output.rs` test real ranks.
const LAUNCHER: &str = r"^(srun|mpirun) .*?\bperfloom ";

/// The built program stands in for this, which would build it again.
const CARGO_RUN: &str = "cargo run --release -- ";

/// What the examples of Mantid record: a job that writes a timing log.
const REDUCE: &str = r#"import time
start = time.time_ns()
time.sleep(1)
with open("algotimeregister.out", "w") as log:
    print(f"START_POINT: {start} MAX_THREAD: 1", file=log)
    print("ThreadID=1, AlgorithmName=Rebin, StartTime=0, EndTime=1000000000", file=log)
"#;

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

struct Block {
    language: String,
    text: String,
}

pub struct Page {
    path: PathBuf,
    /// All that is outside the blocks.
    prose: String,
    blocks: Vec<Block>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let (text, fenced) = (read(path), pattern(r"(?ms)^```(\w*)\n(.*?)^```$"));
        let block = |found: regex::Captures| Block { language: found[1].into(), text: found[2].into() };
        let prose = fenced.replace_all(&text, "").into_owned();
        assert!(!prose.contains("```"), "{}: a block is indented or not closed", path.display());
        Self { path: path.to_owned(), prose, blocks: fenced.captures_iter(&text).map(block).collect() }
    }

    /// Lets each command of a `console` block print anything.
    pub fn forget_samples(&mut self) {
        for block in self.blocks.iter_mut().filter(|block| block.language == "console") {
            let commands = block.text.lines().filter(|line| line.starts_with("$ "));
            block.text = commands.map(|line| format!("{line}\n...\n")).collect();
        }
    }

    /// The anchors that GitHub gives its headings.
    fn anchors(&self) -> Vec<String> {
        let (heading, dropped) = (pattern(r"(?m)^#+ (.*)$"), pattern(r"[^\w \-]"));
        let anchor =
            |found: regex::Captures| dropped.replace_all(&found[1], "").replace(' ', "-").to_lowercase();
        heading.captures_iter(&self.prose).map(anchor).collect()
    }
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The README and the pages of `docs/` below `root`.
pub fn pages_in(root: &Path) -> Vec<Page> {
    let mut paths = entries(&root.join("docs"));
    paths.retain(|path| path.extension() == Some("md".as_ref()));
    paths.push(root.join("README.md"));
    paths.iter().map(|path| Page::read(path)).collect()
}

fn pages() -> Vec<Page> {
    let mut pages = pages_in(&project(""));
    pages.extend(
        ["ARCHITECTURE.md", "CHANGELOG.md", "examples/README.md"].map(|name| Page::read(&project(name))),
    );
    pages
}

pub fn copy(from: &Path, to: &Path) {
    Outcome::of(Command::new("cp").arg("-R").args([from, to])).ok();
}

/// The files that the manual takes its reader to have.
pub fn stand_ins() -> Scratch {
    let files = Scratch::new();
    let here = files.directory.path();
    fs::rename(crate::readers::samples::nsight(here), here.join("run.sqlite")).unwrap();
    for file in [entries(&example()), entries(&project("examples/mantid"))].concat() {
        copy(&file, here);
    }
    copy(&project("examples/sprof/SProf.txt"), here);
    copy(&project("examples"), here);
    copy(&build("cc", "examples/heat.c", &["-g".into()]), &files.path("app"));
    for (line, input) in [("record -q -o run1 --", files.path("app")), ("import -o run.loom", example())] {
        Outcome::of(command(line, &[&input]).current_dir(here)).ok();
    }
    // Runs that are the same pass a gate on any machine.
    for run in ["before", "after", "a1", "a2", "a3", "b1", "b2", "b3"] {
        copy(&example(), &files.path(run));
    }
    for threads in [1, 2, 4] {
        fs::write(files.path(&format!("run-{threads}")), crate::scaling::trace_text(threads)).unwrap();
    }
    let measurements = solver(&files.path("hpctoolkit-app-measurements"), 2);
    copy(&entries(&measurements.join("structs"))[0], &files.path("app.hpcstruct"));
    fs::create_dir(files.path("src")).unwrap();
    copy(&project("examples/traces/gpu-step.json"), &files.path("rank0.pt.trace.json"));
    copy(&project("tests/data/traces/made-rocprofv3-style.db"), &files.path("9100_results.db"));
    fs::write(files.path("reduce.py"), REDUCE).unwrap();
    fs::write(files.path("site.cfg"), "use_nvtx = off\n").unwrap();
    files
}

/// The parser takes the words in order, so it reaches `--help` only if those before it are right.
fn parse(line: &str) -> Result<(), String> {
    let mut words = shlex::split(line).ok_or("a quote is not closed")?;
    words.truncate(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let outcome = Outcome::of(isolated(PERFLOOM).args(&words[1..]).arg("--help"));
    if outcome.code == Some(0) && outcome.stdout.contains("Usage:") { Ok(()) } else { Err(outcome.stderr) }
}

fn shows(sample: &str, printed: &str) -> bool {
    let line = |line: &str| if line == "..." { "(?:.*\n)*".into() } else { regex::escape(line) + " *\n" };
    pattern(&format!("^{}$", String::from_iter(sample.lines().map(line)))).is_match(printed)
}

fn has_tools(block: &Block) -> bool {
    let uses = |words: &str| pattern(&format!(r"(?m)^[^#\n]*\b({words}) ")).is_match(&block.text);
    let installed = |name: &str| tool(project("target/tools/python/bin").join(name)).is_some();
    (!uses("sql|duckdb") || installed("duckdb"))
        && (!uses("python") || installed("python"))
        && (!uses(r"c\+\+") || on_path("c++").is_some())
        && (!uses("mpicc") || on_path("mpicc").is_some())
        && (!uses("perf record") || on_path("perf").is_some())
        && (!uses("pkg-config") || on_path("pkg-config").is_some())
}

/// Someone who follows one page.
struct Reader(Scratch);

impl Reader {
    fn of(page: &Page, stand_ins: &Scratch) -> Self {
        let scratch = Scratch::new();
        ["bin", "home", "scratch", "work"]
            .iter()
            .for_each(|name| fs::create_dir(scratch.path(name)).unwrap());
        std::os::unix::fs::symlink(PERFLOOM, scratch.path("bin/perfloom")).unwrap();
        for file in entries(stand_ins.directory.path()) {
            let as_output = format!("-o {}", file.file_name().unwrap().display());
            let as_output = pattern(&(regex::escape(&as_output) + r"\s"));
            if !page.blocks.iter().any(|block| as_output.is_match(&block.text)) {
                copy(&file, &scratch.path("work"));
            }
        }
        Self(scratch)
    }

    fn shell(&self, line: &str) -> Command {
        let (own, tools) = (self.0.path("bin"), project("target/tools/python/bin"));
        let path = format!("{}:{}:{}", own.display(), tools.display(), std::env::var("PATH").unwrap());
        let mut shell = isolated("bash");
        shell.args(["-euo", "pipefail", "-c", line]).current_dir(self.0.path("work")).env("PATH", path);
        shell.env("HOME", self.0.path("home")).env("SCRATCH", self.0.path("scratch"));
        shell
    }

    /// Returns what the command printed.
    fn enter(&self, line: &str) -> Result<String, String> {
        let line = pattern(LAUNCHER).replace(line, "perfloom ").replace(CARGO_RUN, "perfloom ");
        if NOT_RUN.iter().any(|start| line.starts_with(start)) {
            let is_ours = line.starts_with("perfloom ");
            return if is_ours { parse(&line) } else { Ok(()) }.map(|()| String::new());
        }
        if pattern("^perfloom (view|serve|attach) ").is_match(&line) {
            let server = Served::start(&mut self.shell(&format!("exec {line}")));
            let status = server.ask("GET", "", "").status;
            return if status == 200 { Ok(server.url.clone()) } else { Err(format!("it answers {status}")) };
        }
        let Outcome { code, stdout, stderr, .. } = Outcome::of(&mut self.shell(&line));
        if code == Some(0) { Ok(stdout) } else { Err(format!("exit status {code:?}\n{stderr}")) }
    }

    fn follow(&self, block: &Block, later: &[Block]) -> Result<(), String> {
        let enter = |line: &str| self.enter(line).map_err(|cause| format!("{line}\n{cause}"));
        match block.language.as_str() {
            "python" | "text" => Ok(()),
            "sh" | "console" if !has_tools(block) => Ok(()),
            "sh" => block.text.lines().try_for_each(|line| enter(line).map(drop)),
            "console" => format!("\n{}", block.text).split("\n$ ").skip(1).try_for_each(|example| {
                let (line, sample) = example.split_once('\n').unwrap_or((example, ""));
                let printed = enter(line)?;
                if shows(sample, &printed) { Ok(()) } else { Err(format!("{line}\nprints\n{printed}")) }
            }),
            _ => {
                let name = pattern(r"^(?:#|--|//|/\*) (\w[\w.-]*\.\w+)").captures(&block.text);
                let name = name.filter(|name| later.iter().any(|block| block.text.contains(&name[1])));
                let name = name.ok_or_else(|| format!("no command uses this block:\n{}", block.text))?;
                fs::write(self.0.path("work").join(&name[1]), &block.text).map_err(|cause| cause.to_string())
            }
        }
    }
}

/// Fails with all that `check` finds, on all pages.
#[track_caller]
fn check_pages(pages: &[Page], check: impl Fn(&Page) -> Vec<String> + Sync) {
    let of_page = |page: &Page| {
        Vec::from_iter(check(page).iter().map(|fault| format!("{}: {fault}", page.path.display())))
    };
    let faults: Vec<String> = pages.par_iter().flat_map(of_page).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
}

pub fn check_examples(pages: &[Page], stand_ins: &Scratch) {
    check_pages(pages, |page| {
        let reader = Reader::of(page, stand_ins);
        let blocks = page.blocks.iter().enumerate();
        blocks.filter_map(|(at, block)| reader.follow(block, &page.blocks[at + 1..]).err()).collect()
    });
}

pub fn check_quoted_commands(pages: &[Page]) {
    check_pages(pages, |page| {
        let quoted = page.prose.split('`').skip(1).step_by(2).filter(|code| code.starts_with("perfloom "));
        quoted.filter_map(|line| parse(line).err().map(|cause| format!("{line}\n{cause}"))).collect()
    });
}

#[test]
fn the_examples_run() {
    check_examples(&pages(), &stand_ins());
}

#[test]
fn the_commands_in_the_text_parse() {
    check_quoted_commands(&pages());
}

#[test]
fn the_links_lead_somewhere() {
    check_pages(&pages(), |page| {
        let is_broken = |link: &String| {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            !(path.exists() && (anchor.is_empty() || Page::read(&path).anchors().contains(&anchor.into())))
        };
        let relative = pattern(r"\]\(([^):]*)\)");
        relative.captures_iter(&page.prose).map(|link| link[1].to_owned()).filter(is_broken).collect()
    });
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read(&project("README.md"));
    for path in entries(&project("docs")) {
        let link = format!("](docs/{})", path.file_name().unwrap().display());
        assert!(readme.contains(&link), "{link}");
    }
}

#[test]
fn a_wrong_example_is_caught() {
    let page = Page { path: PathBuf::new(), prose: String::new(), blocks: Vec::new() };
    let reader = Reader::of(&page, &Scratch::new());
    let passes = |language: &str, text: &str| {
        reader.follow(&Block { language: language.into(), text: text.into() }, &[]).is_ok()
    };
    assert!(passes("console", "$ seq 4\n1\n...\n4\n$ echo a\na\n"));
    for (language, text) in [
        ("sh", "perfloom report absent | cat\ntrue\n"),
        ("sh", "srun -n 2 perfloom report absent\n"),
        ("sh", "perfloom nvtxw run1 --no-such-flag\n"),
        ("console", "$ seq 4\n1\n4\n"),
        ("c", "/* unused.c */\n"),
    ] {
        assert!(!passes(language, text), "{text}");
    }
}
