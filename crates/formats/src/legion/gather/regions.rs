//! Instances, and the index and field spaces that say what they hold.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::{Losses, Nanos};

use super::catalog::name_once;
use super::{Origin, keep_first, ordered_times};
use crate::legion::wire::{Field, Kind, Record};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Instance {
    /// The instance's identity. `id` is reused.
    pub event: u64,
    pub id: u64,
    pub memory: u64,
    pub bytes: u64,
    pub origin: Origin,
    pub destroy: Nanos,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct InstanceField {
    pub space: u64,
    pub field: u32,
    pub alignment: Option<u32>,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct InstanceShape {
    /// Index space and field space.
    pub regions: Vec<(u64, u64)>,
    pub fields: Vec<InstanceField>,
    /// The dimension at each position, fastest first.
    pub order: BTreeMap<u32, u32>,
    /// The index spaces of the points it is meant to hold and of the pieces that were allocated.
    pub spaces: Option<(u64, u64)>,
}

/// The points of an index space. Volumes are floats, as they only feed percentages.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Space {
    /// The inclusive bounds of all rectangles, per dimension.
    pub bounds: Vec<(i64, i64)>,
    pub rectangles: u64,
    pub volume: f64,
}

impl Space {
    fn add(&mut self, bounds: Vec<(i64, i64)>) {
        self.rectangles += 1;
        self.volume += Self::volume_of(&bounds);
        if self.bounds.is_empty() {
            self.bounds = bounds;
            return;
        }
        for (all, (low, high)) in self.bounds.iter_mut().zip(bounds) {
            *all = (all.0.min(low), all.1.max(high));
        }
    }

    pub fn volume_of(bounds: &[(i64, i64)]) -> f64 {
        bounds.iter().map(|&(low, high)| (high as i128 - low as i128 + 1).max(0) as f64).product()
    }
}

/// One field of one instance that an operation used.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Usage {
    pub op: u64,
    /// The task that used it, in logs that say so.
    pub task: u64,
    /// Negative for no region requirement.
    pub requirement: i32,
    pub instance: u64,
    pub space: u64,
    /// Mode and reduction operator, in logs that say so.
    pub privilege: Option<(u32, u32)>,
    pub field: u32,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Regions {
    pub instances: Vec<Instance>,
    pub shapes: HashMap<u64, InstanceShape>,
    pub usages: Vec<Usage>,
    pub spaces: HashMap<u64, Space>,
    pub space_names: HashMap<u64, String>,
    /// True and bounding-box volume of sparse spaces.
    pub sparse_sizes: HashMap<u64, (u64, u64)>,
    partition_of_space: HashMap<u64, u64>,
    space_of_partition: HashMap<u64, u64>,
    pub field_space_names: HashMap<u64, String>,
    pub field_names: HashMap<(u64, u32), String>,
}

impl Regions {
    pub fn add(&mut self, record: Record, losses: &mut Losses) {
        let (id, event) = (record.get(Field::UniqueId), record.get(Field::InstUid));
        match record.kind() {
            Kind::InstTimelineInfo => {
                let lifetime = ordered_times(record, [Field::Create, Field::Ready, Field::Destroy], losses);
                self.instances.extend(lifetime.map(|[create, ready, destroy]| Instance {
                    event,
                    id: record.get(Field::InstId),
                    memory: record.get(Field::MemId),
                    bytes: record.get(Field::Size),
                    origin: Origin::of(record, create, ready),
                    destroy,
                }));
            }
            Kind::PhysicalInstanceUsage => {
                let is_new = record.has(Field::Mode);
                self.usages.push(Usage {
                    op: record.get(Field::OpId),
                    task: record.get(Field::Fevent),
                    requirement: record.small(if is_new { Field::Index } else { Field::IndexId }) as i32,
                    instance: event,
                    space: record.get(Field::IndexExpr),
                    privilege: is_new.then(|| (record.small(Field::Mode), record.small(Field::Redop))),
                    field: record.small(if is_new { Field::Field } else { Field::FieldId }),
                });
            }
            Kind::IndexSpacePointDesc | Kind::IndexSpaceRectDesc => {
                let coordinates = record.coordinates(Field::Rem);
                let highs = if record.kind() == Kind::IndexSpaceRectDesc { coordinates.len() / 2 } else { 0 };
                let bounds = coordinates.iter().copied().zip(coordinates[highs..].iter().copied());
                self.spaces
                    .entry(id)
                    .or_default()
                    .add(bounds.take(record.small(Field::Dim) as usize).collect());
            }
            Kind::IndexSpaceEmptyDesc => drop(self.spaces.entry(id).or_default()),
            Kind::IndexSpaceSizeDesc if record.flag(Field::IsSparse) => {
                self.sparse_sizes.insert(id, (record.get(Field::SparseSize), record.get(Field::DenseSize)));
            }
            Kind::IndexSpaceSizeDesc => {}
            Kind::IndexSpaceDesc => name_once(&mut self.space_names, id, record),
            Kind::IndexSubSpaceDesc => drop(self.partition_of_space.insert(id, record.get(Field::ParentId))),
            Kind::IndexPartitionDesc => drop(self.space_of_partition.insert(id, record.get(Field::ParentId))),
            Kind::FieldSpaceDesc => name_once(&mut self.field_space_names, id, record),
            Kind::FieldDesc => name_once(&mut self.field_names, (id, record.small(Field::FieldId)), record),
            _ => self.shapes.entry(event).or_default().add(record),
        }
    }

    pub fn parent_space(&self, space: u64) -> Option<u64> {
        self.space_of_partition.get(self.partition_of_space.get(&space)?).copied()
    }

    /// Adds what a later rank knows. Several ranks may each list a whole space; one list is kept.
    pub fn absorb(&mut self, mut later: Self) {
        self.instances.append(&mut later.instances);
        self.usages.append(&mut later.usages);
        keep_first(&mut self.shapes, later.shapes);
        keep_first(&mut self.spaces, later.spaces);
        keep_first(&mut self.space_names, later.space_names);
        keep_first(&mut self.sparse_sizes, later.sparse_sizes);
        keep_first(&mut self.partition_of_space, later.partition_of_space);
        keep_first(&mut self.space_of_partition, later.space_of_partition);
        keep_first(&mut self.field_space_names, later.field_space_names);
        keep_first(&mut self.field_names, later.field_names);
    }
}

impl InstanceShape {
    fn add(&mut self, record: Record) {
        let space = record.get(Field::FspaceId);
        match record.kind() {
            Kind::PhysicalInstRegionDesc => self.regions.push((record.get(Field::IspaceId), space)),
            Kind::PhysicalInstLayoutDesc => self.fields.push(InstanceField {
                space,
                field: record.small(Field::FieldId),
                alignment: record.flag(Field::HasAlign).then(|| record.small(Field::AlignDesc)),
            }),
            Kind::PhysicalInstDimOrderDesc => {
                self.order.insert(record.small(Field::Dim), record.small(Field::DimKind));
            }
            _ => self.spaces = Some((record.get(Field::UnionSpace), record.get(Field::PieceSpace))),
        }
    }
}
