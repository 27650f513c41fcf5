//! The answers that a one-file page holds: a line each, with a name and deflated JSON in base64.

use std::ops::Range;

use perfloom_analysis::TABLES;
use perfloom_analysis::findings::Verdict;
use perfloom_analysis::units::{count, duration};
use perfloom_analysis::view::Describer;
use rayon::prelude::*;

use super::lines::{fill, line};
use crate::Viewer;
use crate::details::WAITS_PER_PAGE;
use crate::tables::Sorted;
use crate::tiles::{Tile, TileKey};

/// More than a served tile has, as fewer levels make a smaller file.
const EXACT_LIMIT: usize = 4096;

/// The page works out from an id which line holds its details.
pub const ITEMS_PER_LINE: usize = 512;

const TABLE_ROW_LIMIT: usize = 5000;

/// Adds whole levels, coarsest first, splitting the tiles that are not exact. The first level always
/// goes in. Returns the shift of the last level, if the next one was needed and did not fit.
fn add_tiles(viewer: &Viewer, lines: &mut String, limit: usize) -> Option<u32> {
    let root = viewer.run.root();
    let mut level: Vec<(usize, TileKey)> = (0..viewer.lanes.len()).map(|lane| (lane, root)).collect();
    while let Some(&(.., TileKey { shift, .. })) = level.first() {
        let before = lines.len();
        let limit = if shift == root.shift { usize::MAX } else { limit };
        let halves = fill(
            lines,
            limit,
            &level,
            || (),
            |(), &(position, key)| {
                let lane = &viewer.lanes[position];
                let tiles = lane.tiles(&viewer.run, key, 0..lane.bands(), EXACT_LIMIT);
                let halves = key.halves().filter(|_| tiles.iter().any(|tile| !tile.is_exact));
                let named = |(band, tile): (usize, &Tile)| {
                    line(&format!("tile/{position}.{band}.{shift}.{}", key.index), &tile.json)
                };
                (
                    tiles.iter().enumerate().map(named).collect(),
                    halves.map(|halves| halves.map(|half| (position, half))),
                )
            },
        );
        if halves.len() < level.len() {
            lines.truncate(before);
            return Some(shift + 1);
        }
        level = halves.into_iter().flatten().flatten().collect();
    }
    None
}

fn in_lines(items: usize) -> Vec<(usize, Range<usize>)> {
    let ranges = (0..items).step_by(ITEMS_PER_LINE).map(|first| first..items.min(first + ITEMS_PER_LINE));
    ranges.enumerate().collect()
}

/// The tables, the overview and the critical path.
fn summaries(viewer: &Viewer) -> String {
    let shown = TABLES.iter().filter(|table| !viewer.withholds(table, TABLE_ROW_LIMIT));
    let (of_verdict, others): (Vec<_>, Vec<_>) =
        shown.partition(|table| Verdict::TABLES.contains(&table.name));
    let table_line = |name, table: Sorted| line(&format!("table/{name}"), &table.page(0, TABLE_ROW_LIMIT));
    let judged = || {
        let (verdict, activities) = viewer.verdict();
        let tables = of_verdict.iter().map(|table| {
            let made = verdict.table(&viewer.run.profile, table.name);
            table_line(table.name, made.map_or_else(|| viewer.table(table), Sorted::new))
        });
        let (tables, overview): (String, _) =
            rayon::join(|| tables.collect(), || viewer.overview(&verdict, activities));
        tables + &line("overview", &overview) + &line("path", &viewer.drawn_path(verdict.path))
    };
    let rest = || others.par_iter().map(|table| table_line(table.name, viewer.table(table))).collect();
    let (judged, rest): (String, String) = rayon::join(judged, rest);
    rest + &judged
}

fn charts(viewer: &Viewer, budget: usize) -> String {
    let profile = &viewer.run.profile;
    let parts = Vec::from_iter(viewer.charts.iter().flat_map(|&chart| {
        chart.parts_in_a_file(profile, budget).into_iter().map(move |(name, part)| (chart, name, part))
    }));
    parts.into_par_iter().map(|(chart, name, part)| line(&name, &chart.answer(profile, part))).collect()
}

/// The lines, and a sentence for each thing that did not fit into `budget` bytes.
pub fn collect(viewer: &Viewer, budget: usize) -> (String, Vec<String>) {
    let profile = &viewer.run.profile;
    let mut lines = summaries(viewer) + &charts(viewer, budget);
    // The scene comes last, as it lists the omissions.
    let budget = budget.saturating_sub(line("scene", &viewer.scene(TABLE_ROW_LIMIT, &[])).len() + 512);

    let for_calls = lines.len() + budget.saturating_sub(lines.len()) / 2;
    let mut omissions = Vec::from_iter(super::calls::add(profile, &mut lines, for_calls));
    let for_tiles = lines.len() + budget.saturating_sub(lines.len()) / 4 * 3;
    if let Some(shift) = add_tiles(viewer, &mut lines, for_tiles) {
        let grain = duration(1 << shift);
        omissions
            .push(format!("Where the timeline is dense, it keeps only the longest item in every {grain}."));
    }
    let marks = fill(
        &mut lines,
        budget,
        &in_lines(profile.marks.len()),
        || (),
        |(), (number, marks)| {
            (line(&format!("mark/{number}"), &viewer.mark_details(marks.clone())), marks.len())
        },
    );
    viewer.call_waits();
    let describer = || Describer::new(profile);
    let spans =
        fill(&mut lines, budget, &in_lines(profile.spans.len()), describer, |describer, (number, spans)| {
            (line(&format!("span/{number}"), &viewer.span_details(describer, spans.clone())), spans.len())
        });
    let all = profile.spans.len() + profile.marks.len();
    let kept = marks.iter().chain(&spans).sum::<usize>();
    if kept < all {
        let [lacking, all] = [all - kept, all].map(|items| count(items as u64));
        omissions.push(format!("The details of {lacking} of {all} items are left out."));
    }
    let pages = viewer.later_wait_pages();
    let kept_pages = fill(&mut lines, budget, &pages, describer, |describer, &(span, page)| {
        (line(&format!("waits/{}.{page}", span.0), &viewer.wait_page(describer, span, page)), ())
    });
    if kept_pages.len() < pages.len() {
        omissions.push(format!("Of some spans, only the first {WAITS_PER_PAGE} waits have their details."));
    }
    lines += &line("scene", &viewer.scene(TABLE_ROW_LIMIT, &omissions));
    (lines, omissions)
}
