//! Time per span name. Durations are as logged.

use std::cmp::Reverse;

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::*;

use crate::table::Table;

#[derive(Clone, Copy, Debug)]
pub struct Totals {
    /// The first label of the group.
    pub label: LabelId,
    pub count: u64,
    pub total: Nanos,
    pub self_time: Nanos,
    pub min: Nanos,
    pub max: Nanos,
    squared_deviations: f64,
}

impl Totals {
    pub fn mean(&self) -> f64 {
        self.total as f64 / self.count as f64
    }

    /// The sample form, as Legion Prof has it.
    pub fn standard_deviation(&self) -> f64 {
        (self.squared_deviations / self.count.saturating_sub(1).max(1) as f64).sqrt()
    }
}

/// Totals of the shown spans whose labels have the same `key`, by falling self time.
pub fn totals_by<K: Eq + std::hash::Hash>(profile: &Profile, key: impl Fn(LabelId) -> K) -> Vec<Totals> {
    let mut groups = Vec::new();
    let mut by_key = HashMap::default();
    let group_of: Vec<usize> = (profile.labels.ids())
        .map(|label| {
            *by_key.entry(key(label)).or_insert_with(|| {
                let (min, max) = (Nanos::MAX, 0);
                groups.push(Totals {
                    label,
                    count: 0,
                    total: 0,
                    self_time: 0,
                    min,
                    max,
                    squared_deviations: 0.0,
                });
                groups.len() - 1
            })
        })
        .collect();

    let spans = &profile.spans;
    let group_and_duration =
        |span: SpanId| (group_of[spans.label[span].index()], spans.end[span] - spans.start[span]);
    profile.shown_spans().for_each(|span| {
        let (group, duration) = group_and_duration(span);
        let group = &mut groups[group];
        group.count += 1;
        group.total = group.total.saturating_add(duration);
        group.self_time = group.self_time.saturating_add(spans.self_time[span]);
        (group.min, group.max) = (group.min.min(duration), group.max.max(duration));
    });
    // A second pass about the mean loses no digits, where a sum of squares would.
    let means: Vec<f64> = groups.iter().map(Totals::mean).collect();
    profile.shown_spans().map(group_and_duration).for_each(|(group, duration)| {
        groups[group].squared_deviations += (duration as f64 - means[group]).powi(2);
    });
    groups.retain(|group| group.count > 0);
    groups.sort_by_key(|group| Reverse(group.self_time));
    groups
}

pub fn totals(profile: &Profile) -> Vec<Totals> {
    let labels = &profile.labels;
    totals_by(profile, |label| (labels.name[label], labels.variant[label], labels.category[label]))
}

pub fn table(profile: &Profile) -> RecordBatch {
    let Profile { labels, strings, .. } = profile;
    Table::of(&totals(profile))
        .text("name", |row| &strings[labels.name[row.label]])
        .text("category", |row| &strings[labels.category[row.label]])
        .int("count", |row| row.count)
        .int("total_ns", |row| row.total)
        .int("self_ns", |row| row.self_time)
        .int("min_ns", |row| row.min)
        .int("max_ns", |row| row.max)
        .float("mean_ns", Totals::mean)
        .float("stddev_ns", Totals::standard_deviation)
        .text("variant", |row| &strings[labels.variant[row.label]])
        .finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::{Sketch, lines};

    #[test]
    fn self_time_leaves_out_children_and_waits() {
        let mut run = Sketch::of("p0: a#1 0..10, b 2..5; p1: a#2 0..20, a#3 30..60");
        run.nest("b", "a#1").wait("a#2", [4, 6, 9], None);
        assert_eq!(lines(&table(&run.finish())), ["a,task,3,60,52,10,30,20,10,", "b,task,1,3,3,3,3,3,0,"]);
    }
}
