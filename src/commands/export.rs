use std::io::{self, Write};
use std::path::{Path, PathBuf};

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
    /// The file to write, or - for standard output (not for rocpd and parquet)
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

/// Where a format goes that is written from start to end.
enum Stream {
    File(Destination),
    Stdout,
}

impl Stream {
    fn to(path: &Path, force: bool) -> anyhow::Result<Self> {
        Ok(if path == Path::new("-") { Self::Stdout } else { Self::File(Destination::file(path, force)?) })
    }

    fn write(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        match self {
            Self::File(file) => file.write_file(|out| write(out)),
            Self::Stdout => crate::console::to_stdout(|out| write(out)),
        }
    }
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
        let read = || flags.read(&inputs, Needs::EVERYTHING);
        let stream = || anyhow::Ok((Stream::to(&self.output, self.force)?, read()?));
        match self.format {
            Format::Perfetto => {
                let (stream, profile) = stream()?;
                stream.write(|mut out| perfetto::write(&layout(&profile), &mut out))
            }
            Format::Chrome => {
                let (stream, profile) = stream()?;
                stream.write(|mut out| chrome::write(&layout(&profile), &mut out))
            }
            Format::Sprof => {
                let (stream, profile) = stream()?;
                let advice = "SProf's format holds only those, so add perfloom_stamp calls to the program";
                ensure!(
                    !profile.marks.is_empty(),
                    "{}: there are no stamps or marks; {advice}",
                    paths[0].display()
                );
                stream.write(|mut out| sprof::write(&profile, &mut out))
            }
            Format::Folded => {
                let (stream, profile) = stream()?;
                let metric = self.metrics(&profile)?[0];
                stream.write(|mut out| folded::write(&profile, metric, &mut out))
            }
            Format::Pprof => {
                let (stream, profile) = stream()?;
                let metrics = self.metrics(&profile)?;
                stream.write(|mut out| pprof::write(&profile, &metrics, &mut out))
            }
            Format::Rocpd => {
                let (file, profile) = (Destination::file(&self.output, self.force)?, read()?);
                file.put(|path| rocpd::write(&layout(&profile), path))
            }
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
