//! Instances, and the index and field spaces that say what they hold.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::{Losses, Nanos};

use super::activity::Origin;
use super::catalog::{keep_first, name_once};
use super::times::ordered_times;
use crate::wire::{Field, Record, RecordKind};

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Instance {
    /// The event identifies the instance, because Realm uses an `id` again once it is free.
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

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Region {
    pub index_space: u64,
    pub field_space: u64,
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct InstanceSpaces {
    /// The index space of the points that the instance is meant to hold.
    pub held: u64,
    /// The index space of the pieces that were allocated.
    pub pieces: u64,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct InstanceShape {
    pub regions: Vec<Region>,
    pub fields: Vec<InstanceField>,
    /// The dimension at each position, fastest first.
    pub order: BTreeMap<u32, u32>,
    pub spaces: Option<InstanceSpaces>,
}

/// The lowest and the highest coordinate in one dimension. Both are included.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Bounds {
    pub low: i64,
    pub high: i64,
}

/// How many points a sparse space has, and how many its bounding box has.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct SparseSize {
    pub points: u64,
    pub bounding_box: u64,
}

/// The points of an index space. Volumes are floats, as they only feed percentages.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Space {
    /// The bounding box of all rectangles, per dimension.
    pub bounds: Vec<Bounds>,
    pub rectangles: u64,
    pub volume: f64,
}

impl Space {
    fn add(&mut self, bounds: Vec<Bounds>) {
        self.rectangles += 1;
        self.volume += Self::volume_of(&bounds);
        if self.bounds.is_empty() {
            self.bounds = bounds;
            return;
        }
        for (all, Bounds { low, high }) in self.bounds.iter_mut().zip(bounds) {
            all.low = all.low.min(low);
            all.high = all.high.max(high);
        }
    }

    pub fn volume_of(bounds: &[Bounds]) -> f64 {
        bounds.iter().map(|&Bounds { low, high }| (high as i128 - low as i128 + 1).max(0) as f64).product()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Privilege {
    pub mode: u32,
    /// The id of the reduction operator.
    pub reduction: u32,
}

/// One field of one instance that an operation used.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Usage {
    pub op: u64,
    /// The task that used it, in logs that say so.
    pub task: u64,
    /// The index of the region requirement, or a negative number if there is none.
    pub requirement: i32,
    pub instance: u64,
    pub space: u64,
    /// Mode and reduction operator, in logs that say so.
    pub privilege: Option<Privilege>,
    pub field: u32,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Regions {
    pub instances: Vec<Instance>,
    pub shapes: HashMap<u64, InstanceShape>,
    pub usages: Vec<Usage>,
    pub spaces: HashMap<u64, Space>,
    pub space_names: HashMap<u64, String>,
    pub sparse_sizes: HashMap<u64, SparseSize>,
    partition_of_space: HashMap<u64, u64>,
    space_of_partition: HashMap<u64, u64>,
    pub field_space_names: HashMap<u64, String>,
    pub field_names: HashMap<(u64, u32), String>,
}

impl Regions {
    pub fn add(&mut self, record: Record, losses: &mut Losses) {
        let (id, event) = (record.get(Field::UniqueId), record.get(Field::InstUid));
        match record.kind() {
            RecordKind::InstTimelineInfo => {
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
            RecordKind::PhysicalInstanceUsage => {
                let has_mode = record.has(Field::Mode);
                self.usages.push(Usage {
                    op: record.get(Field::OpId),
                    task: record.get(Field::Fevent),
                    requirement: record.get_u32(if has_mode { Field::Index } else { Field::IndexId }) as i32,
                    instance: event,
                    space: record.get(Field::IndexExpr),
                    privilege: has_mode.then(|| Privilege {
                        mode: record.get_u32(Field::Mode),
                        reduction: record.get_u32(Field::Redop),
                    }),
                    field: record.get_u32(if has_mode { Field::Field } else { Field::FieldId }),
                });
            }
            RecordKind::IndexSpacePointDesc | RecordKind::IndexSpaceRectDesc => {
                let coordinates = record.coordinates(Field::Rem);
                // A rectangle lists its low corner and then its high one. A point is both corners.
                let is_rectangle = record.kind() == RecordKind::IndexSpaceRectDesc;
                let highs =
                    if is_rectangle { &coordinates[coordinates.len() / 2..] } else { &coordinates[..] };
                let bounds = coordinates.iter().zip(highs).map(|(&low, &high)| Bounds { low, high });
                let dimensions = record.get_u32(Field::Dim) as usize;
                self.spaces.entry(id).or_default().add(bounds.take(dimensions).collect());
            }
            RecordKind::IndexSpaceEmptyDesc => drop(self.spaces.entry(id).or_default()),
            RecordKind::IndexSpaceSizeDesc if record.flag(Field::IsSparse) => {
                self.sparse_sizes.insert(
                    id,
                    SparseSize {
                        points: record.get(Field::SparseSize),
                        bounding_box: record.get(Field::DenseSize),
                    },
                );
            }
            RecordKind::IndexSpaceSizeDesc => {}
            RecordKind::IndexSpaceDesc => name_once(&mut self.space_names, id, record),
            RecordKind::IndexSubSpaceDesc => {
                self.partition_of_space.insert(id, record.get(Field::ParentId));
            }
            RecordKind::IndexPartitionDesc => {
                self.space_of_partition.insert(id, record.get(Field::ParentId));
            }
            RecordKind::FieldSpaceDesc => name_once(&mut self.field_space_names, id, record),
            RecordKind::FieldDesc => {
                name_once(&mut self.field_names, (id, record.get_u32(Field::FieldId)), record)
            }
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
            RecordKind::PhysicalInstRegionDesc => {
                self.regions.push(Region { index_space: record.get(Field::IspaceId), field_space: space })
            }
            RecordKind::PhysicalInstLayoutDesc => self.fields.push(InstanceField {
                space,
                field: record.get_u32(Field::FieldId),
                alignment: record.flag(Field::HasAlign).then(|| record.get_u32(Field::AlignDesc)),
            }),
            RecordKind::PhysicalInstDimOrderDesc => {
                self.order.insert(record.get_u32(Field::Dim), record.get_u32(Field::DimKind));
            }
            _ => {
                self.spaces = Some(InstanceSpaces {
                    held: record.get(Field::UnionSpace),
                    pieces: record.get(Field::PieceSpace),
                })
            }
        }
    }
}
