//! What each region means in the model's terms, by its paradigm and its role.

use std::borrow::Cow;

use foldhash::HashMap;
use perfloom_model::{Activity, Mechanism, Role};

use super::definitions::{Definitions, Region};
use crate::extensions::LabelMeaning;
use crate::wire::Ref;
use crate::wire::codes::{group_type, paradigm, region_role};

/// The region around EZTrace's own work at the end of a job.
const EZTRACE_FINALIZE: &str = "EZTrace finalize";

/// The position of a region in [`Regions`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegionIndex(pub u32);

impl RegionIndex {
    /// This stands in for every region that is not defined.
    pub const UNDEFINED: Self = Self(0);
    /// Score-P logs a copy on a GPU as a one-sided transfer, with no region around it. This one is made up.
    pub const DEVICE_COPY: Self = Self(1);
}

/// What the reader must do for the spans of a region, besides keeping them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    None,
    MpiInit,
    MpiFinalize,
    /// A collective in which a rank meets only its neighbours.
    NeighbourCollective,
    /// A barrier of the threads of a team.
    TeamBarrier,
    WaitForDevice,
}

/// The label of a region's spans.
pub struct RegionLabel<'a> {
    pub name: Cow<'a, str>,
    pub category: &'a str,
    pub meaning: LabelMeaning<'a>,
    pub caller: &'a str,
    pub file: &'a str,
    pub line: u32,
    pub duty: Duty,
}

pub struct Regions<'a> {
    pub labels: Vec<RegionLabel<'a>>,
    indexes: HashMap<Ref, RegionIndex>,
}

/// The builder works out the activity from the name.
fn by_name(role: Role) -> LabelMeaning<'static> {
    LabelMeaning { role, activity: Activity::UNKNOWN, mechanism: Mechanism::PLAIN, variant: "" }
}

fn runtime_call(activity: Activity, mechanism: Mechanism) -> LabelMeaning<'static> {
    LabelMeaning { activity, mechanism, ..by_name(Role::RUNTIME_CALL) }
}

fn is_for_accelerators(paradigm: u8) -> bool {
    use paradigm::*;
    matches!(paradigm, CUDA | HIP | OPENCL | OPENACC | OPENMP_TARGET)
}

/// The meaning of any region but a call of MPI.
fn meaning_of(region: &Region, name: &str) -> LabelMeaning<'static> {
    use region_role::*;
    let is_between_ranks = region.paradigm == paradigm::SHMEM;
    match region.role {
        _ if region.paradigm == paradigm::MEASUREMENT_SYSTEM || name == EZTRACE_FINALIZE => {
            by_name(Role::PROFILER)
        }
        ARTIFICIAL => by_name(Role::BYSTANDER),
        KERNEL => by_name(Role::KERNEL),
        // Before OTF2 3.1 had a role for kernels, they were the only plain functions of these paradigms.
        FUNCTION if is_for_accelerators(region.paradigm) => by_name(Role::KERNEL),
        FILE_IO | FILE_IO_METADATA => runtime_call(Activity::IO, Mechanism::PLAIN),
        ALLOCATE | DEALLOCATE | REALLOCATE | DATA_TRANSFER => {
            runtime_call(Activity::MEMORY, Mechanism::PLAIN)
        }
        BARRIER if is_between_ranks => runtime_call(Activity::MPI_WAIT, Mechanism::PLAIN),
        _ if is_between_ranks => runtime_call(Activity::MPI_TRANSFER, Mechanism::PLAIN),
        BARRIER | IMPLICIT_BARRIER | TASK_WAIT => runtime_call(Activity::THREAD_WAIT, Mechanism::RUNTIME),
        // The protected block is a region of its own inside, so what is left is the wait for the lock.
        CRITICAL | ORDERED => runtime_call(Activity::THREAD_WAIT, Mechanism::LOCK),
        THREAD_WAIT => runtime_call(Activity::THREAD_WAIT, Mechanism::PLAIN),
        WRAPPER | THREAD_CREATE | TASK_CREATE => by_name(Role::RUNTIME_CALL),
        _ => by_name(Role::WORK),
    }
}

/// The name in C of a call of MPI, which may be given as Fortran's `mpi_isend_` or `MPI_ISEND`.
fn c_name_of_mpi_call(name: &str) -> Option<Cow<'_, str>> {
    let (prefix, call) = name.split_at_checked("MPI_".len())?;
    let is_identifier = call.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !prefix.eq_ignore_ascii_case("MPI_") || !is_identifier {
        return None;
    }
    if prefix == "MPI_" && call.contains(char::is_lowercase) {
        return Some(name.into());
    }
    let (initial, rest) = call.trim_end_matches('_').split_at_checked(1)?;
    Some(format!("MPI_{}{}", initial.to_ascii_uppercase(), rest.to_ascii_lowercase()).into())
}

