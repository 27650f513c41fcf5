//! The names of the code that stands between a program and its files.

use crate::profile::Profile;
use crate::tables::Scope;

/// The C library's functions that turn numbers into text, once the marks of its aliases are off.
#[rustfmt::skip]
pub(super) const FORMATTING_CALLS: &[&str] = &[
    "printf", "fprintf", "sprintf", "snprintf", "dprintf", "asprintf", "vprintf", "vfprintf", "vsprintf", "vsnprintf",
    "vdprintf", "vasprintf", "printf_chk", "fprintf_chk", "sprintf_chk", "snprintf_chk", "vprintf_chk", "vfprintf_chk",
    "vsprintf_chk", "vsnprintf_chk", "vfprintf_internal", "vsnprintf_internal", "vsprintf_internal", "printf_fp",
    "printf_fp_l", "strfromd", "strfromf", "gcvt", "ecvt_r", "fcvt_r",
];

/// How the names of other libraries' functions begin that do so.
#[rustfmt::skip]
pub(super) const FORMATTING_PREFIXES: &[&str] = &[
    "std::num_put<", "std::ostream::_M_insert<", "std::to_chars", "std::to_string", "std::__cxx11::to_string",
    "std::__format::", "std::vformat", "fmt::v", "core::fmt::float", "core::fmt::num", "for_write_seq_fmt",
    "for_write_seq_lis", "PyOS_double_to_string", "Py_dg_dtoa", "savetxt", "NDFrame.to_csv", "JSONEncoder.iterencode",
    "make_iterencode.",
];

/// How the file names begin of the libraries through which programs read and write.
const IO_LIBRARIES: &[&str] = &[
    "libhdf5",
    "libnetcdf",
    "libpnetcdf",
    "libadios",
    "libcfitsio",
    "libsqlite3",
    "libz.",
    "libifcore",
    "libflang",
    "libasan",
    "libtsan",
    "libpython",
];

/// What the paths have of headers and modules whose code is inlined into a program, or runs beside it.
const LIBRARY_DIRECTORIES: &[&str] = &["/usr/include/", "/include/c++/", "/lib-dynload/", "/rustc/"];

/// How the paths begin of the binaries that come with the system.
const SYSTEM_DIRECTORIES: &[&str] = &["/usr/lib", "/usr/bin/", "/lib/", "/lib64/", "/bin/"];

/// Whether a function is of such a library, or is installed, so that a user who looks for a line wants its caller's.
pub fn is_library_code(profile: &Profile, scope: Scope) -> bool {
    let paths = [&profile.strings[scope.file], &profile.strings[scope.module]];
    IO_LIBRARIES.iter().any(|library| profile.base_name(scope.module).starts_with(library))
        || SYSTEM_DIRECTORIES.iter().any(|directory| profile.strings[scope.module].starts_with(directory))
        || paths.iter().any(|path| {
            super::python_files::is_library(path)
                || LIBRARY_DIRECTORIES.iter().any(|directory| path.contains(directory))
        })
}
