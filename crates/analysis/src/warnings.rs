//! What a user is told after a profile was read, on the command line and in Python alike.

use perfloom_model::{Profile, Selection};
use perfloom_team::Team;

use crate::{Options, graph, health, messages};

/// Warns if `selection` left nothing of a profile, which may lie in parts on the ranks of `team`.
/// `rank_option` is how the user named the ranks.
pub fn of_selection(part: &Profile, selection: &Selection, team: &Team, rank_option: &str) -> Option<String> {
    if selection.ranks.is_some() && team.every(part.ranks().is_empty()) {
        return Some(format!(
            "{rank_option} names no rank of this input; `perfloom table tracks` lists them"
        ));
    }
    let is_empty =
        part.spans.is_empty() && part.points.is_empty() && part.marks.is_empty() && part.samples.is_empty();
    ((selection.start.is_some() || selection.stop.is_some()) && team.every(is_empty))
        .then(|| "nothing lies in the trimmed window; trims count from the run's start, in microseconds unless they have a unit".to_owned())
}

/// Warns of losses, skewed clocks and slow messages.
pub fn of_content(profile: &Profile, options: &Options, team: &Team) -> Vec<String> {
    health::warning(profile).into_iter().chain(messages::warnings(profile, options, team)).collect()
}

/// For a table that shows only MPI calls.
pub fn of_missing_mpi_calls(part: &Profile, team: &Team) -> Option<&'static str> {
    let advice = "this table is empty, because the input has no measured MPI calls; recordings of MPI ranks and OTF2 traces have them";
    team.every(!graph::has_mpi_calls(part)).then_some(advice)
}

/// Warns that there are no spans, for a command that shows nothing else.
pub fn of_missing_spans(part: &Profile, team: &Team) -> Option<&'static str> {
    let advice =
        "this input has no spans, which come from stamps, traces and Legion logs; try `perfloom report`";
    team.every(part.spans.is_empty()).then_some(advice).filter(|_| !part.is_blank())
}
