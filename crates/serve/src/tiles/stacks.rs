//! A track's samples as bars: a row per depth of the stack, and a bar while one frame stays on it.

use std::borrow::Cow;
use std::ops::Range;

use perfloom_analysis::view::{Turn, turns};
use perfloom_model::*;

use super::function_stacks::StackTop;
use super::run::Run;
use super::{Bar, BarSource, Layer};

/// A change of the stack is taken to start up to this many bars.
const BARS_PER_CHANGE: usize = 4;

/// The stack from one time until the next change.
#[derive(Clone, Copy)]
struct Change {
    start: Nanos,
    top: Maybe<u32>,
    is_pause: bool,
}

pub struct StackBars {
    /// These are in order of time, and the last has no stack.
    changes: Vec<Change>,
    rows: u32,
}

impl StackBars {
    pub fn new(Run { profile, stacks, duration, .. }: &Run, track: TrackId) -> Self {
        let mut changes: Vec<Change> = Vec::new();
        turns(profile, track, *duration, |Turn { start, context, is_pause }| {
            let top = context.and_then(|context| stacks.top_at(context));
            if changes.last().is_none_or(|last| (last.top.get(), last.is_pause) != (top, is_pause)) {
                changes.push(Change { start, top: top.into(), is_pause });
            }
        });
        changes.shrink_to_fit();
        let tops = changes.iter().filter_map(|change| change.top.get());
        let rows = tops.map(|top| stacks.tops[top as usize].depth + 1).max().unwrap_or(0);
        Self { changes, rows }
    }

    /// The changes that hold within `window`, and the one that ends the last of them.
    fn around(&self, window: &Range<Nanos>) -> &[Change] {
        let first_from = |time| self.changes.partition_point(|change| change.start < time);
        let past = self.changes.len().min(first_from(window.end) + 1);
        &self.changes[first_from(window.start).saturating_sub(1)..past]
    }
}

impl BarSource for StackBars {
    fn rows(&self, _: &Run) -> u32 {
        self.rows
    }

    fn weight(&self, _: &Run, window: &Range<Nanos>, _: usize) -> usize {
        self.around(window).len() * BARS_PER_CHANGE
    }

    /// Bars are cut to the window, as their true starts may lie any number of samples back. A pause is a wait of the
    /// innermost frame.
    fn scan(&self, Run { stacks, .. }: &Run, window: &Range<Nanos>, visit: &mut dyn FnMut(Bar)) {
        /// A frame of the stack, with the time since which it has been there.
        struct Frame {
            id: u32,
            start: Nanos,
        }
        let changes = self.around(window);
        let clipped = |change: &Change| change.start.clamp(window.start, window.end);
        let mut open: Vec<Frame> = Vec::new();
        let mut entered = Vec::new();
        for (position, change) in changes.iter().enumerate() {
            let now = clipped(change);
            let end = changes.get(position + 1).map(clipped);
            let top = change.top.get().filter(|_| end.is_some());
            let mut next = top;
            let mut kept = 0;
            while let Some(id) = next {
                let StackTop { caller, depth, .. } = stacks.tops[id as usize];
                if open.get(depth as usize).is_some_and(|frame| frame.id == id) {
                    kept = depth as usize + 1;
                    break;
                }
                entered.push(Frame { id, start: now });
                next = caller;
            }
            for (row, Frame { id, start }) in
                (kept as u32..).zip(open.drain(kept..)).filter(|(_, frame)| frame.start < now)
            {
                visit(Bar { row, layer: Layer::Item, start, end: now, id });
            }
            open.extend(entered.drain(..).rev());
            if let Some((id, end)) = top.zip(end).filter(|&(_, end)| change.is_pause && now < end) {
                visit(Bar {
                    row: stacks.tops[id as usize].depth,
                    layer: Layer::Waiting,
                    start: now,
                    end,
                    id,
                });
            }
        }
    }

    fn name_key(&self, run: &Run, id: u32) -> u32 {
        run.stacks.tops[id as usize].scope.0
    }

    fn name<'a>(&self, run: &'a Run, key: u32) -> Cow<'a, str> {
        run.profile.scope_title(ScopeId(key))
    }

    fn parent(&self, run: &Run, id: u32) -> Option<u32> {
        run.stacks.tops[id as usize].caller
    }
}
