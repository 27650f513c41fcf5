//! The process's file, from which threads take chunks to map.
//!
//! No descriptor is kept: a program may close all of them, and use the numbers for its own files.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use perfloom_recording_codec::FILE_HEADER_BYTES;
use perfloom_recording_codec::chunk::HEADER_BYTES;
use perfloom_recording_codec::host::Identity;
use perfloom_recording_codec::naming::{self, PathBytes};
use perfloom_recording_codec::wire::Length;

use crate::config::{self, Config};
use crate::system::{ForkSafe, file_size_limit, page_bytes, warn};
use crate::writer::chunk::Chunk;

struct Output {
    /// Set by the first event, and again by the first event after a fork.
    writer: Option<Identity>,
    /// With a NUL at its end.
    path: PathBytes,
    /// Where the next chunk goes.
    end: usize,
}

const NO_FILE: Output = Output { writer: None, path: PathBytes::new_const(), end: 0 };

static OUTPUT: ForkSafe<Output> = ForkSafe::new(NO_FILE);

fn in_whole_pages(bytes: usize) -> usize {
    bytes.next_multiple_of(page_bytes())
}

/// Writing zeros would count among the job's own I/O, so it is only for file systems that cannot
/// allocate.
fn reserve(file: &File, offset: usize, length: usize) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the call takes no pointers.
    if unsafe { libc::fallocate(file.as_raw_fd(), 0, offset as libc::off_t, length as libc::off_t) } == 0 {
        return Ok(());
    }
    static ZEROS: [u8; 1 << 14] = [0; _];
    (0..length).step_by(ZEROS.len()).try_for_each(|done| {
        file.write_all_at(&ZEROS[..ZEROS.len().min(length - done)], (offset + done) as u64)
    })
}

/// Makes every directory that `stem` names, with `scratch` for their paths. Failures show when the file is made.
fn make_directories(stem: &Path, scratch: &mut PathBytes) {
    scratch.clear();
    for &byte in stem.as_os_str().as_bytes().iter().take(scratch.capacity()) {
        if byte == b'/' {
            scratch.push(0);
            // SAFETY: the path ends in NUL.
            unsafe { libc::mkdir(scratch.as_ptr().cast(), 0o777) };
            scratch.pop();
        }
        scratch.push(byte);
    }
}

impl Output {
    fn create(&mut self, config: &Config) -> io::Result<Identity> {
        let writer = Identity::starting_now(config.run, config.rank, std::process::id());
        let create =
            |path: &mut PathBytes| naming::create_in_place(config.stem(), &writer, naming::CHUNKS, path);
        match create(&mut self.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                make_directories(config.stem(), &mut self.path);
                create(&mut self.path)?
            }
            created => created?,
        };
        Ok(self.writer.insert(writer).clone())
    }

    /// The chunk's blocks are reserved first: writing to a mapping that the disk cannot hold would send the
    /// program SIGBUS.
    fn take(&mut self, config: &Config, bytes: usize) -> io::Result<Chunk> {
        let writer = self.writer.clone().map_or_else(|| self.create(config), Ok)?;
        let mut opening = Length::default();
        writer.record().encode(&mut opening);
        let length = in_whole_pages(
            if self.end == 0 { FILE_HEADER_BYTES } else { 0 } + HEADER_BYTES + opening.0 + bytes,
        );
        if (self.end + length) as u64 > file_size_limit() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = naming::open_in_place(&self.path, 0)?;
        reserve(&file, self.end, length)?;
        let mut chunk = Chunk::map(&file, self.end, length)?;
        self.end += length;
        chunk.put(writer.record());
        Ok(chunk)
    }
}

/// Maps a new chunk with room for `bytes` or more. The first failure ends the recording for the whole
/// process, with one warning.
pub fn take_chunk(config: &Config, bytes: usize) -> Option<Chunk> {
    let mut output = OUTPUT.lock();
    if config::is_off() {
        return None;
    }
    let stop = |cause: &io::Error| {
        if config::turn_off() {
            // An error's own text would be allocated, and that of its kind is not.
            let (stem, cause) = (config.stem().display(), cause.kind());
            warn(format_args!("{stem}: stamping has stopped, and the program goes on: {cause}"));
        }
    };
    output.take(config, bytes).inspect_err(stop).ok()
}

/// Seals a chunk that will not be filled, and frees the blocks that it did not use.
pub fn give_back(chunk: Chunk) {
    let unused = chunk.unused_in_file();
    chunk.seal();
    let output = OUTPUT.lock();
    let Ok(file) = naming::open_in_place(&output.path, 0) else { return };
    let hole = in_whole_pages(unused.start);
    if unused.end == output.end {
        let _ = file.set_len(unused.start as u64);
    } else if hole < unused.end {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the descriptor is open, and the range is no longer mapped.
        unsafe {
            libc::fallocate(file.as_raw_fd(), mode, hole as libc::off_t, (unused.end - hole) as libc::off_t)
        };
    }
}

/// # Safety
/// The caller must be the only thread, and must not be inside another function of this module.
pub unsafe fn after_fork() {
    // SAFETY: the caller says so.
    unsafe { OUTPUT.reset_in_child(NO_FILE) };
}
