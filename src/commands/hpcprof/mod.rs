mod flags;
mod naming;

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use perfloom_analysis::units::{counted, duration};
use perfloom_analysis::{calls, printable};
use perfloom_api::{Inputs, outputs};
use perfloom_format_hpctoolkit as hpctoolkit;
use perfloom_format_hpctoolkit::WriteOptions;
use perfloom_input::{CallPaths, Division, ReadError, ReadOptions};
use perfloom_model::{Detail, Nanos, Profile, Selection};
use perfloom_team::Team;

use crate::input::tell_inputs;
use crate::staging::Destination;
use crate::usage_error::UsageError;
use crate::{console, ranks};
use flags::{Format, Normalize};
pub use flags::{Hpcprof, with_levels_joined};

/// More threads than this get columns of their own only with --force-metric.
const MOST_THREAD_COLUMNS: usize = 16;

const MOST_LOSSES_NAMED: usize = 20;

const DEFAULT_DWARF_LIMIT: u64 = 100 << 20;

/// hpcprof counts an argument without profiles as bad usage.
fn as_hpcprof_fails(error: ReadError) -> anyhow::Error {
    match error {
        ReadError::Store(_) => error.into(),
        _ => UsageError(error.to_string()).into(),
    }
}

impl Hpcprof {
    pub fn run(self) -> Result<()> {
        console::limit_messages(self.level());
        self.ranks.run(|team| self.make_database(team))
    }

    fn make_database(&self, team: &Team) -> Result<()> {
        let options = self.write_options()?;
        let mut last = Instant::now();
        let mut phase = |name: &str| {
            let time = std::mem::replace(&mut last, Instant::now()).elapsed();
            self.debug.iter().for_each(|_| {
                console::say("debug", &format!("{name}: {}", duration(time.as_nanos() as Nanos)))
            });
        };
        self.input.prepare()?;
        let found = team.is_first().then(|| Inputs::find(&self.paths)).transpose();
        let inputs = Inputs::shared(found.map_err(as_hpcprof_fails)?, team);
        let division = self.division(&inputs);
        let Some(inputs) = ranks::divide(inputs, division) else { return Ok(()) };
        let team = inputs.team();
        if self.level() >= 2 {
            tell_inputs(&inputs);
        }
        let destination = (!self.dry_run && team.is_first()).then(|| self.destination(&inputs));
        let (name, destination) = destination.transpose()?.unzip();
        phase("finding the inputs");
        let mut paths = self.read(&inputs)?;
        phase("building the tree");
        if team.is_first() {
            self.check(&paths, &options)?;
        }
        let has_acted = self.agent().map(|agent| agent.apply(&mut paths)).transpose();
        if has_acted.context("cannot keep the agent's values in a temporary file; set TMPDIR")? == Some(false)
        {
            console::warn(
                "the agent has no effect: it acts on PAPI_TOT_CYC and WALLCLOCK, and neither was measured",
            );
        }

        let has_values = match self.dry_run {
            false => {
                let mut written = None;
                ranks::write_together(team, destination, |new| {
                    hpctoolkit::write(&paths, &options, new).map(|done| written = Some(done))
                })?;
                written
                    .iter()
                    .filter(|_| self.level() >= 2)
                    .for_each(|written| tell_sources(&written.sources));
                if let Some(name) = name.filter(|_| self.level() >= 1) {
                    console::to_stdout(|out| writeln!(out, "{}", name.display()))?;
                }
                written.is_some_and(|written| written.has_values)
            }
            true => paths.check_all(),
        };
        phase("the threads' values");
        tell_losses(&paths.late_losses()?);
        calls::absence(&paths.profile)
            .filter(|_| !has_values)
            .iter()
            .for_each(|absence| console::warn(absence));
        let threads = paths.thread_count() as u64;
        let contexts = paths.profile.contexts.len() as u64;
        if self.dry_run || self.level() >= 2 {
            let outcome = if self.dry_run { "; nothing was written" } else { "" };
            console::note(&format!(
                "{}, {}{outcome}",
                counted(threads, "thread"),
                counted(contexts, "context")
            ));
        }
        if self.level() >= 2 {
            ranks::tell_memory(team);
        }
        Ok(())
    }

    /// The XML keeps its arguments apart. Unless they can stay on disk, each is then read by itself.
    fn division(&self, inputs: &Inputs) -> Division {
        let is_streamed = inputs.can_stream() && self.input.selection() == Selection::default();
        match inputs.division(Detail::Full) {
            Division::Parts if self.format == Format::Xml && self.paths.len() > 1 && !is_streamed => {
                Division::None("with --format xml, these arguments are not divided".to_owned())
            }
            Division::Gathered => Division::None("this input has no call paths to divide".to_owned()),
            division => division,
        }
    }

