//! Pairs the enters and leaves of one location into spans that nest strictly.

use perfloom_model::{Defect, Id, Logged, Losses, Maybe, Size, SpanId, limits};

use super::regions::RegionIndex;
use crate::defects;

/// The spans of one location in the order of their enters, as columns. Their ids count from 0.
#[derive(Default)]
pub struct LocationSpans {
    pub region: Vec<RegionIndex>,
    pub start: Vec<Logged>,
    pub end: Vec<Logged>,
    pub parent: Vec<Maybe<SpanId>>,
    pub sizes: Vec<Size>,
    /// The spans that were open after the location's last event, and for now end there.
    pub unfinished: Vec<SpanId>,
}

pub struct OpenSpan {
    pub span: SpanId,
    pub region: RegionIndex,
    pub start: Logged,
    bytes: Option<u64>,
}

#[derive(Default)]
pub struct CallStack {
    spans: LocationSpans,
    open: Vec<OpenSpan>,
    last_closed: Option<SpanId>,
    /// The regions that were ended by the leave of one around them. Their own leaves may still come.
    ended_early: Vec<RegionIndex>,
}

/// The position of the last item that is wanted. The search is bounded, so that stray leaves cannot take
/// quadratic time.
fn position_near_end<T>(items: &[T], is_wanted: impl Fn(&T) -> bool) -> Option<usize> {
    let skipped = items.len().saturating_sub(limits::OTF2_UNCLOSED.most + 1);
    items[skipped..].iter().rposition(is_wanted).map(|position| skipped + position)
}

impl CallStack {
    #[inline]
    pub fn innermost(&self) -> Option<&OpenSpan> {
        self.open.last()
    }

    /// The innermost open span, or else the one that ended last.
    pub fn latest_span(&self) -> Option<SpanId> {
        self.innermost().map(|open| open.span).or(self.last_closed)
    }

    #[inline]
    pub fn enter(&mut self, region: RegionIndex, time: Logged) -> SpanId {
        let span = SpanId::new(self.spans.region.len());
        self.spans.region.push(region);
        self.spans.start.push(time);
        self.spans.end.push(time);
        self.spans.parent.push(self.innermost().map(|open| open.span).into());
        self.open.push(OpenSpan { span, region, start: time, bytes: None });
        span
    }

    /// Counts bytes that the innermost span moved.
    #[inline]
    pub fn add_bytes(&mut self, bytes: u64) {
        if let Some(open) = self.open.last_mut() {
            open.bytes = Some(open.bytes.unwrap_or(0).saturating_add(bytes));
        }
    }

    /// Returns what was wrong with the leave, if that is known by now.
    #[inline]
    pub fn leave(&mut self, region: RegionIndex, time: Logged) -> Option<Defect> {
        if self.innermost().is_some_and(|open| open.region == region) {
            self.close_innermost(time);
            return None;
        }
        self.leave_out_of_order(region, time)
    }

    /// Regions that users mark by hand need not nest, and may lack their ends.
    #[cold]
    fn leave_out_of_order(&mut self, region: RegionIndex, time: Logged) -> Option<Defect> {
        if let Some(depth) = position_near_end(&self.open, |open| open.region == region) {
            self.ended_early.extend(self.open[depth + 1..].iter().map(|inner| inner.region));
            while self.open.len() > depth {
                self.close_innermost(time);
            }
            None
        } else if let Some(position) = position_near_end(&self.ended_early, |&ended| ended == region) {
            self.ended_early.remove(position);
            Some(defects::OVERLAP)
        } else {
            Some(defects::STRAY_LEAVE)
        }
    }

    #[inline]
    fn close_innermost(&mut self, time: Logged) {
        let Some(OpenSpan { span, bytes, .. }) = self.open.pop() else { return };
        self.spans.end[span.index()] = time;
        self.last_closed = Some(span);
        self.spans.sizes.extend(bytes.map(|bytes| Size { span, bytes }));
    }

    pub fn finish(mut self, last_time: Logged, losses: &mut Losses) -> LocationSpans {
        losses.add(defects::UNFINISHED, (self.open.len() + self.ended_early.len()) as u64, String::new);
        self.spans.unfinished = self.open.iter().map(|open| open.span).collect();
        while !self.open.is_empty() {
            self.close_innermost(last_time);
        }
        self.spans
    }
}
