//! The few messages between each pair of clocks that can say anything about them.

use foldhash::HashMap;

use crate::*;

/// The messages from one clock to another.
pub struct Link {
    pub sender: usize,
    pub receiver: usize,
    /// The lower hull of their logged `(sent, received)`, by time. Clocks are straight lines, so
    /// however they are set, the fastest message is one of these.
    hull: Vec<(Nanos, Nanos)>,
}

impl Link {
    /// When each message of the hull was sent on the shared timeline, and how long it took.
    pub fn placed(&self, clocks: &[Clock]) -> impl Iterator<Item = (Nanos, Nanos)> + use<'_> {
        let [sender, receiver] = [self.sender, self.receiver].map(|clock| TimeMap::new(clocks[clock]));
        self.hull.iter().map(move |&(sent, received)| {
            let sent = sender.place(sent);
            (sent, receiver.place(received) - sent)
        })
    }

    pub fn least_latency(&self, clocks: &[Clock]) -> Nanos {
        self.placed(clocks).map(|(_, latency)| latency).min().unwrap_or(0)
    }
}

fn lower_hull(mut points: Vec<(Nanos, Nanos)>) -> Vec<(Nanos, Nanos)> {
    points.sort_unstable();
    points.dedup_by_key(|point| point.0);
    let mut hull: Vec<(Nanos, Nanos)> = Vec::new();
    for point in points {
        while let [.., a, b] = hull[..]
            && i128::from(b.0 - a.0) * i128::from(point.1 - a.1)
                <= i128::from(b.1 - a.1) * i128::from(point.0 - a.0)
        {
            hull.pop();
        }
        hull.push(point);
    }
    hull
}

/// The sender's clock, the receiver's and the message, where those are two clocks of ranks in the
/// input. What others logged about an absent rank has no clock worth correcting.
fn crossing(profile: &Profile) -> impl Iterator<Item = (usize, usize, Message)> {
    let mut is_present = vec![false; profile.clocks.len()];
    for track in profile.tracks.rows().filter(|track| track.kind.is_rank()) {
        is_present[track.clock.index()] = true;
    }
    profile.messages.rows().filter_map(move |message| {
        let sender = message.sender.get()?.index();
        let receiver = profile.tracks.clock[profile.spans.track[message.span]].index();
        (sender != receiver && is_present[sender] && is_present[receiver])
            .then_some((sender, receiver, message))
    })
}

/// How many messages would arrive before they were sent.
pub fn impossible(profile: &Profile, clocks: &[Clock]) -> usize {
    let place = |clock: usize, time| TimeMap::new(clocks[clock]).place(time);
    crossing(profile)
        .filter(|&(sender, receiver, message)| {
            place(receiver, message.received) < place(sender, message.sent)
        })
        .count()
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
    pub fn of(profile: &Profile) -> Self {
        let mut by_pair: HashMap<(usize, usize), Vec<(Nanos, Nanos)>> = HashMap::default();
        for (sender, receiver, message) in crossing(profile) {
            by_pair.entry((sender, receiver)).or_default().push((message.sent, message.received));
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