    fn write_options(&self) -> Result<WriteOptions> {
        let xml = self.format == Format::Xml;
        let statistics = self.statistics();
        let thread_values = !self.no_thread_local && self.metric_db != Some(false);
        if statistics.threads && !thread_values && !xml {
            bail!(UsageError(
                "-M thread asks for the values that --metric-db no leaves out; drop one".to_owned()
            ));
        }
        for (flag, is_given) in [("--struct-id", self.struct_id), ("--force-metric", self.force_metric)] {
            if is_given && !xml {
                console::warn(&format!("{flag} changes only experiment.xml; add --format xml for that"));
            }
        }
        Ok(WriteOptions {
            title: self.title.clone().or(self.name.clone()),
            xml,
            statistics,
            thread_values,
            traces: !self.no_traces,
            sources: !self.no_source,
            merge_names: self.remove_redundancy,
            structure_ids: self.struct_id,
            addresses: self.level() >= 3,
            indent: self.level() >= 5,
        })
    }

    fn destination(&self, inputs: &Inputs) -> Result<(PathBuf, Destination)> {
        let named = self.db.as_ref().or(self.forced_output.as_ref()).or(self.output.as_ref());
        let mut path = named.cloned().unwrap_or_else(|| naming::default(&self.paths[0]));
        let force = self.force || self.forced_output.is_some();
        let is_free = path.symlink_metadata().is_err()
            || path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        if !is_free && !force {
            let fresh = naming::fresh(&path);
            console::warn(&printable(&format!(
                "{} exists, so the database is {}; --force replaces it",
                path.display(),
                fresh.display()
            )));
            path = fresh;
        }
        let spared = self.input.paths_to_spare(inputs, &path);
        let destination = Destination::directory(&path, outputs::DATABASE, force, &spared)?;
        Ok((path, destination))
    }

    fn read(&self, inputs: &Inputs) -> Result<CallPaths> {
        let mut options = ReadOptions {
            keep_statements: self.normalize == Normalize::None,
            only_programs: self.only_exe.clone(),
            ..self.input.read_options()
        };
        options.symbols.dwarf_limit.get_or_insert(DEFAULT_DWARF_LIMIT);
        let selection = self.input.selection();
        let whole = |inputs: &Inputs| {
            let mut part = inputs.read(&options)?;
            part.forget_sending_spans();
            Ok::<_, ReadError>(selection.apply(part)?)
        };
        let read = || {
            let streamed =
                (selection == Selection::default()).then(|| inputs.streamed(&self.paths, &options));
            streamed.flatten().unwrap_or_else(|| {
                let groups = match self.format {
                    Format::Xml if self.paths.len() > 1 => self
                        .paths
                        .chunks(1)
                        .map(|path| whole(&Inputs::find(path)?))
                        .collect::<Result<_, _>>()?,
                    _ => vec![whole(inputs)?],
                };
                Ok(CallPaths::of(groups, &options, inputs.team())?)
            })
        };
        let paths = console::with_progress(&options.progress, inputs.total_bytes(), read)
            .map_err(as_hpcprof_fails)?;
        paths.profile.frame.notes.iter().for_each(|note| console::note(&printable(note)));
        tell_losses(&paths.profile);
        Ok(paths)
    }

    fn check(&self, paths: &CallPaths, options: &WriteOptions) -> Result<()> {
        let first = self.paths[0].display();
        let threads = paths.thread_count();
        if threads == 0 {
            let absence = calls::absence(&paths.profile).filter(|_| self.only_exe.is_empty());
            let why = absence.unwrap_or_else(|| {
                "no thread ran a program that --only-exe names; give the file's base name".to_owned()
            });
            bail!(UsageError(format!("{first}: {why}")));
        }
        if options.xml && options.statistics.threads && threads > MOST_THREAD_COLUMNS && !self.force_metric {
            bail!(UsageError(format!(
                "-M thread would make columns for {threads} threads; add --force-metric to allow it, or use -M stats"
            )));
        }
        Ok(())
    }
}

/// A database has no place for health, so each loss is named here.
fn tell_losses(profile: &Profile) {
    for loss in profile.health.rows().take(MOST_LOSSES_NAMED) {
        let times = if loss.count > 1 { format!(" ({} times)", loss.count) } else { String::new() };
        console::warn(&printable(&format!(
            "{}: {}{times}",
            &profile.strings[loss.source], &profile.strings[loss.description]
        )));
    }
    if let Some(rest @ 1..) = profile.health.len().checked_sub(MOST_LOSSES_NAMED) {
        console::warn(&format!("and {rest} more, which `perfloom table health` lists"));
    }
}

fn tell_sources(sources: &hpctoolkit::SourceReport) {
    for (name, copy) in &sources.copied {
        console::note(&printable(&format!("copied {name} to {copy}")));
    }
    for name in &sources.lost {
        console::note(&printable(&format!("cannot find {name}; try -I or -R")));
    }
    for name in &sources.withheld {
        let why = "its ending is not a source file's; -I with its directory allows it";
        console::note(&printable(&format!("did not copy {name}, as {why}")));
    }
}
