//! Which rank wrote a log, on what clock, and how its runtime was configured.

use perfloom_model::Rank;

use crate::legion::wire::{Field, Kind, Record};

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

/// Each flag of RuntimeConfig, and whether a debug build implies it.
const SLOW_SETTINGS: [(Field, &str, bool); 10] = [
    (Field::Debug, "Debug Mode", false),
    (Field::Spy, "Legion Spy", false),
    (Field::Gc, "Legion GC", false),
    (Field::Inorder, "-lg:inorder", false),
    (Field::SafeMapper, "-lg:safe_mapper", true),
    (Field::SafeRuntime, "Safe Runtime", true),
    (Field::SafeCtrlrepl, "-lg:safe_ctrlrepl", false),
    (Field::PartChecks, "-lg:partcheck", false),
    (Field::BoundsChecks, "Bounds Checks", false),
    (Field::Resilient, "Resilience", false),
];

/// Ranks take their zero between two barriers, so on one host they are never this far apart.
const ZERO_SPREAD_LIMIT_NS: u64 = 60_000_000_000;

impl Machine {
    pub fn add(&mut self, record: Record) {
        match record.kind() {
            Kind::MachineDesc => {
                self.rank = Rank(record.small(Field::NodeId));
                self.rank_count = record.small(Field::NumNodes);
                self.hostname = record.text(Field::Hostname).into_owned();
                self.process_id = record.small(Field::ProcessId);
            }
            Kind::ZeroTime => self.zero_time = Some(record.get(Field::ZeroTime) as i64),
            Kind::CalibrationErr => self.calibration_error = Some(record.get(Field::CalibrationErr) as i64),
            _ => {
                let is_on = |&&(flag, _, implied): &&(Field, &str, bool)| {
                    record.flag(flag) && !(implied && record.flag(Field::Debug))
                };
                self.slow_settings =
                    SLOW_SETTINGS.iter().filter(is_on).map(|setting| setting.1.to_owned()).collect();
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
