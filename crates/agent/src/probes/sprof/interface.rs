//! SProf's functions. `perfloom-stamp` offers them to Rust, and `c_sprof` to C.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};

use perfloom_recording_codec::sprof::{IndexFormat, Line};

use super::describe::table;
use super::file;
use super::list::{self, List};
use crate::details::Details;
use crate::events::{self, Event};
use crate::memory::{self, Sizes};
use crate::name::Name;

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
    let mark = Event::Mark { name: Name::copied(name.as_bytes()), meta: meta.as_bytes(), sizes: &|| sizes };
    events::record(mark, &Details::NONE);
    let (vm_kib, rss_kib) = ((sizes.virtual_size >> 10) as i64, (sizes.rss >> 10) as i64);
    let push = |list: &mut List| {
        let time_us = list.now_us();
        list.lines.push(Line { name: name.into(), time_us, vm_kib, rss_kib, meta: meta.to_owned().into() });
        time_us
    };
    list::with(push).unwrap_or(0)
}

/// Stores a stamp that was taken earlier.
pub fn add_taken(name: &str, time_us: i64, vm_kib: i64, rss_kib: i64, meta: &str) {
    let name = tag().unwrap_or_default() + name;
    let scaled = |number: i64, factor: u64| (number.max(0) as u64).saturating_mul(factor);
    let mark = Event::PastMark {
        name: Name::copied(name.as_bytes()),
        meta: meta.as_bytes(),
        sizes: Sizes { virtual_size: scaled(vm_kib, 1024), rss: scaled(rss_kib, 1024) },
        wall: scaled(time_us, 1000),
    };
    events::record(mark, &Details::NONE);
    let line = Line { name: name.into(), time_us, vm_kib, rss_kib, meta: meta.to_owned().into() };
    list::with(|list| list.lines.push(line));
}

/// The number of stamps in the list.
pub fn count() -> usize {
    list::with(|list| list.lines.len()).unwrap_or(0)
}

/// The RSS of the last stamp less that of the one before, in KiB.
pub fn delta_rss_kib() -> Option<i64> {
    list::with(|list| {
        list.lines.last_chunk().map(|[before, last]| last.rss_kib.saturating_sub(before.rss_kib))
    })?
}

/// The RSS of the last stamp less that of the first, in KiB.
pub fn range_rss_kib() -> Option<i64> {
    list::with(|list| Some(list.lines.last()?.rss_kib.saturating_sub(list.lines.first()?.rss_kib)))?
}

/// The most RSS that the process has had, between stamps too, in KiB.
pub fn peak_rss_kib() -> Option<i64> {
    let status = std::fs::read("/proc/self/status").ok()?;
    String::from_utf8_lossy(&status).split_once("VmHWM:")?.1.split_ascii_whitespace().next()?.parse().ok()
}

/// Empties the list. The tag stays.
pub fn clear() {
    list::with(|list| {
        list.lines = Vec::new();
        list.file.note_replaced();
    });
}

/// The text of the file.
pub fn serialize() -> String {
    list::with(|list| file::text(&list.lines)).unwrap_or_default()
}

/// An aligned table of the stamps, with their local date and time.
pub fn describe() -> String {
    list::with(|list| table(&list.lines)).unwrap_or_default()
}

/// The file that [`write()`] and [`read`] use: `SProf__PATH`, or `SProf.txt`.
///
/// A printf field in it takes `SProf__PATH_INDEX`, or else the rank. A rank with no such field
/// adds `.rank<N>` before the ending, and a forked child adds `.pid<N>`.
pub fn path() -> PathBuf {
    list::with(|list| list.file.path()).unwrap_or_default()
}

/// Brings the file up to date, at the cost of its new lines only. With `append`, what the file
/// held before is kept. Does nothing unless `SProf__WRITE` is set to other than 0, off or false.
pub fn write(append: bool) -> io::Result<()> {
    if std::env::var_os("SProf__WRITE").is_none() || crate::config::is_denied("SProf__WRITE") {
        return Ok(());
    }
    list::with(|list| list.file.write(&list.lines, append)).unwrap_or(Err(io::ErrorKind::ResourceBusy.into()))
}

/// Replaces the list with the stamps of a file. If that cannot be read, the list is left empty.
pub fn read(path: &Path) -> io::Result<()> {
    clear();
    let bytes = std::fs::read(path)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').lines().filter_map(Line::parse).map(Line::into_owned);
    list::with(|list| {
        list.lines = lines.collect();
        list.file.note_read(path, list.lines.len());
    });
    Ok(())
}
