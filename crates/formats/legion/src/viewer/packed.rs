//! A store as one `.tar.zst`. Our archives carry one, as tiles have no place for counters, marks or
//! call trees, and round sizes.

use std::io::{self, Read, Seek, Write};
use std::path::Path;

use perfloom_model::store::unnamed;
use perfloom_model::{Detail, Profile, limits};

pub const NAME: &str = "profile.loom.tar.zst";

/// Columns of ids and times gain little from more.
const ZSTD_LEVEL: i32 = 3;

const DIRECTORY: &str = "profile.loom";

pub fn write(profile: &Profile, out: impl Write) -> io::Result<()> {
    let files = unnamed::write(profile)?;
    let mut encoder = zstd::Encoder::new(out, ZSTD_LEVEL)?;
    encoder.include_checksum(true)?;
    let mut tar = tar::Builder::new(encoder);
    tar.mode(tar::HeaderMode::Deterministic);
    // Some file systems keep zeros as holes, and our reader passes over sparse members.
    tar.sparse(false);
    for (name, mut file) in files {
        tar.append_file(Path::new(DIRECTORY).join(name), &mut file)?;
    }
    tar.into_inner()?.finish().map(drop)
}

pub(super) fn open(packed: impl Read, detail: Detail) -> io::Result<Profile> {
    // A server does not say how long it is, and the limit on unpacking depends on that.
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut limits::WHOLE_FILE.guard(packed), &mut copy)?;
    copy.rewind()?;
    let mut files = unnamed::Unpacked::default();
    super::tarball::for_files(copy, |path, member| {
        files.add(&path.file_name().unwrap_or_default().to_string_lossy(), member)
    })?;
    files.open(Path::new(DIRECTORY), detail).map_err(io::Error::other)
}
