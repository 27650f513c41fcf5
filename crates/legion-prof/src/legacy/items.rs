//! The table of one track: a line per state segment.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use foldhash::HashMap;
use perfloom_analysis::inert;
use perfloom_analysis::view::Placer;
use perfloom_model::*;

use super::names::Names;
use super::titles;
use super::tsv::{Cells, table};
use crate::slot::{Slot, State};
use crate::{color, fields};

pub struct Listed<'a> {
    pub slot: &'a Slot,
    pub names: Names,
    pub levels: usize,
}

const HEADER: &str = "level level_ready ready start end color opacity title initiation in out children parents \
                      prof_uid op_id instances";

/// One segment of a span, which is one line of the file.
struct Line {
    start: Nanos,
    end: Nanos,
    opacity: &'static str,
    /// What follows the span's title.
    suffix: &'static str,
}

fn lines(profile: &Profile, slot: &Slot, span: SpanId, created: Option<Nanos>) -> Vec<Line> {
    let segments = slot.listed_segments(profile, span);
    let deferred = created.filter(|_| profile.span_role(span) == Role::ALLOCATION);
    let deferred = deferred.map(|created| Line {
        start: created,
        end: segments[0].start,
        opacity: "0.45",
        suffix: " (deferred)",
    });
    let lines = segments.iter().map(|segment| {
        let opacity = match segment.state {
            State::Running => "1.0",
            State::Waiting(_) => "0.15",
            State::Ready(_) => "0.45",
        };
        Line { start: segment.start, end: segment.end, opacity, suffix: segment.state.suffix() }
    });
    deferred.into_iter().chain(lines).collect()
}

fn instances(profile: &Profile, span: SpanId) -> String {
    let used = profile.attributes_of(span).filter_map(|attribute| match attribute {
        ("Instances", Value::Link(_, Some(instance))) => {
            Some((titles::instance_id(profile, instance).unwrap_or("0x0"), fields::uid(instance)))
        }
        _ => None,
    });
    serde_json::to_string(&used.collect::<BTreeSet<_>>()).unwrap_or_default()
}

/// When each instance became ready, by its operation and the logged time at which it was asked for.
pub struct Allocations(HashMap<(Option<u64>, Logged), Logged>);

impl Allocations {
    pub fn of(profile: &Profile) -> Self {
        let instances =
            profile.launches.rows().filter(|launch| profile.span_role(launch.span) == Role::ALLOCATION);
        Self(instances.map(|launch| (Self::key(profile, launch), launch.ready)).collect())
    }

    fn key(profile: &Profile, launch: Launch) -> (Option<u64>, Logged) {
        (fields::operation(profile, launch.span, "Operation"), launch.created)
    }

    /// The profiler's reply to an allocation counts as ready when the instance is, even if it began before.
    fn ready(&self, profile: &Profile, launch: Launch) -> Logged {
        let is_reply = profile.span_role(launch.span) == Role::PROFILER;
        let instance = is_reply.then(|| self.0.get(&Self::key(profile, launch))).flatten();
        instance.map_or(launch.ready, |&ready| ready.max(launch.ready))
    }
}

pub fn write(
    profile: &Profile,
    allocations: &Allocations,
    Listed { slot, names, levels }: &Listed,
    directory: &Path,
) -> io::Result<()> {
    let kind = slot.track(profile).kind;
    let rows = slot.rows.iter().enumerate();
    let mut spans: Vec<(usize, SpanId)> =
        rows.flat_map(|(row, spans)| spans.iter().map(move |&span| (row, span))).collect();
    spans.sort_by_cached_key(|&(_, span)| (Placer::span(profile, span).0, span));

    let mut out = table(&directory.join(&names.file), HEADER)?;
    let (mut cells, mut colors) = (Cells::default(), HashMap::<LabelId, String>::default());
    for (row, span) in spans {
        let (role, placer) = (profile.span_role(span), Placer::of(profile, profile.spans.track[span]));
        let level = Some((levels - row) as u64);
        let title = match role {
            Role::ALLOCATION => titles::instance(profile, span).into(),
            Role::TRANSFER => titles::transfer(profile, span).into(),
            _ => fields::title(profile, span),
        };
        let [task, operation] = ["Task ID", "Operation"].map(|key| fields::operation(profile, span, key));
        let (initiation, op) = match (role, task) {
            (Role::PROFILER, _) => (None, operation.or(Some(0))),
            (_, Some(_)) => (operation, task),
            _ => (operation.or(Some(0)), None),
        };
        let moves_bytes = role == Role::TRANSFER && profile.size_of(span).is_some();
        let instances = if task.is_some() || moves_bytes { instances(profile, span) } else { String::new() };
        let color = colors.entry(profile.spans.label[span]).or_insert_with(|| {
            let [red, green, blue, _] = color::of_span(profile, span);
            format!("#{red:02x}{green:02x}{blue:02x}")
        });

        let launch = profile.launch_of(span);
        let lines = lines(profile, slot, span, launch.map(|launch| placer.at(launch.created)));
        let first_ready =
            launch.filter(|_| lines.len() == 1).map(|launch| placer.at(allocations.ready(profile, launch)));
        for Line { start, end, opacity, suffix } in lines {
            let ready = (kind.executes() || moves_bytes).then(|| first_ready.unwrap_or(start));
            cells.number(level).number(level.filter(|_| kind.executes()));
            cells.microseconds(ready).microseconds(Some(start)).microseconds(Some(end));
            cells.text(color).text(opacity).joined(&inert(&title), suffix).number(initiation);
            cells.text("").text("").text("").text("");
            cells.number(Some(fields::uid(span))).number(op).text(&instances).end_line(&mut out)?;
        }
    }
    out.flush()
}
