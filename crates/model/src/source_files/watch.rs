//! Which source files were opened while an output was being made.
//!
//! The watches belong to the process, so that no writer has to report what it read, and none can forget to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

type Paths = Mutex<BTreeSet<PathBuf>>;

static WATCHES: Mutex<Vec<Weak<Paths>>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Collects the source files that any thread opens, until it is dropped.
pub struct SourceWatch(Arc<Paths>);

impl SourceWatch {
    pub fn start() -> Self {
        let paths = Arc::default();
        let mut watches = lock(&WATCHES);
        watches.retain(|watch| watch.strong_count() > 0);
        watches.push(Arc::downgrade(&paths));
        Self(paths)
    }

    /// The paths are absolute and without links.
    pub fn opened(&self) -> BTreeSet<PathBuf> {
        lock(&self.0).clone()
    }
}

pub(super) fn note_opened(path: &Path) {
    for paths in lock(&WATCHES).iter().filter_map(Weak::upgrade) {
        lock(&paths).insert(path.to_owned());
    }
}
