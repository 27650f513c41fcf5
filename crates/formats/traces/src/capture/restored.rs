//! What one of our own exports says in its manifest and its notes, kept until the spans are all known.

use std::ops::Range;

use bytemuck::cast;
use foldhash::HashMap;
use perfloom_model::*;

use super::lanes::LaneKind;
use crate::defects;
use crate::manifest::{EdgeNote, MessageNote, SpanNote, WaitNote};

#[derive(Default)]
pub struct Restored {
    pub zero: Nanos,
    pub epoch_ns: Option<i64>,
    pub lanes: HashMap<u64, LaneKind>,
    /// `None` for a counter that is to be dropped.
    pub counters: HashMap<u64, Option<Series>>,
    /// The ids of the manifest's labels.
    pub labels: Range<usize>,
    pub texts: Vec<StrId>,
    pub keeps_edges: bool,
    /// The spans, by the ids that notes give them.
    pub spans: HashMap<u32, SpanId>,
    /// Each span whose note names a parent, with that parent's id.
    pub parents: Vec<(SpanId, u32)>,
    /// The row of each edge that has a source, with that source's id.
    pub sources: Vec<(usize, u32)>,
}

impl Restored {
    pub fn lane_kind(&self, lane: u64) -> Option<LaneKind> {
        self.lanes.get(&lane).copied()
    }

    pub fn add(&mut self, builder: &mut Builder, losses: &mut Losses, span: SpanId, json: &str) {
        let Ok(note) = serde_json::from_str::<SpanNote>(json) else {
            return losses.add(defects::BAD_RECORD, 1, || "perfloom's own note on a span".to_owned());
        };
        let bounded = |time: Nanos| Logged(time.clamp(-TIME_LIMIT, TIME_LIMIT));
        self.spans.extend(note.id.map(|id| (id, span)));
        self.parents.extend(note.parent.map(|parent| (span, parent)));
        if let Some(label) = note.label.map(|label| label as usize).filter(|&label| label < self.labels.len())
        {
            builder.spans.label[span.index()] = LabelId::new(self.labels.start + label);
        }
        if let Some(bytes) = note.bytes {
            builder.sizes.push(Size { span, bytes });
        }
        if let Some([created, ready]) = note.launch {
            builder.launches.push(Launch { span, created: bounded(created), ready: bounded(ready) });
        }
        let mut envelopes = note.envelopes.into_iter();
        for MessageNote { sender, sent, received } in note.messages {
            let sender = sender.map(ClockId).filter(|clock| clock.index() < builder.clocks.len()).into();
            let envelope = envelopes.next().unwrap_or_default();
            let communicator = builder.intern(&envelope.communicator);
            builder.messages.push(Message {
                span,
                sender,
                sent: bounded(sent).into(),
                received: bounded(received),
                source: Maybe::none(),
                communicator,
                tag: envelope.tag.into(),
                bytes: envelope.bytes.into(),
                ..Message::default()
            });
        }
        let first_wait = builder.waits.len();
        let text = |position: u32| self.texts.get(position as usize).copied().unwrap_or_default();
        for &WaitNote { start, ready, end, provenance, backtrace } in &note.waits {
            let mut times = [start, ready, end].map(bounded);
            times.sort_unstable();
            let [start, ready, end] = times;
            builder.waits.push(Wait {
                span,
                start,
                ready,
                end,
                provenance: text(provenance),
                backtrace: text(backtrace),
            });
        }
        for &EdgeNote { kind, source, time, wait, note: remark } in
            note.edges.iter().filter(|_| self.keeps_edges)
        {
            let wait = wait.map(|at| at as usize).filter(|&at| at < note.waits.len());
            let wait = wait.map(|at| WaitId::new(first_wait + at)).into();
            let edge = Edge {
                target: span,
                wait,
                kind: cast(kind),
                time: bounded(time).into(),
                note: text(remark),
                ..Edge::default()
            };
            let row = builder.edges.push(edge);
            self.sources.extend(source.map(|source| (row, source)));
        }
    }
}
