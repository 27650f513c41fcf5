//! The few messages between each pair of clocks that can say anything about them.

use foldhash::HashMap;

use crate::clock::TimeMap;
use crate::ids::Id;
use crate::operations::Operations;
use crate::profile::Profile;
use crate::tables::Clock;
use crate::time::{Logged, Nanos};

/// When a message was sent, on its sender's clock, and when it arrived, on its receiver's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
fn collective_crossings<'a>(
    profile: &'a Profile,
    operations: &'a Operations,
) -> impl Iterator<Item = Crossing> + 'a {
    let Profile { collectives, spans, .. } = profile;
    let crossing = |from: u32, to: u32| {
        let (entry, exit) = (collectives.span[from as usize], collectives.span[to as usize]);
        let exit = collectives.completed_in[to as usize].get().unwrap_or(exit);
        Crossing {
            sender: profile.clock_of(entry).index(),
            receiver: profile.clock_of(exit).index(),
            flight: Flight { sent: spans.start[entry], received: spans.end[exit] },
        }
    };
    operations.synchronizing(profile).flat_map(move |rows| {
        rows[1..].iter().flat_map(move |&other| [crossing(rows[0], other), crossing(other, rows[0])])
    })
}

/// The messages between two clocks of ranks in the input, with those that collectives imply.
/// What others logged about an absent rank has no clock worth correcting.
fn crossings<'a>(profile: &'a Profile, operations: &'a Operations) -> impl Iterator<Item = Crossing> + 'a {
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
    of_messages.chain(collective_crossings(profile, operations)).filter(
        move |&Crossing { sender, receiver, .. }| {
            sender != receiver && is_present[sender] && is_present[receiver]
        },
    )
}

/// How many messages would arrive before they were sent.
pub fn impossible(profile: &Profile, operations: &Operations, clocks: &[Clock]) -> usize {
    let place = |clock: usize, time| TimeMap::new(clocks[clock]).place(time);
    let is_impossible = |Crossing { sender, receiver, flight }: &Crossing| {
        place(*receiver, flight.received) < place(*sender, flight.sent)
    };
    crossings(profile, operations).filter(is_impossible).count()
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
    pub fn of(profile: &Profile, operations: &Operations) -> Self {
        let mut by_pair: HashMap<(usize, usize), Vec<Flight>> = HashMap::default();
        for Crossing { sender, receiver, flight } in crossings(profile, operations) {
            by_pair.entry((sender, receiver)).or_default().push(flight);
        }
        let link = |((sender, receiver), points)| Link { sender, receiver, hull: lower_hull(points) };
        let mut links: Vec<Link> = by_pair.into_iter().map(link).collect();
        links.sort_by_key(|link| (link.sender, link.receiver));

        let clocks = profile.clocks.len();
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
