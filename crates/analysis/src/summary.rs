//! The run's key figures, each present only where it applies.

use arrow_array::RecordBatch;
use perfloom_model::Profile;

use crate::table::Table;

pub fn table(profile: &Profile) -> RecordBatch {
    let nonzero = |count: usize| (count > 0).then(|| count.to_string());
    let figures = [
        ("format", Some(profile.frame.formats.join(", "))),
        ("epoch_ns", profile.epoch_ns().map(|epoch| epoch.to_string())),
        ("duration_ns", Some(profile.duration().to_string())),
        ("spans", Some(span_count(profile).to_string())),
        ("samples", nonzero(profile.samples.len())),
        ("ranks", nonzero(profile.ranks().len())),
    ];
    let rows: Vec<(&str, String)> =
        figures.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    Table::of(&rows).text("key", |row| row.0).text("value", |row| &row.1).finish()
}

pub fn span_count(profile: &Profile) -> usize {
    profile.shown_tracks().map(|track| profile.spans_of(track).len()).sum()
}
