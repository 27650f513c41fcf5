//! The page's questions about call paths.

use perfloom_analysis::calls::CostlyCode;
use perfloom_model::{MetricId, StrId};

use super::answer::{Query, Refusal, absent, malformed};
use super::state::Server;
use crate::calls::{self, Costs, Paths, Shape, Shapes};
use crate::tiles::json;

const NODES_PER_ANSWER: usize = 2000;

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
        self.heavy(|kept| {
            let shapes = kept.shapes.get_or_insert_with(|| Shapes::of(profile));
            kept.costs.take_if(|costs| costs.metric != metric);
            let paths = Paths {
                profile,
                shapes,
                costs: kept.costs.get_or_insert_with(|| Costs::of(profile, metric)),
            };
            if question == "lines" {
                return Ok(paths.lines());
            }
            let name = query.required::<String>("shape")?;
            let keys = query.required::<String>("keys")?;
            let (_, shape) = Shape::NAMED.into_iter().find(|known| known.0 == name).ok_or_else(absent)?;
            let keys: Option<Vec<u32>> = keys.split_terminator(',').map(|key| key.parse().ok()).collect();
            let node = keys.and_then(|keys| paths.find(shape, &keys)).ok_or_else(absent)?;
            Ok(match question {
                "tree" => json(&paths.tree(shape, &node, NODES_PER_ANSWER)),
                _ => json(&paths.per_thread(&[node])[0]),
            })
        })
    }
}
