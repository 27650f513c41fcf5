//! Load balance, communication efficiency and parallel efficiency, as the POP project defines them.

use std::collections::BTreeMap;

use perfloom_model::*;

use super::{Work, Worker, working};

/// A rank, or one worker where there is only one rank.
pub struct Party<'a> {
    pub rank: Option<Rank>,
    pub workers: Vec<&'a Worker>,
    /// In nanoseconds of wall time.
    pub useful: f64,
}

/// There is at least one party, and it has useful time.
pub struct Balance<'a> {
    pub parties: Vec<Party<'a>>,
}

impl<'a> Balance<'a> {
    /// Across ranks where there are several, and otherwise across the workers that did work.
    pub fn of(work: &'a Work) -> Option<Self> {
        let mut by_rank: BTreeMap<Option<Rank>, Vec<&Worker>> = BTreeMap::new();
        for worker in work.engines() {
            by_rank.entry(work.profile.tracks.rank[worker.track()].get()).or_default().push(worker);
        }
        if by_rank.len() < 2 {
            return Self::of_workers(working(work.engines()));
        }
        let party = |(rank, workers): (_, Vec<&'a Worker>)| Party {
            rank,
            useful: workers.iter().map(|worker| worker.useful()).sum(),
            workers,
        };
        let mut balance = Self::of_parties(by_rank.into_iter().map(party).collect())?;
        // A rank's workers run side by side: the heaviest rank is taken to need as long as its busiest one.
        let heaviest = balance.heaviest();
        let width =
            heaviest.useful / heaviest.workers.iter().map(|worker| worker.useful()).fold(0.0, f64::max);
        balance.parties.iter_mut().for_each(|party| party.useful /= width);
        Some(balance)
    }

    pub fn of_workers(workers: Vec<&'a Worker>) -> Option<Self> {
        let party = |worker: &'a Worker| Party { rank: None, workers: vec![worker], useful: worker.useful() };
        Self::of_parties(workers.into_iter().map(party).collect())
    }

    fn of_parties(parties: Vec<Party<'a>>) -> Option<Self> {
        parties.iter().any(|party| party.useful > 0.0).then_some(Self { parties })
    }

    pub fn heaviest(&self) -> &Party<'a> {
        self.parties
            .iter()
            .fold(&self.parties[0], |most, party| if party.useful > most.useful { party } else { most })
    }

    pub fn mean(&self) -> f64 {
        self.parties.iter().map(|party| party.useful).sum::<f64>() / self.parties.len() as f64
    }

    pub fn load_balance(&self) -> f64 {
        self.mean() / self.heaviest().useful
    }

    /// The most useful time of any party, over the run's `length`.
    pub fn communication_efficiency(&self, length: Nanos) -> f64 {
        (self.heaviest().useful / length as f64).min(1.0)
    }

    pub fn parallel_efficiency(&self, length: Nanos) -> f64 {
        self.load_balance() * self.communication_efficiency(length)
    }
}
