//! The way of every MPI call: find where it was going, pass it on, and record it if its library is known.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::arguments::{Arguments, Words};
use super::calls::{Call, Tracker, doomed_handle};
use super::library::{HandleKind, Library};
use super::log::{Log, SiteEntry};
use super::narrowing::{keep_while_in_use, narrow};
use super::python_sites;
use super::serial::{self, with_tracker};
use super::signature::{Binding, Parameter, Role};
use super::sites::{self, Site, Target};
use super::symbols::{REGISTER_ARGUMENTS, Symbol};
use super::this_thread::{Polling, ThisThread, ThreadIdentity};
use crate::config::{self, Config};
use crate::system::{keeping_errno, thread_id};
use crate::thread::guarded;
use crate::{call_stack, probes};

/// Every library has these numbers for `MPI_ERR_COUNT`, and for some error.
const COUNT_ERROR: usize = 2;
const ANY_ERROR: usize = 15;

/// Polls that are no further apart than this are one wait.
const POLL_PAUSE_NS: u64 = 1000;

/// Polls that find nothing are kept only if they come to this much in a row. The totals count them all.
const NOTABLE_POLLING_NS: u64 = 10_000;

/// The words of room for one status, which is enough even where Fortran's integers have 64 bits.
const STATUS_WORDS: usize = 6;

/// Room for this many words is taken from the stack.
const FEW_WORDS: usize = 4 * (1 + STATUS_WORDS);

