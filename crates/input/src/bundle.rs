//! Unpacks tar and zip files.
//!
//! Only directories and regular files are made, with names that cannot lead upwards. With no symbolic link among
//! them, nothing can be written outside the directory, nor later be read from outside it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use perfloom_model::limits::{self, Limit};
use perfloom_model::{Defect, Losses};

use crate::ReadError;
use crate::stream::{BROKEN_STREAM, Progress, Stream};

const SKIPPED_MEMBER: Defect = Defect {
    kind: "skipped_member",
    description: "a packed file cannot be unpacked, or its name leads outside the others; it was skipped",
};

/// A file that holds other files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bundle {
    Tar,
    Zip,
}

impl Bundle {
    /// `head` is the start of a file, once it is decompressed.
    pub fn of(head: &[u8]) -> Option<Self> {
        if head.starts_with(b"PK\x03\x04") {
            return Some(Self::Zip);
        }
        matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")).then_some(Self::Tar)
    }

    /// Unpacks `path` into the empty `directory`, and returns what was lost. A zip file must not be compressed again.
    pub fn unpack(self, path: &Path, directory: &Path) -> Result<Losses, ReadError> {
        let mut unpacker = Unpacker::new(path, directory)?;
        match self {
            Self::Tar => unpacker.tar()?,
            Self::Zip => unpacker.zip()?,
        }
        Ok(unpacker.losses)
    }
}

/// Writes the plain bytes of the compressed file `path` to `plain`, and returns what was lost.
pub fn decompress(path: &Path, plain: &Path) -> Result<Losses, ReadError> {
    let mut unpacker = Unpacker::new(path, plain)?;
    let mut stream = Stream::open(path, &Progress::default()).map_err(ReadError::unreadable(path))?;
    let file = File::create_new(plain).map_err(ReadError::no_room(path))?;
    unpacker.copy(&mut stream, file)?;
    stream.report(&mut unpacker.losses);
    Ok(unpacker.losses)
}

struct Unpacker<'a> {
    path: &'a Path,
    directory: &'a Path,
    packed_bytes: u64,
    /// What may still be written. The holes of sparse files count, as they are filled in.
    bytes_left: u64,
    /// Directories count too, and so do files that are skipped.
    member_count: usize,
    losses: Losses,
}

/// The relative path that a member's name stands for. Like tar, it takes the root off an absolute name.
fn confined(name: &[u8]) -> Option<PathBuf> {
    let parts = Path::new(OsStr::from_bytes(name)).components();
    let parts = parts.filter(|part| !matches!(part, Component::RootDir | Component::CurDir));
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}

/// macOS packs each file's attributes as a file of the same ending, which would pass for a damaged profile.
fn is_apple_double(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"._"))
}

impl<'a> Unpacker<'a> {
    fn new(path: &'a Path, directory: &'a Path) -> Result<Self, ReadError> {
        let packed_bytes = path.metadata().map_err(ReadError::unreadable(path))?.len();
        let bytes_left = limits::most_unpacked(packed_bytes);
        Ok(Self { path, directory, packed_bytes, bytes_left, member_count: 0, losses: Losses::default() })
    }

    fn refusal(&self, limit: Limit) -> ReadError {
        ReadError::invalid(self.path, limit, "if the file is sound, unpack it first")
    }

    fn count_members(&mut self, count: usize) -> Result<(), ReadError> {
        self.member_count += count;
        match self.member_count > limits::PACKED_FILES.most {
            true => Err(self.refusal(limits::PACKED_FILES)),
            false => Ok(()),
        }
    }

    /// Damage costs what comes after it, but a limit refuses the whole file.
    fn note_fault(&mut self, fault: io::Error) -> Result<(), ReadError> {
        if let Some(limit) = Limit::behind(&fault) {
            return Err(self.refusal(limit));
        }
        self.losses.add(BROKEN_STREAM, 1, || fault.to_string());
        Ok(())
    }

    fn skip(&mut self, name: &[u8], cause: impl std::fmt::Display) {
        let name = String::from_utf8_lossy(&name[..name.len().min(200)]);
        self.losses.add(SKIPPED_MEMBER, 1, || format!("first {name}: {cause}"));
    }

