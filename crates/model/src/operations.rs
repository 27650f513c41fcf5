//! Matches the ranks' parts of each collective MPI operation.

use foldhash::HashMap;

use crate::codes::{CollectiveKind, Role};
use crate::ids::StrId;
use crate::profile::Profile;

/// The rows of `collectives` that are measured MPI calls, grouped by the operation that they are part of.
pub struct Operations {
    rows: Vec<u32>,
    /// For each operation, and one more, where its rows begin.
    starts: Vec<u32>,
}

impl Operations {
    /// A row that lacks its communicator or its sequence number is part of no operation.
    pub fn of(profile: &Profile) -> Self {
        let collectives = &profile.collectives;
        let mut numbers: HashMap<(StrId, u64), u32> = HashMap::default();
        let mut operation_of = |row: usize| {
            let key = (collectives.communicator[row], collectives.sequence[row].get()?);
            let is_call = profile.span_role(collectives.span[row]) == Role::MPI_CALL;
            let unused = numbers.len() as u32;
            (is_call && key.0 != StrId::EMPTY).then(|| *numbers.entry(key).or_insert(unused))
        };
        let operations: Vec<Option<u32>> = collectives.ids().map(&mut operation_of).collect();

        let mut starts = vec![0u32; numbers.len() + 1];
        for &operation in operations.iter().flatten() {
            starts[operation as usize + 1] += 1;
        }
        for operation in 0..numbers.len() {
            starts[operation + 1] += starts[operation];
        }
        let mut rows = vec![0; starts[numbers.len()] as usize];
        let mut next_free = starts.clone();
        for (row, operation) in operations.into_iter().enumerate() {
            if let Some(operation) = operation {
                rows[next_free[operation as usize] as usize] = row as u32;
                next_free[operation as usize] += 1;
            }
        }
        Self { rows, starts }
    }

    /// The rows of each operation, ascending. Every operation has at least one.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.starts.windows(2).map(|bounds| &self.rows[bounds[0] as usize..bounds[1] as usize])
    }

    /// The operations that no member can complete before all have started it.
    pub(crate) fn synchronizing<'a>(&'a self, profile: &'a Profile) -> impl Iterator<Item = &'a [u32]> {
        let collectives = &profile.collectives;
        let needs_all = move |&row: &u32| match collectives.kind[row as usize] {
            CollectiveKind::BARRIER => true,
            CollectiveKind::ALL_REDUCE => collectives.bytes[row as usize].get() != Some(0),
            _ => false,
        };
        self.iter().filter(move |rows| rows.iter().all(needs_all))
    }
}
