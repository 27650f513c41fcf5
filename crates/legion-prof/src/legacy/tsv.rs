//! How the legacy viewer's tables are written.

use std::fs::File;
use std::io;
use std::path::Path;

use perfloom_model::*;

pub fn table(path: &Path, header: &str) -> io::Result<csv::Writer<File>> {
    let mut table =
        csv::WriterBuilder::new().delimiter(b'\t').buffer_capacity(1 << 16).from_writer(File::create(path)?);
    table.write_record(header.split(' '))?;
    Ok(table)
}

/// One line of a table. It keeps its room from line to line, and `csv` has a fast path for it.
#[derive(Default)]
pub struct Cells {
    record: csv::ByteRecord,
    cell: String,
}

impl Cells {
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.record.push_field(text.as_bytes());
        self
    }

    /// One cell of two parts.
    pub fn joined(&mut self, first: &str, second: &str) -> &mut Self {
        first.clone_into(&mut self.cell);
        self.cell.push_str(second);
        self.record.push_field(self.cell.as_bytes());
        self
    }

    pub fn number(&mut self, number: Option<u64>) -> &mut Self {
        let mut digits = itoa::Buffer::new();
        self.text(number.map_or("", |number| digits.format(number)))
    }

    pub fn microseconds(&mut self, time: Option<Nanos>) -> &mut Self {
        match time {
            None => self.text(""),
            Some(time @ ..0) => self.text(&format!("{}.{:03}", time / 1000, time % 1000)),
            Some(time) => {
                let fraction = [100, 10, 1].map(|place| char::from(b'0' + (time % 1000 / place % 10) as u8));
                itoa::Buffer::new().format(time / 1000).clone_into(&mut self.cell);
                self.cell.push('.');
                self.cell.extend(fraction);
                self.record.push_field(self.cell.as_bytes());
                self
            }
        }
    }

    /// Writes the line, and starts the next.
    pub fn end_line(&mut self, table: &mut csv::Writer<File>) -> io::Result<()> {
        table.write_byte_record(&self.record)?;
        self.record.clear();
        Ok(())
    }
}
