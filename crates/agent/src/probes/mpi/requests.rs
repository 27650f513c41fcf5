//! The operations that have been started or prepared, by the handles of their requests.

use super::library::Handle;
use super::log::Totals;
use super::number_map::{NumberMap, new_map, with_room};

#[derive(Clone, Copy)]
pub enum Operation {
    Send { comm: Handle, peer: u32, tag: u32, bytes: u64 },
    Receive { comm: Handle },
    Collective,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub operation: Operation,
    pub is_persistent: bool,
    /// The number of the operation that is under way, or 0 if none is.
    pub number: u64,
    /// Those of the call that started it, which count the bytes of a receive.
    pub totals: Option<Totals>,
}

/// Requests that end unseen would stay for ever, so a handle keeps only this many.
const MOST_PER_HANDLE: usize = 64;

/// A request, and how many had been added before it.
struct Added {
    request: Request,
    after: u64,
}

pub struct Requests {
    /// The oldest come first. A handle is free as soon as MPI has completed its request, so other threads may use it
    /// before the first is done here. Libraries also give one handle to all sends that were done at once.
    by_handle: NumberMap<Handle, Vec<Added>>,
    /// The communicator of each message that a probe has matched.
    matched: NumberMap<Handle, Handle>,
    pub added: u64,
    started: u64,
}

impl Requests {
    pub const fn new() -> Self {
        Self { by_handle: new_map(), matched: new_map(), added: 0, started: 0 }
    }

    #[inline]
    pub fn next_number(&mut self) -> u64 {
        self.started += 1;
        self.started
    }

    #[inline]
    pub fn add(&mut self, handle: Handle, request: Request) {
        let Some(by_handle) = with_room(&mut self.by_handle) else { return };
        let requests = by_handle.entry(handle).or_default();
        if requests.len() == MOST_PER_HANDLE {
            requests.remove(0);
        }
        if requests.try_reserve_exact(1).is_ok() {
            requests.push(Added { request, after: self.added });
            self.added += 1;
        }
    }

    #[inline]
    pub fn persistent(&mut self, handle: Handle) -> Option<&mut Request> {
        let latest = self.by_handle.get_mut(&handle)?.last_mut()?;
        latest.request.is_persistent.then_some(&mut latest.request)
    }

    /// Ends the operation of a handle, or with `is_freed` its request. The call began when `added` had been added.
    #[inline]
    pub fn finish(&mut self, handle: Handle, added: u64, is_freed: bool) -> Option<Request> {
        let requests = self.by_handle.get_mut(&handle)?;
        let position = requests.iter().rposition(|known| known.after < added)?;
        let request = requests[position].request;
        requests[position].request.number = 0;
        if is_freed || !request.is_persistent {
            requests.remove(position);
        }
        Some(request)
    }

    pub fn add_matched(&mut self, message: Handle, comm: Handle) {
        with_room(&mut self.matched).map(|matched| matched.insert(message, comm));
    }

    pub fn take_matched(&mut self, message: Handle) -> Option<Handle> {
        self.matched.remove(&message)
    }
}

#[test]
fn a_handle_that_another_thread_has_got_meanwhile_keeps_both_requests_apart() {
    let request =
        |number| Request { operation: Operation::Collective, is_persistent: false, number, totals: None };
    let mut requests = Requests::new();
    requests.add(7, request(1));
    let at_first_wait = requests.added;
    requests.add(7, request(2));
    let finished = [2, at_first_wait, 2].map(|added| requests.finish(7, added, false).map(|it| it.number));
    assert_eq!(finished, [Some(2), Some(1), None]);
}
