//! What viewers need beyond tables: rows, load over time, the details of one span, and the time
//! within a range. All times here are placed, and never negative.

mod breakdown;
mod fields;
mod groups;
mod load;
mod rows;
mod turns;

pub use breakdown::{Branch, Breakdown};
pub use fields::{Describer, Field, Tone, Worded, title};
pub use groups::{Group, groups};
pub use load::{Cells, busy};
pub use rows::{Cursor, Packer, Placer, TrackRows};
pub use turns::{Turn, turns};

pub use crate::critical_path::{State, Step, steps as critical_path};
pub use crate::mpi::call_waits::{CallWait, CallWaits};
pub use crate::running::{Gap, Pause, busy_intervals, gaps};

use perfloom_model::{Profile, TrackId};

/// The fill factor of each job that has one, in percent.
pub fn fill_factors(profile: &Profile) -> Vec<(TrackId, f64)> {
    let jobs = crate::resources::jobs(profile);
    let filled = |job| crate::resources::fill_factor(std::slice::from_ref(job));
    jobs.iter().filter_map(|job| Some((job.track, filled(job)?))).collect()
}
