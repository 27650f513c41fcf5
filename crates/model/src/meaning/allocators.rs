//! Which functions only get memory on behalf of their callers.

use super::activities::starts_with_any;
use super::templates::without_return_type;
use crate::codes::{Activity, CodeKind};
use crate::profile::Profile;
use crate::tables::Scope;

/// How the file names of allocators' libraries begin.
const LIBRARIES: &[&str] = &["libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc", "libmemkind"];

/// How the names begin of the functions that do an allocator's own work, wherever they are linked.
#[rustfmt::skip]
const ALLOCATORS: &[&str] = &[
    "operator new", "operator delete", "_int_malloc", "_int_free", "_int_realloc", "malloc_consolidate", "sysmalloc",
    "cfree", "je_", "tcmalloc::", "mi_malloc", "mi_free", "_mi_", "__rust_alloc", "__rust_dealloc", "__rust_realloc",
    "__rdl_", "__rustc::__rust_alloc", "__rustc::__rust_dealloc", "__rustc::__rust_realloc", "__rustc::__rdl_",
];

/// The same for well-known wrappers, and for standard libraries that are compiled into their users.
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "std::", "__gnu_cxx::", "alloc::", "<alloc::", "core::", "<core::", "<std::", "hashbrown::", "xmalloc", "xcalloc",
    "xrealloc", "xstrdup", "g_malloc", "g_realloc", "Perl_safesys", "_PyMem_", "PyMem_", "_PyObject_Malloc",
    "PyObject_Malloc", "PyDataMem_", "PetscMalloc", "fftw_malloc", "gk_malloc", "H5MM_", "Eigen::internal::",
    "Kokkos::Impl::", "Kokkos::HostSpace::", "LAMMPS_NS::Memory::", "c10::alloc_cpu", "blas_memory_alloc",
];

/// The same for the functions that get pages for a garbage collector: GCC's, Boehm's, Julia's, R's, V8's and Java's.
#[rustfmt::skip]
const COLLECTORS: &[&str] = &[
    "ggc_", "GC_", "jl_gc_", "ijl_gc_", "GetNewPage", "v8::base::OS::", "os::Linux::commit_memory", "os::pd_commit_memory",
];

/// Parts of the paths of standard libraries' sources. An inlined function often has a bare name, and only these tell.
const STANDARD_SOURCES: &[&str] = &["/include/c++/", "/rustc/", "/rustlib/src/"];

/// Whether time in the function is time in an allocator.
pub fn is_allocator(profile: &Profile, scope: Scope) -> bool {
    scope.code == CodeKind::NATIVE
        && (scope.activity == Activity::MEMORY
            || starts_with_any(profile.base_name(scope.module), LIBRARIES)
            || starts_with_any(&profile.strings[scope.name], ALLOCATORS))
}

/// Whether the function gets memory that a collector hands out, and takes back only when it chooses to.
pub fn is_collector(profile: &Profile, scope: Scope) -> bool {
    scope.code == CodeKind::NATIVE && starts_with_any(&profile.strings[scope.name], COLLECTORS)
}

/// Whether what the function allocates is better known by its caller.
pub fn allocates_for_caller(profile: &Profile, scope: Scope) -> bool {
    let is_wrapper = || starts_with_any(without_return_type(&profile.strings[scope.name]), WRAPPERS);
    let is_standard = || STANDARD_SOURCES.iter().any(|part| profile.strings[scope.file].contains(part));
    scope.is_system != 0
        || is_allocator(profile, scope)
        || (scope.code == CodeKind::NATIVE && (is_wrapper() || is_standard()))
}
