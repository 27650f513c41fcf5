//! The regions that one thread is in, and the tally that its time goes to.
//!
//! Threads share nothing, so measuring adds no contention. The wait at a region's end is never timed: it is the
//! region's length times its team's size, less what the team's threads have tallied.

use std::ops::Range;

use perfloom_recording_codec::openmp::kind;

use super::tallies::{Key, Tallies, TallyId};
use crate::config::Config;
use crate::writer::clock::{Anchor, Clock};

/// Regions that are nested deeper count as work of the one around them.
const MOST_DEPTH: usize = 16;

/// A thread's part in one region.
#[derive(Clone, Copy, Default)]
struct Level {
    /// What stands for the region in its tallies. It is 0 for one that is not measured.
    region: usize,
    opening_site: usize,
    /// The tally of the whole region, if this thread opened it.
    opened: Option<TallyId>,
    work: Option<TallyId>,
    /// It is `None` while the thread waits for the region to start or to end.
    running: Option<TallyId>,
}

pub struct Regions {
    tallies: Tallies,
    /// The first is for the time outside of any region.
    levels: [Level; MOST_DEPTH],
    /// It may exceed the levels that there are.
    depth: usize,
    clock: Clock,
    anchor: Anchor,
    window: Range<u64>,
    /// Whether the clock was inside the window when it was last read.
    is_counting: bool,
}

impl Regions {
    pub fn new(config: &'static Config) -> Option<Self> {
        let mut regions = Self {
            tallies: Tallies::new(config)?,
            levels: Default::default(),
            depth: 0,
            clock: config.clock,
            anchor: Anchor::default(),
            window: config.window.clone(),
            is_counting: false,
        };
        regions.now();
        Some(regions)
    }

    /// The time is held within the window, so that nothing outside it adds to a total.
    #[inline]
    pub fn now(&mut self) -> u64 {
        let mut ticks = self.clock.ticks().wrapping_sub(self.anchor.ticks);
        if ticks >= self.anchor.horizon {
            (self.anchor, ticks) = (self.clock.anchor(), 0);
        }
        let time = self.anchor.time + (f64::from(ticks as u32) * self.anchor.tick_ns) as u64;
        self.is_counting = self.window.contains(&time);
        time.max(self.window.start).min(self.window.end)
    }

    pub fn is_in_region(&self) -> bool {
        self.depth > 0
    }

    #[inline]
    fn level(&self) -> Level {
        self.levels.get(self.depth).copied().unwrap_or_default()
    }

    /// It is 0 unless this thread opened the present region.
    pub fn opening_site(&self) -> usize {
        self.level().opening_site
    }

    /// Counts one more of `kind` at `site` in the present region.
    #[inline]
    pub fn count(&mut self, kind: u8, site: usize) -> Option<TallyId> {
        let region = self.levels.get(self.depth)?.region;
        let tally = self.tallies.find(Key { kind, depth: self.depth as u8, site, region });
        self.tallies.totals(tally)?.count.add(self.is_counting.into());
        tally
    }

    /// Ends the open interval of `tally`, and returns its length.
    #[inline]
    fn stop(&mut self, tally: Option<TallyId>, now: u64) -> u64 {
        let Some(totals) = self.tallies.totals(tally) else { return 0 };
        let since = std::mem::take(&mut totals.open_since).get();
        let length = if since == 0 { 0 } else { now.saturating_sub(since) };
        totals.time.add(length);
        length
    }

    #[inline]
    fn start(&mut self, tally: Option<TallyId>, now: u64) {
        if let Some(totals) = self.tallies.totals(tally) {
            totals.open_since.set(now);
        }
    }

    /// From `time` on, the thread's time goes to `tally`.
    #[inline]
    pub fn switch_at(&mut self, tally: Option<TallyId>, time: u64) {
        let Some(level) = self.levels.get_mut(self.depth) else { return };
        let before = std::mem::replace(&mut level.running, tally);
        self.stop(before, time);
        self.start(tally, time);
    }

    /// From now on the thread's time goes to `tally`. Returns where it went before.
    #[inline]
    pub fn switch(&mut self, tally: Option<TallyId>) -> Option<TallyId> {
        let before = self.level().running;
        if before != tally {
            let now = self.now();
            self.switch_at(tally, now);
        }
        before
    }

    #[inline]
    pub fn work(&self) -> Option<TallyId> {
        self.level().work
    }

    pub fn running(&self) -> Option<TallyId> {
        self.level().running
    }

    /// Begins a wait, which lasts until the next switch.
    #[inline]
    pub fn begin_wait(&mut self, kind: u8, site: usize) {
        let wait = self.count(kind, site);
        self.switch(wait);
    }

    /// Ends any wait. Returns where the thread's time went before.
    #[inline]
    pub fn resume_work(&mut self) -> Option<TallyId> {
        self.switch(self.work())
    }

    fn push(&mut self, region: usize) {
        self.depth += 1;
        if let Some(level) = self.levels.get_mut(self.depth) {
            *level = Level { region, ..Level::default() };
        }
    }

    /// Opens a region from the call at `site`. For the region around it, the thread goes on working.
    pub fn open(&mut self, region: usize, site: usize) {
        self.push(region);
        if region != 0 && self.depth < MOST_DEPTH {
            // Reading the clock first tells whether the region starts inside the window.
            let now = self.now();
            let opened = self.count(kind::REGION, site);
            self.levels[self.depth] = Level { region, opening_site: site, opened, ..Level::default() };
            self.start(opened, now);
        }
    }

    /// The thread that opened the region starts on its share of the work.
    pub fn enter_as_opener(&mut self, threads: u64) {
        if let Some(totals) = self.tallies.totals(self.level().opened) {
            totals.threads.set(threads);
            self.begin_work();
        }
    }

    /// Another thread of the team starts on its share. It comes from the runtime's pool, and so is in no region.
    pub fn enter_as_worker(&mut self, region: usize) {
        self.leave_all();
        self.push(region);
        if region != 0 {
            self.begin_work();
        }
    }

    fn begin_work(&mut self) {
        let now = self.now();
        let work = self.count(kind::WORK, 0);
        if let Some(level) = self.levels.get_mut(self.depth) {
            level.work = work;
        }
        self.switch_at(work, now);
    }

    pub fn close(&mut self) {
        self.switch(None);
        if let Some(opened) = self.level().opened {
            let now = self.now();
            let length = self.stop(Some(opened), now);
            if let Some(totals) = self.tallies.totals(Some(opened)) {
                totals.thread_time.add(length.saturating_mul(totals.threads.get()));
            }
        }
        self.depth = self.depth.saturating_sub(1);
    }

    pub fn leave_all(&mut self) {
        while self.is_in_region() {
            self.close();
        }
        self.switch(None);
    }
}
