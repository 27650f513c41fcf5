//! The section on OpenMP's parallel regions.

use perfloom_model::*;

use super::page::{Page, share};
use crate::openmp::{Ranks, Region, WaitSite, regions, wait_sites};
use crate::units::{count, counted, duration};

const TOP_REGIONS: usize = 5;
const TOP_WAITS: usize = 3;

/// A wait that is shorter than this part of the longest region is left to the table.
const LEAST_WAIT_SHARE: f64 = 0.01;

pub fn write(profile: &Profile, page: &mut Page) {
    let regions = regions(profile, Ranks::Together);
    let Some(longest) = regions.first() else { return };
    let scope = match (profile.ranks().len() > 1, profile.frame.window_ns.is_some()) {
        (true, true) => ", summed over ranks and the untrimmed run",
        (true, false) => ", summed over ranks",
        (false, true) => ", in the untrimmed run",
        (false, false) => "",
    };
    page.heading(&format!("OpenMP: {}{scope}", counted(regions.len() as u64, "parallel region")));
    let row = |region: &Region| {
        [
            duration(region.total),
            count(region.count),
            format!("{:.1}", region.threads()),
            share(region.share_of_threads(region.barrier_wait())),
            share(region.share_of_threads(region.lock_wait)),
            region.place.title(profile),
        ]
    };
    let titles = ["time", "count", "threads", "at barriers", "at locks", "<region"];
    page.table(titles, regions.iter().take(TOP_REGIONS).map(row));
    page.rest(regions.len(), TOP_REGIONS, "regions");

    let least = LEAST_WAIT_SHARE * longest.thread_time as f64;
    let mut sites = wait_sites(profile, Ranks::Together);
    sites.retain(|site| site.time as f64 > least);
    if !sites.is_empty() {
        let row = |site: &WaitSite| {
            [duration(site.time), count(site.count), site.kind.name().to_owned(), site.place.title(profile)]
        };
        page.table(["wait", "count", "<kind", "<at"], sites.iter().take(TOP_WAITS).map(row));
        page.rest(sites.len(), TOP_WAITS, "region-waits");
    }
}
