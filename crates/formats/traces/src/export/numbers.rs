//! The ids of processes, threads and counters in a file.
//!
//! Trace viewers take one id for one task, whatever its host. So a track keeps the id that the
//! system gave it only if it is the first to ask, and all else gets a number that no track has.

use foldhash::{HashMap, HashSet};
use perfloom_model::*;

pub struct Numbers {
    wanted: HashMap<TrackId, u32>,
    reserved: HashSet<u32>,
    pids: HashSet<u32>,
    tids: HashSet<u32>,
    last: u32,
}

impl Numbers {
    pub fn new(profile: &Profile) -> Self {
        let own = |track: TrackId| {
            let key = if profile.tracks.kind[track].is_rank() { "pid" } else { "tid" };
            let id =
                profile.fact(track, key)?.as_f64().filter(|id| (1.0..f64::from(i32::MAX)).contains(id))?;
            Some((track, id as u32))
        };
        let wanted: HashMap<TrackId, u32> = profile.shown_tracks().filter_map(own).collect();
        let reserved = wanted.values().copied().collect();
        Self { wanted, reserved, pids: HashSet::default(), tids: HashSet::default(), last: 0 }
    }

    pub fn fresh(&mut self) -> u32 {
        self.last += 1;
        while self.reserved.contains(&self.last) {
            self.last += 1;
        }
        self.last
    }

    pub fn for_process(&mut self, track: TrackId) -> u32 {
        let own = self.wanted.remove(&track).filter(|&id| !self.tids.contains(&id) && self.pids.insert(id));
        own.unwrap_or_else(|| self.fresh())
    }

    /// A main thread has the id of its own process, and no thread has that of another.
    pub fn for_thread(&mut self, track: TrackId, pid: u32) -> u32 {
        let own = self
            .wanted
            .remove(&track)
            .filter(|&id| (id == pid || !self.pids.contains(&id)) && self.tids.insert(id));
        own.unwrap_or_else(|| self.fresh())
    }
}
