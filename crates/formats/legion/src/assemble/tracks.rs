//! The tree of hosts, ranks, processors, memories and channels.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use perfloom_model::*;
use perfloom_team::Team;

use super::channels::{Channel, Piece};
use super::run::Run;
use crate::gather::{Catalog, Log, Machine, Place};
use crate::{defects, realm};

/// A part of the machine that has a track within its rank. The variants are in the order in which tracks are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
enum Component {
    Processor { kind: Option<u32>, is_host: bool, id: u64 },
    Memory { kind: Option<u32>, id: u64 },
    Channel(Channel),
}

/// The rank is the one whose clock the component's times are on.
type Key = (Rank, Component);

fn processor_key(place: Place, catalog: &Catalog) -> Key {
    let kind = catalog.processor_kind(place.processor);
    let is_device = place.asynchronous && kind.is_none_or(|kind| kind == realm::GPU);
    (realm::owner(place.processor), Component::Processor { kind, is_host: !is_device, id: place.processor })
}

fn memory_key(id: u64, catalog: &Catalog) -> Key {
    (realm::owner(id), Component::Memory { kind: catalog.memories.get(&id).map(|memory| memory.kind), id })
}

/// A transfer is timed by the rank that issued it, which need not hold either end. So a channel
/// has a track under each rank that used it.
fn channel_key(piece: &Piece) -> Key {
    (piece.issuer, Component::Channel(piece.channel))
}

pub struct Tracks(HashMap<Key, TrackId>);

impl Tracks {
    /// Every rank of the `team` gets the tracks of all. `machines` are those of all logs.
    pub fn build(run: &mut Run, logs: &mut [Log], machines: &[Machine], team: &Team) -> Self {
        let Run { builder, catalog, regions, pieces, .. } = run;
        for log in logs.iter_mut() {
            let mut places = log.activity.places.values.iter();
            if places.len() > 0 && !places.any(|place| realm::owner(place.processor) == log.machine.rank) {
                log.losses.note(defects::FOREIGN_IDS);
            }
        }
        let machines: BTreeMap<Rank, _> = machines.iter().map(|machine| (machine.rank, machine)).collect();

        let idle = catalog.processor_kinds.keys().filter(|&&id| machines.contains_key(&realm::owner(id)));
        let idle = idle.map(|&processor| Place { processor, asynchronous: false });
        let used = logs.iter().flat_map(|log| log.activity.places.values.iter().copied());
        let keys: HashSet<Key> = (used.chain(idle).map(|place| processor_key(place, catalog)))
            .chain(regions.instances.iter().map(|instance| memory_key(instance.memory, catalog)))
            .chain(pieces.iter().map(channel_key))
            .collect();
        let keys = team.combine(keys, |earlier, later| &earlier | &later);
        let mut by_rank: BTreeMap<Rank, BTreeSet<Component>> =
            machines.keys().map(|&rank| (rank, BTreeSet::new())).collect();
        for &(rank, component) in &keys {
            by_rank.entry(rank).or_default().insert(component);
        }

        let mut hosts = HashMap::default();
        let mut tracks = HashMap::default();
        let mut channels = Vec::new();
        for (rank, components) in by_rank {
            let clock = builder.clock(rank);
            // A rank whose log is absent has no process: only what others logged about it is known.
            let process = machines.get(&rank).map(|machine| {
                let name = machine.hostname.as_str();
                let host = (!name.is_empty())
                    .then(|| *hosts.entry(name).or_insert_with(|| builder.host(name, clock)));
                let process = builder.process(host, &format!("Node {rank}"), clock);
                builder.fact(process, "pid", Value::Int(machine.process_id.into()));
                if !machine.slow_settings.is_empty() {
                    builder.fact(
                        process,
                        vocabulary::fact::SLOW_SETTINGS,
                        Value::Text(&machine.slow_settings.join(", ")),
                    );
                }
                process
            });
            for &component in &components {
                let track = Track { parent: process.into(), rank: rank.into(), clock, ..Track::default() };
                let track = add_component(builder, catalog, track, component, &components);
                tracks.insert((rank, component), track);
                if let Component::Channel(channel) = component {
                    channels.push((track, channel));
                }
            }
        }
        let tracks = Self(tracks);
        for (track, channel) in channels {
            tracks.describe_channel(builder, catalog, track, channel);
        }
        tracks
    }

