//! Recovers typed rows from the captions that readers wrote for people, where nothing else was kept.
//!
//! The wordings here are those of the first release, and stay so whatever readers write today.

use foldhash::HashMap;

use crate::amend::add_rows;
use crate::codes::{ChannelKind, LayoutPartKind, ProcessorSide, Role, TrackKind};
use crate::ids::{Id, Maybe, SpanId, TooManyRows, TrackId};
use crate::limits;
use crate::profile::Profile;
use crate::strings::NewStrings;
use crate::tables::{Channel, LayoutPart, MovedField, Placement, Resource, Track};
use crate::vocabulary::thread;

/// The attributes with which Legion's tasks and instances, and Mantid's algorithms, were numbered.
const ID_KEYS: [&str; 3] = ["Task ID", "Instance ID", "Call"];

pub(super) fn id_keys(profile: &mut Profile) -> Result<(), TooManyRows> {
    let mut id_keys = profile.labels.id_key.to_vec();
    let mut last_span = None;
    for (&span, &key) in profile.attributes.span.iter().zip(profile.attributes.key.iter()) {
        let is_first_of_span = last_span.replace(span) != Some(span);
        if is_first_of_span && ID_KEYS.contains(&&profile.strings[key]) {
            id_keys[profile.spans.label[span].index()] = key;
        }
    }
    profile.labels.id_key = id_keys.into();
    Ok(())
}

/// A track's group reads `System Memory`, `CPU`, `GPU Device`, `GPU Host` or `GPU 3`.
pub(super) fn resources(profile: &mut Profile) -> Result<(), TooManyRows> {
    let mut texts = NewStrings::after(&profile.strings);
    let mut rows = Vec::new();
    for track in profile.tracks.ids().filter(|&track| profile.resource_of(track).is_none()) {
        let Track { kind, group, .. } = profile.tracks.get(track);
        let group = &profile.strings[group];
        let mut resource = Resource { track, ..Resource::default() };
        let class = match (kind, group.rsplit_once(' ')) {
            (TrackKind::MEMORY, Some((class, "Memory"))) => class,
            (TrackKind::GPU_STREAM, Some((class, "Device"))) => {
                resource.side = ProcessorSide::DEVICE;
                class
            }
            (TrackKind::PROCESSOR | TrackKind::POOL, Some((class, "Host"))) => {
                resource.side = ProcessorSide::HOST;
                class
            }
            (TrackKind::GPU_STREAM, Some((class, number))) if number.parse::<u32>().is_ok() => {
                resource.device = number.parse().ok().into();
                class
            }
            (TrackKind::MEMORY | TrackKind::GPU_STREAM | TrackKind::PROCESSOR | TrackKind::POOL, _) => group,
            _ => "",
        };
        if !class.is_empty() {
            rows.push(Resource { class: texts.add(class), ..resource });
        }
    }
    texts.append_to(&mut profile.strings)?;
    add_rows(&mut profile.resources, rows)
}

/// `Node 0 System 1 to Node 1 System 0` becomes `n0s1-n1s0`, and `Fill Node 0 System 1` becomes `f n0s1`.
fn short_channel_name(name: &str) -> String {
    let words = name.split(' ').map(|word| match word {
        "to" => "-".to_owned(),
        "from" => String::new(),
        "Fill" | "Gather" | "Scatter" | "Gather-Scatter" => word[..1].to_lowercase() + " ",
        _ if word.parse::<u64>().is_ok() => word.to_owned(),
        _ => word.chars().take(1).flat_map(char::to_lowercase).collect(),
    });
    words.collect::<String>().replace(" -", " ")
}

