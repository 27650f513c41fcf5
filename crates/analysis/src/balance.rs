//! Load balance and the other efficiencies, as the POP project defines them.

use perfloom_model::*;

use crate::ledger::{Ledger, Worker, by_slot, working};

/// A rank, or where there is only one rank, the workers of one slot.
pub struct Participant<'a> {
    pub rank: Option<Rank>,
    pub workers: Vec<&'a Worker>,
    /// The useful time, in nanoseconds of wall time.
    pub useful: f64,
}

/// How the useful time was divided. At least one participant has some.
pub struct Balance<'a> {
    pub participants: Vec<Participant<'a>>,
}

fn useful(workers: &[&Worker]) -> f64 {
    workers.iter().map(|worker| worker.useful()).sum()
}

/// The main workers of each rank. Beside ranks, a worker that is of none is another program's.
fn ranks<'a>(ledger: &'a Ledger) -> Vec<(Option<Rank>, Vec<&'a Worker>)> {
    let mut by_rank = ledger.by_rank(ledger.main_workers());
    if by_rank.len() > 2 {
        by_rank.remove(&None);
    }
    by_rank.into_iter().collect()
}

/// Leaves out the processors and devices that were hardly used. The ledger has done the same for threads.
pub fn taking_part<'a>(ledger: &Ledger, workers: Vec<&'a Worker>) -> Vec<&'a Worker> {
    if ledger.is_of_threads() { workers } else { working(workers) }
}

impl<'a> Balance<'a> {
    /// Compares the ranks where there are several, and otherwise the slots of workers.
    pub fn of(ledger: &'a Ledger) -> Option<Self> {
        let ranks = ranks(ledger);
        if ranks.len() < 2 {
            return Self::of_workers(&taking_part(ledger, ledger.main_workers()));
        }
        let participant =
            |(rank, workers): (_, Vec<&'a Worker>)| Participant { rank, useful: useful(&workers), workers };
        let mut balance = Self::of_participants(ranks.into_iter().map(participant).collect())?;
        // A rank's slots run side by side: the heaviest rank is taken to need as long as its busiest one.
        let heaviest = balance.heaviest();
        let busiest_slot = by_slot(&heaviest.workers).iter().map(|slot| useful(slot)).fold(0.0, f64::max);
        let parallelism = heaviest.useful / busiest_slot;
        for participant in &mut balance.participants {
            participant.useful /= parallelism;
        }
        Some(balance)
    }

    pub fn of_workers(workers: &[&'a Worker]) -> Option<Self> {
        let participant =
            |workers: Vec<&'a Worker>| Participant { rank: None, useful: useful(&workers), workers };
        Self::of_participants(by_slot(workers).into_iter().map(participant).collect())
    }

    fn of_participants(participants: Vec<Participant<'a>>) -> Option<Self> {
        participants.iter().any(|participant| participant.useful > 0.0).then_some(Self { participants })
    }

    /// The participant with the most useful time. The first wins a tie.
    pub fn heaviest(&self) -> &Participant<'a> {
        let mut heaviest = &self.participants[0];
        for participant in &self.participants {
            if participant.useful > heaviest.useful {
                heaviest = participant;
            }
        }
        heaviest
    }

    pub fn mean(&self) -> f64 {
        self.participants.iter().map(|participant| participant.useful).sum::<f64>()
            / self.participants.len() as f64
    }

    pub fn load_balance(&self) -> f64 {
        self.mean() / self.heaviest().useful
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Efficiencies {
    pub length: Nanos,
    pub ranks: usize,
    /// The workers that ran side by side, over all ranks.
    pub workers: usize,
    /// Their useful time, summed, in nanoseconds.
    pub useful: f64,
    pub load_balance: f64,
    /// The most useful time of any participant, over the run's length.
    pub communication: f64,
    pub parallel: f64,
    /// The most useful time, over the run's length with an ideal network. This and the next need measured MPI calls.
    pub serialization: Option<f64>,
    /// That length, over the measured one.
    pub transfer: Option<f64>,
}

impl Efficiencies {
    /// `None` if nothing did useful work.
    pub fn of(profile: &Profile) -> Option<Self> {
        Self::in_ledger(&Ledger::of(profile))
    }

    pub(crate) fn in_ledger(ledger: &Ledger) -> Option<Self> {
        let (balance, ranks) = (Balance::of(ledger)?, ranks(ledger));
        let busiest_share_of = |length: Nanos| (balance.heaviest().useful / length as f64).min(1.0);
        let ideal_length = ledger.mpi.as_ref().map(|mpi| mpi.communication.ideal_network_length);
        let slots = |workers: &Vec<&Worker>| by_slot(&taking_part(ledger, workers.clone())).len();
        Some(Self {
            length: ledger.length,
            ranks: ranks.len(),
            workers: ranks.iter().map(|(_, workers)| slots(workers)).sum(),
            useful: ranks.iter().map(|(_, workers)| useful(workers)).sum(),
            load_balance: balance.load_balance(),
            communication: busiest_share_of(ledger.length),
            parallel: balance.load_balance() * busiest_share_of(ledger.length),
            serialization: ideal_length.map(busiest_share_of),
            transfer: ideal_length.map(|ideal| ideal as f64 / ledger.length as f64),
        })
    }
}
