//! Time per span name. Durations are as logged.

mod nesting;
mod sums;

use std::cmp::Reverse;

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::*;

use crate::table::Table;
pub use nesting::Nesting;
pub use sums::{Sums, Totals};

/// The totals of `sums` that have spans, by falling self time.
pub fn ranked(sums: impl Iterator<Item = (LabelId, Sums)>) -> Vec<Totals> {
    let mut groups: Vec<Totals> = sums.filter_map(|(label, sums)| sums.totals(label)).collect();
    groups.sort_by_key(|group| Reverse(group.self_time));
    groups
}

/// The totals of the shown spans, with labels that read alike taken together. A span that lies within
/// another of its group adds nothing to the total, as a recursive call adds nothing to a function's.
pub fn totals(profile: &Profile) -> Vec<Totals> {
    let (mut groups, mut by_text) = (Vec::<(LabelId, Sums)>::new(), HashMap::default());
    let mut group_of_label = vec![0; profile.labels.len()];
    // A label without spans must not lend its role to the others that read as it does.
    let all = profile.labels.ids().zip(Sums::by_label(profile));
    for (label, sums) in all.filter(|(label, sums)| sums.totals(*label).is_some()) {
        let Label { name, variant, category, .. } = profile.labels.get(label);
        let group = *by_text.entry((name, variant, category)).or_insert(groups.len());
        group_of_label[label.index()] = group;
        match groups.get_mut(group) {
            Some((_, earlier)) => earlier.add(sums),
            None => groups.push((label, sums)),
        }
    }
    let spans = &profile.spans;
    let mut nesting = Nesting::new(profile, &group_of_label);
    for span in profile.shown_spans().filter(|&span| nesting.is_nested(span)) {
        let (_, sums) = &mut groups[group_of_label[spans.label[span].index()]];
        sums.leave_out_of_total(spans.end[span] - spans.start[span]);
    }
    ranked(groups.into_iter())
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
    fn a_name_within_itself_counts_once_but_one_that_only_overlaps_itself_twice() {
        let mut run = Sketch::of(
            "t0: a#1 0..90, b 10..60, a#2 20..50, a#3 100..130; p1: c#1 0..50, c#2 10..30, c#3 15..25",
        );
        run.nest("b", "a#1").nest("a#2", "b").nest("c#3", "c#2");
        let profile = run.finish();
        let figures = totals(&profile).into_iter().map(|row| (row.count, row.total, row.mean().round()));
        assert_eq!(figures.collect::<Vec<_>>(), [(3, 120, 50.0), (3, 70, 27.0), (1, 50, 50.0)]);
    }

    #[test]
    fn self_time_leaves_out_children_and_waits() {
        let mut run = Sketch::of("p0: a#1 0..10, b 2..5; p1: a#2 0..20, a#3 30..60");
        run.nest("b", "a#1").wait("a#2", [4, 6, 9], None);
        assert_eq!(lines(&table(&run.finish())), ["a,task,3,60,52,10,30,20,10,", "b,task,1,3,3,3,3,3,0,"]);
    }
}
