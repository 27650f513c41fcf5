//! A store as one `.tar.zst`. Our archives carry one, as tiles have no place for counters, marks or
//! call trees, and round sizes.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};

use perfloom_model::{Detail, Profile, limits, store};

pub const NAME: &str = "profile.loom.tar.zst";

/// Columns of ids and times gain little from more.
const ZSTD_LEVEL: i32 = 3;

pub fn write(profile: &Profile, out: impl Write) -> io::Result<()> {
    let scratch = tempfile::tempdir()?;
    store::write(profile, &[], scratch.path())?;
    let mut names: Vec<_> =
        fs::read_dir(scratch.path())?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    names.sort();
    let mut encoder = zstd::Encoder::new(out, ZSTD_LEVEL)?;
    encoder.include_checksum(true)?;
    let mut tar = tar::Builder::new(encoder);
    tar.mode(tar::HeaderMode::Deterministic);
    for name in names {
        tar.append_path_with_name(
            scratch.path().join(&name),
            std::path::Path::new("profile.loom").join(name),
        )?;
    }
    tar.into_inner()?.finish().map(drop)
}

/// The files are deleted at once; their mappings keep the data.
pub(super) fn open(packed: impl Read, detail: Detail) -> io::Result<Profile> {
    let scratch = tempfile::tempdir()?;
    // A server does not say how long it is, and the limit on unpacking depends on that.
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut limits::WHOLE_FILE.guard(packed), &mut copy)?;
    copy.rewind()?;
    super::tarball::for_files(copy, |path, member| match path.file_name() {
        Some(name) => io::copy(member, &mut File::create(scratch.path().join(name))?).map(drop),
        None => Ok(()),
    })?;
    store::open(scratch.path(), detail).map_err(io::Error::other)
}
