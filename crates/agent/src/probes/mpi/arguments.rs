//! Reading a call's arguments by their meaning, in C and in Fortran alike.
//!
//! A pointer is followed only where MPI itself has just done so, or is about to.

use std::ffi::c_int;

use super::library::{Handle, HandleKind, Library};
use super::signature::{Binding, MOST_ARGUMENTS, Parameter, Signature};

pub type Words = [usize; MOST_ARGUMENTS];

pub struct Arguments<'a> {
    pub library: &'static Library,
    pub signature: &'static Signature,
    pub binding: Binding,
    words: &'a Words,
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `words` must be the arguments of a correct call of that function, to `library`.
    #[inline]
    pub unsafe fn new(
        library: &'static Library,
        signature: &'static Signature,
        binding: Binding,
        words: &'a Words,
    ) -> Self {
        Self { library, signature, binding, words }
    }

    /// The argument as it was passed.
    #[inline]
    pub fn word(&self, parameter: Parameter) -> Option<usize> {
        Some(self.words[self.signature.position(parameter)?])
    }

    /// Whether the call succeeded. `result` is what the function returned.
    #[inline]
    pub fn has_succeeded(&self, result: usize) -> bool {
        if !self.binding.is_fortran() {
            return result as c_int == 0;
        }
        // SAFETY: Fortran passes an address for the error code, or null where that is optional.
        unsafe { (self.words[self.signature.fortran_error()] as *const c_int).as_ref() }
            .is_none_or(|&code| code == 0)
    }

    /// An integer of an array, or the one that an argument points to.
    #[inline]
    pub fn element(&self, parameter: Parameter, index: usize) -> Option<c_int> {
        // SAFETY: callers stay within the length that the call itself gives.
        self.word(parameter)
            .filter(|&address| address != 0)
            .map(|address| unsafe { *(address as *const c_int).add(index) })
    }

    /// An integer that C passes by value.
    #[inline]
    pub fn integer(&self, parameter: Parameter) -> Option<c_int> {
        if self.binding.is_fortran() {
            self.element(parameter, 0)
        } else {
            Some(self.word(parameter)? as c_int)
        }
    }

    #[inline]
    pub fn count(&self, parameter: Parameter) -> Option<u64> {
        let count = match self.binding {
            Binding::LargeCounts => self.word(parameter)? as i64,
            _ => self.integer(parameter)?.into(),
        };
        Some(count.max(0) as u64)
    }

    /// One of an array of counts.
    fn count_at(&self, parameter: Parameter, index: usize) -> Option<u64> {
        let count = match self.binding {
            // SAFETY: as for `element`.
            Binding::LargeCounts => unsafe {
                *(self.word(parameter).filter(|&address| address != 0)? as *const i64).add(index)
            },
            _ => self.element(parameter, index)?.into(),
        };
        Some(count.max(0) as u64)
    }

    /// A handle of an array, or the one that an argument points to.
    #[inline]
    pub fn handle_at(&self, parameter: Parameter, kind: HandleKind, index: usize) -> Option<Handle> {
        if self.binding.is_fortran() {
            Some(self.library.handle_from_fortran(kind, self.element(parameter, index)?))
        } else if self.library.has_wide(kind) {
            // SAFETY: as for `element`.
            self.word(parameter)
                .filter(|&address| address != 0)
                .map(|address| unsafe { *(address as *const Handle).add(index) })
        } else {
            Some(self.element(parameter, index)? as u32 as Handle)
        }
    }

    /// A handle that C passes by value.
    #[inline]
    pub fn handle(&self, parameter: Parameter, kind: HandleKind) -> Option<Handle> {
        if self.binding.is_fortran() {
            return self.handle_at(parameter, kind, 0);
        }
        let word = self.word(parameter)?;
        Some(if self.library.has_wide(kind) { word } else { word as u32 as Handle })
    }

    /// The size of `count` elements. The call must have succeeded, and have used the type unless the count is 0.
    #[inline]
    pub fn bytes(&self, count: u64, datatype: impl FnOnce() -> Option<Handle>) -> u64 {
        // SAFETY: the library has just accepted the type.
        let size = (count > 0)
            .then(datatype)
            .flatten()
            .map_or(0, |datatype| unsafe { self.library.type_size(datatype) });
        size.saturating_mul(count)
    }

    /// The size of the call's one buffer. A call without a count has one element.
    #[inline]
    pub fn buffer_bytes(&self) -> u64 {
        self.bytes(self.count(Parameter::Count).unwrap_or(1), || {
            self.handle(Parameter::Type, HandleKind::Type)
        })
    }

    /// The size of this rank's own block in a collective. Only arguments that `MPI_IN_PLACE` leaves valid are read.
    pub fn own_block_bytes(&self, rank: u32) -> u64 {
        let is_root =
            self.signature.has(Parameter::RootType) && self.integer(Parameter::Root) == Some(rank as c_int);
        let (one, each, datatype) = match is_root {
            true => (Parameter::RootCount, Parameter::RootCounts, Parameter::RootType),
            false => (Parameter::Count, Parameter::Counts, Parameter::Type),
        };
        let count = self.count(one).or_else(|| self.count_at(each, rank as usize));
        self.bytes(count.unwrap_or(0), || self.handle(datatype, HandleKind::Type))
    }

    /// The size of this rank's blocks for all `ranks` in a collective.
    pub fn all_blocks_bytes(&self, ranks: u32) -> u64 {
        let one_type = || self.handle(Parameter::Type, HandleKind::Type);
        if let Some(count) = self.count(Parameter::Count) {
            return self.bytes(count.saturating_mul(ranks.into()), one_type);
        }
        let count_of = |rank| self.count_at(Parameter::Counts, rank).unwrap_or(0);
        if self.signature.has(Parameter::Type) {
            return self.bytes((0..ranks as usize).map(count_of).sum(), one_type);
        }
        let bytes_of =
            |rank| self.bytes(count_of(rank), || self.handle_at(Parameter::Types, HandleKind::Type, rank));
        (0..ranks as usize).map(bytes_of).fold(0, u64::saturating_add)
    }

    /// How many requests the call is given.
    #[inline]
    pub fn request_count(&self) -> usize {
        match self.integer(Parameter::Length) {
            Some(length) => length.max(0) as usize,
            None => usize::from(self.signature.has(Parameter::Requests)),
        }
    }

    /// Whether a poll has found nothing.
    #[inline]
    pub fn has_found_nothing(&self) -> bool {
        self.element(Parameter::Flag, 0).or_else(|| self.element(Parameter::Completed, 0)) == Some(0)
    }

    /// The indices that a call gives for the requests that it has completed, unless that is all of them.
    #[inline]
    fn indices(&self) -> Option<impl Iterator<Item = c_int> + Clone> {
        let (parameter, count) = match self.signature.has(Parameter::Index) {
            true => (Parameter::Index, 1),
            false => (Parameter::Indices, self.element(Parameter::Completed, 0)?.max(0) as usize),
        };
        Some((0..count.min(self.request_count())).filter_map(move |at| self.element(parameter, at)))
    }

    /// The index of the first request. Some releases of MPICH count from 0 in `mpi_f08`, against the standard. That
    /// shows in which of the handles from `before` the call are gone.
    fn first_index(&self, indices: impl Iterator<Item = c_int> + Clone, before: &[Handle]) -> c_int {
        let is_gone = |index: c_int| {
            let at = index as usize;
            before
                .get(at)
                .is_some_and(|&old| self.handle_at(Parameter::Requests, HandleKind::Request, at) != Some(old))
        };
        let fits = |first: c_int| indices.clone().all(|index| is_gone(index.wrapping_sub(first)));
        match self.binding {
            Binding::C | Binding::LargeCounts => 0,
            Binding::Fortran => 1,
            Binding::Fortran08 | Binding::Fortran08Descriptors => c_int::from(fits(1) || !fits(0)),
        }
    }

    /// Calls `visit` with the position of each request that a wait or a test has completed, and that of its status.
    /// `before` are the handles that it was given.
    #[inline]
    pub fn for_each_completed(&self, before: &[Handle], mut visit: impl FnMut(usize, usize)) {
        let Some(indices) = self.indices() else {
            return (0..before.len()).for_each(|request| visit(request, request));
        };
        let first = self.first_index(indices.clone(), before);
        for (status, index) in indices.enumerate() {
            // Where no request was active, MPI gives a negative number.
            if let Some(request) = index.checked_sub(first).and_then(|request| usize::try_from(request).ok())
            {
                visit(request, status);
            }
        }
    }
}
