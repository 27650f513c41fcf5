//! The MPI calls of each rank, summed by the place that made them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::*;
use rayon::prelude::*;

use crate::graph::{Graph, Lane, StopKind};
use crate::table::Table;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub call: StrId,
    pub function: StrId,
    pub file: StrId,
    pub line: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub count: u64,
    /// What the calls sent, or put into collectives.
    sent_bytes: u64,
    /// What the receives got that the calls posted.
    posted_bytes: u64,
    /// What the receives got that the calls completed.
    completed_bytes: u64,
    pub total: Nanos,
    pub wait: Nanos,
    /// The time after the waits. It is 0 for calls that move no data between ranks, such as those of MPI-IO.
    pub transfer: Nanos,
    /// The time after the waits of calls that start or end MPI.
    pub setup: Nanos,
    pub first_span: Option<SpanId>,
}

impl Sums {
    pub fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.sent_bytes = self.sent_bytes.saturating_add(other.sent_bytes);
        self.posted_bytes = self.posted_bytes.saturating_add(other.posted_bytes);
        self.completed_bytes = self.completed_bytes.saturating_add(other.completed_bytes);
        self.total = self.total.saturating_add(other.total);
        self.wait = self.wait.saturating_add(other.wait);
        self.transfer = self.transfer.saturating_add(other.transfer);
        self.setup = self.setup.saturating_add(other.setup);
        self.first_span = self.first_span.into_iter().chain(other.first_span).min();
    }

    /// Makes the sums over the calls that were kept stand for all, whose exact totals are `all`.
    fn extend_to(&mut self, all: &Self) {
        let scaled = |part: Nanos| (part as f64 * all.total as f64 / self.total.max(1) as f64) as Nanos;
        let completed_bytes =
            (self.completed_bytes as f64 * all.count as f64 / self.count.max(1) as f64) as u64;
        let (wait, transfer, setup) = (scaled(self.wait), scaled(self.transfer), scaled(self.setup));
        *self = Self { wait, transfer, setup, completed_bytes, first_span: self.first_span, ..*all };
    }

    /// What the calls sent, or else what they asked to receive. A wait or a test has none.
    pub fn bytes(&self) -> u64 {
        if self.sent_bytes > 0 { self.sent_bytes } else { self.posted_bytes }
    }

    /// The size of the data that the calls had to see through, which for a wait is that of its messages.
    pub fn handled_bytes(&self) -> u64 {
        self.bytes().max(self.completed_bytes)
    }
}

pub struct CallSite {
    pub rank: Maybe<Rank>,
    pub site: Site,
    pub sums: Sums,
}

/// The labels of a call and of the span around it, which together give its site.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Labels {
    call: LabelId,
    around: Option<LabelId>,
}

impl Labels {
    fn of(profile: &Profile, call: SpanId) -> Self {
        let spans = &profile.spans;
        Self { call: spans.label[call], around: spans.parent[call].get().map(|parent| spans.label[parent]) }
    }

    fn site(self, profile: &Profile) -> Site {
        let Label { name, caller, file, line, .. } = profile.labels.get(self.call);
        let around = self.around.filter(|_| caller == StrId::EMPTY && profile.call_totals.is_empty());
        Site { call: name, function: around.map_or(caller, |label| profile.labels.name[label]), file, line }
    }
}

/// Where `call` was made from.
pub fn site_of(profile: &Profile, call: SpanId) -> Site {
    Labels::of(profile, call).site(profile)
}

/// The rows of a table sorted by span that belong to `lane`.
fn rows_on(lane: &Lane, spans: &[SpanId]) -> Range<usize> {
    let rows_before = |row: usize| spans.partition_point(|span| span.index() < row);
    rows_before(lane.spans.start)..rows_before(lane.spans.end)
}

