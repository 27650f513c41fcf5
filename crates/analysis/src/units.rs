//! Numbers and names for people to read.

use perfloom_model::Nanos;
use perfloom_model::meaning::templates::without_return_type;

use crate::printable;

fn three_digits(value: f64, unit: &str) -> String {
    let decimals = match value.abs() {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {unit}")
}

/// In whole numbers, because a page words millions of these and formatting a float is slow.
pub fn duration(time: Nanos) -> String {
    let (sign, length) = (if time < 0 { "-" } else { "" }, time.unsigned_abs());
    let (size, unit) = match length {
        ..1_000 => return format!("{time} ns"),
        1_000..999_500 => (1_000, "us"),
        999_500..999_500_000 => (1_000_000, "ms"),
        _ => (1_000_000_000, "s"),
    };
    let in_steps_of = |step: u64| (length + step / 2) / step;
    match (in_steps_of(size / 100), in_steps_of(size / 10)) {
        (hundredths @ ..1_000, _) => format!("{sign}{}.{:02} {unit}", hundredths / 100, hundredths % 100),
        (_, tenths @ ..1_000) => format!("{sign}{}.{} {unit}", tenths / 10, tenths % 10),
        _ => format!("{sign}{} {unit}", in_steps_of(size)),
    }
}

pub fn bytes(count: f64) -> String {
    let units = ["KiB", "MiB", "GiB", "TiB", "PiB"]
        .into_iter()
        .zip(1..)
        .map(|(unit, power)| (unit, 1024f64.powi(power)));
    match units.take_while(|(_, size)| count.abs() >= *size).last() {
        Some((unit, size)) => three_digits(count / size, unit),
        None => format!("{count:.0} B"),
    }
}

/// With commas between thousands.
pub fn count(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1_000), number % 1_000),
    }
}

/// For example `1 rank` and `1,024 ranks`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { ending })
}

pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

/// As in `mesh.c:40`. It is empty if the line is not known, which a 0 says.
pub fn source_place(file: &str, line: u32) -> String {
    if line == 0 { String::new() } else { format!("{file}:{line}") }
}

/// `text` made printable, and cut to `width` characters.
pub fn fitted(text: &str, width: usize) -> String {
    match printable(text) {
        text if text.chars().count() > width => text.chars().take(width - 3).chain("...".chars()).collect(),
        text => text.into_owned(),
    }
}

/// The same for what may be a function's name. The type that a template returns goes first, as it could fill the width.
pub fn fitted_name(name: &str, width: usize) -> String {
    fitted(if name.chars().count() > width { without_return_type(name) } else { name }, width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_digits_never_round_up_to_four() {
        let times = [999, 9_996, 999_499, 999_500, -12_340_000, 61_000_000_000].map(duration);
        assert_eq!(times, ["999 ns", "10.0 us", "999 us", "1.00 ms", "-12.3 ms", "61.0 s"]);
        assert_eq!([512.0, 1536.0, 3.0 * 1024.0 * 1024.0].map(bytes), ["512 B", "1.50 KiB", "3.00 MiB"]);
        assert_eq!(counted(1_002_003, "process"), "1,002,003 processes");
    }
}
