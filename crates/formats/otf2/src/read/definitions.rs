//! The global definitions as the file states them.
//!
//! Nothing is resolved while reading, because EZTrace refers to definitions before it gives them, and
//! leaves wide gaps between their numbers. Of two definitions with one number, the later one counts.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use perfloom_model::{Losses, limits};

use crate::wire::chunk_reader::ChunkReader;
use crate::wire::codes::{definition, domain, group_type};
use crate::wire::fields::{Fields, TypedValue};
use crate::wire::{Ref, UNDEFINED, UNDEFINED_64};

#[derive(Clone, Copy)]
pub struct ClockProperties {
    pub ticks_per_second: u64,
    /// The tick at which the trace begins.
    pub global_offset: u64,
    /// The wall-clock time of that tick, in nanoseconds since 1970.
    pub realtime: Option<u64>,
}

pub struct SystemTreeNode {
    pub name: Ref,
    pub class: Ref,
    pub parent: Ref,
}

/// A process, or its context on an accelerator.
pub struct LocationGroup {
    pub name: Ref,
    pub group_type: u8,
    pub node: Ref,
    /// For an accelerator's context, the process that made it.
    pub creator: Ref,
}

pub struct Location {
    pub name: Ref,
    pub location_type: u8,
    pub events: u64,
    pub group: Ref,
}

pub struct Property {
    pub name: Ref,
    pub value: TypedValue,
}

pub struct Region {
    pub name: Ref,
    pub description: Ref,
    pub role: u8,
    pub paradigm: u8,
    pub file: Ref,
    pub line: u32,
}

/// A place from which a region is called.
pub struct Callsite {
    pub file: Ref,
    pub line: u32,
    pub caller: Ref,
}

pub struct Group {
    pub name: Ref,
    pub group_type: u8,
    pub paradigm: u8,
    pub flags: u32,
    pub members: Vec<u64>,
}

pub struct Comm {
    pub name: Ref,
    pub group: Ref,
    /// An inter-communicator has two groups.
    pub second_group: Option<Ref>,
}

pub struct RmaWindow {
    pub name: Ref,
    pub comm: Ref,
}

pub struct MetricMember {
    pub name: Ref,
    pub mode: u8,
    pub base: u8,
    pub exponent: i64,
    pub unit: Ref,
}

/// A class of metrics that one location records about something else.
pub struct MetricInstance {
    pub class: Ref,
    pub scope_type: u8,
    pub scope: u64,
}

pub struct SourceCodeLocation {
    pub file: Ref,
    pub line: u32,
}

pub struct IoHandle {
    pub name: Ref,
    pub file: Ref,
}

/// The maps that are gone through are ordered, so that no result depends on a hash.
#[derive(Default)]
pub struct Definitions {
    pub clock: Option<ClockProperties>,
    strings: HashMap<Ref, String>,
    pub paradigm_names: HashMap<u8, Ref>,
    pub attribute_names: HashMap<Ref, Ref>,
    pub parameter_names: HashMap<Ref, Ref>,
    pub nodes: HashMap<Ref, SystemTreeNode>,
    pub shared_memory_nodes: HashSet<Ref>,
    pub location_groups: HashMap<Ref, LocationGroup>,
    pub location_group_properties: HashMap<Ref, Vec<Property>>,
    pub locations: BTreeMap<u64, Location>,
    pub location_properties: HashMap<u64, Vec<Property>>,
    pub regions: BTreeMap<Ref, Region>,
    /// By the region that is called.
    pub callsites: HashMap<Ref, Vec<Callsite>>,
    /// The region of each calling context.
    pub calling_contexts: HashMap<Ref, Ref>,
    pub source_code_locations: HashMap<Ref, SourceCodeLocation>,
    /// For each paradigm, the location of each of its ranks. These groups are kept apart from the others,
    /// because EZTrace gives MPI's the same number as the group of `MPI_COMM_WORLD`.
    pub ranked_locations: BTreeMap<u8, Vec<u64>>,
    pub groups: BTreeMap<Ref, Group>,
    pub comms: BTreeMap<Ref, Comm>,
    pub windows: BTreeMap<Ref, RmaWindow>,
    pub metric_members: HashMap<Ref, MetricMember>,
    /// The members of each class. Classes and instances share one range of numbers.
    pub metric_classes: HashMap<Ref, Vec<Ref>>,
    pub metric_instances: HashMap<Ref, MetricInstance>,
    pub file_names: HashMap<Ref, Ref>,
    pub io_handles: HashMap<Ref, IoHandle>,
    pub losses: Losses,
}

