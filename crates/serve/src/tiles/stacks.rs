//! A track's samples as bars: a row per depth of the stack, and a bar while one frame stays on it.

use std::borrow::Cow;
use std::ops::Range;

use perfloom_analysis::view::Placer;
use perfloom_model::*;

use super::function_stacks::StackTop;
use super::run::Run;
use super::{Bar, BarSource, Layer};

/// A sample is taken to start up to this many bars.
const BARS_PER_SAMPLE: usize = 4;

pub struct StackBars {
    placer: Placer,
    samples: Range<usize>,
    rows: u32,
}

impl StackBars {
    pub fn new(Run { profile, stacks, .. }: &Run, track: TrackId) -> Self {
        let samples = profile.samples_of(track);
        let tops = samples.clone().filter_map(|sample| stacks.sampled(profile, sample));
        let rows = tops.map(|top| stacks.tops[top as usize].depth + 1).max().unwrap_or(0);
        Self { placer: Placer::of(profile, track), samples, rows }
    }

    fn within(&self, run: &Run, window: &Range<Nanos>) -> Range<usize> {
        self.placer.within(&run.profile.samples.time, self.samples.clone(), window)
    }
}

impl BarSource for StackBars {
    fn rows(&self, _: &Run) -> u32 {
        self.rows
    }

    fn weight(&self, run: &Run, window: &Range<Nanos>, _: usize) -> usize {
        self.within(run, window).len() * BARS_PER_SAMPLE
    }

    /// Bars are cut to the window, as their true starts may lie any number of samples back.
    fn scan(&self, run: &Run, window: &Range<Nanos>, visit: &mut dyn FnMut(Bar)) {
        /// A frame of the stack, with the time since which it has been there.
        struct Frame {
            id: u32,
            start: Nanos,
        }
        let Run { profile, stacks, .. } = run;
        let inside = self.within(run, window);
        let mut open: Vec<Frame> = Vec::new();
        let mut entered = Vec::new();
        for sample in
            inside.start.saturating_sub(1).max(self.samples.start)..self.samples.end.min(inside.end + 1)
        {
            let now = self.placer.at(profile.samples.time[sample]).clamp(window.start, window.end);
            // Nothing says how long the last sample holds.
            let is_last = sample == inside.end || sample + 1 == self.samples.end;
            let mut next = stacks.sampled(profile, sample).filter(|_| !is_last);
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
