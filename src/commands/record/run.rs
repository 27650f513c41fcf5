//! What comes before a job is watched: the settings, the directory, and starting or finding the job.
//!
//! Under a scheduler or a launcher, nobody is there to try again, and the job has waited its turn. So there
//! whatever is wrong on our side is only a warning. So is any shortage, everywhere.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};
use perfloom_launcher::command::LaunchCommand;
use perfloom_launcher::slurm_limits::Limits;
use perfloom_launcher::{Launch, scheduler};
use perfloom_recorder::directory::{Claimant, DirectoryError};
use perfloom_recorder::limits::free_descriptors;
use perfloom_recorder::sampler::Armed;
use perfloom_recorder::{Inquiry, Job, Launched, Signals, last_resort};
use perfloom_recording_codec::host::{self, Identity};
use perfloom_recording_codec::stable_hash;
use perfloom_settings::*;

use super::coordinator::Coordinator;
use super::flags::Record;
use super::injection::{self, Agent};
use super::output::Choice;
use super::session::Session;
use super::{launcher, sampling, target, window};
use crate::setting_flags::{tell_notes, tell_origins};
use crate::{console, early_exit};

/// With fewer free, the monitor could not read a process.
const LEAST_DESCRIPTORS: u64 = 10;

/// Why the job cannot be recorded.
struct Obstacle {
    error: anyhow::Error,
    is_shortage: bool,
}

impl From<anyhow::Error> for Obstacle {
    fn from(error: anyhow::Error) -> Self {
        Self { error, is_shortage: false }
    }
}

impl From<DirectoryError> for Obstacle {
    fn from(error: DirectoryError) -> Self {
        Self { error: anyhow::anyhow!("{error}; {}", error.advice()), is_shortage: error.is_shortage() }
    }
}

impl Obstacle {
    fn no_process(cause: &io::Error) -> Self {
        let error = anyhow::anyhow!("no second process can be started: {cause}; raise `ulimit -u`");
        Self { error, is_shortage: true }
    }

    /// Runs `command` unrecorded if it `must_run` or there is only a shortage, and otherwise fails.
    fn go_without(self, command: Command, must_run: bool) -> Result<ExitCode> {
        if !must_run && !self.is_shortage {
            return Err(self.error);
        }
        console::warn(&format!("{:#}. The job runs unrecorded", self.error));
        Ok(run_unrecorded(command))
    }
}

fn claimant(launch: Option<&Launch>) -> Claimant {
    match launch.filter(|launch| launch.has_siblings()) {
        Some(launch) => Claimant { run: launch.run, rank: launch.rank, has_siblings: true },
        None => {
            let unique = format!("{} {} {}", host::name(), std::process::id(), host::wall_ns());
            Claimant { run: stable_hash(unique.as_bytes()), rank: 0, has_siblings: false }
        }
    }
}

/// The command of `words`, which are not empty, with nothing of ours but what the config files export.
fn bare_command(words: &[OsString], exports: &[(String, String)], signals: &Signals) -> Command {
    let mut command = Command::new(&words[0]);
    signals.keep_from(command.args(&words[1..]).envs(exports.iter().cloned()));
    command
}

fn become_job(command: &mut Command) -> ExitCode {
    let cause = command.exec();
    target::cannot_run(command.get_program(), &cause)
}

/// Becomes the job, as if perfloom had not been there.
fn run_unrecorded(mut command: Command) -> ExitCode {
    become_job(command.env("PERFLOOM_ENABLED", "false"))
}

fn warn_of_no_witness(cause: &io::Error) {
    console::warn(&format!(
        "a signal to the whole process group will reach the job twice, as no process can be started to tell \
         them apart: {cause}; raise `ulimit -u`"
    ));
}

impl Record {
    pub fn run(mut self) -> Result<ExitCode> {
        if let Some(assignment) = &self.assignment {
            self.force = assignment.force;
            if assignment.searches_working_directory {
                self.command = target::with_local_program(self.command);
            }
        }
        let signals = Signals::hold();
        match self.pid {
            Some(pid) => self.attach(&signals, pid),
            None => self.launch(&signals),
        }
    }

