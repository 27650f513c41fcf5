//! Hangs the stacks of a region's workers below the call that opened the region.
//!
//! A worker's own stack starts in the runtime's pool. The opener is in the region at the same time, and its
//! samples show the way there. So each sample of a worker takes the path of the nearest one that an opener of the
//! same body has. That costs the job nothing. It is exact for regions that are long beside the time between
//! samples, and for shorter ones it divides the time among their callers as the opener's time is divided.

use foldhash::{HashMap, HashSet};
use perfloom_call_paths::{Entry, Frame, FrameId};
use perfloom_model::meaning::openmp::LibraryRole;
use perfloom_model::vocabulary::metric;
use perfloom_model::{Nanos, OpenMpKind, base_name};

use super::log::{Code, Tally};
use crate::samples::SampleLog;

/// A worker may open a region of its own. Stacks are followed out through this many.
const MOST_NESTING: usize = 8;

/// How many sightings on each side of an instant are compared. The nearest may be the worker's own.
const NEIGHBOURS: usize = 4;

/// A call or a function. The agent and the sampler spell a binary's path differently, so its build id stands for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Spot {
    build: usize,
    address: u64,
}

/// What the path to one frame says.
#[derive(Clone, Copy, Default)]
struct Path {
    /// The runtime's frame of the innermost call that opened a region, and where that call is.
    opening: Option<(FrameId, Spot)>,
    /// On a thread of the pool, the first frame that the runtime called.
    pool_work: Option<FrameId>,
    /// Whether it is on a thread other than the main one, and has met none of the program's own code.
    is_in_pool: bool,
    /// The first of the frames of the runtime and the agent that the path ends in.
    runtime_entry: Option<FrameId>,
}

/// A time for which a thread was seen below a call that opened a region.
#[derive(Clone, Copy)]
struct Sighting {
    start: Nanos,
    end: Nanos,
    tid: u64,
    opening: FrameId,
}

/// The sightings of one process, each list in order of time.
#[derive(Default)]
struct Sightings {
    by_site: HashMap<Spot, Vec<Sighting>>,
    all: Vec<Sighting>,
}

#[derive(Default)]
struct Tree {
    frames: Vec<Frame>,
    /// There is one for each frame that the sampler wrote, and likewise one function.
    paths: Vec<Path>,
    functions: Vec<Option<Spot>>,
    /// The calls that are known to open a region with each body.
    openers: HashMap<Spot, Vec<Spot>>,
    /// The copy of a frame below a parent.
    copies: HashMap<(FrameId, FrameId), FrameId>,
}

impl Tree {
    fn note_opener(&mut self, body: Spot, site: Spot) {
        let sites = self.openers.entry(body).or_default();
        if let Err(position) = sites.binary_search(&site) {
            sites.insert(position, site);
        }
    }

