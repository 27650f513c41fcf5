//! A format that can be read, and what its reader can do besides.

use std::path::{Path, PathBuf};

use perfloom_model::{Detail, Profile};

use crate::{CallPaths, ReadError, ReadOptions};

/// A format that perfloom reads. The first three methods are all that a format needs. The others are
/// its capabilities, and no caller knows any more about a format than what they say.
pub trait Format: Sync {
    /// What one such file is called in messages, such as "Chrome trace".
    fn name(&self) -> &'static str;

    /// Whether a file that starts with these bytes, once it is decompressed, is of this format.
    fn recognises(&self, head: &[u8]) -> bool;

    /// Reads all the files of this format together, as one run.
    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError>;

    /// What a file is, if its name alone settles that. Such a file counts even when it is empty, or is
    /// damaged before anything in it says what it is.
    fn claim_by_name(&self, _path: &Path) -> Option<Claim> {
        None
    }

    /// Whether a plain file that no format knows by its `head` is of this one, on a closer look.
    fn recognises_file(&self, _path: &Path, _head: &[u8]) -> bool {
        false
    }

    /// Whether the reader itself takes a file out of this tar file, which is compressed with zstd. Any other tar
    /// file is unpacked before a reader sees it.
    fn recognises_packed(&self, _head: &[u8]) -> bool {
        false
    }

    /// Whether a file is one that this format's tools also write, and that no reader takes. It is asked first.
    fn foreign(&self, _head: &[u8]) -> Option<Foreign> {
        None
    }

    /// How the names of such files end, where little else ends so. A file in a directory that has such a name and
    /// cannot be read is counted in `health`.
    fn usual_endings(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the tool that wrote `original` also writes the same events to `copy`, beside it.
    fn is_copy_of(&self, _copy: &Path, _original: &Path) -> bool {
        false
    }

    /// Whether the reader seeks in its files, so that it must be given an unpacked copy of a compressed one.
    fn needs_plain_file(&self) -> bool {
        false
    }

    /// Whether a file that no format recognises belongs with this format's profiles.
    fn companion(&self, _head: &[u8]) -> Option<Companion> {
        None
    }

    /// For a format whose profiles are directories: whether `directory` is one, and the relative path
    /// `inside` is part of it. No output may replace such a file while the profile is an input.
    fn owns(&self, _directory: &Path, _inside: &Path) -> bool {
        false
    }

    /// How many bytes the reader adds to [`ReadOptions::progress`] for this file, and for others that it implies.
    fn bytes_to_read(&self, file: &Path) -> u64 {
        file.metadata().map_or(0, |metadata| metadata.len())
    }

    /// Whether this recognised file is made from another profile, as perfloom's exports are. An export that lies beside its
    /// original is skipped, since it would count everything twice.
    fn is_export(&self, _head: &[u8]) -> bool {
        false
    }

    /// How the ranks of [`ReadOptions::team`] divide several of these files.
    fn division(&self, _detail: Detail) -> Division {
        Division::None(format!("this format ({}) is not divided", self.name()))
    }

    /// Whether the times are to be shown as they are, with no correction of clocks.
    fn has_final_times(&self) -> bool {
        false
    }

    /// Whether the reader applies [`ReadOptions::symbols`] itself. For any other format, the caller
    /// names the addresses that are left in the profile.
    fn names_addresses(&self) -> bool {
        false
    }

    /// Whether the files hold records that the model does not, so that a store must keep a copy of them.
    fn is_kept_in_stores(&self) -> bool {
        false
    }

    /// A reader that leaves each thread's values on disk until they are asked for.
    fn call_path_reader(&self) -> Option<CallPathReader> {
        None
    }
}

/// Reads the call paths of `files`. A file's group is the first of the user's `arguments` that is the
/// file or its directory.
pub type CallPathReader =
    fn(files: &[PathBuf], arguments: &[PathBuf], options: &ReadOptions) -> Result<CallPaths, ReadError>;

/// What a format says that a file is.
#[derive(Clone, Copy, Debug)]
pub enum Claim {
    Profile,
    Companion(Companion),
}

/// A file that belongs with a profile, and is none by itself.
#[derive(Clone, Copy, Debug)]
pub struct Companion {
    /// What to tell a user who gave only this file.
    pub advice: &'static str,
    /// The reader finds this file beside its profile, so it does no harm among the inputs, where a
    /// wildcard may put it. Any other companion would be ignored there, and so is refused.
    pub is_found_by_reader: bool,
}

/// A profile that perfloom knows, and does not read.
#[derive(Clone, Copy, Debug)]
pub struct Foreign {
    /// Such as "an Nsight Systems report".
    pub what: &'static str,
    /// How to get a file that is read.
    pub advice: &'static str,
}

/// What a team can make of some inputs.
#[derive(Debug, PartialEq, Eq)]
pub enum Division {
    /// Each rank reads its files, and gets a part of the profile.
    Parts,
    /// Each rank reads its files. The first gets the whole profile, and the others an empty one.
    Gathered,
    /// Only one process can read them, for this reason.
    None(String),
}
