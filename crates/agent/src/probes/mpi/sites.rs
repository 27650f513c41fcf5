//! The places from which MPI is called, each with the function that it would have reached without us.
//!
//! That is decided for each place, since a process can have several libraries with MPI's names: Python loads each
//! module with its own, and some bring a stub.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use arrayvec::ArrayVec;

use super::library::{Library, Scope, library_around};
use super::log::SiteEntry;
use super::number_map::{NumberMap, new_map, with_room};
use super::signature::{Binding, Signature};
use super::symbols::Symbol;
use super::table::SIGNATURES;
use crate::loaded;
use crate::system::{ForkSafe, keeping_errno};
use crate::thread::guarded;

/// Code that is made at run time could bring new places without end. Later ones count as one unknown place.
const MOST_SITES: usize = 1 << 14;
const UNKNOWN_PLACE: usize = 0;

pub struct Site {
    pub return_address: usize,
    pub symbol: Symbol,
    pub signature: &'static Signature,
    /// `None` if no library has the function.
    pub target: Option<Target>,
    /// Whether it lies in mpi4py, where the place that matters is the Python code that called that.
    pub is_in_mpi4py: bool,
    /// It is made at the first call that is recorded.
    pub entry: OnceLock<Option<SiteEntry>>,
}

#[derive(Clone, Copy)]
pub struct Target {
    pub address: usize,
    pub scope: Option<Scope>,
    /// The [`Scope::identity`] of the MPI library behind it. A stub has none.
    pub identity: Option<usize>,
    /// The caller wants the form for large counts, and this is the plain one.
    pub lacks_large_counts: bool,
    /// In that case its library, if that is known. Calls must get through whether or not they are recorded.
    pub plain_library: Option<&'static Library>,
}

/// Whether `path` is that of one of mpi4py's own files.
pub fn is_of_mpi4py(path: &[u8]) -> bool {
    let mut directories = path.rsplit(|&byte| byte == b'/').skip(1).take(2);
    directories.any(|name| name == b"mpi4py")
}

static SITES: ForkSafe<NumberMap<(usize, Symbol), &'static Site>> = ForkSafe::new(new_map());

/// The sites that were last used, which are found without a lock.
static RECENT: [AtomicPtr<Site>; 512] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

impl Site {
    #[inline]
    pub fn of(return_address: usize, symbol: Symbol) -> &'static Self {
        let recent = &RECENT
            [return_address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - RECENT.len().ilog2())];
        // SAFETY: it is null, or points to a site, and those are never freed.
        match unsafe { recent.load(Ordering::Acquire).as_ref() } {
            Some(site) if site.return_address == return_address && site.symbol == symbol => site,
            _ => {
                let site = Self::find_or_add(return_address, symbol);
                recent.store(std::ptr::from_ref(site).cast_mut(), Ordering::Release);
                site
            }
        }
    }

    #[cold]
    fn find_or_add(return_address: usize, symbol: Symbol) -> &'static Self {
        let sites = SITES.lock();
        let is_full = sites.len() >= MOST_SITES && !sites.contains_key(&(return_address, symbol));
        let place = if is_full { UNKNOWN_PLACE } else { return_address };
        if let Some(site) = sites.get(&(place, symbol)) {
            return site;
        }
        // The loader has a lock too, and may run code that calls MPI while it holds that.
        drop(sites);
        let find = || keeping_errno(|| Target::of(return_address, symbol));
        let target = guarded(find).unwrap_or_else(find);
        let signature = &SIGNATURES[symbol.function()];
        let site = Box::leak(Box::new(Self {
            return_address: place,
            symbol,
            signature,
            target,
            is_in_mpi4py: loaded::with_holder(return_address, |it| is_of_mpi4py(it.path)) == Some(true),
            entry: OnceLock::new(),
        }));
        with_room(&mut SITES.lock()).map_or(site, |sites| *sites.entry((place, symbol)).or_insert(site))
    }
}

/// # Safety
/// The caller must be the only thread, and must not be inside another function of this module.
pub unsafe fn after_fork() {
    // SAFETY: the caller says so. The old map is left alone, as the allocator may not be ready yet.
    std::mem::forget(unsafe { SITES.reset_in_child(new_map()) });
}

impl Target {
    fn of(return_address: usize, symbol: Symbol) -> Option<Self> {
        let find = |binding| address_of(&SIGNATURES[symbol.function()], binding, return_address);
        let wanted = find(symbol.binding());
        let lacks_large_counts = wanted.is_none() && symbol.binding() == Binding::LargeCounts;
        let address = if lacks_large_counts { find(Binding::C)? } else { wanted? };
        let scope = Scope::around(address);
        let plain_library =
            scope.filter(|_| lacks_large_counts).and_then(Library::of).map(|it| &*Box::leak(Box::new(it)));
        Some(Self {
            address,
            scope,
            identity: scope.and_then(Scope::identity),
            lacks_large_counts,
            plain_library,
        })
    }
}

/// It looks as the loader would: among the global libraries, and then among those that the caller's needs. A caller that
/// jumped has left another's return address, so at last any library will do.
fn address_of(signature: &Signature, binding: Binding, return_address: usize) -> Option<usize> {
    let mut name: ArrayVec<u8, 64> = signature.name().iter().copied().collect();
    if binding.is_fortran() {
        name.make_ascii_lowercase();
    }
    name.extend(binding.suffix().bytes().chain([0]));
    let name = CStr::from_bytes_with_nul(&name).ok()?;
    let agent = library_around(address_of as *const () as usize);
    let in_scope = |scope: Scope| scope.find(name).filter(|&address| library_around(address) != agent);
    let own = Scope::around(return_address).and_then(in_scope);
    // Open MPI makes itself global when it starts. A module that was loaded before with another library keeps that.
    let identity = |address| Scope::around(address).and_then(Scope::identity);
    let is_of_another = |&global: &usize| {
        identity(global).is_some() && own.is_some_and(|own| identity(own) != identity(global))
    };
    Scope::AFTER_AGENT
        .find(name)
        .filter(|global| !is_of_another(global))
        .or(own)
        .or_else(|| loaded_libraries().iter().find_map(|&address| in_scope(Scope::around(address)?)))
}

/// An address in each.
fn loaded_libraries() -> Vec<usize> {
    let mut list = Vec::new();
    loaded::for_each(|library| list.push(library.addresses().start));
    list
}
