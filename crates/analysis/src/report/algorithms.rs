//! The section on what the job used while each algorithm of a timing log ran.

use perfloom_model::*;

use super::page::{Page, TOP, share};
use crate::Options;
use crate::algorithms::{Algorithm, algorithms};
use crate::units::{bytes, count, duration, fitted_name};

const FUNCTIONS_SHOWN: usize = 2;
const FUNCTION_WIDTH: usize = 28;

pub fn write(profile: &Profile, options: &Options, page: &mut Page) {
    let mut algorithms = algorithms(profile);
    let all = algorithms.len();
    algorithms
        .retain(|it| it.cpu_seconds.is_some() && options.shortest_shown.is_none_or(|least| it.time > least));
    if algorithms.is_empty() {
        return;
    }
    algorithms.truncate(TOP);
    page.heading("Algorithms: what the job used while each ran");
    let row = |it: &Algorithm| {
        let growth = |amount: f64| format!("{}{}", if amount < 0.0 { "-" } else { "+" }, bytes(amount.abs()));
        let hottest = it.functions.iter().take(FUNCTIONS_SHOWN).map(|function| {
            format!(
                "{} {:.0}%",
                fitted_name(&profile.scope_title(function.scope), FUNCTION_WIDTH),
                function.percent
            )
        });
        let name = match Vec::from_iter(hottest).join(", ") {
            functions if functions.is_empty() => it.name.to_owned(),
            functions => format!("{}: {functions}", it.name),
        };
        [
            duration(it.time),
            count(it.count),
            it.cpu_seconds.map(|seconds| duration((seconds * 1e9) as Nanos)).unwrap_or_default(),
            it.fill_factor.map(share).unwrap_or_default(),
            it.rss_growth.map(growth).unwrap_or_default(),
            it.read.map(bytes).unwrap_or_default(),
            it.written.map(bytes).unwrap_or_default(),
            name,
        ]
    };
    page.table(
        ["total", "count", "CPU", "fill", "memory", "read", "written", "<algorithm"],
        algorithms.iter().map(row),
    );
    page.rest(all, algorithms.len(), "algorithms");
}
