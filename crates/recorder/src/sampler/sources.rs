//! Perf events and the agent, as one source of news.

use std::os::fd::BorrowedFd;

use perfloom_recording_codec::file_table::FileTable;

use super::event::{Missed, News};
use super::files::FileTotals;
use super::perf::Perf;
use super::timer::Timers;

/// At least one is there.
pub struct Sources {
    pub perf: Option<Perf>,
    pub timers: Option<Timers>,
}

/// The agent's messages wait no longer than this. Beside perf events, less depends on them being read soon.
const TIMERS_PATIENCE_NS: u64 = 25_000_000;
const HELPERS_PATIENCE_NS: u64 = 80_000_000;

impl Sources {
    /// Call it whenever perf events may have come to more CPUs. On all others, timers stand in for them.
    pub fn share_out_cpus(&self) {
        if let (Some(perf), Some(timers)) = (&self.perf, &self.timers) {
            timers.cover(&perf.ring_cpus);
        }
    }

    /// They become readable when it is time to drain. For one who `is_hurried`, that is at each sample that rings.
    pub fn descriptors(&self, is_hurried: bool) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.perf.iter().flat_map(move |perf| perf.descriptors(is_hurried))
    }

    /// Does nothing unless the agent counts the calls on files.
    pub fn with_files(&mut self, work: impl FnOnce(&mut FileTotals, &FileTable)) {
        if let Some(timers) = &mut self.timers {
            timers.with_files(work);
        }
    }

    /// How long they can go without being drained, if their descriptors stay silent.
    pub fn patience_ns(&self) -> u64 {
        match (&self.perf, &self.timers) {
            (Some(perf), None) => perf.patience_ns(),
            (Some(perf), Some(_)) => perf.patience_ns().min(HELPERS_PATIENCE_NS),
            (None, _) => TIMERS_PATIENCE_NS,
        }
    }

    /// Hands over what has happened, in order of time.
    pub fn drain(&mut self, take: &mut dyn FnMut(News)) -> Missed {
        let (mut missed, mut messages) = (Missed::default(), self.timers.as_ref().map(Timers::unread));
        if let Some(perf) = &mut self.perf {
            perf.drain(&mut missed, &mut |news| {
                messages.iter_mut().for_each(|messages| messages.hand_over_until(news.time, take));
                take(news);
            });
        }
        messages.iter_mut().for_each(|messages| messages.hand_over_until(u64::MAX, take));
        missed.samples += self.timers.as_ref().map_or(0, Timers::take_lost);
        missed
    }
}
