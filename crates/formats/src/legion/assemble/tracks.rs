//! The tree of hosts, ranks, processors, memories and channels.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use perfloom_model::*;

use super::Run;
use super::channels::{Channel, Piece};
use crate::legion::gather::{Catalog, Log, Place};
use crate::legion::{defects, realm};

/// A track within its rank, in the order in which tracks are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Slot {
    Processor { kind: Option<u32>, is_host: bool, id: u64 },
    Memory { kind: Option<u32>, id: u64 },
    Channel(Channel),
}

/// The rank is the one whose clock the slot's times are on.
type Key = (Rank, Slot);

fn processor_key(place: Place, catalog: &Catalog) -> Key {
    let kind = catalog.processor_kind(place.processor);
    let is_device = place.asynchronous && kind.is_none_or(|kind| kind == realm::GPU);
    (realm::owner(place.processor), Slot::Processor { kind, is_host: !is_device, id: place.processor })
}

fn memory_key(id: u64, catalog: &Catalog) -> Key {
    (realm::owner(id), Slot::Memory { kind: catalog.memories.get(&id).map(|memory| memory.0), id })
}

/// A transfer is timed by the rank that issued it, which need not hold either end. So a channel
/// has a track under each rank that used it.
fn channel_key(piece: &Piece) -> Key {
    (piece.issuer, Slot::Channel(piece.channel))
}

pub struct Tracks(HashMap<Key, TrackId>);

impl Tracks {
    pub fn build(run: &mut Run, logs: &mut [Log]) -> Self {
        let Run { builder, catalog, regions, pieces, .. } = run;
        for log in logs.iter_mut() {
            let mut places = log.activity.places.values.iter();
            if places.len() > 0 && !places.any(|place| realm::owner(place.processor) == log.machine.rank) {
                log.losses.note(defects::FOREIGN_IDS);
            }
        }
        let machines: BTreeMap<Rank, _> = logs.iter().map(|log| (log.machine.rank, &log.machine)).collect();

        let idle = catalog.processor_kinds.keys().filter(|&&id| machines.contains_key(&realm::owner(id)));
        let idle = idle.map(|&processor| Place { processor, asynchronous: false });
        let used = logs.iter().flat_map(|log| log.activity.places.values.iter().copied());
        let keys: HashSet<Key> = (used.chain(idle).map(|place| processor_key(place, catalog)))
            .chain(regions.instances.iter().map(|instance| memory_key(instance.memory, catalog)))
            .chain(pieces.iter().map(channel_key))
            .collect();
        let mut by_rank: BTreeMap<Rank, BTreeSet<Slot>> =
            machines.keys().map(|&rank| (rank, BTreeSet::new())).collect();
        for &(rank, slot) in &keys {
            by_rank.entry(rank).or_default().insert(slot);
        }

        let mut hosts = HashMap::default();
        let mut tracks = HashMap::default();
        for (rank, slots) in by_rank {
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
            for &slot in &slots {
                let track = Track { parent: process.into(), rank: rank.into(), clock, ..Track::default() };
                tracks.insert((rank, slot), add_slot(builder, catalog, track, slot, &slots));
            }
        }
        Self(tracks)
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
    let kind = realm::memory_kind(catalog.memories.get(&id).map(|memory| memory.0));
    format!("Node {} {kind} {}", realm::owner(id), realm::memory_index(id))
}

fn add_slot(
    builder: &mut Builder,
    catalog: &Catalog,
    mut track: Track,
    slot: Slot,
    siblings: &BTreeSet<Slot>,
) -> TrackId {
    let (name, group, id) = match slot {
        Slot::Processor { kind, is_host, id } => {
            let has_device = siblings.contains(&Slot::Processor { kind, is_host: false, id });
            let side = [["", ""], [" Device", " Host"]][usize::from(has_device)][usize::from(is_host)];
            track.kind = if is_host { realm::processor_track_kind(kind) } else { TrackKind::GPU_STREAM };
            let kind = realm::processor_kind(kind);
            let name = format!("Node {} {kind} {}{side}", realm::owner(id), realm::processor_index(id));
            (name, format!("{kind}{side}"), Some(id))
        }
        Slot::Memory { kind, id } => {
            track.kind = TrackKind::MEMORY;
            if kind != Some(realm::GPU_DYNAMIC) {
                track.capacity = catalog.memories.get(&id).map_or(0, |memory| memory.1);
            }
            (memory_name(id, catalog), format!("{} Memory", realm::memory_kind(kind)), Some(id))
        }
        Slot::Channel(channel) => {
            track.kind = TrackKind::CHANNEL;
            let (from, to) = channel.ranks();
            (track.rank, track.peer) = (to.into(), (from != to).then_some(from).into());
            let group = if matches!(channel, Channel::Partitioning(_)) {
                "Dependent Partitioning"
            } else {
                "Channel"
            };
            (channel.name(|memory| memory_name(memory, catalog)), group.to_owned(), None)
        }
    };
    (track.name, track.group) = (builder.intern(&name), builder.intern(&group));
    let track = builder.tracks.push(track);
    if let Some(id) = id {
        builder.fact(track, vocabulary::fact::PROCESSOR_ID, Value::Unsigned(id));
    }
    track
}
