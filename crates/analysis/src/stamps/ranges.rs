//! Intervals between pairs of marks.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::meaning::stamps::UsualRange;
use perfloom_model::{Nanos, Profile};

use super::placed::{PlacedMark, by_track};
use super::range_spec::{Pattern, RangeSpec};
use crate::Options;
use crate::table::Table;

pub struct Range {
    pub label: String,
    pub begin: PlacedMark,
    pub end: PlacedMark,
}

impl Range {
    pub fn duration(&self) -> Nanos {
        self.end.time - self.begin.time
    }
}

#[derive(Default)]
pub struct Ranges {
    /// The ranges are sorted by start.
    pub ranges: Vec<Range>,
    /// Per label, the marks that found no partner, as when a job dies inside a range.
    pub unmatched: BTreeMap<String, u64>,
}

impl Ranges {
    /// Without `specs`, the ranges are those that the marks' own names bound.
    pub fn of(profile: &Profile, specs: Option<&[RangeSpec]>) -> Self {
        let mut all = Self::default();
        for marks in by_track(profile) {
            let mut by_name: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
            marks
                .iter()
                .enumerate()
                .for_each(|(at, mark)| by_name.entry(&profile.strings[mark.name]).or_default().push(at));
            let positions = |name: &str| by_name.get(name).map_or(&[][..], Vec::as_slice);
            let Some(specs) = specs else {
                let mut by_label: BTreeMap<&str, BTreeSet<UsualRange>> = BTreeMap::new();
                for range in by_name.keys().filter_map(|name| UsualRange::of_mark(name)) {
                    by_label.entry(range.label()).or_default().insert(range);
                }
                for (label, ranges) in by_label {
                    let bounds = ranges
                        .iter()
                        .map(|range| [positions(&range.begin_name()), positions(&range.end_name())]);
                    all.add_usual(label, &marks, bounds);
                }
                continue;
            };
            let mut pair = |label: &str, begin: &str, end: &str| {
                let [begins, ends] = [begin, end].map(positions);
                let candidates = if begin == end { begins.len() } else { begins.len() + ends.len() };
                all.add(label, &marks, pair_up(begins, ends, true), candidates);
            };
            let mut done = foldhash::HashSet::default();
            for spec in specs {
                let formats = [&spec.begin, &spec.end]
                    .map(|side| if let Pattern::Indexed(format) = side { Some(format) } else { None });
                let found = formats
                    .into_iter()
                    .flatten()
                    .flat_map(|format| by_name.keys().filter_map(|name| format.index_of(name)));
                for index in found.chain(formats.iter().all(Option::is_none).then_some(0)) {
                    let (begin, end) = (spec.begin.name(index), spec.end.name(index));
                    if done.insert((begin.clone(), end.clone(), &spec.label)) {
                        pair(&spec.label, &begin, &end);
                    }
                }
            }
        }
        all.ranges.sort_by_key(|range| range.begin.time);
        all
    }

    /// `bounds` has the positions of the begins and of the ends, for each tag that `label` occurs with. A tag may be
    /// set or changed inside a range, so the marks that find no partner of their own tag are paired with each other.
    fn add_usual<'a>(
        &mut self,
        label: &str,
        marks: &[PlacedMark],
        bounds: impl Iterator<Item = [&'a [usize]; 2]>,
    ) {
        let (mut pairs, mut left) = (Vec::new(), [BTreeSet::new(), BTreeSet::new()]);
        for [begins, ends] in bounds {
            pairs.extend(pair_up(begins, ends, false));
            left[0].extend(begins);
            left[1].extend(ends);
        }
        let candidates = left[0].len() + left[1].len();
        for (begin, end) in &pairs {
            left[0].remove(begin);
            left[1].remove(end);
        }
        let [begins, ends] = left.map(Vec::<usize>::from_iter);
        pairs.extend(pair_up(&begins, &ends, false));
        self.add(label, marks, pairs, candidates);
    }

