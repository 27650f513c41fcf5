//! The flags of `record`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use perfloom_settings::{KeyContext, Settings};

use super::assignment::Assignment;
use crate::setting_flags::SettingFlags;
use crate::time_flags::for_setting;

/// Record a job: its process tree, its call stacks, and any stamps, NVTX ranges and Kokkos kernels
///
/// The job keeps its streams and its terminal, and record exits as the job did. In front of mpirun,
/// mpiexec or srun, or in front of the program that they start, it records all ranks in one directory.
#[derive(Args)]
#[command(
    override_usage = "perfloom record [OPTIONS] -- COMMAND...\n       perfloom record [OPTIONS] --pid PID",
    after_help = "Examples:\n  perfloom record -- ./app input.dat\n  perfloom record -- mpirun -n 64 ./app\n  mpirun -n 64 perfloom record -o run1 -- ./app"
)]
pub struct Record {
    /// The directory of the recording [default: perfloom-PROGRAM-output]
    #[arg(short, long, value_name = "DIR")]
    pub(super) output: Option<PathBuf>,
    /// Replace an earlier recording in that directory, unless it is still being written
    #[arg(short, long)]
    pub(super) force: bool,
    /// Attach to this running process, which is never signalled; Ctrl-C ends the recording
    #[arg(short, long, conflicts_with = "command")]
    pub(super) pid: Option<u32>,
    /// Call stacks per second of each thread's CPU time (SAMPLING_FREQ)
    #[arg(short = 'F', long, value_name = "HZ", help_heading = "What is measured")]
    freq: Option<String>,
    /// Also sample this perf event: NAME, NAME@PERIOD or NAME@fFREQUENCY (SAMPLING_EVENTS)
    #[arg(short, long = "event", value_name = "EVENT", help_heading = "What is measured")]
    events: Vec<String>,
    /// Keep the Python interpreter's own frames in the stacks (SAMPLING_INTERPRETER_FRAMES)
    #[arg(long, help_heading = "What is measured")]
    interpreter_frames: bool,
    /// Samples of the process tree per second (PROCESS_SAMPLING_FREQ)
    #[arg(long, value_name = "HZ", help_heading = "What is measured")]
    process_freq: Option<String>,
    /// Let the job run this long before recording, such as 30s or 5min (TRACE_DELAY)
    #[arg(long, value_name = "TIME", help_heading = "When it is measured")]
    delay: Option<String>,
    /// Record only this long; a bare number is seconds (TRACE_DURATION)
    #[arg(long, value_name = "TIME", help_heading = "When it is measured")]
    duration: Option<String>,
    /// Load nothing into the job, and only watch it from outside (PRELOAD=off)
    #[arg(long, help_heading = "What is measured")]
    no_agent: bool,
    #[command(flatten)]
    settings: SettingFlags,
    /// Print no summary
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,
    /// Also print the settings in force
    #[arg(short, long)]
    verbose: bool,
    /// What the record in front of a launcher tells that of each rank
    #[arg(long, hide = true, conflicts_with = "pid", value_parser = assignment)]
    pub(super) assignment: Option<Assignment>,
    /// The program to run, and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "pid")]
    pub(super) command: Vec<OsString>,
}

fn assignment(word: &str) -> Result<Assignment, &'static str> {
    Assignment::decode(word).ok_or("it comes from another version; install the same perfloom on all hosts")
}

impl Record {
    pub(super) fn load_settings(&self, context: &KeyContext) -> Result<Settings> {
        if let Some(assignment) = &self.assignment {
            return Ok(assignment.settings.load(context)?);
        }
        let verbosity = [(self.quiet, "-1"), (self.verbose, "1")]
            .into_iter()
            .find(|level| level.0)
            .map(|level| level.1.to_owned());
        let shorthands = [
            ("SAMPLING_FREQ", self.freq.clone()),
            ("SAMPLING_EVENTS", (!self.events.is_empty()).then(|| self.events.join(","))),
            ("SAMPLING_INTERPRETER_FRAMES", self.interpreter_frames.then(|| "true".to_owned())),
            ("PROCESS_SAMPLING_FREQ", self.process_freq.clone()),
            ("TRACE_DELAY", self.delay.as_deref().map(for_setting)),
            ("TRACE_DURATION", self.duration.as_deref().map(for_setting)),
            ("PRELOAD", self.no_agent.then(|| "off".to_owned())),
            ("VERBOSE", verbosity),
        ];
        self.settings.load(context, &shorthands)
    }
}
