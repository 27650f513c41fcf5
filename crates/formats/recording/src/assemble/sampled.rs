//! Joins the stacks of all jobs in one tree, names it, and puts the samples on their threads.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use perfloom_call_paths::{Attribution, FrameId, KnownNames, Module, Place, Stacks};
use perfloom_cpython::MINOR_VERSIONS;
use perfloom_input::ReadOptions;
use perfloom_model::vocabulary::{metric, thread};
use perfloom_model::*;
use perfloom_symbols::{Chain, Resolver};

use super::heap::{HeapRows, LoggedHeap};
use super::job::Job;
use crate::defects;
use crate::samples::{NamedAddress, PortableChain, SampleLog};

/// Joining is associative, so jobs may be shared out in any way.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Tree {
    stacks: Stacks,
    /// What the recording itself says of each module's addresses.
    names: HashMap<Module, HashMap<u64, PortableChain>>,
    /// The modules whose lines were left for the reader to look up.
    without_lines: HashSet<Module>,
    unknown_interpreters: BTreeSet<String>,
}

#[derive(Default)]
pub struct Sampled {
    tree: Tree,
    /// Each sample with its innermost frame. Its context is known only once the tree has been named.
    samples: Vec<(Sample, FrameId)>,
    file_samples: Vec<(FileSample, FrameId)>,
    heap: HeapRows,
}

fn description(name: &str) -> &str {
    match name {
        metric::CPU_TIME => "Time on a processor",
        metric::BLOCKED_TIME => "Time spent blocked, off the processor",
        event => event,
    }
}

impl Sampled {
    /// `root` is the job's first process, whose main thread gets the number 0.
    pub fn add(&mut self, job: &mut Job, root: u64, mut log: SampleLog) {
        let file_samples = job.add_files(&log).into_iter();
        let heap = LoggedHeap::take(&mut log);
        let allocating: HashSet<(u64, u64)> = heap.threads().collect();
        allocating.iter().for_each(|&thread| _ = log.threads.entry(thread).or_default());
        let Tree { stacks, names, without_lines, unknown_interpreters } = &mut self.tree;
        unknown_interpreters.extend(log.unknown_interpreters);
        without_lines.extend(log.without_lines.iter().map(|&module| log.modules[module as usize].clone()));
        let frames = stacks.absorb(&log.modules, &log.frames);
        self.file_samples.extend(file_samples.map(|(sample, frame)| (sample, frames[frame as usize])));
        for NamedAddress { module, address, chain } in log.names {
            let module = &log.modules[module as usize];
            if !names.contains_key(module) {
                names.insert(module.clone(), HashMap::default());
            }
            names.get_mut(module).map(|names| names.insert(address, PortableChain(chain)));
        }
        let metrics: HashMap<u8, MetricId> = log
            .metrics
            .iter()
            .map(|(&id, metric)| (id, job.builder.named_metric(&metric.name, description(&metric.name))))
            .collect();
        let mut threads: Vec<_> = log
            .threads
            .into_iter()
            .filter(|(ids, thread)| !thread.samples.is_empty() || allocating.contains(ids))
            .collect();
        threads.sort_by_key(|&((pid, tid), _)| (pid != root, pid, tid != pid));
        for (number, ((pid, tid), sampled)) in (0..).zip(threads) {
            job.process(pid, base_name(&sampled.program));
            let track = job.thread(
                pid,
                tid,
                if sampled.name.is_empty() { base_name(&sampled.program) } else { &sampled.name },
            );
            job.builder.fact(track, thread::NUMBER, Value::Unsigned(number));
            job.builder.fact(track, thread::PROGRAM, Value::Text(&sampled.program));
            for &(is_writing, peer) in &sampled.pipe_peers {
                let key = if is_writing { thread::WAITED_FOR_READER } else { thread::WAITED_FOR_WRITER };
                job.builder.fact(track, key, Value::Unsigned(peer));
            }
            if let Some(time) = sampled.endless_wait {
                job.builder.fact(track, thread::ENDLESS_WAIT, Value::Int(time - job.origin));
            }
            if let Some(signal) = sampled.crash_signal {
                job.builder.fact(track, thread::CRASH_SIGNAL, Value::Int(signal.into()));
            }
            self.samples.extend(sampled.samples.into_iter().map(|sample| {
                let (time, metric) =
                    (Logged(sample.time - job.origin), metrics.get(&sample.metric).copied().into());
                (
                    Sample { track, time, context: Maybe::none(), metric, value: sample.value },
                    frames[sample.frame as usize],
                )
            }));
        }
        self.heap.add(job, heap, &frames);
    }

