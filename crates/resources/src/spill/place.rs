//! The directory on whose disk the blocks go.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use nix::sys::resource::Resource;
use nix::sys::statfs::statfs;
use nix::sys::statvfs::fstatvfs;
use nix::unistd::{AccessFlags, access};

use crate::limits::soft_limit;

const TMPFS_RAMFS: [u32; 2] = [0x0102_1994, 0x8584_58f6];
const EXT4_XFS_BTRFS_OVERLAY_ZFS_F2FS: [u32; 6] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010];

/// The disk is shared with other programs, so this much of it stays free, or a twentieth if that is less.
const SPARED_BYTES: u64 = 1 << 30;

pub(super) struct Place {
    pub directory: PathBuf,
    /// Its disk is this host's own.
    pub is_local: bool,
}

impl Place {
    /// The first temporary directory that is not itself in memory.
    pub fn choose() -> Option<Self> {
        [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()].into_iter().find_map(|directory: PathBuf| {
            access(&directory, AccessFlags::W_OK | AccessFlags::X_OK).ok()?;
            let kind = statfs(&directory).ok()?.filesystem_type().0 as u32;
            let is_local = EXT4_XFS_BTRFS_OVERLAY_ZFS_F2FS.contains(&kind);
            (!TMPFS_RAMFS.contains(&kind)).then_some(Self { directory, is_local })
        })
    }

    /// The file has no name, so it vanishes however the process ends.
    pub fn unnamed_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.directory)
    }

    /// Takes the disk's blocks for `bytes` of `file` now. Otherwise a full disk would be a SIGBUS later.
    #[allow(clippy::useless_conversion, reason = "the types of the counts differ between platforms")]
    pub fn reserve(&self, file: &File, bytes: Range<usize>) -> io::Result<()> {
        // Passing this limit raises a signal that ends the process.
        if soft_limit(Resource::RLIMIT_FSIZE).is_some_and(|most| bytes.end as u64 > most) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let disk = fstatvfs(file)?;
        let in_bytes =
            |blocks: libc::fsblkcnt_t| u64::from(blocks).saturating_mul(disk.fragment_size().into());
        let spared = SPARED_BYTES.min(in_bytes(disk.blocks()) / 20);
        if in_bytes(disk.blocks_available()).saturating_sub(spared) < bytes.len() as u64 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        loop {
            // SAFETY: the call takes no pointers.
            match unsafe { libc::posix_fallocate(file.as_raw_fd(), bytes.start as _, bytes.len() as _) } {
                0 => return Ok(()),
                libc::EINTR => {}
                code => return Err(io::Error::from_raw_os_error(code)),
            }
        }
    }
}
