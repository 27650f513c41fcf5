//! Who may read a file, as its mode and the directories above it say.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Those who can surely read something. Where the mode does not tell, that is only the owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Owner,
    /// The owner, and the members of the group with this id.
    Group(u32),
    Everyone,
}

/// With an access control list, the mode's group bits are only a mask, and single users may be shut out.
fn has_access_list(path: &Path) -> bool {
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return true };
    // SAFETY: both strings end in a zero byte, and with a size of 0 nothing is written.
    unsafe { libc::getxattr(path.as_ptr(), c"system.posix_acl_access".as_ptr(), std::ptr::null_mut(), 0) > 0 }
}

impl Audience {
    /// Who may read the file, or pass through the directory, once they have reached it.
    pub fn of_entry(path: &Path) -> Self {
        let Ok(metadata) = path.metadata() else { return Self::Owner };
        let (group_bit, others_bit) =
            if metadata.is_dir() { (libc::S_IXGRP, libc::S_IXOTH) } else { (libc::S_IRGRP, libc::S_IROTH) };
        if metadata.mode() & group_bit == 0 || has_access_list(path) {
            Self::Owner
        } else if metadata.mode() & others_bit == 0 {
            Self::Group(metadata.gid())
        } else {
            Self::Everyone
        }
    }

    /// Who may reach and read `path`. Directories that are also above `output` guard that just as well, so
    /// they do not count. Both paths are absolute and without links.
    pub fn of_path(path: &Path, output: Option<&Path>) -> Self {
        let is_above_output = |directory: &Path| {
            output.and_then(Path::parent).is_some_and(|place| place.starts_with(directory))
        };
        let entries = path.ancestors().take_while(|entry| !is_above_output(entry));
        entries.map(Self::of_entry).fold(Self::Everyone, Self::intersect)
    }

    pub fn intersect(self, other: Self) -> Self {
        match (self, other) {
            (Self::Everyone, narrower) | (narrower, Self::Everyone) => narrower,
            (Self::Group(one), Self::Group(another)) if one == another => self,
            _ => Self::Owner,
        }
    }

    /// The permission bits that `path` may have, if nobody else is to read it.
    pub fn allowed_mode(self, path: &Path) -> u32 {
        let is_in_group = |group| path.metadata().is_ok_and(|metadata| metadata.gid() == group);
        match self {
            Self::Everyone => 0o777,
            Self::Group(group) if is_in_group(group) && !has_access_list(path) => 0o770,
            Self::Group(_) | Self::Owner => 0o700,
        }
    }
}
