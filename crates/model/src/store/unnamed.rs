//! A store on its way into or out of a package, and a server's own copy of one. Its files have no names on
//! disk, so they vanish however the program ends.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memmap2::MmapMut;
use perfloom_team::Team;

use super::error::OpenError;
use super::manifest::{MANIFEST, table_file, table_names};
use super::mapping::Mapping;
use super::read::open_from;
use super::write::write_at;
use crate::profile::{Detail, Profile};

fn file_names() -> impl Iterator<Item = String> {
    table_names().into_iter().map(table_file).chain([MANIFEST.to_owned()])
}

/// The files of `profile`'s store, by their names within it.
pub fn write(profile: &Profile) -> io::Result<BTreeMap<String, File>> {
    let files: BTreeMap<String, File> =
        file_names().map(|name| Ok((name, tempfile::tempfile()?))).collect::<io::Result<_>>()?;
    let path_of = |name: &str| format!("/proc/self/fd/{}", files[name].as_raw_fd()).into();
    write_at(&Team::default(), profile, &[], &path_of)?;
    Ok(files)
}

fn map_unnamed(content: &mut impl Read) -> io::Result<Mapping> {
    let mut file = tempfile::tempfile()?;
    io::copy(content, &mut file)?;
    Mapping::of_file(&file)
}

/// The copy is a file in `TMPDIR`, whose pages the kernel can drop. If there is no room there, it is in memory.
fn copy_of(path: &Path) -> io::Result<Mapping> {
    let mut original = File::open(path)?;
    map_unnamed(&mut original).or_else(|_| {
        let mut memory = MmapMut::map_anon(original.metadata()?.len() as usize)?;
        original.read_exact_at(&mut memory, 0)?;
        memory.make_read_only().map(Mapping::in_memory)
    })
}

/// Opens a copy that only this process has. It stays whole if the store is overwritten in place, as by `cp`.
pub fn open_copy(directory: &Path, detail: Detail) -> Result<Profile, OpenError> {
    open_from(directory, detail, &mut |name| copy_of(&directory.join(name)))
}

/// The files that have arrived. They are held as mappings, which take no descriptors.
#[derive(Default)]
pub struct Unpacked(BTreeMap<String, Mapping>);

impl Unpacked {
    /// A file that this release does not know is passed over. If it is a table, opening counts its rows.
    pub fn add(&mut self, name: &str, mut content: &mut dyn Read) -> io::Result<()> {
        if file_names().any(|known| known == name) {
            self.0.insert(name.to_owned(), map_unnamed(&mut content)?);
        }
        Ok(())
    }

    /// Errors speak of the store as `shown`.
    pub fn open(mut self, shown: &Path, detail: Detail) -> Result<Profile, OpenError> {
        open_from(shown, detail, &mut |name| self.0.remove(name).ok_or(io::ErrorKind::NotFound.into()))
    }
}
