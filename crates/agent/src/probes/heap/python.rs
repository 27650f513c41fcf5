//! CPython's objects, which come from an allocator of its own.
//!
//! Charging an arena to the line that needed it would blame short-lived objects, which are the first to find the last
//! one full. So the interpreter's allocator is wrapped, as `tracemalloc` does, and its arenas are left out.

use std::ffi::{c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::local::{local, stack_pointer};
use super::{blocks, count, sample, switch};
use crate::loaded::{Library, Version};

/// `PYMEM_DOMAIN_MEM` and `PYMEM_DOMAIN_OBJ`. The raw domain is `malloc` itself.
const DOMAINS: [c_int; 2] = [1, 2];

/// pymalloc leaves larger requests to `malloc`, where they are counted.
const LARGEST_POOLED: usize = 512;

/// `PyMemAllocatorEx`. A context is an address, which only the functions beside it make sense of.
#[repr(C)]
#[derive(Clone, Copy)]
struct Allocator {
    context: usize,
    malloc: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    calloc: unsafe extern "C" fn(usize, usize, usize) -> *mut c_void,
    realloc: unsafe extern "C" fn(usize, *mut c_void, usize) -> *mut c_void,
    free: unsafe extern "C" fn(usize, *mut c_void),
}

/// `PyObjectArenaAllocator`.
#[repr(C)]
#[derive(Clone, Copy)]
struct ArenaAllocator {
    context: usize,
    allocate: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    free: unsafe extern "C" fn(usize, *mut c_void, usize),
}

static WRAPPED: [OnceLock<Allocator>; 2] = [const { OnceLock::new() }; 2];
static WRAPPED_ARENAS: OnceLock<ArenaAllocator> = OnceLock::new();

/// Whether our wrapper is in use. `-X dev` and `PYTHONMALLOC` replace it as the interpreter starts.
static SEES_OBJECTS: AtomicBool = AtomicBool::new(false);

/// The allocator that a wrapper passes its calls to. The wrappers leave the context as it was and do not use it,
/// since some compilers of Python call them without one.
#[inline(always)]
fn wrapped(domain: usize) -> &'static Allocator {
    // SAFETY: `wrap_domain` sets it before it installs the wrappers of that domain.
    unsafe { WRAPPED[domain].get().unwrap_unchecked() }
}

#[cold]
#[inline(never)]
fn sample_object(size: usize, allocate: impl FnOnce() -> *mut c_void) -> *mut c_void {
    SEES_OBJECTS.store(true, Ordering::Relaxed);
    sample::allocated(allocate(), size, stack_pointer())
}

/// `IS_POOLED` is false for mimalloc, which free-threaded builds use for requests of every size.
#[inline(always)]
fn counted<const IS_POOLED: bool>(size: usize, allocate: impl FnOnce() -> *mut c_void) -> *mut c_void {
    if !IS_POOLED {
        count::counted(size, allocate)
    } else if size > LARGEST_POOLED || local().schedule.passes(size) || !switch::is_on() {
        allocate()
    } else {
        sample_object(size, allocate)
    }
}

unsafe extern "C" fn allocate<const DOMAIN: usize, const IS_POOLED: bool>(
    context: usize,
    size: usize,
) -> *mut c_void {
    let inner = wrapped(DOMAIN);
    // SAFETY: the caller's contract is the same.
    counted::<IS_POOLED>(size, move || unsafe { (inner.malloc)(context, size) })
}

unsafe extern "C" fn allocate_zeros<const DOMAIN: usize, const IS_POOLED: bool>(
    context: usize,
    count: usize,
    size: usize,
) -> *mut c_void {
    let inner = wrapped(DOMAIN);
    // SAFETY: the caller's contract is the same.
    counted::<IS_POOLED>(count.saturating_mul(size), move || unsafe { (inner.calloc)(context, count, size) })
}

unsafe extern "C" fn resize<const DOMAIN: usize, const IS_POOLED: bool>(
    context: usize,
    old: *mut c_void,
    size: usize,
) -> *mut c_void {
    let inner = wrapped(DOMAIN);
    let sampled = blocks::may_be_sampled(old.addr()).then(|| sample::freed(old)).flatten();
    // SAFETY: the caller's contract is the same.
    let block = counted::<IS_POOLED>(size, move || unsafe { (inner.realloc)(context, old, size) });
    if let Some(sampled) = sampled.filter(|_| block.is_null()) {
        sample::restore(old, sampled);
    }
    block
}