impl Definitions {
    pub fn read(path: &Path, reader: &ChunkReader) -> io::Result<Self> {
        let mut definitions = Self::default();
        let losses = reader.read(path, |kind, fields| definitions.add(kind, fields))?;
        definitions.losses = losses.join(definitions.losses);
        Ok(definitions)
    }

    /// A string that is not defined is empty.
    pub fn text(&self, string: Ref) -> &str {
        self.strings.get(&string).map_or("", String::as_str)
    }

    pub fn property(&self, properties: Option<&Vec<Property>>, name: &str) -> Option<TypedValue> {
        properties?.iter().find(|property| self.text(property.name) == name).map(|property| property.value)
    }

    fn add(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        let fields = &mut fields;
        match kind {
            definition::CLOCK_PROPERTIES => {
                let (ticks_per_second, global_offset, _length) =
                    (fields.u64()?, fields.u64()?, fields.u64()?);
                let realtime = fields.u64().filter(|&time| time != UNDEFINED_64);
                self.clock = Some(ClockProperties { ticks_per_second, global_offset, realtime });
            }
            definition::STRING => {
                let (id, mut text) = (fields.u32()?, fields.text()?);
                if text.len() > limits::OTF2_TEXT.most {
                    text.truncate(crate::wire::within_text_limit(&text).len());
                    self.losses.beyond(limits::OTF2_TEXT);
                }
                self.strings.insert(id, text);
            }
            definition::PARADIGM => _ = self.paradigm_names.insert(fields.u8()?, fields.u32()?),
            definition::ATTRIBUTE => _ = self.attribute_names.insert(fields.u32()?, fields.u32()?),
            definition::PARAMETER => _ = self.parameter_names.insert(fields.u32()?, fields.u32()?),
            definition::SYSTEM_TREE_NODE => {
                let id = fields.u32()?;
                let node =
                    SystemTreeNode { name: fields.u32()?, class: fields.u32()?, parent: fields.u32()? };
                self.nodes.insert(id, node);
            }
            definition::SYSTEM_TREE_NODE_DOMAIN => {
                let node = fields.u32()?;
                if fields.u8()? == domain::SHARED_MEMORY {
                    self.shared_memory_nodes.insert(node);
                }
            }
            definition::LOCATION_GROUP => {
                _ = self.location_groups.insert(fields.u32()?, location_group(fields)?)
            }
            definition::LOCATION_GROUP_PROPERTY => {
                self.location_group_properties.entry(fields.u32()?).or_default().push(property(fields)?);
            }
            definition::LOCATION => _ = self.locations.insert(fields.u64()?, location(fields)?),
            definition::LOCATION_PROPERTY => {
                self.location_properties.entry(fields.u64()?).or_default().push(property(fields)?);
            }
            definition::REGION => _ = self.regions.insert(fields.u32()?, region(fields)?),
            definition::CALLSITE => {
                let (_id, file, line) = (fields.u32()?, fields.u32()?, fields.u32()?);
                let (callee, caller) = (fields.u32()?, fields.u32()?);
                self.callsites.entry(callee).or_default().push(Callsite { file, line, caller });
            }
            definition::CALLING_CONTEXT => _ = self.calling_contexts.insert(fields.u32()?, fields.u32()?),
            definition::SOURCE_CODE_LOCATION => {
                let id = fields.u32()?;
                let place = SourceCodeLocation { file: fields.u32()?, line: fields.u32()? };
                self.source_code_locations.insert(id, place);
            }
            definition::GROUP => {
                let (id, group) = (fields.u32()?, group(fields)?);
                if group.group_type == group_type::COMM_LOCATIONS {
                    self.ranked_locations.insert(group.paradigm, group.members);
                } else {
                    self.groups.insert(id, group);
                }
            }
            definition::COMM | definition::INTER_COMM => {
                let (id, name, group) = (fields.u32()?, fields.u32()?, fields.u32()?);
                let second_group = if kind == definition::INTER_COMM { Some(fields.u32()?) } else { None };
                self.comms.insert(id, Comm { name, group, second_group });
            }
            definition::RMA_WIN => {
                self.windows.insert(fields.u32()?, RmaWindow { name: fields.u32()?, comm: fields.u32()? });
            }
            definition::METRIC_MEMBER => {
                _ = self.metric_members.insert(fields.u32()?, metric_member(fields)?)
            }
            definition::METRIC_CLASS => {
                let (id, count) = (fields.u32()?, fields.u8()?);
                self.metric_classes.insert(id, fields.list(count.into(), Fields::u32)?);
            }
            definition::METRIC_INSTANCE => {
                let (id, class, _recorder) = (fields.u32()?, fields.u32()?, fields.u64()?);
                let instance = MetricInstance { class, scope_type: fields.u8()?, scope: fields.u64()? };
                self.metric_instances.insert(id, instance);
            }
            definition::IO_REGULAR_FILE | definition::IO_DIRECTORY => {
                self.file_names.insert(fields.u32()?, fields.u32()?);
            }
            definition::IO_HANDLE => {
                self.io_handles.insert(fields.u32()?, IoHandle { name: fields.u32()?, file: fields.u32()? });
            }
            // No event that is read refers to the other definitions, such as topologies.
            _ => {}
        }
        Some(())
    }
}

