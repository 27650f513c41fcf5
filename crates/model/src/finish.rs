//! Turns the drafts of a builder into a sorted profile.

use std::cmp::Reverse;

use rayon::prelude::*;

use crate::ancestry::depths;
use crate::builder::Builder;
use crate::ids::{Id, SpanId, Target, TooManyRows};
use crate::meaning;
use crate::profile::Profile;
use crate::sort::{self, by_owner, positions};
use crate::table::{Draft, Table};
use crate::tables::{SpanDraft, WaitDraft, for_each_table};
use crate::time::Nanos;

fn target_of<D: Draft>(_: &D) -> Option<Target> {
    <D::Table as Table>::Id::TARGET
}

impl Builder {
    /// Sorts every table, and works out what follows from the rows: depths, self times and activities.
    pub fn finish(self) -> Result<Profile, TooManyRows> {
        self.finish_from(&[])
    }

    /// For a reader that has sorted its spans already. `order` lists each span once, or is empty. It
    /// decides ties, and the nearer it is to the final order, the less there is to do.
    pub fn finish_from(mut self, order: &[SpanId]) -> Result<Profile, TooManyRows> {
        self.check_row_counts()?;
        self.sort_spans(order);
        Ok(self.finish_after_spans())
    }

    /// As [`Builder::finish`], with a function from the id that a span had in the builder to its final one.
    pub fn finish_with_span_ids(mut self) -> Result<(Profile, impl Fn(SpanId) -> SpanId), TooManyRows> {
        self.check_row_counts()?;
        let positions = self.sort_spans(&[]);
        let final_id = move |span: SpanId| positions.as_ref().map_or(span, |all| SpanId(all[span.index()]));
        Ok((self.finish_after_spans(), final_id))
    }

    fn finish_after_spans(mut self) -> Profile {
        self.sort_call_tree();
        self.sum_costs();
        self.sort_tables_with_ids();
        self.sort_tables_without_ids();
        (self.spans.depth, self.spans.self_time) = self.depths_and_self_times();
        let mut profile = self.into_profile();
        meaning::fill_in(&mut profile);
        profile
    }

    pub(crate) fn check_row_counts(&self) -> Result<(), TooManyRows> {
        TooManyRows::check("strings", self.strings.len() as u64)?;
        macro_rules! check {
            ($table:ident) => {
                TooManyRows::check(stringify!($table), self.$table.len() as u64)?
            };
        }
        for_each_table!(check);
        Ok(())
    }

    /// Makes every cell that refers to a row of `target` follow that row to its new position.
    pub(crate) fn renumber(&mut self, target: Target, positions: &[u32]) {
        macro_rules! renumber {
            ($table:ident) => {
                self.$table.renumber(target, positions)
            };
        }
        for_each_table!(renumber);
    }

    /// Spans have more to their order than their declaration says: the longer comes first, and then
    /// the one that `given` lists first. If any moved, it returns the new position of each.
    fn sort_spans(&mut self, given: &[SpanId]) -> Option<Vec<u32>> {
        let SpanDraft { track, start, end, .. } = &self.spans;
        let key = |row: usize| (track[row], start[row], Reverse(end[row]));
        if given.is_empty() && (0..track.len()).is_sorted_by_key(key) {
            return None;
        }
        let mut order = if given.is_empty() {
            by_owner(track)
        } else {
            let given: &[u32] = bytemuck::cast_slice(given);
            sort::gather(given, &by_owner(&sort::gather(track, given)))
        };
        sort::within_owners(&mut order, track, |row| (start[row], Reverse(end[row])));
        if order.iter().zip(0..).all(|(&row, position)| row == position) {
            return None;
        }
        // Depths and self times are worked out once the rows are sorted.
        self.spans.depth.clear();
        self.spans.self_time.clear();
        self.spans.reorder(&order);
        let positions = positions(&order);
        self.renumber(Target::SpanId, &positions);
        Some(positions)
    }

    /// A table may be sorted by the ids of an earlier one, so these go one at a time, in their order.
    fn sort_tables_with_ids(&mut self) {
        macro_rules! sort {
            ($table:ident) => {
                if let Some(target) = target_of(&self.$table)
                    && let Some(order) = self.$table.sort()
                {
                    self.renumber(target, &positions(&order));
                }
            };
        }
        for_each_table!(sort);
    }

    /// Nothing refers to these tables, so the long ones are sorted side by side.
    fn sort_tables_without_ids(&mut self) {
        let mut long_sorts: Vec<Box<dyn FnOnce() + Send + '_>> = Vec::new();
        macro_rules! sort {
            ($table:ident) => {{
                let draft = &mut self.$table;
                match target_of(draft) {
                    Some(_) => {}
                    None if draft.len() < sort::PARALLEL_ROWS => _ = draft.sort(),
                    None => long_sorts.push(Box::new(|| _ = draft.sort())),
                }
            }};
        }
        for_each_table!(sort);
        long_sorts.into_par_iter().for_each(|sort| sort());
    }

    fn depths_and_self_times(&self) -> (Vec<u32>, Vec<Nanos>) {
        let Self { spans, waits, .. } = self;
        match spans.len() {
            ..sort::PARALLEL_ROWS => (depths(&spans.parent), self_times(spans, waits)),
            _ => rayon::join(|| depths(&spans.parent), || self_times(spans, waits)),
        }
    }
}

fn self_times(spans: &SpanDraft, waits: &WaitDraft) -> Vec<Nanos> {
    let SpanDraft { start, end, parent, .. } = spans;
    let mut self_times: Vec<Nanos> = start.iter().zip(end).map(|(&start, &end)| end - start).collect();
    let mut deduct = |span: SpanId, time: Nanos| {
        self_times[span.index()] = (self_times[span.index()] - time).max(0);
    };
    for (child, parent) in parent.iter().enumerate() {
        if let Some(parent) = parent.get() {
            deduct(parent, end[child] - start[child]);
        }
    }
    for (wait, &span) in waits.span.iter().enumerate() {
        deduct(span, waits.end[wait] - waits.start[wait]);
    }
    self_times
}
