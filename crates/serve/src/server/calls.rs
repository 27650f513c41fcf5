//! The page's questions about call paths.

use perfloom_analysis::calls::CostlyCode;
use perfloom_model::{MetricId, StrId};

use super::answer::{Query, Refusal, absent, malformed};
use super::state::{Kept, Server};
use crate::calls::{self, Tree};
use crate::tiles::json;

/// Of more calls, the page gets the costliest until its reader asks for all. That bounds the time to its first picture.
const CALLS_AT_FIRST: usize = 200_000;

/// `gaps` are numbers with dots between them, each a difference from the bound before.
fn bounds(gaps: &str) -> Option<Vec<u32>> {
    let mut bound = 0u32;
    let next = |gap: &str| {
        bound = bound.checked_add(gap.parse().ok()?)?;
        Some(bound)
    };
    gaps.split_terminator('.').map(next).collect()
}

impl Server {
    /// `question` is what follows `calls/`.
    pub(super) fn answer_calls(&self, question: &str, query: Query) -> Result<Vec<u8>, Refusal> {
        let profile = &self.viewer.run.profile;
        match question {
            "threads" => return Ok(calls::threads(profile)),
            // A file is named by its number in the profile, so no other can be asked for.
            "source" => {
                let file = StrId(query.required("file")?);
                return Ok(self.heavy(|kept| {
                    let code = kept.costly_code.get_or_insert_with(|| CostlyCode::of(profile));
                    json(&calls::excerpts(profile, code, file))
                }));
            }
            "lines" | "tree" | "spread" => {}
            _ => return Err(absent()),
        }
        let metric = MetricId(query.required("metric")?);
        if !profile.metrics.ids().any(|known| known == metric) {
            return Err(malformed("there is no such metric"));
        }
        if question == "lines" {
            return Ok(self.heavy(|_| calls::lines(profile, metric)));
        }
        let limit = if query.required("whole")? { usize::MAX } else { CALLS_AT_FIRST };
        if question == "tree" {
            return Ok(self.heavy(|kept| self.tree(kept, metric, limit).json(profile)));
        }
        let bounds = bounds(&query.required::<String>("slots")?);
        let bounds = bounds.ok_or_else(|| malformed("slots has the wrong form"))?;
        Ok(self.heavy(|kept| json(&calls::sums_by_thread(profile, self.tree(kept, metric, limit), &bounds))))
    }

    fn tree<'a>(&self, kept: &'a mut Kept, metric: MetricId, limit: usize) -> &'a Tree {
        kept.tree.take_if(|tree| (tree.metric, tree.limit) != (metric, limit));
        kept.tree.get_or_insert_with(|| Tree::of(&self.viewer.run.profile, metric, limit))
    }
}
