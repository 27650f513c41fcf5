//! When a track was busy, for any window, and the mean of that in cells of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use perfloom_model::*;

use super::TrackRows;

/// Counts what is running as changes come in, which may be for any time from `now` on.
struct Tally<F> {
    pending: BinaryHeap<Reverse<(Nanos, i32)>>,
    running: i32,
    since: Nanos,
    report: F,
}

impl<F: FnMut(Nanos, Nanos)> Tally<F> {
    #[inline]
    fn change(&mut self, time: Nanos, by: i32) {
        if self.running > 0 && time > self.since {
            (self.report)(self.since, time);
        }
        self.running += by;
        self.since = self.since.max(time);
    }

    #[inline]
    fn advance_to(&mut self, until: Nanos) {
        while let Some(&Reverse((time, by))) = self.pending.peek()
            && time <= until
        {
            self.pending.pop();
            self.change(time, by);
        }
    }
}

/// Reports, in order, the disjoint intervals of `window` in which a span of the track ran. A child
/// takes over from its parent, so only outermost spans and waits change that.
pub fn busy(profile: &Profile, rows: &TrackRows, window: &Range<Nanos>, report: impl FnMut(Nanos, Nanos)) {
    let Profile { spans, waits, .. } = profile;
    let at = |logged| rows.placer.at(logged).clamp(window.start, window.end);
    let pause = |wait: WaitId| [Reverse((at(waits.start[wait]), -1)), Reverse((at(waits.end[wait]), 1))];
    let mut tally = Tally { pending: BinaryHeap::new(), running: 0, since: window.start, report };
    let starting = rows.starting_in(profile, window);
    for span in rows.open_at(profile, window.start, starting.start) {
        if spans.depth[span] == 0 {
            tally.running += 1;
            tally.pending.push(Reverse((at(spans.end[span]), -1)));
        }
        tally.pending.extend(ids(rows.waits_in(profile, span, window)).flat_map(pause));
    }
    let mut later_waits = ids::<WaitId>(TrackRows::waits_of_all(profile, &starting)).peekable();
    for span in ids::<SpanId>(starting) {
        if spans.depth[span] == 0 {
            let start = at(spans.start[span]);
            tally.advance_to(start);
            tally.change(start, 1);
            tally.pending.push(Reverse((at(spans.end[span]), -1)));
        }
        while let Some(wait) = later_waits.next_if(|&wait| waits.span[wait] == span) {
            if at(waits.start[wait]) < window.end {
                tally.pending.extend(pause(wait));
            }
        }
    }
    tally.advance_to(window.end);
}

/// Sums the time that intervals cover in each cell between ascending `edges`.
pub struct Cells<'a> {
    edges: &'a [Nanos],
    partly: Vec<f64>,
    /// Per cell, the change in how many intervals cover it whole.
    wholly: Vec<f64>,
    /// The cell last touched. Intervals mostly come in order, which spares the search.
    recent: usize,
}

impl<'a> Cells<'a> {
    pub fn new(edges: &'a [Nanos]) -> Self {
        Self { edges, partly: vec![0.0; edges.len()], wholly: vec![0.0; edges.len()], recent: 0 }
    }

    #[inline]
    fn step(&mut self, time: Nanos, by: f64) {
        let edges = self.edges;
        if time < edges[self.recent] || edges.get(self.recent + 1).is_some_and(|&next| next <= time) {
            self.recent = edges.partition_point(|&edge| edge <= time).saturating_sub(1);
        }
        if let Some(&end) = edges.get(self.recent + 1) {
            self.partly[self.recent] += by * (end - time.max(edges[0])) as f64;
            self.wholly[self.recent + 1] += by;
        }
    }

    #[inline]
    pub fn add(&mut self, start: Nanos, end: Nanos, weight: f64) {
        self.step(start, weight);
        self.step(end, -weight);
    }

    /// Weight times nanoseconds, per cell.
    pub fn sums(self) -> Vec<f64> {
        let mut covering = 0.0;
        let cells = self.edges.windows(2).zip(self.partly).zip(self.wholly);
        let sums = cells.map(|((cell, partly), wholly)| {
            covering += wholly;
            partly + covering * (cell[1] - cell[0]) as f64
        });
        sums.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::Sketch;

    #[test]
    fn waits_are_idle_unless_another_span_runs_in_them() {
        let mut run = Sketch::of("p0: a 0..100, b 30..40, c 70..90");
        run.nest("c", "a").wait("a", [20, 50, 60], None).wait("c", [75, 80, 80], None);
        let profile = run.finish();
        let rows = TrackRows::new(&profile, TrackId(1));
        let edges = [10, 35, 60, 78, 120];
        let mut cells = Cells::new(&edges);
        busy(&profile, &rows, &(10..120), |start, end| cells.add(start, end, 1.0));
        assert_eq!(cells.sums(), [15.0, 5.0, 15.0, 20.0]);
    }
}
