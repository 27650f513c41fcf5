//! Where in the machine a thread ran, and the tracks that follow from that.

use std::fmt;

use foldhash::{HashMap, HashSet};
use perfloom_model::vocabulary::thread;
use perfloom_model::*;
use perfloom_recording_codec::stable_hash;
use perfloom_symbols::xml::hex;

/// The kinds of identity, indexed by their numbers in the files.
pub const KINDS: [&str; 8] =
    ["SUMMARY", "NODE", "RANK", "THREAD", "GPUDEVICE", "GPUCONTEXT", "GPUSTREAM", "CORE"];

/// GPU streams count as threads from this number on.
const FIRST_STREAM: u64 = 500;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Element {
    pub kind: String,
    pub value: u64,
    /// The value is the machine's own name for the thing, and not a count from 0.
    pub is_physical: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Identity(pub Vec<Element>);

impl Element {
    pub fn new(kind: &str, value: u64) -> Self {
        Self { kind: kind.to_owned(), value, is_physical: kind == "NODE" }
    }
}

impl Identity {
    pub fn of_thread(host: u64, rank: u64, thread: u64) -> Self {
        Self(vec![Element::new("NODE", host), Element::new("RANK", rank), Element::new("THREAD", thread)])
    }

    pub fn get(&self, kind: &str) -> Option<u64> {
        self.0.iter().find(|element| element.kind == kind).map(|element| element.value)
    }

    /// `None` if the profile does not say where the track ran.
    fn of_track(profile: &Profile, track: TrackId) -> Option<Self> {
        let element = |Placement { level, value, is_physical, .. }| Element {
            kind: profile.strings[level].to_owned(),
            value,
            is_physical: is_physical != 0,
        };
        let elements: Vec<Element> =
            profile.placement_of(track).take(limits::IDENTITY.most).map(element).collect();
        (!elements.is_empty()).then_some(Self(elements))
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let word = |Element { kind, value, is_physical }: &Element| match is_physical {
            true => format!("{kind}={value:#x}"),
            false => format!("{kind}={value}"),
        };
        f.write_str(&self.0.iter().map(word).collect::<Vec<_>>().join(" "))
    }
}

/// A thread as the columns of `experiment.xml` name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId {
    pub rank: u64,
    pub number: u64,
}

/// What is known of one measured thread.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct ThreadInfo {
    pub identity: Identity,
    pub number: Option<u64>,
    pub pid: Option<u64>,
    pub stem: String,
    pub program: String,
}

impl ThreadInfo {
    /// Parses a file's stem, which is `<program>-<rank>-<thread>-<host>-<pid>-<generation>`.
    pub fn of_stem(stem: &str) -> Option<Self> {
        let &[_, pid, host, thread, rank, program] = stem.rsplitn(6, '-').collect::<Vec<_>>().as_slice()
        else {
            return None;
        };
        Some(Self {
            identity: Identity::of_thread(hex(host)?, rank.parse().ok()?, thread.parse().ok()?),
            number: None,
            pid: pid.parse().ok(),
            stem: stem.to_owned(),
            program: program.to_owned(),
        })
    }

    /// Describes a track of a profile of any format. A track without a placement gets an identity made up for it.
    pub fn of_track(profile: &Profile, track: TrackId) -> Self {
        let text = |key| profile.fact(track, key).and_then(Value::as_text).unwrap_or_default().to_owned();
        let lineage = || profile.track_lineage(track);
        let number =
            |key| lineage().find_map(|track| profile.fact(track, key)?.as_f64()).map(|number| number as u64);
        let identity = Identity::of_track(profile, track).unwrap_or_else(|| {
            let host = lineage().last().map_or("", |host| profile.track_name(host));
            let rank = profile.tracks.rank[track].get().unwrap_or_default();
            Identity::of_thread(
                stable_hash(host.as_bytes()) >> 32,
                rank.0.into(),
                number(thread::NUMBER).unwrap_or(0),
            )
        });
        Self {
            identity,
            number: number(thread::NUMBER),
            pid: number("pid"),
            stem: text(thread::STEM),
            program: text(thread::PROGRAM),
        }
    }

    pub fn id(&self) -> ThreadId {
        ThreadId { rank: self.rank(), number: self.number() }
    }