fn location_group(fields: &mut Fields) -> Option<LocationGroup> {
    Some(LocationGroup {
        name: fields.u32()?,
        group_type: fields.u8()?,
        node: fields.u32()?,
        // OTF2 3.0 added this field.
        creator: fields.u32().unwrap_or(UNDEFINED),
    })
}

fn location(fields: &mut Fields) -> Option<Location> {
    Some(Location {
        name: fields.u32()?,
        location_type: fields.u8()?,
        events: fields.u64()?,
        group: fields.u32()?,
    })
}

/// Before OTF2 2.0 a value was always a string. That field is still there, in front of the typed one.
fn property(fields: &mut Fields) -> Option<Property> {
    let (name, string) = (fields.u32()?, fields.u32()?);
    Some(Property { name, value: fields.typed_value().unwrap_or(TypedValue::String(string)) })
}

fn region(fields: &mut Fields) -> Option<Region> {
    let (name, description, _type_in_otf2_1_0) = (fields.u32()?, fields.u32()?, fields.u8()?);
    let (file, line, _last_line, _mangled_name) =
        (fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?);
    Some(Region { name, description, role: fields.u8()?, paradigm: fields.u8()?, file, line })
}

fn group(fields: &mut Fields) -> Option<Group> {
    let (name, _type_in_otf2_1_0, count) = (fields.u32()?, fields.u8()?, fields.u32()?);
    let members = fields.list(count.into(), Fields::u64)?;
    Some(Group { name, group_type: fields.u8()?, paradigm: fields.u8()?, flags: fields.u32()?, members })
}

fn metric_member(fields: &mut Fields) -> Option<MetricMember> {
    let (name, _description, _source) = (fields.u32()?, fields.u32()?, fields.u8()?);
    let (mode, _value_type) = (fields.u8()?, fields.u8()?);
    Some(MetricMember { name, mode, base: fields.u8()?, exponent: fields.i64()?, unit: fields.u32()? })
}
