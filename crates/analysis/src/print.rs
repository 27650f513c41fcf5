//! Any table as aligned text, CSV or JSON.

use std::fmt::Write as _;
use std::io::{self, Write};

use arrow_array::RecordBatch;

use crate::cells::{Cell, Column};
use crate::escape::{inert, printable};
use crate::table::Batches;

/// A longer cell pushes its own line out, instead of widening all.
const WIDEST: usize = 64;

/// Text is aligned, so its rows are gone through twice. A table up to this size is kept in between.
const MOST_KEPT_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Text,
    Csv,
    Json,
}

impl Column<'_> {
    fn write(&self, row: usize, style: Style, text: &mut String) {
        text.clear();
        // Writing to a string cannot fail.
        let _ = match (self.cell(row), style) {
            (Cell::Null, _) => Ok(()),
            (Cell::Int(number), _) => write!(text, "{number}"),
            (Cell::Float(number), Style::Text) if number == 0.0 || number.abs() >= 0.01 => {
                write!(text, "{number:.3}")
            }
            (Cell::Float(number), Style::Text) => write!(text, "{number:.2e}"),
            (Cell::Float(number), _) => write!(text, "{number}"),
            (Cell::Text(cell), Style::Text) => text.write_str(&printable(cell)),
            (Cell::Text(cell), _) => text.write_str(&inert(cell)),
        };
    }
}

struct Columns<'a> {
    names: Vec<&'a str>,
    columns: Vec<Column<'a>>,
    rows: usize,
}

impl<'a> Columns<'a> {
    fn of(table: &'a RecordBatch) -> Self {
        Self {
            names: table.schema_ref().fields().iter().map(|field| field.name().as_str()).collect(),
            columns: table.columns().iter().map(Column::of).collect(),
            rows: table.num_rows(),
        }
    }

    fn widen(&self, widths: &mut Vec<usize>) {
        if widths.is_empty() {
            widths.extend(self.names.iter().map(|name| name.len()));
        }
        let mut cell = String::new();
        for (column, width) in self.columns.iter().zip(widths) {
            for row in 0..self.rows {
                column.write(row, Style::Text, &mut cell);
                *width = cell.chars().take(WIDEST).count().max(*width);
            }
        }
    }

    fn text(&self, widths: &[usize], has_heading: bool, out: &mut impl Write) -> io::Result<()> {
        let (mut cell, mut line) = (String::new(), String::new());
        for row in has_heading.then_some(None).into_iter().chain((0..self.rows).map(Some)) {
            line.clear();
            for ((column, name), &width) in self.columns.iter().zip(&self.names).zip(widths) {
                match row {
                    Some(row) => column.write(row, Style::Text, &mut cell),
                    None => (*name).clone_into(&mut cell),
                }
                let _ = match column {
                    Column::Text(_) => write!(line, "{cell:<width$}  "),
                    _ => write!(line, "{cell:>width$}  "),
                };
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }

    fn csv(&self, has_heading: bool, writer: &mut csv::Writer<impl Write>) -> csv::Result<()> {
        if has_heading {
            writer.write_record(&self.names)?;
        }
        let mut cell = String::new();
        for row in 0..self.rows {
            for column in &self.columns {
                column.write(row, Style::Csv, &mut cell);
                writer.write_field(&cell)?;
            }
            writer.write_record(None::<&str>)?;
        }
        Ok(())
    }

    fn json_object(&self, row: usize, out: &mut impl Write) -> io::Result<()> {
        let mut separator = "{\"";
        for (column, name) in self.columns.iter().zip(&self.names) {
            for part in [std::mem::replace(&mut separator, ",\""), name, "\":"] {
                out.write_all(part.as_bytes())?;
            }
            serde_json::to_writer(&mut *out, &column.cell(row))?;
        }
        out.write_all(b"}")
    }
}

fn print_text<'a>(batches: impl Fn() -> Batches<'a>, out: &mut impl Write) -> io::Result<()> {
    let (mut widths, mut kept, mut bytes) = (Vec::new(), Some(Vec::new()), 0);
    for batch in batches() {
        Columns::of(&batch).widen(&mut widths);
        // The first batch may be a whole table, which is in memory anyway and may have been costly to make.
        kept.take_if(|_| bytes > MOST_KEPT_BYTES);
        bytes += batch.get_array_memory_size();
        if let Some(kept) = &mut kept {
            kept.push(batch);
        }
    }
    let again = kept.map_or_else(batches, |kept| Box::new(kept.into_iter()));
    again.enumerate().try_for_each(|(position, batch)| Columns::of(&batch).text(&widths, position == 0, out))
}

fn print_csv(batches: Batches, out: &mut impl Write) -> csv::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for (position, batch) in batches.enumerate() {
        Columns::of(&batch).csv(position == 0, &mut writer)?;
    }
    Ok(writer.flush()?)
}

fn print_json(batches: Batches, out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"[")?;
    let mut separator = "\n";
    for batch in batches {
        let columns = Columns::of(&batch);
        for row in 0..columns.rows {
            out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            columns.json_object(row, out)?;
        }
    }
    out.write_all(b"\n]\n")
}

/// Prints a table a batch at a time. `batches` may be called twice, and must give the same rows.
pub fn print_batches<'a>(
    batches: impl Fn() -> Batches<'a>,
    style: Style,
    out: &mut impl Write,
) -> io::Result<()> {
    match style {
        Style::Text => print_text(batches, out),
        Style::Json => print_json(batches(), out),
        Style::Csv => print_csv(batches(), out).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        }),
    }
}

pub fn print(table: &RecordBatch, style: Style, out: &mut impl Write) -> io::Result<()> {
    print_batches(|| Box::new(std::iter::once(table.clone())), style, out)
}

/// One line `{"name":{...}}` per row.
pub fn print_json_lines(name: &str, table: &RecordBatch, out: &mut impl Write) -> io::Result<()> {
    let columns = Columns::of(table);
    (0..columns.rows).try_for_each(|row| {
        write!(out, "{{\"{name}\":")?;
        columns.json_object(row, out)?;
        out.write_all(b"}\n")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::Table;

    fn printed(style: Style) -> String {
        let rows = [
            ("=cmd|'/c calc'", Some(-5i64), 0.5),
            ("a,\"b\"\n\x1b[2J", None, f64::NAN),
            ("-3", Some(7), 1e21),
        ];
        let table = Table::of(&rows).text("name", |row| row.0).int("n", |row| row.1).float("x", |row| row.2);
        let mut out = Vec::new();
        print(&table.finish(), style, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn csv_has_plain_numbers_and_no_formulas() {
        let expected =
            "name,n,x\n'=cmd|'/c calc',-5,0.5\n\"a,\"\"b\"\"\n\x1b[2J\",,\n-3,7,1000000000000000000000\n";
        assert_eq!(printed(Style::Csv), expected);
    }

    #[test]
    fn json_keeps_text_exactly() {
        let rows: serde_json::Value = serde_json::from_str(&printed(Style::Json)).unwrap();
        assert_eq!(rows[0], serde_json::json!({"name": "=cmd|'/c calc'", "n": -5, "x": 0.5}));
        assert_eq!(rows[1], serde_json::json!({"name": "a,\"b\"\n\x1b[2J", "n": null, "x": null}));
    }

    #[test]
    fn text_has_one_line_per_row_and_no_escape_codes() {
        let text = printed(Style::Text);
        assert_eq!(text.lines().count(), 4);
        assert!(!text.contains('\x1b'));
    }
}
