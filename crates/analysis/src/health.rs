//! What was skipped, repaired or lost.

use arrow_array::RecordBatch;
use perfloom_model::vocabulary::{CUT_STACK, TORN_PYTHON_FRAMES};
use perfloom_model::{Loss, Profile};

use crate::printable;
use crate::table::Table;

pub fn table(profile: &Profile) -> RecordBatch {
    let rows: Vec<Loss> = profile.health.rows().collect();
    Table::of(&rows)
        .text("kind", |loss| &profile.strings[loss.kind])
        .int("count", |loss| loss.count)
        .text("source", |loss| &profile.strings[loss.source])
        .text("description", |loss| &profile.strings[loss.description])
        .finish()
}

/// One kind of loss over all sources.
pub struct LossesOfKind {
    /// The kind's first row, with the count of all.
    pub first: Loss,
    pub sources: usize,
}

/// So many samples with only a part of their stack, or this share of all, change no figure that matters.
const FEW_PARTIAL_STACKS: u64 = 5;
const SMALL_SHARE: f64 = 0.05;

/// The losses that are worth a warning. The table has the others too.
pub fn by_kind(profile: &Profile) -> Vec<LossesOfKind> {
    let mut kinds: Vec<LossesOfKind> = Vec::new();
    for loss in profile.health.rows() {
        match kinds.iter_mut().find(|kind| kind.first.kind == loss.kind) {
            Some(kind) => {
                kind.first.count = kind.first.count.saturating_add(loss.count);
                kind.sources += 1;
            }
            None => kinds.push(LossesOfKind { first: loss, sources: 1 }),
        }
    }
    let few = FEW_PARTIAL_STACKS.max((SMALL_SHARE * profile.samples.len() as f64) as u64);
    let is_of_stacks = |loss: &Loss| [CUT_STACK, TORN_PYTHON_FRAMES].contains(&&profile.strings[loss.kind]);
    kinds.retain(|kind| !is_of_stacks(&kind.first) || kind.first.count > few);
    kinds
}

impl LossesOfKind {
    pub fn source(&self, profile: &Profile) -> String {
        let first = printable(&profile.strings[self.first.source]);
        if self.sources == 1 { first.into_owned() } else { format!("{first} and {} more", self.sources - 1) }
    }
}

/// All losses in one line, if there are any.
pub fn warning(profile: &Profile) -> Option<String> {
    let mut text = String::new();
    let mut last_source = String::new();
    let kinds = by_kind(profile);
    for kind in &kinds {
        let source = kind.source(profile);
        text += &match (text.is_empty(), source == last_source) {
            (true, _) => format!("{source}: "),
            (_, true) => ", ".to_owned(),
            _ => format!("; {source}: "),
        };
        text += &format!(
            "{} ({})",
            printable(&profile.strings[kind.first.kind]).replace('_', " "),
            kind.first.count
        );
        if kinds.len() == 1 {
            return Some(format!(
                "{text}: {}; `perfloom table health` lists it",
                printable(&profile.strings[kind.first.description])
            ));
        }
        last_source = source;
    }
    (!text.is_empty()).then(|| text + "; the rest was kept, and `perfloom table health` has the details")
}
