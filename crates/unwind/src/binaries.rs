//! The binaries that samples have landed in. Each is held open, so that it can be named at the end
//! even if it has been deleted by then.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use foldhash::HashMap;
use perfloom_symbols::UnwindInfo;
use perfloom_symbols::calls::LOOK_BACK;

use crate::jit::{JitAccount, JitCode, Leads, Owner};
use crate::mapping::{Mapping, parse_maps};
use crate::memory::{living_thread, read_process};
use crate::table_index::Tables;

const VDSO: &[u8] = b"[vdso]";

/// The binary of code whose file cannot be had, and of addresses that have no code.
pub const NO_BINARY: u32 = 0;

/// What tells whether a file has been written over.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    inode: u64,
    bytes: u64,
    modified: Option<SystemTime>,
}

impl Version {
    fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), bytes: file.len(), modified: file.modified().ok() }
    }
}

#[derive(Default)]
enum Content {
    #[default]
    None,
    Open(File, Version),
    /// No descriptor could be spared for it, so it is opened by its path whenever it is needed.
    Closed(Version),
    Bytes(Vec<u8>),
    /// It stands for all the code that one process compiled.
    Jit(Box<JitCode>),
}

#[derive(Default)]
pub struct Binary {
    pub path: Vec<u8>,
    pub info: UnwindInfo,
    pub(crate) tables: Tables,
    content: Content,
}

/// The kernel gives every process the same image.
pub fn own_vdso() -> Option<Vec<u8>> {
    let mapping = parse_maps(&std::fs::read("/proc/self/maps").ok()?).find(|mapping| mapping.path == VDSO)?;
    let mut bytes = vec![0; (mapping.end - mapping.start) as usize];
    let is_read = read_process(std::process::id(), mapping.start, &mut bytes) > 0
        || File::open("/proc/self/mem")
            .and_then(|memory| memory.read_exact_at(&mut bytes, mapping.start))
            .is_ok();
    is_read.then_some(bytes)
}

/// Where the file behind `mapping` is to be found. `path` is its path without the mark of a deleted file.
fn place_of(pid: Option<u32>, mapping: &Mapping, path: &[u8], since: SystemTime) -> Option<PathBuf> {
    let plain = Path::new(OsStr::from_bytes(path));
    let below_root = plain.strip_prefix("/").ok().filter(|_| mapping.inode != 0)?;
    let process = pid.and_then(living_thread).map(|id| PathBuf::from(perfloom_procfs::directory(id)));
    let in_container = process.as_ref().map(|process| process.join("root").join(below_root));
    let by_name = || in_container.iter().cloned().chain([plain.to_owned()]);
    let fits = |place: &PathBuf, test: &dyn Fn(Metadata) -> bool| {
        place.metadata().is_ok_and(|file| file.is_file() && test(file))
    };
    let program = process.map(|process| process.join("exe"));
    by_name().chain(program).find(|place| fits(place, &|file| file.ino() == mapping.inode)).or_else(|| {
        // Stacked file systems show another inode than they map. An old file cannot have been swapped.
        let is_old = |file: Metadata| file.modified().is_ok_and(|time| time < since);
        by_name().find(|place| path == mapping.path && fits(place, &is_old))
    })
}

/// Where the process `pid` has the symbol `name` of the library whose code is at `mapping`. The library is not kept.
fn address_in_process(pid: u32, mapping: &Mapping, name: &str) -> Option<u64> {
    let library = Binaries::new(u64::MAX).open(Some(pid), mapping)?;
    // The ends of a mapping are rounded to pages, and may lie outside its segment.
    let half = (mapping.end - mapping.start) / 2;
    let bias =
        (mapping.start + half).wrapping_sub(library.info.address_of(mapping.offset.wrapping_add(half))?);
    let file = library.symbols()?;
    let symbols = file.defined_symbols(true, |symbol| symbol == name);
    Some(symbols.first()?.addresses.start.wrapping_add(bias))
}

impl Binary {
    pub fn jit(&self) -> Option<&JitCode> {
        if let Content::Jit(code) = &self.content { Some(code) } else { None }
    }

    /// Whether it is JIT code, or else [`NO_BINARY`].
    pub(crate) fn has_no_file(&self) -> bool {
        matches!(self.content, Content::None | Content::Jit(_))
    }

    fn path(&self) -> &Path {
        OsStr::from_bytes(&self.path).as_ref()
    }

    /// `None` if it has no file, or that has been written over.
    fn with_file<T>(&self, read: impl FnOnce(&File) -> Option<T>) -> Option<T> {
        let checked =
            |file: &File, version| (Version::of(&file.metadata().ok()?) == version).then(|| read(file))?;
        match &self.content {
            Content::Open(file, version) => checked(file, *version),
            Content::Closed(version) => checked(&File::open(self.path()).ok()?, *version),
            Content::None | Content::Bytes(_) | Content::Jit(_) => None,
        }
    }

