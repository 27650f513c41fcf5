//! The timing log, `algotimeregister.out`: one line per finished call, children first.

use perfloom_model::{Losses, Nanos, TIME_LIMIT};

use crate::text;

pub struct Call<'a> {
    /// An opaque key, and not the kernel's id of the thread.
    pub thread: &'a str,
    pub name: &'a str,
    /// From the log's start point.
    pub start: Nanos,
    pub end: Nanos,
}

#[derive(Default)]
pub struct TimingLog<'a> {
    /// Nanoseconds since 1970.
    pub start_point: Option<i64>,
    /// OpenMP's maximum, which the first prototype did not log.
    pub max_threads: Option<u32>,
    pub calls: Vec<Call<'a>>,
}

/// Leaves room to add up a few such times.
fn offset(time: i64) -> Option<Nanos> {
    (time.unsigned_abs() < TIME_LIMIT as u64 / 8).then_some(time)
}

pub fn header(line: &str) -> Option<(i64, Option<u32>)> {
    let word_after = |key| line.split_once(key)?.1.split_ascii_whitespace().next();
    let start_point = word_after("START_POINT:")
        .filter(|_| line.starts_with("START_POINT:"))?
        .parse()
        .ok()
        .filter(|&time| time >= 0)?;
    Some((
        start_point,
        word_after("MAX_THREAD:").and_then(|count| count.parse().ok()).filter(|&count| count > 0),
    ))
}

/// Names are not escaped, so the other fields are taken off both ends, in whatever order.
fn keyed(mut rest: &str) -> Option<[&str; 4]> {
    const KEYS: [&str; 3] = ["ThreadID=", "StartTime=", "EndTime="];
    let mut values = [None; 3];
    for _ in KEYS {
        let ends = [rest.split_once(','), rest.rsplit_once(',').map(|(others, field)| (field, others))];
        let (key, value, others) = ends.into_iter().flatten().find_map(|(field, others)| {
            let unseen = KEYS.iter().enumerate().filter(|(key, _)| values[*key].is_none());
            unseen.into_iter().find_map(|(key, text)| Some((key, field.trim().strip_prefix(text)?, others)))
        })?;
        (values[key], rest) = (Some(value), others);
    }
    Some([values[0]?, rest.trim_start().strip_prefix("AlgorithmName=")?, values[1]?, values[2]?])
}

/// The form of 2018: `<tid>>><name>:<start><><end>`.
fn separated(line: &str) -> Option<[&str; 4]> {
    let (thread, rest) = line.split_once(">>").filter(|(thread, _)| thread.parse::<u64>().is_ok())?;
    let (rest, end) = rest.rsplit_once("<>")?;
    let (name, start) = rest.rsplit_once(':')?;
    Some([thread, name, start, end])
}

pub fn call(line: &str) -> Option<Call<'_>> {
    let [thread, name, start, end] = keyed(line).or_else(|| separated(line))?;
    let (start, end) = (offset(start.parse().ok()?)?, offset(end.parse().ok()?)?);
    (start <= end).then_some(Call { thread, name, start, end })
}

pub fn parse<'a>(text: &'a str, losses: &mut Losses) -> TimingLog<'a> {
    let mut log = TimingLog::default();
    // Processes that share a directory write into one log, each from a start point of its own.
    let mut shift = 0;
    for (number, line) in text::lines(text) {
        let later_header = |(start_point, threads): (i64, _)| {
            Some((start_point, offset(start_point - log.start_point.unwrap_or(start_point))?, threads))
        };
        if let Some(call) = call(line) {
            log.calls.push(Call { start: call.start + shift, end: call.end + shift, ..call });
        } else if let Some((start_point, later, threads)) = header(line).and_then(later_header) {
            (log.start_point, shift, log.max_threads) =
                (log.start_point.or(Some(start_point)), later, threads.or(log.max_threads));
        } else {
            text::note_bad_line(losses, text, (number, line));
        }
    }
    log
}
