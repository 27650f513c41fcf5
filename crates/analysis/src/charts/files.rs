//! The files that took the most time, summed over the ranks, with the lines that used them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use perfloom_model::vocabulary::counter;
use perfloom_model::*;
use serde::Serialize;

use super::columns::{Columns, jobs};
use crate::calls::OwnCode;
use crate::files::{Amounts, CallsOnFile, call_sites, calls_on_files};

const COLUMNS: usize = 150;
const LISTED_FILES: usize = 100;
const LISTED_SITES: usize = 12;

/// The calls of one sort that one line made on a file. The function is empty where no stack tells it.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FileSite {
    pub operation: &'static str,
    pub function: String,
    pub place: String,
    pub calls: f64,
    pub bytes: f64,
    pub time: f64,
}

/// `operations` has the name, the calls, the bytes and the time of each sort of call that was made.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct FileEntry {
    pub path: String,
    pub kind: &'static str,
    pub ranks: usize,
    pub operations: Vec<(&'static str, f64, f64, f64)>,
    pub sites: Vec<FileSite>,
    pub more_sites: usize,
}

/// `read` and `written` are bytes per second in each column, over all ranks.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FileChart {
    pub files: Vec<FileEntry>,
    pub total: usize,
    pub read: Vec<Option<i64>>,
    pub written: Vec<Option<i64>>,
}

pub fn exists(profile: &Profile) -> bool {
    profile.file_totals.track.iter().any(|&track| profile.tracks.hidden[track] == 0)
}

/// The slowest first.
fn sites(profile: &Profile, own_code: &OwnCode, groups: &[&CallsOnFile]) -> Vec<FileSite> {
    let mut sums: BTreeMap<_, Amounts> = BTreeMap::new();
    for site in call_sites(profile, own_code, groups.iter().copied()) {
        let place = site.place.map(|place| (place.function, place.file, place.line));
        *sums.entry((site.calls.operation, place)).or_default() += site.amounts;
    }
    let mut sites = Vec::from_iter(sums.into_iter().map(|((operation, place), amounts)| FileSite {
        operation: operation.name(),
        function: place.map(|(function, ..)| profile.scope_title(function).into_owned()).unwrap_or_default(),
        place: match place {
            Some((_, file, line)) if line > 0 => format!("{}:{line}", profile.base_name(file)),
            _ => String::new(),
        },
        calls: amounts.calls.round(),
        bytes: amounts.bytes.round(),
        time: amounts.nanos.round(),
    }));
    sites.sort_by(|a, b| b.time.total_cmp(&a.time));
    sites
}

/// `groups` are all on one file, and there is at least one.
fn entry(profile: &Profile, own_code: &OwnCode, groups: &[&CallsOnFile]) -> FileEntry {
    let mut operations: BTreeMap<FileOperation, Amounts> = BTreeMap::new();
    groups.iter().for_each(|group| *operations.entry(group.operation).or_default() += group.amounts);
    let mut sites = sites(profile, own_code, groups);
    let more_sites = sites.len().saturating_sub(LISTED_SITES);
    sites.truncate(LISTED_SITES);
    let sums = |(operation, sums): (FileOperation, Amounts)| {
        (operation.name(), sums.calls.round(), sums.bytes.round(), sums.nanos.round())
    };
    FileEntry {
        path: profile.strings[groups[0].path].to_owned(),
        kind: groups[0].kind.name(),
        ranks: BTreeSet::from_iter(groups.iter().map(|group| profile.tracks.rank[group.track])).len(),
        operations: operations.into_iter().map(sums).collect(),
        sites,
        more_sites,
    }
}

pub fn of(profile: &Profile) -> FileChart {
    let groups = calls_on_files(profile);
    let mut by_file: HashMap<(StrId, FileKind), Vec<&CallsOnFile>> = HashMap::default();
    groups.iter().for_each(|group| by_file.entry((group.path, group.kind)).or_default().push(group));
    let mut files = Vec::from_iter(by_file.into_values());
    files.sort_by_cached_key(|groups| {
        let time: f64 = groups.iter().map(|group| group.amounts.nanos).sum();
        (Reverse(time as u64), &profile.strings[groups[0].path], groups[0].kind)
    });
    let (own_code, columns) = (OwnCode::of(profile), Columns::new(profile.duration(), COLUMNS));
    let rates = |name| columns.sum(jobs(profile).map(|job| columns.rates(profile, job, name)));
    FileChart {
        files: files.iter().take(LISTED_FILES).map(|groups| entry(profile, &own_code, groups)).collect(),
        total: files.len(),
        read: rates(counter::READ),
        written: rates(counter::WRITTEN),
    }
}
