//! The names of all logs, on whichever rank of the team each lies. Some are logged by one rank only.

use std::collections::BTreeSet;
use std::mem::take;
use std::ops::RangeInclusive;

use perfloom_team::Team;
use serde::{Deserialize, Serialize};

use crate::gather::{Catalog, Log, Subject};

#[derive(Default, Serialize, Deserialize)]
struct Names {
    /// Each catalog covers a stretch of Legion's ranks. Where logs disagree the order of those ranks
    /// decides, and it need not be the order of the files. So only neighbours are joined early.
    catalogs: Vec<(RangeInclusive<u32>, Catalog)>,
    subjects: BTreeSet<Subject>,
}

impl Names {
    fn join(mut self, later: Self) -> Self {
        self.subjects.extend(later.subjects);
        self.catalogs.extend(later.catalogs);
        self.catalogs.sort_by_key(|(ranks, _)| *ranks.start());
        self.catalogs.dedup_by(|(next, more), (ranks, catalog)| {
            let follows = next.start() - ranks.end() == 1;
            if follows {
                catalog.absorb(take(more));
                *ranks = *ranks.start()..=*next.end();
            }
            follows
        });
        self
    }
}

/// Takes the catalogs out of `logs`. Returns them as one, and everything that ran anywhere, in order.
pub fn joined(logs: &mut [Log], team: &Team) -> (Catalog, Vec<Subject>) {
    let subjects = logs.iter().flat_map(|log| log.activity.subjects.values.iter().copied()).collect();
    let of_log = |log: &mut Log| (log.machine.rank.0..=log.machine.rank.0, take(&mut log.catalog));
    let own = Names::default().join(Names { catalogs: logs.iter_mut().map(of_log).collect(), subjects });
    let names = team.combine(own, Names::join);
    let mut catalog = Catalog::default();
    names.catalogs.into_iter().for_each(|(_, later)| catalog.absorb(later));
    (catalog, names.subjects.into_iter().collect())
}
