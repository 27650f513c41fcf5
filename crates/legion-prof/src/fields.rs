//! Titles and fields of items, as prof-viewer takes them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashMap;
use perfloom_analysis::view::{self, Describer, Pause, Placer, Tone, Worded};
use perfloom_model::*;

use crate::pieces::Piece;
use crate::schema::{EntryId, Field, FieldSchema, Interval, ItemField, ItemLink};
use crate::slot::State;

/// The fields that do not come from attributes, with whether the viewer may search them.
const DERIVED: [(&str, bool); 20] = [
    ("Lifetime", false),
    ("Running", false),
    ("Waiting", false),
    ("Ready", false),
    ("Number of Items", false),
    ("Contains Hidden Waits", false),
    ("Provenance", true),
    ("Backtrace", false),
    ("Size", true),
    ("Effective Bandwidth", false),
    ("Caller", false),
    ("Callee", false),
    ("Creator", false),
    ("Critical Path", true),
    ("Triggering Latency", false),
    ("Message Latency", false),
    ("Deferred", false),
    ("Delayed", false),
    ("Previous Executing", true),
    ("Scheduling Overhead", false),
];

/// The id of the operation that an attribute of `span` names.
pub fn operation(profile: &Profile, span: SpanId, key: &str) -> Option<u64> {
    let attributes = &profile.attributes;
    let first = attributes.span.partition_point(|&owner| owner < span);
    let mut rows = (first..attributes.len()).take_while(|&row| attributes.span[row] == span);
    rows.find(|&row| &profile.strings[attributes.key[row]] == key).map(|row| attributes.number[row])
}

/// A span's title, as Legion Prof words it.
pub fn title(profile: &Profile, span: SpanId) -> Cow<'_, str> {
    let own = view::title(profile, span);
    let op = || operation(profile, span, "Operation").unwrap_or(0);
    match profile.span_role(span) {
        Role::MAPPER_CALL => format!("Mapper Call {own} for {}", op()).into(),
        Role::PROFILER => format!("{own} <{}>", op()).into(),
        Role::KERNEL if operation(profile, span, "Task ID").is_some() => {
            format!("GPU Kernel(s) for {own}").into()
        }
        _ => own,
    }
}

pub fn size(bytes: u64) -> String {
    let unit = [("GiB", 30), ("MiB", 20), ("KiB", 10)].into_iter().find(|&(_, power)| bytes >> power > 0);
    match unit {
        Some((unit, power)) => format!("{:.3} {unit}", bytes as f64 / (1u64 << power) as f64),
        None => format!("{bytes} B"),
    }
}

/// Ids count from 1.
pub fn uid(span: SpanId) -> u64 {
    u64::from(span.0) + 1
}

pub fn lifetime(profile: &Profile, span: SpanId) -> Interval {
    let (start, stop) = Placer::span(profile, span);
    Interval { start, stop }
}

/// The key of a segment's interval, and the fields that say why the item was in that state.
pub fn of_state<'a>(
    profile: &'a Profile,
    describer: &Describer<'a>,
    state: State,
) -> (&'static str, Vec<view::Field<'a>>) {
    match state {
        State::Running => ("Running", Vec::new()),
        State::Waiting(Pause::Child(child)) => {
            let value = Worded::Link(title(profile, child), child);
            ("Waiting", vec![view::Field { key: "Callee", value, tone: Tone::Plain }])
        }
        State::Waiting(Pause::Wait(wait)) => ("Waiting", describer.blocked(wait)),
        State::Ready(Pause::Wait(wait)) => ("Ready", describer.queued(wait)),
        State::Ready(Pause::Child(_)) => ("Ready", Vec::new()),
    }
}

pub struct Wording {
    pub schema: FieldSchema,
    ids: HashMap<String, u64>,
    /// Where links to a track's spans lead.
    pub entries: HashMap<TrackId, EntryId>,
}

impl Wording {
    pub fn new(profile: &Profile) -> Self {
        let keys: BTreeSet<StrId> = profile.attributes.key.iter().copied().collect();
        let (mut schema, mut ids) = (FieldSchema::default(), HashMap::default());
        for (key, is_searchable) in
            DERIVED.into_iter().chain(keys.iter().map(|&key| (&profile.strings[key], true)))
        {
            // The viewer keeps this name for itself.
            let name = if key == "Title" { "Title (attribute)" } else { key };
            let id = *schema.field_ids.entry(name.to_owned()).or_insert(schema.field_names.len() as u64);
            if schema.field_names.insert(id, name.to_owned()).is_none() && is_searchable {
                schema.searchable.push(id);
            }
            ids.insert(key.to_owned(), id);
        }
        Self { schema, ids, entries: HashMap::default() }
    }

    pub fn field<'a>(&self, key: &str, value: Field<'a>) -> ItemField<'a> {
        ItemField(self.ids[key], value, None)
    }

    fn link<'a>(&'a self, profile: &Profile, title: Cow<'a, str>, span: SpanId) -> Field<'a> {
        let Some(entry) = self.entries.get(&profile.spans.track[span]) else { return Field::String(title) };
        let interval = lifetime(profile, span);
        Field::ItemLink(ItemLink { item_uid: uid(span), title, interval, entry_id: entry.into() })
    }

    /// Neighbours with one key become a list.
    pub fn convert<'a>(&'a self, profile: &Profile, worded: Vec<view::Field<'a>>) -> Vec<ItemField<'a>> {
        let mut fields: Vec<ItemField> = Vec::with_capacity(worded.len());
        for view::Field { key, value, tone } in worded {
            let value = match value {
                Worded::Text(text) => Field::String(text),
                Worded::Int(number) => Field::I64(number),
                Worded::Unsigned(number) => Field::U64(number),
                Worded::Bytes(bytes) => Field::String(size(bytes).into()),
                Worded::Interval(start, stop) => Field::Interval(Interval { start, stop }),
                Worded::Link(title, span) => self.link(profile, title, span),
            };
            let highlight = match tone {
                Tone::Plain => None,
                Tone::Slow => Some([0xff, 0xd7, 0, 0xff]),
                Tone::VerySlow => Some([0xff, 0, 0, 0xff]),
                Tone::Doubtful => Some([0, 0, 0xff, 0xff]),
            };
            let id = self.ids[key];
            match fields.last_mut().filter(|last| last.0 == id).map(|last| &mut last.1) {
                Some(Field::Vec(list)) => list.push(value),
                Some(first) => *first = Field::Vec(vec![std::mem::replace(first, Field::Empty), value]),
                None => fields.push(ItemField(id, value, highlight)),
            }
        }
        fields
    }

    /// The fields that come before, and those that come after, the ones of the whole item.
    pub fn of_segment<'a>(
        &'a self,
        profile: &'a Profile,
        describer: &Describer<'a>,
        piece: &Piece,
    ) -> [Vec<ItemField<'a>>; 2] {
        let Piece { span, segment, hidden_waits, .. } = *piece;
        let (key, worded) = of_state(profile, describer, segment.state);
        let mut after = self.convert(profile, worded);
        if hidden_waits > 0 {
            after.push(self.field("Contains Hidden Waits", Field::Empty));
            after.push(self.field("Number of Items", Field::U64(hidden_waits)));
        }
        let mut before = vec![self.field("Lifetime", Field::Interval(lifetime(profile, span)))];
        if profile.tracks.kind[profile.spans.track[span]].executes() {
            before
                .push(self.field(key, Field::Interval(Interval { start: segment.start, stop: segment.end })));
        }
        [before, after]
    }
}
