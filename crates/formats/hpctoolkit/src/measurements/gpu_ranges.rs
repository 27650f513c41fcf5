//! GPU samples that were taken over a range of launches, which any thread of a process may have made.
//! They are shared among the launch sites, and become a thread of their own for each GPU context.

use std::collections::BTreeMap;

use perfloom_call_paths::{Entry, Frame, FrameId, Stacks};
use perfloom_symbols::Resolver;

use super::call_graph::CallGraph;
use super::gpu_calls::{LAUNCHES, add_callers};
use super::sparse::{GpuValues, RangeLaunch, RangeSample, Unstacked, UnstackedValue};
use super::thread_profile::{Descriptor, FrameValue, ThreadProfile};
use crate::identity::{Element, Identity, ThreadInfo};

#[derive(Default)]
struct Range {
    /// Each kernel's frame, with its count.
    launches: Vec<(FrameId, f64)>,
    samples: Vec<RangeSample>,
}

/// A kernel that was launched within a range.
struct Kernel {
    frame: Frame,
    launches: f64,
    /// For each function of the kernel's module, whether the kernel leads to it.
    reaches: Vec<bool>,
}

#[derive(Default)]
struct GpuContext {
    thread: ThreadInfo,
    stacks: Stacks,
    metrics: Vec<Descriptor>,
    ranges: BTreeMap<u64, Range>,
}

impl GpuContext {
    fn metric(&mut self, descriptor: &Descriptor) -> u16 {
        let found = self.metrics.iter().position(|known| known.info.name == descriptor.info.name);
        found.unwrap_or_else(|| {
            self.metrics.push(descriptor.clone());
            self.metrics.len() - 1
        }) as u16
    }
}

/// The frames from the entry down to `frame`.
fn path_to(profile: &ThreadProfile, frame: FrameId) -> Vec<Frame> {
    let upwards = std::iter::successors(Some(profile.frames[frame as usize]), |frame| {
        Some(profile.frames[frame.parent()? as usize])
    });
    let mut path: Vec<Frame> = upwards.collect();
    path.reverse();
    for (caller, frame) in (0..).zip(&mut path[1..]) {
        *frame = Frame::new(caller, frame.module, frame.address);
    }
    path
}

pub fn threads(
    profiles: impl Iterator<Item = (ThreadProfile, GpuValues)>,
    resolver: &Resolver,
) -> Vec<ThreadProfile> {
    let mut contexts: BTreeMap<Identity, GpuContext> = BTreeMap::new();
    for (profile, gpu) in profiles {
        let process = profile
            .thread
            .identity
            .0
            .iter()
            .filter(|element| matches!(element.kind.as_str(), "NODE" | "RANK"));
        let identity =
            |id| Identity(process.clone().cloned().chain([Element::new("GPUCONTEXT", id)]).collect());
        let new = |identity: &Identity| {
            let thread = ThreadInfo {
                identity: identity.clone(),
                number: None,
                stem: String::new(),
                ..profile.thread.clone()
            };
            let mut context = GpuContext { thread, ..GpuContext::default() };
            context.stacks.module(&profile.modules[0]);
            context
        };
        let launches =
            gpu.range_launches.iter().filter(|it| Some(it.launch.metric) == profile.metric_named(LAUNCHES));
        for &RangeLaunch { id, launch } in launches {
            let FrameValue { frame: kernel, metric, value: count } = launch;
            let context = contexts.entry(identity(id.gpu_context)).or_insert_with_key(new);
            context.metric(&profile.metrics[usize::from(metric)]);
            let kernel = context.stacks.absorb(&profile.modules, &path_to(&profile, kernel)).pop();
            context.ranges.entry(id.range).or_default().launches.extend(kernel.map(|kernel| (kernel, count)));
        }
        for &RangeSample { id, module, address, metric, value } in &gpu.range_samples {
            let context = contexts.entry(identity(id.gpu_context)).or_insert_with_key(new);
            let module = context.stacks.module(&profile.modules[module as usize]);
            let metric = context.metric(&profile.metrics[usize::from(metric)]);
            context.ranges.entry(id.range).or_default().samples.push(RangeSample {
                id,
                module,
                address,
                metric,
                value,
            });
        }
    }
    contexts.into_values().map(|context| shared(context, resolver)).collect()
}

fn shared(GpuContext { thread, stacks, metrics, ranges }: GpuContext, resolver: &Resolver) -> ThreadProfile {
    let mut profile = ThreadProfile {
        thread,
        modules: stacks.modules,
        frames: stacks.frames,
        metrics,
        ..ThreadProfile::default()
    };
    let unknown = profile.add_frame(Frame::entry(Entry::Unknown));
    let graphs: Vec<_> = (profile.modules.iter())
        .map(|module| {
            resolver
                .structure(&module.path)
                .and_then(|structure| Some((structure, CallGraph::of(structure)?)))
        })
        .collect();
    let (counted, mut unstacked) = (profile.metric_named(LAUNCHES), Vec::new());
    for Range { launches, samples } in ranges.values() {
        let kernels: Vec<Kernel> = (launches.iter().filter(|&&(_, count)| count > 0.0))
            .map(|&(frame, count)| {
                let frame = profile.frames[frame as usize];
                let graph = graphs.get(frame.module as usize).and_then(Option::as_ref);
                let reached = graph.map(|(structure, graph)| {
                    graph.reached_from(graph.function_at(structure, frame.address).into_iter())
                });
                Kernel { frame, launches: count, reaches: reached.unwrap_or_default() }
            })
            .collect();
        for &RangeSample { module, address, metric, value, .. } in samples {
            let function = graphs[module as usize]
                .as_ref()
                .and_then(|(structure, graph)| graph.function_at(structure, address));
            let leads_there = |kernel: &&Kernel| {
                kernel.frame.module == module && function.is_some_and(|at| kernel.reaches[at])
            };
            let mut sites: Vec<_> = kernels.iter().filter(leads_there).collect();
            if sites.is_empty() {
                sites.extend(&kernels);
            }
            let total: f64 = sites.iter().map(|site| site.launches).sum();
            let shares =
                sites.iter().map(|site| (site.frame.parent().unwrap_or(unknown), site.launches / total));
            for (below, share) in shares.chain(sites.is_empty().then_some((unknown, 1.0))) {
                let place = Unstacked { below, module, address };
                unstacked.push(UnstackedValue { place, metric, value: value * share });
            }
        }
        profile.values.extend(
            launches.iter().filter_map(|&(frame, value)| Some(FrameValue { frame, metric: counted?, value })),
        );
    }
    // The launches are only there to say which kernels ran. Their own threads count them.
    let launch_values = profile.values.len();
    add_callers(&mut profile, unstacked, resolver);
    profile.values.drain(..launch_values);
    profile
}
