//! All that is known about older data: what every store has, and how to work out what came later.
//!
//! A table or a column that a store lacks is empty, or has its default. Where the rest of the store says
//! more than that, a step here works it out, so that an old store means what its files would mean today.

mod captions;
mod version_1;

use crate::attribute::Value;
use crate::codes::{ClockMethod, EdgeKind};
use crate::ids::{Id, Maybe, SpanId, TooManyRows};
use crate::meaning;
use crate::meaning::metrics::MetricName;
use crate::profile::Profile;
use crate::strings::NewStrings;
use crate::tables::{Edge, Message, Metric};
use crate::time::TIME_LIMIT;

pub(crate) use version_1::{is_required_column, is_required_table};

/// A column of a table. If a store lacks a table, it lacks all of its columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ColumnName {
    pub table: &'static str,
    pub column: &'static str,
}

struct Step {
    /// The step is taken if the store lacks this column. It fills those that came with it too.
    lacking: ColumnName,
    fill: fn(&mut Profile) -> Result<(), TooManyRows>,
}

const fn step(
    table: &'static str,
    column: &'static str,
    fill: fn(&mut Profile) -> Result<(), TooManyRows>,
) -> Step {
    Step { lacking: ColumnName { table, column }, fill }
}

const STEPS: [Step; 10] = [
    step("clocks", "origin", clock_origins),
    step("metrics", "kind", metric_kinds),
    step("labels", "activity", activities_and_collectives),
    step("labels", "id_key", captions::id_keys),
    step("messages", "source", message_sources),
    step("resources", "class", captions::resources),
    step("channels", "kind", captions::channels),
    step("placements", "level", captions::placements),
    step("moved_fields", "hops", captions::moved_fields),
    step("layout_parts", "kind", captions::layout_parts),
];

/// Completes a profile from a store that lacks `missing`. Its ids and sort orders must have been checked.
pub(crate) fn store(profile: &mut Profile, missing: &[ColumnName]) -> Result<(), TooManyRows> {
    let mut due = STEPS.iter().filter(|step| missing.contains(&step.lacking));
    due.try_for_each(|step| (step.fill)(profile))
}

/// Completes a profile that was read back from a presentation of one: our own exports of traces, or the
/// tiles of a Legion Prof archive. Like a store of version 1, those say some things only in captions.
pub fn presentation(profile: &mut Profile) -> Result<(), TooManyRows> {
    captions::id_keys(profile)?;
    message_sources(profile)?;
    captions::resources(profile)?;
    captions::channels(profile)?;
    captions::placements(profile)?;
    captions::moved_fields(profile)?;
    captions::layout_parts(profile)
}

/// The trace readers counted each file's times from its own start, and kept that in this fact.
const ORIGIN_FACT: &str = "origin_ns";

/// A clock that is still as logged has no wall-clock time, or comes from an export with placed times.
fn clock_origins(profile: &mut Profile) -> Result<(), TooManyRows> {
    let mut origins = vec![None; profile.clocks.len()];
    for track in profile.tracks.ids() {
        let clock = profile.tracks.clock[track];
        if let Some(Value::Int(origin)) = profile.fact(track, ORIGIN_FACT)
            && profile.clocks.method[clock] != ClockMethod::AS_LOGGED
            && profile.frame.epoch_ns.is_some()
        {
            origins[clock.index()] = Some(origin);
        }
    }
    let earliest = origins.iter().flatten().copied().min().unwrap_or(0);
    let since_earliest = |origin: i64| origin.saturating_sub(earliest).min(TIME_LIMIT);
    profile.clocks.origin = origins.into_iter().map(|origin| origin.map_or(0, since_earliest)).collect();
    Ok(())
}

fn metric_kinds(profile: &mut Profile) -> Result<(), TooManyRows> {
    let mut texts = NewStrings::after(&profile.strings);
    let with_meaning = |metric: Metric| {
        let MetricName { quantity, kind, unit } = MetricName::parse(&profile.strings[metric.name]);
        Metric { kind, unit, quantity: texts.add(quantity), ..metric }
    };
    profile.metrics = profile.metrics.rows().map(with_meaning).collect();
    texts.append_to(&mut profile.strings)
}

fn activities_and_collectives(profile: &mut Profile) -> Result<(), TooManyRows> {
    meaning::fill_in(profile);
    Ok(())
}

/// A message was sent by the span that created its handler, or from which its flow began.
fn message_sources(profile: &mut Profile) -> Result<(), TooManyRows> {
    let source_of = |message: Message| {
        let carries_it = |edge: &Edge| match edge.kind {
            EdgeKind::CREATION => true,
            EdgeKind::FLOW => edge.time == message.sent,
            _ => false,
        };
        let edges = profile.edges_into(message.span, None).filter(carries_it);
        let mut sources = edges.filter_map(|edge| edge.source.get());
        let is_on_senders_clock = |&source: &SpanId| message.sender.get() == Some(profile.clock_of(source));
        Maybe::from(message.source.get().or_else(|| sources.find(is_on_senders_clock)))
    };
    if !profile.edges.is_empty() {
        profile.messages.source = profile.messages.rows().map(source_of).collect();
        profile.size_messages_by_source();
    }
    Ok(())
}
