//! Where a server's answers come from: a store's index at first, and the profile once it is loaded.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::index::Index;
use super::readings::{Equipment, Growing, Readings};
use crate::Viewer;

pub(super) struct Source {
    index: Option<Index>,
    /// The loaded profile has better answers than the index, and has them ready.
    is_index_outdone: AtomicBool,
    readings: OnceLock<Readings>,
}

impl Source {
    pub fn indexed_answer(&self, path: &str, query: &str) -> Option<Vec<u8>> {
        self.index.as_ref().filter(|_| !self.is_index_outdone.load(Ordering::Relaxed))?.answer(path, query)
    }

    /// Waits until the profile is loaded.
    pub fn readings(&self) -> &Readings {
        self.readings.wait()
    }
}

/// The way by which a server gets its profile. It may be answering from an index already.
pub struct Handover {
    source: Arc<Source>,
    equipment: Equipment,
}

impl Handover {
    pub(super) fn new(index: Option<Index>, equipment: Equipment) -> (Self, Arc<Source>) {
        let source = Arc::new(Source { index, is_index_outdone: false.into(), readings: OnceLock::new() });
        (Self { source: Arc::clone(&source), equipment }, source)
    }

    /// Whether the store is no longer the one whose index the server has answered from.
    pub fn is_store_replaced(&self) -> bool {
        self.source.index.as_ref().is_some_and(|index| !index.is_current())
    }

    /// If the job of `viewer` still runs, the server follows its `recording`.
    pub fn give(self, viewer: Viewer, recording: Option<Box<dyn Growing>>) {
        let Self { source, equipment } = self;
        let has_source_files = !viewer.run.profile.sources.is_empty();
        let readings = source.readings.get_or_init(|| Readings::new(viewer, recording, equipment));
        // The overview quotes source lines, which a store must not hold. The server keeps the one that it makes.
        if source.index.is_some() && has_source_files && readings.newest().route("api/overview", "").is_ok() {
            source.is_index_outdone.store(true, Ordering::Relaxed);
        }
    }
}