    fn copy(&mut self, content: &mut dyn Read, mut file: File) -> Result<(), ReadError> {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let count = match content.read(&mut buffer) {
                Ok(count) => count,
                Err(fault) if fault.kind() == io::ErrorKind::Interrupted => continue,
                Err(fault) => self.note_fault(fault).map(|()| 0)?,
            };
            if count == 0 {
                return Ok(());
            }
            let left = self.bytes_left.checked_sub(count as u64);
            self.bytes_left = left.ok_or_else(|| self.refusal(limits::UNPACKING))?;
            file.write_all(&buffer[..count]).map_err(ReadError::no_room(self.path))?;
        }
    }

    /// Makes the directories above the member `name`, and then calls `make` with its path. Gives `None` if the
    /// member is skipped. Of two members with one name the later counts, as in tar.
    fn create<T>(
        &mut self,
        name: &[u8],
        make: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<Option<T>, ReadError> {
        let Some(inside) = confined(name).filter(|inside| inside.file_name().is_some()) else {
            self.skip(name, "its name leads outside");
            return Ok(None);
        };
        if inside.iter().count() > limits::PACKED_PATH.most {
            self.losses.beyond(limits::PACKED_PATH);
            return Ok(None);
        }
        if is_apple_double(&inside) {
            return Ok(None);
        }
        let path = self.directory.join(inside);
        self.count_members(path.ancestors().skip(1).take_while(|above| !above.exists()).count())?;
        let _ = fs::remove_file(&path);
        match fs::create_dir_all(path.parent().unwrap_or(self.directory)).and_then(|()| make(&path)) {
            Ok(made) => Ok(Some(made)),
            Err(cause)
                if matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) =>
            {
                Err(ReadError::no_room(self.path)(cause))
            }
            Err(cause) => {
                self.skip(name, cause.kind());
                Ok(None)
            }
        }
    }

    fn add_file(&mut self, name: &[u8], content: &mut dyn Read) -> Result<(), ReadError> {
        match self.create(name, |path| File::create_new(path))? {
            Some(file) => self.copy(content, file),
            None => Ok(()),
        }
    }

    fn tar(&mut self) -> Result<(), ReadError> {
        let mut stream =
            Stream::open(self.path, &Progress::default()).map_err(ReadError::unreadable(self.path))?;
        let mut archive = tar::Archive::new(limits::unpacked(&mut stream, self.packed_bytes));
        for member in archive.entries().map_err(ReadError::unreadable(self.path))? {
            self.count_members(1)?;
            let mut member = match member {
                Ok(member) => member,
                Err(fault) => {
                    self.note_fault(fault)?;
                    break;
                }
            };
            let (name, kind) = (member.path_bytes().into_owned(), member.header().entry_type());
            if kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse() {
                self.add_file(&name, &mut member)?;
            } else if kind.is_hard_link() {
                let original = member.link_name_bytes().and_then(|original| confined(&original));
                let original = self.directory.join(original.unwrap_or_default());
                self.create(&name, |path| fs::hard_link(original, path))?;
            } else if kind.is_symlink() {
                self.skip(&name, "it is a symbolic link");
            }
        }
        // A compressor's checksum comes after the last member.
        if let Err(fault) = io::copy(&mut archive.into_inner(), &mut io::sink()) {
            self.note_fault(fault)?;
        }
        stream.report(&mut self.losses);
        Ok(())
    }

    fn zip(&mut self) -> Result<(), ReadError> {
        let file = File::open(self.path).map_err(ReadError::unreadable(self.path))?;
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|cause| {
            let problem = format!("this zip file cannot be read ({cause})");
            ReadError::invalid(self.path, problem, "copy it again, whole and in binary mode")
        })?;
        self.count_members(archive.len())?;
        for position in 0..archive.len() {
            let name = archive.name_for_index(position).unwrap_or_default().as_bytes().to_vec();
            match archive.by_index(position) {
                Ok(member) if member.is_dir() => {}
                Ok(member) if member.is_symlink() => self.skip(&name, "it is a symbolic link"),
                Ok(mut member) => self.add_file(&name, &mut member)?,
                Err(cause) => self.skip(&name, cause),
            }
        }
        Ok(())
    }
}

#[test]
fn no_name_leads_outside() {
    let names: [&[u8]; 5] = [b"./run/a", b"/etc/a", b"../a", b"run/../../a", b"run//a/."];
    let expected = [Some("run/a"), Some("etc/a"), None, None, Some("run/a")];
    assert_eq!(names.map(confined), expected.map(|path| path.map(PathBuf::from)));
}
