//! The inputs and flags that all reading commands share.

use std::ops::Deref;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use perfloom_analysis::units::{counted, duration};
use perfloom_analysis::{Options, printable, warnings};
use perfloom_formats::{Inputs, ReadOptions};
use perfloom_model::{Detail, Nanos, Profile, RankSet, Selection, TIME_LIMIT};

use crate::symbol_flags::SymbolFlags;
use crate::{UsageError, console};

fn microseconds(text: &str) -> Result<Nanos, String> {
    let nanoseconds =
        text.parse::<f64>().ok().filter(|&time| time >= 0.0).map(|time| (time * 1e3).round() as Nanos);
    nanoseconds
        .map(|time| time.min(TIME_LIMIT))
        .ok_or_else(|| "give a number of microseconds, 0 or more".to_owned())
}

fn percentage(text: &str) -> Result<f64, String> {
    let percent = text.parse().ok().filter(|percent| (0.0..100.0).contains(percent));
    percent.ok_or_else(|| "give a percentage from 0 to below 100".to_owned())
}

#[derive(Args, Default)]
#[command(next_help_heading = "Input")]
pub struct ReadFlags {
    /// Leave out what comes before this time, which becomes time 0
    #[arg(long, value_name = "US", value_parser = microseconds)]
    start_trim: Option<Nanos>,
    /// Leave out what comes after this time
    #[arg(long, value_name = "US", value_parser = microseconds)]
    stop_trim: Option<Nanos>,
    /// Keep only these ranks, such as 0,2,4-7
    #[arg(long, value_name = "RANKS")]
    nodes: Option<RankSet>,
    /// With --nodes: hide the other ranks, but let messages and causes still reach them
    #[arg(long, hide = true, requires = "nodes")]
    no_filter_input: bool,
    /// Count calls shorter than this as part of their caller
    #[arg(long, value_name = "US", value_parser = microseconds)]
    call_threshold: Option<Nanos>,
    /// A message that takes this long is slow [default: 1000]
    #[arg(long, value_name = "US", value_parser = microseconds)]
    message_threshold: Option<Nanos>,
    /// Warn if this share of messages is slow [default: 5]
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    message_percentage: Option<f64>,
    /// Leave each rank on its own clock
    #[arg(long)]
    no_align: bool,
    /// Take a Mantid disk log that does not say its unit as bytes, not bits
    #[arg(long)]
    bytes: bool,
    /// Threads to use [default: all that this process may]
    #[arg(short, long, value_name = "N")]
    jobs: Option<u16>,
    #[command(flatten)]
    symbols: SymbolFlags,
}

#[derive(Args, Default)]
pub struct InputFlags {
    #[command(flatten)]
    read: ReadFlags,
    /// Say what is read and how long it takes
    #[arg(short, long, help_heading = "Input")]
    pub verbose: bool,
}

impl Deref for InputFlags {
    type Target = ReadFlags;

    fn deref(&self) -> &ReadFlags {
        &self.read
    }
}

/// What a command needs of its input.
#[derive(Clone, Copy)]
pub struct Needs {
    pub detail: Detail,
    /// It shows only durations as logged, so a trim applies to each rank's own clock.
    pub as_logged: bool,
}

impl Needs {
    pub const EVERYTHING: Self = Self { detail: Detail::Full, as_logged: false };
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

    pub fn selection(&self) -> Selection {
        Selection {
            start: self.start_trim,
            stop: self.stop_trim,
            ranks: self.nodes.clone(),
            keep_other_ranks: self.no_filter_input,
            call_threshold: self.call_threshold.unwrap_or(0),
            unaligned: self.no_align,
        }
    }

    /// The ranks whose input is wanted, if not all.
    pub fn input_filter(&self) -> Option<&RankSet> {
        self.nodes.as_ref().filter(|_| !self.no_filter_input)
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

    /// Checks the flags, and sets up the threads. Call it once.
    pub fn prepare(&self) -> Result<()> {
        if self.start_trim.zip(self.stop_trim).is_some_and(|(start, stop)| start > stop) {
            return Err(UsageError(
                "--start-trim is after --stop-trim; both count from the run's start".into(),
            )
            .into());
        }
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.unwrap_or(0).into());
        threads.use_current_thread().build_global().context("cannot start threads; try a smaller -j")?;
        self.symbols.check()
    }

    pub fn read_options(&self, needs: Needs) -> ReadOptions {
        ReadOptions {
            detail: needs.detail,
            // Aligning clocks takes every rank's messages, so only as-logged commands skip ranks.
            only_ranks: self.input_filter().filter(|_| needs.as_logged).cloned(),
            as_logged: needs.as_logged,
            disk_log_in_bytes: self.bytes,
            symbols: self.symbols.options(),
            ..ReadOptions::default()
        }
    }
}

pub fn tell_inputs(inputs: &Inputs) {
    let skipped = inputs.skipped().iter().map(|path| (path.as_path(), "not a profile, skipped"));
    for (path, format) in inputs.listing().chain(skipped) {
        console::note(&printable(&format!("{}: {format}", path.display())));
    }
}

impl InputFlags {
    /// Sets up the threads and sorts the paths by what they hold. Call it once.
    pub fn find(&self, paths: &[PathBuf]) -> Result<Inputs> {
        self.prepare()?;
        let inputs = Inputs::find(paths)?;
        if self.verbose {
            tell_inputs(&inputs);
        }
        Ok(inputs)
    }

    /// Reads the inputs, narrows them as the flags say, and prints the warnings that are due.
    pub fn read(&self, inputs: &Inputs, needs: Needs) -> Result<Profile> {
        let (started, options) = (Instant::now(), self.read_options(needs));
        let profile = console::with_progress(&options.progress, inputs.total_bytes(), || {
            let selection = Selection { unaligned: self.no_align || needs.as_logged, ..self.selection() };
            inputs.read(&options).map(|profile| selection.apply(profile))
        })?;
        if self.verbose {
            let spans = counted(inputs.team().offset(profile.spans.len() as u64).1, "span");
            console::note(&format!("read {spans} in {}", duration(started.elapsed().as_nanos() as Nanos)));
        }

        if let Some(warning) = warnings::of_selection(&profile, &self.selection(), inputs.team(), "--nodes") {
            console::warn(&warning);
        }
        if let Some(flag) = self.symbols.given().next().filter(|_| profile.contexts.is_empty()) {
            console::warn(&format!("{flag} has no effect, as this input has no call paths"));
        }
        profile.frame.notes.iter().for_each(|note| console::note(&printable(note)));
        warnings::of_content(&profile, &self.options()).iter().for_each(|warning| console::warn(warning));
        Ok(profile)
    }
}

#[derive(Args)]
pub struct Input {
    /// Profile files, directories that hold them, or stores
    #[arg(value_name = "INPUT", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub flags: InputFlags,
}

impl Input {
    pub fn load(&self, needs: Needs) -> Result<Profile> {
        self.flags.read(&self.flags.find(&self.paths)?, needs)
    }
}
