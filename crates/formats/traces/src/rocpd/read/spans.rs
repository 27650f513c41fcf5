//! Regions, kernels and copies.

use perfloom_model::*;
use serde_json::Value as Json;

use super::parts::{Event, Part, Parts, text_of};
use crate::capture::{Lane, LaneId, key_of};
use crate::kinds::{SAMPLED, SliceKind};
use crate::rocpd::schema::LAUNCH_SIZES;
use crate::sqlite::{Cell, Database};
use crate::{defects, manifest};

/// The member of `extdata` that holds the text of a roctx range or mark.
const MESSAGE: &str = "message";

impl Event {
    pub(super) fn members(&self) -> serde_json::Map<String, Json> {
        self.extdata.as_ref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}

/// What the application called something that the file names after roctx's function.
pub fn own_name<'a>(name: &'a str, members: &'a serde_json::Map<String, Json>) -> &'a str {
    members.get(MESSAGE).and_then(Json::as_str).filter(|_| name.starts_with("roctx")).unwrap_or(name)
}

pub fn with_value(json: &Json, visit: impl FnOnce(Value)) {
    match (json.as_str(), json.as_i64(), json.as_f64()) {
        (Some(text), ..) => visit(Value::Text(text)),
        (_, Some(number), _) => visit(Value::Int(number)),
        (.., Some(number)) => visit(Value::Float(number)),
        _ => visit(Value::Text(&json.to_string())),
    }
}

impl Part {
    fn stream(&mut self, pid: Cell, agent: i64, stream: Cell) -> LaneId {
        let process = self.process(pid);
        self.capture.lane((key_of((process, agent)), stream.id() as u64), |_| Lane {
            process,
            name: match text_of(&self.streams, stream.id()) {
                "" => format!("Stream {}", stream.text()),
                name => name.to_owned(),
            },
            device: Some(self.agents.get(&agent).map_or("GPU", |agent| &agent.name).to_owned()),
            device_number: self.agents.get(&agent).map(|agent| agent.index),
            ..Lane::default()
        })
    }

    /// `kind` is that of its table. Returns the span unless the file is ours, whose other columns
    /// only repeat its arguments.
    fn span(
        &mut self,
        lane: LaneId,
        kind: Option<SliceKind>,
        [name, start, end, event, extdata]: [Cell; 5],
    ) -> Option<SpanId> {
        let Self { capture, strings, kernels, events, .. } = self;
        let Some((start, end)) = start.time().zip(end.time()) else {
            capture.losses.note(defects::BAD_RECORD);
            return None;
        };
        let event = events.get_mut(&event.id());
        let members = event.as_deref().map(Event::members).unwrap_or_default();
        let name = own_name(
            text_of(if kind == Some(SliceKind::Kernel) { kernels } else { strings }, name.id()),
            &members,
        );
        let category = match (event.as_deref(), kind) {
            (Some(Event { sample: Some(_), .. }), None) => SAMPLED,
            (Some(event), _) => text_of(strings, event.category),
            (None, Some(SliceKind::Kernel)) => "KERNEL_DISPATCH",
            (None, Some(_)) => "MEMORY_COPY",
            (None, None) => "",
        };
        let label = capture.label_as(name, category, kind);
        let span = capture.slice(lane, label, start, end);
        let stack = event.map_or(0, |event| {
            event.span = span.into();
            event.extdata = None;
            event.stack
        });
        if capture.restored.is_some() {
            let note = extdata.text();
            if note != "{}" {
                capture.detail(span, manifest::KEY, Value::Text(&note));
            }
            return None;
        }
        if kind.is_some() || capture.kind(span).is_call() {
            capture.device.correlate(span, stack);
        }
        members.iter().for_each(|(key, json)| with_value(json, |value| capture.detail(span, key, value)));
        Some(span)
    }
}

pub fn read(database: &mut Database, parts: &mut Parts) {
    let columns = ["guid", "pid", "tid", "name_id", "start", "end", "event_id", "extdata"];
    database.rows("region", columns, |[guid, pid, tid, own @ ..]| {
        let part = parts.of(guid);
        let lane = part.thread(pid, tid);
        part.span(lane, None, own);
    });

    let [a, b, c, d, e, f] = LAUNCH_SIZES;
    let columns = [
        "guid",
        "pid",
        "agent_id",
        "stream_id",
        "kernel_id",
        "start",
        "end",
        "event_id",
        "extdata",
        a,
        b,
        c,
        d,
        e,
        f,
    ];
    database.rows(
        "kernel_dispatch",
        columns,
        |[guid, pid, agent, stream, name, start, end, event, extdata, sizes @ ..]| {
            let part = parts.of(guid);
            let lane = part.stream(pid, agent.id(), stream);
            let Some(span) = part.span(lane, Some(SliceKind::Kernel), [name, start, end, event, extdata])
            else {
                return;
            };
            for (key, size) in LAUNCH_SIZES.iter().zip(sizes) {
                size.with_value(|size| part.capture.detail(span, key, size));
            }
        },
    );

    let columns = [
        "guid",
        "pid",
        "dst_agent_id",
        "src_agent_id",
        "stream_id",
        "size",
        "name_id",
        "start",
        "end",
        "event_id",
        "extdata",
    ];
    database.rows("memory_copy", columns, |[guid, pid, to, from, stream, size, own @ ..]| {
        let part = parts.of(guid);
        let is_gpu = |agent: Cell| part.agents.get(&agent.id()).is_some_and(|agent| agent.is_gpu);
        let agent = if is_gpu(from) && !is_gpu(to) { from } else { to };
        let lane = part.stream(pid, agent.id(), stream);
        if let Some(span) = part.span(lane, Some(SliceKind::Transfer), own) {
            size.with_value(|size| part.capture.detail(span, "size", size));
        }
    });
}
