use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use clap::{Args, ValueEnum};
use perfloom_analysis::{TABLES, calls};
use perfloom_formats::traces::{Curve, Layout, chrome, perfetto, rocpd};
use perfloom_formats::{folded, pprof, sprof};
use perfloom_model::{MetricId, Profile};
use perfloom_sql::files;

use crate::UsageError;
use crate::input::{Input, Needs};
use crate::sql_tables::read_tables;
use crate::staging::{Destination, refuse_to_replace_input};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Perfetto's protobuf, for ui.perfetto.dev and its trace processor
    Perfetto,
    /// Chrome's trace event JSON, which most timeline viewers read
    Chrome,
    /// AMD's SQLite database, in schema 3
    Rocpd,
    /// The stamps and marks, as Opticks' SProf.txt
    Sprof,
    /// One metric's call stacks as lines of text, for flame graph tools
    Folded,
    /// The call stacks with all their metrics, for pprof
    Pprof,
    /// A directory with a Parquet file for each table
    Parquet,
}

/// Write a profile in another tool's format
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom export perfloom-app-output --format folded -o app.folded")]
pub struct Export {
    /// The format to write
    #[arg(long)]
    format: Format,
    /// The file to write
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// For folded and pprof: only this metric, by its name or the start of it [default for folded: CPU time]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Replace an existing file
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    input: Input,
}

fn layout(profile: &Profile) -> Layout<'_> {
    let curve = |(track, name, unit, points)| Curve { track, name, unit, points };
    let layout = Layout::new(profile, perfloom_analysis::derived_counters(profile).map(curve).collect());
    layout.omissions().iter().for_each(|omission| crate::console::note(omission));
    layout
}

impl Export {
    pub fn run(self) -> anyhow::Result<()> {
        let Input { paths, flags } = &self.input;
        if self.metric.is_some() && !matches!(self.format, Format::Folded | Format::Pprof) {
            return Err(UsageError("--metric is for the formats folded and pprof".to_owned()).into());
        }
        let inputs = flags.find(paths)?;
        refuse_to_replace_input(&inputs, &self.output)?;
        let to_file = |write: &dyn Fn(Destination, &Profile) -> anyhow::Result<()>| {
            let destination = Destination::file(&self.output, self.force)?;
            write(destination, &flags.read(&inputs, Needs::EVERYTHING)?)
        };
        match self.format {
            Format::Perfetto => {
                to_file(&|file, profile| file.write_file(|out| perfetto::write(&layout(profile), out)))
            }
            Format::Chrome => {
                to_file(&|file, profile| file.write_file(|out| chrome::write(&layout(profile), out)))
            }
            Format::Rocpd => to_file(&|file, profile| file.put(|path| rocpd::write(&layout(profile), path))),
            Format::Sprof => to_file(&|file, profile| {
                let advice = "SProf's format holds only those, so add perfloom_stamp calls to the program";
                ensure!(
                    !profile.marks.is_empty(),
                    "{}: there are no stamps or marks; {advice}",
                    paths[0].display()
                );
                file.write_file(|out| sprof::write(profile, out))
            }),
            Format::Folded => to_file(&|file, profile| {
                let metric = self.metrics(profile)?[0];
                file.write_file(|out| folded::write(profile, metric, out))
            }),
            Format::Pprof => to_file(&|file, profile| {
                let metrics = self.metrics(profile)?;
                file.write_file(|out| pprof::write(profile, &metrics, out))
            }),
            Format::Parquet => {
                let what = "an earlier Parquet export";
                let destination = Destination::directory(&self.output, self.force, what, files::is_export)?;
                let tables = read_tables(flags, &inputs, &Vec::from_iter(TABLES), flags.options())?;
                destination.write_directory(|directory| files::export(&tables, directory))
            }
        }
    }

    /// At least one, and the most telling first.
    fn metrics(&self, profile: &Profile) -> anyhow::Result<Vec<MetricId>> {
        let first = self.input.paths[0].display();
        calls::absence(profile).map_or(Ok(()), |absence| Err(anyhow!("{first}: {absence}")))?;
        let Some(wanted) = &self.metric else { return Ok(calls::metrics(profile)) };
        Ok(vec![calls::metric_named(profile, wanted).map_err(|why| anyhow!("{first}: {why}"))?])
    }
}
