//! A call tree whose per-thread values are fetched on demand, so that writers need not hold them all.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use perfloom_model::*;
use perfloom_team::Team;
use rayon::prelude::*;

use crate::ReadOptions;

/// A metric, apart from any profile's strings.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct MetricInfo {
    pub name: String,
    pub description: String,
    pub visibility: Visibility,
    pub no_percent: bool,
    pub formula: String,
    pub format: String,
}

impl MetricInfo {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn add_to(&self, builder: &mut Builder) -> MetricId {
        let metric = builder.metric_row(&self.name, &self.description);
        let [formula, format] = [&self.formula, &self.format].map(|text| builder.intern(text));
        let (visibility, no_percent) = (self.visibility, self.no_percent.into());
        builder.metric(Metric { visibility, no_percent, formula, format, ..metric })
    }

    fn of(profile: &Profile, metric: Metric) -> Self {
        let [name, description, formula, format] =
            [metric.name, metric.description, metric.formula, metric.format]
                .map(|text| profile.strings[text].to_owned());
        Self {
            name,
            description,
            visibility: metric.visibility,
            no_percent: metric.no_percent != 0,
            formula,
            format,
        }
    }

    pub fn is_derived(&self) -> bool {
        !self.formula.is_empty()
    }
}

/// What one thread spent at exactly one context.
#[derive(Clone, Copy)]
pub struct ThreadCost {
    pub metric: MetricId,
    pub context: ContextId,
    pub value: f64,
}

#[derive(Default)]
pub struct ThreadData {
    /// The costs come in any order, and a metric and context may occur more than once.
    pub costs: Vec<ThreadCost>,
    /// The thread's context over rising time, in nanoseconds since 1970. A thread without a context is idle.
    pub trace: Vec<(u64, Maybe<ContextId>)>,
    /// What went wrong in fetching this, and in which file.
    pub losses: Option<(String, Losses)>,
}

/// Fetches a thread by its position, with its trace or without.
pub type Fetch = Box<dyn Fn(usize, bool) -> ThreadData + Send + Sync>;

pub struct CallPaths {
    /// The names and the call tree. The profile's costs and samples may be missing.
    pub profile: Profile,
    pub metrics: Vec<MetricInfo>,
    pub threads: Vec<TrackId>,
    /// For each thread, the position of the argument that it came from.
    pub groups: Vec<usize>,
    pub team: Team,
    /// The threads that this rank can fetch. Those of the ranks follow each other.
    pub own: Range<usize>,
    fetch: Fetch,
    late_losses: Mutex<BTreeMap<String, Losses>>,
}

impl CallPaths {
    pub fn new(
        profile: Profile,
        threads: Vec<TrackId>,
        groups: Vec<usize>,
        (team, own): (&Team, Range<usize>),
        fetch: Fetch,
    ) -> Self {
        let metrics = profile.metrics.rows().map(|metric| MetricInfo::of(&profile, metric)).collect();
        Self {
            profile,
            metrics,
            threads,
            groups,
            team: team.clone(),
            own,
            fetch,
            late_losses: Mutex::default(),
        }
    }

    /// The call paths of profiles that are in memory, each of which is one group. In a team of
    /// several ranks, they are this rank's parts.
    pub fn of(profiles: Vec<Profile>, options: &ReadOptions, team: &Team) -> Result<Self, TooManyRows> {
        let group_of: Vec<usize> = profiles
            .iter()
            .enumerate()
            .flat_map(|(group, profile)| profile.tracks.ids().map(move |_| group))
            .collect();
        let profile = merge(profiles)?;
        let is_wanted = |&track: &TrackId| {
            let program = profile.fact(track, vocabulary::thread::PROGRAM).and_then(Value::as_text);
            options.wants_program(program.unwrap_or_default())
        };
        let threads: Vec<TrackId> = profile.sampled_tracks().filter(is_wanted).collect();
        let groups = threads.iter().map(|track| group_of[track.index()]).collect();
        let has_rows =
            |&track: &TrackId| !(profile.costs_of(track).is_empty() && profile.samples_of(track).is_empty());
        let end = if team.is_last() {
            threads.len()
        } else {
            threads.iter().rposition(has_rows).map_or(0, |last| last + 1)
        };
        let start = team.concatenate(vec![end])[..team.rank()].iter().copied().fold(0, usize::max);
        let (whole, tracks) = (profile.clone(), threads.clone());
        let fetch = move |thread: usize, with_trace: bool| {
            let (track, epoch) = (tracks[thread], whole.epoch_ns().unwrap_or(0));
            let costs = whole.costs_of(track).map(|row| whole.costs.get(row));
            let samples = whole.samples_of(track).filter(|_| with_trace).map(|row| whole.samples.get(row));
            let time =
                |sample: Sample| epoch.saturating_add(whole.time_map(track).place(sample.time)).max(0) as u64;
            ThreadData {
                costs: costs
                    .map(|Cost { metric, context, value, .. }| ThreadCost { metric, context, value })
                    .collect(),
                trace: samples.map(|sample| (time(sample), sample.context)).collect(),
                losses: None,
            }
        };
        Ok(Self::new(profile, threads, groups, (team, start..end.max(start)), Box::new(fetch)))
    }

    pub fn thread_count(&self) -> usize {
        self.threads.len()
    }

    /// From now on, each thread passes through `edit` when it is fetched.
    pub fn edit(&mut self, edit: impl Fn(&mut ThreadData) + Send + Sync + 'static) {
        let fetch = std::mem::replace(&mut self.fetch, Box::new(|_, _| ThreadData::default()));
        self.fetch = Box::new(move |thread, with_trace| {
            let mut data = fetch(thread, with_trace);
            edit(&mut data);
            data
        });
    }

    pub fn thread(&self, thread: usize, with_trace: bool) -> ThreadData {
        let mut data = (self.fetch)(thread, with_trace);
        if let Some(((source, losses), mut late)) = data.losses.take().zip(self.late_losses.lock().ok()) {
            late.insert(source, losses);
        }
        data.costs.sort_by_key(|cost| (cost.metric, cost.context));
        data
    }

    /// The values of one thread at every context that has any, a metric at a time.
    pub fn propagate<'a>(
        &'a self,
        data: &'a ThreadData,
    ) -> impl Iterator<Item = (MetricId, Vec<Propagated>)> {
        let of_metric = data.costs.chunk_by(|a, b| a.metric == b.metric);
        of_metric.map(|costs| {
            (costs[0].metric, self.profile.propagate(costs.iter().map(|cost| (cost.context, cost.value))))
        })
    }

    /// This rank's threads in batches that keep every core busy.
    pub fn batches(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (end, size) = (self.own.end, 4 * rayon::current_num_threads());
        self.own.clone().step_by(size).map(move |start| start..end.min(start + size))
    }

    /// Fetches every thread, and returns whether any has a value.
    pub fn check_all(&self) -> bool {
        let with_values =
            self.own.clone().into_par_iter().filter(|&at| !self.thread(at, true).costs.is_empty());
        self.team.any(with_values.count() > 0)
    }

    /// A profile that holds only the health of what was fetched so far. The first rank gets that of all.
    pub fn late_losses(&self) -> Result<Profile, TooManyRows> {
        let own = self.late_losses.lock().iter().flat_map(|late| BTreeMap::clone(late)).collect();
        let mut builder = Builder::default();
        for (source, losses) in BTreeMap::from_iter(self.team.gather(own)) {
            builder.report(&source, &losses);
        }
        builder.finish()
    }
}
