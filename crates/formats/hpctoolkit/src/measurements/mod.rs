//! The measurements of `hpcrun`: a profile, and perhaps a trace, for each thread.
//!
//! Each profile is read twice: once for the tree, and once for its values when they are asked for.
//! So the files themselves hold the per-thread values, and memory follows the size of the tree.
//!
//! Each rank of a team reads a stretch of the files. The first rank names the joined tree, and hands it out.

mod call_graph;
mod decode;
mod dense;
mod gpu_calls;
mod gpu_ranges;
mod names;
mod share;
mod sparse;
mod thread_profile;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use perfloom_call_paths::find_sources;
use perfloom_input::stream::source_name;
use perfloom_input::{
    CallPathReader, CallPaths, Claim, Companion, Division, Format, Progress, ReadError, ReadOptions,
    ThreadCost, ThreadData, text,
};
use perfloom_model::*;
use perfloom_symbols::Resolver;
use rayon::prelude::*;

use crate::companions::{STRUCTURE_FILE, THREAD_FILE};
use crate::trace;
use decode::decode;
pub use names::UNKNOWN_FUNCTION;
use share::{FORMAT_NAME, Share, Tree};
use thread_profile::{FrameValue, ThreadProfile};

pub struct Measurement;

impl Format for Measurement {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        head.starts_with(thread_profile::MAGIC)
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        read(files, options)
    }

    fn claim_by_name(&self, path: &Path) -> Option<Claim> {
        match path.extension()?.to_str()? {
            "hpcrun" => Some(Claim::Profile),
            trace::ENDING => Some(Claim::Companion(THREAD_FILE)),
            _ => None,
        }
    }

    fn companion(&self, head: &[u8]) -> Option<Companion> {
        if head.starts_with(trace::MAGIC) {
            return Some(THREAD_FILE);
        }
        let is_xml = text::start(head).starts_with(b"<");
        (is_xml && memchr::memmem::find(head, b"HPCToolkitStructure").is_some()).then_some(STRUCTURE_FILE)
    }

    fn division(&self, _: Detail) -> Division {
        Division::Parts
    }

    fn names_addresses(&self) -> bool {
        true
    }

    fn call_path_reader(&self) -> Option<CallPathReader> {
        Some(call_paths)
    }
}

const BAD_PROFILE: Defect = Defect {
    kind: "unreadable_profile",
    description: "the profile cannot be read, so its thread is left out",
};

const CHANGED_PROFILE: Defect = Defect {
    kind: "changed_profile",
    description: "the profile changed while it was being read, so its values are left out",
};

/// Returns the profile with the callers of its GPU samples, and whether it has a part in GPU ranges.
fn load(path: &Path, resolver: &Resolver, progress: &Progress) -> Result<(ThreadProfile, bool), String> {
    let (mut profile, gpu) = decode(path, progress)?;
    gpu_calls::add_callers(&mut profile, gpu.unstacked, resolver);
    Ok((profile, !gpu.range_launches.is_empty() || !gpu.range_samples.is_empty()))
}

/// What it takes to fetch the values of a thread.
struct OpenRun {
    /// The threads of this rank.
    own: Range<usize>,
    /// The files of this rank's first threads.
    files: Vec<PathBuf>,
    /// The rank's remaining threads, which stand for GPU contexts and have no files.
    gpu_contexts: Vec<ThreadProfile>,
    resolver: Resolver,
    tree: Tree,
}

impl OpenRun {
    /// The first rank also gets a builder with all but costs and samples.
    fn open(paths: &[PathBuf], options: &ReadOptions) -> Result<(Self, Option<Builder>), ReadError> {
        let directories: BTreeSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
        let directories: Vec<PathBuf> =
            directories.into_iter().map(|directory| Path::new(".").join(directory)).collect();
        let mut resolver = Resolver::new(&options.symbols, &directories);
        resolver.prefers_bare_names = true;
        let share_of = |files: &[usize]| {
            let mut share = Share::default();
            for &file in files {
                match load(&paths[file], &resolver, &options.progress) {
                    Ok((profile, _)) if !options.wants_program(&profile.thread.program) => {}
                    Ok((profile, has_ranges)) => {
                        share.add(file, &profile);
                        share.with_ranges.extend(has_ranges.then_some(file));
                    }
                    Err(why) => {
                        let mut losses = Losses::default();
                        losses.add(BAD_PROFILE, 1, || why);
                        share.losses.push((file, losses));
                    }
                }
            }
            share
        };
        let team = &options.team;
        let files: Vec<usize> = team.share(paths.len()).collect();
        let shares = files.par_chunks(files.len().div_ceil(rayon::current_num_threads()).max(1));
        let mut share = shares.map(share_of).reduce_with(Share::join).unwrap_or_default();
        let files = share.threads.iter().map(|&(file, _)| paths[file].clone()).collect();

        // A GPU context takes from all threads of its process, and comes after all that have files.
        let with_ranges = team.concatenate(std::mem::take(&mut share.with_ranges));
        let profiles = with_ranges.iter().filter(|_| team.is_last());
        let profiles = profiles.filter_map(|&file| decode(&paths[file], &Progress::default()).ok());
        let gpu_contexts = gpu_ranges::threads(profiles, &resolver);
        gpu_contexts.iter().for_each(|profile| share.add(with_ranges[0], profile));

        let first = team.prefix_sum(share.threads.len() as u64) as usize;
        let own = first..first + share.threads.len();
        let named = team.reduce(share, Share::join).map(|all| all.named(paths, &resolver, options));
        let (tree, builder) = named.transpose()?.unzip();
        Ok((Self { own, files, gpu_contexts, resolver, tree: team.broadcast(tree) }, builder))
    }

