//! A GPU's samples have an address and no stack. This shares them among the calls that can lead there.

use foldhash::HashMap;
use perfloom_call_paths::{Frame, FrameId};
use perfloom_model::Defect;
use perfloom_symbols::{Resolver, Structure};

use super::call_graph::{Call, CallGraph};
use super::sparse::{Unstacked, UnstackedValue};
use super::thread_profile::{FrameValue, NO_MODULE, ThreadProfile, UNKNOWN_CODE};

pub const LAUNCHES: &str = "GKER:COUNT";
const SAMPLED_LAUNCHES: &str = "GKER:SAMPLED_COUNT";
const INSTRUCTIONS: &str = "GINS";

/// The paths to a function can double with each layer of calls, so the search for them is bounded.
const MOST_CALLS_FOLLOWED: usize = 10_000;

/// Calls that no launched kernel reaches are not followed, but passing over them takes time too.
const MOST_CALLS_EXAMINED: usize = 100 * MOST_CALLS_FOLLOWED;

const NO_PATH: Defect = Defect {
    kind: "gpu_sample_without_caller",
    description: "no launched kernel leads to a sampled GPU function, or too many paths do; \
                  it lies below <unknown function>",
};

/// How often a kernel was launched.
struct LaunchCount {
    address: u64,
    /// Whether this counts only the launches that were sampled.
    is_of_sampled: bool,
    count: f64,
}

/// A call on a path from a kernel to a sampled function.
struct FollowedCall {
    address: u64,
    /// The position of the path's next call. The call of the sampled function has none.
    next: Option<usize>,
}

/// A path that has been followed up from a sampled function as far as `function`.
struct PartialPath {
    function: usize,
    /// The position of the path's first call.
    first_call: Option<usize>,
    share: f64,
}

/// What one launch site did in one GPU binary.
struct Launch<'a> {
    below: FrameId,
    module: u32,
    graph: &'a CallGraph,
    is_reached: Vec<bool>,
    /// For each kernel, the number of all its launches over the number that were sampled.
    scales: HashMap<usize, f64>,
    /// How many instructions were executed at each address.
    instructions: HashMap<u64, f64>,
}

pub fn add_callers(profile: &mut ThreadProfile, mut values: Vec<UnstackedValue>, resolver: &Resolver) {
    if values.is_empty() {
        return;
    }
    values.sort_by_key(|value| (value.place.module, value.place.below));
    let [launches, sampled_launches] = [LAUNCHES, SAMPLED_LAUNCHES].map(|name| profile.metric_named(name));
    let mut kernels: HashMap<(FrameId, u32), Vec<LaunchCount>> = HashMap::default();
    for &FrameValue { frame, metric, value } in &profile.values {
        let frame = profile.frames[frame as usize];
        let is_of_sampled = Some(metric) == sampled_launches;
        if let Some(below) = frame.parent().filter(|_| is_of_sampled || Some(metric) == launches) {
            let count = LaunchCount { address: frame.address, is_of_sampled, count: value };
            kernels.entry((below, frame.module)).or_default().push(count);
        }
    }
    for of_module in values.chunk_by(|a, b| a.place.module == b.place.module) {
        let structure = resolver.structure(&profile.modules[of_module[0].place.module as usize].path);
        let graph = structure.and_then(CallGraph::of);
        for of_launch in of_module.chunk_by(|a, b| a.place.below == b.place.below) {
            let Unstacked { below, module, .. } = of_launch[0].place;
            match structure.zip(graph.as_ref()) {
                Some((structure, graph)) => {
                    let counts = kernels.get(&(below, module)).map_or(&[][..], Vec::as_slice);
                    Launch::new(profile, structure, graph, counts, of_launch)
                        .share(profile, structure, of_launch);
                }
                None => of_launch.iter().for_each(|value| add_without_callers(profile, value)),
            }
        }
    }
}

fn add_without_callers(
    profile: &mut ThreadProfile,
    &UnstackedValue { place, metric, value }: &UnstackedValue,
) {
    let unknown = profile.add_frame(Frame::new(place.below, NO_MODULE, UNKNOWN_CODE));
    let frame = profile.add_frame(Frame::new(unknown, place.module, place.address));
    profile.values.push(FrameValue { frame, metric, value });
}

