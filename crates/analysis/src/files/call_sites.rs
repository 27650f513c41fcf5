//! Which places in the program made the calls on a file. The totals are exact, and are divided among the places
//! as the sampled calls are.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use arrow_array::RecordBatch;
use perfloom_model::*;

use crate::calls::{OwnCode, OwnPlace};
use crate::table::Table;

#[derive(Clone, Copy, Default)]
pub struct Amounts {
    pub calls: f64,
    pub bytes: f64,
    pub nanos: f64,
}

impl AddAssign for Amounts {
    fn add_assign(&mut self, more: Self) {
        self.calls += more.calls;
        self.bytes += more.bytes;
        self.nanos += more.nanos;
    }
}

impl Amounts {
    fn of_sample(sample: &FileSample) -> Self {
        // A damaged store may hold any number.
        let sound = |number: f64| if (0.0..1e30).contains(&number) { number } else { 0.0 };
        Self { calls: sound(sample.calls), bytes: sound(sample.bytes), nanos: sample.duration.max(0) as f64 }
    }

    /// The part of these amounts that `part` is of `whole`.
    fn share(self, part: Self, whole: Self) -> Self {
        let ratio = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        let of_calls = ratio(part.calls, whole.calls);
        Self {
            calls: self.calls * of_calls,
            bytes: self.bytes * if whole.bytes > 0.0 { part.bytes / whole.bytes } else { of_calls },
            nanos: self.nanos * if whole.nanos > 0.0 { part.nanos / whole.nanos } else { of_calls },
        }
    }
}

/// One job's calls of one sort on one file.
pub struct CallsOnFile {
    pub track: TrackId,
    pub path: StrId,
    pub kind: FileKind,
    pub operation: FileOperation,
    pub least_size: u64,
    pub amounts: Amounts,
    pub samples: Vec<FileSample>,
}

impl CallsOnFile {
    /// Each sample with its part of the amounts.
    pub fn shares(&self) -> impl Iterator<Item = (&FileSample, Amounts)> {
        let mut sampled = Amounts::default();
        self.samples.iter().for_each(|sample| sampled += Amounts::of_sample(sample));
        self.samples
            .iter()
            .map(move |sample| (sample, self.amounts.share(Amounts::of_sample(sample), sampled)))
    }
}

/// The totals are of the whole run, so in a trimmed profile the samples' estimates take their place.
pub fn calls_on_files(profile: &Profile) -> Vec<CallsOnFile> {
    let is_trimmed = profile.frame.window_ns.is_some();
    let mut groups: BTreeMap<_, CallsOnFile> = BTreeMap::new();
    for total in profile.file_totals.rows().filter(|total| profile.tracks.hidden[total.track] == 0) {
        let FileTotal { track, path, kind, operation, least_size, calls, bytes, duration } = total;
        let (amounts, samples) = Default::default();
        let new = CallsOnFile { track, path, kind, operation, least_size, amounts, samples };
        let group = groups.entry((track, &profile.strings[path], operation, least_size)).or_insert(new);
        if !is_trimmed {
            group.amounts +=
                Amounts { calls: calls as f64, bytes: bytes as f64, nanos: duration.max(0) as f64 };
        }
    }
    for sample in profile.file_samples.rows() {
        let key = (sample.track, &profile.strings[sample.path], sample.operation, sample.least_size);
        let Some(group) = groups.get_mut(&key) else { continue };
        if is_trimmed {
            group.amounts += Amounts::of_sample(&sample);
        }
        group.samples.push(sample);
    }
    groups.into_values().filter(|group| group.amounts.calls > 0.0 || group.amounts.nanos > 0.0).collect()
}

/// The calls of one sort on one file that one line has made.
pub struct CallSite<'a> {
    pub calls: &'a CallsOnFile,
    /// `None` for calls of which none was sampled, or whose stacks have no code of the program's own.
    pub place: Option<OwnPlace>,
    pub amounts: Amounts,
}

/// The sites of `groups`, the slowest first.
pub fn call_sites<'a>(
    profile: &Profile,
    own_code: &OwnCode,
    groups: impl IntoIterator<Item = &'a CallsOnFile>,
) -> Vec<CallSite<'a>> {
    let mut all = Vec::new();
    for calls in groups {
        let mut sites: BTreeMap<_, CallSite> = BTreeMap::new();
        for (sample, amounts) in calls.shares() {
            let place = sample.context.get().and_then(|context| own_code.place_of(profile, context));
            let key = place.map(|place| (place.function, &profile.strings[place.file], place.line));
            sites.entry(key).or_insert(CallSite { calls, place, amounts: Amounts::default() }).amounts +=
                amounts;
        }
        if sites.is_empty() {
            all.push(CallSite { calls, place: None, amounts: calls.amounts });
        }
        all.extend(sites.into_values());
    }
    all.sort_by(|a, b| b.amounts.nanos.total_cmp(&a.amounts.nanos));
    all
}

pub fn table(profile: &Profile) -> RecordBatch {
    let groups = calls_on_files(profile);
    let mut sites = call_sites(profile, &OwnCode::of(profile), &groups);
    sites.sort_by_key(|site| profile.tracks.rank[site.calls.track]);
    let is_transfer =
        |site: &CallSite| matches!(site.calls.operation, FileOperation::READ | FileOperation::WRITE);
    Table::of(&sites)
        .int("rank", |site| profile.tracks.rank[site.calls.track])
        .text("path", |site| &profile.strings[site.calls.path])
        .text("operation", |site| site.calls.operation.name())
        .int("size_class_bytes", |site| is_transfer(site).then_some(site.calls.least_size))
        .text("function", |site| {
            site.place.map(|place| profile.scope_title(place.function)).unwrap_or_default()
        })
        .text("file", |site| site.place.map_or("", |place| &profile.strings[place.file]))
        .int("line", |site| site.place.map(|place| place.line).filter(|&line| line > 0))
        .int("calls", |site| site.amounts.calls.round() as u64)
        .int("bytes", |site| site.amounts.bytes.round() as u64)
        .int("io_ns", |site| site.amounts.nanos.round() as u64)
        .int("context", |site| Maybe::from(site.place.map(|place| place.context)))
        .finish()
}