    /// Also takes out the frames between a call into the runtime and the code that the runtime calls back, so
    /// that the opener's path to a body is the same as its workers'.
    fn new(log: &mut SampleLog, regions: &[&Tally]) -> Self {
        let mut builds: HashMap<&[u8], usize> = HashMap::default();
        let build_of = Vec::from_iter(
            log.modules
                .iter()
                .enumerate()
                .map(|(number, module)| *builds.entry(&module.build_id).or_insert(number)),
        );
        let roles = Vec::from_iter(log.modules.iter().map(|module| LibraryRole::of(base_name(&module.path))));
        let spot_of = |code: &Option<Code>| {
            let Code { module, address } = code.as_ref()?;
            Some(Spot { build: *builds.get(&module.build_id[..])?, address: *address })
        };
        let spot_at = |module: u32, address| Spot { build: build_of[module as usize], address };
        let entries: HashMap<Spot, u64> = (log.names.iter())
            .filter_map(|name| Some((spot_at(name.module, name.address), name.chain.first()?.address)))
            .collect();

        let mut tree = Self::default();
        let mut sites = HashSet::default();
        for tally in regions {
            sites.extend(spot_of(&tally.site));
            if let Some((body, site)) = spot_of(&tally.region).zip(spot_of(&tally.site)) {
                tree.note_opener(body, site);
            }
        }
        let logged = std::mem::take(&mut log.frames);
        let role_of = |id: FrameId| roles.get(logged[id as usize].module as usize).copied();
        for (id, &frame) in (0..).zip(&logged) {
            let (Some(parent), Some(role)) = (frame.parent(), role_of(id)) else {
                tree.frames.push(frame);
                tree.functions.push(None);
                tree.paths
                    .push(Path { is_in_pool: frame == Frame::entry(Entry::OtherThread), ..Path::default() });
                continue;
            };
            let above = tree.paths[parent as usize];
            let caller = logged[parent as usize];
            // The agent has one frame between GCC's runtime and a body.
            let is_called_back = match role_of(parent) {
                Some(LibraryRole::Runtime) => role == LibraryRole::Program,
                Some(LibraryRole::Agent) => caller.parent().and_then(role_of) == Some(LibraryRole::Runtime),
                _ => false,
            };
            let is_runtime = matches!(role, LibraryRole::Runtime | LibraryRole::Agent);
            let site = caller.parent().map(|_| spot_at(caller.module, caller.address));
            let opened_at = site.filter(|site| is_runtime && sites.contains(site));
            let spot = spot_at(frame.module, frame.address);
            let function = Spot { address: entries.get(&spot).copied().unwrap_or(spot.address), ..spot };
            let new_parent = above.runtime_entry.filter(|_| is_called_back).unwrap_or(parent);
            if let Some((_, site)) =
                above.opening.filter(|&(opening, _)| is_called_back && opening == new_parent)
            {
                tree.note_opener(function, site);
            }
            tree.frames.push(Frame::new(new_parent, frame.module, frame.address));
            tree.functions.push(Some(function));
            tree.paths.push(Path {
                opening: opened_at.map(|site| (id, site)).or(above.opening),
                pool_work: above.pool_work.or((above.is_in_pool && is_called_back).then_some(id)),
                is_in_pool: above.is_in_pool && role != LibraryRole::Program,
                runtime_entry: is_runtime
                    .then(|| above.runtime_entry.filter(|_| !is_called_back).unwrap_or(id)),
            });
        }
        tree
    }

    /// The calls on the path to `frame` that opened a region, innermost first.
    fn openings(&self, frame: FrameId) -> impl Iterator<Item = (FrameId, Spot)> {
        let next = |&(opening, _): &(FrameId, Spot)| {
            self.paths[self.frames[opening as usize].parent()? as usize].opening
        };
        std::iter::successors(self.paths[frame as usize].opening, next).take(MOST_NESTING)
    }

    /// A body that no opener was seen in, such as a task's, goes to whatever region was open.
    fn nearest_opener(
        &self,
        sightings: &Sightings,
        work: FrameId,
        tid: u64,
        time: Nanos,
    ) -> Option<Sighting> {
        let distance = |sighting: &Sighting| (sighting.start - time).max(time - sighting.end).max(0);
        let nearest = |list: &Vec<Sighting>| {
            let next = list.partition_point(|sighting| sighting.start <= time);
            let around = &list[next.saturating_sub(NEIGHBOURS)..list.len().min(next + NEIGHBOURS)];
            around.iter().copied().filter(|sighting| sighting.tid != tid).min_by_key(distance)
        };
        match self.functions[work as usize].and_then(|body| self.openers.get(&body)) {
            Some(sites) => {
                sites.iter().filter_map(|site| nearest(sightings.by_site.get(site)?)).min_by_key(distance)
            }
            None => nearest(&sightings.all),
        }
    }

