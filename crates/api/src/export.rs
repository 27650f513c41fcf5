//! The formats that are written, and writing a profile in one of them.

use std::io::{self, Write};
use std::path::Path;

use perfloom_analysis::{Analysis, TABLES};
use perfloom_format_stacks::{folded, pprof};
use perfloom_format_text_logs::sprof;
use perfloom_format_traces::{Curve, Layout, chrome, perfetto, rocpd};
use perfloom_input::ReadError;
use perfloom_model::{MetricId, Profile};
use perfloom_output::{Destination, DirectoryKind, Restriction};

use crate::error::Error;
use crate::front_end::FrontEnd;
use crate::inputs::Inputs;
use crate::load::{Loader, Needs};
use crate::tables::Tables;
use crate::{metric, outputs};

/// A format that perfloom writes.
pub struct ExportFormat {
    pub name: &'static str,
    pub about: &'static str,
    content: Content,
    writer: Writer,
}

/// What a format holds of a profile.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Timeline,
    Spans,
    Marks,
    CallStacks,
    Tables,
}

#[derive(Clone, Copy)]
enum Writer {
    /// One file that is written from start to end, and so may go to a pipe.
    Stream(fn(&Export, &mut dyn Write) -> io::Result<()>),
    /// One file that the writer creates at the given path.
    File(fn(&Export, &Path) -> io::Result<()>),
    /// The writer fills an empty directory.
    Directory(DirectoryKind, fn(&Export, &Path) -> io::Result<()>),
}

/// The command line and Python both offer exactly these.
pub const EXPORT_FORMATS: &[ExportFormat] = &[
    ExportFormat {
        name: "perfetto",
        about: "Perfetto's protobuf, for ui.perfetto.dev and its trace processor",
        content: Content::Timeline,
        writer: Writer::Stream(|export, mut out| perfetto::write(&export.layout(), &mut out)),
    },
    ExportFormat {
        name: "chrome",
        about: "Chrome's trace event JSON, which most timeline viewers read",
        content: Content::Timeline,
        writer: Writer::Stream(|export, mut out| chrome::write(&export.layout(), &mut out)),
    },
    ExportFormat {
        name: "rocpd",
        about: "AMD's SQLite database, in schema 3",
        content: Content::Timeline,
        writer: Writer::File(|export, path| rocpd::write(&export.layout(), path)),
    },
    ExportFormat {
        name: "otf2",
        about: "A directory with an OTF2 trace of the spans, messages and counters, for Vampir",
        content: Content::Spans,
        writer: Writer::Directory(outputs::OTF2, |export, directory| {
            if let Some(omissions) = perfloom_format_otf2::omissions(export.profile()) {
                export.front_end.note(&omissions);
            }
            perfloom_format_otf2::write(export.profile(), directory)
        }),
    },
    ExportFormat {
        name: "sprof",
        about: "The stamps and marks, as Opticks' SProf.txt",
        content: Content::Marks,
        writer: Writer::Stream(|export, mut out| sprof::write(export.profile(), &mut out)),
    },
    ExportFormat {
        name: "folded",
        about: "One metric's call stacks as lines of text, for flame graph tools",
        content: Content::CallStacks,
        writer: Writer::Stream(|export, mut out| {
            folded::write(export.profile(), export.metrics[0], &mut out)
        }),
    },
    ExportFormat {
        name: "pprof",
        about: "The call stacks with all their metrics, for pprof",
        content: Content::CallStacks,
        writer: Writer::Stream(|export, mut out| pprof::write(export.profile(), &export.metrics, &mut out)),
    },
    ExportFormat {
        name: "parquet",
        about: "A directory with a Parquet file for each table",
        content: Content::Tables,
        writer: Writer::Directory(outputs::PARQUET, |export, directory| {
            perfloom_sql::files::export(export.tables, directory)
        }),
    },
];

