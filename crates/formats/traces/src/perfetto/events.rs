//! Track events, with the interned texts and the defaults of their sequence.

use std::borrow::Cow;

use perfloom_model::*;

use super::clocks::Clocks;
use super::fields::{annotation, event, interned, packet};
use super::texts::{Texts, Use};
use super::tracks::Tracks;
use super::wire::{Field, Fields};
use crate::capture::{Binding, Capture, FlowPoint, MarkDetails, Stage, outer_key};
use crate::defects;

/// What was passed over in one event.
#[derive(Default)]
struct Skipped {
    is_too_deep: bool,
    field_count: u64,
    /// The first of the fields, by what it is in and its number.
    first_field: (&'static str, u32),
}

impl Skipped {
    #[cold]
    fn add_field(&mut self, message: &'static str, number: u32) {
        if self.field_count == 0 {
            self.first_field = (message, number);
        }
        self.field_count += 1;
    }

    fn report(self, losses: &mut Losses) {
        let (message, number) = self.first_field;
        losses.add(defects::SKIPPED_FIELD, self.field_count, || format!("first field {number} of {message}"));
        if self.is_too_deep {
            losses.beyond(limits::NESTING);
        }
    }
}

#[derive(Default)]
pub struct Sequence {
    /// The sequence's state has been cleared, and nothing was lost since.
    pub is_valid: bool,
    pub has_events: bool,
    pub clocks: Clocks,
    pub default_clock: Option<u64>,
    /// The bytes of its `TrackEventDefaults`.
    defaults: Vec<u8>,
    default_track: u64,
    pub texts: Texts,
}

impl Sequence {
    pub fn clear(&mut self) {
        self.texts.clear();
        let (clocks, texts) = (std::mem::take(&mut self.clocks), std::mem::take(&mut self.texts));
        *self = Self { is_valid: true, has_events: self.has_events, clocks, texts, ..Self::default() };
    }

    pub fn set_defaults(&mut self, defaults: Fields) {
        self.default_clock = defaults.number(packet::CLOCK);
        self.defaults = defaults.get(packet::TRACK_EVENT).map_or(&[][..], Field::bytes).to_vec();
        self.default_track = Fields::new(&self.defaults).number(event::TRACK).unwrap_or(0);
    }

    /// Each value of an annotation. Keys of dictionaries are joined by dots, and the items of an
    /// array repeat its key.
    fn for_values(
        &self,
        outer: &str,
        fields: Fields,
        depth: usize,
        skipped: &mut Skipped,
        visit: &mut impl FnMut(&str, Value),
    ) {
        let own = fields.clone().find_map(|field| match field {
            (annotation::NAME, name) => Some(name.text()),
            (annotation::NAME_ID, id) => Some(self.texts.get(interned::KEYS, id.number())),
            _ => None,
        });
        let key = match own {
            Some(own) if outer.is_empty() => own,
            Some(own) => format!("{outer}.{}", self.texts.afford(&own, Use::Copy)).into(),
            None => outer.into(),
        };
        for (number, field) in fields {
            match number {
                annotation::BOOL => {
                    visit(&key, Value::Text(if field.number() != 0 { "true" } else { "false" }))
                }
                annotation::UNSIGNED => visit(&key, Value::Unsigned(field.number())),
                annotation::INT => visit(&key, Value::Int(field.number() as i64)),
                annotation::DOUBLE => visit(&key, Value::Float(f64::from_bits(field.number()))),
                annotation::TEXT | annotation::JSON => visit(&key, Value::Text(&field.text())),
                annotation::TEXT_ID => {
                    visit(&key, Value::Text(&self.texts.get(interned::TEXTS, field.number())))
                }
                annotation::POINTER => visit(&key, Value::Text(&format!("{:#x}", field.number()))),
                annotation::ENTRY | annotation::ITEM if depth == limits::NESTING.most => {
                    skipped.is_too_deep = true
                }
                annotation::ENTRY | annotation::ITEM => {
                    self.for_values(outer_key(&key), field.fields(), depth + 1, skipped, visit)
                }
                annotation::NAME | annotation::NAME_ID => {}
                _ => skipped.add_field("an annotation", number),
            }
        }
    }

    /// `how` says what `visit` does with the keys and the texts.
    fn for_annotations(
        &self,
        event: &Fields,
        how: Use,
        skipped: &mut Skipped,
        mut visit: impl FnMut(&str, Value),
    ) {
        let mut visit = |key: &str, value: Value| {
            let value = match value {
                Value::Text(text) => Value::Text(self.texts.afford(text, how)),
                other => other,
            };
            visit(self.texts.afford(key, how), value)
        };
        for annotation in event.values_of(event::ANNOTATION) {
            self.for_values("", annotation.fields(), 1, skipped, &mut visit);
        }
    }
}

fn all_of<'a>(fields: &Fields<'a>, number: u32, is_fixed: bool) -> impl Iterator<Item = u64> + use<'a> {
    fields.values_of(number).flat_map(move |field| field.repeated(is_fixed))
}