    fn thread(&self, thread: usize, with_trace: bool) -> ThreadData {
        let thread = thread - self.own.start;
        let Some(path) = self.files.get(thread) else {
            return self.values_of(&self.gpu_contexts[thread - self.files.len()], None).unwrap_or_default();
        };
        let trace = with_trace.then(|| path.with_extension(trace::ENDING));
        let profile = load(path, &self.resolver, &Progress::default()).ok();
        profile.and_then(|(profile, _)| self.values_of(&profile, trace)).unwrap_or_else(|| {
            let mut losses = Losses::default();
            losses.note(CHANGED_PROFILE);
            ThreadData { losses: Some((source_name(path), losses)), ..ThreadData::default() }
        })
    }

    fn values_of(&self, profile: &ThreadProfile, trace: Option<PathBuf>) -> Option<ThreadData> {
        let frames = self.tree.stacks.find_all(&profile.modules, &profile.frames)?;
        let context = |frame: u32, is_of_function: bool| {
            let place = self.tree.places[frames[frame as usize] as usize];
            if is_of_function { place.first } else { place.full }
        };
        let metrics = profile.metrics.iter().map(|metric| {
            Some((MetricId::new(*self.tree.metrics.get(&metric.info.name)?), metric.is_of_function))
        });
        let metrics: Vec<(MetricId, bool)> = metrics.collect::<Option<_>>()?;
        let costs = profile.values.iter().map(|&FrameValue { frame, metric, value }| {
            let (metric, is_of_function) = metrics[usize::from(metric)];
            ThreadCost { metric, context: context(frame, is_of_function), value }
        });
        let mut data = ThreadData { costs: costs.collect(), ..ThreadData::default() };
        if let Some(path) = trace {
            let mut losses = Losses::default();
            let context =
                |id, is_call| Some(profile.ids.get(&id)?.map(|frame| context(frame, is_call)).into());
            data.trace = trace::read(&path, profile.nanoseconds_per_tick, context, &mut losses);
            data.losses = (!losses.is_empty()).then(|| (source_name(&path), losses));
        }
        Some(data)
    }
}

/// Each rank gets the costs and samples of its own threads.
fn read(paths: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let (measurements, names) = OpenRun::open(paths, options)?;
    let threads: Vec<(TrackId, ThreadData)> = (measurements.own.clone().into_par_iter())
        .map(|at| (measurements.tree.tracks[at], measurements.thread(at, true)))
        .collect();
    drop(measurements);
    let team = &options.team;
    let mut rows = Builder::default();
    let (mut traces, mut fetch_losses) = (Vec::new(), Vec::new());
    for (track, data) in threads {
        for ThreadCost { metric, context, value } in data.costs {
            rows.costs.push(Cost { track, metric, context, value });
        }
        fetch_losses.extend(data.losses);
        traces.push((track, data.trace));
    }
    let mut strays = Losses::default();
    strays.add(trace::STRAY_RECORD, trace::add_together(team, &mut rows, traces), String::new);
    let fetch_losses = team.gather(fetch_losses);
    let names = names.map(|mut names| {
        fetch_losses.iter().for_each(|(source, losses)| names.report(source, losses));
        names.report("the traces", &strays);
        names.frame.epoch_ns = rows.frame.epoch_ns;
        names.finish()
    });
    Ok(team.broadcast(names.transpose()?).with_rows_of(rows.finish()?))
}

/// The call paths of `files`, with their values left on disk. A file's group is the first of
/// `arguments` that is the file or its directory.
fn call_paths(
    files: &[PathBuf],
    arguments: &[PathBuf],
    options: &ReadOptions,
) -> Result<CallPaths, ReadError> {
    let (measurements, builder) = OpenRun::open(files, options)?;
    let positions: HashMap<&Path, usize> =
        arguments.iter().enumerate().rev().map(|(at, path)| (path.as_path(), at)).collect();
    let group =
        |file: &PathBuf| file.ancestors().take(2).filter_map(|path| positions.get(path).copied()).min();
    let (team, own, tracks) = (&options.team, measurements.own.clone(), measurements.tree.tracks.clone());
    let groups = (0..own.len()).map(|at| measurements.files.get(at).and_then(group).unwrap_or(0));
    let groups = team.concatenate(groups.collect());
    let mut profile = builder.map(Builder::finish).transpose()?;
    if let Some(profile) = &mut profile {
        find_sources(profile, &measurements.resolver.locator)?;
    }
    let fetch = move |thread, with_trace| measurements.thread(thread, with_trace);
    Ok(CallPaths::new(team.broadcast(profile), tracks, groups, (team, own), Box::new(fetch)))
}
