//! Placing a thread's blocked time, from looks at it and its own count of the time that it was busy.
//!
//! Between two looks, what the thread did not spend on a CPU or in its queue was blocked. A wait that was open
//! at the first look gets the start of the interval, and one that is open at the second gets its end. Waits that
//! no look saw go to the next stack that is seen. Looks find each stack as often as the thread is blocked
//! there, so that is right in the sum.

use super::log::StackId;

/// A wait that goes on is written in pieces, so that a killed recorder loses little of it. They
/// grow with the wait, between these lengths.
const SHORTEST_PIECE_NS: u64 = 400_000_000;
const LONGEST_PIECE_NS: u64 = 60_000_000_000;

/// Beyond this many, unseen waits are added to the last.
const MOST_UNSEEN: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub stack: StackId,
    pub start: u64,
    pub length: u64,
}

/// What one look at a thread found.
pub struct Look {
    pub time: u64,
    /// Its time on a CPU and in the queue for one so far, if the kernel counts that.
    pub busy: Option<u64>,
    pub blocked_in: Option<StackId>,
}

#[derive(Default)]
pub struct Waits {
    last_look: u64,
    busy: Option<u64>,
    /// The kernel adds to the busy time late. This much of it has earlier been taken for blocked.
    overdrawn: u64,
    /// What is not yet written of the wait that was open at the last look.
    open: Option<Wait>,
    /// When that wait began, which is before its start if pieces of it have been written.
    open_since: u64,
    /// Their stacks mean nothing.
    unseen: Vec<Wait>,
    last_stack: Option<StackId>,
    /// The times of the thread's first and last sample on a CPU since the last look.
    seen_running: Option<[u64; 2]>,
}

impl Waits {
    /// `busy` is as of `now`.
    pub fn starting(now: u64, busy: Option<u64>) -> Self {
        Self { last_look: now, busy, ..Self::default() }
    }

    /// No time before `earliest` counts.
    pub fn skip_to(&mut self, earliest: u64) {
        if self.last_look < earliest {
            *self = Self::starting(earliest, None);
        }
    }

    pub fn open_stack(&self) -> Option<StackId> {
        self.open.map(|wait| wait.stack)
    }

    pub fn unseen_ns(&self) -> u64 {
        self.unseen.iter().map(|wait| wait.length).sum()
    }

    /// For time that proves not to have been blocked, but taken by the hypervisor or by interrupts.
    pub fn forget_unseen(&mut self) {
        self.unseen.clear();
    }

    pub fn note_running(&mut self, time: u64) {
        self.seen_running = Some([self.seen_running.map_or(time, |[first, _]| first), time]);
    }

    /// Passes `write` the waits that are due to be written.
    pub fn advance(&mut self, look: Look, write: &mut impl FnMut(Wait)) {
        let start = std::mem::replace(&mut self.last_look, look.time).min(look.time);
        let interval = look.time - start;
        let busy_before = std::mem::replace(&mut self.busy, look.busy);
        let blocked = match busy_before.zip(look.busy) {
            Some((before, now)) => {
                let busy = now.saturating_sub(before) + self.overdrawn;
                self.overdrawn = busy.saturating_sub(interval);
                interval.saturating_sub(busy)
            }
            None if look.blocked_in.is_some() => interval,
            None => 0,
        };
        let running_at =
            self.seen_running.take().map_or(start + interval / 2, |[first, last]| first.midpoint(last));
        let at_start = match (self.open, look.blocked_in) {
            (None, _) => 0,
            (Some(_), None) => blocked,
            (Some(_), Some(_)) => running_at.saturating_sub(start + (interval - blocked) / 2).min(blocked),
        };
        self.open.iter_mut().for_each(|wait| wait.length += at_start);

        let rest = blocked - at_start;
        match (look.blocked_in, &mut self.open) {
            (Some(stack), Some(wait)) if wait.stack == stack && blocked == interval => {
                wait.length += rest;
                if wait.length
                    >= ((look.time - self.open_since) / 4).clamp(SHORTEST_PIECE_NS, LONGEST_PIECE_NS)
                {
                    write(std::mem::replace(wait, Wait { stack, start: look.time, length: 0 }));
                }
            }
            (Some(stack), _) => {
                self.close(write);
                self.unseen.drain(..).for_each(|wait| write(Wait { stack, ..wait }));
                self.open = Some(Wait { stack, start: look.time - rest, length: rest });
                (self.open_since, self.last_stack) = (look.time - rest, Some(stack));
            }
            (None, _) => {
                self.close(write);
                match self.unseen.get_mut(MOST_UNSEEN - 1) {
                    Some(last) => last.length += rest,
                    None if rest > 0 => self.unseen.push(Wait {
                        stack: 0,
                        start: start + (interval - rest) / 2,
                        length: rest,
                    }),
                    None => {}
                }
            }
        }
    }

    fn close(&mut self, write: &mut impl FnMut(Wait)) {
        self.open.take().filter(|wait| wait.length > 0).into_iter().for_each(write);
    }

    /// For a thread that ended at `end`, or is no longer watched. An open wait lasted until it was seen to run.
    pub fn finish(&mut self, end: u64, write: &mut impl FnMut(Wait)) {
        let until = self.seen_running.take().map_or(end, |[first, _]| first.min(end));
        self.open.iter_mut().for_each(|wait| wait.length += until.saturating_sub(self.last_look));
        self.close(write);
        self.last_look = self.last_look.max(end);
        if let Some(stack) = self.last_stack {
            self.unseen.drain(..).for_each(|wait| write(Wait { stack, ..wait }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// The waits, in milliseconds, of a thread that is blocked in stack 7 during `naps`, with a look every `step`.
    fn placed(naps: &[(u64, u64)], step: u64, end: u64) -> Vec<(u64, u64)> {
        let is_blocked = |time: &u64| naps.iter().any(|nap| (nap.0..nap.1).contains(time));
        let (mut waits, mut all) = (Waits::starting(0, Some(0)), Vec::new());
        let mut write = |wait: Wait| all.push((wait.start / MS, (wait.start + wait.length) / MS));
        for time in 1..=end {
            if !is_blocked(&time) {
                waits.note_running(time * MS + MS / 2);
            }
            if time % step == 0 {
                let busy = (0..time).filter(|earlier| !is_blocked(earlier)).count() as u64 * MS;
                waits.advance(
                    Look { time: time * MS, busy: Some(busy), blocked_in: is_blocked(&time).then_some(7) },
                    &mut write,
                );
            }
        }
        waits.finish(end * MS, &mut write);
        all
    }

    #[test]
    fn waits_begin_and_end_when_they_did_and_not_at_a_look() {
        let naps = [(30, 330), (360, 660), (790, 950)];
        assert_eq!(placed(&naps, 100, 1000), naps);
    }

    #[test]
    fn waits_that_are_shorter_than_the_time_between_looks_keep_their_sum() {
        let naps: Vec<_> = (0..100).map(|round| (round * 23 + 5, round * 23 + 7)).collect();
        assert_eq!(placed(&naps, 40, 2320).iter().map(|wait| wait.1 - wait.0).sum::<u64>(), 200);
    }

    #[test]
    fn a_long_wait_is_written_in_pieces_without_gaps_and_lasts_to_the_threads_end() {
        let pieces = placed(&[(250, 9999)], 100, 5050);
        assert!(pieces.len() > 3 && pieces.windows(2).all(|pair| pair[0].1 == pair[1].0));
        assert_eq!((pieces[0].0, pieces[pieces.len() - 1].1), (250, 5050));
    }
}
