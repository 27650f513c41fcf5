//! What recording costs a pandas job, beside `py-spy record --native`.
//!
//! Whole runs differ by more than our target. So the job alone and the recorded job take short turns as well, and
//! each one's time is the sum of its turns. py-spy cannot take part in that, as it stops the job itself.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use perfloom_recording_codec::host::monotonic_ns;

use crate::measure::{at_most, figure, median, output};
use crate::sampler_turns::allow;
use crate::{perfloom, summary};

const WHOLE_RUNS: usize = 3;
const RUNS_IN_TURNS: usize = 9;
const TURN: Duration = Duration::from_millis(20);

/// Runs the script that follows it, and prints the monotonic times of its start and its end.
const TIMED: &str = "import runpy, sys, time\n\
                     start, sys.argv = time.monotonic_ns(), sys.argv[1:]\n\
                     runpy.run_path(sys.argv[0], run_name='__main__')\n\
                     print('times', start, time.monotonic_ns())";

fn start_and_end(printed: &str) -> (u64, u64) {
    let times = printed.lines().find_map(|line| line.strip_prefix("times ")?.split_once(' '));
    times.and_then(|(start, end)| start.parse().ok().zip(end.parse().ok())).expect("the job's times")
}

/// The seconds that each command's job has had.
fn in_turns(commands: [Command; 2]) -> [f64; 2] {
    let launch =
        |mut command: Command| command.process_group(0).stdout(Stdio::piped()).spawn().expect("a start");
    let (mut children, mut changes) = (commands.map(launch), Vec::new());
    // A child that has been waited for must get no more signals. By then the other's job has little left to do.
    while children.iter_mut().all(|child| child.try_wait().is_ok_and(|status| status.is_none())) {
        allow(&children, |contender| contender == changes.len() % 2);
        changes.push(monotonic_ns());
        std::thread::sleep(TURN);
    }
    let all_go_on = monotonic_ns();
    changes.push(all_go_on);
    for child in &mut children {
        if child.try_wait().is_ok_and(|status| status.is_none()) {
            allow(std::slice::from_ref(child), |_| true);
        }
    }
    let mut contenders = 0..;
    children.map(|child| {
        let printed = child.wait_with_output().expect("an end").stdout;
        let (start, end) = start_and_end(&String::from_utf8_lossy(&printed));
        let own = changes.windows(2).skip(contenders.next().unwrap_or(0)).step_by(2);
        let turns = own.map(|turn| (turn[0], turn[1])).chain([(all_go_on, u64::MAX)]);
        turns.map(|(from, until)| until.min(end).saturating_sub(from.max(start))).sum::<u64>() as f64 / 1e9
    })
}

pub fn run() {
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (job, tools) =
        (project.join("../shared/cases/programs/job.py"), project.join("target/tools/python/bin"));
    if !job.exists() || !tools.join("py-spy").exists() {
        return println!("Python: skipped, as it needs ../shared and the tools that scripts/test installs");
    }
    let (scratch, python) = (tempfile::tempdir().expect("a scratch directory"), tools.join("python"));
    let with_job = |mut command: Command| {
        command.args(["-c", TIMED]).arg(&job).arg("pandas_apply").current_dir(&scratch);
        command
    };
    let below = |mut tool: Command| {
        tool.arg("--").arg(&python);
        with_job(tool)
    };
    let alone = || with_job(Command::new(&python));
    let recorded = || below(perfloom("record -q --force -o out"));
    let spied = || {
        let mut spy = Command::new(tools.join("py-spy"));
        spy.args("record --native --rate 199 --format raw --output spied".split(' '));
        below(spy)
    };
    let seconds = |mut command: Command| {
        let (start, end) = start_and_end(&output(&mut command));
        (end - start) as f64 / 1e9
    };
    let runs = Vec::from_iter((0..WHOLE_RUNS).map(|_| [alone(), recorded(), spied()].map(seconds)));
    let slowdown = |tool: usize| median(runs.iter().map(|run| 100.0 * (run[tool] / run[0] - 1.0)).collect());

    println!("a pandas job, at 199 samples a second");
    figure("alone", median(runs.iter().map(|run| run[0]).collect()), "s");
    figure("py-spy record --native slows it by", slowdown(2), "%");
    figure("record slows it by, in whole runs", slowdown(1), "%");
    let pairs = (0..RUNS_IN_TURNS).map(|_| in_turns([alone(), recorded()]));
    let finely = median(pairs.map(|[alone, recorded]| 100.0 * (recorded / alone - 1.0)).collect());
    at_most("record slows it by, in turns", finely, "%", 2.0);
    figure("samples in the last recording", summary(&scratch.path().join("out"), "samples"), "");
}
