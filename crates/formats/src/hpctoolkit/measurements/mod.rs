//! The measurements of `hpcrun`: a profile, and perhaps a trace, for each thread.
//!
//! Each profile is read twice: once for the tree, and once for its values when they are asked for.
//! So the files themselves hold the per-thread values, and memory follows the size of the tree.
//!
//! Each rank of a team reads a stretch of the files. The first names the joined tree, and hands it out.

mod call_graph;
mod dense;
mod gpu_calls;
mod gpu_ranges;
mod names;
mod run;
mod share;
mod sparse;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use perfloom_model::*;
use perfloom_symbols::Resolver;
use rayon::prelude::*;

use super::trace;
use crate::call_paths::{ThreadData, find_sources};
use crate::registry::Format;
use crate::stream::{self, source_name};
use crate::{CallPaths, Progress, ReadError, ReadOptions};
pub use names::UNKNOWN_FUNCTION;
use run::Run;
use share::{Share, Tree};
use sparse::GpuValues;

pub(crate) const FORMAT: Format =
    Format { name: "HPCToolkit measurement", recognises: |head| head.starts_with(run::MAGIC), read };

const BAD_PROFILE: Defect = Defect {
    kind: "unreadable_profile",
    description: "the profile cannot be read, so its thread is left out",
};

const CHANGED_PROFILE: Defect = Defect {
    kind: "changed_profile",
    description: "the profile changed while it was being read, so its values are left out",
};

fn decode(path: &Path, progress: &Progress) -> Result<(Run, GpuValues), String> {
    let mut losses = Losses::default();
    let file = stream::whole(path, progress, &mut losses).map_err(|error| error.to_string())?;
    let (mut run, gpu) = match file.strip_prefix(run::MAGIC).and_then(<[u8]>::first_chunk::<5>) {
        Some([b'0', b'4', ..]) => sparse::read(&file)?,
        Some([b'0', major @ (b'2' | b'3'), ..]) => {
            (dense::read(&file, *major == b'2')?, GpuValues::default())
        }
        Some(version) => {
            return Err(format!("it has version {}, and perfloom reads 2 to 4", version.escape_ascii()));
        }
        None if file.is_empty() => return Err("it is empty, as when a job is killed".to_owned()),
        None => return Err("it is no profile of hpcrun's".to_owned()),
    };
    run.thread.stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok((run, gpu))
}

/// Also says whether the profile has a part in GPU ranges.
fn load(path: &Path, resolver: &Resolver, progress: &Progress) -> Result<(Run, bool), String> {
    let (mut run, gpu) = decode(path, progress)?;
    gpu_calls::add_callers(&mut run, gpu.unstacked, resolver);
    Ok((run, !gpu.range_launches.is_empty() || !gpu.range_samples.is_empty()))
}

/// What it takes to fetch the values of a thread.
struct Measurements {
    /// The threads of this rank.
    own: Range<usize>,
    /// For each of those that has a file.
    files: Vec<PathBuf>,
    /// The threads after those.
    gpu_contexts: Vec<Run>,
    resolver: Resolver,
    tree: Tree,
}

