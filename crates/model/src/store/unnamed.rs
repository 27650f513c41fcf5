//! A store on its way into or out of a package. Its files have no names on disk, so they vanish however
//! the program ends.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::Path;

use memmap2::Mmap;

use super::{MANIFEST, OpenError, open_from, table_file, table_names, write_at};
use crate::{Detail, Profile, Team};

fn file_names() -> impl Iterator<Item = String> {
    table_names().map(table_file).chain([MANIFEST.to_owned()])
}

/// The files of `profile`'s store, by their names within it.
pub fn write(profile: &Profile) -> io::Result<BTreeMap<String, File>> {
    let files: BTreeMap<String, File> =
        file_names().map(|name| Ok((name, tempfile::tempfile()?))).collect::<io::Result<_>>()?;
    let path_of = |name: &str| format!("/proc/self/fd/{}", files[name].as_raw_fd()).into();
    write_at(&Team::default(), profile, &[], &path_of)?;
    Ok(files)
}

/// The files that have arrived. They are held as mappings, which take no descriptors.
#[derive(Default)]
pub struct Unpacked(BTreeMap<String, Mmap>);

impl Unpacked {
    /// A file that no store has is passed over.
    pub fn add(&mut self, name: &str, content: &mut dyn Read) -> io::Result<()> {
        if file_names().any(|known| known == name) {
            let mut file = tempfile::tempfile()?;
            io::copy(content, &mut file)?;
            // SAFETY: the file has no name, and its only descriptor is closed without another write.
            self.0.insert(name.to_owned(), unsafe { Mmap::map(&file)? });
        }
        Ok(())
    }

    /// Errors speak of the store as `shown`.
    pub fn open(mut self, shown: &Path, detail: Detail) -> Result<Profile, OpenError> {
        open_from(shown, detail, |name| self.0.remove(name).ok_or(io::ErrorKind::NotFound.into()))
    }
}
