//! OpenMP's parallel regions and the waits in them, summed from each thread's totals.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use perfloom_model::*;

use crate::table::Table;
use crate::units::percent;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourcePlace {
    pub function: StrId,
    pub file: StrId,
    pub line: u32,
}

impl SourcePlace {
    fn of(total: &OpenMpTotal) -> Self {
        Self { function: total.function, file: total.file, line: total.line }
    }

    /// Words the place, as in `relax (heat.c:40)`.
    pub fn title(self, profile: &Profile) -> String {
        let function = &profile.strings[self.function];
        match self.line {
            0 => function.to_owned(),
            line => format!("{function} ({}:{line})", profile.base_name(self.file)),
        }
    }
}

/// What tells a region from all others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RegionKey {
    rank: Maybe<Rank>,
    module: StrId,
    address: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Region {
    pub rank: Maybe<Rank>,
    /// A thread that opened it.
    pub opener: Option<TrackId>,
    pub place: SourcePlace,
    pub count: u64,
    /// From its start to its end, over all the times that it ran.
    pub total: Nanos,
    /// The same, with each time multiplied by the size of its team.
    pub thread_time: Nanos,
    /// These are summed over threads.
    work: Nanos,
    pub lock_wait: Nanos,
    pub inner_barriers: u64,
}

impl Region {
    /// The time for which its threads did not work.
    pub fn wait(&self) -> Nanos {
        self.thread_time.saturating_sub(self.work).max(self.lock_wait)
    }

    /// The part of that at barriers and for tasks, which includes the region's start and end.
    pub fn barrier_wait(&self) -> Nanos {
        self.wait().saturating_sub(self.lock_wait)
    }

    /// The mean size of its team.
    pub fn threads(&self) -> f64 {
        (self.thread_time as f64 / self.total.max(1) as f64).max(1.0)
    }

    /// How much shorter it would be if no thread waited at a barrier.
    pub fn imbalance(&self) -> f64 {
        self.barrier_wait() as f64 / self.threads()
    }

    pub fn share_of_threads(&self, time: Nanos) -> f64 {
        percent(time as f64, self.thread_time as f64)
    }

    fn add(&mut self, total: &OpenMpTotal) {
        let add = |sum: &mut Nanos, time: Nanos| *sum = sum.saturating_add(time.max(0));
        match total.kind {
            OpenMpKind::REGION => {
                if self.opener.is_none() {
                    (self.opener, self.place) = (Some(total.track), SourcePlace::of(total));
                }
                self.count = self.count.saturating_add(total.count);
                add(&mut self.total, total.time);
                add(&mut self.thread_time, total.thread_time);
            }
            OpenMpKind::WORK => add(&mut self.work, total.time),
            OpenMpKind::BARRIER => self.inner_barriers = self.inner_barriers.saturating_add(total.count),
            kind if kind.is_lock() => add(&mut self.lock_wait, total.time),
            _ => {}
        }
    }
}

/// The waits of one kind at one place.
pub struct WaitSite {
    rank: Maybe<Rank>,
    pub kind: OpenMpKind,
    pub place: SourcePlace,
    /// It is empty outside of any region.
    region: SourcePlace,
    pub count: u64,
    pub time: Nanos,
}

fn shown_totals(profile: &Profile) -> impl Iterator<Item = OpenMpTotal> {
    profile.openmp_totals.rows().filter(|total| profile.tracks.hidden[total.track] == 0)
}

/// Whether ranks are kept apart or added up.
#[derive(Clone, Copy)]
pub enum Ranks {
    Apart,
    Together,
}

impl Ranks {
    fn key(self, profile: &Profile, total: &OpenMpTotal) -> RegionKey {
        let rank = match self {
            Self::Apart => profile.tracks.rank[total.track],
            Self::Together => Maybe::none(),
        };
        RegionKey { rank, module: total.region_module, address: total.region_address }
    }
}

fn regions_by_key(profile: &Profile, ranks: Ranks) -> BTreeMap<RegionKey, Region> {
    let mut regions: BTreeMap<RegionKey, Region> = BTreeMap::new();
    for total in shown_totals(profile) {
        let key = ranks.key(profile, &total);
        regions.entry(key).or_insert(Region { rank: key.rank, ..Region::default() }).add(&total);
    }
    regions
}

/// These are sorted by rank, and then the longest comes first.
pub fn regions(profile: &Profile, ranks: Ranks) -> Vec<Region> {
    let mut regions = Vec::from_iter(regions_by_key(profile, ranks).into_values());
    regions.retain(|region| region.opener.is_some());
    regions.sort_by_key(|region| (region.rank, Reverse(region.total)));
    regions
}

/// These are sorted by rank, and then the longest comes first.
pub fn wait_sites(profile: &Profile, ranks: Ranks) -> Vec<WaitSite> {
    let regions = regions_by_key(profile, ranks);
    let mut sites: BTreeMap<_, WaitSite> = BTreeMap::new();
    for total in shown_totals(profile).filter(|total| total.kind.is_wait()) {
        let (key, kind, place) = (ranks.key(profile, &total), total.kind, SourcePlace::of(&total));
        let new = WaitSite { rank: key.rank, kind, place, region: regions[&key].place, count: 0, time: 0 };
        let site = sites.entry((key, kind, place)).or_insert(new);
        site.count = site.count.saturating_add(total.count);
        site.time = site.time.saturating_add(total.time.max(0));
    }
    let mut sites = Vec::from_iter(sites.into_values());
    sites.sort_by_key(|site| (site.rank, Reverse(site.time)));
    sites
}

fn line_of(place: SourcePlace) -> Option<u32> {
    (place.line > 0).then_some(place.line)
}

pub fn regions_table(profile: &Profile) -> RecordBatch {
    Table::of(&regions(profile, Ranks::Apart))
        .int("rank", |region| region.rank)
        .text("function", |region| &profile.strings[region.place.function])
        .text("file", |region| &profile.strings[region.place.file])
        .int("line", |region| line_of(region.place))
        .int("count", |region| region.count)
        .int("total_ns", |region| region.total)
        .int("wait_ns", Region::wait)
        .float("threads", |region| (region.threads() * 100.0).round() / 100.0)
        .int("work_ns", |region| region.work)
        .int("barrier_ns", Region::barrier_wait)
        .int("lock_ns", |region| region.lock_wait)
        .int("imbalance_ns", |region| region.imbalance() as Nanos)
        .finish()
}

pub fn waits_table(profile: &Profile) -> RecordBatch {
    Table::of(&wait_sites(profile, Ranks::Apart))
        .int("rank", |site| site.rank)
        .text("kind", |site| site.kind.name())
        .text("function", |site| &profile.strings[site.place.function])
        .text("file", |site| &profile.strings[site.place.file])
        .int("line", |site| line_of(site.place))
        .int("count", |site| site.count)
        .int("wait_ns", |site| site.time)
        .text("region_function", |site| &profile.strings[site.region.function])
        .int("region_line", |site| line_of(site.region))
        .finish()
}
