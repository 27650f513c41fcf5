//! Every operation that logs mention. Most leave no span, so the model does not hold them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use perfloom_input::stream::Stream;
use perfloom_input::{Progress, ReadError};
use rayon::prelude::*;

use super::gather::Catalog;
use super::wire::{self, Field, RecordKind};

pub struct Operation {
    pub id: u64,
    pub parent: Option<u64>,
    /// The wording for an operation that is no task.
    pub description: String,
    pub provenance: String,
}

/// The operations of `logs`, in order of id. Damage is not counted here, as reading the same logs into a
/// profile does that.
pub fn operations(logs: &[PathBuf]) -> Result<Vec<Operation>, ReadError> {
    let read = |path: &PathBuf| {
        let stream = Stream::open(path, &Progress::default()).map_err(ReadError::unreadable(path))?;
        let (mut catalog, mut mentioned) = (Catalog::default(), BTreeSet::new());
        wire::read(stream, |_, record| {
            catalog.add(record);
            if record.has(Field::OpId) && record.kind() != RecordKind::SliceOwner {
                mentioned.insert(record.get(Field::OpId));
            }
            true
        });
        Ok((catalog, mentioned))
    };
    let (mut catalog, mut mentioned) = (Catalog::default(), BTreeSet::new());
    for (of_rank, mut ids) in logs.par_iter().map(read).collect::<Result<Vec<_>, ReadError>>()? {
        catalog.absorb(of_rank);
        mentioned.append(&mut ids);
    }
    let describe = |id| {
        let launch = catalog.slice_owners.get(&id).filter(|_| !catalog.index_launches.contains_key(&id));
        let task = catalog.index_launches.get(launch.unwrap_or(&id)).and_then(|&task| catalog.task(task));
        let logged = catalog.operations.get(&id);
        let description = match (task, logged.and_then(|logged| catalog.operation_kinds.get(&logged.kind))) {
            (Some(task), _) => format!("{task} <{id}>"),
            (_, Some(kind)) => format!("{kind} Operation <{id}>"),
            _ => format!("Operation <{id}>"),
        };
        let provenance = catalog.provenance_of(id).unwrap_or_default().to_owned();
        Operation { id, parent: logged.and_then(|logged| logged.parent), description, provenance }
    };
    Ok(mentioned.into_iter().map(describe).collect())
}
