//! A differential flame graph. It needs no script: a click on a frame follows a link, and the style sheet widens
//! the link's target.

use std::io::{self, Write};

use super::breakdown::{Breakdown, ROOT};
use super::row::{Change, Subject, Verdict};
use crate::html::escaped;
use crate::units::{count, counted};

/// Browsers flatten elements that lie more than 512 deep.
const DEEPEST: usize = 400;

/// Frames are left out that are narrower than this share of the whole, or beyond this many.
const NARROWEST: f64 = 0.0005;
const MOST_FRAMES: usize = 20_000;

/// Growth by this much gets the strongest colour.
const STRONGEST: f64 = 0.5;

/// The class of the style sheet that colours the row.
pub(super) fn class(row: &Change) -> &'static str {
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

pub(super) struct Graph<'a> {
    number: usize,
    pub of: &'a Breakdown,
    /// The row of each node, if the node is drawn. The root is.
    rows: Vec<Option<&'a Change<'a>>>,
    children: Vec<Vec<usize>>,
    /// The rows of the nodes that are not drawn.
    left_out: Vec<&'a Change<'a>>,
}

impl<'a> Graph<'a> {
    /// `None` if the metric has no cost. `number` tells the graph from the others of its page.
    pub fn new(number: usize, of: &'a Breakdown, all_rows: &'a [Change<'a>]) -> Option<Self> {
        let mut paths: Vec<(usize, &Change)> = (all_rows.iter().filter(|row| row.is_of(of)))
            .filter_map(|row| if let Subject::Path(_, node) = row.subject { Some((node, row)) } else { None })
            .collect();
        // A caller is at least as wide as its callees, and so comes before them.
        paths.sort_by(|(a_node, a), (b_node, b)| weight(b).total_cmp(&weight(a)).then(a_node.cmp(b_node)));
        let least = NARROWEST * weight(paths.first()?.1);
        let mut depths = vec![0; of.tree.nodes.len()];
        (1..depths.len()).for_each(|node| depths[node] = depths[of.tree.nodes[node].parent] + 1);

        let (mut rows, mut left_out, mut drawn) = (vec![None; depths.len()], Vec::new(), 0);
        for (node, row) in paths {
            if drawn < MOST_FRAMES && weight(row) >= least && depths[node] <= DEEPEST {
                rows[node] = Some(row);
                drawn += 1;
            } else {
                left_out.push(row);
            }
        }
        rows[ROOT].is_some().then(|| Self { number, of, rows, children: of.tree.children(), left_out })
    }

    fn id(&self, node: usize) -> String {
        format!("f{}-{node}", self.number)
    }

    /// The id of the frame that has most of the change of `row`, which is about a name.
    pub fn id_for(&self, row: &Change) -> Option<String> {
        let (_, name) = row.named().filter(|_| row.is_of(self.of))?;
        let frames = self.rows.iter().enumerate().filter(|&(node, _)| self.of.tree.nodes[node].name == name);
        let sign = row.estimate.change().signum();
        let changes = frames.filter_map(|(node, frame)| Some((node, sign * (*frame)?.estimate.change())));
        changes.max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(node, _)| self.id(node))
    }

    /// A sentence on the frames that are not drawn, if there are any.
    pub fn omission(&self) -> Option<String> {
        let changed = self.left_out.iter().filter(|row| row.is_marked()).count() as u64;
        (!self.left_out.is_empty()).then(|| {
            format!(
                "The flame graph of {} leaves out {} under {}% of the whole, more than {DEEPEST} deep, or not among \
                 the {} widest. {} of those changed beyond the noise.",
                self.of.metric,
                counted(self.left_out.len() as u64, "frame"),
                100.0 * NARROWEST,
                count(MOST_FRAMES as u64),
                if changed == 0 { "None".to_owned() } else { count(changed) }
            )
        })
    }

    fn frame(&self, node: usize, around: Option<f64>, out: &mut impl Write) -> io::Result<()> {
        let Some(row) = self.rows[node] else { return Ok(()) };
        let (id, name) = (self.id(node), escaped(self.of.tree.title(node)));
        // Rounding down keeps siblings on one line.
        let width = around.map_or(100.0, |around| (1e5 * weight(row) / around).floor() / 1e3);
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
        children.into_iter().try_for_each(|child| self.frame(child, Some(weight(row)), out))?;
        write!(out, "</div>")
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write!(
            out,
            "<section><h2>Flame graph of {}</h2><p class=\"key\"><span class=\"more\">slower or new</span> \
             <span class=\"less\">faster or gone</span> <span class=\"same\">within the noise, or minor</span> \
             Widths are the mean of both sides. Click a frame to zoom in, and “all” to zoom out.</p>\
             <figure>",
            escaped(&self.of.metric)
        )?;
        self.frame(ROOT, None, out)?;
        writeln!(out, "</figure></section>")
    }
}
