//! What each sort of call means for the totals and the descriptors. Each function makes the call, and returns its
//! result with `errno` as the call left it.

use std::ffi::{CStr, c_char, c_int};

use perfloom_recording_codec::file_table::{self, Claim, FileTable, NameId};
use perfloom_recording_codec::files::{CallClass, Operation, Sums, kind};

use super::descriptors::{self, Row};
use super::measure::{self, Interval, timed};
use super::names;
use super::real::Call;
use crate::system::keeping_errno;
use crate::thread::guarded;

/// After a read or a write of this many ticks, some milliseconds, the descriptor is asked whether it is still a file.
const SLOW_TICKS: u64 = 1 << 24;

/// With these errors the kernel has read the path, so that we may.
const ERRORS_OF_PATHS: [c_int; 9] = [
    libc::ENOENT,
    libc::EACCES,
    libc::EEXIST,
    libc::ENOTDIR,
    libc::EISDIR,
    libc::ENOTEMPTY,
    libc::EROFS,
    libc::ELOOP,
    libc::EXDEV,
];

/// A path among a call's arguments, and the descriptor of the directory that it starts in.
#[derive(Clone, Copy)]
pub struct Path {
    directory: c_int,
    text: *const c_char,
}

impl Path {
    /// The argument at `position`, which starts in the working directory.
    pub fn plain(call: &Call, position: usize) -> Self {
        Self { directory: libc::AT_FDCWD, text: call.arguments[position] as _ }
    }

    /// The argument at `position` is the directory, and the next is the path.
    pub fn at(call: &Call, position: usize) -> Self {
        Self { directory: call.int(position), text: call.arguments[position + 1] as _ }
    }

    /// Call it right after the call. `None` if the pointer may be wild.
    fn read(self, has_failed: bool) -> Option<&'static CStr> {
        let error = std::io::Error::last_os_error().raw_os_error().unwrap_or(0);
        if has_failed && !ERRORS_OF_PATHS.contains(&error) {
            return None;
        }
        // SAFETY: the kernel has just read the text up to its NUL, and it is used only until the caller returns.
        Some(if self.text.is_null() { c"" } else { unsafe { CStr::from_ptr(self.text) } })
    }

    fn name(self, table: &FileTable, text: &CStr, claim: Claim) -> Option<NameId> {
        let start = match (text.to_bytes(), self.directory) {
            ([b'/', ..], _) => file_table::ROOT,
            (_, libc::AT_FDCWD) => return Some(names::of_relative_path(table, text, claim)),
            (_, directory) => match descriptors::known(directory) {
                Some(row) if !table.is_folded(row.name()) || text.is_empty() => row.name(),
                _ => names::of_descriptor(table, directory, claim)?,
            },
        };
        Some(names::of_path(table, start, text, claim))
    }
}

#[inline(always)]
fn count(
    table: &FileTable,
    descriptor: c_int,
    row: Row,
    operation: Operation,
    bytes: u64,
    interval: Interval,
) {
    let (class, sums) = (CallClass::of(operation, bytes), Sums { calls: 1, bytes, ticks: interval.ticks() });
    if measure::add(table, row.name(), class, sums, interval) && row.is_on_trial() {
        descriptors::add_to_trial(table, descriptor, row, class, sums);
    }
}

#[inline(always)]
fn claim_of(operation: Operation) -> Claim {
    if matches!(operation, Operation::Write | Operation::Sync) { Claim::Written } else { Claim::Read }
}

/// A file may have been closed by a bare system call, and its number given to a pipe, whose waits are long.
#[cold]
#[inline(never)]
fn checked(table: &FileTable, descriptor: c_int, row: Row) -> Row {
    let has_changed = table.kind(row.name()) == kind::FILE
        && keeping_errno(|| names::kind_of(descriptor)).is_some_and(|kind| kind != kind::FILE);
    has_changed.then(|| descriptors::ask(table, descriptor, Claim::Read)).flatten().unwrap_or(row)
}

/// A call on `descriptor`. `bytes` tells from the result how many it has moved.
#[inline(always)]
fn on_descriptor(
    call: &Call,
    descriptor: c_int,
    operation: Operation,
    bytes: impl FnOnce(isize) -> u64,
) -> isize {
    let Some(table) = measure::table() else { return call.run() };
    let Some(row) = descriptors::row(table, descriptor, claim_of(operation)) else { return call.run() };
    let (result, interval) = timed(table, call);
    let row = if interval.ticks() < SLOW_TICKS { row } else { checked(table, descriptor, row) };
    count(table, descriptor, row, operation, bytes(result), interval);
    result
}

#[inline(never)]
pub fn read(call: &Call, descriptor: c_int) -> isize {
    on_descriptor(call, descriptor, Operation::Read, |result| result.max(0) as u64)
}

#[inline(never)]
pub fn write(call: &Call, descriptor: c_int) -> isize {
    on_descriptor(call, descriptor, Operation::Write, |result| result.max(0) as u64)
}

/// A call that moves no bytes.
#[inline(never)]
pub fn other(call: &Call, descriptor: c_int, operation: Operation) -> isize {
    on_descriptor(call, descriptor, operation, |_| 0)
}

/// The start of a read or a write that a thread of the C library will make. It counts with the bytes that it asks for.
#[inline(never)]
pub fn queue(call: &Call, operation: Operation) -> isize {
    // SAFETY: the real function reads the same block.
    let (descriptor, bytes) = unsafe {
        let request = call.arguments[0] as *const libc::aiocb;
        ((*request).aio_fildes, (*request).aio_nbytes as u64)
    };
    on_descriptor(call, descriptor, operation, |result| if result as c_int == 0 { bytes } else { 0 })
}

