//! The changes as a page: the summary with the culprit, what is left out, flame graphs, and tables.

use std::io::{self, Write};

use super::changes::Changes;
use super::flame::{Graph, class};
use super::listing::Section;
use super::outcome::Outcome;
use super::row::{Change, ChangeKind};
use crate::html::{escaped, write_head};
use crate::units::{count, counted};

const STYLE: &str = include_str!("page.css");

/// A table keeps up to this many further rows folded away.
const MOST_FOLDED: usize = 500;

fn write_figure(row: &Change, out: &mut impl Write) -> io::Result<()> {
    let change =
        if row.is_marked() && row.estimate.base > 0.0 { row.growth() } else { row.word().to_owned() };
    write!(
        out,
        "<div><dt>{}<dd>{} <span class=\"{}\">{change}</span></div>",
        escaped(row.metric()),
        row.range(),
        class(row)
    )
}

impl Changes<'_> {
    fn write_summary(&self, graphs: &[Graph], out: &mut impl Write) -> io::Result<()> {
        write!(out, "<section id=\"summary\"><h2 class=\"lead\">{}</h2>", escaped(&self.lead_sentence()))?;
        let (cores, statements) = (self.cores_sentence(), self.statements());
        cores.iter().try_for_each(|sentence| write!(out, "<p class=\"statement\">{sentence}</p>"))?;
        for statement in &statements {
            let name = format!(
                "<span class=\"{}\">{}</span>",
                class(statement.row),
                escaped(&statement.row.short_name())
            );
            let name = match graphs.iter().find_map(|graph| graph.id_for(statement.row)) {
                Some(id) => format!("<a href=\"#{id}\" title=\"Show it in the flame graph\">{name}</a>"),
                None => name,
            };
            write!(
                out,
                "<p class=\"statement\">{}{name}{}</p>",
                escaped(&statement.before),
                escaped(&statement.after)
            )?;
        }
        if cores.is_none() && statements.is_empty() {
            write!(out, "<p class=\"statement\">No single part of the run stands out beyond the noise.</p>")?;
        }
        write!(out, "<dl>")?;
        self.totals().filter(|row| row.breakdown().is_none()).try_for_each(|row| write_figure(row, out))?;
        writeln!(out, "</dl></section>")
    }

    fn write_outcome(&self, outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
        let (kind, lines) = match outcome {
            Outcome::Passed(caveats) => ("Passed", &caveats[..]),
            Outcome::Failed(culprits) => ("Failed", &culprits[..]),
            Outcome::Undecided(_) => ("Undecided", &[][..]),
        };
        let headline = self.headline(outcome).map(|line| format!("{kind}: {line}"));
        if headline.is_none() && lines.is_empty() {
            return Ok(());
        }
        write!(out, "<section id=\"gate\" class=\"{kind}\">")?;
        headline.iter().try_for_each(|line| write!(out, "<h2>{}</h2>", escaped(line)))?;
        lines.iter().try_for_each(|line| write!(out, "<p>{}</p>", escaped(line)))?;
        writeln!(out, "</section>")
    }

    fn omissions(&self, graphs: &[Graph], sections: &[Section]) -> Vec<String> {
        let mut sentences = self.uncompared();
        sentences.extend(graphs.iter().filter_map(Graph::omission));
        let beyond: usize = sections.iter().map(|it| it.left_out.len().saturating_sub(MOST_FOLDED)).sum();
        let listed: usize = sections.iter().map(|it| it.rows.len() + it.left_out.len()).sum();
        if beyond > 0 {
            sentences.push(format!(
                "The tables have no room for {} that changed.",
                counted(beyond as u64, "more row")
            ));
        }
        if listed < self.rows.len() {
            sentences.push(format!(
                "The tables leave out {} of {}, which changed little or only repeat another row. \
                 The same command with --format csv prints every row.",
                count((self.rows.len() - listed) as u64),
                counted(self.rows.len() as u64, "row")
            ));
        }
        sentences
    }

    /// `caption` gives the text of a row's last cell.
    fn write_table(
        rows: &[&Change],
        caption: impl Fn(&Change) -> String,
        out: &mut impl Write,
    ) -> io::Result<()> {
        write!(out, "<table><tr><th>base<th>new<th>change<th>noise<th>verdict<th>name")?;
        for row in rows {
            let [base, new, growth, noise, verdict] = row.cells();
            let scope = if row.is_whole() { "whole" } else { "part" };
            write!(out, "<tr class=\"{scope}\"><td>{base}<td>{new}<td>{growth}<td>{noise}")?;
            write!(out, "<td><span class=\"{}\">{verdict}</span><td>{}", class(row), escaped(&caption(row)))?;
            row.place().iter().try_for_each(|place| write!(out, " <small>{}</small>", escaped(place)))?;
        }
        write!(out, "</table>")
    }

    fn write_section(&self, section: &Section, out: &mut impl Write) -> io::Result<()> {
        write!(out, "<section><h2>{}</h2>", escaped(&section.heading))?;
        Self::write_table(&section.rows, |row| self.caption(row), out)?;
        let folded = &section.left_out[..section.left_out.len().min(MOST_FOLDED)];
        if !folded.is_empty() {
            write!(out, "<details><summary>{} more that changed</summary>", folded.len())?;
            // These rows no longer stand below the total that says their metric.
            let caption = |row: &Change| match section.rows[0].is_whole() {
                true => format!("{}: {}", row.metric(), self.caption(row)),
                false => self.caption(row),
            };
            Self::write_table(folded, caption, out)?;
            write!(out, "</details>")?;
        }
        writeln!(out, "</section>")
    }

    /// `sides` names the runs of the base, and the new ones.
    pub fn write_page(&self, sides: [&str; 2], outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
        let [base, new] = sides;
        write_head(&format!("perfloom diff: {base} and {new}"), STYLE, out)?;
        writeln!(out, "<h1><small>base</small> {} <small>new</small> {}</h1>", escaped(base), escaped(new))?;

        let nested = self.comparison.breakdowns.iter().enumerate().filter(|(_, of)| !of.source.is_flat());
        let graphs: Vec<Graph> =
            nested.filter_map(|(number, of)| Graph::new(number, of, &self.rows)).collect();
        let sections = self.sections(&ChangeKind::ALL);
        // Figures that cannot be trusted must not come before the reason.
        if matches!(outcome, Outcome::Undecided(_)) {
            self.write_outcome(outcome, out)?;
            self.write_summary(&graphs, out)?;
        } else {
            self.write_summary(&graphs, out)?;
            self.write_outcome(outcome, out)?;
        }
        let omissions = self.omissions(&graphs, &sections);
        if !omissions.is_empty() {
            write!(out, "<section id=\"left-out\"><h2>What this page leaves out</h2>")?;
            omissions.iter().try_for_each(|sentence| write!(out, "<p>{}</p>", escaped(sentence)))?;
            writeln!(out, "</section>")?;
        }
        graphs.iter().try_for_each(|graph| graph.write(out))?;
        sections.iter().try_for_each(|section| self.write_section(section, out))
    }
}
