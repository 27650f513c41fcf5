//! Tiny profiles for tests, small enough to solve by hand.

use std::collections::HashMap;

use perfloom_model::*;
use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub struct Sketch {
    pub builder: Builder,
    spans: HashMap<String, SpanId>,
    pub tracks: HashMap<String, TrackId>,
}

impl Sketch {
    /// Reads `p0: a 0..70, b 70..72; p1@1: c 10..75`. A track's first letter makes it a processor,
    /// thread, GPU stream, memory or channel, `@` gives its rank, and `#` ends the shown part of a span's name.
    pub fn of(text: &str) -> Self {
        let mut sketch =
            Self { builder: Builder::new("sketch"), spans: HashMap::new(), tracks: HashMap::new() };
        let Self { builder, spans, tracks } = &mut sketch;
        let mut processes = HashMap::new();
        for (name, listed) in text.split(';').map(|part| part.trim().split_once(':').unwrap()) {
            let rank = name.split_once('@').map_or(0, |(_, rank)| rank.parse().unwrap());
            let process = *processes.entry(rank).or_insert_with(|| {
                let clock = builder.clock(Rank(rank));
                builder.process(None, "job", clock)
            });
            let (kind, role) = match &name[..1] {
                "p" => (TrackKind::PROCESSOR, Role::WORK),
                "t" => (TrackKind::THREAD, Role::WORK),
                "g" => (TrackKind::GPU_STREAM, Role::KERNEL),
                "m" => (TrackKind::MEMORY, Role::ALLOCATION),
                _ => (TrackKind::CHANNEL, Role::TRANSFER),
            };
            let track = *tracks
                .entry(name.to_owned())
                .or_insert_with(|| builder.track(process, kind, name, kind.name()));
            for (name, times) in listed.split(',').filter_map(|span| span.trim().split_once(' ')) {
                let (start, end) = times.split_once("..").unwrap();
                let label = builder.label(name.split('#').next().unwrap(), "task", role);
                spans.insert(
                    name.to_owned(),
                    builder.span(track, label, Logged(start.parse().unwrap()), Logged(end.parse().unwrap())),
                );
            }
        }
        sketch
    }

    /// As [`Self::of`], where the spans whose names start with `MPI_` are measured calls.
    pub fn of_mpi(text: &str) -> Self {
        let mut sketch = Self::of(text);
        sketch.role("MPI_", Role::MPI_CALL);
        sketch
    }

    pub fn span(&self, name: &str) -> SpanId {
        self.spans[name]
    }

    /// A message between two blocking calls.
    pub fn send(&mut self, send: &str, receive: &str, bytes: u64) -> &mut Self {
        self.transfer([send, send], [receive, receive], bytes)
    }

    /// A message, by the calls that start and that complete each of its sides.
    pub fn transfer(&mut self, send: [&str; 2], receive: [&str; 2], bytes: u64) -> &mut Self {
        let [source, send_completed_in] = send.map(|name| self.spans[name]);
        let [posted_in, span] = receive.map(|name| self.spans[name]);
        let Builder { spans, tracks, messages, .. } = &mut self.builder;
        messages.push(Message {
            span,
            sender: tracks.clock[spans.track[source.index()].index()].into(),
            sent: spans.start[source.index()].into(),
            received: spans.end[span.index()],
            source: source.into(),
            bytes: bytes.into(),
            posted_in: posted_in.into(),
            send_completed_in: send_completed_in.into(),
            ..Message::default()
        });
        self.size(send[0], bytes)
    }

    pub fn collective(&mut self, kind: CollectiveKind, calls: &[&str], root: Option<u32>) -> &mut Self {
        let communicator = self.builder.intern("world");
        let sequence = (self.builder.collectives.len() as u64).into();
        for &call in calls {
            let (span, root) = (self.spans[call], root.map(Rank).into());
            self.builder.collectives.push(Collective {
                span,
                kind,
                communicator,
                sequence,
                root,
                ..Collective::default()
            });
        }
        self
    }

    pub fn nest(&mut self, child: &str, parent: &str) -> &mut Self {
        self.builder.set_parent(self.spans[child], self.spans[parent]);
        self
    }

    /// Gives this role to every span whose name starts with `prefix`.
    pub fn role(&mut self, prefix: &str, role: Role) -> &mut Self {
        for (_, span) in self.spans.iter().filter(|(name, _)| name.starts_with(prefix)) {
            self.builder.labels.role[self.builder.spans.label[span.index()].index()] = role;
        }
        self
    }

    pub fn edge(&mut self, kind: EdgeKind, source: &str, time: Nanos, target: &str) -> &mut Self {
        let (source, target) = (self.spans[source].into(), self.spans[target]);
        self.builder.edges.push(Edge { target, kind, source, time: Logged(time).into(), ..Edge::default() });
        self
    }

    pub fn launch(&mut self, span: &str, created: Nanos, ready: Nanos) -> &mut Self {
        self.builder.launches.push(Launch {
            span: self.spans[span],
            created: Logged(created),
            ready: Logged(ready),
        });
        self
    }

    pub fn size(&mut self, span: &str, bytes: u64) -> &mut Self {
        self.builder.sizes.push(Size { span: self.spans[span], bytes });
        self
    }

    pub fn message(&mut self, sender: u32, sent: Nanos, received: Nanos, span: &str) -> &mut Self {
        self.builder.messages.push(Message {
            span: self.spans[span],
            sender: ClockId(sender).into(),
            sent: Logged(sent).into(),
            received: Logged(received),
            ..Message::default()
        });
        self
    }

    pub fn wait(&mut self, span: &str, times: [Nanos; 3], cause: Option<(&str, Nanos)>) -> &mut Self {
        let [start, ready, end] = times.map(Logged);
        let wait =
            self.builder.waits.push(Wait { span: self.spans[span], start, ready, end, ..Wait::default() });
        if let Some((source, time)) = cause {
            self.edge(EdgeKind::COMPLETION, source, time, span);
            *self.builder.edges.wait.last_mut().unwrap() = wait.into();
        }
        self
    }

    pub fn finish(self) -> Profile {
        self.builder.finish().unwrap()
    }
}

/// The rows of a table as CSV lines.
pub fn lines(table: &arrow_array::RecordBatch) -> Vec<String> {
    let mut out = Vec::new();
    crate::print(table, crate::Style::Csv, &mut out).unwrap();
    String::from_utf8(out).unwrap().lines().skip(1).map(str::to_owned).collect()
}
