//! The few messages between each pair of clocks that can say anything about them.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::evidence::{Evidence, Member};
use crate::clock::TimeMap;
use crate::ids::Id;
use crate::tables::Clock;
use crate::time::{Logged, Nanos};

/// When a message was sent, on its sender's clock, and when it arrived, on its receiver's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
struct Flight {
    sent: Logged,
    received: Logged,
}

/// A message from one clock to another.
struct Crossing {
    sender: usize,
    receiver: usize,
    flight: Flight,
}

/// The messages from one clock to another.
pub struct Link {
    pub sender: usize,
    pub receiver: usize,
    /// The lower hull of their times, in order of sending. Clocks are straight lines, so
    /// however they are set, the fastest message is one of these.
    hull: Vec<Flight>,
}

impl Link {
    /// When each message of the hull was sent on the shared timeline, and how long it took.
    pub fn placed(&self, clocks: &[Clock]) -> impl Iterator<Item = (Nanos, Nanos)> + use<'_> {
        let [sender, receiver] = [self.sender, self.receiver].map(|clock| TimeMap::new(clocks[clock]));
        self.hull.iter().map(move |&Flight { sent, received }| {
            let sent = sender.place(sent);
            (sent, receiver.place(received) - sent)
        })
    }

    pub fn least_latency(&self, clocks: &[Clock]) -> Nanos {
        self.placed(clocks).map(|(_, latency)| latency).min().unwrap_or(0)
    }
}

fn lower_hull(mut points: Vec<Flight>) -> Vec<Flight> {
    points.sort_unstable();
    points.dedup_by_key(|point| point.sent);
    let mut hull: Vec<Flight> = Vec::new();
    for point in points {
        while let [.., a, b] = hull[..]
            && i128::from(b.sent - a.sent) * i128::from(point.received - a.received)
                <= i128::from(b.received - a.received) * i128::from(point.sent - a.sent)
        {
            hull.pop();
        }
        hull.push(point);
    }
    hull
}

/// No member leaves a barrier or an all-reduce before all have entered, as if each had sent the others a message.
/// Only those to and from the first member are taken, which keeps their number linear.
fn collective_crossings(evidence: &Evidence) -> impl Iterator<Item = Crossing> {
    let crossing = |from: &Member, to: &Member| Crossing {
        sender: from.clock.index(),
        receiver: to.clock.index(),
        flight: Flight { sent: from.entry, received: to.exit },
    };
    evidence.synchronizations().flat_map(move |members| {
        members[1..]
            .iter()
            .flat_map(move |other| [crossing(&members[0], other), crossing(other, &members[0])])
    })
}

/// The messages between two clocks of ranks in the input, with those that collectives imply.
/// What others logged about an absent rank has no clock worth correcting.
fn crossings(evidence: &Evidence) -> impl Iterator<Item = Crossing> {
    let profile = evidence.part;
    let mut is_present = vec![false; profile.clocks.len()];
    for track in profile.tracks.rows().filter(|track| track.kind.is_rank()) {
        is_present[track.clock.index()] = true;
    }
    let of_messages = profile.messages.rows().filter_map(|message| {
        let flight = Flight { sent: message.sent.on_its_clock(), received: message.received };
        Some(Crossing {
            sender: message.sender.get()?.index(),
            receiver: profile.clock_of(message.span).index(),
            flight,
        })
    });
    of_messages.chain(collective_crossings(evidence)).filter(move |&Crossing { sender, receiver, .. }| {
        sender != receiver && is_present[sender] && is_present[receiver]
    })
}

/// How many messages would arrive before they were sent.
pub fn impossible(evidence: &Evidence, clocks: &[Clock]) -> u64 {
    let place = |clock: usize, time| TimeMap::new(clocks[clock]).place(time);
    let is_impossible = |Crossing { sender, receiver, flight }: &Crossing| {
        place(*receiver, flight.received) < place(*sender, flight.sent)
    };
    evidence.team.sum(crossings(evidence).filter(is_impossible).count() as u64)
}

