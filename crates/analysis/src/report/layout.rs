//! The report's text for a terminal: all of it, or what fits on one page.

use super::page::{Block, Column, Page, Priority, Section};
use crate::units::fitted;

const PAGE_LINES: usize = 60;

/// The rows that a table keeps in the two shorter forms of a section, and in those of an essential one.
const ROWS: [usize; 2] = [3, 5];
const ESSENTIAL_ROWS: [usize; 2] = [5, 10];

/// An essential section is shown with at least so many lines, where the page cannot hold more.
const LEAST_LINES: usize = 6;

const FOOTER_WIDTH: usize = 116;

fn aligned(columns: &[Column], rows: &[Vec<String>]) -> Vec<String> {
    let header: Vec<String> = columns.iter().map(|column| column.title.to_owned()).collect();
    let rows = || [&header].into_iter().chain(rows);
    let width = |column: usize| rows().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).zip(columns).map(|((cell, &width), column)| {
            if column.is_numeric { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows().map(line).collect()
}

/// The lines below a section's heading. Whatever is cut from a table is counted in a line after it.
fn lines(section: &Section, most_rows: usize) -> Vec<String> {
    let (mut lines, mut rows_cut) = (Vec::new(), 0);
    for (position, block) in section.blocks.iter().enumerate() {
        match block {
            Block::Line { text } => lines.push(text.clone()),
            Block::Table { columns, rows } => {
                let has_rest = matches!(section.blocks.get(position + 1), Some(Block::Rest { .. }));
                // One row takes no more room than the line which says that it is missing.
                let is_cut = rows.len() > most_rows.saturating_add(usize::from(!has_rest));
                let shown = if is_cut { most_rows } else { rows.len() };
                lines.extend(aligned(columns, &rows[..shown]));
                rows_cut = if has_rest { rows.len() - shown } else { 0 };
                lines.extend(
                    (is_cut && !has_rest).then(|| format!("and {} more with --all", rows.len() - shown)),
                );
            }
            Block::Figures { figures } => {
                let parts =
                    figures.iter().flat_map(|it| [(it.title, Some(&it.text)), ("", it.bars.as_ref())]);
                lines.extend(parts.filter_map(|(title, text)| Some(format!("{title:<9}{}", text?))));
            }
            Block::Rest { count, table } => lines.push(format!(
                "and {} more in `perfloom table {table}`",
                count + std::mem::take(&mut rows_cut)
            )),
        }
    }
    lines
}

/// The wordings of a section, from the shortest to the whole. The one before the whole is the usual one.
fn forms(section: &Section) -> Vec<Vec<String>> {
    if section.is_indivisible {
        return vec![lines(section, usize::MAX); 2];
    }
    let is_essential = section.priority == Priority::Essential;
    let mut forms = match (section.short_forms.is_empty(), is_essential) {
        (false, _) => section.short_forms.clone(),
        (true, true) => ESSENTIAL_ROWS.map(|rows| lines(section, rows)).into(),
        (true, false) => ROWS.map(|rows| lines(section, rows)).into(),
    };
    if is_essential && section.short_forms.is_empty() && forms[0].len() > LEAST_LINES + 1 {
        forms.insert(0, [&forms[0][..LEAST_LINES], &["and more with --all".to_owned()]].concat());
    }
    forms.push(lines(section, usize::MAX));
    forms
}

fn joined<'a>(sections: impl Iterator<Item = (&'a Section, &'a Vec<String>)>) -> String {
    let text = |(section, lines): (&Section, &Vec<String>)| {
        lines.iter().fold(format!("{}\n", section.heading), |text, line| text + "  " + line + "\n")
    };
    sections.map(text).collect::<Vec<_>>().join("\n")
}

impl Page {
    /// All of it, however long.
    pub fn text(&self) -> String {
        whole(&self.sections)
    }
}

fn whole(sections: &[Section]) -> String {
    let all: Vec<Vec<String>> = sections.iter().map(|section| lines(section, usize::MAX)).collect();
    joined(sections.iter().zip(&all))
}

/// A section takes its lines, its heading, and an empty line.
fn height(form: &[String]) -> usize {
    form.len() + 2
}

/// For each section, the position of the form in which it fits into `room` lines, if any does.
fn choose(sections: &[Section], forms: &[Vec<Vec<String>>], mut room: usize) -> Vec<Option<usize>> {
    let mut order: Vec<usize> = (0..sections.len()).collect();
    order.sort_by_key(|&at| sections[at].priority);
    let (essential, others) =
        order.split_at(order.partition_point(|&at| sections[at].priority == Priority::Essential));
    let mut chosen: Vec<Option<usize>> = vec![None; sections.len()];
    let mut grow = |at: usize, longest: usize, may_appear: bool| {
        let taken = chosen[at].map_or(0, |form| height(&forms[at][form]));
        let fitting =
            (chosen[at].unwrap_or(0)..=longest).rfind(|&form| height(&forms[at][form]) <= room + taken);
        if let Some(form) = fitting.filter(|_| may_appear || chosen[at].is_some()) {
            room = room + taken - height(&forms[at][form]);
            chosen[at] = Some(form);
        }
    };
    essential.iter().for_each(|&at| grow(at, 0, true));
    essential.iter().chain(others).for_each(|&at| grow(at, forms[at].len() - 2, true));
    order.iter().for_each(|&at| grow(at, forms[at].len() - 1, false));
    chosen
}

/// The sections stay in their order. A last line says what was left out.
pub fn one_page(sections: &[Section]) -> String {
    let text = whole(sections);
    if text.lines().count() <= PAGE_LINES {
        return text;
    }
    let forms: Vec<_> = sections.iter().map(forms).collect();
    let chosen = choose(sections, &forms, PAGE_LINES - 1);
    let shown = sections.iter().zip(&forms).zip(&chosen);
    let text = joined(shown.filter_map(|((section, forms), &form)| Some((section, &forms[form?]))));

    let left_out = sections.iter().zip(&chosen).filter(|(_, form)| form.is_none());
    let mut titles =
        Vec::from_iter(left_out.filter_map(|(section, _)| section.heading.split([':', ',']).next()));
    titles.dedup();
    let footer = match titles.is_empty() {
        true => "`perfloom report --all` shows the tables whole.".to_owned(),
        false => format!("`perfloom report --all` adds: {}", titles.join(", ")),
    };
    format!("{text}\n{}\n", fitted(&footer, FOOTER_WIDTH))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PRIORITIES: [Priority; 4] = [Priority::Essential, Priority::High, Priority::Medium, Priority::Low];

    fn page(sections: &[(usize, usize, usize)]) -> Page {
        let mut page = Page::default();
        for (number, &(priority, lines, rows)) in sections.iter().enumerate() {
            page.priority = PRIORITIES[priority];
            page.heading(&format!("Section {number}: of a test"));
            (0..lines).for_each(|_| page.line("words"));
            page.table(["row"], (0..rows).map(|row| [row.to_string()]));
            page.rest(2 * rows, rows, "rows");
        }
        page
    }

    proptest! {
        #![proptest_config(crate::sketch::seeded())]
        #[test]
        fn any_sections_fit_one_page(sections in prop::collection::vec((0..4usize, 0..30usize, 0..30usize), 1..25)) {
            let text = one_page(&page(&sections).sections);
            prop_assert!(text.lines().count() <= PAGE_LINES, "{text}");
        }
    }

    #[test]
    fn rows_that_are_cut_are_counted_and_the_least_section_goes_first() {
        let text = one_page(&page(&[(3, 20, 10), (0, 4, 0), (1, 20, 10), (2, 10, 30)]).sections);
        assert!(
            text.ends_with("adds: Section 0\n") && text.contains("and 55 more in `perfloom table rows`"),
            "{text}"
        );
    }
}
