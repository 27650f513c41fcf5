//! A profile as prof-viewer sees it: node panels, kind panels and slots, and the tiles of each.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use perfloom_analysis::view::{Describer, Group, TrackRows, groups};
use perfloom_model::*;
use rayon::prelude::*;
use serde::{Serialize, Serializer};
use zstd::zstd_safe::CParameter;

use crate::color;
use crate::fields::{self, Wording};
use crate::pieces::{Piece, pieces};
use crate::schema::*;
use crate::slot::{self, Slot};
use crate::summary::Summary;

pub struct Presentation {
    pub(crate) profile: Profile,
    pub(crate) slots: Vec<Slot>,
    /// The position in `slots` of each slot entry. A channel between ranks has two entries.
    pub(crate) slot_entries: BTreeMap<EntryId, usize>,
    pub(crate) summaries: BTreeMap<EntryId, Summary>,
    /// The `info` that a server gives.
    pub(crate) info: Info,
    rows: Vec<TrackRows>,
    wording: Wording,
}

fn panel(short_name: String, long_name: String, summary: Option<Color>, slots: Vec<Entry>) -> Entry {
    let summary = summary.map(|color| Box::new(Entry::Summary { color }));
    Entry::Panel { short_name, long_name, summary, slots }
}

/// `None` unless the group's tracks are channels.
fn channel_kind(profile: &Profile, group: &Group) -> Option<ChannelKind> {
    Some(profile.channel_of(group.tracks[0])?.kind)
}

/// A kind panel's short name, and its long name less the node.
fn kind_names(profile: &Profile, group: &Group) -> (String, String) {
    let resource = profile.resource_of(group.tracks[0]);
    let long_name = match resource.filter(|_| group.kind == TrackKind::MEMORY) {
        Some(memory) => &profile.strings[memory.class],
        None if group.name == StrId::EMPTY => "Other",
        None => &profile.strings[group.name],
    };
    let device = resource.filter(|resource| resource.side == ProcessorSide::DEVICE);
    let short_name = match (channel_kind(profile, group), device) {
        (Some(ChannelKind::PARTITION), _) => "dp".to_owned(),
        (Some(_), _) => "chan".to_owned(),
        (None, Some(device)) => format!("{} dev", profile.strings[device.class].to_lowercase()),
        (None, None) => long_name.to_lowercase(),
    };
    (short_name, long_name.to_owned())
}

impl Presentation {
    pub fn new(profile: &Profile) -> Self {
        let (end, tracks) = (profile.duration(), 0..profile.tracks.len());
        let warning = profile
            .facts_named(perfloom_model::vocabulary::fact::SLOW_SETTINGS)
            .find_map(|(_, value)| value.as_text());
        let wording = Wording::new(profile);
        let mut presentation = Self {
            profile: profile.clone(),
            slots: slot::slots(profile),
            slot_entries: BTreeMap::new(),
            summaries: BTreeMap::new(),
            info: Info {
                entry_info: Entry::Summary { color: color::MERGED },
                interval: Interval { start: 0, stop: end + (end / 200).max(1) },
                tile_set: TileSet::default(),
                field_schema: wording.schema.clone(),
                warning_message: warning.map(|slow| format!("These settings slowed the run down: {slow}.")),
                nonempty_tiles: BTreeMap::new(),
                perfloom_store: true,
            },
            rows: tracks.into_par_iter().map(|track| TrackRows::new(profile, TrackId::new(track))).collect(),
            wording,
        };
        presentation.info.entry_info = presentation.root(profile);
        presentation
    }