/// A channel's name is made of those of its memories.
pub(super) fn channels(profile: &mut Profile) -> Result<(), TooManyRows> {
    let tracks = &profile.tracks;
    let of_kind = |kind| tracks.ids().filter(move |&track| tracks.kind[track] == kind);
    let memories: HashMap<&str, TrackId> =
        of_kind(TrackKind::MEMORY).map(|track| (profile.track_name(track), track)).collect();
    let memory = |name: &str| Maybe::from(memories.get(name).copied());
    let mut texts = NewStrings::after(&profile.strings);
    let mut rows = Vec::new();
    for track in of_kind(TrackKind::CHANNEL).filter(|&track| profile.channel_of(track).is_none()) {
        let name = profile.track_name(track);
        let mut channel =
            Channel { track, short_name: texts.add(&short_channel_name(name)), ..Channel::default() };
        if name.starts_with("Dependent Partitioning") {
            channel.kind = ChannelKind::PARTITION;
        } else if let Some(destination) = name.strip_prefix("Fill ") {
            channel.kind = ChannelKind::FILL;
            channel.destination = memory(destination);
        } else if let Some(destination) = name.strip_prefix("Gather to ") {
            channel.kind = ChannelKind::GATHER;
            channel.destination = memory(destination);
        } else if let Some(source) = name.strip_prefix("Scatter from ") {
            channel.kind = ChannelKind::SCATTER;
            channel.source = memory(source);
        } else {
            let indirect = name.strip_prefix("Gather-Scatter ");
            let (source, destination) = indirect.unwrap_or(name).split_once(" to ").unwrap_or_default();
            channel.kind = if indirect.is_some() { ChannelKind::GATHER_SCATTER } else { ChannelKind::COPY };
            channel.source = memory(source);
            channel.destination = memory(destination);
        }
        rows.push(channel);
    }
    texts.append_to(&mut profile.strings)?;
    add_rows(&mut profile.channels, rows)
}

fn hexadecimal(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()
}

/// A thread's identity reads `NODE=0x7f0100 RANK=2 THREAD=0`, in which hexadecimal numbers are physical.
pub(super) fn placements(profile: &mut Profile) -> Result<(), TooManyRows> {
    let mut texts = NewStrings::after(&profile.strings);
    let mut rows = Vec::new();
    for track in profile.tracks.ids().filter(|&track| profile.placement_of(track).next().is_none()) {
        let Some(caption) = profile.fact(track, thread::IDENTITY).and_then(|fact| fact.as_text()) else {
            continue;
        };
        let levels = caption.split(' ').take(limits::IDENTITY.most).map(|word| {
            let (level, number) = word.rsplit_once('=')?;
            let physical = hexadecimal(number);
            let value = physical.or_else(|| number.parse().ok())?;
            Some(Placement { track, level: texts.add(level), value, is_physical: physical.is_some().into() })
        });
        rows.extend(levels.collect::<Option<Vec<_>>>().unwrap_or_default());
    }
    texts.append_to(&mut profile.strings)?;
    add_rows(&mut profile.placements, rows)
}

fn spans_with_role(profile: &Profile, role: Role) -> impl Iterator<Item = SpanId> {
    let has_any = !profile.attributes.is_empty() && profile.labels.role.contains(&role);
    profile.spans.ids().take_while(move |_| has_any).filter(move |&span| profile.span_role(span) == role)
}

/// A caption of the form `name <id> remark`.
struct Numbered<'a> {
    name: &'a str,
    id: u64,
    remark: &'a str,
}

impl<'a> Numbered<'a> {
    fn parse(caption: &'a str) -> Self {
        let (name, rest) = caption.rsplit_once('<').unwrap_or((caption, ""));
        let (id, remark) = rest.split_once('>').unwrap_or((rest, ""));
        Self { name: name.trim_end(), id: id.parse().unwrap_or(0), remark }
    }
}

/// One side of the requirements of a transfer that use the same instances.
#[derive(Default)]
struct Side {
    instance: Option<u64>,
    fields: Vec<u32>,
}

impl Side {
    /// The caption leaves out fields that repeat the last one.
    fn field(&self, position: usize) -> u32 {
        self.fields.get(position).or(self.fields.last()).copied().unwrap_or(0)
    }
}

/// The lines from one `Requirement 0` or `Requirements 0-3` to the next.
#[derive(Default)]
struct Requirements {
    count: usize,
    source: Side,
    destination: Side,
    /// Whether the side that was named last is the destination. A line of fields belongs to that side.
    is_at_destination: bool,
    is_indirect: bool,
    hops: u32,
}

