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

const COLUMNS: Nanos = 100;

/// A column of sampled threads is long enough that those which take short turns all show in it.
const LEAST_SAMPLED_WIDTH: Nanos = 50_000_000;

/// A number of workers counts if so many were there for this share of the run.
const SUSTAINED_SHARE: f64 = 0.05;

/// A worker that is idle for this share of a column has left its slot.
const DORMANT_SHARE: f64 = 0.98;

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
    fn of(ledger: &Ledger, worker: &Worker, columns: usize) -> Self {
        let contending = worker.times[TimeUse::Lock]
            + worker.times[TimeUse::Gil]
            + worker.times[TimeUse::Runtime]
            + worker.on_cpu[TimeUse::Spin];
        let may_leave = contending < CONTENDING_SHARE * worker.age();
        let course = ledger.course(worker, columns);
        let first = course.cells.iter().position(|cell| cell.total() > 0.0).unwrap_or(0);
        let alive = course.cells[first..].iter().take_while(|cell| cell.total() > 0.0);
        let shares = alive.map(|cell| {
            let share = (cell.total() / course.width) as f32;
            let idle = cell.sum_of(&IDLE) + cell[Activity::UNKNOWN];
            if may_leave && idle >= DORMANT_SHARE * cell.total() { (0.0, share) } else { (share, 0.0) }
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

fn slot_count(presences: &[Presence], columns: usize) -> usize {
    let mut levels = vec![0.0; columns];
    presences.iter().for_each(|presence| presence.add_to(&mut levels));
    levels.sort_by(|a, b| b.total_cmp(a));
    let sustained = levels[((SUSTAINED_SHARE * columns as f64).ceil() as usize).max(1) - 1];
    (sustained.round() as usize).max(1)
}

fn place(ledger: &Ledger, mut workers: Vec<&Worker>, columns: usize) -> Vec<Placing> {
    if workers.len() < 2 {
        return Vec::new();
    }
    workers.sort_by_key(|worker| worker.lifetime.start);
    let presences: Vec<Presence> = workers.par_iter().map(|it| Presence::of(ledger, it, columns)).collect();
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
    if ledger.profile.duration() == 0
        || ledger.threads.iter().any(|it| !it.is_helper && !ledger.has_times(it))
    {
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