    fn add(&mut self, label: &str, marks: &[PlacedMark], mut pairs: Vec<(usize, usize)>, candidates: usize) {
        pairs.retain(|&(begin, end)| marks[begin].time <= marks[end].time);
        let unmatched = candidates.saturating_sub(2 * pairs.len()) as u64;
        if unmatched > 0 {
            *self.unmatched.entry(label.to_owned()).or_default() += unmatched;
        }
        self.ranges.extend(pairs.into_iter().map(|(begin, end)| Range {
            label: label.to_owned(),
            begin: marks[begin],
            end: marks[end],
        }));
    }

    /// Per label, in order of first appearance.
    pub fn totals(&self) -> Vec<Totals<'_>> {
        let mut positions = HashMap::default();
        let mut totals: Vec<Totals> = Vec::new();
        for range in &self.ranges {
            let position = *positions.entry(&range.label).or_insert_with(|| {
                totals.push(Totals { label: &range.label, count: 0, total: 0, min: Nanos::MAX, max: 0 });
                totals.len() - 1
            });
            let sums = &mut totals[position];
            let duration = range.duration();
            sums.count += 1;
            sums.total = sums.total.saturating_add(duration);
            sums.min = sums.min.min(duration);
            sums.max = sums.max.max(duration);
        }
        totals
    }
}

pub struct Totals<'a> {
    pub label: &'a str,
    pub count: u64,
    pub total: Nanos,
    pub min: Nanos,
    pub max: Nanos,
}

/// Pairs positions. With `in_order` and as many ends as begins, the i-th goes with the i-th.
/// Otherwise each end closes the latest open begin before it.
fn pair_up(begins: &[usize], ends: &[usize], in_order: bool) -> Vec<(usize, usize)> {
    let ith = || begins.iter().copied().zip(ends.iter().copied());
    if in_order && begins.len() == ends.len() && ith().all(|(begin, end)| begin < end) {
        return ith().collect();
    }
    let (mut unopened, mut open) = (begins.iter().copied().peekable(), Vec::new());
    let closed = ends.iter().filter_map(|&end| {
        open.extend(std::iter::from_fn(|| unopened.next_if(|&begin| begin < end)));
        Some((open.pop()?, end))
    });
    closed.collect()
}

pub fn table(profile: &Profile, options: &Options) -> RecordBatch {
    let ranges = Ranges::of(profile, options.ranges.as_deref());
    Table::of(&ranges.totals())
        .text("label", |row| row.label)
        .int("count", |row| row.count)
        .int("total_ns", |row| row.total)
        .int("min_ns", |row| row.min)
        .int("max_ns", |row| row.max)
        .int("unmatched", |row| ranges.unmatched.get(row.label).copied().unwrap_or(0))
        .finish()
}

pub fn list(profile: &Profile, options: &Options) -> RecordBatch {
    let text = |id| &profile.strings[id];
    Table::of(&Ranges::of(profile, options.ranges.as_deref()).ranges)
        .id("track", |range| range.begin.track)
        .text("label", |range| &range.label)
        .text("begin", |range| text(range.begin.name))
        .text("end", |range| text(range.end.name))
        .int("start_ns", |range| range.begin.time)
        .int("end_ns", |range| range.end.time)
        .int("rss_change_bytes", |range| Some(range.end.rss_bytes? - range.begin.rss_bytes?))
        .text("meta", |range| {
            [range.begin.meta, range.end.meta]
                .map(text)
                .into_iter()
                .filter(|meta| !meta.is_empty())
                .collect::<Vec<_>>()
                .join(",")
        })
        .finish()
}

#[test]
fn a_job_that_dies_in_a_loop_keeps_its_finished_rounds() {
    assert_eq!(pair_up(&[0, 2, 4], &[1, 3], true), [(0, 1), (2, 3)]);
    assert_eq!(pair_up(&[1, 3], &[0, 2], true), [(1, 2)]);
    assert_eq!(pair_up(&[0, 1], &[2, 3], true), [(0, 2), (1, 3)]);
    assert_eq!(pair_up(&[0, 1], &[2, 3], false), [(1, 2), (0, 3)]);
}