pub fn record(
    capture: &mut Capture,
    tracks: &mut Tracks,
    sequence_id: u64,
    sequence: &Sequence,
    fields: Fields,
    time: Nanos,
) {
    let (mut kind, mut track, mut value) = (0, sequence.default_track, 0.0);
    let (mut name, mut category) = (Cow::Borrowed(""), Cow::Borrowed(""));
    let (mut name_id, mut has_flows, mut has_extras) = (None, false, false);
    let texts = &sequence.texts;
    let mut add_category = |next| match category.is_empty() {
        true => category = next,
        false => {
            if let Cow::Borrowed(first) = category {
                category = texts.afford(first, Use::Copy).into();
            }
            category.to_mut().extend([",", texts.afford(&next, Use::Copy)])
        }
    };
    let (mut scan, mut skipped) = (fields.clone(), Skipped::default());
    for (number, field) in scan.by_ref() {
        match number {
            event::TYPE => kind = field.number(),
            event::TRACK => track = field.number(),
            event::NAME => (name, name_id) = (field.text(), None),
            event::NAME_ID => {
                (name, name_id) = (texts.get(interned::NAMES, field.number()), Some(field.number()))
            }
            event::CATEGORY => add_category(field.text()),
            event::CATEGORY_IDS => {
                field.repeated(false).for_each(|id| add_category(texts.get(interned::CATEGORIES, id)))
            }
            event::VALUE => value = field.number() as i64 as f64,
            event::DOUBLE_VALUE => value = f64::from_bits(field.number()),
            event::FLOWS | event::ENDING_FLOWS | event::OLD_FLOWS | event::OLD_ENDING_FLOWS => {
                has_flows = true
            }
            event::EXTRA_VALUES | event::EXTRA_DOUBLE_VALUES => has_extras = true,
            _ if event::READ_APART.contains(&number) => {}
            _ => skipped.add_field("an event", number),
        }
    }
    if scan.is_broken {
        return capture.losses.note(defects::BAD_RECORD);
    }
    for (listed, values, is_double) in [
        (event::EXTRA_TRACKS, event::EXTRA_VALUES, false),
        (event::EXTRA_DOUBLE_TRACKS, event::EXTRA_DOUBLE_VALUES, true),
    ]
    .into_iter()
    .filter(|_| has_extras)
    {
        let lists =
            if fields.get(listed).is_some() { fields.clone() } else { Fields::new(&sequence.defaults) };
        for (track, bits) in all_of(&lists, listed, false).zip(all_of(&fields, values, is_double)) {
            tracks.point(
                capture,
                sequence_id,
                track,
                time,
                if is_double { f64::from_bits(bits) } else { bits as i64 as f64 },
            );
        }
    }

    let binding = match kind {
        event::BEGIN => {
            let lane = tracks.lane(capture, track);
            let label =
                texts.label((&name, name_id), &category, |name, category| capture.label(name, category));
            let span = capture.begin(lane, label, time);
            if capture.wants_details(span) {
                sequence.for_annotations(&fields, Use::LookUp, &mut skipped, |key, value| {
                    capture.detail(span, key, value)
                });
            }
            Binding::Span(span)
        }
        event::END => {
            let lane = tracks.lane(capture, track);
            let end = capture.end(lane, texts.afford(&name, Use::LookUp), time);
            if capture.is_full {
                sequence.for_annotations(&fields, Use::LookUp, &mut skipped, |key, value| {
                    capture.end_detail(end, key, value)
                });
            }
            Binding::Closed(end)
        }
        event::INSTANT => {
            let (lane, mut details) = (tracks.lane(capture, track), MarkDetails::default());
            sequence.for_annotations(&fields, Use::Copy, &mut skipped, |key, value| details.add(key, value));
            capture.mark(lane, texts.afford(&name, Use::LookUp), time, &details);
            Binding::Enclosing(lane)
        }
        event::COUNTER => {
            skipped.report(&mut capture.losses);
            return tracks.point(capture, sequence_id, track, time, value);
        }
        _ => {
            return capture
                .losses
                .add(defects::UNSUPPORTED, 1, || format!("first a track event of type {kind}"));
        }
    };
    skipped.report(&mut capture.losses);
    // In our own exports, the notes on spans give the same edges exactly.
    if has_flows && capture.restored.is_none() {
        for (number, is_fixed, stage) in [
            (event::FLOWS, true, Stage::Step),
            (event::OLD_FLOWS, false, Stage::Step),
            (event::ENDING_FLOWS, true, Stage::End),
            (event::OLD_ENDING_FLOWS, false, Stage::End),
        ] {
            let point = |key| FlowPoint { key, time, stage, binding, name: StrId::EMPTY, is_local: false };
            capture.flows.extend(all_of(&fields, number, is_fixed).map(point));
        }
    }
}