fn duty_of(region: &Region, name: &str, role: Role) -> Duty {
    let is_barrier = matches!(region.role, region_role::BARRIER | region_role::IMPLICIT_BARRIER);
    match name {
        _ if is_barrier && region.paradigm == paradigm::OPENMP => Duty::TeamBarrier,
        _ if is_for_accelerators(region.paradigm) && name.contains("Synchronize") => Duty::WaitForDevice,
        _ if role != Role::MPI_CALL => Duty::None,
        "MPI_Init" | "MPI_Init_thread" => Duty::MpiInit,
        "MPI_Finalize" => Duty::MpiFinalize,
        _ if name.starts_with("MPI_Neighbor_") || name.starts_with("MPI_Ineighbor_") => {
            Duty::NeighbourCollective
        }
        _ => Duty::None,
    }
}

/// A paradigm that has no definition goes by the name that its makers use.
fn paradigm_name(definitions: &Definitions, paradigm: u8) -> &str {
    match (definitions.paradigm_names.get(&paradigm), paradigm) {
        (Some(&name), _) => definitions.text(name),
        (None, paradigm::OPENMP) => "OpenMP",
        (None, paradigm::PTHREAD) => "Pthread",
        (None, paradigm::CUDA) => "CUDA",
        (None, paradigm::HIP) => "HIP",
        (None, paradigm::KOKKOS) => "Kokkos",
        (None, _) => "",
    }
}

impl<'a> RegionLabel<'a> {
    fn plain(name: Cow<'a, str>, meaning: LabelMeaning<'a>) -> Self {
        Self { name, category: "", meaning, caller: "", file: "", line: 0, duty: Duty::None }
    }

    /// `may_be_mpi` is false for a region that is known to be the program's own, whatever its name.
    fn of_other_tool(definitions: &'a Definitions, region: &Region, may_be_mpi: bool) -> Self {
        let name = definitions.text(region.name);
        let mut label = match c_name_of_mpi_call(name).filter(|_| may_be_mpi) {
            Some(call) => Self { category: "MPI", ..Self::plain(call, by_name(Role::MPI_CALL)) },
            None => {
                let category = paradigm_name(definitions, region.paradigm);
                Self { category, ..Self::plain(name.into(), meaning_of(region, name)) }
            }
        };
        label.duty = duty_of(region, &label.name, label.meaning.role);
        // Where there is no line, tracers put the name of the paradigm or of the program in place of a file.
        if region.line > 0 && label.meaning.role != Role::MPI_CALL {
            (label.file, label.line) = (definitions.text(region.file), region.line);
        }
        label
    }

    fn of_our_export(definitions: &'a Definitions, region: &Region) -> Self {
        let meaning = LabelMeaning::from_description(definitions.text(region.description));
        let label = Self::plain(definitions.text(region.name).into(), meaning.unwrap_or(by_name(Role::WORK)));
        Self { file: definitions.text(region.file), line: region.line, ..label }
    }
}

impl<'a> Regions<'a> {
    pub fn new(definitions: &'a Definitions, is_our_export: bool) -> Self {
        // EZTrace gives every region the user's paradigm, so only there must the name decide.
        let has_mpi_paradigm = definitions.regions.values().any(|region| region.paradigm == paradigm::MPI);
        let mut labels = vec![
            RegionLabel::plain("<undefined region>".into(), by_name(Role::WORK)),
            RegionLabel::plain("Copy".into(), by_name(Role::TRANSFER)),
        ];
        let mut indexes = HashMap::default();
        for (&id, region) in &definitions.regions {
            let may_be_mpi =
                region.paradigm == paradigm::MPI || (region.paradigm == paradigm::USER && !has_mpi_paradigm);
            let mut label = match is_our_export {
                true => RegionLabel::of_our_export(definitions, region),
                false => RegionLabel::of_other_tool(definitions, region, may_be_mpi),
            };
            if let Some([only]) = definitions.callsites.get(&id).map(Vec::as_slice) {
                let caller = definitions.regions.get(&only.caller);
                label.caller = caller.map_or("", |caller| definitions.text(caller.name));
                (label.file, label.line) = (definitions.text(only.file), only.line);
            }
            indexes.insert(id, RegionIndex(labels.len() as u32));
            labels.push(label);
        }

        // A group of regions is the category of those that their paradigm gives none.
        for group in definitions.groups.values().filter(|group| group.group_type == group_type::REGIONS) {
            for index in group.members.iter().filter_map(|&id| indexes.get(&id.try_into().ok()?)) {
                let category = &mut labels[index.0 as usize].category;
                if category.is_empty() {
                    *category = definitions.text(group.name);
                }
            }
        }
        Self { labels, indexes }
    }

    #[inline]
    pub fn index_of(&self, region: Ref) -> Option<RegionIndex> {
        self.indexes.get(&region).copied()
    }

    #[inline]
    pub fn label(&self, region: RegionIndex) -> &RegionLabel<'a> {
        &self.labels[region.0 as usize]
    }
}

#[test]
fn calls_of_mpi_get_their_names_in_c() {
    let names =
        ["MPI_Isend", "mpi_comm_split_", "MPI_ISEND", "MPI_T_init", "MPI_", "MPI_exchange(int)", "solve"];
    let in_c = names.map(|name| c_name_of_mpi_call(name).unwrap_or_default().into_owned());
    assert_eq!(in_c, ["MPI_Isend", "MPI_Comm_split", "MPI_Isend", "MPI_T_init", "", "", ""]);
}
