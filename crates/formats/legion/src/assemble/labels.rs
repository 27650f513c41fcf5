//! Names for everything that ran on a processor.

use foldhash::{HashMap, HashSet};
use perfloom_model::{Label, LabelId, Role};
use perfloom_team::Team;

use super::channels::Piece;
use super::run::Run;
use crate::gather::{Catalog, Subject};
use crate::realm;

/// What Legion calls a thread of the application that calls into the runtime from outside a task.
const EXTERNAL_THREAD: &str = "External Thread";

/// The labels of what ran on processors. They must be the builder's first labels, since `run.subjects` is
/// indexed by them.
pub fn build(run: &mut Run) -> HashMap<Subject, LabelId> {
    let labels = run.subjects.iter().map(|&subject| {
        let Wording { name, variant, category, role, heading } = wording(subject, &run.catalog);
        let [name, variant, category, heading] =
            [&name, &variant, category, &heading].map(|text| run.builder.intern(text));
        let label = Label { name, variant, category, role, heading, ..Label::default() };
        (subject, run.builder.labels.push(label))
    });
    labels.collect()
}

/// The labels of the transfers of all ranks, by their names.
pub fn of_transfers(run: &mut Run, team: &Team) -> HashMap<String, LabelId> {
    let mut seen = HashSet::default();
    let distinct =
        run.pieces.iter().map(Piece::name_and_category).filter(|(name, _)| seen.insert(name.clone()));
    let own = distinct.map(|(name, category)| (name.into_owned(), category.to_owned())).collect();
    let mut labels = HashMap::default();
    for (name, category) in team.concatenate(own) {
        labels.entry(name).or_insert_with_key(|name| run.builder.label(name, &category, Role::TRANSFER));
    }
    labels
}

struct Wording {
    name: String,
    variant: String,
    category: &'static str,
    role: Role,
    heading: String,
}

/// A description may be lost with a killed rank; the number then stands in.
fn name_or(name: Option<&String>, what: &str, number: impl Into<u64>) -> String {
    name.cloned().unwrap_or_else(|| format!("{what} {}", number.into()))
}

pub fn mapper_name(mapper: u32, processor: u64, catalog: &Catalog) -> String {
    catalog.mappers.get(&(mapper, processor)).cloned().unwrap_or_else(|| mapper.to_string())
}

pub fn mapper_processor(processor: u64, catalog: &Catalog) -> Option<String> {
    catalog.processor_kind(processor).map(|kind| realm::processor_title(processor, Some(kind)))
}

fn wording(subject: Subject, catalog: &Catalog) -> Wording {
    let plain = |name: String, category, role, heading_prefix: &str| Wording {
        heading: format!("{heading_prefix}{name}"),
        name,
        variant: String::new(),
        category,
        role,
    };
    match subject {
        Subject::Task { task, variant } | Subject::Kernel { task, variant } => {
            let known_variant = catalog.variants.get(&(task, variant));
            let name = catalog.task(task).map_or_else(|| name_or(known_variant, "Task", task), str::to_owned);
            let variant = name_or(known_variant, "Variant", variant);
            let (category, role, prefix) = match subject {
                Subject::Kernel { .. } => ("kernel", Role::KERNEL, "GPU Kernel for "),
                _ if name == EXTERNAL_THREAD => ("task", Role::BYSTANDER, ""),
                _ => ("task", Role::WORK, ""),
            };
            let heading = format!("{prefix}Task {name} Variant {variant}");
            let variant = if variant == name { String::new() } else { variant };
            Wording { name, variant, category, role, heading }
        }
        Subject::RuntimeTask(kind) => {
            let name = name_or(catalog.runtime_tasks.get(&kind), "Runtime task", kind);
            plain(name, "runtime-task", Role::RUNTIME, "Meta-Task ")
        }
        Subject::RuntimeCall(kind) => {
            let name = name_or(catalog.runtime_calls.get(&kind), "Runtime call", kind);
            plain(name, "runtime-call", Role::RUNTIME_CALL, "Runtime Call ")
        }
        Subject::Profiler => Wording {
            heading: "Profiler Response".to_owned(),
            ..plain("ProfTask".to_owned(), "profiler", Role::PROFILER, "")
        },
        Subject::MapperCall { mapper, processor, call } => {
            let name = name_or(catalog.mapper_calls.get(&call), "Mapper call", call);
            let mapper = mapper_name(mapper, processor, catalog);
            let processor = mapper_processor(processor, catalog).unwrap_or_else(|| "NO_PROC".to_owned());
            let heading = format!("Mapper Call {name} for mapper {mapper} on proc {processor}");
            Wording { heading, ..plain(name, "mapper-call", Role::MAPPER_CALL, "") }
        }
        Subject::ApplicationCall { provenance } | Subject::AsyncEffect { provenance } => {
            let name = name_or(catalog.provenances.get(&provenance), "Range", provenance);
            let category = if subject.is_call() { "application-call" } else { "async-effect" };
            plain(name, category, Role::ANNOTATION, "")
        }
    }
}
