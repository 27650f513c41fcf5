//! One run's MPI calls, allocations and files, as plain sums by name over all ranks.

use std::collections::BTreeMap;

use perfloom_model::vocabulary::fact;
use perfloom_model::*;

use super::breakdown::{ROOT, Source, Tree, Values};
use super::noise::{Amount, UNSEEN_SPREAD, Unit, heap_period};
use super::totals::{BLUR_SECONDS, Totals};
use crate::files::calls_on_files;
use crate::heap::{self, Allocations, Sites};
use crate::mpi::MpiRun;
use crate::mpi::call_sites::{self, Sums};
use crate::units::source_place;

/// The time of the same calls on a file differs by about this share, with the state of caches and disks.
const IO_TIME_CHANCE: f64 = 0.05;

/// Logs, and the files that libraries keep for themselves, differ by a few lines and calls between runs.
const BLUR_OF_FILE_BYTES: f64 = 4096.0;
const BLUR_OF_FILE_CALLS: f64 = 16.0;

/// The heap's sampler counts every block of this size, and lets at most twice as much pass between two samples.
const EXACT_BLOCK: f64 = (1 << 20) as f64;

/// A number with this many digits in a file's name is likely a process id, a date or a step.
const DIGITS_THAT_VARY: usize = 3;

/// One part's share of a metric. Several may have the same name.
struct Entry {
    name: String,
    place: String,
    amount: Amount,
}

/// One metric of one run.
pub struct Tally {
    pub metric: &'static str,
    pub unit: Unit,
    pub source: Source,
    entries: Vec<Entry>,
    /// The slack that each name, and the whole, have on top of their entries'.
    blur: f64,
}

impl Tally {
    pub fn into_values(mut self, tree: &mut Tree) -> Values {
        // The largest entry of a name comes last, and gives it its place.
        self.entries.sort_by(|a, b| a.amount.value.total_cmp(&b.amount.value));
        let mut own = vec![Amount::default(); tree.names.len()];
        for entry in
            self.entries.into_iter().filter(|it| it.amount.value > 0.0 && it.amount.value.is_finite())
        {
            let name = tree.name(&entry.name);
            tree.child(ROOT, name);
            tree.traits[name].place = entry.place;
            own.resize(tree.names.len(), Amount::default());
            own[name] += entry.amount;
        }
        let mut paths = tree.inclusive(tree.nodes.iter().map(|node| own[node.name]).collect());
        for amount in own.iter_mut().chain(&mut paths) {
            amount.slack = (amount.slack + self.blur).min(amount.value);
        }
        Values { inclusive: own.clone(), own, paths, ..Values::default() }
    }
}

fn exact(value: f64) -> Amount {
    Amount { value, ..Amount::default() }
}

fn of_mpi(profile: &Profile, mpi: &MpiRun, totals: &Totals) -> Vec<Tally> {
    let sites = call_sites::over_ranks(&mpi.communication.sites);
    let is_poll = |label: &Label| label.mechanism == Mechanism::POLL;
    let polls: Vec<StrId> = profile.labels.rows().filter(is_poll).map(|label| label.name).collect();
    let tally = |metric, unit, blur, value: fn(&Sums) -> f64| {
        let entry = |(site, sums): &(call_sites::Site, Sums)| {
            let name = match (&profile.strings[site.call], &profile.strings[site.function]) {
                (call, "") => call.to_owned(),
                (call, function) => format!("{call} in {function}"),
            };
            // How often a rank asks for a message that has not come is up to the scheduler.
            let slack = if unit == Unit::Events && polls.contains(&site.call) { value(sums) } else { 0.0 };
            let place = source_place(profile.base_name(site.file), site.line);
            Entry { name, place, amount: Amount { slack, ..exact(value(sums)) } }
        };
        Tally { metric, unit, source: Source::Mpi, entries: sites.iter().map(entry).collect(), blur }
    };
    // A wait is the difference between two ranks' work, so it varies as much as all that work does. A rank that
    // has no core holds up all the others.
    let ranks = profile.ranks().len().max(1) as f64;
    let of_ranks = UNSEEN_SPREAD / 2.0 * ranks * profile.duration() as f64 / 1e9;
    let blur = of_ranks + totals.starved_in_all + totals.delay * (ranks - 1.0);
    vec![
        tally("MPI calls", Unit::Events, 0.0, |sums| sums.count as f64),
        tally("MPI bytes", Unit::Bytes, 0.0, |sums| sums.bytes() as f64),
        tally("MPI time", Unit::Seconds, blur, |sums| sums.total as f64 / 1e9),
        tally("MPI wait", Unit::Seconds, blur, |sums| sums.wait as f64 / 1e9),
    ]
}

