//! From logged times to the timeline that all ranks share.

use crate::ids::{ClockId, SpanId, TrackId};
use crate::profile::Profile;
use crate::sort::equal_range;
use crate::tables::{Clock, Edge, Message};
use crate::time::{Logged, Nanos, TIME_LIMIT};

/// Takes the logged times of one clock to the times that outputs show.
#[derive(Clone, Copy, Debug)]
pub struct TimeMap {
    offset: Nanos,
    drift: f64,
    earliest: Nanos,
    latest: Nanos,
}

impl TimeMap {
    #[inline]
    pub fn new(clock: Clock) -> Self {
        Self { offset: clock.offset, drift: clock.drift, earliest: -2 * TIME_LIMIT, latest: 2 * TIME_LIMIT }
    }

    /// The result never decreases as `logged` grows, so the order of times on one clock is kept.
    #[inline]
    pub fn place(self, logged: Logged) -> Nanos {
        self.stretch(logged.0).saturating_add(self.offset).clamp(self.earliest, self.latest)
    }

    /// The length of a logged duration on the shared timeline.
    #[inline]
    pub fn stretch(self, duration: Nanos) -> Nanos {
        duration.saturating_add((duration as f64 * self.drift) as Nanos)
    }

    /// The logged time that is placed at `placed`, to within a nanosecond or two.
    pub fn logged(self, placed: Nanos) -> Logged {
        let stretched = placed.saturating_sub(self.offset);
        Logged(stretched.saturating_sub((stretched as f64 * self.drift / (1.0 + self.drift)) as Nanos))
    }
}

/// A logged time together with its clock. Two of them compare only through their profile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClockTime {
    pub clock: ClockId,
    pub time: Logged,
}

impl Profile {
    #[inline]
    pub fn clock_of(&self, span: SpanId) -> ClockId {
        self.tracks.clock[self.spans.track[span]]
    }

    /// The map of a clock, which leaves times outside a trimmed window where they are.
    #[inline]
    fn unclamped_map(&self, clock: ClockId) -> TimeMap {
        let map = TimeMap::new(self.clocks.get(clock));
        let window_start = self.frame.window_ns.map_or(0, |(start, _)| start);
        TimeMap { offset: map.offset - window_start, ..map }
    }

    #[inline]
    fn clock_map(&self, clock: ClockId) -> TimeMap {
        let map = self.unclamped_map(clock);
        match self.frame.window_ns {
            Some((start, stop)) => TimeMap { earliest: 0, latest: stop - start, ..map },
            None => map,
        }
    }

    /// The map of a track's clock. It moves times outside a trimmed window to that window's edge.
    #[inline]
    pub fn time_map(&self, track: TrackId) -> TimeMap {
        self.clock_map(self.tracks.clock[track])
    }

    /// The start and end of a span as outputs show them.
    #[inline]
    pub fn placed(&self, span: SpanId) -> (Nanos, Nanos) {
        let map = self.time_map(self.spans.track[span]);
        (map.place(self.spans.start[span]), map.place(self.spans.end[span]))
    }

    /// A time as outputs show it.
    #[inline]
    pub fn place(&self, time: ClockTime) -> Nanos {
        self.clock_map(time.clock).place(time.time)
    }

    /// As [`Profile::place`], but times outside a trimmed window keep their distance, and so their order.
    #[inline]
    pub fn place_unclamped(&self, time: ClockTime) -> Nanos {
        self.unclamped_map(time.clock).place(time.time)
    }

    /// What `clock` read at `time`.
    pub fn logged_on(&self, clock: ClockId, time: ClockTime) -> Logged {
        if clock == time.clock {
            return time.time;
        }
        let logged = self.unclamped_map(clock).logged(self.place_unclamped(time));
        logged.clamp(Logged(-TIME_LIMIT), Logged(TIME_LIMIT))
    }

    /// A time as the input states it, before any correction of its clock. The zero is the same for all clocks.
    #[inline]
    pub fn stated(&self, time: ClockTime) -> Nanos {
        time.time.0 + self.clocks.origin[time.clock]
    }

    /// How long after `from` the input says that `to` came, before any correction of its clocks.
    #[inline]
    pub fn stated_duration(&self, from: ClockTime, to: ClockTime) -> Nanos {
        self.stated(to).saturating_sub(self.stated(from)).clamp(-4 * TIME_LIMIT, 4 * TIME_LIMIT)
    }

    /// One of the times of `span`, with its clock.
    #[inline]
    pub fn time_of(&self, span: SpanId, time: Logged) -> ClockTime {
        ClockTime { clock: self.clock_of(span), time }
    }

    #[inline]
    pub fn edge_time(&self, edge: &Edge) -> ClockTime {
        self.time_of(edge.source.get().unwrap_or(edge.target), edge.time.on_its_clock())
    }

    #[inline]
    pub fn sent(&self, message: &Message) -> ClockTime {
        let clock = message.sender.get().unwrap_or_else(|| self.clock_of(message.span));
        ClockTime { clock, time: message.sent.on_its_clock() }
    }

    #[inline]
    pub fn received(&self, message: &Message) -> ClockTime {
        self.time_of(message.span, message.received)
    }

    /// The wall-clock time of placed time zero.
    pub fn epoch_ns(&self) -> Option<i64> {
        Some(self.frame.epoch_ns?.saturating_add(self.frame.window_ns.map_or(0, |(start, _)| start)))
    }

    /// The length of the trimmed window, or else the last placed time of anything. It scans the
    /// profile, so call it once.
    pub fn duration(&self) -> Nanos {
        if let Some((start, stop)) = self.frame.window_ns {
            return stop - start;
        }
        let spans = self.tracks.ids().filter_map(|track| {
            let ends = &(*self.spans.end)[equal_range(&self.spans.track, track)];
            Some((track, *ends.iter().max()?))
        });
        let points = (self.series.ids())
            .filter_map(|series| Some((self.series.track[series], self.points_of(series).next_back()?.time)));
        let marks = self.marks.rows().map(|mark| (mark.track, mark.time));
        let samples = self.samples.rows().map(|sample| (sample.track, sample.time));
        let everything = spans.chain(points).chain(marks).chain(samples);
        everything.map(|(track, time)| self.time_map(track).place(time)).fold(0, Nanos::max)
    }
}