    /// A memory that holds no instance has no track.
    fn describe_channel(&self, builder: &mut Builder, catalog: &Catalog, track: TrackId, channel: Channel) {
        let track_of =
            |memory: Option<u64>| memory.and_then(|id| self.0.get(&memory_key(id, catalog)).copied());
        let (source, destination) = channel.memories();
        let short_name = builder.intern(&channel.short_name(|memory| short_memory_name(memory, catalog)));
        builder.channels.push(perfloom_model::Channel {
            track,
            kind: channel.kind(),
            source: track_of(source).into(),
            destination: track_of(destination).into(),
            short_name,
        });
    }

    pub fn processor(&self, place: Place, catalog: &Catalog) -> TrackId {
        self.0[&processor_key(place, catalog)]
    }

    pub fn memory(&self, id: u64, catalog: &Catalog) -> TrackId {
        self.0[&memory_key(id, catalog)]
    }

    pub fn channel(&self, piece: &Piece) -> TrackId {
        self.0[&channel_key(piece)]
    }
}

fn memory_name(id: u64, catalog: &Catalog) -> String {
    let kind = realm::memory_kind(catalog.memories.get(&id).map(|memory| memory.kind));
    format!("Node {} {kind} {}", realm::owner(id), realm::memory_index(id))
}

/// For example `n0s1`, for the system memory numbered 1 on node 0.
fn short_memory_name(id: u64, catalog: &Catalog) -> String {
    let kind = realm::memory_kind(catalog.memories.get(&id).map(|memory| memory.kind));
    let initial: String = kind.chars().take(1).flat_map(char::to_lowercase).collect();
    format!("n{}{initial}{}", realm::owner(id), realm::memory_index(id))
}

fn add_component(
    builder: &mut Builder,
    catalog: &Catalog,
    mut track: Track,
    component: Component,
    siblings: &BTreeSet<Component>,
) -> TrackId {
    let mut resource = Resource::default();
    let (name, group, id) = match component {
        Component::Processor { kind, is_host, id } => {
            let has_device = siblings.contains(&Component::Processor { kind, is_host: false, id });
            let (side, side_word) = match (has_device, is_host) {
                (false, _) => (ProcessorSide::WHOLE, ""),
                (true, false) => (ProcessorSide::DEVICE, " Device"),
                (true, true) => (ProcessorSide::HOST, " Host"),
            };
            track.kind = if is_host { realm::processor_track_kind(kind) } else { TrackKind::GPU_STREAM };
            let kind = realm::processor_kind(kind);
            resource = Resource { class: builder.intern(&kind), side, ..resource };
            let name = format!("Node {} {kind} {}{side_word}", realm::owner(id), realm::processor_index(id));
            (name, format!("{kind}{side_word}"), Some(id))
        }
        Component::Memory { kind, id } => {
            track.kind = TrackKind::MEMORY;
            resource.class = builder.intern(&realm::memory_kind(kind));
            if kind != Some(realm::GPU_DYNAMIC) {
                track.capacity = catalog.memories.get(&id).map_or(0, |memory| memory.capacity);
            }
            (memory_name(id, catalog), format!("{} Memory", realm::memory_kind(kind)), Some(id))
        }
        Component::Channel(channel) => {
            track.kind = TrackKind::CHANNEL;
            let (from, to) = channel.ranks();
            track.rank = to.into();
            track.peer = (from != to).then_some(from).into();
            let group = if matches!(channel, Channel::Partitioning(_)) {
                "Dependent Partitioning"
            } else {
                "Channel"
            };
            (channel.name(|memory| memory_name(memory, catalog)), group.to_owned(), None)
        }
    };
    track.name = builder.intern(&name);
    track.group = builder.intern(&group);
    let track = builder.tracks.push(track);
    if let Some(id) = id {
        builder.fact(track, vocabulary::fact::PROCESSOR_ID, Value::Unsigned(id));
        builder.resources.push(Resource { track, ..resource });
    }
    track
}
