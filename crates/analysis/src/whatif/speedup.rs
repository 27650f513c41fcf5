//! Makes the spans or the samples of chosen functions take less time.

use std::fmt;
use std::str::FromStr;

use perfloom_model::*;

use crate::graph::{Graph, SampledWork};
use crate::ledger::Sampling;
use crate::running::{gaps, stretches};

/// A function, with all that it calls other than MPI, runs `factor` times as fast.
#[derive(Clone, Debug, PartialEq)]
pub struct Speedup {
    pub function: String,
    pub factor: f64,
}

impl FromStr for Speedup {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A name may hold the sign itself, as `operator==` does.
        let parts = text.rsplit_once('=').filter(|(function, _)| !function.is_empty());
        let (function, factor) = parts.ok_or("give a function and a factor, such as solve=2")?;
        let factor = factor.parse().ok().filter(|&factor: &f64| factor > 0.0);
        let factor =
            factor.ok_or("give a factor above 0, such as 2 for twice as fast, or inf for no time at all")?;
        Ok(Self { function: function.to_owned(), factor })
    }
}

impl fmt::Display for Speedup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.function, self.factor)
    }
}

impl Speedup {
    /// The user may leave out the parameters and the type of the result, as in `main` for `int main(int, char**)`.
    fn matches(&self, name: &str) -> bool {
        let without_parameters = name.split_once('(').map(|(before, _)| before.trim_end());
        let is_signature = without_parameters
            .and_then(|before| before.strip_suffix(&self.function))
            .is_some_and(|result_type| result_type.is_empty() || result_type.ends_with([' ', '*', '&']));
        name == self.function || is_signature
    }

    fn names_a_span(&self, profile: &Profile) -> bool {
        profile.labels.name.iter().any(|&name| self.matches(&profile.strings[name]))
    }

    pub fn is_in(&self, profile: &Profile) -> bool {
        self.names_a_span(profile)
            || profile.scopes.name.iter().any(|&name| self.matches(&profile.strings[name]))
    }
}

/// For each of `names`, the factor by which its time changes, if a speed-up names it.
fn scales_of(profile: &Profile, names: &[StrId], speedups: &[&Speedup]) -> Vec<Option<f64>> {
    let scale = |&name: &StrId| {
        let speedup = speedups.iter().rfind(|speedup| speedup.matches(&profile.strings[name]))?;
        Some(1.0 / speedup.factor)
    };
    names.iter().map(scale).collect()
}

/// For each span, the factor by which its own time changes. The innermost function that is named decides.
pub fn span_scales(profile: &Profile, speedups: &[Speedup]) -> Vec<f64> {
    let of_label = scales_of(profile, &profile.labels.name, &Vec::from_iter(speedups));
    let mut scales: Vec<f64> = Vec::with_capacity(profile.spans.len());
    for span in profile.spans.ids() {
        let parent = profile.spans.parent[span].get().filter(|_| profile.span_role(span) != Role::MPI_CALL);
        let inherited = parent.and_then(|parent| scales.get(parent.index()).copied());
        scales.push(of_label[profile.spans.label[span].index()].or(inherited).unwrap_or(1.0));
    }
    scales
}

/// Adds `time * (scale - 1)` to `duration`.
fn rescale_part(duration: &mut Nanos, time: Nanos, scale: f64) {
    *duration = duration.saturating_add((time as f64 * (scale - 1.0)).round() as Nanos).max(0);
}

/// Scales the time of each span, in the work before each stop and in the calls after their waits.
pub fn scale_spans(
    profile: &Profile,
    graph: &Graph,
    scales: &[f64],
    work: &mut [Nanos],
    after_wait: &mut [Nanos],
) {
    for (stop, time) in graph.stops.iter().zip(after_wait) {
        if let Some(call) = stop.call.get() {
            rescale_part(time, *time, scales[call.index()]);
        }
    }
    for lanes in graph.lanes.chunk_by(|a, b| a.track == b.track) {
        let track = lanes[0].track;
        if profile.spans_of(track).all(|span| scales[span.index()] == 1.0) {
            continue;
        }
        let mut changed = stretches(profile, track, &gaps(profile, track));
        changed.retain(|stretch| scales[stretch.span.index()] != 1.0);
        changed.sort_by_key(|stretch| stretch.start);
        // Kernels of one stream may overlap, and the lane's work has their common time only once.
        let mut scaled_until = Nanos::MIN;
        for stretch in changed {
            let Some(lane) = graph.lane_of_span(profile, stretch.span) else { continue };
            let end = lane.map.place(stretch.end);
            let start = lane.map.place(stretch.start).max(if lane.root.is_none() { scaled_until } else { 0 });
            scaled_until = scaled_until.max(end);
            let stops = lane.stops_after_work();
            let first = stops.start + graph.stops[stops.clone()].partition_point(|stop| stop.start <= start);
            for stop in (first..stops.end).take_while(|&stop| graph.stops[stop - 1].end < end) {
                let overlap = end.min(graph.stops[stop].start) - start.max(graph.stops[stop - 1].end);
                rescale_part(&mut work[stop], overlap.max(0), scales[stretch.span.index()]);
            }
        }
    }
}

/// Scales the sampled work of those functions that no span is named after.
pub fn scale_samples(profile: &Profile, graph: &Graph, speedups: &[Speedup], work: &mut [Nanos]) {
    let speedups: Vec<&Speedup> = speedups.iter().filter(|speedup| !speedup.names_a_span(profile)).collect();
    let Some(sampling) = Sampling::of(profile).filter(|_| !speedups.is_empty()) else { return };
    let of_scope = scales_of(profile, &profile.scopes.name, &speedups);
    let mut scales: Vec<f64> = Vec::with_capacity(profile.contexts.len());
    for Context { parent, scope, .. } in profile.contexts.rows() {
        let inherited = parent.get().map(|parent| scales[parent.index()]);
        scales.push(of_scope[scope.index()].or(inherited).unwrap_or(1.0));
    }
    for lane in &graph.lanes {
        let Some(sampled) = SampledWork::of(profile, &sampling, graph, lane) else { continue };
        for stop in lane.stops_after_work() {
            sampled.for_each_part(profile, graph, stop, |context, time| {
                rescale_part(&mut work[stop], time, context.map_or(1.0, |context| scales[context.index()]));
            });
        }
    }
}

#[test]
fn a_name_may_leave_out_the_signature_but_not_the_namespace() {
    let speedup: Speedup = "solve=2".parse().unwrap();
    let names =
        ["solve", "solve(int)", "double *solve(int)", "resolve(int)", "Mesh::solve(int)", "pre solve"];
    assert_eq!(names.map(|name| speedup.matches(name)), [true, true, true, false, false, false]);
    assert_eq!(
        "operator===inf".parse(),
        Ok(Speedup { function: "operator==".into(), factor: f64::INFINITY })
    );
    assert!(
        ["solve", "=2", "solve=0", "solve=-1", "solve=nan"]
            .iter()
            .all(|text| text.parse::<Speedup>().is_err())
    );
}