unsafe extern "C" fn release<const DOMAIN: usize>(context: usize, block: *mut c_void) {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn release_sampled(context: usize, block: *mut c_void, inner: &Allocator) {
        sample::freed(block);
        // SAFETY: the caller's contract is the same.
        unsafe { (inner.free)(context, block) }
    }
    let inner = wrapped(DOMAIN);
    // SAFETY: the caller's contract is the same.
    unsafe {
        if blocks::may_be_sampled(block.addr()) {
            release_sampled(context, block, inner)
        } else {
            (inner.free)(context, block)
        }
    }
}

/// An arena counts only where its objects do not. The first comes before any of those could be sampled.
unsafe extern "C" fn allocate_arena(context: usize, size: usize) -> *mut c_void {
    static HAS_ONE: AtomicBool = AtomicBool::new(false);
    let Some(inner) = WRAPPED_ARENAS.get() else { return std::ptr::null_mut() };
    // SAFETY: the caller's contract is the same, and the context is the wrapped allocator's own.
    let allocate = || unsafe { (inner.allocate)(context, size) };
    if SEES_OBJECTS.load(Ordering::Relaxed) || !HAS_ONE.swap(true, Ordering::Relaxed) {
        local().in_allocator(allocate)
    } else {
        allocate()
    }
}

/// `PyMem_GetAllocator` and `PyMem_SetAllocator`.
type OfDomain = unsafe extern "C" fn(c_int, *mut Allocator);

fn wrap_domain<const DOMAIN: usize, const IS_POOLED: bool>(get: OfDomain, set: OfDomain) -> Option<()> {
    let mut inner = MaybeUninit::uninit();
    // SAFETY: the getter fills in all of its result, and the setter copies its argument. The wrappers pass every call
    // on, so blocks from before them are freed rightly.
    unsafe {
        get(DOMAINS[DOMAIN], inner.as_mut_ptr());
        WRAPPED[DOMAIN].set(inner.assume_init()).ok()?;
        let mut wrapper = Allocator {
            context: wrapped(DOMAIN).context,
            malloc: allocate::<DOMAIN, IS_POOLED>,
            calloc: allocate_zeros::<DOMAIN, IS_POOLED>,
            realloc: resize::<DOMAIN, IS_POOLED>,
            free: release::<DOMAIN>,
        };
        set(DOMAINS[DOMAIN], &mut wrapper);
    }
    Some(())
}

/// Wraps the allocators of the interpreter in `library`, if there is one. It must not be running yet.
pub fn wrap(library: Library) -> Option<()> {
    type OfArenas = unsafe extern "C" fn(*mut ArenaAllocator);
    let function = |name| library.function(name, Version::Default);
    // Before it had this function, an allocator had other fields.
    function(c"PyMem_Calloc")?;
    // SAFETY: these are the documented types of the functions. The getter fills in all of its result, and the setter
    // copies its argument.
    unsafe {
        let set = transmute::<usize, OfDomain>(function(c"PyMem_SetAllocator")?);
        let get = transmute::<usize, OfDomain>(function(c"PyMem_GetAllocator")?);
        let get_arenas = transmute::<usize, OfArenas>(function(c"PyObject_GetArenaAllocator")?);
        let set_arenas = transmute::<usize, OfArenas>(function(c"PyObject_SetArenaAllocator")?);
        if library.defines(c"_Py_DecRefShared") {
            SEES_OBJECTS.store(true, Ordering::Relaxed);
            wrap_domain::<0, false>(get, set).and(wrap_domain::<1, false>(get, set))?;
        } else {
            wrap_domain::<0, true>(get, set).and(wrap_domain::<1, true>(get, set))?;
        }
        let mut arenas = MaybeUninit::uninit();
        get_arenas(arenas.as_mut_ptr());
        WRAPPED_ARENAS.set(arenas.assume_init()).ok()?;
        set_arenas(&mut ArenaAllocator { allocate: allocate_arena, ..arenas.assume_init() });
    }
    Some(())
}
