//! Makes the global definitions of an export. Each comes after all that it refers to.

use foldhash::HashMap;
use perfloom_model::{Profile, SeriesId, Shape, TrackId, TrackKind};

use super::definition_list::DefinitionList;
use super::event_file::Written;
use super::events::{metric_class, metric_instance};
use super::layout::{Content, Layout, Location};
use super::names::{Attribute, Names};
use super::region_definitions::add_regions;
use super::traffic::Traffic;
use crate::extensions::property;
use crate::wire::codes::*;
use crate::wire::fields::TypedValue;
use crate::wire::{Ref, UNDEFINED, UNDEFINED_64};

/// Our timestamps are nanoseconds.
const TICKS_PER_SECOND: u64 = 1_000_000_000;

/// The root of the system tree, which holds the hosts.
const MACHINE: Ref = 0;

/// `written` has an entry for each location.
pub fn definitions(layout: &Layout, names: Names, traffic: &Traffic, written: &[Written]) -> DefinitionList {
    let mut list = DefinitionList::new(names.strings);
    add_clock(&mut list, layout, written);
    let mpi = list.strings.add("MPI");
    list.add(definition::PARADIGM).u8(paradigm::MPI).u32(mpi).u8(paradigm_class::PROCESS);
    for (id, Attribute { key, value_type }) in (0..).zip(names.attributes) {
        let (name, description) = (list.strings.add(key), list.strings.add(""));
        list.add(definition::ATTRIBUTE).u32(id).u32(name).u8(value_type).u32(description);
    }
    let nodes = add_system_tree(&mut list, layout);
    let groups_of_streams = add_location_groups(&mut list, layout, &nodes);
    for ((id, location), written) in (0..).zip(&layout.locations).zip(written) {
        let group = match type_of(layout.profile, location) {
            location_type::ACCELERATOR_STREAM => groups_of_streams[&location.process],
            _ => location.process,
        };
        add_location(&mut list, layout, id, group, written.events);
    }
    add_regions(&mut list, layout.profile, &names.regions);
    add_communicators(&mut list, layout, traffic);
    for (id, location) in (0..).zip(&layout.locations) {
        if let Content::Counters { series, first_number } = &location.content {
            for (counter, &series) in (*first_number..).zip(series) {
                add_counter(&mut list, layout, id, counter, series);
            }
        }
    }
    list
}

fn add_clock(list: &mut DefinitionList, layout: &Layout, written: &[Written]) {
    let length = written.iter().map(|file| file.last_timestamp).max().unwrap_or(0);
    let epoch =
        layout.profile.epoch_ns().and_then(|epoch| u64::try_from(epoch.checked_sub(layout.head_start)?).ok());
    let global_offset = 0;
    let record = list.add(definition::CLOCK_PROPERTIES).u64(TICKS_PER_SECOND).u64(global_offset).u64(length);
    record.u64(epoch.unwrap_or(UNDEFINED_64));
}

/// Returns the node of each process.
fn add_system_tree(list: &mut DefinitionList, layout: &Layout) -> Vec<Ref> {
    let profile = layout.profile;
    let mut add_node = |id: Ref, name: &str, class: &str, parent: Ref, domain: u8| {
        let (name, class) = (list.strings.add(name), list.strings.add(class));
        list.add(definition::SYSTEM_TREE_NODE).u32(id).u32(name).u32(class).u32(parent);
        list.add(definition::SYSTEM_TREE_NODE_DOMAIN).u32(id).u8(domain);
        id
    };
    add_node(MACHINE, "Machine", "machine", UNDEFINED, domain::MACHINE);
    let mut node_named: HashMap<&str, Ref> = HashMap::default();
    let mut node_of = |track: TrackId| {
        let host =
            profile.track_lineage(track).find(|&track| profile.tracks.kind[track] == TrackKind::HOST)?;
        let (name, unused) = (profile.track_name(host), node_named.len() as Ref + 1);
        Some(
            *node_named
                .entry(name)
                .or_insert_with(|| add_node(unused, name, "node", MACHINE, domain::SHARED_MEMORY)),
        )
    };
    layout.processes.iter().map(|process| node_of(process.track).unwrap_or(MACHINE)).collect()
}

/// A process's streams must be in a group of their own. This returns that group for each process that has any.
fn add_location_groups(list: &mut DefinitionList, layout: &Layout, nodes: &[Ref]) -> HashMap<Ref, Ref> {
    for ((id, process), &node) in (0..).zip(&layout.processes).zip(nodes) {
        let name = list.strings.add(layout.profile.track_name(process.track));
        let creator = UNDEFINED;
        list.add(definition::LOCATION_GROUP)
            .u32(id)
            .u32(name)
            .u8(location_group_type::PROCESS)
            .u32(node)
            .u32(creator);
        let rank = TypedValue::Unsigned(process.rank.map_or(UNDEFINED_64, |rank| rank.0.into()));
        list.add_property(definition::LOCATION_GROUP_PROPERTY, id.into(), property::RANK, rank);
    }
    let mut groups_of_streams = HashMap::default();
    for (creator, _) in (0..).zip(&layout.processes).filter(|(_, process)| process.has_streams) {
        let (id, name) =
            ((layout.processes.len() + groups_of_streams.len()) as Ref, list.strings.add("GPUs"));
        let record =
            list.add(definition::LOCATION_GROUP).u32(id).u32(name).u8(location_group_type::ACCELERATOR);
        record.u32(nodes[creator as usize]).u32(creator);
        groups_of_streams.insert(creator, id);
    }
    groups_of_streams
}