    fn settings(&self, context: &KeyContext, claimant: Claimant) -> Result<Settings> {
        let settings = self.load_settings(context)?;
        if claimant.rank == 0 && self.assignment.is_none() {
            tell_notes(&settings);
            if settings.get(VERBOSE) > 0 {
                tell_origins(&settings);
            }
            if !settings.get(ENABLED) && settings.get(VERBOSE) >= 0 {
                console::note("PERFLOOM_ENABLED is off, so nothing is recorded");
            }
        }
        Ok(settings)
    }

    /// Gets all that a recording needs but its job. If the job `must_run`, it makes do with less.
    fn session(
        &self,
        settings: Settings,
        context: &KeyContext,
        launch: Option<&Launch>,
        claimant: Claimant,
        must_run: bool,
    ) -> Result<Session, Obstacle> {
        let free = free_descriptors();
        if free < LEAST_DESCRIPTORS {
            let error = anyhow::anyhow!(
                "recording takes {LEAST_DESCRIPTORS} file descriptors, and {free} are free; raise `ulimit -n`"
            );
            return Err(Obstacle { error, is_shortage: true });
        }
        let events = match sampling::events(&settings) {
            Err(error) if must_run => {
                if claimant.rank == 0 {
                    console::warn(&format!("{error}. Only time is sampled"));
                }
                Vec::new()
            }
            events => events?,
        };
        let siblings = launch.filter(|launch| launch.has_siblings());
        let choice = match &self.assignment {
            Some(assignment) => Choice::assigned(assignment, &settings, context, siblings),
            None => Choice::new(self.output.as_deref(), &settings, context, siblings),
        };
        let output = choice.claim(claimant, self.force, must_run)?;
        if claimant.rank == 0 {
            output.tell_detour();
        }
        let identity = Identity::starting_now(claimant.run, claimant.rank, 0);
        let schedule = window::schedule(&settings, identity.started);
        let ranks_on_host = siblings.map_or(Some(1), |launch| launch.ranks_on_host.or(launch.size));
        let plan = sampling::plan(&settings, events, &schedule, ranks_on_host);
        let lacks_time_limit = Limits::from(|name| std::env::var(name).ok()).end_time.is_none();
        let inquiry =
            (claimant.rank == 0 && self.pid.is_none() && lacks_time_limit).then(Inquiry::start).flatten();
        let is_reported_by_coordinator = self.assignment.as_ref().is_some_and(|it| it.directory.is_some());
        Ok(Session {
            settings,
            claimant,
            output,
            identity,
            schedule,
            plan,
            ranks_on_host,
            inquiry,
            is_reported_by_coordinator,
        })
    }

    fn attach(&self, signals: &Signals, pid: u32) -> Result<ExitCode> {
        let job = Job::attach(signals, pid)?;
        let words = target::words_of(job.pid());
        let mut context = KeyContext::new(&words);
        context.pid = job.pid();
        let launch = Launch::of_this_process();
        let claimant = claimant(launch.as_ref());
        let settings = self.settings(&context, claimant)?;
        if !settings.get(ENABLED) {
            return Ok(ExitCode::SUCCESS);
        }
        let timing_logs = target::timing_logs(Some(&job), &settings, &context);
        let session =
            self.session(settings, &context, launch.as_ref(), claimant, false).map_err(|it| it.error)?;
        let gpus = session.start_gpu_helper();
        let armed = session.plan.clone().and_then(|plan| Armed::for_attach(plan, job.pid()));
        session.watch(job, armed, gpus, &words, &timing_logs, signals);
        Ok(ExitCode::SUCCESS)
    }

    /// Has the launcher start a `record` for each rank.
    fn coordinate(
        &self,
        launch: &LaunchCommand,
        settings: &Settings,
        run: u64,
        must_run: bool,
        signals: &Signals,
    ) -> Result<ExitCode> {
        let exports: Vec<(String, String)> = settings.exports.clone().into_iter().collect();
        let as_typed = || bare_command(&self.command, &exports, signals);
        let context = KeyContext::new(&target::words(launch.application()));
        let coordinator = match Coordinator::new(self, launch, settings, &context, run, must_run) {
            Ok(coordinator) => coordinator,
            Err(error) => return Obstacle::from(error).go_without(as_typed(), must_run),
        };
        let rewritten = coordinator.command(launch);
        let mut command = bare_command(&rewritten.words, &exports, signals);
        match Job::launch(signals, command.envs(rewritten.variables), |_| ()) {
            Ok(Launched { job, no_witness, .. }) => {
                no_witness.iter().for_each(warn_of_no_witness);
                coordinator.watch(job, signals).imitate()
            }
            Err(cause) => {
                coordinator.abandon();
                if !Job::is_shortage(&cause) {
                    return Ok(target::cannot_run(command.get_program(), &cause));
                }
                Obstacle::no_process(&cause).go_without(as_typed(), must_run)
            }
        }
    }

