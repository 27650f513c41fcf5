//! A file that a runtime appends to. Anyone may put a file in `/tmp`, so it is read only if it is the job's own.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::fcntl::OFlag;
use nix::time::ClockId;
use nix::unistd::{SysconfVar, geteuid, sysconf};
use perfloom_symbols::jit::{JitFunction, Parsed};

use super::account::JitAccount;

/// No entry is longer.
const PIECE_BYTES: u64 = 4 << 20;

/// One update reads no more, so that a vast file cannot hold the sampler up.
const MOST_PIECES: usize = 32;

/// This many bytes are read again, to tell whether the file has been written anew.
const OVERLAP_BYTES: usize = 32;

/// File systems round times, and a process's start is known only in ticks.
const TIME_SLACK: Duration = Duration::from_secs(2);

/// The process that a file must come from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Owner {
    pub(super) pid: u32,
    /// Its pid as it knows it, which differs in a container.
    pub(super) inner_pid: u32,
    user: u32,
    /// When it started, in ticks since the boot. `None` if it had ended before we asked.
    start_ticks: Option<u64>,
}

impl Owner {
    pub fn of(pid: u32) -> Self {
        let read = |name: &str| {
            let bytes = fs::read(format!("{}/{name}", perfloom_procfs::directory(pid))).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let (status, stat) = (read("status"), read("stat"));
        // The last pid is the innermost, and the last user is the one that files are made as.
        let last_number = |key: &str| {
            let line = status.lines().find(|line| line.starts_with(key))?;
            line.split_ascii_whitespace().next_back()?.parse().ok()
        };
        let start_ticks = stat.rsplit(')').next().and_then(|fields| fields.split_ascii_whitespace().nth(19));
        Self {
            pid,
            inner_pid: last_number("NSpid:").unwrap_or(pid),
            user: last_number("Uid:").unwrap_or(geteuid().as_raw()),
            start_ticks: start_ticks.and_then(|ticks| ticks.parse().ok()),
        }
    }

    fn age(&self) -> Option<Duration> {
        let ticks_per_second = sysconf(SysconfVar::CLK_TCK).ok()??;
        let started = Duration::try_from_secs_f64(self.start_ticks? as f64 / ticks_per_second as f64).ok()?;
        Duration::from(ClockId::CLOCK_BOOTTIME.now().ok()?).checked_sub(started)
    }

    /// A file with a second name may be one of the user's private ones, which someone else has linked here.
    fn may_have_written(&self, file: &Metadata) -> bool {
        let file_age = file.modified().ok().and_then(|time| SystemTime::now().duration_since(time).ok());
        let is_stale = file_age.zip(self.age()).is_some_and(|(file, process)| file > process + TIME_SLACK);
        file.is_file() && file.uid() == self.user && file.nlink() == 1 && !is_stale
    }

    /// Opens `path` as the process sees it. A link is not followed, and a pipe is not waited for.
    fn open(&self, path: &Path) -> io::Result<File> {
        let root = PathBuf::from(perfloom_procfs::directory(self.pid) + "/root");
        let place = match path.strip_prefix("/") {
            Ok(below_root) if root.exists() => root.join(below_root),
            _ if self.inner_pid == self.pid => path.to_owned(),
            _ => return Err(io::ErrorKind::NotFound.into()),
        };
        let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        File::options().read(true).custom_flags(flags.bits()).open(place)
    }
}

pub struct GrowingFile {
    pub path: PathBuf,
    /// Where the next entry starts, and the bytes just before that.
    offset: u64,
    overlap: Vec<u8>,
    was_refused: bool,
}

impl GrowingFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0, overlap: Vec::new(), was_refused: false }
    }

    /// The file and its length, if it is there and is `owner`'s.
    fn open(&mut self, owner: &Owner, account: &mut JitAccount) -> Option<(File, u64)> {
        let opened = owner.open(&self.path).and_then(|file| Ok((file.metadata()?, file)));
        match opened {
            Ok((metadata, file)) if owner.may_have_written(&metadata) => return Some((file, metadata.len())),
            Err(cause) if cause.raw_os_error() != Some(nix::libc::ELOOP) => {}
            _ => account.refused_files += u64::from(!std::mem::replace(&mut self.was_refused, true)),
        }
        None
    }

    /// Hands `add` the functions that are new.
    pub fn read_on(
        &mut self,
        owner: &Owner,
        account: &mut JitAccount,
        parse: &mut dyn FnMut(&[u8]) -> Parsed,
        add: &mut dyn FnMut(JitFunction, &mut JitAccount),
    ) {
        let Some((file, length)) = self.open(owner, account) else { return };
        // Java writes the whole map anew whenever it is asked for one.
        let mut overlap = vec![0; self.overlap.len()];
        let overlap_start = self.offset - overlap.len() as u64;
        if file.read_exact_at(&mut overlap, overlap_start).is_err() || overlap != self.overlap {
            self.offset = 0;
            self.overlap.clear();
        }
        for _ in 0..MOST_PIECES {
            let mut piece = vec![0; length.saturating_sub(self.offset).min(PIECE_BYTES) as usize];
            if piece.is_empty() || file.read_exact_at(&mut piece, self.offset).is_err() {
                return;
            }
            let Parsed { functions, mut consumed, mut damaged } = parse(&piece);
            if consumed == 0 && piece.len() as u64 == PIECE_BYTES {
                (consumed, damaged) = (piece.len(), 1);
            } else if consumed == 0 {
                return;
            }
            account.skipped_entries += damaged;
            functions.into_iter().for_each(|function| add(function, account));
            self.offset += consumed as u64;
            self.overlap = piece[consumed.saturating_sub(OVERLAP_BYTES)..consumed].to_vec();
        }
    }
}

