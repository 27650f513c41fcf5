//! Running the program and finding test inputs.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const PERFLOOM: &str = env!("CARGO_BIN_EXE_perfloom");

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn example() -> PathBuf {
    project("examples/legion-stencil-2n")
}

/// Written past the test harness's capture, so that a skip is always seen.
pub fn announce_skip(what: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {what}\n").as_bytes()).unwrap();
}

/// A path in the corpus, which lies beside the project because it holds third-party files. Only the absence
/// of all of `../shared` skips a test, so that a wrong path cannot.
#[track_caller]
pub fn corpus(path: &str) -> Option<PathBuf> {
    if !project("../shared").exists() {
        announce_skip("../shared is absent");
        return None;
    }
    let path = project("../shared/corpus").join(path);
    assert!(path.exists(), "../shared is there, but {} is not", path.display());
    Some(path)
}

/// An outside tool that `scripts/test` installs. In CI it must be there.
pub fn tool(path: PathBuf) -> Option<PathBuf> {
    if !path.exists() {
        assert!(std::env::var("CI").is_err(), "{} is missing", path.display());
        announce_skip(&format!("{} is missing; scripts/test installs it", path.display()));
    }
    path.exists().then_some(path)
}

/// A program on the PATH that `scripts/test` installs.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let mut places = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|directory| directory.join(name))
        .collect::<Vec<_>>();
    places.retain(|path| path.exists());
    tool(places.into_iter().next().unwrap_or_else(|| Path::new("/usr/bin").join(name)))
}

/// Whether this machine lets us run `probe`, which takes rights that not every user has. In CI it must.
pub fn is_allowed(probe: &mut Command, what: &str) -> bool {
    let is_allowed = probe.output().is_ok_and(|output| output.status.success());
    if !is_allowed {
        assert!(std::env::var("CI").is_err(), "this machine does not allow {what}");
        announce_skip(&format!("this machine does not allow {what}"));
    }
    is_allowed
}

/// Waits for `condition`, and fails after a time that only a hang would reach.
#[track_caller]
pub fn wait_for(mut condition: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !condition() {
        assert!(started.elapsed().as_secs() < 60, "waited for a minute");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

pub fn python() -> Option<PathBuf> {
    tool(project("target/tools/python/bin/python"))
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        Self::from(command.output().unwrap())
    }

    pub fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            signal: output.status.signal(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// Checks for a failure with one line that holds each of `words`, and no result.
    #[track_caller]
    pub fn fails_with(self, code: i32, words: &[&str]) {
        assert_eq!(
            (self.code, self.stdout.as_str(), self.stderr.lines().count()),
            (Some(code), "", 1),
            "{self:?}"
        );
        words.iter().for_each(|word| assert!(self.stderr.contains(word), "no {word:?} in {}", self.stderr));
    }
}

/// A command that sees none of the settings, config files or launcher of whoever runs the tests.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("HOME", env!("CARGO_TARGET_TMPDIR"));
    // An Open MPI that ends removes the directory of all sessions, in which another may be about to make its own.
    let sessions = format!("{}/open-mpi-{}", env!("CARGO_TARGET_TMPDIR"), nix::unistd::gettid());
    command.env("OMPI_MCA_orte_tmpdir_base", sessions);
    command
}

/// The program with the words of `line`, then `paths`.
pub fn command(line: &str, paths: &[&dyn AsRef<OsStr>]) -> Command {
    let mut command = isolated(PERFLOOM);
    command.args(line.split_whitespace()).args(paths.iter().map(|path| path.as_ref()));
    command
}

pub fn run(line: &str, paths: &[&dyn AsRef<OsStr>]) -> Outcome {
    Outcome::of(&mut command(line, paths))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row(HashMap<String, String>);

impl Row {
    pub fn has(&self, column: &str) -> bool {
        self.0.contains_key(column)
    }

    pub fn text(&self, column: &str) -> &str {
        self.0.get(column).unwrap_or_else(|| panic!("no {column} in {self:?}"))
    }

    #[track_caller]
    pub fn int(&self, column: &str) -> i64 {
        self.text(column).parse().unwrap()
    }

    #[track_caller]
    pub fn float(&self, column: &str) -> f64 {
        self.text(column).parse().unwrap()
    }
}

pub fn rows(text: &str, delimiter: u8) -> Vec<Row> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .quoting(delimiter == b',')
        .from_reader(text.as_bytes());
    let header = reader.headers().unwrap().clone();
    let row = |cells: csv::StringRecord| {
        Row(header.iter().zip(&cells).map(|(k, v)| (k.into(), v.into())).collect())
    };
    reader.records().map(|cells| row(cells.unwrap())).collect()
}

/// `line` is the table's name and any flags.
#[track_caller]
pub fn table(line: &str, input: &Path) -> Vec<Row> {
    rows(&run(&format!("table {line} --format csv"), &[&input]).ok().stdout, b',')
}

/// The `summary` table as one row.
#[track_caller]
pub fn summary(input: &Path) -> Row {
    Row(table("summary", input)
        .iter()
        .map(|row| (row.text("key").into(), row.text("value").into()))
        .collect())
}

/// The counts of `health`, summed per kind.
#[track_caller]
pub fn health(input: &Path) -> HashMap<String, i64> {
    let mut counts = HashMap::new();
    table("health", input)
        .iter()
        .for_each(|row| *counts.entry(row.text("kind").into()).or_default() += row.int("count"));
    counts
}

/// The same without what a sampler may meet by chance in any job, for tests of something else.
pub fn health_but_for_samples(input: &Path) -> HashMap<String, i64> {
    let mut counts = health(input);
    let by_chance = ["cut_stack", "lost_samples", "throttled", "torn_python_frames", "unplaced_cpu_ms"];
    counts.retain(|kind, _| !by_chance.contains(&kind.as_str()));
    counts
}

/// Reads a file, inflating it if its name ends in `.zst`.
pub fn read(path: &Path) -> String {
    let mut bytes = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    if path.extension() == Some("zst".as_ref()) {
        bytes = zstd::decode_all(bytes.as_slice()).unwrap();
    }
    String::from_utf8(bytes).unwrap()
}

/// The bytes of one of the example's logs, inflated.
pub fn example_log(rank: usize) -> Vec<u8> {
    let (file, mut bytes) =
        (std::fs::File::open(example().join(format!("prof_{rank}.gz"))).unwrap(), Vec::new());
    std::io::copy(&mut flate2::read::MultiGzDecoder::new(file), &mut bytes).unwrap();
    bytes
}

pub fn table_names() -> Vec<String> {
    run("table", &[]).ok().stdout.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}
