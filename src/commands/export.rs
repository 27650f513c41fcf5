use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use perfloom_api::{EXPORT_FORMATS, ExportFormat};
use perfloom_output::Request;

use crate::console;
use crate::input::Input;
use crate::staging::Destination;
use crate::usage_error::UsageError;

fn format() -> impl TypedValueParser<Value = &'static ExportFormat> {
    let values = EXPORT_FORMATS.iter().map(|format| PossibleValue::new(format.name).help(format.about));
    PossibleValuesParser::new(values).try_map(|name| ExportFormat::named(&name).ok_or("no such format"))
}

/// Write a profile in another tool's format
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom export run1 --format folded -o app.folded")]
pub struct Export {
    /// The format to write
    #[arg(long, value_parser = format())]
    format: &'static ExportFormat,
    /// The file or directory to write, or - for standard output (not for rocpd, otf2 and parquet)
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// For folded and pprof: only this metric, by its name or the start of it [default for folded: CPU time]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Replace an existing file, or the directory of an earlier export
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    input: Input,
}

impl Export {
    pub fn run(self) -> anyhow::Result<()> {
        let Self { format, output, metric, force, input: Input { paths, flags } } = &self;
        if metric.is_some() {
            format.check_metric("--metric").map_err(UsageError)?;
        }
        let inputs = flags.find(paths)?;
        let destination = if format.is_stream() && output == Path::new("-") {
            None
        } else {
            let spared = flags.paths_to_spare(&inputs, output);
            let kind = format.directory_kind();
            Some(Destination::new(Request { path: output, kind, force: *force, inputs: &spared })?)
        };

        let tables = format.load(&flags.loader(flags.options()), &inputs)?;
        let name = paths[0].to_string_lossy();
        let export = perfloom_api::Export::new(format, &tables, metric.as_deref(), &name, flags)?;
        match destination {
            Some(destination) => destination.write_export(&export),
            None => console::to_stdout(|out| export.write_stream(out)),
        }
    }
}
