//! The communicators and windows, each with a name of its own, and which process each of their ranks is.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::definitions::{Comm, Definitions};
use super::processes::{ProcessIndex, Processes};
use crate::wire::Ref;
use crate::wire::codes::{GLOBAL_MEMBERS, group_type, paradigm};

/// The position of a communicator in [`Communicators::list`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommunicatorIndex(pub u32);

impl CommunicatorIndex {
    /// All ranks take part in `MPI_Init` and `MPI_Finalize`, whether or not the trace logs that. Each has a
    /// made-up communicator, so that it does not count among the collectives of `MPI_COMM_WORLD`.
    pub const INIT: Self = Self(0);
    pub const FINALIZE: Self = Self(1);
}

struct RankGroup {
    /// The process of each rank as events number them, unless its location is not defined.
    by_rank: Arc<[Option<ProcessIndex>]>,
    /// The processes that belong to the group, sorted.
    members: Vec<ProcessIndex>,
}

#[derive(Clone)]
enum Members {
    Unknown,
    /// Like `MPI_COMM_SELF`, it stands for a different communicator in each process.
    OnlySelf,
    Group(Arc<RankGroup>),
    /// The ranks in a process's events are those of the group that it is not in.
    TwoGroups(Arc<RankGroup>, Arc<RankGroup>),
}

pub struct Communicator {
    pub name: String,
    members: Members,
}

impl Communicator {
    /// The process that the process `own` means by `rank`.
    #[inline]
    pub fn process_of(&self, rank: u32, own: ProcessIndex) -> Option<ProcessIndex> {
        let group = match &self.members {
            Members::Unknown => return None,
            Members::OnlySelf => return Some(own),
            Members::TwoGroups(first, second) if first.members.binary_search(&own).is_ok() => second,
            Members::Group(group) | Members::TwoGroups(group, _) => group,
        };
        *group.by_rank.get(rank as usize)?
    }

    pub fn is_only_self(&self) -> bool {
        matches!(self.members, Members::OnlySelf)
    }
}

pub struct Communicators {
    pub list: Vec<Communicator>,
    pub of_comm: HashMap<Ref, CommunicatorIndex>,
    /// A window orders its collectives apart from those of its communicator. Those of GPUs are left out.
    pub of_window: HashMap<Ref, CommunicatorIndex>,
}

/// The members of each group that a communicator can have.
fn members_of_groups(definitions: &Definitions, processes: &Processes) -> HashMap<Ref, Members> {
    let mut worlds: HashMap<u8, Arc<[Option<ProcessIndex>]>> = HashMap::default();
    for (&paradigm, locations) in &definitions.ranked_locations {
        worlds.insert(paradigm, locations.iter().map(|id| processes.of_location.get(id).copied()).collect());
    }
    let mut of_group = HashMap::default();
    for (&id, group) in &definitions.groups {
        match (group.group_type, worlds.get(&group.paradigm)) {
            (group_type::COMM_SELF, _) => _ = of_group.insert(id, Members::OnlySelf),
            (group_type::COMM_GROUP, Some(world)) => {
                let process_of = |&rank: &u64| *world.get(usize::try_from(rank).ok()?)?;
                let listed: Arc<[Option<ProcessIndex>]> = group.members.iter().map(process_of).collect();
                let mut members: Vec<ProcessIndex> = listed.iter().flatten().copied().collect();
                members.sort_unstable();
                let by_rank = if group.flags & GLOBAL_MEMBERS == 0 { listed } else { world.clone() };
                of_group.insert(id, Members::Group(Arc::new(RankGroup { by_rank, members })));
            }
            _ => {}
        }
    }
    of_group
}

/// Makes names unique, since the model tells communicators apart by nothing else.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    fn unique(&mut self, stated: &str, what: &str, id: Ref) -> String {
        let mut name = if stated.is_empty() { format!("{what} {id}") } else { stated.to_owned() };
        while !self.0.insert(name.clone()) {
            name = format!("{name} ({what} {id})");
        }
        name
    }
}

impl Communicators {
    /// In our own exports, names are unique already, and one that is empty stands for none.
    pub fn new(definitions: &Definitions, processes: &Processes, is_our_export: bool) -> Self {
        let of_group = members_of_groups(definitions, processes);
        let members_of = |comm: &Comm| match (of_group.get(&comm.group), comm.second_group) {
            (Some(members), None) => members.clone(),
            (Some(Members::Group(first)), Some(second)) => match of_group.get(&second) {
                Some(Members::Group(second)) => Members::TwoGroups(first.clone(), second.clone()),
                _ => Members::Unknown,
            },
            _ => Members::Unknown,
        };

        let mut all = Self { list: Vec::new(), of_comm: HashMap::default(), of_window: HashMap::default() };
        all.add("MPI_COMM_WORLD init".to_owned(), Members::Unknown);
        all.add("MPI_COMM_WORLD finalize".to_owned(), Members::Unknown);
        let mut names = Names::default();
        for (&id, comm) in &definitions.comms {
            let stated = definitions.text(comm.name);
            let name = if is_our_export { stated.to_owned() } else { names.unique(stated, "Comm", id) };
            let index = all.add(name, members_of(comm));
            all.of_comm.insert(id, index);
        }
        for (&id, window) in &definitions.windows {
            let Some(comm) = definitions.comms.get(&window.comm) else { continue };
            let paradigm = definitions.groups.get(&comm.group).map(|group| group.paradigm);
            if matches!(paradigm, Some(paradigm::MPI | paradigm::SHMEM)) {
                let index = all.add(names.unique(definitions.text(window.name), "Win", id), members_of(comm));
                all.of_window.insert(id, index);
            }
        }
        all
    }

    fn add(&mut self, name: String, members: Members) -> CommunicatorIndex {
        self.list.push(Communicator { name, members });
        CommunicatorIndex(self.list.len() as u32 - 1)
    }

    #[inline]
    pub fn get(&self, index: CommunicatorIndex) -> &Communicator {
        &self.list[index.0 as usize]
    }
}
