//! The older databases: `experiment.xml`, with a metric-db file and a trace for each thread.

mod columns;
mod elements;
mod metric_db;
mod metric_table;
mod read_tree;
mod read_values;
mod write_tree;
mod write_values;

use std::io::BufReader;
use std::path::{Path, PathBuf};

use perfloom_model::{Builder, Losses, Profile, merge};

use crate::registry::Format;
use crate::stream::{BROKEN_STREAM, Stream, source_name};
use crate::{ReadError, ReadOptions};
pub use metric_db::{ENDING as METRIC_DB_ENDING, MAGIC as METRIC_DB_MAGIC};
pub use write_values::write;

pub const FILE: &str = "experiment.xml";

/// The frames that stand for entries.
const MAIN_ROOT: &str = "<program root>";
const THREAD_ROOT: &str = "<thread root>";
const PARTIAL_ROOT: &str = "<partial call paths>";
const IDLE_ROOT: &str = "<no activity>";

pub(crate) const FORMAT: Format = Format {
    name: "HPCToolkit experiment",
    recognises: |head| {
        let head = crate::text::start(head);
        head.starts_with(b"<")
            && memchr::memmem::find(&head[..head.len().min(1 << 12)], b"HPCToolkitExperiment").is_some()
    },
    read: |paths: &[PathBuf], options| {
        paths.iter().map(|path| read(path, options)).collect::<Result<_, _>>().map(merge)
    },
};

fn read(path: &Path, options: &ReadOptions) -> Result<Profile, ReadError> {
    let (mut builder, mut losses) = (Builder::new(FORMAT.name), Losses::default());
    let directory = Path::new(".").join(path.parent().unwrap_or(path));
    let text = BufReader::with_capacity(
        1 << 16,
        Stream::open(path, &options.progress).map_err(ReadError::unreadable(path))?,
    );
    let (experiment, outcome) = read_tree::read(text, &directory, &mut builder);
    if !experiment.has_tree {
        let problem =
            outcome.err().unwrap_or_else(|| "it holds no call paths, as flat profiles do not".to_owned());
        return Err(ReadError::invalid(path, problem, "give the measurements instead"));
    }
    outcome.err().into_iter().for_each(|fault| losses.add(BROKEN_STREAM, 1, || fault));
    read_values::add(&experiment, &directory, &mut builder, &mut losses);
    builder.report(&source_name(path), &losses);
    Ok(builder.finish())
}

/// `text` as an attribute's value. XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    quick_xml::escape::escape(
        text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "?"),
    )
    .into_owned()
}
