//! How findings name a file and a line.

use perfloom_model::*;

use super::run::{Run, format_time, short_name};
use crate::calls::OwnPlace;
use crate::files::{Amounts, CallsOnFile, call_sites, counted_calls, fitted_path};
use crate::units::bytes;

const PATH_WIDTH: usize = 100;

/// The file that took the most time, among some calls.
pub struct SlowestFile {
    /// As in `2,000 writes of 8 B on /data/log, mostly from save at io.c:12`.
    pub words: String,
    pub path: StrId,
    pub nanos: f64,
    pub place: Option<OwnPlace>,
}

impl SlowestFile {
    /// `among` must be in the order of `FileUse::calls`, and of one job.
    pub fn of(run: &Run, among: &[&CallsOnFile]) -> Option<Self> {
        let nanos = |all: &[&CallsOnFile]| all.iter().map(|calls| calls.amounts.nanos).sum::<f64>();
        let by_time = |a: &&[&CallsOnFile], b: &&[&CallsOnFile]| nanos(a).total_cmp(&nanos(b));
        let of_file = among.chunk_by(|a, b| a.path == b.path).max_by(by_time)?;
        let mut operations = Vec::from_iter(of_file.chunk_by(|a, b| a.operation == b.operation));
        operations.sort_by(|a, b| by_time(b, a));
        // What took less than a tenth of the file's time would only lengthen the sentence.
        operations.retain(|operation| nanos(operation) >= nanos(of_file) / 10.0);
        let listed = Vec::from_iter(operations.iter().map(|operation| operation_words(operation)));
        let mut words = match listed.split_last()? {
            (only, []) => only.clone(),
            (last, others) => format!("{} and {last}", others.join(", ")),
        };
        words += &format!(" on {} ({})", path_words(run, of_file[0].path), format_time(nanos(of_file)));
        let place = busiest_place(run, of_file);
        words += &mostly_from(run, place);
        Some(Self { words, path: of_file[0].path, nanos: nanos(of_file), place })
    }
}

/// The line whose calls took the most time.
pub fn busiest_place(run: &Run, among: &[&CallsOnFile]) -> Option<OwnPlace> {
    let sites = call_sites(run.profile, &run.files().own_code, among.iter().copied());
    let mut places = Vec::from_iter(sites.iter().filter_map(|site| Some((site.place?, site.amounts.nanos))));
    places.sort_by_key(|(place, _)| (place.function, place.line));
    let lines = places.chunk_by(|(a, _), (b, _)| (a.function, a.line) == (b.function, b.line));
    let times = lines.map(|line| (line[0].0, line.iter().map(|(_, nanos)| nanos).sum::<f64>()));
    times.max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(place, _)| place)
}

fn operation_words(classes: &[&CallsOnFile]) -> String {
    let mut all = Amounts::default();
    classes.iter().for_each(|class| all += class.amounts);
    let size = if all.bytes > 0.0 {
        format!(" of {}", bytes(all.bytes / all.calls.max(1.0)))
    } else {
        String::new()
    };
    counted_calls(all.calls, classes[0].operation) + &size
}

pub fn path_words(run: &Run, path: StrId) -> String {
    fitted_path(&run.profile.strings[path], PATH_WIDTH)
}

/// The clause that names the busiest place, or nothing if that is not known.
pub fn mostly_from(run: &Run, place: Option<OwnPlace>) -> String {
    place.map(|place| format!(", mostly from {}", place_words(run, place))).unwrap_or_default()
}

/// As in `save at io.c:12`.
pub fn place_words(run: &Run, place: OwnPlace) -> String {
    let function = short_name(&run.profile.scope_title(place.function));
    match place.line {
        0 => function,
        line => format!("{function} at {}:{line}", short_name(run.profile.base_name(place.file))),
    }
}
