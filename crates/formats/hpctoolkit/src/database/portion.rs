//! One rank's stretch of a file, in which the ranks' bytes follow each other.
//!
//! Only the first rank knows beforehand where its bytes go. The others write theirs to a file without
//! a name, and copy them into place once every length is known.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use perfloom_team::Team;

/// Opens a file that any rank may be the first to make.
pub fn open_jointly(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

pub struct Portion<'a> {
    target: &'a File,
    pub start: u64,
    waiting: Option<File>,
}

pub struct Finished {
    /// How far this rank's bytes moved.
    pub shift: u64,
    /// The end of all ranks' bytes.
    pub end: u64,
}

impl<'a> Portion<'a> {
    /// The first rank's bytes begin at `start` of `target`.
    pub fn new(team: &Team, target: &'a File, start: u64, scratch: &Path) -> io::Result<Self> {
        let waiting = (!team.is_first()).then(|| tempfile::tempfile_in(scratch)).transpose()?;
        Ok(Self { target, start, waiting })
    }

    /// `offset` is where the bytes would lie if this rank were the first.
    pub fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        match &self.waiting {
            Some(waiting) => waiting.write_all_at(bytes, offset - self.start),
            None => self.target.write_all_at(bytes, offset),
        }
    }

    /// Copies this rank's bytes into place. `end` is where they would end if this rank were the first.
    pub fn finish(mut self, team: &Team, end: u64) -> io::Result<Finished> {
        let own_length = end - self.start;
        let (shift, length) = (team.prefix_sum(own_length), team.sum(own_length));
        if let Some(mut waiting) = self.waiting {
            self.target.seek(SeekFrom::Start(self.start + shift))?;
            io::copy(&mut waiting, &mut self.target)?;
        }
        Ok(Finished { shift, end: self.start + length })
    }
}
