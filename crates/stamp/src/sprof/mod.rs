//! The interface of Opticks' SProf: a list of stamps in memory, and its text file.
//!
//! Each stamp also goes into the recording, if there is one. The list belongs to the process and
//! may be used from any thread; the tag belongs to the thread that set it.

mod describe;
mod file;

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use perfloom_recording::host::wall_ns;
use perfloom_recording::sprof::{IndexFormat, Line};

use crate::memory;
use crate::process::shared;
use crate::raw::{self, Name};

pub(crate) struct List {
    lines: Vec<Line<'static>>,
    /// The wall clock is read once, so that a step of it cannot reorder stamps.
    origin: Option<(Instant, i64)>,
    file: file::State,
}

impl List {
    pub(crate) const fn new() -> Self {
        Self { lines: Vec::new(), origin: None, file: file::State::new() }
    }

    pub(crate) fn note_fork(&mut self) {
        self.file.note_fork();
    }

    fn now_us(&mut self) -> i64 {
        let (then, wall_ns) = *self.origin.get_or_insert_with(|| (Instant::now(), wall_ns() as i64));
        (wall_ns + then.elapsed().as_nanos() as i64) / 1000
    }
}

thread_local! {
    static TAG: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Sets the text that this thread's stamps start with: `format`, with `index` in its printf
/// field, as `A%0.3d_` gives `A007_`.
pub fn set_tag(index: i64, format: &str) {
    let tag = IndexFormat::parse(format).map_or_else(|| format.to_owned(), |format| format.format(index));
    let _ = TAG.try_with(|own| own.replace(tag));
}

/// Clears this thread's tag.
pub fn unset_tag() {
    set_tag(0, "");
}

/// This thread's tag, if it has one.
pub fn tag() -> Option<String> {
    TAG.try_with(|tag| tag.borrow().clone()).ok().filter(|tag| !tag.is_empty())
}

/// A meta of the form `key=1,other=2`.
pub fn annotation(pairs: &[(&str, u64)]) -> String {
    pairs.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// Stamps now, and returns the time in microseconds since 1970. `meta` may be empty.
pub fn add(name: &str, meta: &str) -> i64 {
    let (name, sizes) = (tag().unwrap_or_default() + name, memory::sizes());
    raw::stamp_with(Name::copied(name.as_bytes()), meta.as_bytes(), || sizes);
    let list = &mut shared().sprof;
    let (time_us, vm_kib, rss_kib) = (list.now_us(), (sizes.0 >> 10) as i64, (sizes.1 >> 10) as i64);
    list.lines.push(Line { name: name.into(), time_us, vm_kib, rss_kib, meta: meta.to_owned().into() });
    time_us
}

/// Stores a stamp that was taken earlier.
pub fn add_taken(name: &str, time_us: i64, vm_kib: i64, rss_kib: i64, meta: &str) {
    let name = tag().unwrap_or_default() + name;
    let scaled = |number: i64, factor: u64| (number.max(0) as u64).saturating_mul(factor);
    let sizes = (scaled(vm_kib, 1024), scaled(rss_kib, 1024));
    raw::past_stamp(Name::copied(name.as_bytes()), meta.as_bytes(), scaled(time_us, 1000), sizes);
    shared().sprof.lines.push(Line {
        name: name.into(),
        time_us,
        vm_kib,
        rss_kib,
        meta: meta.to_owned().into(),
    });
}

/// The number of stamps in the list.
pub fn count() -> usize {
    shared().sprof.lines.len()
}

/// The RSS of the last stamp less that of the one before, in KiB.
pub fn delta_rss_kib() -> Option<i64> {
    shared().sprof.lines.last_chunk().map(|[before, last]| last.rss_kib.saturating_sub(before.rss_kib))
}

/// The RSS of the last stamp less that of the first, in KiB.
pub fn range_rss_kib() -> Option<i64> {
    let lines = &shared().sprof.lines;
    Some(lines.last()?.rss_kib.saturating_sub(lines.first()?.rss_kib))
}

/// The most RSS that the process has had, between stamps too, in KiB.
pub fn peak_rss_kib() -> Option<i64> {
    let status = std::fs::read("/proc/self/status").ok()?;
    String::from_utf8_lossy(&status).split_once("VmHWM:")?.1.split_ascii_whitespace().next()?.parse().ok()
}

/// Empties the list. The tag stays.
pub fn clear() {
    let list = &mut shared().sprof;
    list.lines = Vec::new();
    list.file.note_replaced();
}

/// The text of the file.
pub fn serialize() -> String {
    file::text(&shared().sprof.lines)
}

/// An aligned table of the stamps, with their local date and time.
pub fn describe() -> String {
    describe::table(&shared().sprof.lines)
}

/// The file that [`write()`] and [`read`] use: `SProf__PATH`, or `SProf.txt`.
///
/// A printf field in it takes `SProf__PATH_INDEX`, or else the rank. A rank with no such field
/// adds `.rank<N>` before the ending, and a forked child adds `.pid<N>`.
pub fn path() -> PathBuf {
    shared().sprof.file.path()
}

/// Brings the file up to date, at the cost of its new lines only. With `append`, what the file
/// held before is kept. Does nothing unless `SProf__WRITE` is set to other than 0, off or false.
pub fn write(append: bool) -> io::Result<()> {
    if std::env::var_os("SProf__WRITE").is_none() || crate::process::is_denied("SProf__WRITE") {
        return Ok(());
    }
    let List { lines, file, .. } = &mut shared().sprof;
    file.write(lines, append)
}

/// Replaces the list with the stamps of a file. If that cannot be read, the list is left empty.
pub fn read(path: &Path) -> io::Result<()> {
    clear();
    let bytes = std::fs::read(path)?;
    let text = String::from_utf8_lossy(&bytes);
    let list = &mut shared().sprof;
    list.lines =
        text.trim_start_matches('\u{feff}').lines().filter_map(Line::parse).map(Line::into_owned).collect();
    list.file.note_read(path, list.lines.len());
    Ok(())
}
