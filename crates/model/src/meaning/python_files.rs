//! Whose code a Python file is, by its path.

/// The modules that are built into the interpreter have such a name in place of a path.
const FROZEN: &str = "<frozen ";

const PACKAGE_DIRECTORIES: [&str; 2] = ["site-packages", "dist-packages"];

fn is_installed_package(path: &str) -> bool {
    path.split('/').any(|directory| PACKAGE_DIRECTORIES.contains(&directory))
}

/// Whether the file comes with the interpreter.
pub fn is_standard_library(path: &str) -> bool {
    let is_in_library = ["/lib/python3.", "/lib64/python3."].iter().any(|directory| path.contains(directory));
    path.starts_with(FROZEN) || (is_in_library && !is_installed_package(path))
}

/// Whether the file comes with the interpreter or with an installed package, and so is seldom the user's to change.
pub fn is_library(path: &str) -> bool {
    is_standard_library(path) || is_installed_package(path)
}

#[test]
fn a_package_is_a_library_and_not_the_standard_one() {
    let paths = [
        "<frozen importlib._bootstrap>",
        "/opt/conda/lib/python3.14t/asyncio/events.py",
        "/venv/lib/python3.11/site-packages/pandas/core/apply.py",
        "/home/me/python3.11/lib/solver.py",
    ];
    let kinds = paths.map(|path| (is_standard_library(path), is_library(path)));
    assert_eq!(kinds, [(true, true), (true, true), (false, true), (false, false)]);
}
