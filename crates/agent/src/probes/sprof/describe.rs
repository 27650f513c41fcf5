//! The list as a table for people.

use perfloom_recording_codec::sprof::Line;

fn local_time(time_us: i64) -> String {
    // SAFETY: zeros are a valid `tm`, and both pointers are to live values.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        libc::localtime_r(&time_us.div_euclid(1_000_000), &mut time);
        time
    };
    let libc::tm { tm_sec: second, tm_min: minute, tm_hour: hour, tm_mday: day, .. } = time;
    let (year, month, fraction) =
        (i64::from(time.tm_year) + 1900, time.tm_mon + 1, time_us.rem_euclid(1_000_000));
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