    fn root(&mut self, profile: &Profile) -> Entry {
        let ranks = profile.ranks();
        let mut nodes: BTreeMap<Rank, Vec<usize>> = ranks.iter().map(|&rank| (rank, Vec::new())).collect();
        for (position, slot) in self.slots.iter().enumerate() {
            let Track { rank, peer, .. } = slot.track(profile);
            let peer = peer.get().filter(|peer| ranks.binary_search(peer).is_ok());
            let own = Some(rank.get().unwrap_or_default());
            let own = own.filter(|own| peer.is_none() || ranks.binary_search(own).is_ok());
            own.into_iter().chain(peer).for_each(|rank| nodes.entry(rank).or_default().push(position));
        }
        let mut jobs = BTreeMap::<Rank, Vec<SeriesId>>::new();
        for series in profile.series.ids() {
            let Track { kind, rank, hidden, .. } = profile.tracks.get(profile.series.track[series]);
            if kind == TrackKind::JOB && hidden == 0 {
                jobs.entry(rank.get().unwrap_or_default()).or_default().push(series);
            }
        }

        let mut panels = Vec::new();
        if nodes.len() > 1 {
            let kinds = self.kinds(profile, 0, "All Nodes", &Vec::from_iter(0..self.slots.len()), false);
            panels.push(panel("all".to_owned(), "All Nodes".to_owned(), None, kinds));
        }
        for (rank, slots) in nodes {
            let (node, name) = (panels.len() as i64, format!("Node {rank}"));
            let mut kinds = self.kinds(profile, node, &name, &slots, true);
            for series in jobs.remove(&rank).unwrap_or_default() {
                let (summary, peak) = Summary::of_counter(profile, series);
                self.summaries.insert(vec![node, kinds.len() as i64, SUMMARY], summary);
                let [counter, unit] = [profile.series.name[series], profile.series.unit[series]]
                    .map(|text| &profile.strings[text]);
                let color = Some(color::of_summary(counter, TrackKind::JOB));
                kinds.push(panel(
                    counter.to_owned(),
                    format!("{name} {counter}, up to {peak:.0} {unit}"),
                    color,
                    vec![],
                ));
            }
            panels.push(panel(format!("n{rank}"), name, None, kinds));
        }
        panel("root".to_owned(), "root".to_owned(), None, panels)
    }

    fn kinds(
        &mut self,
        profile: &Profile,
        node: i64,
        name: &str,
        slots: &[usize],
        lists: bool,
    ) -> Vec<Entry> {
        let by_track: BTreeMap<TrackId, usize> =
            slots.iter().map(|&slot| (self.slots[slot].tracks[0], slot)).collect();
        let mut kinds = groups(profile, by_track.keys().copied());
        kinds.retain(|group| group.tracks.iter().any(|track| !self.slots[by_track[track]].rows.is_empty()));
        let order = |kind| [TrackKind::MEMORY, TrackKind::CHANNEL].iter().position(|&later| later == kind);
        kinds.sort_by_key(|group| {
            (order(group.kind), channel_kind(profile, group) == Some(ChannelKind::PARTITION))
        });
        let entries = (0..).zip(kinds).map(|(kind, mut group)| {
            let (short_name, long_name) = kind_names(profile, &group);
            let members: Vec<usize> = group.tracks.iter().map(|track| by_track[track]).collect();
            let listed = (0..).zip(&members).filter(|_| lists);
            let listed =
                listed.map(|(index, &slot)| self.list(profile, vec![node, kind, index], slot, &short_name));
            let listed = listed.collect();
            group.tracks = members.iter().flat_map(|&slot| self.slots[slot].tracks.clone()).collect();
            let color = color::of_summary(&profile.strings[group.name], group.kind);
            self.summaries.insert(vec![node, kind, SUMMARY], Summary::of_group(profile, group));
            panel(short_name, format!("{name} {long_name}"), Some(color), listed)
        });
        entries.collect()
    }

    fn list(&mut self, profile: &Profile, entry: EntryId, position: usize, kind_name: &str) -> Entry {
        let slot = &self.slots[position];
        let long_name = profile.track_name(slot.tracks[0]).to_owned();
        let short_name = match profile.channel_of(slot.tracks[0]) {
            Some(channel) => profile.strings[channel.short_name].to_owned(),
            None => {
                // The initials of the panel's short name stand around the slot's number.
                let side = kind_name.split_once(' ').map_or("", |(_, side)| side);
                let [kind, side] = [kind_name, side].map(|word| word.chars().take(1).collect::<String>());
                format!("{kind}{}{side}", entry[2])
            }
        };
        for &track in &slot.tracks {
            self.wording.entries.entry(track).or_insert_with(|| entry.clone());
        }
        self.slot_entries.insert(entry, position);
        Entry::Slot { short_name, long_name, max_rows: slot.rows.len() as u64 + 1 }
    }
}

/// The fields of one segment of an item. Those in the middle are shared by all the item's segments.
#[derive(Default)]
struct Fields<'a> {
    before: Vec<ItemField<'a>>,
    shared: Rc<Vec<ItemField<'a>>>,
    after: Vec<ItemField<'a>>,
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.before.iter().chain(self.shared.iter()).chain(&self.after))
    }
}