fn type_of(profile: &Profile, location: &Location) -> u8 {
    match &location.content {
        Content::Counters { .. } => location_type::METRIC,
        Content::Spans(lane)
            if !lane.is_empty() && profile.tracks.kind[location.track] == TrackKind::GPU_STREAM =>
        {
            location_type::ACCELERATOR_STREAM
        }
        Content::Spans(_) | Content::Sends(_) => location_type::CPU_THREAD,
    }
}

/// A track's name, with that of its parent unless the parent is the location group.
fn name_of(layout: &Layout, location: &Location) -> String {
    let (profile, outermost) = (layout.profile, layout.processes[location.process as usize].track);
    let parent = profile.tracks.parent[location.track].get();
    let name = match parent.filter(|&parent| parent != outermost && location.track != outermost) {
        Some(parent) => format!("{}: {}", profile.track_name(parent), profile.track_name(location.track)),
        None => profile.track_name(location.track).to_owned(),
    };
    match location.content {
        Content::Spans(_) if location.lane == 0 => name,
        Content::Spans(_) => format!("{name} ({})", location.lane + 1),
        Content::Counters { .. } => format!("{name}: Counters"),
        Content::Sends(_) => format!("{name}: Sends"),
    }
}

fn add_location(list: &mut DefinitionList, layout: &Layout, id: u64, group: Ref, events: u64) {
    let (profile, location) = (layout.profile, &layout.locations[id as usize]);
    let name = list.strings.add(&name_of(layout, location));
    list.add(definition::LOCATION).u64(id).u32(name).u8(type_of(profile, location)).u64(events).u32(group);

    let track = profile.tracks.get(location.track);
    let track_group = TypedValue::String(list.strings.add(&profile.strings[track.group]));
    let mut add_property = |name, value| list.add_property(definition::LOCATION_PROPERTY, id, name, value);
    match location.content {
        Content::Counters { .. } => {}
        Content::Sends(_) => {
            let first = layout.processes[location.process as usize].first_location;
            add_property(property::CONTINUES, TypedValue::Unsigned(first));
        }
        Content::Spans(_) => {
            // Read back, the location lies inside a process, where there can be no host or job.
            let kind = if matches!(track.kind, TrackKind::HOST | TrackKind::JOB) {
                TrackKind::POOL
            } else {
                track.kind
            };
            add_property(property::TRACK_KIND, TypedValue::Unsigned(bytemuck::cast::<_, u8>(kind).into()));
            add_property(property::GROUP, track_group);
            if let Some(device) =
                profile.resource_of(location.track).and_then(|resource| resource.device.get())
            {
                add_property(property::DEVICE, TypedValue::Unsigned(device.into()));
            }
            if location.lane > 0 {
                add_property(property::CONTINUES, TypedValue::Unsigned(id - location.lane as u64));
            }
        }
    }
}

fn add_communicators(list: &mut DefinitionList, layout: &Layout, traffic: &Traffic) {
    let locations: Vec<u64> = layout.processes.iter().map(|process| process.first_location).collect();
    list.add_group("", group_type::COMM_LOCATIONS, paradigm::MPI, &locations);
    for (id, communicator) in (0..).zip(&traffic.communicators) {
        let members: Vec<u64> = communicator.members.iter().map(|&process| process.into()).collect();
        let group = list.add_group("", group_type::COMM_GROUP, paradigm::MPI, &members);
        let (name, parent, flags) = (list.strings.add(communicator.name), UNDEFINED, 0);
        list.add(definition::COMM).u32(id).u32(name).u32(group).u32(parent).u32(flags);
    }
}

fn add_counter(list: &mut DefinitionList, layout: &Layout, recorder: u64, counter: Ref, series: SeriesId) {
    let (profile, process) = (layout.profile, layout.locations[recorder as usize].process);
    let series = profile.series.get(series);
    let mode = match series.shape {
        Shape::LEVEL => metric_mode::ABSOLUTE_NEXT,
        Shape::RATE => metric_mode::ABSOLUTE_LAST,
        Shape::TOTAL => metric_mode::ACCUMULATED_START,
        _ => metric_mode::ABSOLUTE_POINT,
    };
    let [name, description, unit] =
        [&profile.strings[series.name], "", &profile.strings[series.unit]].map(|text| list.strings.add(text));
    let exponent = 0;
    let member =
        list.add(definition::METRIC_MEMBER).u32(counter).u32(name).u32(description).u8(metric_type::OTHER);
    member.u8(mode).u8(value_type::DOUBLE).u8(base::DECIMAL).i64(exponent).u32(unit);

    let number_of_members = 1;
    let class =
        list.add(definition::METRIC_CLASS).u32(metric_class(counter)).u8(number_of_members).u32(counter);
    class.u8(metric_occurrence::ASYNCHRONOUS).u8(recorder_kind::ABSTRACT);

    let is_of_process = series.track == layout.processes[process as usize].track;
    let instance =
        list.add(definition::METRIC_INSTANCE).u32(metric_instance(counter)).u32(metric_class(counter));
    match layout.first_location_of(series.track).filter(|_| !is_of_process) {
        Some(location) => instance.u64(recorder).u8(metric_scope::LOCATION).u64(location),
        None => instance.u64(recorder).u8(metric_scope::LOCATION_GROUP).u64(process.into()),
    };
}
