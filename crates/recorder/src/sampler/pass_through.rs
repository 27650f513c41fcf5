//! Taking out of a stack the agent's frames that only pass a call on to the C library, or to another allocator.

use std::borrow::Cow;

use foldhash::HashMap;
use perfloom_recording_codec::timer_ring::LIBRARY_NAME;
use perfloom_unwind::{Binaries, Place};

/// How the names begin of the functions that make the job's call.
const PASSING_FUNCTIONS: [&str; 5] = [
    "perfloom_agent::probes::files::calls::",
    "perfloom_agent::probes::heap::count::",
    "perfloom_agent::probes::heap::malloc::",
    "perfloom_agent::probes::heap::mmap::",
    "perfloom_agent::probes::heap::python::",
];

#[derive(Default)]
pub struct PassThrough {
    /// For each binary, whether it is the agent.
    is_agent: Vec<bool>,
    /// For each place in the agent, whether it lies in such a function.
    is_passing: HashMap<Place, bool>,
}

impl PassThrough {
    /// `places` are innermost first. Time in the agent itself keeps its frames.
    pub fn remove<'a>(&mut self, places: &'a [Place], binaries: &Binaries) -> Cow<'a, [Place]> {
        let file_names =
            binaries.all[self.is_agent.len()..].iter().map(|it| it.path.rsplit(|&byte| byte == b'/').next());
        self.is_agent
            .extend(file_names.map(|name| name.is_some_and(|it| it.starts_with(LIBRARY_NAME.as_bytes()))));
        let is_in_agent = |place: &Place| self.is_agent.get(place.binary as usize) == Some(&true);
        if !places.iter().any(is_in_agent) {
            return places.into();
        }
        let mut kept = Vec::with_capacity(places.len());
        for run in places.chunk_by(|a, b| a.binary == b.binary) {
            let is_passing = !kept.is_empty()
                && is_in_agent(&run[0])
                && *self
                    .is_passing
                    .entry(run[0])
                    .or_insert_with(|| lies_in_passing_function(run[0], binaries));
            if !is_passing {
                kept.extend(run);
            }
        }
        kept.into()
    }
}

fn lies_in_passing_function(place: Place, binaries: &Binaries) -> bool {
    binaries.all[place.binary as usize].symbols().is_some_and(|symbols| {
        let (chains, _) = symbols.chains("", &[place.address], 0);
        chains.iter().flatten().any(|link| PASSING_FUNCTIONS.iter().any(|start| link.name.starts_with(start)))
    })
}
