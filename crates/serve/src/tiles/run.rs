//! The profile with what all its tiles need.

use perfloom_analysis::view::TrackRows;
use perfloom_model::{Id, Nanos, Profile, TrackId};
use rayon::prelude::*;

use super::function_stacks::Stacks;
use super::messages::MessageIndex;
use super::tile::{BUCKET_BITS, TileKey};

/// A profile with the rows of its tracks.
pub struct Run {
    pub profile: Profile,
    /// By track.
    pub rows: Vec<TrackRows>,
    pub stacks: Stacks,
    pub messages: MessageIndex,
    pub duration: Nanos,
}

impl Run {
    pub fn new(profile: Profile) -> Self {
        let tracks = (0..profile.tracks.len()).into_par_iter();
        let rows = || tracks.map(|track| TrackRows::new(&profile, TrackId::new(track))).collect();
        let others = || (Stacks::of(&profile), MessageIndex::of(&profile), profile.duration());
        let (rows, (stacks, messages, duration)) = rayon::join(rows, others);
        Self { profile, rows, stacks, messages, duration }
    }

    /// The one tile that holds the whole run.
    pub fn root(&self) -> TileKey {
        TileKey { shift: (Nanos::BITS - self.duration.leading_zeros()).saturating_sub(BUCKET_BITS), index: 0 }
    }
}