    fn launch(&self, signals: &Signals) -> Result<ExitCode> {
        let Some(program) = self.command.first() else { bail!("give a command or --pid") };
        last_resort::prepare(&self.command, signals);
        early_exit::set_out_of_memory_hook(|| {
            last_resort::give_up("perfloom is out of memory or address space")
        });
        let bare_command = |exports: &[(String, String)]| bare_command(&self.command, exports, signals);

        let words = target::words(&self.command);
        let launch = Launch::of_this_process();
        let mut claimant = claimant(launch.as_ref());
        if let Some(assignment) = &self.assignment {
            claimant.run = assignment.run;
        }
        // A launcher that a rank starts is a part of that rank.
        let may_coordinate = self.assignment.is_none() && !claimant.has_siblings;
        let application = if may_coordinate { launcher::application(&self.command) } else { &self.command };
        let context = KeyContext::new(&target::words(application));
        let must_run = launch.is_some() || self.assignment.is_some() || scheduler::is_in_allocation();
        let go_without = |obstacle: Obstacle, exports: &[(String, String)]| {
            obstacle.go_without(bare_command(exports), must_run)
        };
        let settings = match self.settings(&context, claimant) {
            Ok(settings) => settings,
            Err(error) => return go_without(Obstacle { error, is_shortage: free_descriptors() == 0 }, &[]),
        };
        let exports: Vec<(String, String)> = settings.exports.clone().into_iter().collect();
        // A mistyped program must come to light before `--force` has deleted the earlier recording.
        let path = match target::find_program(program, settings.exports.get("PATH").map(AsRef::as_ref)) {
            Ok(path) => path,
            Err(cause) => return Ok(target::cannot_run(program, &cause)),
        };
        if !settings.get(ENABLED) {
            return Ok(run_unrecorded(bare_command(&exports)));
        }
        if may_coordinate {
            match launcher::read(&self.command, &exports) {
                Ok(Some(ranks)) => {
                    return self.coordinate(&ranks, &settings, claimant.run, must_run, signals);
                }
                Ok(None) => {}
                Err(doubt) => {
                    launcher::tell_other_order(&doubt, &self.command);
                    if !doubt.are_ranks_descendants {
                        // Recording stays enabled, as the ranks may have a `record` of their own.
                        return Ok(become_job(&mut bare_command(&exports)));
                    }
                }
            }
        }

        let (mut command, agent) = (bare_command(&exports), Agent::new(&settings));
        let named_as_tool = injection::name_as_tool(&mut command, &agent, &settings, &path, &self.command);
        let timing_logs = target::timing_logs(None, &settings, &context);
        let session = match self.session(settings, &context, launch.as_ref(), claimant, must_run) {
            Ok(session) => session,
            Err(obstacle) => return go_without(obstacle, &exports),
        };
        if let Err(why) = named_as_tool {
            session.warn(&format!("NVTX and Kokkos are not recorded, as {why}"));
        }
        injection::hand_over(
            &mut command,
            &session.settings,
            &session.identity,
            &session.schedule,
            &session.output.stem,
        );
        let arm = |command: &mut Command| Armed::for_launch(session.plan.clone()?, command, || agent.path());
        let prepare = |command: &mut Command| (session.start_gpu_helper(), arm(command));
        let Launched { job, prepared, no_witness } = match Job::launch(signals, &mut command, prepare) {
            Ok(launched) => launched,
            Err(cause) => {
                session.output.abandon();
                if !Job::is_shortage(&cause) {
                    return Ok(target::cannot_run(program, &cause));
                }
                return go_without(Obstacle::no_process(&cause), &exports);
            }
        };
        if let Some(cause) = no_witness.filter(|_| claimant.rank == 0) {
            warn_of_no_witness(&cause);
        }
        let (gpus, armed) = prepared
            .unwrap_or_else(|cause| (None, Err(format!("the job needed the sampler's resources: {cause}"))));
        session.watch(job, armed, gpus, &words, &timing_logs, signals).imitate()
    }
}
