//! A track's spans and their waits as bars.

use std::borrow::Cow;
use std::ops::Range;

use perfloom_analysis::view::TrackRows;
use perfloom_model::vocabulary::UNFINISHED;
use perfloom_model::*;

use super::messages::Arrows;
use super::run::Run;
use super::{Bar, BarSource, Layer};

pub struct SpanBars(pub TrackId);

impl BarSource for SpanBars {
    fn rows(&self, run: &Run) -> u32 {
        run.rows[self.0.index()].count
    }

    fn weight(&self, Run { profile, rows, .. }: &Run, window: &Range<Nanos>, enough: usize) -> usize {
        let rows = &rows[self.0.index()];
        let starting = rows.starting_in(profile, window);
        let own = starting.len() + TrackRows::waits_of_all(profile, &starting).len();
        if own > enough || profile.waits.is_empty() {
            return own;
        }
        let open = rows.overlapping(profile, window).0;
        own + open
            .iter()
            .map(|&(span, _)| rows.waits_in(profile, span, window).len().saturating_sub(1))
            .sum::<usize>()
    }

    fn scan(&self, Run { profile, rows, .. }: &Run, window: &Range<Nanos>, visit: &mut dyn FnMut(Bar)) {
        let (rows, Profile { spans, waits, .. }) = (&rows[self.0.index()], profile);
        let mut show = |span: SpanId, row, own_waits: Range<usize>| {
            let bar = |layer, start, end| Bar {
                row,
                layer,
                start: rows.placer.at(start),
                end: rows.placer.at(end),
                id: span.0,
            };
            visit(bar(Layer::Item, spans.start[span], spans.end[span]));
            for Wait { start, ready, end, .. } in ids(own_waits).map(|wait| waits.get(wait)) {
                let parts = [bar(Layer::Waiting, start, ready), bar(Layer::Ready, ready, end)];
                let is_shown = |part: &Bar| part.start < part.end.min(window.end) && part.end > window.start;
                parts.into_iter().filter(is_shown).for_each(&mut *visit);
            }
        };
        let (open, starting) = rows.overlapping(profile, window);
        open.into_iter().for_each(|(span, row)| show(span, row, rows.waits_in(profile, span, window)));
        let mut later_waits = TrackRows::waits_of_all(profile, &rows.starting_in(profile, window));
        for (span, row) in starting {
            let mut own_waits = 0..0;
            if !later_waits.is_empty() && waits.span[WaitId::new(later_waits.start)] == span {
                let count = (*waits.span)[later_waits.clone()].partition_point(|&owner| owner == span);
                own_waits =
                    rows.placer.within(&waits.start, later_waits.start..later_waits.start + count, window);
                later_waits.start += count;
            }
            show(span, row, own_waits);
        }
    }

    fn name_key(&self, run: &Run, id: u32) -> u32 {
        run.profile.spans.label[SpanId(id)].0
    }

    fn name<'a>(&self, run: &'a Run, key: u32) -> Cow<'a, str> {
        run.profile.strings[run.profile.labels.name[LabelId(key)]].into()
    }

    fn parent(&self, run: &Run, id: u32) -> Option<u32> {
        run.profile.spans.parent[SpanId(id)].get().map(|parent| parent.0)
    }

    fn is_unfinished(&self, run: &Run, id: u32) -> bool {
        run.profile.attribute_row(SpanId(id), UNFINISHED).is_some()
    }

    fn arrows(&self, run: &Run, window: &Range<Nanos>, is_exact: bool) -> Option<Arrows> {
        run.messages.arrows(&run.profile, &run.rows[self.0.index()], window, is_exact)
    }
}
