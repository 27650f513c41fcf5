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

/// The installed package that `file` belongs to, such as `scipy`.
pub fn package_of(file: &str) -> Option<&str> {
    let (_, inside) = PACKAGE_DIRECTORIES.iter().find_map(|directory| file.rsplit_once(directory))?;
    inside.strip_prefix('/')?.split(['/', '.']).next()
}

/// The name under which `file` is imported, without the packages that it lies in.
pub fn module_of(file: &str) -> &str {
    let path = file.trim_start_matches(FROZEN).trim_end_matches('>');
    let path = path.strip_suffix("/__init__.py").or(path.strip_suffix(".py")).unwrap_or(path);
    crate::base_name(path)
}

#[test]
fn a_file_has_its_package_and_its_module() {
    assert_eq!(package_of("/v/lib/python3.11/site-packages/scipy/stats/__init__.py"), Some("scipy"));
    assert_eq!(package_of("/usr/lib/python3/dist-packages/six.py"), Some("six"));
    assert_eq!(
        ["/app/tables.py", "/app/grid/__init__.py", "<frozen os>"].map(module_of),
        ["tables", "grid", "os"]
    );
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
