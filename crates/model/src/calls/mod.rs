//! The calling-context engine, which serves our own samples and those of other profilers.

mod heap;
mod propagate;
mod spread;
mod tree;

use std::borrow::Cow;
use std::ops::Range;

use crate::codes::{MetricKind, Relation, ScopeKind, Unit};
use crate::ids::*;
use crate::profile::Profile;
use crate::sort::equal_range;
use crate::source_files::{NoText, SourceFile};
use crate::tables::Scope;
use crate::vocabulary;
pub use heap::HeapMetrics;
pub use propagate::Propagated;
pub use spread::Spread;
pub use tree::Step;

/// The last part of a path.
pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

impl Profile {
    /// The rows of `costs` that belong to `track`.
    pub fn costs_of(&self, track: TrackId) -> Range<usize> {
        equal_range(&self.costs.track, track)
    }

    /// The costs of one metric on one track, by ascending context.
    pub fn costs_in(&self, track: TrackId, metric: MetricId) -> impl Iterator<Item = (ContextId, f64)> {
        let of_track = self.costs_of(track);
        let rows = equal_range(&(*self.costs.metric)[of_track.clone()], metric);
        rows.map(move |row| of_track.start + row).map(|row| (self.costs.context[row], self.costs.value[row]))
    }

    /// The rows of `samples` that belong to `track`.
    pub fn samples_of(&self, track: TrackId) -> Range<usize> {
        equal_range(&self.samples.track, track)
    }

    /// The shown tracks whose call paths were measured, even if nothing was found.
    pub fn sampled_tracks(&self) -> impl Iterator<Item = TrackId> + Clone {
        self.shown_tracks().filter(|&track| {
            !self.costs_of(track).is_empty() || self.fact(track, vocabulary::thread::NUMBER).is_some()
        })
    }

    /// The first metric of this kind whose values are seconds.
    pub fn seconds_of_kind(&self, kind: MetricKind) -> Option<MetricId> {
        let metrics = &self.metrics;
        metrics.ids().find(|&metric| metrics.kind[metric] == kind && metrics.unit[metric] == Unit::SECONDS)
    }

    pub fn scope_of(&self, context: ContextId) -> Scope {
        self.scopes.get(self.contexts.scope[context])
    }

    /// The context and all above it, innermost first.
    pub fn context_lineage(&self, context: ContextId) -> impl Iterator<Item = ContextId> {
        std::iter::successors(Some(context), |&context| self.contexts.parent[context].get())
    }

    /// Whether a stack would list the context: it is a function, or stands in for one.
    pub fn is_frame(&self, context: ContextId) -> bool {
        self.contexts.relation[context] != Relation::LEXICAL
            || self.scopes.kind[self.contexts.scope[context]] == ScopeKind::FUNCTION
    }

    /// A scope as people would name it, such as `solve`, `loop at mesh.c:40` or `libm.so.6+0x1124`.
    pub fn scope_title(&self, scope: ScopeId) -> Cow<'_, str> {
        let Scope { kind, name, module, file, line, address, .. } = self.scopes.get(scope);
        let (module, file) = (self.base_name(module), self.base_name(file));
        match kind {
            ScopeKind::LOOP if line == 0 => format!("loop at {module}+{address:#x}").into(),
            ScopeKind::LOOP => format!("loop at {file}:{line}").into(),
            ScopeKind::LINE => format!("{file}:{line}").into(),
            ScopeKind::INSTRUCTION => format!("{module}+{address:#x}").into(),
            _ => self.strings[name].into(),
        }
    }

    /// The [`base_name`] of one of its strings.
    pub fn base_name(&self, path: StrId) -> &str {
        base_name(&self.strings[path])
    }

    /// Where the source file that scopes name as `file` was found.
    pub fn source_path(&self, file: StrId) -> Option<&str> {
        let row = self.sources.file.iter().position(|&known| known == file)?;
        Some(&self.strings[self.sources.path[row]])
    }

    /// Opens that file, if the frame's `source_access` allows it.
    pub fn open_source(&self, file: StrId) -> Result<SourceFile, NoText> {
        let path = self.source_path(file).ok_or(NoText::NotFound)?;
        self.frame.source_access.open(path.as_ref())
    }

    /// [`Profile::source_path`] for all files at once.
    pub fn found_sources(&self) -> foldhash::HashMap<StrId, &str> {
        self.sources.rows().rev().map(|row| (row.file, &self.strings[row.path])).collect()
    }

    pub(crate) fn has_timed_costs(&self, track: TrackId) -> bool {
        self.samples_of(track).any(|row| self.samples.metric[row].get().is_some())
            || !self.heap_changes_of(track).is_empty()
    }

    pub(crate) fn has_untimed_costs(&self) -> bool {
        self.tracks.ids().any(|track| !self.costs_of(track).is_empty() && !self.has_timed_costs(track))
    }
}
