//! The heap's three metrics, whose costs are the sums of its changes.

use std::ops::Range;

use crate::builder::Builder;
use crate::codes::MetricKind;
use crate::ids::{MetricId, TrackId};
use crate::profile::Profile;
use crate::remap::Remap;
use crate::sort::equal_range;
use crate::tables::{Cost, HeapChange};
use crate::vocabulary::metric;

#[derive(Clone, Copy)]
pub struct HeapMetrics {
    pub allocated: MetricId,
    pub peak: MetricId,
    pub live: MetricId,
}

impl HeapMetrics {
    pub fn remap(self, map: &Remap) -> Option<Self> {
        Some(Self {
            allocated: map.get(self.allocated)?,
            peak: map.get(self.peak)?,
            live: map.get(self.live)?,
        })
    }
}

impl MetricKind {
    pub fn is_of_heap(self) -> bool {
        matches!(self, Self::ALLOCATED_BYTES | Self::PEAK_BYTES | Self::LIVE_BYTES)
    }
}

impl Builder {
    /// Finds or adds them.
    pub fn heap_metrics(&mut self) -> HeapMetrics {
        HeapMetrics {
            allocated: self
                .named_metric(metric::ALLOCATED_BYTES, "Memory allocated, whether or not it was freed"),
            peak: self.named_metric(metric::PEAK_BYTES, "Memory held when the heap was at its peak"),
            live: self
                .named_metric(metric::LIVE_BYTES, "Memory held when the program began to exit, or died"),
        }
    }

    /// Adds a change, and its costs.
    pub fn add_heap_change(&mut self, change: HeapChange, metrics: HeapMetrics) {
        let HeapChange { track, context, allocated, at_peak, at_end, .. } = change;
        self.heap_changes.push(change);
        for (metric, bytes) in
            [(metrics.allocated, allocated), (metrics.peak, at_peak), (metrics.live, at_end)]
        {
            if bytes > 0 {
                self.costs.push(Cost { track, metric, context, value: bytes as f64 });
            }
        }
    }
}

impl Profile {
    /// `None` unless a heap was watched.
    pub fn heap_metrics(&self) -> Option<HeapMetrics> {
        let of_kind = |kind| self.metrics.ids().find(|&metric| self.metrics.kind[metric] == kind);
        Some(HeapMetrics {
            allocated: of_kind(MetricKind::ALLOCATED_BYTES)?,
            peak: of_kind(MetricKind::PEAK_BYTES)?,
            live: of_kind(MetricKind::LIVE_BYTES)?,
        })
    }

    /// The rows of `heap_changes` that belong to `track`.
    pub fn heap_changes_of(&self, track: TrackId) -> Range<usize> {
        equal_range(&self.heap_changes.track, track)
    }
}
