//! The processes that share one job, and what they do together.
//!
//! Every rank must make the same calls in the same order, from the thread that runs the command.
//! A process that works alone is a team of one, in which nothing is copied or encoded.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Range;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Carries messages between ranks, in order. If any rank fails, it ends the job and does not return.
pub trait Transport: Send + Sync {
    fn send(&self, to: usize, message: &[u8]);
    fn receive(&self, from: usize) -> Vec<u8>;
}

/// What can go from one rank to another.
pub trait Portable: Serialize + DeserializeOwned {
    fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("every length is known beforehand")
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        postcard::from_bytes(bytes).expect("all ranks run the same build")
    }
}

impl<T: Serialize + DeserializeOwned> Portable for T {}

struct Alone;

impl Transport for Alone {
    fn send(&self, _: usize, _: &[u8]) {
        unreachable!("a team of one has nobody to send to")
    }

    fn receive(&self, _: usize) -> Vec<u8> {
        unreachable!("a team of one has nobody to hear from")
    }
}

#[derive(Clone)]
pub struct Team {
    rank: usize,
    size: usize,
    transport: Arc<dyn Transport>,
}

impl Default for Team {
    fn default() -> Self {
        Self::new(0, 1, Arc::new(Alone))
    }
}

impl fmt::Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank, self.size)
    }
}

impl Team {
    pub fn new(rank: usize, size: usize, transport: Arc<dyn Transport>) -> Self {
        Self { rank, size, transport }
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn is_first(&self) -> bool {
        self.rank == 0
    }

    pub fn is_last(&self) -> bool {
        self.rank + 1 == self.size
    }

    pub fn is_alone(&self) -> bool {
        self.size == 1
    }

    /// This rank's stretch of `count` things. The stretches follow each other in the order of the ranks.
    pub fn share(&self, count: usize) -> Range<usize> {
        self.share_of(self.rank, count)
    }

    pub fn share_of(&self, rank: usize, count: usize) -> Range<usize> {
        let start = |rank: usize| rank * (count / self.size) + rank.min(count % self.size);
        start(rank)..start(rank + 1)
    }

    fn send<T: Portable>(&self, to: usize, value: T) {
        let bytes = value.to_bytes();
        drop(value);
        self.transport.send(to, &bytes);
    }

    fn receive<T: Portable>(&self, from: usize) -> T {
        T::from_bytes(&self.transport.receive(from))
    }

    /// In a binomial tree, each subtree is a stretch of ranks with its root in front.
    fn parent(&self) -> Option<usize> {
        (self.rank > 0).then(|| self.rank & (self.rank - 1))
    }

    fn children(&self) -> impl DoubleEndedIterator<Item = usize> {
        let levels = self.rank.trailing_zeros().min(self.size.next_power_of_two().ilog2());
        (0..levels).map(|level| self.rank + (1 << level)).filter(|&child| child < self.size)
    }

    /// Joins the values of all ranks up a tree, on the first rank. `join` gets the earlier ranks' value
    /// first, so it need only be associative.
    pub fn reduce<T: Portable>(&self, value: T, join: impl Fn(T, T) -> T) -> Option<T> {
        let joined = self.children().fold(value, |joined, child| join(joined, self.receive(child)));
        let Some(parent) = self.parent() else { return Some(joined) };
        self.send(parent, joined);
        None
    }

    /// Gives every rank the value that the first rank must bring.
    pub fn broadcast<T: Portable>(&self, value: Option<T>) -> T {
        let received = self.parent().map(|parent| self.transport.receive(parent));
        let value = match &received {
            Some(bytes) => T::from_bytes(bytes),
            None => value.expect("the first rank brings the value"),
        };
        if self.children().next().is_some() {
            let bytes = received.unwrap_or_else(|| value.to_bytes());
            self.children().rev().for_each(|child| self.transport.send(child, &bytes));
        }
        value
    }

    /// As [`Team::reduce`], with the result on every rank.
    pub fn combine<T: Portable>(&self, value: T, join: impl Fn(T, T) -> T) -> T {
        self.broadcast(self.reduce(value, join))
    }

    /// The items of all ranks in their order, on every rank.
    pub fn concatenate<T: Portable>(&self, items: Vec<T>) -> Vec<T> {
        self.combine(items, |mut items, later| {
            items.extend(later);
            items
        })
    }

    /// The items of all ranks in their order on the first rank, and none on the others. They go there
    /// directly and one at a time, so they may be large.
    pub fn gather<T: Portable>(&self, mut items: Vec<T>) -> Vec<T> {
        if self.is_first() {
            for from in 1..self.size {
                items.extend(std::iter::from_fn(|| self.receive::<Option<T>>(from)));
            }
        } else {
            items.drain(..).map(Some).chain([None]).for_each(|item| self.send(0, item));
        }
        items
    }

    /// Gives each rank its one of `outgoing`, and returns what each has given to this one.
    pub fn exchange<T: Portable>(&self, outgoing: Vec<T>) -> Vec<T> {
        assert_eq!(outgoing.len(), self.size);
        // A send may wait for its receive, so of two ranks the lower one sends first.
        let swap = |(other, value): (usize, T)| match other.cmp(&self.rank) {
            Ordering::Less => {
                let received = self.receive(other);
                self.send(other, value);
                received
            }
            Ordering::Equal => value,
            Ordering::Greater => {
                self.send(other, value);
                self.receive(other)
            }
        };
        outgoing.into_iter().enumerate().map(swap).collect()
    }

    fn by_rank<T>(&self, items: impl IntoIterator<Item = (usize, T)>) -> Vec<Vec<T>> {
        let mut lists = Vec::from_iter((0..self.size).map(|_| Vec::new()));
        items.into_iter().for_each(|(rank, item)| lists[rank].push(item));
        lists
    }

    /// Sends each item to the rank beside it. Returns those for this rank, in the order of their senders.
    pub fn deliver<T: Portable>(&self, items: impl IntoIterator<Item = (usize, T)>) -> Vec<T> {
        let mut lists = self.exchange(self.by_rank(items)).into_iter();
        let mut delivered = lists.next().unwrap_or_default();
        lists.for_each(|list| delivered.extend(list));
        delivered
    }

    /// Puts each question to the rank beside it, and answers those for this rank. The answers come in the
    /// order of the questions.
    pub fn ask<Q: Portable, A: Portable>(
        &self,
        questions: impl IntoIterator<Item = (usize, Q)>,
        mut answer: impl FnMut(Q) -> A,
    ) -> Vec<A> {
        let mut asked_ranks = Vec::new();
        let questions = questions.into_iter().inspect(|&(rank, _)| asked_ranks.push(rank as u32));
        let incoming = self.exchange(self.by_rank(questions));
        let answers = incoming.into_iter().map(|list| Vec::from_iter(list.into_iter().map(&mut answer)));
        let mut by_rank = Vec::from_iter(self.exchange(answers.collect()).into_iter().map(Vec::into_iter));
        asked_ranks.into_iter().filter_map(|rank| by_rank[rank as usize].next()).collect()
    }

    /// The sum of `amount` over the ranks before this one.
    pub fn prefix_sum(&self, amount: u64) -> u64 {
        self.concatenate(vec![amount])[..self.rank].iter().sum()
    }

    /// The sum of `amount` over all ranks, on every rank.
    pub fn sum(&self, amount: u64) -> u64 {
        self.combine(amount, |earlier, later| earlier + later)
    }

    pub fn any(&self, holds: bool) -> bool {
        self.combine(holds, |earlier, later| earlier || later)
    }

    pub fn every(&self, holds: bool) -> bool {
        !self.any(!holds)
    }

    /// Returns once every rank has come here.
    pub fn barrier(&self) {
        self.any(false);
    }

    /// Hands a value from each rank to the next, for work that is not associative. The first rank
    /// starts it, and gets the result.
    pub fn in_turn<T: Portable, E>(
        &self,
        start: impl FnOnce() -> T,
        step: impl FnOnce(&mut T) -> Result<(), E>,
    ) -> Result<Option<T>, E> {
        let mut value = if self.is_first() { start() } else { self.receive(self.rank - 1) };
        step(&mut value)?;
        if self.is_alone() {
            return Ok(Some(value));
        }
        self.send((self.rank + 1) % self.size, value);
        Ok(self.is_first().then(|| self.receive(self.size - 1)))
    }
}

/// Joins threads that stand for ranks. A send waits for its receive, as a long message does in MPI.
#[derive(Default)]
struct Channels {
    to_rank: Vec<SyncSender<Vec<u8>>>,
    from_rank: Vec<Mutex<Receiver<Vec<u8>>>>,
}

impl Transport for Channels {
    fn send(&self, to: usize, message: &[u8]) {
        self.to_rank[to].send(message.to_vec()).expect("the other rank is still running");
    }

