//! Finding the function that a caller would have got without the agent.
//!
//! A process may hold several runtimes, as Python's wheels each bring their own. A binary whose regions ran on
//! one while it asked another for its thread's number would compute wrong results.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrayvec::ArrayVec;

use crate::loaded::{self, Library, Version};

const MOST_RUNTIMES: usize = 32;

/// An address in the runtime that all binaries can see, or 0.
static GLOBAL_RUNTIME: AtomicUsize = AtomicUsize::new(0);

/// Every runtime has this function, and a tool that merely wraps one does not.
pub fn is_runtime(library: Library) -> bool {
    library.defines(c"omp_get_num_threads")
}

/// LLVM's and Intel's runtimes have this function.
fn has_ompt(library: Library) -> bool {
    library.defines(c"__kmpc_fork_call")
}

/// Calls `visit` on the binaries whose functions the agent may hide. A tool that was loaded before it passes its
/// calls on to the agent, and must not get them back. A runtime may be hidden in any case, as Kokkos loads the
/// agent late and for all to see.
pub fn for_each_hidden(mut visit: impl FnMut(Library)) {
    let mut is_later = false;
    loaded::for_each(|library| {
        if is_later || is_runtime(library) {
            visit(library);
        }
        is_later |= library.is_agent();
    });
}

/// One of the functions that the agent hides.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub name: &'static CStr,
    /// Another function of the same runtime, which measuring this one takes.
    pub helper: Option<&'static CStr>,
}

#[derive(Clone, Copy, Default)]
pub struct Target {
    /// It is 0 if no runtime is loaded.
    pub function: usize,
    /// It is 0 if none was wanted, or the runtime lacks it.
    pub helper: usize,
    pub is_measured: bool,
}

/// Where the calls of one function from one binary go.
#[derive(Clone, Default)]
pub struct Route {
    pub callers: Range<usize>,
    /// Whether the binary asks for the function. If not, it has called something that jumped to the function.
    pub is_imported: bool,
    pub target: Target,
}

struct Candidate {
    addresses: Range<usize>,
    target: Target,
    is_runtime: bool,
    is_needed_by_caller: bool,
}

type Candidates = ArrayVec<Candidate, MOST_RUNTIMES>;

fn candidates(wanted: Wanted, version: Version, caller: Option<Library>) -> Candidates {
    let mut all = Candidates::new();
    for_each_hidden(|library| {
        let Some(function) = library.function(wanted.name, version) else { return };
        let is_runtime = is_runtime(library);
        let helper = wanted.helper.and_then(|helper| library.function(helper, version));
        let is_measured = is_runtime && !has_ompt(library);
        let is_needed_by_caller = caller.is_some_and(|caller| {
            let is_linked =
                caller.symbols().zip(library.symbols()).is_some_and(|(own, other)| own.needs(other));
            is_linked || caller.addresses() == library.addresses()
        });
        let helper = helper.or_else(|| library.function(wanted.helper?, Version::Default)).unwrap_or(0);
        let target = Target { function, helper, is_measured };
        let _ = all.try_push(Candidate {
            addresses: library.addresses(),
            target,
            is_runtime,
            is_needed_by_caller,
        });
    });
    all
}

fn choose<'a>(all: &'a [Candidate], caller: Option<Library>) -> Option<&'a Candidate> {
    let holder = |address: usize| all.iter().find(|candidate| candidate.addresses.contains(&address));
    // Such a runtime runs bodies itself, so a body that ends in a jump seems to call from there.
    if let Some(runtime) = caller.filter(|caller| has_ompt(*caller)) {
        return holder(runtime.addresses().start).or(all.first());
    }
    let global = holder(GLOBAL_RUNTIME.load(Ordering::Relaxed));
    // The loader has bound the caller's other OpenMP functions as it would have bound this one.
    let bound = || {
        let caller = caller?;
        let bindings =
            caller.symbols()?.bindings(|name| name.starts_with(b"omp_") || name.starts_with(b"GOMP_"));
        bindings.filter(|address| !caller.addresses().contains(address)).find_map(holder)
    };
    let other_tool = global.filter(|candidate| !candidate.is_runtime);
    let needed = all.iter().find(|candidate| candidate.is_needed_by_caller);
    other_tool.or_else(bound).or(global).or(needed).or(all.first())
}

/// Only the loader knows which binaries all others can see.
fn refresh_global_runtime(name: &CStr) {
    // SAFETY: the name ends in NUL. Taking the error keeps it from the job's next call of `dlerror`.
    let address = unsafe {
        let address = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        libc::dlerror();
        address
    };
    GLOBAL_RUNTIME.store(address.addr(), Ordering::Relaxed);
}

/// `may_lock_loader` must be false inside a region, whose first thread may hold that lock.
pub fn find_route(wanted: Wanted, caller: usize, may_lock_loader: bool) -> Route {
    let mut definitions = 0;
    for_each_hidden(|library| definitions += usize::from(library.defines(wanted.name)));
    if definitions > 1 && may_lock_loader {
        refresh_global_runtime(wanted.name);
    }
    let route_from = |library: Option<Library>| {
        let import = library.and_then(|library| library.symbols()?.import(wanted.name));
        let all = candidates(wanted, import.unwrap_or(Version::Default), library);
        let chosen = if all.len() > 1 { choose(&all, library) } else { all.first() };
        Route {
            callers: library.map_or(caller..caller + 1, Library::addresses),
            is_imported: import.is_some(),
            target: chosen.map(|candidate| candidate.target).unwrap_or_default(),
        }
    };
    loaded::with_holder(caller, |library| route_from(Some(library))).unwrap_or_else(|| route_from(None))
}
