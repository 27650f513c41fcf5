//! The scaling as a page: the summary, the plots, and the tables.

use std::io::{self, Write};

use super::functions::GOOD_EFFICIENCY;
use super::listing::{FUNCTION_TITLES, SIZE_TITLES, factor_cell};
use super::plot::{Line, MOST_LINES, Plot};
use super::sizes::{FACTORS, Mode, Size};
use super::study::Scaling;
use super::summary::{number, percent, time};
use crate::html::{escaped, write_head};
use crate::units::{count, counted};

const STYLE: &str = include_str!("page.css");

/// A factor below this is shown as poor, and one from here to [`GOOD_EFFICIENCY`] as fair.
const POOR: f64 = 0.6;

fn write_table<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    out: &mut impl Write,
) -> io::Result<()> {
    let class = |title: &str| if title.starts_with('<') { " class=\"text\"" } else { "" };
    write!(out, "<div class=\"wide\"><table><tr>")?;
    titles
        .iter()
        .try_for_each(|title| write!(out, "<th{}>{}", class(title), title.trim_start_matches('<')))?;
    for row in rows {
        write!(out, "<tr>")?;
        titles
            .iter()
            .zip(row)
            .try_for_each(|(title, cell)| write!(out, "<td{}>{}", class(title), escaped(&cell)))?;
    }
    write!(out, "</table></div>")
}

impl Scaling<'_> {
    fn line(&self, name: &str, value: impl Fn(&Size) -> Option<f64>) -> Line {
        Line { name: name.to_owned(), values: self.sizes.iter().map(value).collect(), is_ideal: false }
    }

    fn write_plots(&self, out: &mut impl Write) -> io::Result<()> {
        let sizes = &Vec::from_iter(self.sizes.iter().map(|size| size.size));
        let ideal = |value: &dyn Fn(&Size) -> f64| Line {
            is_ideal: true,
            ..self.line("ideal", |size| Some(value(size)))
        };
        write!(out, "<section id=\"plots\">")?;
        let speed = match self.mode {
            Mode::Strong => {
                let lines = vec![self.line("speed-up", |size| Some(size.speedup)), ideal(&|size| size.ratio)];
                Plot { title: "Speed-up", sizes, lines, shown: number, follows_sizes: true }
            }
            Mode::Weak => {
                let lines =
                    vec![self.line("time", |size| Some(size.length)), ideal(&|_| self.sizes[0].length)];
                Plot { title: "Time of the run", sizes, lines, shown: time, follows_sizes: false }
            }
        };
        speed.write(out)?;

        let mut lines = vec![self.line("efficiency", |size| Some(size.efficiency()))];
        let factors = self.single_factors().map(|factor| self.line(factor.name, factor.value));
        lines.extend(factors);
        Plot { title: "Efficiency, and its factors", sizes, lines, shown: percent, follows_sizes: false }
            .write(out)?;

        let stopped = self.stopped();
        let lines = Vec::from_iter(stopped.iter().take(MOST_LINES).map(|function| Line {
            name: function.name.to_owned(),
            values: function.points.iter().map(|point| Some(point.lost().max(0.0))).collect(),
            is_ideal: false,
        }));
        if !lines.is_empty() {
            let title = match stopped.len() {
                ..=MOST_LINES => "Time lost in the functions that stop scaling".to_owned(),
                all => format!("Time lost in the first {MOST_LINES} of {all} functions that stop scaling"),
            };
            Plot { title: &title, sizes, lines, shown: time, follows_sizes: false }.write(out)?;
        }
        writeln!(out, "</section>")
    }

    fn write_factors(&self, out: &mut impl Write) -> io::Result<()> {
        let known =
            FACTORS.iter().filter(|factor| self.sizes.iter().any(|size| (factor.value)(size).is_some()));
        let known = Vec::from_iter(known);
        if known.is_empty() {
            return Ok(());
        }
        write!(
            out,
            "<section id=\"factors\"><h2>Where the efficiency goes</h2><p class=\"key\">Each of POP's factors is the \
             product of those set in below it, and 100% loses nothing.</p><div class=\"wide\"><table><tr><th class=\"text\">size"
        )?;
        self.sizes.iter().try_for_each(|size| write!(out, "<th>{}", count(size.size.into())))?;
        write!(out, "<th class=\"text\">when it falls")?;
        for factor in known {
            write!(out, "<tr><td class=\"factor\" style=\"--depth:{}\">{}", factor.depth, factor.name)?;
            for value in self.sizes.iter().map(factor.value) {
                let class = match value {
                    Some(..POOR) => "poor",
                    Some(..GOOD_EFFICIENCY) => "fair",
                    _ => "good",
                };
                write!(out, "<td><span class=\"{class}\">{}</span>", factor_cell(value))?;
            }
            write!(out, "<td class=\"text key\">{}", factor.meaning)?;
        }
        writeln!(out, "</table></div></section>")
    }

    fn write_functions(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "<section id=\"functions\"><h2>{}</h2>", self.functions_heading())?;
        let stopped = self.stopped();
        if stopped.is_empty() {
            write!(out, "<p>{}</p>", self.without_functions())?;
        } else {
            write_table(FUNCTION_TITLES, stopped.iter().map(|function| self.function_cells(function)), out)?;
        }
        if stopped.len() < self.functions.len() {
            write!(
                out,
                "<p class=\"key\">Left out: {} with good scaling or a small loss. The same command with --by function \
                 prints them all.</p>",
                counted((self.functions.len() - stopped.len()) as u64, "function")
            )?;
        }
        writeln!(out, "</section>")
    }

    pub fn write_page(&self, out: &mut impl Write) -> io::Result<()> {
        write_head(
            &format!("perfloom scaling: {} to {}", self.sizes[0].names(), self.largest().names()),
            STYLE,
            out,
        )?;
        writeln!(out, "<h1>{}</h1>", self.sizes_heading())?;
        write!(out, "<section id=\"summary\"><h2 class=\"lead\">{}</h2>", self.lead_sentence())?;
        for sentence in self.sentences() {
            write!(out, "<p class=\"statement\">{}</p>", escaped(&sentence))?;
        }
        for warning in self.warnings() {
            write!(
                out,
                "<p class=\"statement\"><span class=\"fair\">warning</span> {}</p>",
                escaped(&warning)
            )?;
        }
        writeln!(out, "</section>")?;
        self.write_plots(out)?;
        write!(out, "<section id=\"sizes\"><h2>Speed-up</h2>")?;
        write_table(SIZE_TITLES, self.sizes.iter().map(Size::cells), out)?;
        writeln!(out, "</section>")?;
        self.write_factors(out)?;
        self.write_functions(out)
    }
}
