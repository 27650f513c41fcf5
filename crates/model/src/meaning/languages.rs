//! The language that a function was written in, as far as its file and its name tell.

use super::templates::without_return_type;
use crate::codes::CodeKind;
use crate::ids::StrId;
use crate::profile::Profile;
use crate::tables::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Fortran,
    Python,
    Rust,
}

const ENDINGS: [(Language, &[&str]); 5] = [
    (Language::C, &["c"]),
    (Language::Cpp, &["cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "cu", "hip"]),
    (Language::Fortran, &["f", "for", "f77", "f90", "f95", "f03", "f08"]),
    (Language::Python, &["py", "pyx"]),
    (Language::Rust, &["rs"]),
];

/// What the names have of gfortran's and Intel's procedures in modules, and of their main programs.
const FORTRAN_MARKS: [&str; 3] = ["_MOD_", "_mp_", "MAIN__"];

fn of_native(file: &str, name: &str) -> Option<Language> {
    let ending = file.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).unwrap_or_default();
    let by_file = ENDINGS.iter().find(|(_, endings)| endings.contains(&ending.as_str()));
    // Only C++ puts the types of a function's parameters into its name.
    let is_cpp = name.contains('(') && name.contains("::");
    let is_fortran = FORTRAN_MARKS.iter().any(|mark| name.contains(mark));
    by_file
        .map(|&(language, _)| language)
        .or(is_cpp.then_some(Language::Cpp))
        .or(is_fortran.then_some(Language::Fortran))
}

pub fn language_of(profile: &Profile, scope: Scope) -> Option<Language> {
    match scope.code {
        CodeKind::INTERPRETED => Some(Language::Python),
        _ => of_native(&profile.strings[scope.file], &profile.strings[scope.name]),
    }
}

/// Whether the function is of the standard library of Rust or C++, and has no lines that would tell so.
pub fn has_standard_name(profile: &Profile, scope: Scope) -> bool {
    let name = without_return_type(&profile.strings[scope.name]).trim_start_matches('<');
    profile.strings[scope.file].is_empty() && name.starts_with("std::")
}

/// Whether the binary was seen to start as Rust's programs and their threads do.
pub fn is_rust_program(profile: &Profile, module: StrId) -> bool {
    let starts_rust = |scope: Scope| profile.strings[scope.name].contains("__rust_begin_short_backtrace");
    profile.scopes.rows().any(|scope| scope.module == module && starts_rust(scope))
}

#[test]
fn the_file_decides_and_without_one_the_name() {
    assert_eq!(of_native("/src/flow.F90", "step"), Some(Language::Fortran));
    assert_eq!(of_native("src/mesh.rs", "mesh::refine"), Some(Language::Rust));
    assert_eq!(of_native("", "Mesh::refine(int)"), Some(Language::Cpp));
    assert_eq!(of_native("", "__grid_MOD_step"), Some(Language::Fortran));
    assert_eq!(of_native("mesh.h", "refine"), None);
}
