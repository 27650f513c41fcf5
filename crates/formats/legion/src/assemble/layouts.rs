//! Words for index spaces, fields, instance layouts and accesses.

use crate::gather::{Bounds, InstanceShape, InstanceSpaces, Privilege, Regions, Space, SparseSize};
use crate::realm::{self, FIELD_DIMENSION};

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 100.0 }
}

pub fn index_space(regions: &Regions, id: u64) -> String {
    let space = regions.spaces.get(&id);
    if space.is_some_and(|space| space.rectangles == 0) {
        return "empty index space".to_owned();
    }
    let parent = regions.parent_space(id);
    let name = regions.space_names.get(&id).or_else(|| regions.space_names.get(&parent?));
    let name = name.cloned().unwrap_or_else(|| format!("ispace:{}", parent.unwrap_or(id)));
    let extent = match (regions.sparse_sizes.get(&id), space) {
        (Some(SparseSize { points, bounding_box }), _) => {
            format!("[sparse:({points} of {bounding_box} points)]")
        }
        (None, Some(space)) if space.rectangles > 1 => {
            format!("[sparse:({} of {} points)]", space.volume, Space::volume_of(&space.bounds))
        }
        (None, space) => space
            .iter()
            .flat_map(|space| &space.bounds)
            .map(|Bounds { low, high }| format!("[{low}:{high}]"))
            .collect(),
    };
    name + &extent
}

fn named(name: Option<&String>, id: u64) -> String {
    name.map_or_else(|| format!("<{id}>"), |name| format!("{name} <{id}>"))
}

pub fn field_space(regions: &Regions, id: u64) -> String {
    named(regions.field_space_names.get(&id), id)
}

pub fn field(regions: &Regions, space: u64, id: u32) -> String {
    named(regions.field_names.get(&(space, id)), id.into())
}

/// Fields of `instance`, as a list.
pub fn fields(regions: &Regions, instance: u64, ids: impl Iterator<Item = u32>) -> String {
    let space =
        regions.shapes.get(&instance).and_then(|shape| shape.fields.first()).map_or(0, |field| field.space);
    let mut names: Vec<String> = ids.map(|id| field(regions, space, id)).collect();
    names.dedup();
    names.join(", ")
}

pub fn launch_domain(regions: &Regions, id: u64) -> Option<String> {
    let space = regions.spaces.get(&id)?;
    Some(match space.rectangles {
        0 => "Empty".to_owned(),
        1 => "Dense".to_owned(),
        count => format!(
            "Sparse ({:.2}% with {count} rects)",
            percent(space.volume, Space::volume_of(&space.bounds))
        ),
    })
}

/// What an instance really occupies.
struct Allocation<'a> {
    held: &'a Space,
    pieces: Option<&'a Space>,
}

impl<'a> Allocation<'a> {
    fn of(regions: &'a Regions, shape: &InstanceShape) -> Option<Self> {
        let InstanceSpaces { held, pieces } = shape.spaces?;
        Some(Self { held: regions.spaces.get(&held)?, pieces: regions.spaces.get(&pieces) })
    }

    fn volume(&self) -> f64 {
        self.pieces.map_or_else(|| Space::volume_of(&self.held.bounds), |pieces| pieces.volume)
    }

    fn piece_count(&self) -> u64 {
        self.pieces.map_or(1, |pieces| pieces.rectangles)
    }
}

fn spatial_order(shape: &InstanceShape) -> impl Iterator<Item = u32> {
    shape.order.values().copied().filter(|&dimension| dimension != FIELD_DIMENSION)
}

fn is_struct_of_arrays(shape: &InstanceShape) -> bool {
    shape.order.values().next_back() == Some(&FIELD_DIMENSION)
}

/// Whether copying between the two instances reorders their dimensions.
pub fn is_transpose(regions: &Regions, from: u64, to: u64) -> bool {
    let (from, to) = (regions.shapes.get(&from), regions.shapes.get(&to));
    from.zip(to).is_some_and(|(from, to)| from.order.len() == to.order.len() && from.order != to.order)
}