pub struct Links {
    links: Vec<Link>,
    /// Per clock, the positions of the links that it sends and receives on.
    pub outgoing: Vec<Vec<usize>>,
    pub incoming: Vec<Vec<usize>>,
    /// Per clock, the first of all clocks that messages tie it to, which the others are set by.
    references: Vec<usize>,
    /// The clocks that have links, each after one that it is linked to, unless it is a reference.
    pub order: Vec<usize>,
}

impl Links {
    pub fn of(evidence: &Evidence) -> Self {
        let mut by_pair: HashMap<(usize, usize), Vec<Flight>> = HashMap::default();
        for Crossing { sender, receiver, flight } in crossings(evidence) {
            by_pair.entry((sender, receiver)).or_default().push(flight);
        }
        let own_hulls = by_pair.into_iter().map(|(pair, points)| (pair, lower_hull(points)));
        // The hull of all messages is that of the parts' hulls.
        let hulls = evidence.team.combine(BTreeMap::from_iter(own_hulls), |mut hulls, later| {
            for (pair, points) in later {
                let hull = hulls.entry(pair).or_default();
                *hull = lower_hull([&hull[..], &points].concat());
            }
            hulls
        });
        let link = |((sender, receiver), hull)| Link { sender, receiver, hull };
        let links: Vec<Link> = hulls.into_iter().map(link).collect();

        let clocks = evidence.part.clocks.len();
        let (mut outgoing, mut incoming) = (vec![Vec::new(); clocks], vec![Vec::new(); clocks]);
        for (at, link) in links.iter().enumerate() {
            outgoing[link.sender].push(at);
            incoming[link.receiver].push(at);
        }
        let mut all =
            Self { links, outgoing, incoming, references: (0..clocks).collect(), order: Vec::new() };
        all.find_references();
        all
    }

    fn find_references(&mut self) {
        let mut is_seen = vec![false; self.references.len()];
        for reference in 0..is_seen.len() {
            if !self.has(reference) || std::mem::replace(&mut is_seen[reference], true) {
                continue;
            }
            let mut next = self.order.len();
            self.order.push(reference);
            while let Some(&clock) = self.order.get(next) {
                next += 1;
                self.references[clock] = reference;
                let receivers = self.outgoing[clock].iter().map(|&link| self.links[link].receiver);
                let senders = self.incoming[clock].iter().map(|&link| self.links[link].sender);
                let neighbours = receivers.chain(senders);
                self.order.extend(neighbours.filter(|&other| !std::mem::replace(&mut is_seen[other], true)));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Link> {
        self.links.iter()
    }

    pub fn get(&self, link: usize) -> &Link {
        &self.links[link]
    }

    pub fn has(&self, clock: usize) -> bool {
        !self.outgoing[clock].is_empty() || !self.incoming[clock].is_empty()
    }

    pub fn reference_of(&self, clock: usize) -> usize {
        self.references[clock]
    }

    pub fn references(&self) -> impl Iterator<Item = usize> {
        self.order.iter().copied().filter(|&clock| self.references[clock] == clock)
    }

    /// Lowers `distances` until no link offers a shorter way. Links are followed from their sender,
    /// or `backwards`. `None` if there is no end to that, as when the weights contradict each other.
    pub fn shortest(&self, mut distances: Vec<f64>, weights: &[f64], backwards: bool) -> Option<Vec<f64>> {
        /// Weights that agree settle within a few passes over the links.
        const PASSES: usize = 64;
        let mut is_queued: Vec<bool> = distances.iter().map(|distance| distance.is_finite()).collect();
        let mut queue: std::collections::VecDeque<usize> =
            self.order.iter().copied().filter(|&clock| is_queued[clock]).collect();
        let mut steps_left = PASSES * self.links.len();
        while let Some(clock) = queue.pop_front() {
            is_queued[clock] = false;
            for &at in if backwards { &self.incoming[clock] } else { &self.outgoing[clock] } {
                steps_left = steps_left.checked_sub(1)?;
                let other = if backwards { self.links[at].sender } else { self.links[at].receiver };
                if distances[clock] + weights[at] < distances[other] {
                    distances[other] = distances[clock] + weights[at];
                    queue.extend((!std::mem::replace(&mut is_queued[other], true)).then_some(other));
                }
            }
        }
        Some(distances)
    }
}
