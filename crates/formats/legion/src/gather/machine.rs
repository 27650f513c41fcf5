//! Which rank wrote a log, on what clock, and how its runtime was configured.

use perfloom_model::Rank;

use crate::wire::{Field, Record, RecordKind};

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Machine {
    pub rank: Rank,
    pub rank_count: u32,
    pub hostname: String,
    pub process_id: u32,
    /// The wall-clock time of the rank's zero.
    pub zero_time: Option<i64>,
    /// How far the rank's clock had run ahead of the wall clock at shutdown.
    pub calibration_error: Option<i64>,
    pub slow_settings: Vec<String>,
}

/// The flags of RuntimeConfig, with the names that users know them by.
const SLOW_SETTINGS: [(Field, &str); 10] = [
    (Field::Debug, "Debug Mode"),
    (Field::Spy, "Legion Spy"),
    (Field::Gc, "Legion GC"),
    (Field::Inorder, "-lg:inorder"),
    (Field::SafeMapper, "-lg:safe_mapper"),
    (Field::SafeRuntime, "Safe Runtime"),
    (Field::SafeCtrlrepl, "-lg:safe_ctrlrepl"),
    (Field::PartChecks, "-lg:partcheck"),
    (Field::BoundsChecks, "Bounds Checks"),
    (Field::Resilient, "Resilience"),
];

/// A debug build sets these flags by itself, so they are not listed beside it.
const IMPLIED_BY_DEBUG: [Field; 2] = [Field::SafeMapper, Field::SafeRuntime];

/// Ranks take their zero between two barriers, so on one host they are never this far apart.
const ZERO_SPREAD_LIMIT_NS: u64 = 60_000_000_000;

impl Machine {
    pub fn add(&mut self, record: Record) {
        match record.kind() {
            RecordKind::MachineDesc => {
                self.rank = Rank(record.get_u32(Field::NodeId));
                self.rank_count = record.get_u32(Field::NumNodes);
                self.hostname = record.text(Field::Hostname).into_owned();
                self.process_id = record.get_u32(Field::ProcessId);
            }
            RecordKind::ZeroTime => self.zero_time = Some(record.get(Field::ZeroTime) as i64),
            RecordKind::CalibrationErr => {
                self.calibration_error = Some(record.get(Field::CalibrationErr) as i64)
            }
            _ => {
                let is_implied = |flag| record.flag(Field::Debug) && IMPLIED_BY_DEBUG.contains(&flag);
                let chosen =
                    SLOW_SETTINGS.into_iter().filter(|&(flag, _)| record.flag(flag) && !is_implied(flag));
                self.slow_settings = chosen.map(|(_, name)| name.to_owned()).collect();
            }
        }
    }

    pub fn is_of_another_run(&self, other: &Self) -> bool {
        let apart = self.zero_time.zip(other.zero_time).map_or(0, |(own, other)| own.abs_diff(other));
        let sizes_differ = self.rank_count != other.rank_count && self.rank_count.min(other.rank_count) > 0;
        sizes_differ
            || (self.rank == other.rank && apart > 0)
            || (self.hostname == other.hostname && apart > ZERO_SPREAD_LIMIT_NS)
    }
}
