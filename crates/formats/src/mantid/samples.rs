//! The monitor and disk logs, and psrecord's two forms: rows of numbers under a title.

use foldhash::HashMap;
use perfloom_model::Losses;

use crate::input;

pub struct Row<'a> {
    /// Seconds from the log's start time.
    pub seconds: f64,
    /// The numbers after the time.
    pub values: Vec<f64>,
    /// Each thread's id, user time and system time.
    pub threads: Option<Vec<(&'a str, [f64; 2])>>,
}

#[derive(Default)]
pub struct SampleLog<'a> {
    pub title: &'a str,
    /// Seconds since 1970. psrecord has none.
    pub start_time: Option<f64>,
    pub rows: Vec<Row<'a>>,
}

/// A time this large counts from 1970, and no run is this long.
const EPOCH_SECONDS: std::ops::Range<f64> = 1e8..9e9;

fn number(text: &str) -> Option<f64> {
    text.trim_matches('"').parse().ok().filter(|number: &f64| number.is_finite())
}

/// Reads `[pthread(id=1, user_time=0.5, system_time=0.0), ...]`, from after its bracket.
fn threads(list: &str) -> Option<Vec<(&str, [f64; 2])>> {
    let entries = list.strip_suffix(']')?.split("pthread(").skip(1).map(|entry| {
        let mut values = entry.split_once(')')?.0.split(',').map(|field| Some(field.split_once('=')?.1));
        Some((values.next()??, [number(values.next()??)?, number(values.next()??)?]))
    });
    entries.collect()
}

/// Each row must have at least `least_values` numbers after its time, and as many as the first row.
pub fn parse<'a>(text: &'a str, least_values: usize, losses: &mut Losses) -> SampleLog<'a> {
    let mut log = SampleLog::default();
    let mut lines = input::lines(text);
    log.title = lines.next().map_or("", |(_, title)| title);
    // psrecord's CSV may have been saved again by a spreadsheet, with another separator.
    let separator = log
        .title
        .trim_start_matches('"')
        .strip_prefix("elapsed_time")
        .and_then(|rest| rest.trim_start_matches('"').chars().next());
    for (line_number, line) in
        lines.filter(|(_, line)| !line.starts_with('#') && !line.chars().all(|c| Some(c) == separator))
    {
        if let Some(time) = line
            .strip_prefix("START_TIME:")
            .and_then(|time| number(time.trim()))
            .filter(|time| EPOCH_SECONDS.contains(time))
        {
            log.start_time = log.start_time.or(Some(time));
            continue;
        }
        let row = || {
            let (numbers, list) =
                line.split_once('[').map_or((line, None), |(numbers, list)| (numbers, Some(list)));
            let cells = numbers
                .split(|c: char| Some(c) == separator || c.is_whitespace())
                .filter(|cell| !cell.is_empty());
            let mut values: Vec<f64> =
                cells.map(|cell| number(&cell.replace(',', "."))).collect::<Option<_>>()?;
            let time = (values.len() > least_values).then(|| values.remove(0))?;
            let row = Row {
                seconds: time,
                values,
                threads: list.map(threads).map_or(Some(None), |threads| threads.map(Some))?,
            };
            let shape = |row: &Row| (row.values.len(), row.threads.is_some());
            log.rows.first().is_none_or(|first| shape(first) == shape(&row)).then_some(row)
        };
        let start_time = |time: f64| log.start_time.or(EPOCH_SECONDS.contains(&time).then_some(time));
        let placed = row()
            .map(|row| (start_time(row.seconds), row))
            .map(|(start, row)| (start, Row { seconds: row.seconds - start.unwrap_or(0.0), ..row }));
        let is_in_order = |row: &Row| {
            (log.rows.last().map_or(0.0, |last| last.seconds)..EPOCH_SECONDS.start).contains(&row.seconds)
        };
        match placed.filter(|(_, row)| is_in_order(row)) {
            Some((start_time, row)) => {
                log.start_time = start_time;
                log.rows.push(row);
            }
            None => input::note_bad_line(losses, text, (line_number, line)),
        }
    }
    log
}

/// For each row, how many threads are new or have used time since the row before.
pub fn active_threads(rows: &[Row]) -> Vec<f64> {
    let mut before: HashMap<&str, [f64; 2]> = HashMap::default();
    let counts = rows.iter().filter_map(|row| row.threads.as_ref()).map(|threads| {
        let active = threads.iter().filter(|(id, times)| before.get(id) != Some(times)).count();
        before = threads.iter().copied().collect();
        active as f64
    });
    counts.collect()
}