impl<'a> Launch<'a> {
    fn new(
        profile: &ThreadProfile,
        structure: &Structure,
        graph: &'a CallGraph,
        counts: &[LaunchCount],
        values: &[UnstackedValue],
    ) -> Self {
        let mut launches: HashMap<usize, [f64; 2]> = HashMap::default();
        for &LaunchCount { address, is_of_sampled, count } in counts {
            if let Some(kernel) = graph.function_at(structure, address) {
                launches.entry(kernel).or_default()[usize::from(is_of_sampled)] += count;
            }
        }
        launches.retain(|_, [all, _]| *all > 0.0);
        let scale = |(kernel, [all, sampled]): (usize, [f64; 2])| {
            (kernel, if sampled > 0.0 { all / sampled } else { 1.0 })
        };
        let scales: HashMap<usize, f64> = launches.into_iter().map(scale).collect();
        let (mut instructions, executed) = (HashMap::default(), profile.metric_named(INSTRUCTIONS));
        for UnstackedValue { place, value, .. } in
            values.iter().filter(|value| Some(value.metric) == executed)
        {
            *instructions.entry(place.address).or_default() += value;
        }
        let Unstacked { below, module, .. } = values[0].place;
        Self {
            below,
            module,
            graph,
            is_reached: graph.reached_from(scales.keys().copied()),
            scales,
            instructions,
        }
    }

    fn share(&self, profile: &mut ThreadProfile, structure: &Structure, values: &[UnstackedValue]) {
        let mut paths: HashMap<usize, Option<Vec<(FrameId, f64)>>> = HashMap::default();
        for of_place in values.chunk_by(|a, b| a.place == b.place) {
            let address = of_place[0].place.address;
            let function = self.graph.function_at(structure, address);
            let callers = function.and_then(|function| {
                paths.entry(function).or_insert_with(|| self.paths(profile, function)).as_ref()
            });
            let Some(callers) = callers else {
                profile.losses.add(NO_PATH, function.is_some().into(), String::new);
                of_place.iter().for_each(|value| add_without_callers(profile, value));
                continue;
            };
            for &(caller, share) in callers {
                let frame = profile.add_frame(Frame::new(caller, self.module, address));
                profile.values.extend(of_place.iter().map(|whole| FrameValue {
                    frame,
                    metric: whole.metric,
                    value: whole.value * share,
                }));
            }
        }
    }

    /// The last call of each path from a kernel to `function`, with the share that goes that way.
    fn paths(&self, profile: &mut ThreadProfile, function: usize) -> Option<Vec<(FrameId, f64)>> {
        if !self.is_reached[function] {
            return None;
        }
        let mut followed: Vec<FollowedCall> = Vec::new();
        let mut open = vec![PartialPath { function, first_call: None, share: 1.0 }];
        let (mut whole, mut examined) = (Vec::new(), 0);
        while let Some(PartialPath { function, first_call, share }) = open.pop() {
            let calls = || self.graph.callers(function).filter(|call| self.is_reached[call.caller]);
            let weight = |call: &Call| self.instructions.get(&call.address).copied().unwrap_or(0.0);
            let count = calls().count();
            let total: f64 = calls().map(weight).sum();
            if count == 0 {
                whole.push((first_call, share * self.scales.get(&function).unwrap_or(&1.0)));
            }
            for call in calls() {
                let part = if total > 0.0 { weight(call) / total } else { 1.0 / count as f64 };
                open.push(PartialPath {
                    function: call.caller,
                    first_call: Some(followed.len()),
                    share: share * part,
                });
                followed.push(FollowedCall { address: call.address, next: first_call });
            }
            examined += self.graph.callers(function).count();
            if followed.len() > MOST_CALLS_FOLLOWED || examined > MOST_CALLS_EXAMINED {
                return None;
            }
        }
        let last_call = |(first_call, share): (Option<usize>, f64)| {
            let mut frame = self.below;
            for call in std::iter::successors(first_call, |&call| followed[call].next) {
                frame = profile.add_frame(Frame::new(frame, self.module, followed[call].address));
            }
            (frame, share)
        };
        Some(whole.into_iter().map(last_call).collect())
    }
}