    fn is_written_over(&self) -> bool {
        matches!(self.content, Content::Open(..) | Content::Closed(_))
            && self.with_file(|_| Some(())).is_none()
    }

    /// Whether a later reader would find this very file at its path.
    pub fn is_in_place(&self) -> bool {
        let (Content::Open(_, version) | Content::Closed(version)) = self.content else { return false };
        self.path().metadata().is_ok_and(|file| Version::of(&file) == version)
    }

    /// The bytes that end at `address`.
    pub(crate) fn bytes_before(&self, address: u64) -> Option<[u8; LOOK_BACK]> {
        if let Some(code) = self.jit() {
            return code.bytes_before(address);
        }
        let offset = self.info.offset_of(address.checked_sub(LOOK_BACK as u64)?)?;
        if let Content::Bytes(all) = &self.content {
            return all.get(offset as usize..)?.first_chunk().copied();
        }
        let mut bytes = [0; LOOK_BACK];
        self.with_file(|file| file.read_exact_at(&mut bytes, offset).ok()).map(|()| bytes)
    }

    /// Its symbols and debugging information. `None` if it has no file, or that has been written over.
    pub fn symbols(&self) -> Option<perfloom_symbols::Binary> {
        match &self.content {
            Content::Bytes(bytes) => Some(perfloom_symbols::Binary::of_bytes(bytes.clone())),
            _ => self.with_file(|file| perfloom_symbols::Binary::of_file(self.path(), file).ok()),
        }
    }
}

pub struct Binaries {
    /// The first is [`NO_BINARY`].
    pub all: Vec<Binary>,
    /// By inode and path.
    known: HashMap<(u64, Vec<u8>), u32>,
    /// By process and program.
    jit_codes: HashMap<(Owner, Vec<u8>), u32>,
    pub jit_account: JitAccount,
    since: SystemTime,
    descriptor_budget: u64,
}

impl Binaries {
    /// A file stays open only if its descriptor's number is below `descriptor_budget`.
    pub fn new(descriptor_budget: u64) -> Self {
        Self {
            all: vec![Binary::default()],
            known: HashMap::default(),
            jit_codes: HashMap::default(),
            jit_account: JitAccount::default(),
            since: SystemTime::now(),
            descriptor_budget,
        }
    }

    fn open(&self, pid: Option<u32>, mapping: &Mapping) -> Option<Binary> {
        let path = mapping.path.strip_suffix(b" (deleted)").unwrap_or(&mapping.path).to_vec();
        if path == VDSO {
            let bytes = own_vdso()?;
            return Some(Binary {
                path,
                info: UnwindInfo::of_bytes(&bytes)?,
                tables: Tables::default(),
                content: Content::Bytes(bytes),
            });
        }
        let file = File::open(place_of(pid, mapping, &path, self.since)?).ok()?;
        let (info, version) = (UnwindInfo::of_file(&file)?, Version::of(&file.metadata().ok()?));
        let may_stay_open = (file.as_raw_fd() as u64) < self.descriptor_budget;
        let content = if may_stay_open { Content::Open(file, version) } else { Content::Closed(version) };
        Some(Binary { path, info, tables: Tables::default(), content })
    }

    /// The binary that stands for the JIT code of the process `pid`.
    pub(crate) fn jit_of(&mut self, pid: u32, program: &[u8]) -> u32 {
        let owner = Owner::of(pid);
        *self.jit_codes.entry((owner, program.to_vec())).or_insert_with(|| {
            self.all.push(Binary { content: Content::Jit(JitCode::new(owner).into()), ..Binary::default() });
            self.all.len() as u32 - 1
        })
    }

    /// What a place in the JIT code `binary` holds for `address`.
    pub(crate) fn locate_in_jit(&mut self, binary: u32, address: u64, leads: &Leads) -> Option<u64> {
        let Content::Jit(code) = &mut self.all[binary as usize].content else { return None };
        code.follow(leads, address_in_process);
        Some(code.locate(address, &mut self.jit_account))
    }

    /// Reads what runtimes have written about their code since the last sample, as some do only when they exit.
    pub fn finish_jit_code(&mut self) {
        for binary in &mut self.all {
            if let Content::Jit(code) = &mut binary.content {
                code.finish(&mut self.jit_account);
            }
        }
    }

    pub(crate) fn of(&mut self, pid: Option<u32>, mapping: &Mapping) -> u32 {
        let key = (mapping.inode, mapping.path.clone());
        if let Some(&known) = self.known.get(&key).filter(|&&id| !self.all[id as usize].is_written_over()) {
            return known;
        }
        let id = self.open(pid, mapping).map_or(NO_BINARY, |binary| {
            self.all.push(binary);
            self.all.len() as u32 - 1
        });
        self.known.insert(key, id);
        id
    }
}
