//! The one way to the text of a source file.
//!
//! A profile, and a store's `sources` table, can name any path. So the check is made here, where the
//! file is opened, and it trusts nothing that was stored.

mod audience;
mod watch;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub use audience::Audience;
pub use watch::SourceWatch;

/// The endings of source files, in lower case. `docs/privacy.md` lists them too.
const SOURCE_ENDINGS: &str = "c h cc cp cpp cxx c++ cppm ixx hh hp hpp hxx h++ icc inc inl ipp tcc tpp txx \
    cu cuh hip cl ispc upc ptx s sx asm f for ftn fpp fypp fh f77 f90 f95 f03 f08 f18 cuf \
    rs go zig d nim swift chpl rg jl lua py pyx pxd pxi r m mm java kt scala js mjs ts ml hs adb ads pas \
    l ll y yy";

/// Why the text of a file is not shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoText {
    /// No regular file is there, or it cannot be read.
    NotFound,
    /// It has no source's ending, and the user did not name its directory.
    NotSource,
    /// Not everyone may read it, and everyone would see it.
    NotPublic,
    /// What is being made goes into a store, which holds no source text.
    NotForStores,
}

/// A directory that the user named with `-I`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IncludedDirectory {
    /// Absolute, and without links.
    pub path: PathBuf,
    /// The directories below it are meant too.
    pub is_recursive: bool,
}

/// What the user of this process allows. It is never stored, as it must not come from an input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceAccess {
    pub included: Vec<IncludedDirectory>,
    /// Only files that every user of the host may read are opened.
    pub only_public: bool,
    /// The input is of another machine, so the binaries that it names are not to be opened.
    pub is_foreign: bool,
    /// What is made of the profile goes into a store, so no file is opened.
    pub is_for_store: bool,
}

pub struct SourceFile {
    pub file: File,
    /// Absolute, and without links or `..`.
    pub path: PathBuf,
}

fn has_source_ending(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    SOURCE_ENDINGS.split(' ').any(|known| ending.eq_ignore_ascii_case(known))
}

impl IncludedDirectory {
    fn holds(&self, file: &Path) -> bool {
        if self.is_recursive { file.starts_with(&self.path) } else { file.parent() == Some(&self.path) }
    }
}

impl SourceAccess {
    /// Opens a source file, and tells every [`SourceWatch`]. A link is judged by the file that it leads to.
    pub fn open(&self, path: &Path) -> Result<SourceFile, NoText> {
        if self.is_for_store {
            return Err(NoText::NotForStores);
        }
        let path = path.canonicalize().map_err(|_| NoText::NotFound)?;
        // Merely opening a device can act on it.
        if !path.is_file() {
            return Err(NoText::NotFound);
        }
        if !has_source_ending(&path) && !self.included.iter().any(|directory| directory.holds(&path)) {
            return Err(NoText::NotSource);
        }
        if self.only_public && Audience::of_path(&path, None) != Audience::Everyone {
            return Err(NoText::NotPublic);
        }
        // A link or a pipe may have taken the file's place since those checks.
        let opened = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path);
        let file = opened.map_err(|_| NoText::NotFound)?;
        if !file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Err(NoText::NotFound);
        }
        watch::note_opened(&path);
        Ok(SourceFile { file, path })
    }
}

#[test]
fn the_manual_lists_the_same_endings() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/privacy.md")).unwrap();
    let (_, rest) = manual.split_once("```text\n").unwrap();
    let (listed, _) = rest.split_once("```").unwrap();
    assert_eq!(Vec::from_iter(listed.split_whitespace()), Vec::from_iter(SOURCE_ENDINGS.split(' ')));
}
