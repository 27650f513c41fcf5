//! The inputs and flags that all reading commands share.

use std::num::NonZeroU32;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use perfloom_analysis::units::{counted, duration};
use perfloom_analysis::{Options, printable};
use perfloom_api::{FrontEnd, Inputs, Loader, Needs, outputs};
use perfloom_input::stream::source_name;
use perfloom_input::{Progress, ReadOptions};
use perfloom_model::{Nanos, Profile, RankSet, Selection};
use perfloom_recorder::directory;
use perfloom_resources::{memory, spill, threads};

use crate::help::{OTHER_TOOLS, PART_OF_THE_RUN, READING};
use crate::staging::Destination;
use crate::symbol_flags::SymbolFlags;
use crate::usage_error::UsageError;
use crate::{console, early_exit, time_flags};

fn percentage(text: &str) -> Result<f64, String> {
    let percent = text.parse().ok().filter(|percent| (0.0..100.0).contains(percent));
    percent.ok_or_else(|| "give a percentage from 0 to below 100".to_owned())
}

#[derive(Args, Default)]
#[command(next_help_heading = READING)]
pub struct ReadFlags {
    /// Leave out what comes before this time, such as 2s or 500ms; a bare number is microseconds
    #[arg(long, value_name = "TIME", value_parser = time_flags::nanos, help_heading = PART_OF_THE_RUN)]
    start_trim: Option<Nanos>,
    /// Leave out what comes after this time; both count from the run's start
    #[arg(long, value_name = "TIME", value_parser = time_flags::nanos, help_heading = PART_OF_THE_RUN)]
    stop_trim: Option<Nanos>,
    /// Keep only these ranks, such as 0,2,4-7
    #[arg(long, value_name = "RANKS", group = "chosen_ranks", help_heading = PART_OF_THE_RUN)]
    ranks: Option<RankSet>,
    /// Legion Prof's name for --ranks
    #[arg(long, value_name = "RANKS", group = "chosen_ranks", help_heading = OTHER_TOOLS)]
    nodes: Option<RankSet>,
    /// With --ranks: hide the other ranks, but let messages and causes still reach them
    #[arg(long, hide = true, requires = "chosen_ranks")]
    no_filter_input: bool,
    /// Count calls and nested spans shorter than this as part of their caller
    #[arg(long, value_name = "TIME", value_parser = time_flags::nanos, help_heading = OTHER_TOOLS)]
    call_threshold: Option<Nanos>,
    /// A message that takes this long is slow [default: 1ms]
    #[arg(long, value_name = "TIME", value_parser = time_flags::nanos, help_heading = OTHER_TOOLS)]
    message_threshold: Option<Nanos>,
    /// Warn if this share of messages is slow [default: 5]
    #[arg(long, value_name = "PERCENT", value_parser = percentage, help_heading = OTHER_TOOLS)]
    message_percentage: Option<f64>,
    /// Leave each rank on its own clock
    #[arg(long)]
    no_align: bool,
    /// Take a Mantid disk log that does not say its unit as bytes, not bits
    #[arg(long, help_heading = OTHER_TOOLS)]
    bytes: bool,
    /// Threads to use [default: all that this process may]
    #[arg(short, long, value_name = "N")]
    jobs: Option<u16>,
    /// Keep about this much of a profile in memory, and the rest in TMPDIR [default: 192 for a large input]
    #[arg(long, value_name = "MIB")]
    memory_budget: Option<NonZeroU32>,
    #[command(flatten)]
    symbols: SymbolFlags,
}

#[derive(Args, Default)]
pub struct InputFlags {
    #[command(flatten)]
    read: ReadFlags,
    /// Say what is read and how long it takes
    #[arg(short, long, help_heading = READING)]
    pub verbose: bool,
}

impl Deref for InputFlags {
    type Target = ReadFlags;

    fn deref(&self) -> &ReadFlags {
        &self.read
    }
}