impl Requirements {
    fn starting_with(line: &str) -> Option<Self> {
        let numbers = line.strip_prefix("Requirement")?.trim_start_matches(['s', ' ']);
        let after_first = numbers
            .split_once('-')
            .and_then(|(first, last)| last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?));
        Some(Self { count: 1 + usize::from(after_first.unwrap_or(0)), ..Self::default() })
    }

    fn last_side(&mut self) -> &mut Side {
        if self.is_at_destination { &mut self.destination } else { &mut self.source }
    }

    fn add_line(&mut self, line: &str) {
        let Some((heading, rest)) = line.split_once(": ") else { return };
        match heading {
            "Number of Hops" => self.hops = rest.parse().unwrap_or(0),
            "Fields" => {
                let ids = rest.split(">, ").map(|field| Numbered::parse(field).id as u32);
                self.last_side().fields.extend(ids);
            }
            "Source" | "Destination" | "Source Indirection" | "Destination Indirection" => {
                self.is_at_destination = heading.starts_with("Destination");
                self.is_indirect = heading.ends_with("Indirection");
                self.last_side().instance = Some(rest.split(' ').find_map(hexadecimal).unwrap_or(0));
            }
            _ => {}
        }
    }

    fn row(&self, span: SpanId, position: usize) -> MovedField {
        MovedField {
            span,
            source_instance: self.source.instance.into(),
            source_field: self.source.field(position),
            destination_instance: self.destination.instance.into(),
            destination_field: self.destination.field(position),
            hops: self.hops,
            is_indirect: self.is_indirect.into(),
        }
    }
}

/// One short caption can claim 65,536 requirements. Only this many beyond the fields that it lists are
/// believed, so that the rows stay in proportion to the input.
const UNLISTED_REQUIREMENTS: usize = 16;

pub(super) fn moved_fields(profile: &mut Profile) -> Result<(), TooManyRows> {
    let mut rows = Vec::new();
    for span in spans_with_role(profile, Role::TRANSFER) {
        let mut groups: Vec<Requirements> = Vec::new();
        let lines = profile.attributes_of(span).filter(|&(key, _)| key == "Instances");
        for line in lines.filter_map(|(_, value)| value.as_text()) {
            if let Some(group) = Requirements::starting_with(line) {
                groups.push(group);
            } else if let Some(group) = groups.last_mut() {
                group.add_line(line);
            }
        }
        for group in groups {
            let listed = group.source.fields.len() + group.destination.fields.len();
            let count = group.count.min(listed + UNLISTED_REQUIREMENTS);
            rows.extend((0..count).map(|position| group.row(span, position)));
        }
    }
    add_rows(&mut profile.moved_fields, rows)
}

pub(super) fn layout_parts(profile: &mut Profile) -> Result<(), TooManyRows> {
    let mut texts = NewStrings::after(&profile.strings);
    let mut rows = Vec::new();
    for span in spans_with_role(profile, Role::ALLOCATION) {
        for (key, value) in profile.attributes_of(span) {
            let caption = value.as_text().unwrap_or_default();
            let part = LayoutPart { span, ..LayoutPart::default() };
            match key {
                "Field Space" | "Fields" => {
                    let Numbered { name, id, remark } = Numbered::parse(caption);
                    let kind =
                        if key == "Fields" { LayoutPartKind::FIELD } else { LayoutPartKind::FIELD_SPACE };
                    let bytes = remark.trim().strip_prefix("(align=").and_then(|rest| rest.strip_suffix(')'));
                    let alignment = bytes.and_then(|bytes| bytes.parse().ok()).into();
                    rows.push(LayoutPart { kind, name: texts.add(name), id, alignment, ..part });
                }
                // The other lines of a layout say how much of it is used.
                "Layout" if !caption.ends_with("efficient)") && caption != "Empty Instance" => {
                    rows.push(LayoutPart { kind: LayoutPartKind::ORDER, name: texts.add(caption), ..part });
                }
                _ => {}
            }
        }
    }
    texts.append_to(&mut profile.strings)?;
    add_rows(&mut profile.layout_parts, rows)
}
