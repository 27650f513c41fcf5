//! Which answers a one-file page holds, and how they share its budget.

use perfloom_analysis::findings::Verdict;
use perfloom_analysis::{Analysis, TABLES};
use rayon::prelude::*;

use super::calls::Calls;
use super::details::Details;
use super::lines::{Portion, add_if_room, line};
use super::tables::Tables;
use super::tiles::Tiles;
use crate::Viewer;
use crate::tables::{LONG_TABLE_ROWS, Sorted};
use crate::tiles::json;

/// The scene is made last, as it lists the omissions. This much is kept free for those sentences.
const OMISSION_BYTES: usize = 1024;

/// Whether a page spends what is left of its budget on the tables that have a row for each span.
#[derive(Clone, Copy, PartialEq)]
pub enum LongTables {
    AsRoomAllows,
    LeftOut,
}

/// The overview's lines, the most telling first, and the tables that are not long.
fn summaries(viewer: &Viewer, short: &[&'static Analysis]) -> (Vec<String>, Vec<(&'static str, Sorted)>) {
    let (of_verdict, others): (Vec<&Analysis>, Vec<&Analysis>) =
        short.iter().partition(|table| Verdict::TABLES.contains(&table.name));
    let judged = || {
        let (verdict, activities) = viewer.verdict();
        let tables = of_verdict.iter().map(|table| {
            let made = verdict.table(&viewer.run.profile, table.name);
            (table.name, made.map_or_else(|| viewer.table(table), |made| Sorted::new([made])))
        });
        let (tables, overview): (Vec<_>, _) =
            rayon::join(|| tables.collect(), || viewer.overview(&verdict, activities));
        (vec![line("overview", &overview), line("path", &viewer.drawn_path(verdict.path))], tables)
    };
    let rest = || others.par_iter().map(|table| (table.name, viewer.table(table))).collect::<Vec<_>>();
    let ((lines, mut tables), rest) = rayon::join(judged, rest);
    tables.extend(rest);
    (lines, tables)
}

fn charts(viewer: &Viewer, budget: usize) -> Vec<String> {
    let profile = &viewer.run.profile;
    let parts = Vec::from_iter(viewer.charts.iter().flat_map(|&chart| {
        chart.parts_in_a_file(profile, budget).into_iter().map(move |(name, part)| (chart, name, part))
    }));
    parts.into_par_iter().map(|(chart, name, part)| line(&name, &chart.answer(profile, part))).collect()
}

/// No table is withheld in it, as the page sees for itself which ones it holds.
fn scene(viewer: &Viewer, has_timeline: bool, omissions: &[String]) -> String {
    let whole = viewer.scene(usize::MAX, omissions);
    if has_timeline {
        return line("scene", &whole);
    }
    let mut scene: serde_json::Value = serde_json::from_slice(&whole).expect("the scene is JSON");
    scene["lanes"] = serde_json::json!([]);
    line("scene", &json(&scene))
}

/// Lets each portion grow to its percentage of `room`, and then each in turn into all that the others left.
fn share(room: usize, portions: &mut [(usize, &mut dyn Portion)]) {
    for (percent, portion) in portions.iter_mut() {
        portion.grow(room / 100 * *percent);
    }
    for position in 0..portions.len() {
        let used: usize = portions.iter().map(|(_, portion)| portion.lines().len()).sum();
        let portion = &mut portions[position].1;
        portion.grow(portion.lines().len() + room.saturating_sub(used));
    }
}

/// The lines, and a sentence for each thing that did not fit into `budget` bytes.
pub fn collect(viewer: &Viewer, budget: usize, long_tables: LongTables) -> (String, Vec<String>) {
    let (long, short): (Vec<_>, Vec<_>) =
        TABLES.iter().partition(|table| viewer.withholds(table, LONG_TABLE_ROWS));
    let ((mut summaries, tables), mut first_scene) =
        rayon::join(|| summaries(viewer, &short), || scene(viewer, true, &[]));
    summaries.extend(charts(viewer, budget));
    let mut omissions = Vec::new();
    // Names of rows that leave no room for what the rows show are of no use.
    let has_timeline = viewer.lanes.is_empty() || first_scene.len() <= budget / 2;
    if !has_timeline {
        first_scene = scene(viewer, false, &[]);
        omissions.push("The timeline is left out.".to_owned());
    }
    let budget = budget.saturating_sub(first_scene.len() + OMISSION_BYTES);

    let mut short = Tables::of_made(viewer, tables);
    let mut lines = String::new();
    add_if_room(&mut lines, budget, &line("table-sizes", &json(&short.sizes())));
    let refused = summaries.iter().filter(|summary| !add_if_room(&mut lines, budget / 2, summary)).count();
    if refused > 0 {
        omissions.push("Some of the overview, the charts and the critical path are left out.".to_owned());
    }

    let mut calls = Calls::new(&viewer.run.profile);
    let (mut tiles, mut details) = (Tiles::new(viewer), Details::new(viewer));
    let mut long = Tables::of_long(viewer, long);
    let mut portions: Vec<(usize, &mut dyn Portion)> = vec![(40, &mut calls), (15, &mut short)];
    if has_timeline {
        portions.insert(1, (35, &mut tiles));
        portions.push((10, &mut details));
    }
    if long_tables == LongTables::AsRoomAllows {
        portions.push((0, &mut long));
    }
    share(budget.saturating_sub(lines.len()), &mut portions);
    for (_, portion) in portions {
        lines += portion.lines();
        omissions.extend(portion.omissions());
    }
    lines += &if omissions.is_empty() { first_scene } else { scene(viewer, has_timeline, &omissions) };
    (lines, omissions)
}
