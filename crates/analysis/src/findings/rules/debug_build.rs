//! The runtime was built or started with checks that slow it down.
//!
//! How much faster it would be without them is not known, so the cost is an upper bound: all the time
//! in which only the runtime ran.

use perfloom_model::vocabulary::fact;

use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time, short_name};

const ADVICE: &str = "Measure again with a release build of the runtime (DEBUG=0, or CMAKE_BUILD_TYPE=Release) and \
    without these options, before tuning anything else.";

pub fn check(run: &Run) -> Vec<Finding> {
    let finding = |(track, settings): (_, perfloom_model::Value)| {
        let (cost, track) =
            run.overhead.as_ref().map_or((0.0, track), |overhead| (overhead.exposed, overhead.track));
        let message = format!(
            "The runtime ran with settings that slow it down: {}. It worked for {} in all, and for {} no task ran beside it.",
            short_name(settings.as_text()?),
            format_time(run.overhead.as_ref().map_or(0.0, |overhead| overhead.total)),
            run.share(cost)
        );
        Some(Finding {
            is_danger: true,
            ..Finding::new("debug-build", cost, Place::at(track, None), message, ADVICE)
        })
    };
    run.profile.facts_named(fact::SLOW_SETTINGS).find_map(finding).into_iter().collect()
}
