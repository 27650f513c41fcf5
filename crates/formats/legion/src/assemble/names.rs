//! The descriptions in all logs, on whichever rank of the team each lies. Some are logged by one rank only.

use std::collections::BTreeSet;
use std::mem::take;

use perfloom_team::Team;

use super::run::Run;
use crate::gather::{Catalog, Events, Log, Subject};

/// Gives `run` the catalog of all logs, and everything that ran anywhere, in order.
pub fn join_catalogs(run: &mut Run, logs: &mut [Log], team: &Team) {
    let subjects: BTreeSet<Subject> =
        logs.iter().flat_map(|log| log.activity.subjects.values.iter().copied()).collect();
    run.subjects = team.combine(subjects, |earlier, later| &earlier | &later).into_iter().collect();
    let mut catalog = Catalog::default();
    logs.iter_mut().for_each(|log| catalog.absorb(take(&mut log.catalog)));
    run.catalog = team.combine(catalog, |mut earlier, later| {
        earlier.absorb(later);
        earlier
    });
}

/// Adds what the other ranks' logs say about spaces, layouts and instances. The instances themselves stay apart.
pub fn join_regions(run: &mut Run, team: &Team) {
    let own = (take(&mut run.regions.instances), take(&mut run.regions.usages));
    run.regions = team.combine(take(&mut run.regions), |mut earlier, later| {
        earlier.absorb(later);
        earlier
    });
    (run.regions.instances, run.regions.usages) = own;

    let mut of_instances = Events::default();
    of_instances.instance_preconditions = take(&mut run.events.instance_preconditions);
    of_instances.previous_instances = take(&mut run.events.previous_instances);
    run.events.absorb(team.combine(of_instances, |mut earlier, later| {
        earlier.absorb(later);
        earlier
    }));
}
