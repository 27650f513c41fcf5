//! The binaries that samples have landed in. Each is held open, so that it can be named at the end
//! even if it has been deleted by then.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use foldhash::HashMap;
use perfloom_symbols::calls::LOOK_BACK;
use perfloom_symbols::{Chain, DwarfLoss, Link, UnwindInfo};

use super::event::{Mapping, parse_maps};
use super::memory::read_process;

const VDSO: &[u8] = b"[vdso]";

/// The binary of code that has none, such as what a JIT compiler made.
pub const NO_BINARY: u32 = 0;

#[derive(Default)]
enum Content {
    #[default]
    None,
    /// With its size and its time when it was opened.
    File(File, Option<(u64, SystemTime)>),
    Bytes(Vec<u8>),
}

#[derive(Default)]
pub struct Binary {
    pub path: Vec<u8>,
    pub info: UnwindInfo,
    content: Content,
}

fn version(file: &File) -> Option<(u64, SystemTime)> {
    file.metadata().and_then(|facts| Ok((facts.len(), facts.modified()?))).ok()
}

/// The kernel gives every process the same image.
fn own_vdso() -> Option<Vec<u8>> {
    let mapping = parse_maps(&std::fs::read("/proc/self/maps").ok()?).find(|mapping| mapping.path == VDSO)?;
    let mut bytes = vec![0; (mapping.end - mapping.start) as usize];
    let is_read = read_process(std::process::id(), mapping.start, &mut bytes) > 0
        || File::open("/proc/self/mem")
            .and_then(|memory| memory.read_exact_at(&mut bytes, mapping.start))
            .is_ok();
    is_read.then_some(bytes)
}

impl Binary {
    fn open(pid: u32, mapping: &Mapping, since: SystemTime) -> Option<Self> {
        let path = mapping.path.strip_suffix(b" (deleted)").unwrap_or(&mapping.path).to_vec();
        if path == VDSO {
            let bytes = own_vdso()?;
            return Some(Self { path, info: UnwindInfo::of_bytes(&bytes)?, content: Content::Bytes(bytes) });
        }
        let plain = PathBuf::from(OsStr::from_bytes(&path));
        let process = PathBuf::from(format!("/proc/{pid}"));
        let in_container =
            process.join("root").join(plain.strip_prefix("/").ok().filter(|_| mapping.inode != 0)?);
        let places = [in_container, plain, process.join("exe")];
        let fits = |place: &&PathBuf, test: &dyn Fn(std::fs::Metadata) -> bool| {
            place.metadata().is_ok_and(|facts| facts.is_file() && test(facts))
        };
        // Stacked file systems show another inode than they map. An old file cannot have been swapped.
        let place =
            (places.iter().find(|place| fits(place, &|facts| facts.ino() == mapping.inode))).or_else(|| {
                places[..2].iter().find(|place| {
                    path == mapping.path
                        && fits(place, &|facts| facts.modified().is_ok_and(|time| time < since))
                })
            });
        let file = place.and_then(|place| File::open(place).ok());
        let info = file.as_ref().and_then(UnwindInfo::of_file)?;
        Some(Self {
            path,
            info,
            content: file.map_or(Content::None, |file| {
                let opened = version(&file);
                Content::File(file, opened)
            }),
        })
    }

    /// The bytes that end at `address`.
    pub fn bytes_before(&self, address: u64) -> Option<[u8; LOOK_BACK]> {
        let (offset, mut bytes) =
            (self.info.offset_of(address.checked_sub(LOOK_BACK as u64)?)?, [0; LOOK_BACK]);
        match &self.content {
            Content::File(file, _) => file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes),
            Content::Bytes(all) => all.get(offset as usize..)?.first_chunk().copied(),
            Content::None => None,
        }
    }

    /// `None` if the file has been written over.
    pub fn chains(&self, addresses: &[u64]) -> Option<(Vec<Chain>, Option<DwarfLoss>)> {
        let binary = match &self.content {
            Content::None => {
                return Some((
                    vec![vec![Link::function("<code without a binary>", 0)]; addresses.len()],
                    None,
                ));
            }
            Content::Bytes(bytes) => perfloom_symbols::Binary::of_bytes(bytes.clone()),
            Content::File(file, opened) if version(file) == *opened => {
                perfloom_symbols::Binary::of_file(Path::new(OsStr::from_bytes(&self.path)), file).ok()?
            }
            Content::File(..) => return None,
        };
        Some(binary.chains(&String::from_utf8_lossy(&self.path), addresses, u64::MAX))
    }
}

pub struct Binaries {
    pub all: Vec<Binary>,
    /// By inode and path.
    known: HashMap<(u64, Vec<u8>), u32>,
    since: SystemTime,
}

impl Binaries {
    pub fn new() -> Self {
        Self { all: vec![Binary::default()], known: HashMap::default(), since: SystemTime::now() }
    }

    pub fn of(&mut self, pid: u32, mapping: &Mapping) -> u32 {
        let key = (mapping.inode, mapping.path.clone());
        let is_current = |&id: &u32| !matches!(&self.all[id as usize].content, Content::File(file, opened) if version(file) != *opened);
        self.known.get(&key).copied().filter(is_current).unwrap_or_else(|| {
            let id = Binary::open(pid, mapping, self.since).map_or(NO_BINARY, |binary| {
                self.all.push(binary);
                self.all.len() as u32 - 1
            });
            self.known.insert(key, id);
            id
        })
    }
}
