//! Where the time of a range went, as a tree of names.

use std::ops::Range;

use foldhash::HashMap;
use perfloom_model::*;

use super::TrackRows;

/// Everything with one name below one path of names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Branch {
    /// A parent precedes its children.
    pub parent: Option<usize>,
    pub name: StrId,
    pub count: u64,
    /// The part within the range, children and waits included.
    pub total: Nanos,
    pub waiting: Nanos,
}

#[derive(Default)]
pub struct Breakdown {
    pub branches: Vec<Branch>,
    positions: HashMap<(Option<usize>, StrId), usize>,
}

impl Breakdown {
    /// Counts one more under `parent`, and returns its branch.
    fn add(&mut self, parent: Option<usize>, name: StrId, time: Nanos) -> usize {
        let position = *self.positions.entry((parent, name)).or_insert(self.branches.len());
        if position == self.branches.len() {
            self.branches.push(Branch { parent, name, count: 0, total: 0, waiting: 0 });
        }
        let branch = &mut self.branches[position];
        branch.count += 1;
        branch.total = branch.total.saturating_add(time);
        position
    }

    pub fn add_spans(&mut self, profile: &Profile, rows: &TrackRows, window: &Range<Nanos>) {
        let Profile { spans, waits, labels, .. } = profile;
        let at = |logged| rows.placer.at(logged).clamp(window.start, window.end);
        // Per row, the span that is in it and that span's branch. A parent is always in a higher row.
        let mut holders: Vec<Option<(SpanId, usize)>> = vec![None; rows.count as usize];
        let (open, starting) = rows.overlapping(profile, window);
        for (span, row) in open.into_iter().chain(starting) {
            let parent = spans.parent[span].get().and_then(|parent| {
                holders[..row as usize].iter().rev().flatten().find(|&&(holder, _)| holder == parent)
            });
            let (name, time) = (labels.name[spans.label[span]], at(spans.end[span]) - at(spans.start[span]));
            let branch = self.add(parent.map(|&(_, branch)| branch), name, time);
            holders[row as usize] = Some((span, branch));
            for wait in ids::<WaitId>(rows.waits_in(profile, span, window)) {
                let waiting = &mut self.branches[branch].waiting;
                *waiting = waiting.saturating_add(at(waits.end[wait]) - at(waits.start[wait]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::Sketch;

    #[test]
    fn only_the_part_within_the_range_counts() {
        let mut run = Sketch::of("p0: a 0..100, b#1 10..30, b#2 40..45, b#3 100..200");
        run.nest("b#1", "a").nest("b#2", "a").wait("a", [50, 60, 70], None);
        let profile = run.finish();
        let mut breakdown = Breakdown::default();
        breakdown.add_spans(&profile, &TrackRows::new(&profile, TrackId(1)), &(20..110));
        let figures = breakdown.branches.iter().map(|branch| {
            (branch.parent, &profile.strings[branch.name], branch.count, branch.total, branch.waiting)
        });
        let expected = [(None, "a", 1, 80, 20), (Some(0), "b", 2, 15, 0), (None, "b", 1, 10, 0)];
        assert_eq!(figures.collect::<Vec<_>>(), expected);
    }
}
