//! What was skipped, repaired or lost.

use arrow_array::RecordBatch;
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