impl Measurements {
    /// The first rank also gets a builder with all but costs and samples.
    fn open(paths: &[PathBuf], options: &ReadOptions) -> Result<(Self, Option<Builder>), ReadError> {
        let homes: BTreeSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
        let homes: Vec<PathBuf> = homes.into_iter().map(|home| Path::new(".").join(home)).collect();
        let resolver = Resolver::new(&options.symbols, &homes);
        let share_of = |files: &[usize]| {
            let mut share = Share::default();
            for &file in files {
                match load(&paths[file], &resolver, &options.progress) {
                    Ok((run, _)) if !options.wants_program(&run.thread.program) => {}
                    Ok((run, has_ranges)) => {
                        share.add(file, &run);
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
        let runs = with_ranges.iter().filter(|_| team.is_last());
        let runs = runs.filter_map(|&file| decode(&paths[file], &Progress::default()).ok());
        let gpu_contexts = gpu_ranges::threads(runs, &resolver);
        gpu_contexts.iter().for_each(|run| share.add(with_ranges[0], run));

        let first = team.offset(share.threads.len() as u64).0 as usize;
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
        let run = load(path, &self.resolver, &Progress::default()).ok();
        run.and_then(|(run, _)| self.values_of(&run, trace)).unwrap_or_else(|| {
            let mut losses = Losses::default();
            losses.note(CHANGED_PROFILE);
            ThreadData { losses: Some((source_name(path), losses)), ..ThreadData::default() }
        })
    }

    fn values_of(&self, run: &Run, trace: Option<PathBuf>) -> Option<ThreadData> {
        let frames = self.tree.stacks.find_all(&run.modules, &run.frames)?;
        let context = |frame: u32, is_of_function: bool| {
            let place = self.tree.places[frames[frame as usize] as usize];
            if is_of_function { place.first } else { place.full }
        };
        let metrics = run.metrics.iter().map(|metric| {
            Some((MetricId::new(*self.tree.metrics.get(&metric.info.name)?), metric.is_of_function))
        });
        let metrics: Vec<(MetricId, bool)> = metrics.collect::<Option<_>>()?;
        let costs = run.values.iter().map(|&(frame, metric, value)| {
            let (metric, is_of_function) = metrics[usize::from(metric)];
            (metric, context(frame, is_of_function), value)
        });
        let mut data = ThreadData { costs: costs.collect(), ..ThreadData::default() };
        if let Some(path) = trace {
            let mut losses = Losses::default();
            let context = |id, is_call| Some(run.ids.get(&id)?.map(|frame| context(frame, is_call)).into());
            data.trace = trace::read(&path, run.nanoseconds_per_tick, context, &mut losses);
            data.losses = (!losses.is_empty()).then(|| (source_name(&path), losses));
        }
        Some(data)
    }
}

/// Each rank gets the costs and samples of its own threads.
fn read(paths: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let (measurements, names) = Measurements::open(paths, options)?;
    let threads: Vec<(TrackId, ThreadData)> = (measurements.own.clone().into_par_iter())
        .map(|at| (measurements.tree.tracks[at], measurements.thread(at, true)))
        .collect();
    drop(measurements);
    let (team, mut rows, mut traces, mut late) = (&options.team, Builder::default(), Vec::new(), Vec::new());
    for (track, data) in threads {
        for (metric, context, value) in data.costs {
            rows.costs.push(Cost { track, metric, context, value });
        }
        late.extend(data.losses);
        traces.push((track, data.trace));
    }
    let mut strays = Losses::default();
    strays.add(trace::STRAY_RECORD, trace::add_together(team, &mut rows, traces), String::new);
    let late = team.gather(late);
    let names = names.map(|mut names| {
        late.iter().for_each(|(source, losses)| names.report(source, losses));
        names.report("the traces", &strays);
        names.frame.epoch_ns = rows.frame.epoch_ns;
        names.finish()
    });
    Ok(team.broadcast(names).with_rows_of(rows.finish()))
}

/// The call paths of `files`, with their values left on disk. A file's group is the first of
/// `arguments` that is the file or its directory.
pub(crate) fn call_paths(
    files: &[PathBuf],
    arguments: &[PathBuf],
    options: &ReadOptions,
) -> Result<CallPaths, ReadError> {
    let (measurements, builder) = Measurements::open(files, options)?;
    let positions: HashMap<&Path, usize> =
        arguments.iter().enumerate().rev().map(|(at, path)| (path.as_path(), at)).collect();
    let group =
        |file: &PathBuf| file.ancestors().take(2).filter_map(|path| positions.get(path).copied()).min();
    let (team, own, tracks) = (&options.team, measurements.own.clone(), measurements.tree.tracks.clone());
    let groups = (0..own.len()).map(|at| measurements.files.get(at).and_then(group).unwrap_or(0));
    let groups = team.concatenate(groups.collect());
    let mut profile = builder.map(Builder::finish);
    profile.iter_mut().for_each(|profile| find_sources(profile, &measurements.resolver.locator));
    let fetch = move |thread, with_trace| measurements.thread(thread, with_trace);
    Ok(CallPaths::new(team.broadcast(profile), tracks, groups, (team, own), Box::new(fetch)))
}
