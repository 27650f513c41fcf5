//! Gathers the locations into processes, and gives each process its rank and its host.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use perfloom_model::{Rank, TrackKind, limits};

use super::definitions::{self, Definitions};
use crate::extensions::property;
use crate::wire::codes::{location_group_type, location_type, paradigm};
use crate::wire::fields::TypedValue;
use crate::wire::{Ref, UNDEFINED};

/// The position of a process in [`Processes::list`].
pub type ProcessIndex = u32;

/// The group of the tracks of threads, as other readers name it.
const THREADS: &str = "Threads";

pub struct Location<'a> {
    pub id: u64,
    pub name: &'a str,
    /// `None` for a location that only records metrics, and so gets no track.
    pub kind: Option<TrackKind>,
    pub group: String,
    pub device: Option<u32>,
    /// The location whose track this one adds to, if it has none of its own.
    pub continues: Option<u64>,
    /// Whether the definitions say that it has events. Their number cannot be trusted, as EZTrace's is always 2.
    pub has_events: bool,
}

pub struct Process<'a> {
    /// Only our own exports have processes without a rank.
    pub rank: Option<Rank>,
    pub name: &'a str,
    pub host: Option<&'a str>,
    /// Threads come first, then streams, then those of metrics.
    pub locations: Vec<Location<'a>>,
}

pub struct Processes<'a> {
    /// In the order of their ranks.
    pub list: Vec<Process<'a>>,
    pub of_location: HashMap<u64, ProcessIndex>,
}

fn as_unsigned(value: Option<TypedValue>) -> Option<u64> {
    if let TypedValue::Unsigned(number) = value? { Some(number) } else { None }
}

/// Score-P names a stream by its device and its own number, as in `CUDA[0:7]`.
fn device_in_name(name: &str) -> Option<u32> {
    name.split_once('[')?.1.split_once(':')?.0.parse().ok()
}

impl<'a> Location<'a> {
    fn new(definitions: &'a Definitions, id: u64, location: &definitions::Location) -> Self {
        let property = |name| definitions.property(definitions.location_properties.get(&id), name);
        let name = definitions.text(location.name);
        let stated_kind =
            as_unsigned(property(property::TRACK_KIND)).and_then(|kind| u8::try_from(kind).ok());
        let kind = stated_kind.map(bytemuck::cast).or(match location.location_type {
            location_type::METRIC => None,
            location_type::ACCELERATOR_STREAM => Some(TrackKind::GPU_STREAM),
            _ => Some(TrackKind::THREAD),
        });
        let stated_device = as_unsigned(property(property::DEVICE)).and_then(|device| device.try_into().ok());
        let device = stated_device.or(device_in_name(name));
        let group = match property(property::GROUP) {
            Some(TypedValue::String(group)) => definitions.text(group).to_owned(),
            _ if kind != Some(TrackKind::GPU_STREAM) => THREADS.to_owned(),
            _ => device.map_or("GPU".to_owned(), |device| format!("GPU {device}")),
        };
        let continues = as_unsigned(property(property::CONTINUES));
        Self { id, name, kind, group, device, continues, has_events: location.events > 0 }
    }

    pub fn is_on_device(&self) -> bool {
        self.kind == Some(TrackKind::GPU_STREAM)
    }
}

/// The location group of the process that `location` belongs to. A context on a GPU belongs to its creator.
fn process_group_of(definitions: &Definitions, location: &definitions::Location) -> Ref {
    match definitions.location_groups.get(&location.group) {
        Some(group) if group.group_type == location_group_type::ACCELERATOR && group.creator != UNDEFINED => {
            group.creator
        }
        _ => location.group,
    }
}

/// The nearest node above a location group whose processes share memory.
fn host_of(definitions: &Definitions, group: Ref) -> Option<&str> {
    let first = definitions.location_groups.get(&group)?.node;
    let upwards = std::iter::successors(Some(first), |id| Some(definitions.nodes.get(id)?.parent));
    // The limit ends the walk in a tree that has a cycle.
    upwards.take(limits::TRACKS.most).find_map(|id| {
        let node = definitions.nodes.get(&id)?;
        let is_host = definitions.shared_memory_nodes.contains(&id) || definitions.text(node.class) == "node";
        is_host.then(|| definitions.text(node.name))
    })
}

/// The rank of each location group that the definitions give one, which is that of `MPI_COMM_WORLD`.
fn stated_ranks(definitions: &Definitions) -> BTreeMap<Ref, Option<Rank>> {
    let mut ranks = BTreeMap::new();
    let world = [paradigm::MPI, paradigm::SHMEM].iter().find_map(|it| definitions.ranked_locations.get(it));
    for (rank, id) in (0..).zip(world.into_iter().flatten()) {
        if let Some(location) = definitions.locations.get(id) {
            ranks.entry(process_group_of(definitions, location)).or_insert(Some(Rank(rank)));
        }
    }
    for (&group, properties) in &definitions.location_group_properties {
        if let Some(rank) = as_unsigned(definitions.property(Some(properties), property::RANK)) {
            ranks.insert(group, u32::try_from(rank).ok().filter(|&rank| rank != UNDEFINED).map(Rank));
        }
    }
    ranks
}

impl<'a> Processes<'a> {
    pub fn new(definitions: &'a Definitions) -> Self {
        let mut by_group: BTreeMap<Ref, Vec<Location>> = BTreeMap::new();
        for (&id, location) in &definitions.locations {
            let group = process_group_of(definitions, location);
            by_group.entry(group).or_default().push(Location::new(definitions, id, location));
        }

        let ranks = stated_ranks(definitions);
        let taken: BTreeSet<Rank> = ranks.values().flatten().copied().collect();
        let mut free_ranks = (0..).map(Rank).filter(|rank| !taken.contains(rank));
        let mut list = Vec::new();
        for (group, mut locations) in by_group {
            locations.sort_by_key(|location| (location.kind.is_none(), location.is_on_device()));
            let name =
                definitions.location_groups.get(&group).map_or("", |group| definitions.text(group.name));
            list.push(Process {
                rank: ranks.get(&group).copied().unwrap_or_else(|| free_ranks.next()),
                name: if name.is_empty() { "Process" } else { name },
                host: host_of(definitions, group),
                locations,
            });
        }
        list.sort_by_key(|process| (process.rank.is_none(), process.rank));

        let mut of_location = HashMap::default();
        for (index, process) in (0..).zip(&list) {
            of_location.extend(process.locations.iter().map(|location| (location.id, index)));
        }
        Self { list, of_location }
    }
}
