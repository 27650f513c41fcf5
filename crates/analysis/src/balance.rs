//! Load balance and the other efficiencies, as the POP project defines them.

use std::collections::BTreeMap;

use perfloom_model::*;

use crate::work::{Work, Worker, working};

/// A rank, or one worker where there is only one rank.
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

impl<'a> Balance<'a> {
    /// Compares the ranks where there are several, and otherwise the workers that did work.
    pub fn of(work: &'a Work) -> Option<Self> {
        let mut by_rank: BTreeMap<Option<Rank>, Vec<&Worker>> = BTreeMap::new();
        for worker in work.main_workers() {
            let rank = work.profile.tracks.rank[worker.track()].get();
            by_rank.entry(rank).or_default().push(worker);
        }
        // Beside ranks, a worker that is of none is another program's.
        if by_rank.len() > 2 {
            by_rank.remove(&None);
        }
        if by_rank.len() < 2 {
            return Self::of_workers(working(work.main_workers()));
        }
        let participant = |(rank, workers): (_, Vec<&'a Worker>)| Participant {
            rank,
            useful: workers.iter().map(|worker| worker.useful()).sum(),
            workers,
        };
        let mut balance = Self::of_participants(by_rank.into_iter().map(participant).collect())?;
        // A rank's workers run side by side: the heaviest rank is taken to need as long as its busiest one.
        let heaviest = balance.heaviest();
        let busiest_worker = heaviest.workers.iter().map(|worker| worker.useful()).fold(0.0, f64::max);
        let parallelism = heaviest.useful / busiest_worker;
        for participant in &mut balance.participants {
            participant.useful /= parallelism;
        }
        Some(balance)
    }

    pub fn of_workers(workers: Vec<&'a Worker>) -> Option<Self> {
        let participant =
            |worker: &'a Worker| Participant { rank: None, workers: vec![worker], useful: worker.useful() };
        Self::of_participants(workers.into_iter().map(participant).collect())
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

    /// The most useful time of any participant, over the run's `length`.
    pub fn communication_efficiency(&self, length: Nanos) -> f64 {
        (self.heaviest().useful / length as f64).min(1.0)
    }

    /// The most useful time, over the run's length with an ideal network. What is lost then is waiting.
    pub fn serialization_efficiency(&self, ideal_network_length: Nanos) -> f64 {
        self.communication_efficiency(ideal_network_length)
    }

    pub fn parallel_efficiency(&self, length: Nanos) -> f64 {
        self.load_balance() * self.communication_efficiency(length)
    }
}

/// The run's length with an ideal network, over its measured `length`.
pub fn transfer_efficiency(ideal_network_length: Nanos, length: Nanos) -> f64 {
    ideal_network_length as f64 / length as f64
}
