//! prof-viewer's requests. Nothing is prepared for them until the first one comes.

use std::sync::OnceLock;

use perfloom_model::TIME_LIMIT;
use perfloom_serve::server::{Protocol, Question, Refusal, absent, failed, malformed};

use crate::schema::{EntryId, Interval, TileKind};
use crate::{Encoder, Presentation, packed};

/// As Legion Prof's own server has it.
const ZSTD_LEVEL: i32 = 1;

/// A viewer that is panned past the run's ends asks for what lies there.
fn interval(slug: &str) -> Option<Interval> {
    let (start, stop) = slug.split_once('_')?;
    let interval = Interval { start: start.parse().ok()?, stop: stop.parse().ok()? };
    (-TIME_LIMIT <= interval.start && interval.start < interval.stop && interval.stop <= 4 * TIME_LIMIT)
        .then_some(interval)
}

/// The protocol of Legion's prof-viewer, for one profile.
#[derive(Default)]
pub struct ProfViewer {
    presentation: OnceLock<Presentation>,
}

impl ProfViewer {
    fn encoder(&self, question: &Question) -> Result<Encoder<'_>, Refusal> {
        let prepare = || question.heavy(Presentation::new);
        Encoder::new(self.presentation.get_or_init(prepare), ZSTD_LEVEL).map_err(failed)
    }
}

impl Protocol for ProfViewer {
    fn answer(&self, question: &Question) -> Result<Vec<u8>, Refusal> {
        let body = match question.path.split('/').collect::<Vec<_>>()[..] {
            ["info"] => self.encoder(question)?.live_info(),
            [packed::NAME] => question.heavy(|profile| {
                let mut store = Vec::new();
                packed::write(profile, &mut store).map(|()| store)
            }),
            [directory, entry, tile] => {
                let kind = TileKind::ALL
                    .into_iter()
                    .find(|kind| kind.directory() == directory)
                    .ok_or_else(absent)?;
                let entry: Option<EntryId> = entry.split('_').map(|index| index.parse().ok()).collect();
                let (entry, tile) = entry
                    .zip(interval(tile))
                    .ok_or_else(|| malformed("the entry or the tile has the wrong form"))?;
                let is_full = question.query.required("full")?;
                self.encoder(question)?.tile(kind, entry, tile, is_full).ok_or_else(absent)?
            }
            _ => return Err(absent()),
        };
        body.map_err(failed)
    }
}
