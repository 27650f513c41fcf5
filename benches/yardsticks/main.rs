//! `cargo bench [-- GROUP]`: perfloom's costs beside yardsticks that are timed in the same minute.

// What is timed in this process must get its memory as the program does.
#[path = "../../src/allocator.rs"]
mod allocator;
mod diff;
mod growth;
mod heap;
mod hpcprof;
mod large;
mod legion;
mod measure;
mod monitor;
mod mpi;
mod outputs;
mod perf_data;
mod python;
mod ranks;
mod sampler;
mod sampler_turns;
mod sharing;
mod stamps;
mod traces;
mod viewer;
mod waits;
mod whole_agent;

use std::path::{Path, PathBuf};
use std::process::Command;

mod early_exit {
    pub fn out_of_memory() -> ! {
        std::process::abort()
    }
}

const GROUPS: &[(&str, fn())] = &[
    ("legion", legion::run),
    ("monitor", monitor::run),
    ("stamps", stamps::run),
    ("mpi", mpi::run),
    ("whole-agent", whole_agent::run),
    ("heap", heap::run),
    ("waits", waits::run),
    ("sampler", sampler::run),
    ("sampler-turns", sampler_turns::run),
    ("python", python::run),
    ("hpcprof", hpcprof::run),
    ("ranks", ranks::run),
    ("ranks-messages", ranks::with_messages),
    ("diff", diff::run),
    ("traces", traces::run),
    ("perf-data", perf_data::run),
    ("viewer", viewer::run),
    ("sharing", sharing::run),
    ("outputs", outputs::run),
    ("growth", growth::run),
    ("large", large::run),
];

fn perfloom(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perfloom"));
    command.args(line.split_whitespace());
    command
}

/// One figure of a recording's table `summary`.
fn summary(recording: &Path, key: &str) -> f64 {
    let table = measure::output(perfloom("table summary --format csv").arg(recording));
    let value = table.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(',')?.parse().ok());
    value.unwrap_or_else(|| panic!("{}: the summary has no {key}", recording.display()))
}

/// Compiles a C file of this folder into `directory`.
fn compile(name: &str, directory: &Path, flags: &[String]) -> PathBuf {
    let (source, program) =
        (format!("{}/benches/yardsticks/{name}.c", env!("CARGO_MANIFEST_DIR")), directory.join(name));
    measure::once(
        Command::new("cc")
            .args(["-O2", "-Wall", "-Wextra", "-Werror", &source, "-o"])
            .arg(&program)
            .args(flags),
    );
    program
}

/// The same, against the stamp library, which it installs in `directory`.
fn compile_with_stamps(name: &str, directory: &Path) -> PathBuf {
    measure::once(perfloom("sdk --prefix").arg(directory));
    let sdk = directory.display();
    let places = [format!("-I{sdk}/include"), format!("-L{sdk}/lib"), format!("-Wl,-rpath,{sdk}/lib")];
    compile(name, directory, &[&places[..], &["-lperfloom_stamp".into()]].concat())
}

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (_, run) in
        GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        run();
    }
}
