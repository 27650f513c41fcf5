//! The page's questions. They are private to the page that this same program serves.

use std::ops::Range;

use axum::http::StatusCode;
use perfloom_analysis::charts::traffic::Square;
use perfloom_analysis::view::Describer;
use perfloom_analysis::{Style, print_batches};
use perfloom_api::table_named;
use perfloom_model::{Id, Nanos, Rank, SpanId};

use super::answer::{Answer, Query, Refusal, absent, failed, malformed};
use super::state::Server;
use crate::charts::Part;
use crate::tables::{Listing, ROWS_PER_PAGE, Sorting};
use crate::tiles::TileKey;

/// A tile with no more items than this is sent whole.
const EXACT_LIMIT: usize = 512;

const TILES_PER_REQUEST: usize = 256;

/// A search keeps all the hits that it skips in memory.
const MOST_HITS_SKIPPED: usize = 1_000_000;

const TABLE_ROW_LIMIT: usize = 3_000_000;

/// The one item of `count` that `id` names.
fn item(id: &str, count: usize) -> Result<Range<usize>, Refusal> {
    id.parse().ok().filter(|&id| id < count).map(|id| id..id + 1).ok_or_else(absent)
}

/// The runs of lanes in a list of their first and past positions, if they ascend and end by `count`.
fn runs_of_lanes(list: &str, count: usize) -> Option<Vec<Range<usize>>> {
    let edges: Vec<usize> = list.split(',').map(|edge| edge.parse().ok()).collect::<Option<_>>()?;
    let is_valid = edges.len().is_multiple_of(2) && edges.is_sorted() && edges.last() <= Some(&count);
    is_valid.then(|| edges.chunks(2).map(|pair| pair[0]..pair[1]).collect())
}

impl Server {
    pub(super) fn answer_page(&self, question: &str, query: Query) -> Answer {
        let viewer = &self.viewer;
        let profile = &self.viewer.run.profile;
        let json = match question.split_once('/').unwrap_or((question, "")) {
            ("scene", "") => viewer.scene(TABLE_ROW_LIMIT, &[]),
            ("tiles", "") => self.tiles(&query.required::<String>("keys")?)?,
            ("span", id) => {
                let wanted = item(id, profile.spans.len())?;
                if viewer.lacks_call_waits_for(SpanId::new(wanted.start)) {
                    self.heavy(|_| viewer.call_waits());
                }
                viewer.span_details(&Describer::new(profile), wanted)
            }
            ("waits", id) => {
                let span = SpanId::new(item(id, profile.spans.len())?.start);
                viewer.wait_page(&Describer::new(profile), span, query.required("page")?)
            }
            ("mark", id) => viewer.mark_details(item(id, profile.marks.len())?),
            ("overview", "") => self.heavy(|kept| {
                kept.overview
                    .get_or_insert_with(|| {
                        let (verdict, activities) = viewer.verdict();
                        viewer.overview(&verdict, activities)
                    })
                    .clone()
            }),
            ("path", "") => {
                self.heavy(|kept| kept.critical_path.get_or_insert_with(|| viewer.critical_path()).clone())
            }
            ("search", "") => {
                let text = query.required::<String>("text")?;
                let in_attributes = query.required("deep")?;
                let skipped = query.optional("skip")?.unwrap_or(0);
                if skipped > MOST_HITS_SKIPPED {
                    return Err(malformed(format!(
                        "only the {MOST_HITS_SKIPPED} longest hits can be listed"
                    )));
                }
                self.heavy(|_| viewer.search(&text, in_attributes, skipped))
            }
            ("range", "") => {
                let window = query.required::<Nanos>("start")?..query.required("end")?;
                let lanes = runs_of_lanes(&query.required::<String>("lanes")?, viewer.lanes.len());
                let Some(lanes) = lanes.filter(|_| window.start >= 0 && !window.is_empty()) else {
                    return Err(malformed("the range is empty or lies outside the profile"));
                };
                self.heavy(|_| viewer.range(&window, &lanes))
            }
            ("calls", question) => self.answer_calls(question, query)?,
            ("chart", name) => self.chart(name, query)?,
            ("table-sizes", "") => {
                self.heavy(|kept| kept.table_sizes.get_or_insert_with(|| viewer.table_sizes()).clone())
            }
            ("table", name) => return self.table(name, query),
            _ => return Err(absent()),
        };
        Ok(("application/json", json))
    }

    fn chart(&self, name: &str, query: Query) -> Result<Vec<u8>, Refusal> {
        let chart = self.viewer.charts.iter().find(|chart| chart.name() == name).ok_or_else(absent)?;
        let square = match query.optional("side")? {
            Some(side) => Square { from: query.required("from")?, to: query.required("to")?, side },
            None => Square::WHOLE,
        };
        let part = Part { square, rank: query.optional("rank")?.map(Rank), ..Part::WHOLE };
        Ok(self.heavy(|_| chart.answer(&self.viewer.run.profile, part)))
    }

    /// Each key is `lane.band.shift.index`.
    fn tiles(&self, keys: &str) -> Result<Vec<u8>, Refusal> {
        if keys.split(',').count() > TILES_PER_REQUEST {
            return Err(malformed(format!("ask for at most {TILES_PER_REQUEST} tiles at once")));
        }
        let tile = |key: &str| {
            let numbers: Vec<u64> =
                key.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
            let [lane, band, shift, index] = numbers[..] else { return None };
            let key = TileKey { shift: shift.try_into().ok()?, index };
            let lane = self.viewer.lanes.get(lane as usize)?;
            let band = u32::try_from(band).ok()?;
            Some(lane.tiles(&self.viewer.run, key, band..band.checked_add(1)?, EXACT_LIMIT).pop()?.json)
        };
        let tiles: Option<Vec<Vec<u8>>> = keys.split(',').map(tile).collect();
        Ok([b"[", &tiles.ok_or_else(|| malformed("a key names no tile"))?.join(&b',')[..], b"]"].concat())
    }

    fn table(&self, file: &str, query: Query) -> Answer {
        let name = file.strip_suffix(".csv").unwrap_or(file);
        let table = table_named(name).ok_or_else(absent)?;
        if self.viewer.withholds(table, TABLE_ROW_LIMIT) {
            let problem = format!("this table has over {TABLE_ROW_LIMIT} rows; use `perfloom table {name}`");
            return Err((StatusCode::UNPROCESSABLE_ENTITY, problem));
        }
        let descending = query.optional("descending")?.unwrap_or(false);
        let sorting = query.optional("sort")?.map(|column| Sorting { column, descending });
        let offset = query.optional("offset")?.unwrap_or(0);
        let text = query.optional("text")?.unwrap_or_default();
        let listing = Listing { sorting, text, metric: query.optional("metric")?.unwrap_or_default() };
        self.heavy(|kept| {
            kept.table.take_if(|last| last.0 != name);
            let (_, sorted) = kept.table.get_or_insert_with(|| (table.name, self.viewer.table(table)));
            if sorting.is_some_and(|sorting| sorting.column >= sorted.table.columns.len()) {
                return Err(malformed("the table has no such column"));
            }
            sorted.list(listing);
            if name != file {
                let mut csv = Vec::new();
                print_batches(|| Box::new(sorted.listed()), Style::Csv, &mut csv).map_err(failed)?;
                return Ok(("text/csv; charset=utf-8", csv));
            }
            Ok(("application/json", sorted.page(offset, ROWS_PER_PAGE)))
        })
    }
}
