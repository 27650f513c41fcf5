//! The process's list of stamps, behind a lock that is held across forks, as a child keeps the list.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use perfloom_recording_codec::host::wall_ns;
use perfloom_recording_codec::sprof::Line;

use super::file::State;
use crate::thread::guarded;

pub struct List {
    pub lines: Vec<Line<'static>>,
    /// The wall clock is read once, so that a step of it cannot reorder stamps.
    origin: Option<(Instant, i64)>,
    pub file: State,
}

impl List {
    pub fn now_us(&mut self) -> i64 {
        let (then, wall_ns) = *self.origin.get_or_insert_with(|| (Instant::now(), wall_ns() as i64));
        (wall_ns + then.elapsed().as_nanos() as i64) / 1000
    }
}

static LIST: Mutex<List> = Mutex::new(List { lines: Vec::new(), origin: None, file: State::new() });

thread_local! {
    static HELD_FOR_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, List>>>> = const { Cell::new(None) };
}

fn lock() -> MutexGuard<'static, List> {
    LIST.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `None` if the agent is already at work on this thread, which may then hold the lock.
pub fn with<T>(work: impl FnOnce(&mut List) -> T) -> Option<T> {
    guarded(|| work(&mut lock()))
}

pub fn hold_for_fork() {
    HELD_FOR_FORK.set(guarded(|| ManuallyDrop::new(lock())));
}

pub fn release_in_parent() {
    drop(HELD_FOR_FORK.take().map(ManuallyDrop::into_inner));
}

pub fn release_in_child() {
    if let Some(mut list) = HELD_FOR_FORK.take().map(ManuallyDrop::into_inner) {
        list.file.note_fork();
    }
}
