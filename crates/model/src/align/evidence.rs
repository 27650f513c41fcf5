//! What one rank of a team knows about the clocks: its part's messages, and its share of the barriers and all-reduces.

use perfloom_team::Team;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::codes::CollectiveKind;
use crate::ids::ClockId;
use crate::operations::{OperationKey, Operations};
use crate::profile::Profile;
use crate::time::Logged;

/// One rank's part in a collective.
#[derive(Serialize, Deserialize)]
pub struct Member {
    operation: OperationKey,
    pub clock: ClockId,
    pub entry: Logged,
    pub exit: Logged,
    pub is_blocking: bool,
    /// It cannot complete before all members have started.
    needs_all: bool,
}

pub struct Evidence<'a> {
    pub part: &'a Profile,
    pub team: &'a Team,
    /// These are sorted by operation, and then by track.
    members: Vec<Member>,
}

impl<'a> Evidence<'a> {
    pub fn of(part: &'a Profile, team: &'a Team) -> Self {
        let member = |position: usize| {
            let (operation, row) = (Operations::key_of(part, position)?, part.collectives.get(position));
            let is_empty = row.bytes.get() == Some(0);
            let member = Member {
                operation,
                clock: part.clock_of(row.span),
                entry: part.spans.start[row.span],
                exit: part.spans.end[row.completed_in.get().unwrap_or(row.span)],
                is_blocking: row.completed_in.get().is_none(),
                needs_all: row.kind == CollectiveKind::BARRIER
                    || (row.kind == CollectiveKind::ALL_REDUCE && !is_empty),
            };
            Some((operation.home(team), member))
        };
        let mut members = team.deliver(part.collectives.ids().filter_map(member));
        members.par_sort_by_key(|member| member.operation);
        Self { part, team, members }
    }

    /// The members of each operation that none can complete before all have started it.
    pub fn synchronizations(&self) -> impl Iterator<Item = &[Member]> {
        let operations = self.members.chunk_by(|one, other| one.operation == other.operation);
        operations.filter(|members| members.iter().all(|member| member.needs_all))
    }
}
