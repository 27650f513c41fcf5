//! The table `items`: a row for each state segment, with a column for each of Legion Prof's fields.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use arrow_array::builder::{LargeStringBuilder, ListBuilder, UInt64Builder};
use arrow_array::{ArrayRef, ListArray, RecordBatch};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use perfloom_analysis::view::{Describer, Field, Tone, Worded};
use perfloom_model::{Profile, SpanId};

use super::columns::{Intervals, Links, Target};
use super::tables::{Database, ENTRY_KEY, Portion, batch};
use crate::fields;
use crate::schema::Interval;
use crate::slot::Segment;

#[derive(Clone, Copy)]
enum ColumnKind {
    Interval,
    Link,
    Links,
    /// The first value.
    Text,
    /// All values, with this between them.
    Joined(&'static str),
    Texts,
}

/// The name of each column, and the field that fills it.
const COLUMNS: [(&str, &str, ColumnKind); 30] = [
    ("lifetime", "Lifetime", ColumnKind::Interval),
    ("running", "Running", ColumnKind::Interval),
    ("waiting", "Waiting", ColumnKind::Interval),
    ("ready", "Ready", ColumnKind::Interval),
    ("deferred", "Deferred", ColumnKind::Interval),
    ("delayed", "Delayed", ColumnKind::Interval),
    ("triggering_latency", "Triggering Latency", ColumnKind::Interval),
    ("scheduling_overhead", "Scheduling Overhead", ColumnKind::Interval),
    ("message_latency", "Message Latency", ColumnKind::Interval),
    ("operation", "Operation", ColumnKind::Link),
    ("creator", "Creator", ColumnKind::Link),
    ("critical_path", "Critical Path", ColumnKind::Link),
    ("caller", "Caller", ColumnKind::Link),
    ("callee", "Callee", ColumnKind::Link),
    ("previous_executing", "Previous Executing", ColumnKind::Link),
    ("previous_instance", "Previous Instance", ColumnKind::Link),
    ("instances", "Instances", ColumnKind::Links),
    ("size", "Size", ColumnKind::Text),
    ("effective_bandwidth", "Effective Bandwidth", ColumnKind::Text),
    ("fields", "Fields", ColumnKind::Joined(", ")),
    ("field_space", "Field Space", ColumnKind::Text),
    ("index_space", "Index Space", ColumnKind::Text),
    ("layout", "Layout", ColumnKind::Joined(", ")),
    ("mapper", "Mapper", ColumnKind::Text),
    ("mapper_processor", "Mapper Processor", ColumnKind::Text),
    ("backtrace", "Backtrace", ColumnKind::Text),
    ("launch_domain", "Launch Domain", ColumnKind::Text),
    ("reduction_operator", "Reduction Operator", ColumnKind::Text),
    ("provenance", "Provenance", ColumnKind::Joined("\n")),
    ("provenance_lines", "Provenance", ColumnKind::Texts),
];

/// The columns that some of `fields` fill, a bit for each. Most cells of a row are empty.
fn filled_columns(fields: &[Field]) -> u32 {
    static BY_KEY: LazyLock<foldhash::HashMap<&str, u32>> = LazyLock::new(|| {
        let mut by_key = foldhash::HashMap::default();
        COLUMNS
            .iter()
            .enumerate()
            .for_each(|(position, &(_, key, _))| *by_key.entry(key).or_default() |= 1 << position);
        by_key
    });
    fields.iter().filter_map(|field| BY_KEY.get(field.key)).fold(0, |all, columns| all | columns)
}

enum Column {
    Interval(Box<Intervals>),
    Link(Box<Links>),
    /// The links of all rows, with the length of each row's list.
    Links(Box<Links>, Vec<usize>),
    Text(LargeStringBuilder, Option<&'static str>),
    Texts(ListBuilder<LargeStringBuilder>),
}

fn text<'a>(field: &'a Field) -> Cow<'a, str> {
    match &field.value {
        Worded::Text(text) | Worded::Link(text, _) => Cow::Borrowed(text),
        Worded::Int(number) => number.to_string().into(),
        Worded::Unsigned(number) => number.to_string().into(),
        Worded::Bytes(bytes) => fields::size(*bytes).into(),
        Worded::Interval(start, stop) => format!("{start}..{stop}").into(),
    }
}

impl Column {
    fn new(kind: ColumnKind) -> Self {
        match kind {
            ColumnKind::Interval => Self::Interval(Box::default()),
            ColumnKind::Link => Self::Link(Links::new().into()),
            ColumnKind::Links => Self::Links(Links::new().into(), Vec::new()),
            ColumnKind::Text => Self::Text(LargeStringBuilder::new(), None),
            ColumnKind::Joined(separator) => Self::Text(LargeStringBuilder::new(), Some(separator)),
            ColumnKind::Texts => Self::Texts(ListBuilder::default()),
        }
    }

    /// `values` are all that one row has of this column's field.
    fn push(&mut self, database: &Database, values: &[&Field]) {
        let first = values.first().copied();
        match self {
            // An attribute of another format may have such a name, and any type.
            Self::Interval(column) => column.push(values.iter().find_map(|field| match field.value {
                Worded::Interval(start, stop) => Some(Interval { start, stop }),
                _ => None,
            })),
            Self::Link(column) => {
                column.push(first.map(text).as_deref(), first.and_then(|field| database.target(field)))
            }
            Self::Links(column, lengths) => {
                values.iter().for_each(|field| column.push(Some(&text(field)), database.target(field)));
                lengths.push(values.len());
            }
            Self::Text(column, Some(separator)) if values.len() > 1 => column
                .append_value(values.iter().map(|field| text(field)).collect::<Vec<_>>().join(separator)),
            Self::Text(column, _) => column.append_option(first.map(text)),
            Self::Texts(column) => {
                for field in values {
                    text(field).split('\n').for_each(|line| column.values().append_value(line));
                }
                column.append(first.is_some());
            }
        }
    }

