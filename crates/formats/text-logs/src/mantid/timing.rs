//! The timing log, `algotimeregister.out`: one line per finished call, children first.

use perfloom_input::text;
use perfloom_model::{Losses, Nanos, TIME_LIMIT};

pub struct Call<'a> {
    /// An opaque key, and not the kernel's id of the thread.
    pub thread: &'a str,
    pub name: &'a str,
    /// The time since the log's start point.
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

/// The time, if it is small enough that a few such times can be added up.
fn offset(time: i64) -> Option<Nanos> {
    (time.unsigned_abs() < TIME_LIMIT as u64 / 8).then_some(time)
}

pub struct Header {
    start_point: i64,
    max_threads: Option<u32>,
}

pub fn header(line: &str) -> Option<Header> {
    let first_word = |text| str::split_ascii_whitespace(text).next();
    let start_point =
        first_word(line.strip_prefix("START_POINT:")?)?.parse().ok().filter(|&time| time >= 0)?;
    let max_threads = line.split_once("MAX_THREAD:").and_then(|(_, rest)| first_word(rest)?.parse().ok());
    Some(Header { start_point, max_threads: max_threads.filter(|&count| count > 0) })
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
        if let Some(call) = call(line) {
            log.calls.push(Call { start: call.start + shift, end: call.end + shift, ..call });
        } else if let Some(Header { start_point, max_threads }) = header(line)
            && let Some(since_first) = offset(start_point - log.start_point.unwrap_or(start_point))
        {
            log.start_point.get_or_insert(start_point);
            log.max_threads = max_threads.or(log.max_threads);
            shift = since_first;
        } else {
            text::note_bad_line(losses, text, (number, line));
        }
    }
    log
}
