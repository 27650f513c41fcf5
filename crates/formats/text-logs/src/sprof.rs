//! Opticks' `SProf.txt`, and the `run_meta.txt` that held its stamps before October 2025.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use perfloom_input::stream::{self, source_name};
use perfloom_input::{Format, ReadError, ReadOptions, text};
use perfloom_model::*;
use perfloom_recording_codec::sprof::{Line, TIME_DIGITS};

const FORMAT_NAME: &str = "SProf file";

pub struct SprofFile;

impl Format for SprofFile {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        text::lines(&String::from_utf8_lossy(head))
            .take(LINES_TO_RECOGNISE)
            .any(|(_, line)| Line::parse(line).is_some())
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        read(files, options)
    }
}

/// In `run_meta.txt`, stamps follow some other lines.
const LINES_TO_RECOGNISE: usize = 200;

/// Microseconds up to the year 2255, whose nanoseconds still fit.
const LATEST_TIME_US: i64 = 9_000_000_000_000_000;

fn read(paths: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let profiles = (0..)
        .zip(paths)
        .map(|(position, path)| read_file(path, rank_in_name(path).unwrap_or(Rank(position)), options));
    Ok(merge(profiles.collect::<Result<_, _>>()?)?)
}

/// The rank in a name such as `SProf.rank3.txt`.
fn rank_in_name(path: &Path) -> Option<Rank> {
    let (_, rest) = path.to_str()?.rsplit_once(".rank")?;
    let number: u16 = rest.split('.').next()?.parse().ok()?;
    Some(Rank(number.into()))
}

/// A line of `run_meta.txt` with a time and no sizes.
fn time_only(line: &str) -> Option<Line<'_>> {
    let (name, time) = line.rsplit_once(':')?;
    let time_us = time.trim().parse().ok().filter(|_| time.trim().len() == TIME_DIGITS)?;
    Some(Line { name: name.into(), time_us, vm_kib: -1, rss_kib: -1, meta: "".into() })
}

/// A file may lack its last line end and still be whole. But an RSS at its very end that fell by a
/// digit or more was far more likely cut.
fn has_lost_digits(last: &Line, before: Option<&Line>) -> bool {
    last.meta.is_empty() && before.is_some_and(|before| (0..before.rss_kib / 8).contains(&last.rss_kib))
}

fn read_file(path: &Path, rank: Rank, options: &ReadOptions) -> Result<Profile, ReadError> {
    let mut losses = Losses::default();
    let bytes = stream::whole(path, &options.progress, &mut losses)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut builder = Builder::new(FORMAT_NAME);
    let clock = builder.clock(rank);
    let job = builder.job(None, &path.file_name().unwrap_or_default().to_string_lossy(), clock);
    let track = builder.track(job, TrackKind::THREAD, "stamps", "");

    let mut stamps: Vec<Line> = Vec::new();
    let mut is_run_meta = false;
    let last_line =
        if text.ends_with(['\n', '\r']) { None } else { text::lines(&text).last().map(|(number, _)| number) };
    for (number, line) in text::lines(&text) {
        let is_near = |stamp: &Line| {
            let first = stamps.first().map_or(stamp.time_us, |first| first.time_us);
            (0..LATEST_TIME_US).contains(&stamp.time_us)
                && stamp.time_us.abs_diff(first) < TIME_LIMIT as u64 / 2000
        };
        // The last line of a killed job's file may be any start of a stamp.
        let is_whole = Some(number) != last_line;
        let is_broken_stamp = |value: &str| {
            value.contains(',') && value.bytes().filter(u8::is_ascii_digit).count() >= TIME_DIGITS
        };
        let entry =
            line.split_once(':').filter(|(_, value)| (is_whole || is_run_meta) && !is_broken_stamp(value));
        match (Line::parse(line).or_else(|| time_only(line).filter(|_| is_whole || is_run_meta)), entry) {
            (Some(stamp), _) if is_near(&stamp) && (is_whole || !has_lost_digits(&stamp, stamps.last())) => {
                is_run_meta |= stamp.vm_kib < 0;
                stamps.push(stamp);
            }
            (None, Some((key, value))) => {
                is_run_meta = true;
                builder.fact(track, key, Value::Text(value.trim()));
            }
            _ => text::note_bad_line(&mut losses, &text, (number, line)),
        }
    }
    stamps.retain(|stamp| !(is_run_meta && stamp.name.starts_with('_')));

    let origin_us = stamps.iter().map(|stamp| stamp.time_us).min();
    builder.frame.epoch_ns = origin_us.map(|time| time * 1000);
    for stamp in stamps {
        let [vm_bytes, rss_bytes] = [stamp.vm_kib, stamp.rss_kib]
            .map(|kib| if kib > 0 { kib.min(TIME_LIMIT >> 10) << 10 } else { -1 });
        let (name, meta) = (builder.intern(&stamp.name), builder.intern(&stamp.meta));
        let time = Logged((stamp.time_us - origin_us.unwrap_or(0)) * 1000);
        builder.marks.push(Mark { track, name, time, vm_bytes, rss_bytes, meta });
    }
    builder.report(&source_name(path), &losses);
    Ok(builder.finish()?)
}

/// Writes the marks of any profile as stamps. Those of several tracks go in order of time.
pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    // SProf's readers take only times of 16 digits.
    const SEPTEMBER_2001_NS: i64 = 1_000_000_000_000_000_000;
    let epoch = profile.epoch_ns().unwrap_or(SEPTEMBER_2001_NS);
    let placed = |mark: &Mark| profile.time_map(mark.track).place(mark.time);
    let mut marks: Vec<Mark> = profile.shown_tracks().flat_map(|track| profile.marks_of(track)).collect();
    if marks.first().map(|mark| mark.track) != marks.last().map(|mark| mark.track) {
        marks.sort_by_key(placed);
    }
    marks.into_iter().try_for_each(|mark| {
        let line = Line {
            name: profile.strings[mark.name].into(),
            time_us: epoch.saturating_add(placed(&mark)) / 1000,
            vm_kib: mark.vm_bytes >> 10,
            rss_kib: mark.rss_bytes >> 10,
            meta: profile.strings[mark.meta].into(),
        };
        writeln!(out, "{line}")
    })
}