/// How much of what an instance occupies is used, if the log says.
pub fn density(regions: &Regions, shape: &InstanceShape) -> Option<String> {
    match Allocation::of(regions, shape) {
        Some(allocation) if allocation.held.volume > 0.0 => {
            let efficient = percent(allocation.held.volume, allocation.volume());
            Some(match allocation.piece_count() {
                ..=1 => format!("Affine Dense ({efficient:.2}% efficient)"),
                count => format!("Compact Sparse with {count} pieces ({efficient:.2}% efficient)"),
            })
        }
        allocation if allocation.is_some() || shape.spaces.is_some_and(|spaces| spaces.held == 0) => {
            Some("Empty Instance".to_owned())
        }
        _ => None,
    }
}

/// How an instance orders its dimensions and its fields.
pub fn order(shape: &InstanceShape) -> Vec<String> {
    let mut lines = Vec::new();
    let spatial: Vec<u32> = spatial_order(shape).collect();
    let ascending = 0..spatial.len() as u32;
    let major = match spatial.len() {
        ..=1 => None,
        _ if ascending.clone().eq(spatial.iter().copied()) => Some("Column Major"),
        _ if ascending.rev().eq(spatial.iter().copied()) => Some("Row Major"),
        _ => None,
    };
    let is_usual_order = spatial.len() <= 1 || major.is_some();
    lines.extend(major.map(str::to_owned));
    let arrangement = match shape.order.values().next() {
        _ if is_struct_of_arrays(shape) => Some("Struct-of-arrays (SOA)"),
        Some(&FIELD_DIMENSION) => Some("Array-of-structs (AOS)"),
        _ => None,
    };
    if !shape.order.is_empty() && (!is_usual_order || arrangement.is_none()) {
        lines.push(shape.order.values().map(|&kind| realm::dimension(kind)).collect::<Vec<_>>().join(", "));
    }
    lines.extend(arrangement.map(str::to_owned));
    lines
}

/// How the points `accessed` lie in `instance`, such as `Partial (25.00%) Strided`.
pub fn access(regions: &Regions, instance: u64, accessed: u64, field_count: usize) -> Option<String> {
    let (shape, accessed) = (regions.shapes.get(&instance)?, regions.spaces.get(&accessed)?);
    let allocation = Allocation::of(regions, shape)?;
    let share = match allocation.volume() {
        volume if volume == accessed.volume => "Total".to_owned(),
        volume => format!("Partial ({:.2}%)", percent(accessed.volume, volume)),
    };
    let pattern = if accessed.rectangles > 1 || allocation.piece_count() > 1 {
        "Sparse"
    } else if (is_struct_of_arrays(shape) || shape.fields.len() <= field_count)
        && is_contiguous(shape, &accessed.bounds, &allocation.held.bounds)
    {
        "Dense"
    } else {
        "Strided"
    };
    Some(format!("{share} {pattern}"))
}

/// After the first dimension that is not covered whole, every slower one must be a single point.
fn is_contiguous(shape: &InstanceShape, accessed: &[Bounds], allocated: &[Bounds]) -> bool {
    let extents =
        spatial_order(shape).filter_map(|axis| accessed.get(axis as usize).zip(allocated.get(axis as usize)));
    extents.skip_while(|(part, whole)| part == whole).skip(1).all(|(part, _)| part.low == part.high)
}

pub fn privilege(Privilege { mode, reduction }: Privilege) -> String {
    match mode {
        0 => "No Access".to_owned(),
        1 => "Read".to_owned(),
        2 => "Write".to_owned(),
        6 | 7 => "Read-Write".to_owned(),
        _ if u64::from(mode) == realm::REDUCE => format!("Reduce<{reduction}>"),
        _ => format!("Privilege {mode}"),
    }
}

/// The lines of a provenance: `key: value` if it has the form `["human", {...}]`, else itself.
pub fn provenance(text: &str) -> Vec<String> {
    type Structured = (String, std::collections::BTreeMap<String, serde_json::Value>);
    match serde_json::from_str::<Structured>(text) {
        Ok((human, details)) if details.is_empty() => vec![human],
        Ok((_, details)) => details
            .iter()
            .map(|(key, value)| {
                value.as_str().map_or_else(|| format!("{key}: {value}"), |text| format!("{key}: {text}"))
            })
            .collect(),
        Err(_) => vec![text.to_owned()],
    }
}
