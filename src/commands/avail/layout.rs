//! A listing as a ruled table, Markdown or CSV.

use perfloom_analysis::{inert, printable};

use super::listing::Listing;

/// No cell is cut to less.
const NARROWEST: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Ruled,
    Markdown,
    Csv(u8),
}

pub struct Layout<'a> {
    pub style: Style,
    pub column_width: Option<usize>,
    pub total_width: Option<usize>,
    pub highlight: &'a dyn Fn(&str) -> String,
}

fn cut(text: &str, width: usize) -> String {
    if text.chars().count() > width {
        text.chars().take(width.saturating_sub(3)).chain("...".chars()).take(width).collect()
    } else {
        text.to_owned()
    }
}

/// The width on a terminal, where colour codes take none.
fn shown_width(text: &str) -> usize {
    text.split('\x1b')
        .enumerate()
        .map(|(at, part)| {
            part.split_once('m').filter(|_| at > 0).map_or(part, |(_, rest)| rest).chars().count()
        })
        .sum()
}

fn widths(rows: &[Vec<String>]) -> Vec<usize> {
    (0..rows[0].len())
        .map(|column| rows.iter().map(|row| shown_width(&row[column])).max().unwrap_or(0))
        .collect()
}

impl Layout<'_> {
    pub fn render(&self, listing: &Listing) -> String {
        let escape = |cell: &String| match self.style {
            Style::Ruled => printable(cell).into_owned(),
            Style::Markdown => printable(cell).replace('|', "\\|").replace('<', "&lt;"),
            Style::Csv(_) => inert(cell).into_owned(),
        };
        let mut rows = vec![listing.titles.iter().map(|title| (*title).to_owned()).collect::<Vec<_>>()];
        rows.extend(listing.rows.iter().map(|row| row.cells.iter().map(escape).collect()));
        let limits = self.limits(widths(&rows));
        for (number, row) in rows.iter_mut().enumerate() {
            for (cell, &limit) in row.iter_mut().zip(&limits) {
                *cell = if number == 0 { cut(cell, limit) } else { (self.highlight)(&cut(cell, limit)) };
            }
        }

        if let Style::Csv(separator) = self.style {
            let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
            // Writing to memory cannot fail.
            rows.iter().for_each(|row| drop(writer.write_record(row)));
            return String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned();
        }
        let widths = widths(&rows);
        let padded =
            |(cell, width): (&String, &usize)| format!("| {cell}{} ", " ".repeat(width - shown_width(cell)));
        let mut lines: Vec<String> =
            rows.iter().map(|row| row.iter().zip(&widths).map(padded).collect::<String>() + "|\n").collect();
        let rule =
            widths.iter().map(|width| format!("|{}", "-".repeat(width + 2))).collect::<String>() + "|\n";
        lines.insert(1, rule.clone());
        if self.style == Style::Ruled {
            [rule.clone(), lines.concat(), rule].concat()
        } else {
            lines.concat()
        }
    }

    /// To fit the total, the widest column gives way first, and the names last.
    fn limits(&self, mut widths: Vec<usize>) -> Vec<usize> {
        widths
            .iter_mut()
            .for_each(|width| *width = self.column_width.map_or(*width, |limit| limit.min(*width)));
        while self
            .total_width
            .is_some_and(|total| widths.iter().map(|width| width + 3).sum::<usize>() + 1 > total)
        {
            let shrinkable = widths.iter_mut().enumerate().filter(|(_, width)| **width > NARROWEST);
            let Some((_, widest)) = shrinkable.max_by_key(|(column, width)| (*column > 0, **width)) else {
                break;
            };
            *widest -= 1;
        }
        widths
    }
}
