//! Runs small MPI programs on an imaginary machine, for tests. It shares no code with the graph, so running a
//! changed program again is a judge of what a replay predicts.

use perfloom_model::*;

#[derive(Clone, Copy, Debug)]
pub enum Exchange {
    AllReduce,
    Broadcast {
        root: usize,
    },
    Reduce {
        root: usize,
    },
    /// Each rank sends to the next without waiting, and then receives from the one before.
    SmallShift,
    /// The same in one call and with a message that leaves only once its receiver is there.
    LargeShift,
}

pub struct Simulation {
    builder: Builder,
    tracks: Vec<TrackId>,
    /// Each rank's true time.
    now: Vec<Nanos>,
    /// What each rank's clock reads at true time 0.
    clock_offsets: Vec<Nanos>,
    /// Every transfer takes this long.
    latency: Nanos,
    labels: std::collections::HashMap<&'static str, LabelId>,
    collective_count: u64,
}

impl Simulation {
    pub fn new(ranks: usize, latency: Nanos) -> Self {
        Self::with_clocks(vec![0; ranks], latency)
    }

    pub fn with_clocks(clock_offsets: Vec<Nanos>, latency: Nanos) -> Self {
        let mut builder = Builder::new("simulation");
        let mut thread = |rank| {
            let clock = builder.clock(Rank::new(rank));
            let process = builder.process(None, "job", clock);
            builder.track(process, TrackKind::THREAD, "main", "thread")
        };
        let tracks = (0..clock_offsets.len()).map(&mut thread).collect();
        let now = vec![0; clock_offsets.len()];
        Self { builder, tracks, now, clock_offsets, latency, labels: Default::default(), collective_count: 0 }
    }

    fn span(&mut self, rank: usize, name: &'static str, end: Nanos) -> SpanId {
        let role = if name.starts_with("MPI_") { Role::MPI_CALL } else { Role::WORK };
        let label = *self.labels.entry(name).or_insert_with(|| self.builder.label(name, "", role));
        let [start, logged_end] = [self.now[rank], end].map(|time| Logged(time + self.clock_offsets[rank]));
        self.now[rank] = end;
        self.builder.span(self.tracks[rank], label, start, logged_end)
    }

    pub fn work(&mut self, rank: usize, function: &'static str, time: Nanos) {
        self.span(rank, function, self.now[rank] + time);
    }

    fn message(&mut self, from: usize, send: SpanId, receive: SpanId, bytes: u64) {
        self.builder.sizes.push(Size { span: send, bytes });
        self.builder.messages.push(Message {
            span: receive,
            sender: ClockId::new(from).into(),
            sent: self.builder.spans.start[send.index()].into(),
            received: self.builder.spans.end[receive.index()],
            source: send.into(),
            send_completed_in: send.into(),
            bytes: bytes.into(),
            ..Message::default()
        });
    }

    /// A small message, whose send takes no time.
    pub fn pass(&mut self, from: usize, to: usize) {
        let send = self.span(from, "MPI_Send", self.now[from]);
        let receive = self.span(to, "MPI_Recv", self.now[to].max(self.now[from]) + self.latency);
        self.message(from, send, receive, 8);
    }

    fn collective(
        &mut self,
        name: &'static str,
        kind: CollectiveKind,
        root: Option<usize>,
        ready: Vec<Nanos>,
    ) {
        let communicator = self.builder.intern("world");
        for (rank, ready) in ready.into_iter().enumerate() {
            let span = self.span(rank, name, ready + self.latency);
            self.builder.collectives.push(Collective {
                span,
                kind,
                communicator,
                sequence: self.collective_count.into(),
                bytes: 8.into(),
                root: root.map(Rank::new).into(),
                ..Collective::default()
            });
        }
        self.collective_count += 1;
    }

    pub fn exchange(&mut self, exchange: Exchange) {
        let entered = self.now.clone();
        let (count, last) = (entered.len(), self.end());
        let (before, next) = (|rank| (rank + count - 1) % count, |rank| (rank + 1) % count);
        match exchange {
            Exchange::AllReduce => {
                self.collective("MPI_Allreduce", CollectiveKind::ALL_REDUCE, None, vec![last; count]);
            }
            Exchange::Broadcast { root } => {
                let ready = entered.iter().map(|&own| own.max(entered[root])).collect();
                self.collective("MPI_Bcast", CollectiveKind::BROADCAST, Some(root), ready);
            }
            Exchange::Reduce { root } => {
                let mut ready = entered;
                ready[root] = last;
                self.collective("MPI_Reduce", CollectiveKind::REDUCE, Some(root), ready);
            }
            Exchange::SmallShift => {
                let sends: Vec<SpanId> =
                    (0..count).map(|rank| self.span(rank, "MPI_Send", entered[rank])).collect();
                for rank in 0..count {
                    let receive =
                        self.span(rank, "MPI_Recv", entered[rank].max(entered[before(rank)]) + self.latency);
                    self.message(before(rank), sends[before(rank)], receive, 8);
                }
            }
            Exchange::LargeShift => {
                let ready = |rank: usize| entered[rank].max(entered[before(rank)]).max(entered[next(rank)]);
                let calls: Vec<SpanId> = (0..count)
                    .map(|rank| self.span(rank, "MPI_Sendrecv", ready(rank) + self.latency))
                    .collect();
                for rank in 0..count {
                    self.message(rank, calls[rank], calls[next(rank)], 1 << 20);
                }
            }
        }
    }

    /// The true time at which the last rank is done with all that it has been given.
    pub fn end(&self) -> Nanos {
        self.now.iter().copied().max().unwrap_or(0)
    }

    pub fn finish(self) -> Profile {
        self.builder.finish().unwrap()
    }
}