/// A copy inside the kernel is a read and a write, which share its time. A wait for a pipe or a socket is not the
/// file's time.
#[inline(never)]
pub fn copy(call: &Call, from: c_int, to: c_int) -> isize {
    let Some(table) = measure::table() else { return call.run() };
    let ends = [(from, Operation::Read), (to, Operation::Write)];
    let rows = ends.map(|(descriptor, operation)| descriptors::row(table, descriptor, claim_of(operation)));
    let (result, whole) = timed(table, call);
    let may_wait = |row: Option<Row>| {
        row.is_some_and(|row| matches!(table.kind(row.name()), kind::PIPE | kind::SOCKET | kind::TERMINAL))
    };
    let none = Interval { end: whole.start, ..whole };
    let intervals = match rows.map(may_wait) {
        [true, false] => [whole, none],
        [false, true] => [none, whole],
        _ => whole.halves(),
    };
    for (((descriptor, operation), row), interval) in ends.into_iter().zip(rows).zip(intervals) {
        row.into_iter()
            .for_each(|row| count(table, descriptor, row, operation, result.max(0) as u64, interval));
    }
    result
}

/// `readdir` mostly returns what it has read before, so only its time counts.
#[inline(never)]
pub fn list(call: &Call, descriptor: c_int) -> isize {
    let Some((table, row)) = measure::table().zip(descriptors::known(descriptor)) else { return call.run() };
    let (result, interval) = timed(table, call);
    let sums = Sums { ticks: interval.ticks(), ..Sums::default() };
    measure::add(table, row.name(), CallClass::of(Operation::Metadata, 0), sums, interval);
    result
}

fn count_on_path(table: &FileTable, path: Path, text: &CStr, claim: Claim, interval: Interval) {
    let Some(Some(name)) = guarded(|| keeping_errno(|| path.name(table, text, claim))) else { return };
    let sums = Sums { calls: 1, bytes: 0, ticks: interval.ticks() };
    measure::add(table, name, CallClass::of(Operation::Metadata, 0), sums, interval);
}

/// A call on a path that returns an `int`, and opens nothing.
#[inline(never)]
pub fn on_path(call: &Call, path: Path) -> isize {
    let Some(table) = measure::table() else { return call.run() };
    let (result, interval) = timed(table, call);
    let has_failed = (result as c_int) < 0;
    match path.read(has_failed) {
        // An empty path stands for the directory's descriptor, which may be that of any file.
        Some(text) if text.is_empty() && path.directory != libc::AT_FDCWD => {
            if let Some(row) = descriptors::row(table, path.directory, Claim::Read) {
                count(table, path.directory, row, Operation::Metadata, 0, interval);
            }
        }
        Some(text) => count_on_path(
            table,
            path,
            text,
            if has_failed { Claim::Missing } else { Claim::LookedUp },
            interval,
        ),
        None => {}
    }
    result
}

/// A call that opens `path`, or else a file whose name it chooses. `descriptor_of` gives the new descriptor from
/// the result, or a negative number.
#[inline(never)]
pub fn open(call: &Call, path: Option<Path>, claim: Claim, descriptor_of: fn(isize) -> c_int) -> isize {
    let Some(table) = measure::table() else { return call.run() };
    let (result, interval) = timed(table, call);
    let descriptor = descriptor_of(result);
    let path = path.and_then(|path| Some((path, path.read(descriptor < 0)?)));
    if descriptor < 0 {
        path.into_iter().for_each(|(path, text)| count_on_path(table, path, text, Claim::Missing, interval));
        return result;
    }
    descriptors::forget(descriptor);
    let identify = || {
        let name = match path.filter(|(_, text)| !text.is_empty() && !names::is_misleading(text)) {
            Some((path, text)) => path.name(table, text, claim)?,
            None => names::of_descriptor(table, descriptor, claim)?,
        };
        // On a parallel file system this asks a server, so it is done once for a name.
        if table.kind(name) == kind::UNKNOWN {
            table.set_kind(name, names::kind_of(descriptor)?);
        }
        Some(descriptors::remember(table, descriptor, name))
    };
    if let Some(Some(row)) = guarded(|| keeping_errno(identify)) {
        count(table, descriptor, row, Operation::Open, 0, interval);
    }
    result
}

/// The descriptor is forgotten first, as another thread may be given its number before the call has returned.
#[inline(never)]
pub fn close(call: &Call, descriptor: c_int) -> isize {
    let Some((table, row)) = measure::table().zip(descriptors::known(descriptor)) else { return call.run() };
    descriptors::forget(descriptor);
    let (result, interval) = timed(table, call);
    let sums = Sums { calls: 1, bytes: 0, ticks: interval.ticks() };
    measure::add(table, row.name(), CallClass::of(Operation::Metadata, 0), sums, interval);
    result
}

/// `dup` and its kin, whose first argument is the old descriptor and whose result is the new one.
#[inline(never)]
pub fn duplicate(call: &Call) -> isize {
    let result = call.run();
    let (old, new) = (call.int(0), result as c_int);
    match measure::table().zip(descriptors::known(old)) {
        _ if new < 0 || new == old => {}
        Some((table, row)) => _ = descriptors::remember(table, new, row.name()),
        None => descriptors::forget(new),
    }
    result
}
