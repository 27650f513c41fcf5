//! The section on the files that took the most time.

use perfloom_model::*;

use super::page::Page;
use crate::files::{File, files, fitted_path};
use crate::units::{bytes, count, counted, duration};

const ROWS: usize = 5;
const PATH_WIDTH: usize = 48;

/// The section is left out if calls on files took less than this, or less than this part of the run.
const LEAST_TIME: Nanos = 10_000_000;
const LEAST_SHARE: f64 = 0.01;

/// A file that took less than this part of the time of all is left to the table.
const LEAST_FILE_SHARE: f64 = 0.01;

pub fn write(profile: &Profile, page: &mut Page) {
    let mut files = files(profile, |_| Maybe::none());
    files.retain(|file| file.kind == FileKind::FILE);
    let time = files.iter().map(File::time).fold(0, Nanos::saturating_add);
    let ranks = profile.ranks().len();
    if time < LEAST_TIME || (time as f64) < LEAST_SHARE * profile.duration() as f64 * ranks as f64 {
        return;
    }
    let over = if ranks > 1 { "ranks" } else { "threads" };
    let trim = if profile.frame.window_ns.is_some() { " and the untrimmed run" } else { "" };
    page.heading(&format!(
        "Files: {} in calls on {}, summed over {over}{trim}",
        duration(time),
        counted(files.len() as u64, "path")
    ));
    let moved = |file: &File, operation| match file.calls(operation) {
        0 => String::new(),
        calls => format!("{} x {}", count(calls), bytes(file.bytes(operation) as f64 / calls as f64)),
    };
    let row = |file: &File| {
        [
            duration(file.time()),
            count(file.calls(FileOperation::OPEN)),
            moved(file, FileOperation::READ),
            moved(file, FileOperation::WRITE),
            count(file.calls(FileOperation::SYNC)),
            fitted_path(&profile.strings[file.path], PATH_WIDTH),
        ]
    };
    let is_notable = |file: &&File| file.time() as f64 >= LEAST_FILE_SHARE * time as f64;
    let shown = files.iter().take(ROWS).take_while(is_notable).count().max(1);
    page.table(["time", "opens", "reads", "writes", "syncs", "<path"], files[..shown].iter().map(row));
    page.rest(files.len(), shown, "files");
}