/// The library that the job has called `MPI_Init` of, if it is known and the job is recorded.
static RECORDED: OnceLock<(Library, &'static Config)> = OnceLock::new();

/// Whether the library may be asked anything, which is from `MPI_Init` until `MPI_Finalize`.
static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// A copy of the tracker's count of requests, which can be read without its lock.
static REQUESTS_ADDED: AtomicU64 = AtomicU64::new(0);

// The symbols call it by this name, which the job does not see.
std::arch::global_asm!(".globl perfloom_mpi_intercept", ".hidden perfloom_mpi_intercept", ".set perfloom_mpi_intercept, {}", sym from_symbol);

/// `frame` points to the return address, which the arguments that are not in registers follow.
#[rustfmt::skip]
#[allow(clippy::too_many_arguments, reason = "they are the registers of the calling convention")]
unsafe extern "C" fn from_symbol(
    a: usize, b: usize, c: usize, d: usize, e: usize, f: usize,
    #[cfg(target_arch = "aarch64")] g: usize,
    #[cfg(target_arch = "aarch64")] h: usize,
    symbol: usize, frame: *const usize,
) -> usize {
    #[cfg(target_arch = "x86_64")]
    let mut words: Words = [a, b, c, d, e, f, 0, 0, 0, 0, 0, 0, 0, 0];
    #[cfg(target_arch = "aarch64")]
    let mut words: Words = [a, b, c, d, e, f, g, h, 0, 0, 0, 0, 0, 0];
    // SAFETY: the symbol gives the address of its return address, and the caller has passed that many arguments.
    unsafe {
        let site = Site::of(*frame, Symbol(symbol));
        let length = if site.symbol.binding().is_fortran() { site.signature.fortran_length() } else { site.signature.length.into() };
        for (on_stack, word) in words.iter_mut().take(length).skip(REGISTER_ARGUMENTS).enumerate() {
            *word = frame.add(1 + on_stack).read_volatile();
        }
        intercept(site, &mut words, frame.addr())
    }
}

/// # Safety
/// `words` must be the arguments of a correct call of the target. It ignores those that it does not have.
#[inline]
#[rustfmt::skip]
unsafe fn pass_on(target: &Target, words: &Words) -> usize {
    type Function = unsafe extern "C" fn(
        usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize,
    ) -> usize;
    // The words were just written one by one, and reading them in pairs would stall.
    // SAFETY: each is read through a reference.
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = words.each_ref().map(|word| unsafe { std::ptr::read_volatile(word) });
    // SAFETY: the caller says so. MPI's functions take only integers and addresses.
    unsafe { std::mem::transmute::<usize, Function>(target.address)(a, b, c, d, e, f, g, h, i, j, k, l, m, n) }
}

/// # Safety
/// `words` must be the arguments of a correct call from `site`, here and below.
#[inline]
unsafe fn intercept(site: &'static Site, words: &mut Words, frame: usize) -> usize {
    let Some(target) = &site.target else { return ANY_ERROR };
    // SAFETY: the caller says so.
    unsafe {
        if target.lacks_large_counts {
            call_plain_form(site, target, words, frame)
        } else {
            call(site, target, words, frame)
        }
    }
}

#[cold]
unsafe fn call_plain_form(site: &'static Site, target: &Target, words: &mut Words, frame: usize) -> usize {
    // SAFETY: the caller says so, and the narrowed words are a correct call of the plain form.
    unsafe {
        let Some(arrays) = narrow(site.signature, target.plain_library, words) else { return COUNT_ERROR };
        let result = call(site, target, words, frame);
        if let Some(library) = target.plain_library {
            keep_while_in_use(arrays, site.signature, library, words, result);
        }
        result
    }
}

#[inline(always)]
unsafe fn call(site: &'static Site, target: &Target, words: &mut Words, frame: usize) -> usize {
    let thread = ThisThread::get();
    let is_due =
        IS_RUNNING.load(Ordering::Relaxed) || (site.signature.role == Role::Init && begin(target).is_some());
    match RECORDED.get().filter(|(library, _)| is_due && target.identity == Some(library.identity)) {
        Some((library, config)) if !thread.is_inside_call(frame) => {
            thread.outer_frame.set(frame);
            // SAFETY: the caller says so, and the target is that library's.
            let result = unsafe { record(site, target, library, config, thread, words) };
            thread.outer_frame.set(0);
            result
        }
        // SAFETY: the caller says so.
        _ => unsafe { pass_on(target, words) },
    }
}

/// Call it before `MPI_Init`. `None` if its calls are not to be recorded.
#[cold]
fn begin(target: &Target) -> Option<()> {
    let find = || Some((Library::of(target.scope?)?, config::get()?));
    let (library, config) = guarded(|| keeping_errno(find)).flatten().filter(|_| RECORDED.get().is_none())?;
    RECORDED.set((library, config)).ok()?;
    with_tracker(|tracker| *tracker = Some(Tracker::new(Log::new(config), config.run)));
    Some(())
}

#[cold]
fn add_site(site: &Site) -> Option<SiteEntry> {
    let address = site.return_address.saturating_sub(1);
    probes::timer::ask_for_name(address);
    call_stack::with_place_of(address, |caller| {
        with_tracker(|tracker| tracker.as_mut()?.log.add_site(site.signature.name(), caller))
    })
}

#[cold]
fn add_thread() -> ThreadIdentity {
    let tid = thread_id();
    serial::use_lock();
    ThreadIdentity { tid, open_call: with_tracker(|tracker| tracker.as_mut()?.log.add_thread(tid)) }
}

#[inline(always)]
unsafe fn record(
    site: &'static Site,
    target: &Target,
    library: &'static Library,
    config: &'static Config,
    thread: &ThisThread,
    words: &mut Words,
) -> usize {
    let signature = site.signature;
    let binding = if target.lacks_large_counts { Binding::C } else { site.symbol.binding() };
    let in_python = site.is_in_mpi4py.then(|| python_sites::entry(site)).flatten();
    let entry = in_python.or_else(|| *site.entry.get_or_init(|| add_site(site)));
    let ThreadIdentity { tid, open_call } = *thread.identity.get_or_init(add_thread);
    let (site_number, now) = (entry.map_or(0, |entry| entry.number), thread.start_of_call(config.clock));
    let earlier_polls = thread.polling.take();
    let continued = earlier_polls.filter(|polls| signature.is_poll() && now - polls.end <= POLL_PAUSE_NS);
    let (start, counted_from) = continued.map_or((now, now), |polls| (polls.start, polls.end));
    let open_call = open_call.filter(|_| config.window.contains(&now));
    open_call.iter().for_each(|open| open.set(site_number, start, 0));

    // MPI overwrites the handles that it uses up, and writes statuses only if it is asked to.
    // SAFETY: the caller says so.
    let before = unsafe { Arguments::new(library, signature, binding, words) };
    let (doomed, count) = (doomed_handle(&before), before.request_count());
    let (mut few, mut many) = ([0; FEW_WORDS], Vec::new());
    let needed = count + count.max(1) * STATUS_WORDS;
    let room = match few.get_mut(..needed) {
        Some(room) => room,
        None if many.try_reserve_exact(needed).is_ok() => {
            many.resize(needed, 0);
            &mut many[..]
        }
        // SAFETY: the caller says so.
        None => return unsafe { pass_on(target, words) },
    };
    let (requests, own_statuses) = room.split_at_mut(count);
    for (index, request) in requests.iter_mut().enumerate() {
        *request = before.handle_at(Parameter::Requests, HandleKind::Request, index).unwrap_or(0);
    }
    let statuses = signature.position(Parameter::Statuses).and_then(|position| {
        if library.ignores_statuses(binding, words[position])? {
            words[position] = own_statuses.as_mut_ptr().expose_provenance();
        }
        Some(words[position])
    });
    let requests_added = REQUESTS_ADDED.load(Ordering::Relaxed);
    if signature.role == Role::Finalize {
        IS_RUNNING.store(false, Ordering::Relaxed);
    }

    // SAFETY: the caller says so, and our statuses are as many as the call can fill.
    let (result, arguments) =
        unsafe { (pass_on(target, words), Arguments::new(library, signature, binding, words)) };

    let has_succeeded = arguments.has_succeeded(result);
    let has_found_nothing = signature.is_poll() && has_succeeded && arguments.has_found_nothing();
    with_tracker(|tracker| {
        let Some(tracker) = tracker else { return };
        if let Some(polls) =
            earlier_polls.filter(|polls| continued.is_none() && polls.end - polls.start >= NOTABLE_POLLING_NS)
        {
            tracker.log.begin_call(polls.end, false);
            tracker.log.end_call(tid, polls.site, polls.start..polls.end);
        }
        let end = thread.now(config.clock);
        let totals = entry.filter(|_| config.window.contains(&end)).map(|entry| entry.totals);
        let mut bytes = 0;
        if has_found_nothing {
            thread.polling.set(Some(Polling { site: site_number, start, end }));
            open_call.iter().for_each(|open| open.set(site_number, start, end));
        } else {
            tracker.log.begin_call(end, matches!(signature.role, Role::Init | Role::Finalize));
            if has_succeeded {
                bytes =
                    tracker.follow(&Call { arguments, doomed, requests, requests_added, statuses, totals });
                REQUESTS_ADDED.store(tracker.requests.added, Ordering::Relaxed);
            }
            open_call.iter().for_each(|open| open.clear());
            tracker.log.end_call(tid, site_number, start..end);
        }
        totals.iter().for_each(|totals| {
            totals.add([1, bytes, end.saturating_sub(counted_from.max(config.window.start))])
        });
        if signature.role == Role::Finalize {
            tracker.log.finish();
        }
    });
    if signature.role == Role::Init && has_succeeded {
        IS_RUNNING.store(true, Ordering::Relaxed);
        if !library.lets_calls_overlap() {
            serial::leave_out_lock();
        }
    }
    result
}

/// A child shares its parent's chunks, and is no rank.
///
/// # Safety
/// The caller must be the only thread, and must not hold one of this probe's locks.
pub unsafe fn after_fork() {
    IS_RUNNING.store(false, Ordering::Relaxed);
    // SAFETY: the caller says so.
    unsafe {
        serial::after_fork();
        sites::after_fork();
    }
}
