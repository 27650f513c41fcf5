//! Which workers ran side by side, and which one after another.
//!
//! A rank has as many slots as it kept workers going at once, as `make -j2` has two. Each worker gets the slot that is
//! least taken while it is there. Efficiencies compare slots, and not the hundreds of processes that pass through them.

use perfloom_model::*;
use rayon::prelude::*;

use super::accounts::{Evidence, Ledger};
use super::activities::IDLE;
use super::time_use::TimeUse;
use super::worker::Worker;
use crate::processes::is_main_thread;

const COLUMNS: Nanos = 100;

/// A column of sampled threads is long enough that those which take short turns all show in it.
const LEAST_SAMPLED_WIDTH: Nanos = 50_000_000;

/// A number of workers counts if so many were there for this share of the run.
const SUSTAINED_SHARE: f64 = 0.05;

/// A worker that is idle for this share of a column has left its slot.
const DORMANT_SHARE: f64 = 0.98;

/// The first worker has left it too if it is busy for less than this share, beside a pool that it looks after.
const SUPERVISING_SHARE: f64 = 0.3;
const LEAST_POOL: f32 = 1.5;

/// One that spends this share of its life on locks or spinning wants to work, and never leaves its slot.
const CONTENDING_SHARE: f64 = 0.1;

/// When one worker was there, as shares of the columns from `first` on.
struct Presence {
    first: usize,
    present: Vec<f32>,
    /// The shares in which it was alive, and dormant.
    dormant: Vec<f32>,
}

impl Presence {
    /// `pool` says how many other workers are there in each column, if this one may be their supervisor.
    fn of(ledger: &Ledger, worker: &Worker, columns: usize, pool: &[f32]) -> Self {
        let held_up =
            worker.times[TimeUse::Lock] + worker.times[TimeUse::Runtime] + worker.on_cpu[TimeUse::Spin];
        let may_supervise = held_up < CONTENDING_SHARE * worker.age();
        let may_leave = held_up + worker.times[TimeUse::Gil] < CONTENDING_SHARE * worker.age();
        let course = ledger.course(worker, columns);
        let first = course.cells.iter().position(|cell| cell.total() > 0.0).unwrap_or(0);
        let alive = course.cells.iter().enumerate().skip(first).take_while(|(_, cell)| cell.total() > 0.0);
        let shares = alive.map(|(column, cell)| {
            let share = (cell.total() / course.width) as f32;
            let idle = cell.sum_of(&IDLE) + cell[Activity::UNKNOWN];
            let is_dormant = may_leave && idle >= DORMANT_SHARE * cell.total();
            let is_supervising = may_supervise
                && pool.get(column).is_some_and(|&others| others >= LEAST_POOL)
                && cell.total() - idle - cell[Activity::QUEUED] < SUPERVISING_SHARE * cell.total();
            if is_dormant || is_supervising { (0.0, share) } else { (share, 0.0) }
        });
        let (present, dormant) = shares.unzip();
        Self { first, present, dormant }
    }

    fn add_to(&self, load: &mut [f32]) {
        load[self.first..].iter_mut().zip(&self.present).for_each(|(sum, share)| *sum += share);
    }

    /// For how many columns `shares` of this worker's coincide with `load`.
    fn overlap(&self, shares: &[f32], load: &[f32]) -> f32 {
        shares.iter().zip(&load[self.first..]).map(|(share, taken)| share * taken).sum()
    }
}

struct Slot {
    /// That of its first worker.
    track: TrackId,
    load: Vec<f32>,
    useful: f64,
}

/// What changes of a worker that shares its slot.
struct Placing {
    track: TrackId,
    slot: TrackId,
    standby: f64,
}

fn levels(presences: &[Presence], columns: usize) -> Vec<f32> {
    let mut levels = vec![0.0; columns];
    presences.iter().for_each(|presence| presence.add_to(&mut levels));
    levels
}

fn slot_count(presences: &[Presence], columns: usize) -> usize {
    let mut levels = levels(presences, columns);
    levels.sort_by(|a, b| b.total_cmp(a));
    let sustained = levels[((SUSTAINED_SHARE * columns as f64).ceil() as usize).max(1) - 1];
    (sustained.round() as usize).max(1)
}

fn place(ledger: &Ledger, mut workers: Vec<&Worker>, columns: usize) -> Vec<Placing> {
    if workers.len() < 2 {
        return Vec::new();
    }
    workers.sort_by_key(|worker| worker.lifetime.start);
    let mut presences: Vec<Presence> =
        workers[1..].par_iter().map(|it| Presence::of(ledger, it, columns, &[])).collect();
    let pool = if is_main_thread(ledger.profile, workers[0].track()) {
        levels(&presences, columns)
    } else {
        Vec::new()
    };
    presences.insert(0, Presence::of(ledger, workers[0], columns, &pool));
    let count = slot_count(&presences, columns);
    if count >= workers.len() {
        return Vec::new();
    }
    let (mut slots, mut chosen) = (Vec::<Slot>::new(), Vec::new());
    for (worker, presence) in workers.iter().zip(&presences) {
        if slots.len() < count {
            slots.push(Slot { track: worker.track(), load: vec![0.0; columns], useful: 0.0 });
        }
        let cost = |slot: &Slot| (presence.overlap(&presence.present, &slot.load), slot.useful);
        let costs = slots.iter().map(cost).enumerate();
        // The first workers each open a slot, which is the last and wins a tie.
        let least = costs.rev().min_by(|(_, a), (_, b)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let position = least.map_or(0, |(position, _)| position);
        presence.add_to(&mut slots[position].load);
        slots[position].useful += worker.useful();
        chosen.push(position);
    }
    let width = ledger.length as f64 / columns as f64;
    slots.iter_mut().flat_map(|slot| &mut slot.load).for_each(|taken| *taken = taken.min(1.0));
    let placing = |((worker, presence), position): ((&&Worker, &Presence), usize)| Placing {
        track: worker.track(),
        slot: slots[position].track,
        standby: f64::from(presence.overlap(&presence.dormant, &slots[position].load)) * width,
    };
    workers.iter().zip(&presences).zip(chosen).map(placing).collect()
}

pub(super) fn assign(ledger: &mut Ledger) {
    // Call paths without times do not say when a thread ran.
    if ledger.profile.duration() == 0 || !ledger.threads.iter().any(|thread| ledger.has_times(thread)) {
        return;
    }
    let columns = match ledger.evidence {
        Evidence::Spans => COLUMNS,
        _ => (ledger.length / LEAST_SAMPLED_WIDTH).clamp(1, COLUMNS),
    };
    let ranks = Vec::from_iter(ledger.by_rank(ledger.working_threads()).into_values());
    let placings: Vec<Placing> =
        ranks.into_par_iter().flat_map_iter(|workers| place(ledger, workers, columns as usize)).collect();
    for Placing { track, slot, standby } in placings {
        let Ok(at) = ledger.threads.binary_search_by_key(&track, Worker::track) else { continue };
        let thread = &mut ledger.threads[at];
        let idle = [Activity::THREAD_WAIT, Activity::SLEEP, Activity::UNKNOWN];
        let all_idle = thread.activities.sum_of(&idle);
        (thread.slot, thread.standby) = (slot, standby.min(all_idle));
        thread.activities.resize(&idle, all_idle - thread.standby);
    }
}
