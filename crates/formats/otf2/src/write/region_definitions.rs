//! Defines a region for each label, with its category and its call site.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::{Activity, CollectiveKind, Id, Label, LabelId, Profile, Role, SpanId};

use super::definition_list::DefinitionList;
use crate::extensions::LabelMeaning;
use crate::wire::codes::{definition, group_type, paradigm, region_role};
use crate::wire::{Ref, UNDEFINED};

/// A category with more regions becomes several groups, so that each fits in a small chunk.
const REGIONS_PER_GROUP: usize = 1 << 15;

struct Region<'a> {
    name: &'a str,
    description: &'a str,
    paradigm: u8,
    role: u8,
    file: &'a str,
    line: u32,
}

/// For each label, the role that its calls of MPI have, by what they are seen to do.
fn roles_in_mpi(profile: &Profile) -> Vec<u8> {
    let mut roles = vec![region_role::FUNCTION; profile.labels.len()];
    let mut set = |span: SpanId, role| roles[profile.spans.label[span].index()] = role;
    for message in profile.messages.rows() {
        set(message.posted_in.get().unwrap_or(message.span), region_role::POINT2POINT);
        message.source.get().into_iter().for_each(|source| set(source, region_role::POINT2POINT));
    }
    for collective in profile.collectives.rows() {
        let role = match collective.kind {
            CollectiveKind::BARRIER => region_role::BARRIER,
            CollectiveKind::BROADCAST | CollectiveKind::SCATTER => region_role::COLL_ONE2ALL,
            CollectiveKind::REDUCE | CollectiveKind::GATHER => region_role::COLL_ALL2ONE,
            CollectiveKind::SCAN | CollectiveKind::HANDLE => region_role::COLL_OTHER,
            CollectiveKind::INIT | CollectiveKind::FINALIZE => region_role::FUNCTION,
            _ => region_role::COLL_ALL2ALL,
        };
        set(collective.span, role);
    }
    roles
}

fn paradigm_of(role: Role) -> u8 {
    match role {
        Role::MPI_CALL => paradigm::MPI,
        Role::PROFILER => paradigm::MEASUREMENT_SYSTEM,
        Role::WORK | Role::ANNOTATION | Role::BYSTANDER => paradigm::USER,
        // The model does not say whose runtime or GPU it is.
        _ => paradigm::UNKNOWN,
    }
}

fn role_of(label: &Label, role_in_mpi: u8) -> u8 {
    match label.role {
        _ if label.activity == Activity::IO => region_role::FILE_IO,
        Role::MPI_CALL => role_in_mpi,
        Role::ANNOTATION => region_role::CODE,
        Role::PROFILER | Role::BYSTANDER => region_role::ARTIFICIAL,
        Role::RUNTIME_CALL | Role::MAPPER_CALL => region_role::WRAPPER,
        Role::TRANSFER => region_role::DATA_TRANSFER,
        Role::ALLOCATION => region_role::ALLOCATE,
        _ => region_role::FUNCTION,
    }
}

fn add_region(list: &mut DefinitionList, id: Ref, region: &Region) {
    let [name, description, file] =
        [region.name, region.description, region.file].map(|text| list.strings.add(text));
    let (type_in_otf2_1_0, last_line, mangled_name, flags) = (0, 0, name, 0);
    let record = list.add(definition::REGION).u32(id).u32(name).u32(description).u8(type_in_otf2_1_0);
    record.u32(file).u32(region.line).u32(last_line).u32(mangled_name);
    record.u8(region.role).u8(region.paradigm).u32(flags);
}

/// Whether the label's file and line are those of a call, and not of a definition.
fn has_callsite(profile: &Profile, label: &Label) -> bool {
    !profile.strings[label.caller].is_empty() || (label.role == Role::MPI_CALL && label.line > 0)
}

/// `labels` has the label of each region.
pub fn add_regions(list: &mut DefinitionList, profile: &Profile, labels: &[LabelId]) {
    let roles_in_mpi = roles_in_mpi(profile);
    let mut categories: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
    for (id, &label_id) in (0..).zip(labels) {
        let label = profile.labels.get(label_id);
        let Label { role, activity, mechanism, .. } = label;
        let meaning = LabelMeaning { role, activity, mechanism, variant: &profile.strings[label.variant] };
        let is_call = has_callsite(profile, &label);
        let region = Region {
            name: &profile.strings[label.name],
            description: &meaning.description(),
            paradigm: paradigm_of(role),
            role: role_of(&label, roles_in_mpi[label_id.index()]),
            file: if is_call { "" } else { &profile.strings[label.file] },
            line: if is_call { 0 } else { label.line },
        };
        add_region(list, id, &region);
        categories.entry(&profile.strings[label.category]).or_default().push(id.into());
    }
    add_callsites(list, profile, labels);
    categories.remove("");
    for (category, regions) in categories {
        for members in regions.chunks(REGIONS_PER_GROUP) {
            list.add_group(category, group_type::REGIONS, paradigm::UNKNOWN, members);
        }
    }
}

/// A call site names its caller as a region, so each caller gets one that is never entered.
fn add_callsites(list: &mut DefinitionList, profile: &Profile, labels: &[LabelId]) {
    let mut callers: HashMap<&str, Ref> = HashMap::default();
    let regions = (0..).zip(labels.iter().map(|&label| profile.labels.get(label)));
    for (id, (callee, label)) in (0..).zip(regions.filter(|(_, label)| has_callsite(profile, label))) {
        let (name, unused) = (&profile.strings[label.caller], (labels.len() + callers.len()) as Ref);
        let caller = match name {
            "" => UNDEFINED,
            _ => *callers.entry(name).or_insert_with(|| {
                let (paradigm, role) = (paradigm::COMPILER, region_role::FUNCTION);
                add_region(
                    list,
                    unused,
                    &Region { name, description: "", paradigm, role, file: "", line: 0 },
                );
                unused
            }),
        };
        let file = list.strings.add(&profile.strings[label.file]);
        list.add(definition::CALLSITE).u32(id).u32(file).u32(label.line).u32(callee).u32(caller);
    }
}
