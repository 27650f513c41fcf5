//! Which package of the system has the debug information of a binary.

use std::ffi::OsStr;
use std::path::Path;

use object::{Object, ObjectSection};

use crate::Binary;

/// It has a file `PACKAGE.list` or `PACKAGE:ARCHITECTURE.list` for each package, with a path on each line.
const DPKG_LISTS: &str = "/var/lib/dpkg/info";

#[derive(Debug, PartialEq, Eq)]
pub enum DebugPackage {
    Named(String),
    /// The binary lies among the system's, and its package is not known.
    Unknown,
}

/// It goes into advice, which a user may paste into a shell.
fn is_package_name(name: &&str) -> bool {
    (1..100).contains(&name.len()) && name.chars().all(|it| it.is_ascii_alphanumeric() || "+-._".contains(it))
}

fn debian(package: &str) -> DebugPackage {
    let python = package.trim_start_matches("lib").split('-').next().filter(|it| it.starts_with("python3."));
    DebugPackage::Named(match python {
        Some(python) => format!("{python}-dbg"),
        None if package == "libc6" => "libc6-dbg".to_owned(),
        None => format!("{package}-dbgsym"),
    })
}

/// By the note that the package's builder has left in the binary. Its text is JSON.
fn by_note(binary: &Binary) -> Option<DebugPackage> {
    let note = binary.object()?.section_by_name(".note.package")?.data().ok()?;
    // Three words and the owner's name, `FDO`, come first.
    let text = note.get(16..)?.split(|&byte| byte == 0).next()?;
    let fields: serde_json::Value = serde_json::from_slice(text).ok()?;
    let name = fields["name"].as_str().filter(is_package_name)?;
    match fields["type"].as_str()? {
        "rpm" => Some(DebugPackage::Named(format!("{name}-debuginfo"))),
        "deb" => Some(debian(if name == "glibc" { "libc6" } else { name })),
        _ => None,
    }
}

fn by_dpkg(path: &str) -> Option<DebugPackage> {
    // `/lib` is a link to `/usr/lib`, and a package may list either.
    let spellings = [path, path.strip_prefix("/usr").unwrap_or(path)];
    let lists = Path::new(DPKG_LISTS).read_dir().ok()?.flatten().map(|entry| entry.path());
    let list = lists.filter(|list| list.extension() == Some(OsStr::new("list"))).find(|list| {
        std::fs::read_to_string(list).is_ok_and(|text| text.lines().any(|line| spellings.contains(&line)))
    })?;
    list.file_stem()?.to_str()?.split(':').next().filter(is_package_name).map(debian)
}

/// `None` for a binary that seems to be the user's own. Without `may_open`, only its path is looked at.
pub fn debug_package(path: &str, may_open: bool) -> Option<DebugPackage> {
    let is_systems =
        ["/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/"].iter().any(|start| path.starts_with(start))
            && !path.starts_with("/usr/local/");
    let binary = (may_open && Path::new(path).is_file()).then(|| Binary::open(path.as_ref()).ok()).flatten();
    // Debian's notes name the source package, and its debug packages go by the binary one.
    let listed = binary.as_ref().filter(|_| is_systems).and_then(|_| by_dpkg(path));
    listed.or_else(|| by_note(binary.as_ref()?)).or(is_systems.then_some(DebugPackage::Unknown))
}
