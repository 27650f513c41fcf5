//! The details of spans that join a GPU's work to its calls.

use foldhash::HashMap;
use perfloom_model::*;

use crate::kinds::SliceKind;

/// The event that a marker on the device waited for.
#[derive(Clone, Copy, Default)]
pub struct AwaitedEvent {
    pub stream: Option<u64>,
    /// The correlation id of the call that recorded the event.
    pub recorded_by: Option<u64>,
}

/// What a call synchronised with, in a format that has no span for that.
pub struct Synchronization {
    /// The correlation id of the call.
    pub correlation: u64,
    pub process: usize,
    /// The stream that was waited for, or that was told to wait for `event`.
    pub stream: Option<u64>,
    pub event: AwaitedEvent,
}

/// What the details of spans say about the device.
#[derive(Default)]
pub struct Device {
    /// Each span with its correlation id, which a call shares with the work that it launched. A later call
    /// has a higher id.
    pub correlations: Vec<(u64, SpanId)>,
    pub bytes: HashMap<SpanId, u64>,
    /// The event that each marker waited for.
    pub events: HashMap<SpanId, AwaitedEvent>,
    /// The stream that each marker says it is about, which need not be the one that it lies on.
    pub marked_streams: HashMap<SpanId, u64>,
    pub synchronizations: Vec<Synchronization>,
    /// The correlation ids of spans whose category does not say that they have to do with a device.
    pub possible_correlations: Vec<(u64, SpanId)>,
}

fn whole_number(value: Value) -> Option<u64> {
    match value {
        Value::Text(text) => text.parse().ok(),
        Value::Int(number) => number.try_into().ok(),
        Value::Unsigned(number) | Value::Bytes(number) => Some(number),
        Value::Float(number) => (number >= 0.0).then_some(number as u64),
        Value::Link(..) => None,
    }
}

impl Device {
    #[inline]
    pub fn add(&mut self, span: SpanId, kind: SliceKind, key: &str, value: Value) {
        match (key, kind) {
            ("correlation" | "corr_id" | "correlation_id" | "stack_id", _) => {
                if let Some(id) = whole_number(value) {
                    self.correlate(span, id);
                }
            }
            ("bytes" | "size" | "copy_bytes" | "sizeBytes", SliceKind::Transfer | SliceKind::CopyCall) => {
                self.bytes.extend(whole_number(value).map(|bytes| (span, bytes)));
            }
            ("stream", SliceKind::SyncMarker) => {
                self.marked_streams.extend(whole_number(value).map(|stream| (span, stream)));
            }
            ("wait_on_stream", SliceKind::SyncMarker) => {
                self.events.entry(span).or_default().stream = whole_number(value)
            }
            ("wait_on_cuda_event_record_corr_id", SliceKind::SyncMarker) => {
                self.events.entry(span).or_default().recorded_by = whole_number(value);
            }
            _ => {}
        }
    }

    #[inline]
    pub fn add_of_unknown(&mut self, span: SpanId, key: &str, value: Value) {
        if key == "correlation_id" {
            self.possible_correlations.extend(whole_number(value).filter(|&id| id != 0).map(|id| (id, span)));
        }
    }

    /// `renumber` gives the id that each span of `later` has here.
    pub fn append(&mut self, later: Self, renumber: impl Fn(SpanId) -> SpanId) {
        self.correlations.extend(later.correlations.into_iter().map(|(id, span)| (id, renumber(span))));
        let possible = later.possible_correlations.into_iter();
        self.possible_correlations.extend(possible.map(|(id, span)| (id, renumber(span))));
        self.marked_streams
            .extend(later.marked_streams.into_iter().map(|(span, stream)| (renumber(span), stream)));
        self.bytes.extend(later.bytes.into_iter().map(|(span, bytes)| (renumber(span), bytes)));
        self.events.extend(later.events.into_iter().map(|(span, event)| (renumber(span), event)));
    }

    /// An `id` of 0 is ignored, as tools write that for a span without one.
    pub fn correlate(&mut self, span: SpanId, id: u64) {
        self.correlations.extend((id != 0).then_some((id, span)));
    }
}