    fn finish(self) -> ArrayRef {
        match self {
            Self::Interval(mut column) => column.finish(),
            Self::Link(mut column) => column.finish(),
            Self::Links(mut column, lengths) => {
                let (links, present) =
                    (column.finish(), NullBuffer::from_iter(lengths.iter().map(|&n| n > 0)));
                let member = arrow_schema::Field::new_list_field(links.data_type().clone(), true);
                Arc::new(ListArray::new(
                    member.into(),
                    OffsetBuffer::from_lengths(lengths),
                    links,
                    Some(present),
                ))
            }
            Self::Text(mut column, _) => Arc::new(column.finish()),
            Self::Texts(mut column) => Arc::new(column.finish()),
        }
    }
}

fn field<'a>(key: &'a str, value: Worded<'a>) -> Field<'a> {
    Field { key, value, tone: Tone::Plain }
}

fn item_fields<'a>(profile: &Profile, describer: &Describer<'a>, span: SpanId) -> Vec<Field<'a>> {
    let Interval { start, stop } = fields::lifetime(profile, span);
    let mut all = describer.span(span);
    all.push(field("Lifetime", Worded::Interval(start, stop)));
    // Queries take this text apart, so it has the units and the digits of `size`.
    let bandwidth = all.iter_mut().find(|field| field.key == "Effective Bandwidth");
    if let Some((bandwidth, bytes)) = bandwidth.and_then(|field| Some((field, profile.size_of(span)?))) {
        let seconds = (profile.spans.end[span] - profile.spans.start[span]) as f64 / 1e9;
        bandwidth.value = Worded::Text((fields::size((bytes as f64 / seconds) as u64) + "/s").into());
    }
    all
}

fn segment_fields<'a>(profile: &'a Profile, describer: &Describer<'a>, segment: Segment) -> Vec<Field<'a>> {
    let (key, mut all) = fields::of_state(profile, describer, segment.state);
    all.push(field(key, Worded::Interval(segment.start, segment.end)));
    all
}

impl Database {
    fn target(&self, field: &Field) -> Option<Target<'_>> {
        let (profile, &Worded::Link(_, span)) = (&self.presentation.profile, &field.value) else {
            return None;
        };
        let slug = &self.slugs[*self.homes.get(&profile.spans.track[span])?];
        Some(Target { uid: fields::uid(span), lifetime: fields::lifetime(profile, span), slug })
    }

    /// The rows of `portions`. There is at least one batch, so that the columns are known.
    pub fn items<'a>(&'a self, portions: &'a [Portion]) -> impl Iterator<Item = RecordBatch> + 'a {
        let describer = Describer::new(&self.presentation.profile);
        let portions = portions.iter().map(Some).chain(portions.is_empty().then_some(None));
        portions.map(move |portion| {
            let mut rows = Rows::new();
            if let Some(portion) = portion {
                portion.spans.iter().for_each(|&span| rows.add(self, &describer, portion, span));
            }
            rows.finish()
        })
    }
}

struct Rows {
    slugs: LargeStringBuilder,
    uids: UInt64Builder,
    titles: LargeStringBuilder,
    columns: Vec<Column>,
}

impl Rows {
    fn new() -> Self {
        let (slugs, uids, titles) = Default::default();
        Self { slugs, uids, titles, columns: COLUMNS.iter().map(|&(.., kind)| Column::new(kind)).collect() }
    }

    fn add<'a>(
        &mut self,
        database: &'a Database,
        describer: &Describer<'a>,
        portion: &Portion,
        span: SpanId,
    ) {
        let (profile, slot) = (&database.presentation.profile, &database.presentation.slots[portion.slot]);
        let (title, of_item) = (fields::title(profile, span), item_fields(profile, describer, span));
        let has_states = slot.track(profile).kind.executes();
        let (columns_of_item, mut values) = (filled_columns(&of_item), Vec::new());
        for segment in slot.listed_segments(profile, span) {
            self.slugs.append_value(&database.slugs[portion.entry]);
            self.uids.append_value(fields::uid(span));
            self.titles.append_value(&title);
            let of_segment =
                if has_states { segment_fields(profile, describer, segment) } else { Vec::new() };
            let columns_of_segment = filled_columns(&of_segment);
            for (position, (column, &(_, key, _))) in self.columns.iter_mut().zip(&COLUMNS).enumerate() {
                let has_key = |field: &&Field| field.key == key;
                // Where both have a field, such as a cause, the item's own is kept.
                if columns_of_item >> position & 1 != 0 {
                    values.clear();
                    values.extend(of_item.iter().filter(has_key));
                    column.push(database, &values);
                } else if columns_of_segment >> position & 1 != 0 {
                    column.push(database, &Vec::from_iter(of_segment.iter().filter(has_key)));
                } else {
                    column.push(database, &[]);
                }
            }
        }
    }

    fn finish(mut self) -> RecordBatch {
        let required: [(&str, ArrayRef, bool); 3] = [
            (ENTRY_KEY, Arc::new(self.slugs.finish()), false),
            ("item_uid", Arc::new(self.uids.finish()), false),
            ("title", Arc::new(self.titles.finish()), false),
        ];
        let optional =
            self.columns.into_iter().zip(COLUMNS).map(|(column, (name, ..))| (name, column.finish(), true));
        batch(required.into_iter().chain(optional))
    }
}