/// Makes files and responses. Keep one for many tiles of a slot.
pub struct Encoder<'a> {
    presentation: &'a Presentation,
    describer: Describer<'a>,
    compressor: zstd::bulk::Compressor<'static>,
    zstd_level: i32,
    plain: Vec<u8>,
}

impl<'a> Encoder<'a> {
    pub fn new(presentation: &'a Presentation, zstd_level: i32) -> io::Result<Self> {
        let (describer, compressor) =
            (Describer::new(&presentation.profile), zstd::bulk::Compressor::new(zstd_level)?);
        Ok(Self { presentation, describer, compressor, zstd_level, plain: Vec::new() })
    }

    pub(crate) fn encode(&mut self, value: &impl Serialize) -> io::Result<Vec<u8>> {
        self.plain.clear();
        ciborium::into_writer(value, &mut self.plain).map_err(io::Error::other)?;
        // Items repeat their neighbours. zstd's own tables for large inputs only add cache misses.
        let is_large = self.plain.len() > 1 << 18 && (5..=12).contains(&self.zstd_level);
        self.compressor.set_parameter(CParameter::HashLog(if is_large { 17 } else { 0 }))?;
        // Zstandard's long searches gain 1% in size, for half as much time again.
        let search_log = if (9..=12).contains(&self.zstd_level) { self.zstd_level as u32 / 3 } else { 0 };
        self.compressor.set_parameter(CParameter::SearchLog(search_log))?;
        self.compressor.compress(&self.plain)
    }

    pub fn live_info(&mut self) -> io::Result<Vec<u8>> {
        self.encode(&self.presentation.info)
    }

    /// `None` if there is no such entry. `tile_id` must not be empty, and must lie within [`TIME_LIMIT`].
    pub fn tile(
        &mut self,
        kind: TileKind,
        entry_id: EntryId,
        tile_id: Interval,
        is_full: bool,
    ) -> Option<io::Result<Vec<u8>>> {
        let Presentation { profile, slots, slot_entries, summaries, rows, .. } = self.presentation;
        if kind == TileKind::Summary {
            let utilization = summaries.get(&entry_id)?.points(profile, rows, tile_id, is_full);
            return Some(self.encode(&Tile { entry_id, tile_id, data: Utilization { utilization } }));
        }
        let rows = pieces(profile, &slots[*slot_entries.get(&entry_id)?], tile_id, is_full);
        Some(if kind == TileKind::Slot {
            let items =
                rows.iter().map(|row| row.iter().map(|piece| item(profile, piece, tile_id)).collect());
            self.encode(&Tile { entry_id, tile_id, data: Items { items: items.collect() } })
        } else {
            let items = rows.iter().map(|row| self.describe(row)).collect();
            self.encode(&Tile { entry_id, tile_id, data: Items { items } })
        })
    }

    fn describe(&self, row: &[Piece]) -> Vec<ItemMeta<Cow<'a, str>, Fields<'a>>> {
        let Presentation { profile, wording, .. } = self.presentation;
        let mut items = Vec::with_capacity(row.len());
        for of_span in row.chunk_by(|a, b| a.span == b.span) {
            let Piece { span, segment, items: count, .. } = of_span[0];
            let item_uid = fields::uid(span);
            if count > 1 {
                let original_interval = Interval { start: segment.start, stop: segment.end };
                let fields = Fields {
                    before: vec![wording.field("Number of Items", Field::U64(count))],
                    ..Fields::default()
                };
                items.push(ItemMeta { item_uid, original_interval, title: "Merged Tasks".into(), fields });
                continue;
            }
            let (title, original_interval) = (fields::title(profile, span), fields::lifetime(profile, span));
            let shared = Rc::new(wording.convert(profile, self.describer.span(span)));
            items.extend(of_span.iter().map(|piece| {
                let [before, after] = wording.of_segment(profile, &self.describer, piece);
                let fields = Fields { before, shared: Rc::clone(&shared), after };
                ItemMeta { item_uid, original_interval, title: title.clone(), fields }
            }));
        }
        items
    }
}

fn item(profile: &Profile, &Piece { span, segment, items, .. }: &Piece, tile: Interval) -> Item {
    let color = match items {
        1 => color::faded(color::of_span(profile, span), segment.state.opacity()),
        _ => color::MERGED,
    };
    let interval = Interval { start: segment.start.max(tile.start), stop: segment.end.min(tile.stop) };
    Item { item_uid: fields::uid(span), interval, color }
}