fn sums_on(profile: &Profile, graph: &Graph, lane: &Lane) -> HashMap<Labels, Sums> {
    let mut by_labels: HashMap<Labels, Sums> = HashMap::default();
    for stop in lane.stops.clone() {
        let Some(call) = graph.stops[stop].call.get() else { continue };
        let sums = by_labels.entry(Labels::of(profile, call)).or_default();
        // The stops of one lane do not overlap, so these sums stay within its length.
        sums.count += 1;
        sums.total += graph.stops[stop].end - graph.stops[stop].start;
        sums.wait += graph.wait_in_call(stop).time;
        sums.first_span.get_or_insert(call);
        match graph.stops[stop].kind {
            StopKind::Transfer => sums.transfer += graph.time_after_wait(stop),
            StopKind::Setup => sums.setup += graph.time_after_wait(stop),
            _ => {}
        }
    }

    let mut add_bytes = |call: SpanId, bytes: Option<u64>, field: fn(&mut Sums) -> &mut u64| {
        if let Some((sums, bytes)) = by_labels.get_mut(&Labels::of(profile, call)).zip(bytes) {
            *field(sums) = field(sums).saturating_add(bytes);
        }
    };
    let Profile { sizes, collectives, messages, .. } = profile;
    for row in rows_on(lane, &sizes.span) {
        add_bytes(sizes.span[row], Some(sizes.bytes[row]), |sums| &mut sums.sent_bytes);
    }
    for row in rows_on(lane, &collectives.span) {
        add_bytes(collectives.span[row], collectives.bytes[row].get(), |sums| &mut sums.sent_bytes);
    }
    for row in rows_on(lane, &messages.span) {
        let (completion, bytes) = (messages.span[row], messages.bytes[row].get());
        add_bytes(messages.posted_in[row].get().unwrap_or(completion), bytes, |sums| &mut sums.posted_bytes);
        add_bytes(completion, bytes, |sums| &mut sums.completed_bytes);
    }
    by_labels
}

/// The count, bytes and time of each rank's sites, if the input has them apart from its spans.
fn exact_totals(profile: &Profile) -> BTreeMap<(Maybe<Rank>, Site), Sums> {
    let mut by_site: BTreeMap<_, Sums> = BTreeMap::new();
    let is_valid =
        |total: &CallTotal| profile.frame.window_ns.is_none() && profile.tracks.hidden[total.track] == 0;
    for CallTotal { track, label, count, bytes, time } in profile.call_totals.rows().filter(is_valid) {
        let site = Labels { call: label, around: None }.site(profile);
        let sums = Sums { count, sent_bytes: bytes, total: time.max(0), ..Sums::default() };
        by_site.entry((profile.tracks.rank[track], site)).or_default().add(&sums);
    }
    by_site
}

/// These are sorted by rank, and then the longest comes first.
pub fn of(profile: &Profile, graph: &Graph) -> Vec<CallSite> {
    let lanes = graph.calling_lanes(profile);
    let per_lane: Vec<_> = lanes.par_iter().map(|lane| sums_on(profile, graph, lane)).collect();
    let mut by_site: BTreeMap<(Maybe<Rank>, Site), Sums> = BTreeMap::new();
    for (lane, by_labels) in lanes.iter().zip(per_lane) {
        for (labels, sums) in by_labels {
            by_site.entry((profile.tracks.rank[lane.track], labels.site(profile))).or_default().add(&sums);
        }
    }
    for (key, all) in exact_totals(profile) {
        by_site.entry(key).or_default().extend_to(&all);
    }
    let mut sites: Vec<CallSite> =
        by_site.into_iter().map(|((rank, site), sums)| CallSite { rank, site, sums }).collect();
    sites.sort_by_key(|row| (row.rank, Reverse(row.sums.total), row.sums.first_span));
    sites
}

/// The sums of each site over all ranks, in the order of their first calls.
pub fn over_ranks(sites: &[CallSite]) -> Vec<(Site, Sums)> {
    let mut by_site: BTreeMap<Site, Sums> = BTreeMap::new();
    for row in sites {
        by_site.entry(row.site).or_default().add(&row.sums);
    }
    let mut sums = Vec::from_iter(by_site);
    sums.sort_by_key(|(_, sums)| sums.first_span);
    sums
}

pub fn table(profile: &Profile) -> RecordBatch {
    let sites = Graph::of_mpi_run(profile).map(|graph| of(profile, &graph));
    table_of(profile, &sites.unwrap_or_default())
}

pub fn table_of(profile: &Profile, sites: &[CallSite]) -> RecordBatch {
    Table::of(sites)
        .int("rank", |row| row.rank)
        .text("call", |row| &profile.strings[row.site.call])
        .text("function", |row| &profile.strings[row.site.function])
        .text("file", |row| &profile.strings[row.site.file])
        .int("line", |row| (row.site.line > 0).then_some(row.site.line))
        .int("count", |row| row.sums.count)
        .int("bytes", |row| row.sums.bytes())
        .int("total_ns", |row| row.sums.total)
        .int("wait_ns", |row| row.sums.wait)
        .finish()
}