impl ReadFlags {
    pub fn options(&self) -> Options {
        let defaults = Options::default();
        Options {
            slow_message: self.message_threshold.unwrap_or(defaults.slow_message),
            slow_message_percent: self.message_percentage.unwrap_or(defaults.slow_message_percent),
            ..defaults
        }
    }

    fn chosen_ranks(&self) -> Option<&RankSet> {
        self.ranks.as_ref().or(self.nodes.as_ref())
    }

    pub fn selection(&self) -> Selection {
        Selection {
            start: self.start_trim,
            stop: self.stop_trim,
            ranks: self.chosen_ranks().cloned(),
            keep_other_ranks: self.no_filter_input,
            call_threshold: self.call_threshold.unwrap_or(0),
            unaligned: self.no_align,
        }
    }

    /// The ranks whose input is wanted, if not all.
    pub fn input_filter(&self) -> Option<&RankSet> {
        self.chosen_ranks().filter(|_| !self.no_filter_input)
    }

    /// The given flags that act on the model, and so not on raw records.
    pub fn model_flags(&self) -> Vec<&'static str> {
        let flags = [
            ("--bytes", self.bytes),
            ("--start-trim", self.start_trim.is_some()),
            ("--stop-trim", self.stop_trim.is_some()),
            ("--call-threshold", self.call_threshold.is_some()),
            ("--message-threshold", self.message_threshold.is_some()),
            ("--message-percentage", self.message_percentage.is_some()),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, is_given)| is_given.then_some(flag))
            .chain(self.symbols.given())
            .collect()
    }

    /// Whether no flag is given that changes what a profile shows.
    pub fn are_neutral(&self) -> bool {
        self.model_flags().is_empty() && self.selection() == Selection::default()
    }

    /// All that the command reads, which an output at `output` must not replace.
    pub fn paths_to_spare(&self, inputs: &Inputs, output: &Path) -> Vec<PathBuf> {
        let mut paths = outputs::paths_to_spare(inputs.paths().map(Path::to_owned).collect(), output);
        paths.extend_from_slice(self.symbols.structure_files());
        paths
    }

    /// Checks the flags, and sets up the threads. Call it once.
    pub fn prepare(&self) -> Result<()> {
        if self.start_trim.zip(self.stop_trim).is_some_and(|(start, stop)| start > stop) {
            return Err(UsageError(
                "--start-trim is after --stop-trim; both count from the run's start".into(),
            )
            .into());
        }
        let budget = self.memory_budget.map(|mebibytes| u64::from(mebibytes.get()) << 20);
        start_threads(self.jobs.unwrap_or(0).into(), budget)?;
        self.symbols.check()
    }

    /// What readers are told, whatever the command needs.
    pub fn read_options(&self) -> ReadOptions {
        ReadOptions {
            symbols: self.symbols.options(),
            disk_log_in_bytes: self.bytes,
            ..ReadOptions::default()
        }
    }
}

/// Readies the process for reading profiles, with `jobs` threads, or with 0 as many as it may have.
/// `memory_budget` is the user's, in bytes. Call it once.
pub fn start_threads(jobs: usize, memory_budget: Option<u64>) -> Result<()> {
    memory::fit_within_limit();
    perfloom_api::bound_memory(memory_budget, Some(console::warn));
    early_exit::explain_crashes();
    perfloom_output::unfinished::prepare_with(early_exit::clean_up_on_signals);
    Ok(threads::start_global_pool(threads::Count::of_jobs(jobs))?)
}

/// The one path as a process id, if it is a number and no file has that name.
pub fn pid_in(paths: &[PathBuf]) -> Option<u32> {
    let [only] = paths else { return None };
    only.to_str()?.parse().ok().filter(|_| !only.exists())
}

pub fn tell_inputs(inputs: &Inputs) {
    let skipped = inputs.skipped().iter().map(|path| (path.as_path(), "not a profile, skipped"));
    for (path, format) in inputs.listing().chain(skipped) {
        console::note(&printable(&format!("{}: {format}", source_name(path))));
    }
}

