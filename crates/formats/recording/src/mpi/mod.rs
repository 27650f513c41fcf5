//! MPI calls: reading a rank's records, and joining those of all ranks.

mod channels;
mod gaps;
mod log;
mod matching;
mod site_names;

pub use channels::Channels;
pub use gaps::SharedGaps;
pub use log::{LoggedCall, LoggedSite, MpiLog};
pub use matching::{Matcher, RankMatcher};
pub use site_names::{SiteName, SiteNamer};
