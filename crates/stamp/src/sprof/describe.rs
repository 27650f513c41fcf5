//! The list as a table for people.

use std::ffi::{c_int, c_long};

use perfloom_recording::sprof::Line;

/// `struct tm`.
#[repr(C)]
#[derive(Default)]
struct CalendarTime {
    /// Second, minute, hour, day, month from 0, year from 1900, and three more.
    fields: [c_int; 9],
    zone: [c_long; 2],
}

unsafe extern "C" {
    safe fn localtime_r(seconds: &i64, time: &mut CalendarTime) -> *mut CalendarTime;
}

fn local_time(time_us: i64) -> String {
    let mut time = CalendarTime::default();
    localtime_r(&time_us.div_euclid(1_000_000), &mut time);
    let [second, minute, hour, day, month, year, ..] = time.fields;
    let (year, month, fraction) = (i64::from(year) + 1900, month + 1, time_us.rem_euclid(1_000_000));
    format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{fraction:06}")
}

pub fn table(lines: &[Line]) -> String {
    let width = lines.iter().map(|line| line.name.chars().count()).max().unwrap_or(0).min(200);
    let row = |Line { name, time_us, vm_kib, rss_kib, meta }: &Line| {
        let row = format!(
            "{name:>width$} : {time_us} {vm_kib:>11} {rss_kib:>11}  {}  {meta}",
            local_time(*time_us)
        );
        row.trim_end().to_owned() + "\n"
    };
    lines.iter().map(row).collect()
}