#[cfg(test)]
mod tests {
    use perfloom_symbols::jit::perf_map;

    use super::*;

    /// The starts of the new functions, and how many files have been refused.
    fn read(file: &mut GrowingFile, owner: Owner) -> (Vec<u64>, u64) {
        let (mut starts, mut account) = (Vec::new(), JitAccount::default());
        file.read_on(&owner, &mut account, &mut perf_map::parse, &mut |it, _| starts.push(it.code.start));
        (starts, account.refused_files)
    }

    #[test]
    fn what_is_appended_is_read_once_and_a_file_that_is_written_anew_from_its_start() {
        let (directory, owner) = (tempfile::tempdir().unwrap(), Owner::of(std::process::id()));
        let mut file = GrowingFile::new(directory.path().join("map"));
        assert_eq!(read(&mut file, owner), (vec![], 0));
        for (text, expected) in
            [("1 1 a\n2 1", vec![1]), ("1 1 a\n2 1 b\n", vec![2]), ("3 1 c\n4 1 d\n5 1 e\n", vec![3, 4, 5])]
        {
            fs::write(&file.path, text).unwrap();
            assert_eq!(read(&mut file, owner), (expected, 0));
        }
    }

    #[test]
    fn only_a_plain_and_recent_file_of_the_jobs_user_is_read() {
        let (directory, owner) = (tempfile::tempdir().unwrap(), Owner::of(std::process::id()));
        let path = |name: &str| directory.path().join(name);
        for name in ["own", "old", "private"] {
            fs::write(path(name), "1 1 a\n").unwrap();
        }
        File::open(path("old")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        fs::hard_link(path("private"), path("hard link")).unwrap();
        std::os::unix::fs::symlink(path("own"), path("link")).unwrap();
        nix::unistd::mkfifo(&path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();

        let outcome = |name, owner| read(&mut GrowingFile::new(path(name)), owner);
        assert_eq!(outcome("own", owner), (vec![1], 0));
        assert_eq!(outcome("own", Owner { user: owner.user + 1, ..owner }), (vec![], 1));
        for name in ["old", "hard link", "link", "pipe"] {
            assert_eq!(outcome(name, owner), (vec![], 1), "{name}");
        }
    }
}