impl ExportFormat {
    pub fn named(name: &str) -> Option<&'static Self> {
        EXPORT_FORMATS.iter().find(|format| format.name == name)
    }

    /// `None` if the format is one file.
    pub fn directory_kind(&self) -> Option<DirectoryKind> {
        match self.writer {
            Writer::Directory(kind, _) => Some(kind),
            Writer::Stream(_) | Writer::File(_) => None,
        }
    }

    /// Whether [`Export::write_stream`] can write the format.
    pub fn is_stream(&self) -> bool {
        matches!(self.writer, Writer::Stream(_))
    }

    /// Fails if the format has no use for a metric. `option` is how the user named one.
    pub fn check_metric(&self, option: &str) -> Result<(), String> {
        if self.content == Content::CallStacks {
            return Ok(());
        }
        let with_metrics = EXPORT_FORMATS.iter().filter(|format| format.content == Content::CallStacks);
        let names: Vec<&str> = with_metrics.map(|format| format.name).collect();
        Err(format!("{option} is for the formats {}", names.join(" and ")))
    }

    /// Reads as much of `inputs` as the format holds.
    pub fn load(&self, loader: &Loader, inputs: &Inputs) -> Result<Tables, ReadError> {
        if self.content == Content::Tables {
            let all: Vec<&Analysis> = TABLES.iter().collect();
            return loader.tables(inputs, &all);
        }
        Ok(Tables::of(loader.profile(inputs, Needs::EVERYTHING)?, loader.options.clone()))
    }
}

/// A profile that is known to have what a format holds.
pub struct Export<'a> {
    format: &'static ExportFormat,
    tables: &'a Tables,
    /// For a format of call stacks, at least one metric.
    metrics: Vec<MetricId>,
    front_end: &'a dyn FrontEnd,
}

impl<'a> Export<'a> {
    /// `metric` is the name of the one metric to write, or the start of it. An error names the run as `input`.
    pub fn new(
        format: &'static ExportFormat,
        tables: &'a Tables,
        metric: Option<&str>,
        input: &str,
        front_end: &'a dyn FrontEnd,
    ) -> Result<Self, Error> {
        let metrics = match format.content {
            Content::CallStacks => metric::chosen(&tables.profile, metric, input)?,
            Content::Marks if tables.profile.marks.is_empty() => {
                let problem = "there are no stamps or marks; SProf's format holds only those, so add \
                               perfloom_stamp calls to the program";
                return Err(Error::Lacking { input: input.to_owned(), problem: problem.to_owned() });
            }
            Content::Spans if tables.profile.shown_spans().next().is_none() => {
                let problem = "there are no spans, which an OTF2 trace is made of; `--format perfetto` also \
                               writes samples and counters alone";
                return Err(Error::Lacking { input: input.to_owned(), problem: problem.to_owned() });
            }
            Content::Timeline | Content::Spans | Content::Marks | Content::Tables => Vec::new(),
        };
        Ok(Self { format, tables, metrics, front_end })
    }

    /// `destination` must have been asked for with the format's [`ExportFormat::directory_kind`].
    pub fn write(&self, destination: Destination) -> Result<Option<Restriction>, Error> {
        Ok(match self.format.writer {
            Writer::Stream(write) => destination.write_file(|out| write(self, out)),
            Writer::File(write) => destination.put(|path| write(self, path)),
            Writer::Directory(_, write) => destination.write_directory(|directory| write(self, directory)),
        }?)
    }

    pub fn write_stream(&self, out: &mut dyn Write) -> io::Result<()> {
        match self.format.writer {
            Writer::Stream(write) => write(self, out),
            Writer::File(_) | Writer::Directory(..) => {
                Err(io::Error::other(format!("{} cannot be written to a stream", self.format.name)))
            }
        }
    }

    fn profile(&self) -> &'a Profile {
        &self.tables.profile
    }

    /// Lays the timeline out, and tells the user what other tools will not show of it.
    fn layout(&self) -> Layout<'a> {
        let curves = perfloom_analysis::derived_counters(self.profile())
            .map(|counter| Curve {
                track: counter.track,
                name: counter.name,
                unit: counter.unit,
                points: counter.points,
            })
            .collect();
        let layout = Layout::new(self.profile(), curves);
        for omission in layout.omissions() {
            self.front_end.note(&omission);
        }
        layout
    }
}
