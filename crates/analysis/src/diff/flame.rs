//! The changes as a page with a differential flame graph for each metric. It has no script: a click
//! on a frame follows a link, and the style sheet widens the link's target.

use std::io::{self, Write};

use super::breakdown::{Breakdown, ROOT};
use super::changes::{Change, ChangeKind, Changes, Subject, Verdict};
use super::gate::Outcome;
use crate::printable;

const STYLE: &str = include_str!("flame.css");

/// Browsers flatten elements that lie more than 512 deep.
const DEEPEST: usize = 400;

/// Frames are left out that are narrower than this share of the whole, or beyond this many.
const NARROWEST: f64 = 0.0005;
const MOST_FRAMES: usize = 20_000;

/// Growth by this much gets the strongest colour.
const STRONGEST: f64 = 0.5;

fn escaped(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;").replace('<', "&lt;");
    text.replace('>', "&gt;").replace('"', "&quot;")
}

fn class(row: &Change) -> &'static str {
    match row.verdict {
        Verdict::More | Verdict::New => "more",
        Verdict::Less | Verdict::Gone => "less",
        _ => "same",
    }
}

/// A frame's width stands for both sides, so that what is gone shows as well as what is new.
fn weight(row: &Change) -> f64 {
    row.estimate.base + row.estimate.new
}

struct Graph<'a> {
    number: usize,
    of: &'a Breakdown,
    /// The row of each node, if the node is drawn.
    rows: Vec<Option<&'a Change<'a>>>,
    children: Vec<Vec<usize>>,
}

impl Graph<'_> {
    fn frame(&self, node: usize, around: f64, depth: usize, out: &mut impl Write) -> io::Result<()> {
        let Some(row) = self.rows[node].filter(|_| depth <= DEEPEST) else { return Ok(()) };
        let (id, name) = (format!("f{}-{node}", self.number), escaped(self.of.tree.title(node)));
        // Rounding down keeps siblings on one line.
        let width = (1e5 * weight(row) / around).floor() / 1e3;
        let strength = 25.0 + 55.0 * (row.estimate.growth().abs() / STRONGEST).min(1.0);
        let label = match row.verdict {
            Verdict::More | Verdict::Less => row.growth(),
            Verdict::New | Verdict::Gone => row.word().to_owned(),
            _ => String::new(),
        };
        write!(
            out,
            "<div id=\"{id}\" style=\"width:{width}%\"><a href=\"#{id}\" class=\"{}\" \
             style=\"--strength:{strength:.0}%\" title=\"{name}&#10;{}\">{name} <b>{label}</b></a>",
            class(row),
            row.figures()
        )?;
        let mut children = self.children[node].clone();
        children.sort_by_key(|&child| self.of.tree.title(child));
        children.into_iter().try_for_each(|child| self.frame(child, weight(row), depth + 1, out))?;
        write!(out, "</div>")
    }
}

impl Changes<'_> {
    fn graph<'a>(&'a self, number: usize, of: &'a Breakdown) -> Graph<'a> {
        let mut paths: Vec<(usize, &Change)> = (self.rows.iter().filter(|row| row.is_of(of)))
            .filter_map(|row| if let Subject::Path(_, node) = row.subject { Some((node, row)) } else { None })
            .collect();
        paths.sort_by(|(a_node, a), (b_node, b)| weight(b).total_cmp(&weight(a)).then(a_node.cmp(b_node)));
        let least = paths.first().map_or(0.0, |(_, widest)| NARROWEST * weight(widest));
        let mut rows = vec![None; of.tree.nodes.len()];
        for (node, row) in paths.into_iter().take(MOST_FRAMES).take_while(|(_, row)| weight(row) >= least) {
            rows[node] = Some(row);
        }
        Graph { number, of, rows, children: of.tree.children() }
    }

    /// `sides` names the runs of the base, and the new ones.
    pub fn write_page(&self, sides: [&str; 2], outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
        let [base, new] = sides.map(escaped);
        write!(
            out,
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>perfloom diff: {base} and {new}</title>\n<style>{STYLE}</style>\n\
             <h1><small>base</small> {base} <small>new</small> {new}</h1>\n"
        )?;
        let (kind, lines) = match outcome {
            Outcome::Passed(caveats) => ("Passed", &caveats[..]),
            Outcome::Failed(culprits) => ("Failed", &culprits[..]),
            Outcome::Undecided(_) => ("Undecided", &[][..]),
        };
        let headline = self.headline(outcome).map(|line| format!("{kind}: {line}"));
        if headline.is_some() || !lines.is_empty() {
            write!(out, "<section class=\"{kind}\">")?;
            headline.iter().try_for_each(|line| write!(out, "<h2>{}</h2>", escaped(line)))?;
            lines.iter().try_for_each(|line| write!(out, "<p>{}</p>", escaped(line)))?;
            writeln!(out, "</section>")?;
        }

        for (number, of) in self.comparison.breakdowns.iter().enumerate() {
            let graph = self.graph(number, of);
            let Some(whole) = graph.rows[ROOT] else { continue };
            write!(
                out,
                "<section><h2>{}</h2><p class=\"key\"><span class=\"more\">slower or new</span> \
                 <span class=\"less\">faster or gone</span> <span class=\"same\">within the noise, or minor</span> \
                 Widths are the mean of both sides. Click a frame to zoom in, and “all” to zoom out.</p>\
                 <figure>",
                escaped(&of.metric)
            )?;
            graph.frame(ROOT, weight(whole), 0, out)?;
            writeln!(out, "</figure></section>")?;
        }

        for section in self.sections(&ChangeKind::ALL) {
            write!(out, "<section><h2>{}</h2><table>", escaped(&section.heading))?;
            write!(out, "<tr><th>base<th>new<th>change<th>noise<th>verdict<th>name")?;
            for (name, row) in section.rows {
                let [base, new, growth, noise, verdict] = row.cells();
                write!(out, "<tr><td>{base}<td>{new}<td>{growth}<td>{noise}")?;
                write!(out, "<td><span class=\"{}\">{verdict}</span><td>{}", class(row), escaped(&name))?;
            }
            writeln!(out, "</table></section>")?;
        }
        Ok(())
    }
}
