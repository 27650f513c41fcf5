//! What watching a process costs, against a bare loop over `/proc`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::measure::{at_most, figure};
use crate::{compile, perfloom};

const WATCHED: Duration = Duration::from_secs(5);

/// Ends the child when dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn start(command: &mut Command) -> Running {
    Running(command.spawn().expect("the command starts"))
}

/// The share of a core that a watcher takes once it has started, and how much its RSS grows meanwhile.
fn cost(watcher: &mut Command) -> (f64, f64) {
    cost_over(watcher, WATCHED)
}

fn cost_over(watcher: &mut Command, watched: Duration) -> (f64, f64) {
    let watcher = start(watcher);
    let number = |file: &str, position: usize| -> f64 {
        let text =
            std::fs::read_to_string(format!("/proc/{}/{file}", watcher.0.id())).expect("the watcher runs");
        text.split(' ').nth(position).and_then(|number| number.parse().ok()).expect("a number")
    };
    let cpu_time = || -> f64 {
        let threads =
            std::fs::read_dir(format!("/proc/{}/task", watcher.0.id())).expect("the watcher runs").flatten();
        threads.map(|thread| number(&format!("task/{}/schedstat", thread.file_name().display()), 0)).sum()
    };
    std::thread::sleep(Duration::from_millis(1500));
    let (cpu_ns, pages) = (cpu_time(), number("statm", 1));
    std::thread::sleep(watched);
    (100.0 * (cpu_time() - cpu_ns) / watched.as_nanos() as f64, 4.0 * (number("statm", 1) - pages))
}

/// Jobs that are costly to watch. Each ends when its input closes.
fn large_jobs(scratch: &Path) {
    let large_job = compile("large_job", scratch, &["-pthread".to_owned()]);
    // Readings of shared pages are rare, so it takes a while to see their mean cost.
    let cases = [
        ("32 processes that share 8 GiB", "pool", Duration::from_secs(60), "--set USE_SAMPLING=off", 1.0),
        ("2,000 sleeping threads", "sleepers", WATCHED, "", 2.0),
    ];
    for (what, mode, watched, flags, most) in cases {
        println!("watching {what}");
        let mut job = start(Command::new(&large_job).arg(mode).stdin(Stdio::piped()).stdout(Stdio::piped()));
        BufReader::new(job.0.stdout.take().expect("a pipe")).lines().next().expect("the job gets ready").ok();
        let mut record = perfloom(&format!("record -q --force --pid {} {flags} -o", job.0.id()));
        let name = if flags.is_empty() { "monitor and sampler" } else { "the monitor" };
        at_most(name, cost_over(record.arg(scratch.join("out")), watched).0, "% of a core", most);
    }
}

pub fn run() {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let bare_loop = compile("bare_loop", scratch.path(), &[]);
    for (state, job) in [("an idle", "exec sleep 600"), ("a busy", "while :; do :; done")] {
        let job = start(Command::new("sh").args(["-c", job]));
        let pid = job.0.id().to_string();
        let record = |flags: &str| {
            cost(
                perfloom(&format!("record -q --force --pid {pid} {flags} -o"))
                    .arg(scratch.path().join("out")),
            )
        };
        println!("watching {state} process");
        let (floor, _) = cost(Command::new(&bare_loop).arg(&pid));
        figure("a bare loop at 100 Hz", floor, "% of a core");
        let (share, _) = record("--process-freq 100 --set USE_SAMPLING=off");
        at_most("the monitor at 100 Hz", share, "% of a core", 3.0);
        figure("the monitor at 100 Hz", share / floor, "x the loop");
        at_most("the monitor at the default rate", record("--set USE_SAMPLING=off").0, "% of a core", 1.0);
        figure("monitor and sampler at their default rates", record("").0, "% of a core");
        figure("growth of the recorder's RSS over 5 s at 1,000 Hz", record("--process-freq 1000").1, "KiB");
    }
    large_jobs(scratch.path());
}
