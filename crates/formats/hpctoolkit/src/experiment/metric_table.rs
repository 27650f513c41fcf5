//! The columns of an `experiment.xml` that is being written.
//!
//! A statistic's columns hold what the viewer finishes it from. The viewer takes the number of
//! threads to be the same at every node, so means and deviations count all threads of a group.

use std::fmt::Write;

use perfloom_model::{Id, Spread, Visibility};

use super::document::{Document, escaped};
use crate::identity::ThreadId;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Sum,
    Squares,
    Threads(usize),
    Min,
    Max,
    /// What was measured at a statement. The viewer sums it over the tree.
    Raw,
}

struct Column {
    id: usize,
    /// The position in [`SIDES`].
    side: usize,
    holds: Holds,
}

pub struct MetricTable {
    pub header: String,
    /// The columns of each quantity.
    columns: Vec<Vec<Column>>,
}

const SIDES: [(&str, &str); 2] = [("I", "inclusive"), ("E", "exclusive")];

/// The columns of a statistic, each with the end of its name, and how the first is finished.
fn parts(statistic: &str, id: usize, threads: usize) -> (Vec<(&'static str, Holds)>, String) {
    let (squares, count) = ((":accum2", Holds::Squares), (":num-src", Holds::Threads(threads)));
    let (second, third) = (id + 1, id + 2);
    let deviation = format!("sqrt(max(0, (${second} / ${third}) - pow(${id} / ${third}, 2)))");
    match statistic {
        "Mean" => (vec![("", Holds::Sum), count], format!("${id} / ${second}")),
        "StdDev" => (vec![("", Holds::Sum), squares, count], deviation),
        "CfVar" => (vec![("", Holds::Sum), squares, count], format!("{deviation} / (${id} / ${third})")),
        "Min" => (vec![("", Holds::Min)], format!("${id}")),
        "Max" => (vec![("", Holds::Max)], format!("${id}")),
        _ => (vec![("", Holds::Sum)], format!("${id}")),
    }
}

impl MetricTable {
    pub fn of(document: &Document) -> Self {
        let wanted = document.options.statistics;
        let per_side: usize = wanted.names().map(|statistic| parts(statistic, 0, 0).0.len()).sum();
        let (mut metrics, mut of_threads, mut columns) = (String::new(), String::new(), Vec::new());
        let (mut next_id, mut next_file_id) = (0, 0);
        // The sums over threads come first, by rising group.
        let summed =
            &document.quantities[..document.quantities.partition_point(|quantity| quantity.thread.is_none())];
        for (at, quantity) in document.quantities.iter().enumerate() {
            let info = &document.paths.metrics[quantity.metric.index()];
            let group = if document.has_groups { format!("{}.", quantity.group + 1) } else { String::new() };
            let (name, description) = (escaped(&format!("{group}{}", info.name)), escaped(&info.description));
            let show =
                if matches!(info.visibility, Visibility::ON_REQUEST | Visibility::NEVER) { 0 } else { 1 };
            let mut own = Vec::new();
            let mut add = |name: String,
                           attributes: String,
                           formulas: String,
                           side,
                           holds,
                           id: &mut usize| {
                metrics += &format!(
                    "    <Metric i=\"{id}\" n=\"{name}\" o=\"{id}\" md=\"{description}\" {attributes}>\n{formulas}"
                );
                metrics += "      <Info><NV n=\"units\" v=\"events\"/><NV n=\"period\" v=\"1\"/></Info>\n    </Metric>\n";
                own.push(Column { id: *id, side, holds });
                *id += 1;
            };
            if let Some(ThreadId { rank, number: thread }) = quantity.thread {
                let attributes = format!("v=\"raw\" t=\"nil\" show=\"{show}\" show-percent=\"1\"");
                add(
                    format!("{name}.[{rank},{thread}]"),
                    attributes,
                    String::new(),
                    1,
                    Holds::Raw,
                    &mut next_id,
                );
                columns.push(own);
                continue;
            }
            let earlier = at - summed.partition_point(|other| other.group < quantity.group);
            let of_group = summed.partition_point(|other| other.group <= quantity.group) - (at - earlier);
            for (side, (letter, kind)) in SIDES.into_iter().enumerate() {
                for statistic in wanted.names() {
                    let (parts, finished) = parts(statistic, next_id, quantity.threads);
                    for (end, holds) in parts {
                        let (id, is_first) = (next_id, end.is_empty());
                        let combined = match holds {
                            Holds::Threads(_) => format!("${id}"),
                            Holds::Min => format!("min(${id}, ${id})"),
                            Holds::Max => format!("max(${id}, ${id})"),
                            _ => format!("sum(${id}, ${id})"),
                        };
                        let finished = if is_first { finished.clone() } else { format!("${id}") };
                        let formulas =
                            [("combine", combined), ("finalize", finished)].map(|(step, formula)| {
                                format!("      <MetricFormula t=\"{step}\" frm=\"{formula}\"/>\n")
                            });
                        let partner = if side == 0 { id + per_side } else { id - per_side };
                        let show = if is_first { show } else { 4 };
                        let percent = u8::from(statistic == "Sum" && !info.no_percent);
                        let attributes = format!(
                            "v=\"derived-incr\" t=\"{kind}\" partner=\"{partner}\" show=\"{show}\" show-percent=\"{percent}\""
                        );
                        add(
                            format!("{name}:{statistic}{end} ({letter})"),
                            attributes,
                            formulas.concat(),
                            side,
                            holds,
                            &mut next_id,
                        );
                    }
                }
                if document.options.thread_values {
                    let file = format!(
                        "db-glob=\"{group}*.metric-db\" db-id=\"{}\" db-num-metrics=\"{}\"",
                        2 * earlier + side,
                        2 * of_group
                    );
                    let ids = format!(
                        "i=\"{next_file_id}\" n=\"{name} ({letter})\" t=\"{kind}\" partner=\"{}\"",
                        next_file_id ^ 1
                    );
                    of_threads += &format!("    <MetricDB {ids} {file} db-header-sz=\"24\"/>\n");
                    next_file_id += 1;
                }
            }
            columns.push(own);
        }
        let header = format!(
            "  <MetricTable>\n{metrics}  </MetricTable>\n  <MetricDBTable>\n{of_threads}  </MetricDBTable>\n"
        );
        Self { header, columns }
    }

    /// `spreads` are of the inclusive and the exclusive values at one node, without zeros.
    pub fn add_values(&self, quantity: usize, spreads: &[Spread; 2], is_statement: bool, text: &mut String) {
        for Column { id, side, holds } in &self.columns[quantity] {
            let spread = &spreads[*side];
            let value = match holds {
                Holds::Raw if !is_statement => 0.0,
                Holds::Sum | Holds::Raw => spread.sum,
                Holds::Squares => spread.sum_of_squares(),
                Holds::Threads(count) => *count as f64,
                Holds::Min => spread.min,
                Holds::Max => spread.max,
            };
            if value != 0.0 {
                // Writing to a string cannot fail.
                let _ = write!(text, "<M n=\"{id}\" v=\"{value:?}\"/>");
            }
        }
    }
}
