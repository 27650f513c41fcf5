//! `record` in front of a launcher. It records nothing itself: it gets the directory, has the launcher start a
//! `record` for each rank, and reports on what those have written.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use perfloom_launcher::command::{LaunchCommand, Rewritten};
use perfloom_recorder::directory::{self, Claimant, DirectoryError};
use perfloom_recorder::{Ending, Job, Signals};
use perfloom_settings::*;

use super::assignment::Assignment;
use super::flags::Record;
use super::output::{Choice, Output};
use super::summary;
use crate::console;

/// The number under which the directory is held for the ranks. No launch has as many.
const NO_RANK: u32 = i32::MAX as u32;

/// A launcher that was killed leaves its ranks behind, and their recorders get this long to finish.
const PATIENCE: Duration = Duration::from_secs(3);
const CHECK_PERIOD: Duration = Duration::from_millis(20);

pub struct Coordinator {
    assignment: Assignment,
    /// The directory as the user knows it. `None` if only the ranks can name it.
    directory: Option<PathBuf>,
    /// It keeps other runs out until the ranks have come.
    held: Option<Output>,
    is_quiet: bool,
}

impl Coordinator {
    /// `context` is that of the application, and `run` an id that no other recording has.
    pub fn new(
        flags: &Record,
        launch: &LaunchCommand,
        settings: &Settings,
        context: &KeyContext,
        run: u64,
        must_run: bool,
    ) -> Result<Self, DirectoryError> {
        let unusable = |cause: io::Error| DirectoryError::Unusable { path: ".".into(), cause };
        let assignment = Assignment {
            run,
            force: flags.force,
            searches_working_directory: launch.searches_working_directory(),
            settings: Inherited::of(settings),
            ..Assignment::default()
        };
        let mut this = Self { assignment, directory: None, held: None, is_quiet: settings.get(VERBOSE) < 0 };

        let choose = |context| Choice::new(flags.output.as_deref(), settings, context, None);
        let (choice, of_any_rank) = (choose(context), context.with_launch_unknown(launch.makes_allocation));
        if choice.directory() != choose(&of_any_rank).directory() {
            this.assignment.output = flags.output.clone();
            this.assignment.base = std::env::current_dir().map_err(unusable)?;
            return Ok(this);
        }
        let mut directory = choice.directory().to_owned();
        // The ranks delete an earlier recording, so that it outlives a mistyped option or program.
        if !(flags.force && directory::holds_recording(&directory)) {
            let output =
                choice.claim(Claimant { run, rank: NO_RANK, has_siblings: false }, flags.force, must_run)?;
            output.tell_detour();
            this.assignment.force &= output.detour.is_none();
            directory = output.directory().to_owned();
            this.held = Some(output);
        }
        this.assignment.directory = Some(std::path::absolute(&directory).map_err(unusable)?);
        this.directory = Some(directory);
        Ok(this)
    }

    pub fn command(&self, launch: &LaunchCommand) -> Rewritten {
        launch.with_tool(&["record", "--assignment", &self.assignment.encode(), "--"])
    }

    /// For a launcher that did not start.
    pub fn abandon(self) {
        self.held.into_iter().for_each(Output::abandon);
    }

    /// Passes signals on to the launcher until it ends, and then reports.
    pub fn watch(self, launcher: Job, signals: &Signals) -> Ending {
        let ending = launcher.wait_to_end();
        // Signals that are still pending were meant for the job.
        signals.discard_pending();
        // Without a directory of ours, the first rank has said where it recorded.
        let Some(expected) = self.directory.clone() else { return ending };
        let mut candidates = directory::numbered(&expected).take_while(|directory| directory.exists());
        let Some(found) = candidates.find(|directory| directory::holds_run(directory, self.assignment.run))
        else {
            // A launcher that fails says why by itself.
            if ending == Ending::Exited(0) {
                console::warn(&format!(
                    "{}: no rank has recorded there; if ranks ran on other hosts, choose a directory that those share",
                    expected.display()
                ));
            }
            self.abandon();
            return ending;
        };
        drop(self.held);
        if !self.is_quiet {
            let may_report = wait_for_recorders(&found, signals);
            summary::conclude(&found, may_report, signals);
        }
        ending
    }
}

/// Returns whether all have left `directory`, in time and before any signal.
fn wait_for_recorders(directory: &Path, signals: &Signals) -> bool {
    let started = Instant::now();
    while directory::has_recorders(directory) {
        if started.elapsed() > PATIENCE
            || signals.next(CHECK_PERIOD).as_ref().is_some_and(Signals::asks_to_stop)
        {
            return false;
        }
    }
    true
}
