//! Matches the ranks' parts of each collective MPI operation.

use foldhash::HashMap;
use perfloom_team::Team;
use serde::{Deserialize, Serialize};

use crate::codes::Role;
use crate::ids::{Id, StrId};
use crate::profile::Profile;
use crate::tables::Collective;

/// What the parts of one operation have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct OperationKey {
    communicator: StrId,
    sequence: u64,
}

impl OperationKey {
    /// The rank of `team` at which the operation's parts meet.
    pub fn home(self, team: &Team) -> usize {
        self.communicator.index().wrapping_add(self.sequence as usize) % team.size()
    }
}

/// The rows of `collectives` that are measured MPI calls, grouped by the operation that they are part of.
pub struct Operations {
    rows: Vec<u32>,
    /// For each operation, and one more, where its rows begin.
    starts: Vec<u32>,
}

impl Operations {
    /// A row that lacks its communicator or its sequence number is part of no operation.
    pub(crate) fn key_of(profile: &Profile, row: usize) -> Option<OperationKey> {
        let Collective { span, communicator, sequence, .. } = profile.collectives.get(row);
        let is_known_call = profile.span_role(span) == Role::MPI_CALL && communicator != StrId::EMPTY;
        sequence.get().filter(|_| is_known_call).map(|sequence| OperationKey { communicator, sequence })
    }

    pub fn of(profile: &Profile) -> Self {
        let collectives = &profile.collectives;
        let mut numbers: HashMap<OperationKey, u32> = HashMap::default();
        let mut operation_of = |row: usize| {
            let unused = numbers.len() as u32;
            Some(*numbers.entry(Self::key_of(profile, row)?).or_insert(unused))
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
}