    pub fn rank(&self) -> u64 {
        self.identity.get("RANK").unwrap_or(0)
    }

    pub fn number(&self) -> u64 {
        let stream = || self.identity.get("GPUSTREAM").map(|stream| stream.saturating_add(FIRST_STREAM));
        self.identity.get("THREAD").or(self.number).or_else(stream).unwrap_or(FIRST_STREAM)
    }
}

/// Tells GPU streams from threads in the older formats, which give both only a number.
pub struct Streams {
    /// In these ranks the threads' own numbers reach those of streams.
    crowded_ranks: HashSet<u64>,
}

impl Streams {
    pub fn among(threads: impl Iterator<Item = ThreadId>) -> Self {
        Self { crowded_ranks: threads.filter(|id| id.number == FIRST_STREAM - 1).map(|id| id.rank).collect() }
    }

    fn number_of(&self, info: &ThreadInfo) -> Option<u64> {
        let number = info.identity.get("THREAD").filter(|_| !self.crowded_ranks.contains(&info.rank()))?;
        number.checked_sub(FIRST_STREAM)
    }
}

/// Makes a host for each node, a process for each rank and pid, and a track for each thread.
#[derive(Default)]
pub struct TrackTree {
    clocks: HashMap<Rank, ClockId>,
    hosts: HashMap<u64, TrackId>,
    /// The key has the host, the rank, the pid, and whether the process is apart from the ranks.
    processes: HashMap<(Option<TrackId>, Rank, Option<u64>, bool), TrackId>,
    streams: Option<Streams>,
}

impl TrackTree {
    pub fn with_streams(streams: Streams) -> Self {
        Self { streams: Some(streams), ..Self::default() }
    }

    pub fn add(&mut self, builder: &mut Builder, info: &ThreadInfo) -> TrackId {
        self.add_as(builder, info, false)
    }

    /// With `is_apart`, the thread's process is of no rank.
    pub fn add_as(&mut self, builder: &mut Builder, info: &ThreadInfo, is_apart: bool) -> TrackId {
        let rank = Rank(info.rank().min((u32::MAX - 1).into()) as u32);
        let clock = *self.clocks.entry(rank).or_insert_with(|| builder.clock(rank));
        let host = info.identity.get("NODE");
        let host = host.map(|node| {
            *self.hosts.entry(node).or_insert_with(|| builder.host(&format!("node {node:08x}"), clock))
        });
        let process = *self.processes.entry((host, rank, info.pid, is_apart)).or_insert_with(|| {
            let name = match info.pid {
                Some(pid) => format!("{} ({pid})", base_name(&info.program)),
                None => format!("rank {rank}"),
            };
            let process = builder.process(host, &name, clock);
            if is_apart {
                builder.tracks.rank[process.index()] = Maybe::none();
            }
            if let Some(pid) = info.pid {
                builder.fact(process, "pid", Value::Unsigned(pid));
            }
            process
        });
        let stream = info.identity.get("GPUSTREAM").or_else(|| self.streams.as_ref()?.number_of(info));
        let (kind, name) = match (stream, info.identity.get("GPUCONTEXT")) {
            _ if info.identity.0.is_empty() => (TrackKind::THREAD, "all threads".to_owned()),
            (Some(stream), _) => (TrackKind::GPU_STREAM, format!("GPU stream {stream}")),
            (_, Some(context)) => (TrackKind::GPU_STREAM, format!("GPU context {context}")),
            _ => (TrackKind::THREAD, format!("thread {}", info.number())),
        };
        let track = builder.track(process, kind, &name, "");
        if !info.identity.0.is_empty() {
            builder.fact(track, thread::NUMBER, Value::Unsigned(info.number()));
        }
        for Element { kind, value, is_physical } in &info.identity.0 {
            let level = builder.intern(kind);
            builder.placements.push(Placement {
                track,
                level,
                value: *value,
                is_physical: (*is_physical).into(),
            });
        }
        let texts = [
            (thread::IDENTITY, &info.identity.to_string()),
            (thread::STEM, &info.stem),
            (thread::PROGRAM, &info.program),
        ];
        for (key, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            builder.fact(track, key, Value::Text(text));
        }
        track
    }
}
