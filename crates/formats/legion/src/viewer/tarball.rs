//! The files in a `.tar.zst`.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use perfloom_model::limits;
use perfloom_resources::memory::Checked;

/// Visits each regular file. A sparse one is passed over, as its holes may be of any size.
pub fn for_files(
    packed: File,
    mut visit: impl FnMut(PathBuf, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let size = packed.metadata()?.len();
    let mut tar = tar::Archive::new(limits::unpacked(Checked(zstd::Decoder::new(packed)?), size));
    for member in tar.entries()? {
        let mut member = member?;
        if member.header().entry_type().is_file() {
            visit(member.path()?.into_owned(), &mut member)?;
        }
    }
    // The checksum comes after the last member.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map(drop)
}
