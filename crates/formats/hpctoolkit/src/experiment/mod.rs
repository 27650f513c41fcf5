//! The older databases: `experiment.xml`, with a metric-db file and a trace for each thread.

mod columns;
mod document;
mod elements;
mod merged_traces;
mod metric_db;
mod metric_table;
mod read_tree;
mod read_values;
mod write_tree;
mod write_values;

use std::io::BufReader;
use std::path::Path;

use perfloom_input::stream::{BROKEN_STREAM, Stream, source_name};
use perfloom_input::{ReadError, ReadOptions};
use perfloom_model::{Builder, Losses, Profile};

pub use document::FILE;
pub use merged_traces::FILE as MERGED_TRACES;
pub use metric_db::{ENDING as METRIC_DB_ENDING, MAGIC as METRIC_DB_MAGIC};
pub use write_values::write;

pub const FORMAT_NAME: &str = "HPCToolkit experiment";

pub fn recognises(head: &[u8]) -> bool {
    let head = perfloom_input::text::start(head);
    // The DTD, which may lie beside the document, has the name too, but neither as a tag nor as a type.
    let has = |sign: &str| memchr::memmem::find(&head[..head.len().min(1 << 12)], sign.as_bytes()).is_some();
    head.starts_with(b"<") && (has("<HPCToolkitExperiment") || has("DOCTYPE HPCToolkitExperiment"))
}

pub fn read(path: &Path, options: &ReadOptions) -> Result<Profile, ReadError> {
    let (mut builder, mut losses) = (Builder::new(FORMAT_NAME), Losses::default());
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
    if let Err(fault) = outcome {
        losses.add(BROKEN_STREAM, 1, || fault);
    }
    read_values::add(&experiment, &directory, &mut builder, &mut losses);
    builder.report(&source_name(path), &losses);
    Ok(builder.finish()?)
}
