//! The monitor and disk logs, and psrecord's two forms: rows of numbers under a title.

use foldhash::HashMap;
use perfloom_input::text;
use perfloom_model::Losses;

use super::writer::QUEUED_MARK;

pub struct Row<'a> {
    /// Seconds from the log's start time.
    pub seconds: f64,
    /// The numbers after the time.
    pub values: Vec<f64>,
    /// Each thread's id, with the CPU time that it has used so far.
    pub threads: Option<Vec<(&'a str, CpuSeconds)>>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct CpuSeconds {
    pub user: f64,
    pub system: f64,
}

#[derive(Default)]
pub struct SampleLog<'a> {
    pub title: &'a str,
    /// The rows of a CSV log start with the number of processes.
    pub is_csv: bool,
    /// Seconds since 1970. psrecord has none.
    pub start_time: Option<f64>,
    pub rows: Vec<Row<'a>>,
    /// The time of a row, and the seconds that threads had waited for a core by then. Only our own logs tell, and only
    /// once that is notable.
    pub queued: Vec<(f64, f64)>,
}

/// A time this large counts from 1970, and no run is this long.
const EPOCH_SECONDS: std::ops::Range<f64> = 1e8..9e9;

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Reads `[pthread(id=1, user_time=0.5, system_time=0.0), ...]`, from after its bracket.
fn threads(list: &str) -> Option<Vec<(&str, CpuSeconds)>> {
    let entries = list.strip_suffix(']')?.split("pthread(").skip(1).map(|entry| {
        let (fields, _) = entry.split_once(')')?;
        let mut fields = fields.split(',');
        let mut next_value = || fields.next()?.split_once('=').map(|(_, value)| value);
        let id = next_value()?;
        let user = number(next_value()?)?;
        let system = number(next_value()?)?;
        Some((id, CpuSeconds { user, system }))
    });
    entries.collect()
}

/// psrecord's CSV. It may have been saved again by a spreadsheet, so its columns go by name.
pub struct Csv {
    separator: char,
    /// The positions of the time, the process count, and then of the plain form's columns.
    positions: Vec<usize>,
}

impl Csv {
    pub fn titled(title: &str) -> Option<Self> {
        const COLUMNS: [&str; 9] = [
            "elapsed_time",
            "nproc",
            "cpu",
            "mem_real",
            "mem_virtual",
            "read_count",
            "write_count",
            "read_bytes",
            "write_bytes",
        ];
        const REQUIRED: usize = 5;
        let separator = title.chars().find(|c| ",;\t|".contains(*c))?;
        let position = |column: &&str| {
            title.split(separator).position(|name| name.trim_matches([' ', '"']).eq_ignore_ascii_case(column))
        };
        let positions: Vec<usize> = COLUMNS.iter().map_while(position).collect();
        (positions.len() >= REQUIRED).then_some(Self { separator, positions })
    }

    fn numbers(&self, line: &str) -> Option<Vec<f64>> {
        // Only a quoted cell can hold the separator, as a decimal comma.
        let parts = line
            .split('"')
            .enumerate()
            .map(|(at, part)| if at % 2 == 1 { part.replace(self.separator, ".") } else { part.to_owned() });
        let line: String = parts.collect();
        let cells: Vec<&str> = line.split(self.separator).collect();
        self.positions
            .iter()
            .map(|&position| number(&cells.get(position)?.trim().replace(',', ".")))
            .collect()
    }
}

fn spaced_numbers(text: &str) -> Option<Vec<f64>> {
    text.split_whitespace().map(number).collect()
}

/// A row with its time as written.
fn row<'a>(line: &'a str, csv: Option<&Csv>) -> Option<Row<'a>> {
    let (numbers, threads) = match (csv, line.split_once('[')) {
        (Some(csv), _) => (csv.numbers(line)?, None),
        (None, Some((numbers, list))) => (spaced_numbers(numbers)?, Some(threads(list)?)),
        (None, None) => (spaced_numbers(line)?, None),
    };
    Some(Row { seconds: *numbers.first()?, values: numbers[1..].to_vec(), threads })
}

impl<'a> SampleLog<'a> {
    /// `None` if the row is unlike the first, or out of order.
    fn push(&mut self, mut row: Row<'a>) -> Option<()> {
        let start_time = self.start_time.or(EPOCH_SECONDS.contains(&row.seconds).then_some(row.seconds));
        row.seconds -= start_time.unwrap_or(0.0);
        let shape = |row: &Row| (row.values.len(), row.threads.is_some());
        let is_alike = self.rows.first().is_none_or(|first| shape(first) == shape(&row));
        let is_in_order =
            (self.rows.last().map_or(0.0, |last| last.seconds)..EPOCH_SECONDS.start).contains(&row.seconds);
        (is_alike && is_in_order).then(|| {
            self.start_time = start_time;
            self.rows.push(row);
        })
    }
}

/// Each row must have at least `least_values` numbers after its time.
pub fn parse<'a>(text: &'a str, least_values: usize, losses: &mut Losses) -> SampleLog<'a> {
    let mut lines = text::lines(text);
    let title = lines.next().map_or("", |(_, title)| title);
    let csv = Csv::titled(title);
    let mut log = SampleLog { title, is_csv: csv.is_some(), ..SampleLog::default() };
    let is_data = |line: &str| {
        !line.starts_with('#') && !line.chars().all(|c| csv.as_ref().is_some_and(|csv| c == csv.separator))
    };
    for (line_number, line) in lines.filter(|(_, line)| is_data(line) || line.starts_with(QUEUED_MARK)) {
        if let Some(queued) = line.strip_prefix(QUEUED_MARK) {
            log.queued.extend(log.rows.last().map(|row| row.seconds).zip(number(queued.trim())));
            continue;
        }
        let start_time = line.strip_prefix("START_TIME:").and_then(|time| number(time.trim()));
        if let Some(time) = start_time.filter(|time| EPOCH_SECONDS.contains(time)) {
            log.start_time = log.start_time.or(Some(time));
            continue;
        }
        let row = row(line, csv.as_ref()).filter(|row| row.values.len() >= least_values);
        let is_kept = row.and_then(|row| log.push(row)).is_some();
        if !is_kept {
            text::note_bad_line(losses, text, (line_number, line));
        }
    }
    log
}

/// For each row, how many threads are new or have used time since the row before.
pub fn active_threads(rows: &[Row]) -> Vec<f64> {
    let mut before: HashMap<&str, CpuSeconds> = HashMap::default();
    let counts = rows.iter().filter_map(|row| row.threads.as_ref()).map(|threads| {
        let active = threads.iter().filter(|(id, times)| before.get(id) != Some(times)).count();
        before = threads.iter().copied().collect();
        active as f64
    });
    counts.collect()
}
