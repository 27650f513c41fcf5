//! A track's marks as bars of no length.

use std::borrow::Cow;
use std::ops::Range;

use perfloom_analysis::view::Placer;
use perfloom_model::*;

use super::run::Run;
use super::{Bar, BarSource, Layer};

pub struct MarkBars {
    placer: Placer,
    /// Rows of the marks table, in order of time.
    marks: Vec<u32>,
}

impl MarkBars {
    pub fn new(profile: &Profile, track: TrackId) -> Self {
        let first = profile.marks.track.partition_point(|&owner| owner < track) as u32;
        let mut marks: Vec<u32> = (first..).take(profile.marks_of(track).count()).collect();
        marks.sort_by_key(|&mark| profile.marks.time[mark as usize]);
        Self { placer: Placer::of(profile, track), marks }
    }

    fn time(&self, run: &Run, mark: u32) -> Nanos {
        self.placer.at(run.profile.marks.time[mark as usize])
    }

    fn within(&self, run: &Run, window: &Range<Nanos>) -> &[u32] {
        let first_from = |time| self.marks.partition_point(|&mark| self.time(run, mark) < time);
        &self.marks[first_from(window.start)..first_from(window.end)]
    }
}

impl BarSource for MarkBars {
    fn rows(&self, _: &Run) -> u32 {
        1
    }

    fn weight(&self, run: &Run, window: &Range<Nanos>, _: usize) -> usize {
        self.within(run, window).len()
    }

    fn scan(&self, run: &Run, window: &Range<Nanos>, visit: &mut dyn FnMut(Bar)) {
        for &id in self.within(run, window) {
            visit(Bar { row: 0, layer: Layer::Item, start: self.time(run, id), end: self.time(run, id), id });
        }
    }

    fn name_key(&self, run: &Run, id: u32) -> u32 {
        run.profile.marks.name[id as usize].0
    }

    fn name<'a>(&self, run: &'a Run, key: u32) -> Cow<'a, str> {
        run.profile.strings[StrId(key)].into()
    }
}