    pub fn finish(self, builder: &mut Builder, options: &ReadOptions) {
        if self.samples.is_empty() && self.heap.is_empty() {
            return;
        }
        let places = self.tree.name(builder, options);
        self.heap.finish(builder, None, |frame| places[frame as usize].full);
        for (sample, frame) in self.samples {
            builder.add_sample(Sample { context: places[frame as usize].full.into(), ..sample });
        }
        for (sample, frame) in self.file_samples {
            builder.file_samples.push(FileSample { context: places[frame as usize].full.into(), ..sample });
        }
    }

    /// The first rank adds the call tree of all to `names`. Each gets its samples and their costs, with
    /// the ids that `map` gives.
    pub fn finish_together(
        self,
        names: Option<&mut Builder>,
        map: &Remap,
        options: &ReadOptions,
    ) -> Result<Profile, TooManyRows> {
        let team = &options.team;
        if team.every(self.samples.is_empty() && self.heap.is_empty()) {
            return Ok(Profile::default());
        }
        let (modules, frames) = (self.tree.stacks.modules.clone(), self.tree.stacks.frames.clone());
        let named = team.reduce(self.tree, Tree::join).zip(names).map(|(tree, names)| {
            let (places, moved) = (tree.name(names, options), names.sort_call_tree());
            (tree.stacks, Vec::from_iter(places.iter().map(|place| moved[place.full.index()])))
        });
        let (stacks, contexts) = team.broadcast(named);
        let frames = stacks.find_all(&modules, &frames).expect("the joined tree holds every rank's");
        let mut rows = Builder::default();
        self.heap.finish(&mut rows, Some(map), |frame| contexts[frames[frame as usize] as usize]);
        for (sample, frame) in self.samples {
            let context = contexts[frames[frame as usize] as usize].into();
            let Some(track) = map.get(sample.track) else { continue };
            let metric = sample.metric.get().and_then(|metric| map.get(metric)).into();
            rows.add_sample(Sample { track, metric, context, ..sample });
        }
        for (sample, frame) in self.file_samples {
            let context = contexts[frames[frame as usize] as usize].into();
            let Some((track, path)) = map.get(sample.track).zip(map.get(sample.path)) else { continue };
            rows.file_samples.push(FileSample { track, path, context, ..sample });
        }
        rows.finish()
    }
}

impl Tree {
    fn join(mut self, later: Self) -> Self {
        self.stacks.absorb(&later.stacks.modules, &later.stacks.frames);
        self.without_lines.extend(later.without_lines);
        self.unknown_interpreters.extend(later.unknown_interpreters);
        later
            .names
            .into_iter()
            .for_each(|(module, names)| self.names.entry(module).or_default().extend(names));
        self
    }

    fn name(&self, builder: &mut Builder, options: &ReadOptions) -> Vec<Place> {
        builder.frame.notes.extend(self.unknown_interpreters.iter().map(|path| {
            let (oldest, newest) = MINOR_VERSIONS.into_inner();
            format!(
                "{path} is a Python whose frames perfloom cannot read, so its stacks have only native frames; \
                 run the job with a release of CPython 3.{oldest} to 3.{newest}"
            )
        }));
        let resolver = Resolver::new(&options.symbols, &[]);
        let is_at_hand = |module: &&Module| {
            Resolver::binary(resolver.locator.candidates(&module.path), &module.build_id, &[]).is_ok()
        };
        let (to_look_up, gone): (HashSet<&Module>, HashSet<&Module>) =
            self.without_lines.iter().partition(is_at_hand);
        let mut losses = Losses::default();
        let first_gone = gone.iter().map(|module| module.path.as_str()).min().unwrap_or_default();
        losses.add(defects::LINES_LEFT_OUT, gone.len() as u64, || format!("first {first_gone}"));
        builder.report("the recording", &losses);
        let known = |module: &Module, addresses: &[u64]| {
            // The user may point to the same build with its debugging information.
            let is_offered = || {
                !module.build_id.is_empty()
                    && Resolver::binary(resolver.locator.redirected(&module.path), &module.build_id, &[])
                        .is_ok()
            };
            let names = self.names.get(module).filter(|_| !to_look_up.contains(module) && !is_offered());
            let chains: Vec<Option<&Chain>> =
                addresses.iter().map(|address| Some(&names?.get(address)?.0)).collect();
            let is_complete = chains.iter().all(Option::is_some) || !module.path.starts_with('/');
            Some(KnownNames {
                chains: chains.into_iter().map(|chain| chain.cloned().unwrap_or_default()).collect(),
                is_complete,
                logical_module: None,
            })
        };
        let attribution = Attribution {
            resolver: &resolver,
            known: &known,
            rename: |_, _| None,
            keep_statements: options.keep_statements,
        };
        attribution.run(&self.stacks, builder)
    }
}
