//! What names mean. Every table of well-known names is in this module, as data.
//!
//! A reader that knows what a span, a function or a metric is says so in the row. For the rest, these
//! tables give the meaning once, as the profile is built, so that no analysis looks at a name.

pub mod activities;
pub mod allocators;
pub mod code;
pub mod collectives;
pub mod entries;
pub mod files;
pub mod languages;
pub(crate) mod metrics;
pub mod openmp;
pub mod python_calls;
pub mod python_files;
mod python_spans;
pub mod runtimes;
pub mod stamps;
pub mod templates;
pub mod transfers;

use crate::profile::Profile;

/// Gives an activity to every label and scope that has none, and lists the collectives among those labels' spans.
pub(crate) fn fill_in(profile: &mut Profile) {
    let classified_labels = activities::classify_labels(profile);
    collectives::find(profile, &classified_labels);
    activities::classify_scopes(profile);
    runtimes::mark_pool_loops(profile);
}
