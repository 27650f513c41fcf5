//! Bars in rows. Those shorter than a bucket are merged per bucket into one that keeps the longest's
//! identity, their count, and the time that they cover.

use std::borrow::Cow;
use std::ops::Range;

use perfloom_model::Nanos;
use serde::Serialize;

use super::messages::Arrows;
use super::run::Run;
use super::tile::{Tile, TileKey, json};
use crate::texts::Texts;

/// A lane with more rows is asked for in bands of this many.
pub const ROWS_PER_BAND: u32 = 32;

/// Waits are drawn over their span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Item,
    Waiting,
    Ready,
}

const LAYERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bar {
    pub row: u32,
    pub layer: Layer,
    pub start: Nanos,
    pub end: Nanos,
    /// What it is to its source.
    pub id: u32,
}

/// Whatever a lane of bars shows.
pub trait BarSource: Send + Sync {
    fn rows(&self, run: &Run) -> u32;

    /// No less than the work of a scan, apart from what any smaller window needs too. It may stop
    /// counting past `enough`.
    fn weight(&self, run: &Run, window: &Range<Nanos>, enough: usize) -> usize;

    /// Visits the bars that overlap `window`; those of one row and layer in order of time.
    fn scan(&self, run: &Run, window: &Range<Nanos>, visit: &mut dyn FnMut(Bar));

    /// Bars with the same key have the same name.
    fn name_key(&self, run: &Run, id: u32) -> u32;

    fn name<'a>(&self, run: &'a Run, key: u32) -> Cow<'a, str>;

    fn parent(&self, _run: &Run, _id: u32) -> Option<u32> {
        None
    }

    /// Whether the bar was still open when its process or the input ended.
    fn is_unfinished(&self, _run: &Run, _id: u32) -> bool {
        false
    }

    fn arrows(&self, _run: &Run, _window: &Range<Nanos>, _is_exact: bool) -> Option<Arrows> {
        None
    }
}

#[derive(Clone, Copy)]
struct Merged {
    /// With the extent of all, and the id of the longest.
    bar: Bar,
    longest: Nanos,
    covered: Nanos,
    count: u32,
}

pub struct Bars {
    key: TileKey,
    is_exact: bool,
    /// By row, then layer.
    strips: Vec<Vec<Merged>>,
}

/// Columns, to keep it short. `start` and `id` are differences from the bar before.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct WireBars<'a> {
    exact: bool,
    #[cfg_attr(test, ts(type = "Array<string>"))]
    names: Texts<'a>,
    row: Vec<u32>,
    layer: Vec<u8>,
    start: Vec<Nanos>,
    length: Vec<Nanos>,
    id: Vec<i64>,
    name: Vec<u32>,
    count: Vec<u32>,
    /// The covered share of its length, in percent.
    busy: Vec<u8>,
    /// In an exact tile: its id less that of its parent, or 0.
    parent: Vec<i64>,
    /// Times count in this many nanoseconds for merged bars, whose ends need no more digits.
    grain: Nanos,
    /// The positions of the bars whose end is only that of the input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unfinished: Vec<usize>,
    /// The first band has the messages of all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    messages: Option<Arrows>,
}

impl Bars {
    pub fn new(key: TileKey, is_exact: bool) -> Self {
        Self { key, is_exact, strips: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, bar: Bar) {
        self.add(Merged { bar, longest: bar.end - bar.start, covered: bar.end - bar.start, count: 1 });
    }

    /// Takes in a finer tile's bars that start at or after `from`.
    pub fn absorb(&mut self, finer: Self, from: Nanos) {
        finer.strips.into_iter().flatten().filter(|new| new.bar.start >= from).for_each(|new| self.add(new));
    }

    #[inline]
    fn add(&mut self, new: Merged) {
        let position = new.bar.row as usize * LAYERS + new.bar.layer as usize;
        let shift = self.key.shift;
        if position >= self.strips.len() {
            self.strips.resize_with(position + 1, Vec::new);
        }
        let strip = &mut self.strips[position];
        let Some(last) = strip.last_mut() else { return strip.push(new) };
        if (last.bar.id, last.bar.end, last.count, new.count) == (new.bar.id, new.bar.start, 1, 1) {
            // One bar that was cut in two.
            (last.bar.end, last.longest) = (new.bar.end, new.bar.end - last.bar.start);
            last.covered = last.longest;
        } else if !self.is_exact
            && (last.longest | new.longest) >> shift == 0
            && last.bar.start >> shift == new.bar.start >> shift
        {
            if new.longest > last.longest {
                (last.longest, last.bar.id) = (new.longest, new.bar.id);
            }
            (last.bar.end, last.count) =
                (last.bar.end.max(new.bar.end), last.count.saturating_add(new.count));
            last.covered = last.covered.saturating_add(new.covered);
        } else {
            strip.push(new);
        }
    }

    pub fn tile(&self, run: &Run, source: &dyn BarSource, band: u32) -> Tile {
        let grain = 1 << self.key.shift.saturating_sub(2);
        let mut wire = WireBars { exact: self.is_exact, grain, ..WireBars::default() };
        if band == 0 {
            wire.messages = source.arrows(run, &self.key.window(), self.is_exact);
        }
        let mut last_start = 0;
        let mut last_id = 0;
        let mut strips = self.strips.chunks(ROWS_PER_BAND as usize * LAYERS);
        for &Merged { bar, covered, count, .. } in strips.nth(band as usize).into_iter().flatten().flatten() {
            let unit = if count > 1 { grain } else { 1 };
            let step = (bar.start - last_start).div_euclid(unit);
            let length = (bar.end - bar.start + unit - 1) / unit;
            if count == 1 && bar.layer == Layer::Item && source.is_unfinished(run, bar.id) {
                wire.unfinished.push(wire.row.len());
            }
            wire.row.push(bar.row);
            wire.layer.push(bar.layer as u8);
            wire.start.push(step);
            wire.length.push(length);
            wire.id.push(i64::from(bar.id) - last_id);
            wire.name.push(wire.names.add(source.name(run, source.name_key(run, bar.id))));
            wire.count.push(count);
            wire.busy.push((100.0 * covered as f64 / (bar.end - bar.start).max(1) as f64).round().min(100.0) as u8);
            if self.is_exact {
                let parent = source.parent(run, bar.id).unwrap_or(bar.id);
                wire.parent.push(i64::from(bar.id) - i64::from(parent));
            }
            (last_start, last_id) = (last_start + step * unit, bar.id.into());
        }
        Tile { json: json(&wire), is_exact: self.is_exact }
    }
}
