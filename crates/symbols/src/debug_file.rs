//! Finding the files that hold a binary's DWARF, and checking that they are that binary's.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gimli::{EndianSlice, NativeEndian, Reader};
use object::{Object, ObjectSection};

use crate::binary::unpacked;
use crate::debuginfod::hex;
use crate::{Binary, Locator};

const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

fn by_build_id(root: &Path, id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    Some(root.join(format!(".build-id/{first:02x}/{}.debug", hex(rest))))
}

fn opened(paths: impl Iterator<Item = PathBuf>) -> impl Iterator<Item = Binary> {
    paths
        .filter(|path| path.is_file())
        .filter_map(|path| Binary::open(&path).inspect_err(perfloom_resources::memory::check).ok())
}

pub fn separate(binary: &Binary) -> Option<Binary> {
    let (id, directory) = (binary.build_id(), binary.path.parent().unwrap_or(Path::new("")));
    let link = binary.object()?.gnu_debuglink().ok().flatten();
    let system = Path::new(SYSTEM_DIRECTORY);
    let places = [
        directory.to_owned(),
        directory.join(".debug"),
        system.join(directory.strip_prefix("/").unwrap_or(directory)),
    ];
    let linked = link
        .into_iter()
        .flat_map(|(name, _)| places.iter().map(move |place| place.join(OsStr::from_bytes(name))));
    let paths = [system, directory].into_iter().filter_map(|root| by_build_id(root, id)).chain(linked);
    let found = opened(paths.filter(|path| *path != binary.path)).find(|found| match id {
        [] => link.is_some_and(|(_, checksum)| crc32fast::hash(found.data()) == checksum),
        _ => found.build_id() == id,
    });
    Some(found?.with_locator(&binary.locator))
}

impl Binary {
    /// Its `.debug_frame`, unpacked, from itself or from its debug file.
    pub fn debug_frame(&self) -> Option<Vec<u8>> {
        let of = |file: &Self| Some(unpacked(&file.object()?.section_by_name(".debug_frame")?)?.into_owned());
        of(self).or_else(|| of(&separate(self)?))
    }
}

impl Locator {
    /// The debug file of a build whose binary need not be here: the system's, or else a debuginfod server's.
    pub fn debug_file(&self, build_id: &[u8]) -> Option<Binary> {
        let installed = by_build_id(SYSTEM_DIRECTORY.as_ref(), build_id).filter(|_| !self.is_foreign());
        let of_this_build =
            |path: PathBuf| opened(std::iter::once(path)).find(|file| file.build_id() == build_id);
        let is_right = |path: &Path| of_this_build(path.to_owned()).is_some();
        let fetched = || of_this_build(self.debuginfod.as_ref()?.fetch(build_id, &is_right)?);
        Some(installed.and_then(of_this_build).or_else(fetched)?.with_locator(self))
    }
}

/// What `.debug_sup` says, which is DWARF 5's form of the link to a supplement. Both files have the section.
struct SupplementLink<'a> {
    is_supplement: bool,
    name: &'a [u8],
    checksum: &'a [u8],
}

fn supplement_link(file: &Binary) -> Option<SupplementLink<'_>> {
    let mut fields =
        EndianSlice::new(file.object()?.section_by_name(".debug_sup")?.data().ok()?, NativeEndian);
    let _version = fields.read_u16().ok()?;
    let is_supplement = fields.read_u8().ok()? != 0;
    let name = fields.read_null_terminated_slice().ok()?.slice();
    let length = fields.read_uleb128().ok()?.try_into().ok()?;
    Some(SupplementLink { is_supplement, name, checksum: fields.slice().get(..length)? })
}

/// The file in which `dwz` put what several debug files share. `None` if `debug` needs none, and `Some(None)`
/// if it is not to be found.
pub fn supplement(debug: &Binary) -> Option<Option<Binary>> {
    let standard =
        || supplement_link(debug).filter(|link| !link.is_supplement).map(|link| (link.name, link.checksum));
    let (name, id) = debug.object()?.gnu_debugaltlink().ok().flatten().or_else(standard)?;
    let name = Path::new(OsStr::from_bytes(name));
    // A debug file is often reached through a link in `.build-id`, and its tree may be unpacked anywhere.
    let spellings = [debug.path.canonicalize().unwrap_or_default(), debug.path.clone()];
    let directories = || spellings.iter().filter_map(|path| path.parent());
    let below_system = name.strip_prefix(SYSTEM_DIRECTORY).ok();
    let roots = || directories().flat_map(Path::ancestors);
    let paths = (directories().map(|directory| directory.join(name)))
        .chain(roots().filter_map(|root| Some(root.join(below_system?))))
        .chain(roots().filter_map(|root| by_build_id(root, id)))
        .chain(directories().filter_map(|directory| Some(directory.join(name.file_name()?))))
        .chain(debug.locator.redirected(&name.to_string_lossy()));
    let fits = |found: &Binary| {
        found.build_id() == id
            || supplement_link(found).is_some_and(|link| link.is_supplement && link.checksum == id)
    };
    Some(opened(debug.locator.allowed(paths).into_iter()).find(fits).or_else(|| debug.locator.debug_file(id)))
}

/// The package of a binary's split DWARF, which lies beside it. It is checked unit by unit.
pub fn package(binary: &Binary) -> Option<Binary> {
    opened(binary.locator.candidates(&format!("{}.dwp", binary.path.display())).into_iter()).next()
}

/// The files that may be the `.dwo` which the compiler wrote to `name`, while it ran in `directory`.
pub fn split_objects(binary: &Binary, directory: &str, name: &str) -> impl Iterator<Item = Binary> + use<> {
    let mut paths = binary.locator.candidates(&Path::new(directory).join(name).to_string_lossy());
    let moved = [name, perfloom_model::base_name(name)].map(|name| binary.path.with_file_name(name));
    paths.extend(binary.locator.allowed(moved.into_iter()));
    opened(paths.into_iter())
}
