mod exports;
mod injection;
mod output;
mod sampling;
mod target;
mod window;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Args;
use perfloom_record::sampler::{Armed, Sampler};
use perfloom_record::timing_log::TimingLog;
use perfloom_record::{Ending, Job, Recorder, die_of, keep_inherited_sigpipe, watch};
use perfloom_recording::host::{self, Identity};
use perfloom_recording::launcher::Launch;
use perfloom_recording::{naming, stable_hash};
use perfloom_settings::*;

use crate::console;
use crate::setting_flags::{SettingFlags, tell_notes, tell_origins};
use output::Output;

/// Record a job: its process tree, its call stacks, and any stamps, NVTX ranges and Kokkos kernels
///
/// The job keeps its streams and its terminal, and record exits as the job did. Under mpirun or
/// srun, put it in front of the program: all ranks then write into one directory.
#[derive(Args)]
#[command(
    override_usage = "perfloom record [OPTIONS] -- COMMAND...\n       perfloom record [OPTIONS] --pid PID",
    after_help = "Examples:\n  perfloom record -- ./app input.dat\n  mpirun -n 64 perfloom record -o run1 -- ./app"
)]
pub struct Record {
    /// The directory of the recording [default: perfloom-PROGRAM-output]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace an earlier recording in that directory
    #[arg(short, long)]
    force: bool,
    /// Attach to this running process, which is never signalled; Ctrl-C ends the recording
    #[arg(short, long, conflicts_with = "command")]
    pid: Option<u32>,
    /// Call stacks per second of each thread's CPU time (SAMPLING_FREQ)
    #[arg(short = 'F', long, value_name = "HZ")]
    freq: Option<String>,
    /// Also sample this perf event: NAME, NAME@PERIOD or NAME@fFREQUENCY (SAMPLING_EVENTS)
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Samples of the process tree per second (PROCESS_SAMPLING_FREQ)
    #[arg(long, value_name = "HZ")]
    process_freq: Option<String>,
    /// Let the job run this long before recording (TRACE_DELAY)
    #[arg(long, value_name = "SECONDS")]
    delay: Option<String>,
    /// Record only this long (TRACE_DURATION)
    #[arg(long, value_name = "SECONDS")]
    duration: Option<String>,
    #[command(flatten)]
    settings: SettingFlags,
    /// Print no summary
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,
    /// Also print the settings in force
    #[arg(short, long)]
    verbose: bool,
    /// The program to run, and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "pid")]
    command: Vec<OsString>,
}

fn warn_stopped(cause: &io::Error) {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| console::warn(&format!("the recording has stopped, and the job goes on: {cause}")));
}

