//! Joins the stacks of all jobs in one tree, names it, and puts the samples on their threads.

use foldhash::HashMap;
use perfloom_model::vocabulary::{metric, thread};
use perfloom_model::*;
use perfloom_symbols::{Chain, Resolver};

use super::job::Job;
use crate::ReadOptions;
use crate::call_paths::{Attribution, FrameId, Known, Module, Place, Stacks};
use crate::recording::samples::{PortableChain, SampleLog};

/// Joining is associative, so jobs may be shared out in any way.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Tree {
    stacks: Stacks,
    /// What the recording itself says of each module's addresses.
    names: HashMap<Module, HashMap<u64, PortableChain>>,
}

#[derive(Default)]
pub struct Sampled {
    tree: Tree,
    /// They lack their contexts.
    samples: Vec<(Sample, FrameId)>,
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
    pub fn add(&mut self, job: &mut Job, root: u64, log: SampleLog) {
        let Tree { stacks, names } = &mut self.tree;
        let frames = stacks.absorb(&log.modules, &log.frames);
        for (module, address, chain) in log.names {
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
        let mut threads: Vec<_> =
            log.threads.into_iter().filter(|(_, thread)| !thread.samples.is_empty()).collect();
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
            self.samples.extend(sampled.samples.into_iter().map(|sample| {
                let (time, metric) = (sample.time - job.origin, metrics.get(&sample.metric).copied().into());
                (
                    Sample { track, time, context: Maybe::none(), metric, value: sample.value },
                    frames[sample.frame as usize],
                )
            }));
        }
    }

    pub fn finish(self, builder: &mut Builder, options: &ReadOptions) {
        if self.samples.is_empty() {
            return;
        }
        let places = self.tree.name(builder, options);
        for (sample, frame) in self.samples {
            builder.add_sample(Sample { context: places[frame as usize].full.into(), ..sample });
        }
    }

    /// The first rank adds the call tree of all to `names`. Each gets its samples and their costs, with
    /// the ids that `map` gives.
    pub fn finish_together(self, names: Option<&mut Builder>, map: &Remap, options: &ReadOptions) -> Profile {
        let team = &options.team;
        if team.every(self.samples.is_empty()) {
            return Profile::empty();
        }
        let (modules, frames) = (self.tree.stacks.modules.clone(), self.tree.stacks.frames.clone());
        let named = team.reduce(self.tree, Tree::join).zip(names).map(|(tree, names)| {
            let (places, moved) = (tree.name(names, options), names.sort_call_tree());
            (tree.stacks, Vec::from_iter(places.iter().map(|place| moved[place.full.index()])))
        });
        let (stacks, contexts) = team.broadcast(named);
        let frames = stacks.find_all(&modules, &frames).expect("the joined tree holds every rank's");
        let mut rows = Builder::default();
        for (sample, frame) in self.samples {
            let context = contexts[frames[frame as usize] as usize].into();
            map.sample(sample).into_iter().for_each(|sample| rows.add_sample(Sample { context, ..sample }));
        }
        rows.finish()
    }
}

impl Tree {
    fn join(mut self, later: Self) -> Self {
        self.stacks.absorb(&later.stacks.modules, &later.stacks.frames);
        later
            .names
            .into_iter()
            .for_each(|(module, names)| self.names.entry(module).or_default().extend(names));
        self
    }

    fn name(&self, builder: &mut Builder, options: &ReadOptions) -> Vec<Place> {
        let resolver = Resolver::new(&options.symbols, &[]);
        let known = |module: &Module, addresses: &[u64]| {
            // The user may point to the same build with its debugging information.
            let is_offered = || {
                !module.build_id.is_empty()
                    && Resolver::binary(resolver.locator.redirected(&module.path), &module.build_id, &[])
                        .is_ok()
            };
            let names = self.names.get(module).filter(|_| !is_offered());
            let chains: Vec<Option<&Chain>> =
                addresses.iter().map(|address| Some(&names?.get(address)?.0)).collect();
            let is_all = chains.iter().all(Option::is_some) || !module.path.starts_with('/');
            Some(Known {
                chains: chains.into_iter().map(|chain| chain.cloned().unwrap_or_default()).collect(),
                is_all,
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