/// A job that is requeued, or a second step, finds its name taken and records under a numbered one.
fn tell_later_recordings(path: &Path, asked_for: &[PathBuf]) {
    if !directory::holds_recording(path) {
        return;
    }
    let existing = directory::numbered(path).skip(1).take_while(|later| later.exists());
    let later: Vec<PathBuf> =
        existing.filter(|later| directory::holds_recording(later) && !asked_for.contains(later)).collect();
    let names = match later.as_slice() {
        [] => return,
        [first, _, .., last] => format!("{} to {}", first.display(), last.display()),
        few => few.iter().map(|later| later.to_string_lossy()).collect::<Vec<_>>().join(" and "),
    };
    console::note(&format!("other runs that were given the name {} are in {names}", path.display()));
}

impl InputFlags {
    /// Sets up the threads and sorts the paths by what they hold. Call it once.
    pub fn find(&self, paths: &[PathBuf]) -> Result<Inputs> {
        self.prepare()?;
        let inputs = Inputs::find(paths)?;
        if self.verbose {
            tell_inputs(&inputs);
        }
        paths.iter().for_each(|path| tell_later_recordings(path, paths));
        Ok(inputs)
    }

    /// As [`Self::find`], where each path is a run of its own.
    pub fn find_each(&self, paths: &[PathBuf]) -> Result<Vec<Inputs>> {
        self.prepare()?;
        let runs = paths.iter().map(|path| Inputs::find(std::slice::from_ref(path)));
        let runs = runs.collect::<Result<Vec<_>, _>>()?;
        runs.iter().filter(|_| self.verbose).for_each(tell_inputs);
        Ok(runs)
    }

    /// The place for a page about several runs, if one is asked for. It may replace neither them nor what is `spared`.
    pub fn page_beside(
        &self,
        runs: &[Inputs],
        output: Option<&Path>,
        force: bool,
        mut spared: Vec<PathBuf>,
    ) -> Result<Option<Destination>> {
        let Some(output) = output else { return Ok(None) };
        spared.extend(runs.iter().flat_map(|inputs| self.paths_to_spare(inputs, output)));
        Ok(Some(Destination::file(output, force, &spared)?))
    }

    /// `options` are those of [`ReadFlags::options`], with what the command's own flags add.
    pub fn loader(&self, options: Options) -> Loader<'_> {
        Loader { selection: self.selection(), options, reading: self.read_options(), front_end: self }
    }

    /// Reads the inputs, narrows them as the flags say, and prints the warnings that are due.
    pub fn read(&self, inputs: &Inputs, needs: Needs) -> Result<Profile> {
        Ok(self.loader(self.options()).profile(inputs, needs)?)
    }
}

impl FrontEnd for InputFlags {
    fn note(&self, text: &str) {
        console::note(text);
    }

    fn warn(&self, text: &str) {
        console::warn(text);
    }

    fn rank_option(&self) -> &'static str {
        if self.nodes.is_some() { "--nodes" } else { "--ranks" }
    }

    fn given_symbol_option(&self) -> Option<&'static str> {
        self.symbols.given().next()
    }

    fn watch_reading(&self, inputs: &Inputs, progress: &Progress, read: &mut dyn FnMut()) {
        spill::expect_input(inputs.expected_bytes());
        console::with_progress(progress, inputs.total_bytes(), read);
    }

    fn has_read(&self, inputs: &Inputs, profile: &Profile, took: Duration) {
        if self.verbose {
            let spans = counted(inputs.team().sum(profile.spans.len() as u64), "span");
            console::note(&format!("read {spans} in {}", duration(took.as_nanos() as Nanos)));
        }
    }
}

#[derive(Args)]
pub struct Input {
    /// Profile files, directories or tar or zip files that hold them, stores, or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub flags: InputFlags,
}