impl Record {
    pub fn run(self) -> Result<ExitCode> {
        let attached = self.pid.map(Job::attach).transpose()?;
        let words =
            attached.as_ref().map_or_else(|| target::words(&self.command), |job| target::words_of(job.pid()));
        let mut context = KeyContext::new(&words);
        context.pid = attached.as_ref().map_or(context.pid, Job::pid);
        let settings = self.load_settings(&context)?;
        let launch = Launch::from_environment().filter(Launch::has_siblings);
        let speaks = launch.as_ref().is_none_or(|launch| launch.rank == 0);
        if speaks {
            tell_notes(&settings);
        }
        if speaks && settings.get(VERBOSE) > 0 {
            tell_origins(&settings);
        }

        let mut command = self.command.split_first().map(|(program, arguments)| {
            let mut command = Command::new(program);
            keep_inherited_sigpipe(command.args(arguments).envs(&settings.exports));
            command
        });
        if let Some(Err(cause)) = command.as_ref().map(target::check_runnable) {
            return Ok(target::cannot_run(&words[0], &cause));
        }
        let events = if settings.get(ENABLED) { sampling::events(&settings)? } else { Vec::new() };
        let own_run =
            || stable_hash(format!("{} {} {}", host::name(), std::process::id(), host::wall_ns()).as_bytes());
        let (run, rank) = launch.as_ref().map_or_else(|| (own_run(), 0), |launch| (launch.run, launch.rank));
        let output = match settings.get(ENABLED) {
            true => Output::choose(self.output.as_deref(), &settings, &context, launch.as_ref())
                .claim(run, rank, self.force)?,
            false => None,
        };
        let Some(output) = output else {
            return Ok(run_unrecorded(command, &words, &settings));
        };

        let timing_logs = target::timing_logs(attached.as_ref(), &settings, &context);
        let injection = command.as_ref().map(|_| injection::Injection::prepare(&settings));
        let mut identity = Identity::starting_now(run, rank, 0);
        let schedule = window::schedule(&settings, identity.started);
        let plan = sampling::plan(&settings, events, &schedule, launch.is_some());
        let (mut job, armed) = match (attached, command.take().zip(injection)) {
            (_, Some((mut command, injection))) => {
                injection.apply(&mut command, &identity, &schedule, &output.stem);
                let library = |bytes: &[u8]| perfloom_sdk::cached("libperfloom_timer", bytes);
                match Job::launch(command, |command| Armed::for_launch(plan?, command, library)) {
                    Ok(launched) => launched,
                    Err(cause) => {
                        // It goes only if it is empty.
                        let _ = std::fs::remove_dir(&output.directory);
                        return Ok(target::cannot_run(&words[0], &cause));
                    }
                }
            }
            (attached, None) => {
                let job = attached.ok_or_else(|| crate::UsageError("give a command or --pid".to_owned()))?;
                let armed = plan.and_then(|plan| Armed::for_attach(plan, job.pid()));
                (job, armed)
            }
        };
        identity.pid = job.pid();
        let mut recorder = Recorder::new(&output.stem, identity.clone(), warn_stopped);
        target::describe(&mut recorder, &job, &words);
        let sampler = sampling::start(armed, &mut recorder, &output.stem, &identity, &settings, speaks);
        recorder.flush();
        let ending = watch(&mut job, &schedule, &mut recorder);
        let ended = host::monotonic_ns();
        if !schedule.window.contains(&ended) && ending != Ending::Detached {
            recorder.fact("end_not_watched", 1);
        }
        recorder.finish(ending);
        sampler.into_iter().for_each(Sampler::finish);
        if ended < schedule.window.start {
            console::warn("the delay was not yet over, so nothing was measured");
        }
        let is_gone = recorder.is_deleted();
        if is_gone {
            console::warn(&format!(
                "{}: the recording was deleted or replaced while the job ran",
                output.directory.display()
            ));
        }
        if let Some(log) =
            timing_logs.iter().find_map(TimingLog::written).filter(|_| speaks && recorder.is_writing())
        {
            take_in(log, &output, &identity);
        }
        let is_launched = job.is_launched();
        drop(job);

        if !is_gone {
            exports::write(&settings, &output, (run, rank), launch.is_some());
        }
        if speaks && !is_gone && settings.get(VERBOSE) >= 0 {
            exports::summarise(&output.directory, launch.is_some());
        }
        Ok(match ending {
            Ending::Killed(signal) if is_launched => die_of(signal),
            Ending::Exited(code) if is_launched => ExitCode::from(code as u8),
            _ => ExitCode::SUCCESS,
        })
    }

    fn load_settings(&self, context: &KeyContext) -> Result<Settings> {
        let verbosity = [(self.quiet, "-1"), (self.verbose, "1")]
            .into_iter()
            .find(|level| level.0)
            .map(|level| level.1.to_owned());
        let shorthands = [
            ("SAMPLING_FREQ", self.freq.clone()),
            ("SAMPLING_EVENTS", (!self.events.is_empty()).then(|| self.events.join(","))),
            ("PROCESS_SAMPLING_FREQ", self.process_freq.clone()),
            ("TRACE_DELAY", self.delay.clone()),
            ("TRACE_DURATION", self.duration.clone()),
            ("VERBOSE", verbosity),
        ];
        self.settings.load(context, &shorthands)
    }
}

/// Becomes the job, as if perfloom had not been there.
fn run_unrecorded(command: Option<Command>, words: &[String], settings: &Settings) -> ExitCode {
    if !settings.get(ENABLED) && settings.get(VERBOSE) >= 0 {
        console::note("PERFLOOM_ENABLED is off, so nothing is recorded");
    }
    match command {
        Some(mut command) => target::cannot_run(&words[0], &command.env("PERFLOOM_ENABLED", "false").exec()),
        None if settings.get(ENABLED) => ExitCode::FAILURE,
        None => ExitCode::SUCCESS,
    }
}

/// Copies a Mantid timing log into the recording. The job's own file stays as it is.
fn take_in(log: &Path, output: &Output, identity: &Identity) {
    let copied = std::fs::File::open(log).and_then(|mut original| {
        io::copy(&mut original, &mut naming::create(&output.stem, identity, naming::TIMING_LOG)?.0)
    });
    if let Err(cause) = copied {
        console::warn(&format!(
            "{}: cannot take it into the recording: {cause}; name it beside the recording instead",
            log.display()
        ));
    }
}