    fn receive(&self, from: usize) -> Vec<u8> {
        let receiver = self.from_rank[from].lock().expect("only one thread of a rank receives");
        receiver.recv().expect("the other rank is still running")
    }
}

/// Runs `work` on a thread for each of `size` ranks, so that divided work can be tested without MPI.
pub fn on_threads(size: usize, work: impl Fn(Team) + Sync) {
    let mut ends: Vec<Channels> = (0..size).map(|_| Channels::default()).collect();
    for (from, to) in (0..size * size).map(|pair| (pair / size, pair % size)) {
        let (sender, receiver) = sync_channel(0);
        ends[from].to_rank.push(sender);
        ends[to].from_rank.push(Mutex::new(receiver));
    }
    std::thread::scope(|scope| {
        for (rank, end) in ends.into_iter().enumerate() {
            let work = &work;
            scope.spawn(move || work(Team::new(rank, size, Arc::new(end))));
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everything_keeps_the_order_of_the_ranks() {
        for size in 1..=11 {
            on_threads(size, |team| {
                let (own, all) = (Vec::from_iter(team.share(7)), Vec::from_iter(0..7));
                let on_first = team.is_first().then(|| all.clone());
                assert_eq!(team.concatenate(own.clone()), all);
                assert_eq!(team.gather(own.clone()), on_first.clone().unwrap_or_default());
                assert_eq!(team.prefix_sum(own.len() as u64), team.share(7).start as u64);
                assert_eq!(team.sum(own.len() as u64), 7);
                let for_this_rank = Vec::from_iter((team.rank()..7).step_by(size));
                assert_eq!(team.deliver(own.iter().map(|&item| (item % size, item))), for_this_rank);
                let answers =
                    team.ask(all.iter().map(|&item| (item % size, item)), |item| (team.rank(), item));
                assert_eq!(answers, Vec::from_iter(all.iter().map(|&item| (item % size, item))));
                let add = |so_far: &mut Vec<usize>| {
                    so_far.extend(own);
                    Ok::<_, ()>(())
                };
                assert_eq!(team.in_turn(Vec::new, add), Ok(on_first));
                assert_eq!((team.any(team.is_last()), team.every(team.is_last())), (true, size == 1));
            });
        }
    }
}