/// Whether the agent was in the job. It then allocated nothing and used no file, if the profile shows none.
fn had_agent(profile: &Profile) -> bool {
    profile.facts_named(fact::HEAP_WATCHED).next().is_some()
}

fn of_heap(profile: &Profile) -> Vec<Tally> {
    if profile.heap_metrics().is_none() && !had_agent(profile) {
        return Vec::new();
    }
    let sites = heap::by_site(profile, &Sites::new(profile), profile.sampled_tracks());
    let sum = |value: fn(&Allocations) -> f64| sites.iter().map(value).sum::<f64>();
    // Samples grow rarer with the heap's size, and with the rate at which it turns over.
    let period =
        heap_period(sum(|it| it.peak)).max(heap_period(sum(|it| it.allocated)).min(2.0 * EXACT_BLOCK));
    // A burst of allocations thins the samples for a while, which no sum shows afterwards.
    let blur = period.max(EXACT_BLOCK);
    let tally = |metric, source, value: fn(&Allocations) -> f64| {
        let entry = |sums: &Allocations| {
            let in_small_blocks = if sums.blocks > 0.0 { sums.blocks * EXACT_BLOCK } else { f64::INFINITY };
            let amount = Amount { variance: value(sums).min(in_small_blocks) * period, ..exact(value(sums)) };
            Entry {
                name: sums.site.function(profile).into_owned(),
                place: sums.site.place_text(profile),
                amount,
            }
        };
        Tally { metric, unit: Unit::Bytes, source, entries: sites.iter().map(entry).collect(), blur }
    };
    vec![
        tally("peak heap", Source::Held, |sums| sums.peak),
        tally("heap at exit", Source::Held, |sums| sums.live),
        tally("bytes allocated", Source::Allocated, |sums| sums.allocated),
    ]
}

/// The name by which a file is matched, such as `dump.#.txt`. Its directory often differs between runs.
pub fn file_name(path: &str) -> String {
    let (name, suffix) = path.strip_suffix("/*").map_or((path, ""), |directory| (directory, "/*"));
    let characters: Vec<char> = base_name(name).chars().collect();
    let pieces = characters.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let folded = pieces.flat_map(|piece| if piece.len() >= DIGITS_THAT_VARY { &['#'][..] } else { piece });
    folded.copied().chain(suffix.chars()).collect()
}

/// What a run did to one path.
#[derive(Default)]
struct FileUse {
    seconds: f64,
    calls: f64,
    read: f64,
    written: f64,
}

fn of_files(profile: &Profile, totals: &Totals) -> Vec<Tally> {
    if profile.file_totals.is_empty() && !had_agent(profile) {
        return Vec::new();
    }
    let mut by_path: BTreeMap<&str, FileUse> = BTreeMap::new();
    for calls in calls_on_files(profile).iter().filter(|calls| calls.kind == FileKind::FILE) {
        let sums = by_path.entry(&profile.strings[calls.path]).or_default();
        sums.seconds += calls.amounts.nanos / 1e9;
        sums.calls += calls.amounts.calls;
        match calls.operation {
            FileOperation::READ => sums.read += calls.amounts.bytes,
            FileOperation::WRITE => sums.written += calls.amounts.bytes,
            _ => {}
        }
    }
    let tally = |metric, unit, blur, value: fn(&FileUse) -> f64| {
        let chance = if unit == Unit::Seconds { IO_TIME_CHANCE } else { 0.0 };
        let entry = |(&path, sums): (&&str, &FileUse)| {
            let amount = Amount { variance: (chance * value(sums)).powi(2), ..exact(value(sums)) };
            Entry { name: file_name(path), place: path.to_owned(), amount }
        };
        Tally { metric, unit, source: Source::Files, entries: by_path.iter().map(entry).collect(), blur }
    };
    vec![
        tally("bytes written", Unit::Bytes, BLUR_OF_FILE_BYTES, |sums| sums.written),
        tally("bytes read", Unit::Bytes, BLUR_OF_FILE_BYTES, |sums| sums.read),
        tally("file calls", Unit::Events, BLUR_OF_FILE_CALLS, |sums| sums.calls),
        tally("I/O time", Unit::Seconds, BLUR_SECONDS + totals.starved_in_all, |sums| sums.seconds),
    ]
}

/// The metrics that the run has measured. Within a source, those come first that say most about a change's cause.
pub fn measure(
    profile: &Profile,
    mpi: Option<&MpiRun>,
    totals: &Totals,
) -> impl Iterator<Item = Tally> + use<> {
    let of_mpi = mpi.map(|mpi| of_mpi(profile, mpi, totals)).unwrap_or_default();
    [of_mpi, of_heap(profile), of_files(profile, totals)].into_iter().flatten()
}
