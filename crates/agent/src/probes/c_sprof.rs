//! SProf's interface for C. `perfloom.h` documents each function.

use std::ffi::{OsStr, c_char, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::c_text::{CText, copy_out};
use super::sprof;
use crate::system::warn;

fn complain(path: &Path, doing: &str, cause: io::Error) {
    warn(format_args!("{}: cannot {doing} it: {cause}", path.display()));
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_sprof_add(name: CText, meta: CText) -> i64 {
    sprof::add(&name.text(), &meta.text())
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_sprof_add_taken(name: CText, time_us: i64, vm_kib: i64, rss_kib: i64, meta: CText) {
    sprof::add_taken(&name.text(), time_us, vm_kib, rss_kib, &meta.text());
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_sprof_set_tag(index: i64, format: CText) -> c_int {
    sprof::set_tag(index, &format.text());
    sprof::tag().map_or(0, |tag| tag.len() as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_sprof_unset_tag() {
    sprof::unset_tag();
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_sprof_count() -> usize {
    sprof::count()
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_sprof_clear() {
    sprof::clear();
}

/// A job writes after every event, so a failure is told only when it is news.
#[unsafe(no_mangle)]
extern "C" fn perfloom_sprof_write(append: c_int) -> c_int {
    static WAS_FAILING: AtomicBool = AtomicBool::new(false);
    let failure = sprof::write(append != 0).err();
    let succeeded = failure.is_none();
    if let (false, Some(cause)) = (WAS_FAILING.swap(!succeeded, Ordering::Relaxed), failure) {
        complain(&sprof::path(), "write", cause);
    }
    succeeded.into()
}

#[unsafe(no_mangle)]
extern "C" fn perfloom_sprof_read(path: CText) -> c_int {
    let path = if path.bytes().is_empty() { sprof::path() } else { OsStr::from_bytes(path.bytes()).into() };
    sprof::read(&path).map_err(|cause| complain(&path, "read", cause)).is_ok().into()
}

macro_rules! sizes {
    ($($exported:ident = $size:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $exported(kib: Option<&mut i64>) -> c_int {
            $size.zip(kib).map(|(size, kib)| *kib = size).is_some().into()
        }
    )*};
}

sizes! {
    perfloom_sprof_delta_rss = sprof::delta_rss_kib();
    perfloom_sprof_range_rss = sprof::range_rss_kib();
    perfloom_sprof_peak_rss = sprof::peak_rss_kib();
}

macro_rules! texts {
    ($($exported:ident = $text:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $exported(buffer: *mut c_char, size: usize) -> usize {
            // SAFETY: the header asks the caller for a buffer of that size.
            unsafe { copy_out($text.as_bytes(), buffer, size) }
        }
    )*};
}

texts! {
    perfloom_sprof_tag = sprof::tag().unwrap_or_default();
    perfloom_sprof_path = sprof::path().into_os_string();
    perfloom_sprof_serialize = sprof::serialize();
    perfloom_sprof_describe = sprof::describe();
}
