//! Times on the command line. Each may have a unit, and a bare number is in the unit that its flag has always had.

use jiff::SignedDuration;
use perfloom_model::{Nanos, TIME_LIMIT};

/// The nanoseconds of a time with a unit, such as `2s`, `1.5ms` or `1h30m`.
fn with_unit(text: &str) -> Option<f64> {
    Some(text.parse::<SignedDuration>().ok()?.as_nanos() as f64)
}

/// A bare number counts in steps of `bare_nanos`, which are called `bare_name`.
fn nanoseconds(text: &str, bare_nanos: f64, bare_name: &str) -> Result<f64, String> {
    let time = text.parse::<f64>().ok().map(|number| number * bare_nanos).or_else(|| with_unit(text));
    time.filter(|&time| time >= 0.0).ok_or_else(|| {
        format!("give a time of 0 or more, such as 2s, 500ms or 10min, or a number of {bare_name}")
    })
}

/// A bare number is in microseconds, as for Legion Prof.
pub fn nanos(text: &str) -> Result<Nanos, String> {
    Ok((nanoseconds(text, 1e3, "microseconds")?.round() as Nanos).min(TIME_LIMIT))
}

/// A bare number is in seconds.
pub fn seconds(text: &str) -> Result<f64, String> {
    let seconds = nanoseconds(text, 1e9, "seconds")? / 1e9;
    if seconds < 1e9 { Ok(seconds) } else { Err("give a shorter time".to_owned()) }
}

/// The value for a setting in seconds. What has no unit is left for the setting to check.
pub fn for_setting(text: &str) -> String {
    with_unit(text).map_or_else(|| text.to_owned(), |nanoseconds| (nanoseconds / 1e9).to_string())
}