    /// The frame that stands for `frame` of thread `tid` at `time`, once its stack hangs below its opener's.
    fn hung(&mut self, sightings: &Sightings, mut frame: FrameId, mut tid: u64, time: Nanos) -> FrameId {
        // These are innermost first.
        let mut moved = Vec::new();
        for _ in 0..MOST_NESTING {
            let Some(work) = self.paths[frame as usize].pool_work else { break };
            let Some(opener) = self.nearest_opener(sightings, work, tid, time) else { break };
            let lineage = std::iter::successors(Some(frame), |&id| self.frames[id as usize].parent());
            moved.extend(lineage.take_while(|&id| id >= work));
            (frame, tid) = (opener.opening, opener.tid);
        }
        moved.into_iter().rev().fold(frame, |parent, original| {
            *self.copies.entry((parent, original)).or_insert_with(|| {
                let Frame { module, address, .. } = self.frames[original as usize];
                self.frames.push(Frame::new(parent, module, address));
                self.frames.len() as FrameId - 1
            })
        })
    }
}

fn sightings_by_process(tree: &Tree, log: &SampleLog) -> HashMap<u64, Sightings> {
    let blocked = log.metrics.iter().find(|(_, it)| it.name == metric::BLOCKED_TIME).map(|(&id, _)| id);
    let mut processes: HashMap<u64, Sightings> = HashMap::default();
    for (&(pid, tid), thread) in &log.threads {
        let process = processes.entry(pid).or_default();
        for sample in &thread.samples {
            let length = if Some(sample.metric) == blocked { (sample.value * 1e9) as Nanos } else { 0 };
            let (start, end) = (sample.time, sample.time.saturating_add(length.max(0)));
            for (level, (opening, site)) in tree.openings(sample.frame).enumerate() {
                let sighting = Sighting { start, end, tid, opening };
                process.by_site.entry(site).or_default().push(sighting);
                process.all.extend((level == 0).then_some(sighting));
            }
        }
    }
    for Sightings { by_site, all } in processes.values_mut() {
        by_site.values_mut().chain([all]).for_each(|list| list.sort_by_key(|sighting| sighting.start));
    }
    processes
}

/// Gives `log` those of `frames` that its stacks still use.
fn keep_used_frames(log: &mut SampleLog, frames: &[Frame]) {
    let mut is_used = vec![false; frames.len()];
    log.innermost_frames().for_each(|frame| is_used[*frame as usize] = true);
    for (id, frame) in frames.iter().enumerate().rev() {
        if let Some(parent) = frame.parent().filter(|_| is_used[id]) {
            is_used[parent as usize] = true;
        }
    }
    let mut new_ids = vec![0; frames.len()];
    for (id, &frame) in frames.iter().enumerate().filter(|&(id, _)| is_used[id]) {
        new_ids[id] = log.frames.len() as FrameId;
        let moved =
            frame.parent().map(|parent| Frame::new(new_ids[parent as usize], frame.module, frame.address));
        log.frames.push(moved.unwrap_or(frame));
    }
    log.renumber_frames(&new_ids);
}

/// `tallies` are those of all processes that `log` has samples of.
pub fn hang_below_openers(log: &mut SampleLog, tallies: &[&Tally]) {
    let regions = Vec::from_iter(tallies.iter().copied().filter(|tally| tally.kind == OpenMpKind::REGION));
    if regions.is_empty() || log.frames.is_empty() {
        return;
    }
    let mut tree = Tree::new(log, &regions);
    let processes = sightings_by_process(&tree, log);
    for (&(pid, tid), thread) in &mut log.threads {
        for sample in &mut thread.samples {
            sample.frame = tree.hung(&processes[&pid], sample.frame, tid, sample.time);
        }
    }
    for path in &mut log.call_paths {
        if let Some(sightings) = processes.get(&path.pid) {
            path.frame = tree.hung(sightings, path.frame, path.tid, path.time);
        }
    }
    keep_used_frames(log, &tree.frames);
}
