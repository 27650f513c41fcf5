//! How the legacy viewer's tables are written.

use std::fs::File;
use std::io;
use std::path::Path;

use perfloom_model::*;

pub fn table(path: &Path, header: &str) -> io::Result<csv::Writer<File>> {
    let mut table = csv::WriterBuilder::new().delimiter(b'\t').from_writer(File::create(path)?);
    table.write_record(header.split(' '))?;
    Ok(table)
}

pub fn microseconds(time: Nanos) -> String {
    format!("{}.{:03}", time / 1000, time % 1000)
}
