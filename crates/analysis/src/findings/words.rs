//! How findings name functions, lines, ranks and times.

use std::collections::BTreeMap;

use perfloom_model::meaning::code::lacks_symbol;
use perfloom_model::meaning::openmp::enclosing_function;
use perfloom_model::vocabulary::function::WITHOUT_SYMBOL;
use perfloom_model::*;

use super::run::{Run, format_time, short_name};
use crate::ledger::{Sampling, TimeUse, TimedCost, Worker};
use crate::mpi::call_sites::Site;
use crate::units::percent;

fn is_busy(sampling: &Sampling, cost: &TimedCost) -> bool {
    matches!(sampling.time_use(cost), TimeUse::Work | TimeUse::Io)
}

fn longest<K: Ord>(times: impl Iterator<Item = (K, f64)>) -> Option<K> {
    let mut sums: BTreeMap<K, f64> = BTreeMap::new();
    times.for_each(|(key, time)| *sums.entry(key).or_default() += time);
    sums.into_iter().max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(key, _)| key)
}

/// The body of an OpenMP region goes by the function that holds it, which is the name that its author knows.
fn source_name(function: &str) -> String {
    match enclosing_function(function) {
        enclosing if enclosing.is_empty() => short_name(function),
        enclosing => short_name(&enclosing),
    }
}

impl Run<'_> {
    fn at_line(&self, file: StrId, line: u32) -> String {
        if line == 0 {
            String::new()
        } else {
            format!(" at {}:{line}", short_name(self.profile.base_name(file)))
        }
    }

    /// The line with the most work among those of the frames that pass `test`, as in ` at mesh.c:40`. It may be empty.
    fn hottest_line(&self, test: impl Fn(ContextId) -> bool) -> String {
        let Some(sampling) = &self.ledger.sampling else { return String::new() };
        let costs =
            self.ledger.threads.iter().flat_map(|thread| sampling.costs(self.profile, thread.track()));
        let lines = costs.filter(|cost| is_busy(sampling, cost)).filter_map(|cost| {
            let place = sampling.own_code.place_of(self.profile, cost.context)?;
            (place.line > 0 && test(place.frame)).then_some(((place.file, place.line), cost.nanos))
        });
        longest(lines).map(|(file, line)| self.at_line(file, line)).unwrap_or_default()
    }

    /// Names a function, its hottest line and its caller, as in `solve at mesh.c:40 (called from step)`.
    pub fn function(&self, context: ContextId) -> String {
        let name = |context| source_name(&self.profile.scope_title(self.profile.contexts.scope[context]));
        let caller =
            self.ledger.sampling.as_ref().and_then(|sampling| {
                sampling.path_to(self.profile.contexts.parent[context].get()?).users_frame
            });
        // What started an interpreter says nothing about its script.
        let is_native = |context| self.profile.scope_of(context).code == CodeKind::NATIVE;
        let caller = caller.filter(|&caller| is_native(context) || !is_native(caller));
        let caller = caller.filter(|&caller| !lacks_symbol(self.profile, self.profile.scope_of(caller)));
        let (callee, line) = (name(context), self.hottest_line(|frame| frame == context));
        match caller.map(name) {
            Some(caller) if caller != callee => format!("{callee}{line} (called from {caller})"),
            _ => callee + &line,
        }
    }

    /// The same for all calls of a function, and so without a caller.
    pub fn function_named(&self, name: StrId) -> String {
        source_name(&self.profile.strings[name])
            + &self.hottest_line(|frame| self.profile.scope_of(frame).name == name)
    }

    /// The function of the user's own in which `threads` worked longest.
    pub fn main_function(&self, threads: impl Iterator<Item = TrackId>) -> Option<(ContextId, MetricId)> {
        let sampling = self.ledger.sampling.as_ref()?;
        let costs = threads.flat_map(|thread| sampling.costs(self.profile, thread));
        let busy = costs.filter(|cost| is_busy(sampling, cost));
        longest(busy.filter_map(|cost| {
            Some(((sampling.path_to(cost.context).users_frame?, cost.metric), cost.nanos))
        }))
    }

    /// Names an MPI call and what is known of its site, as in `MPI_Recv (called from halo at mesh.c:40)`.
    pub fn call_site(&self, site: &Site) -> String {
        let strings = &self.profile.strings;
        let call = short_name(&strings[site.call]);
        let is_named = site.function != StrId::EMPTY && !strings[site.function].starts_with(WITHOUT_SYMBOL);
        let function = is_named.then(|| format!(" from {}", short_name(&strings[site.function])));
        match function.unwrap_or_default() + &self.at_line(site.file, site.line) {
            place if place.is_empty() => call,
            place => format!("{call} (called{place})"),
        }
    }

    /// Words a time with its share of the run, as in `1.20 s (40% of the run)`.
    pub fn share(&self, time: f64) -> String {
        format!("{} ({:.0}% of the run)", format_time(time), percent(time, self.length()).min(100.0))
    }

    /// Names a track's rank, as in ` on rank 3`. The text is empty if the run has only one rank.
    pub fn on_rank(&self, track: TrackId) -> String {
        let rank = self.profile.tracks.rank[track].get().filter(|_| self.has_ranks);
        rank.map(|rank| format!(" on rank {rank}")).unwrap_or_default()
    }

    pub fn title(&self, worker: &Worker) -> String {
        short_name(self.ledger.name_of(worker)) + &self.on_rank(worker.track())
    }
}
