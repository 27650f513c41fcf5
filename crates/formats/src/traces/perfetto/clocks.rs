//! Takes each packet's timestamp to one clock, through the snapshots that came before it.

use foldhash::HashMap;
use perfloom_model::Nanos;

use super::fields::snapshot;
use super::wire::Fields;
use crate::traces::capture::RAW_LIMIT;

const REALTIME: u64 = 1;
pub const BOOTTIME: u64 = 6;
const OF_SEQUENCE: std::ops::Range<u64> = 64..128;

/// The offsets have only to cancel, so they are wide enough for any two timestamps.
#[derive(Clone, Copy)]
struct Scale {
    /// Added to the clock's nanoseconds, it gives boot time.
    offset: i128,
    unit_ns: u32,
    /// If timestamps are differences: the last time, in the clock's unit.
    last: Option<u64>,
}

/// The clocks of a trace, or those of one sequence.
#[derive(Clone, Default)]
pub struct Clocks(HashMap<u64, Scale>);

pub enum Time {
    Known(Nanos),
    /// On a clock that no snapshot has.
    AsLogged(Nanos),
    Unknown,
}

fn bounded(time: i128) -> Nanos {
    time.clamp((-RAW_LIMIT).into(), RAW_LIMIT.into()) as Nanos
}

impl Clocks {
    /// What makes wall-clock time of boot time.
    pub fn base(&self) -> Option<Nanos> {
        self.0.get(&REALTIME).map(|realtime| bounded(-realtime.offset))
    }

    pub fn take_snapshot(&mut self, of_sequence: &mut Self, message: Fields) {
        let clocks = message.filter(|field| field.0 == snapshot::CLOCK).map(|(_, clock)| {
            let number = |field| clock.fields().number(field).unwrap_or(0);
            let (reading, unit_ns) =
                (number(snapshot::TIMESTAMP), u32::try_from(number(snapshot::UNIT_NS)).unwrap_or(1).max(1));
            let last = (number(snapshot::IS_INCREMENTAL) != 0).then_some(reading);
            (
                number(snapshot::ID),
                i128::from(reading) * i128::from(unit_ns),
                Scale { offset: 0, unit_ns, last },
            )
        });
        let clocks: Vec<(u64, i128, Scale)> = clocks.collect();
        let boot = clocks.iter().find(|clock| clock.0 == BOOTTIME).map(|clock| clock.1);
        let through_other = || clocks.iter().find_map(|&(id, now, _)| Some(now + self.0.get(&id)?.offset));
        // If nothing leads to boot time, another of the machine's clocks stands in for it.
        let stand_in = || {
            clocks
                .iter()
                .min_by_key(|clock| (OF_SEQUENCE.contains(&clock.0), clock.0 == REALTIME))
                .map(|clock| clock.1)
        };
        let Some(boot) = boot.or_else(through_other).or_else(stand_in) else { return };
        for (id, now, scale) in clocks {
            let clocks = if OF_SEQUENCE.contains(&id) { &mut *of_sequence } else { &mut *self };
            clocks.0.insert(id, Scale { offset: i128::from(bounded(boot)) - now, ..scale });
        }
    }

    /// Call it once for each packet that has a timestamp, as that may advance its clock.
    pub fn convert(&mut self, of_sequence: &mut Self, clock: u64, mut timestamp: u64) -> Time {
        let is_of_sequence = OF_SEQUENCE.contains(&clock);
        let has_snapshots = !self.0.is_empty();
        match if is_of_sequence { of_sequence.0.get_mut(&clock) } else { self.0.get_mut(&clock) } {
            Some(Scale { offset, unit_ns, last }) => {
                if let Some(last) = last {
                    *last = last.wrapping_add(timestamp);
                    timestamp = *last;
                }
                Time::Known(bounded(i128::from(timestamp) * i128::from(*unit_ns) + *offset))
            }
            None if is_of_sequence => Time::Unknown,
            None if clock == BOOTTIME || !has_snapshots => Time::Known(bounded(timestamp.into())),
            None => Time::AsLogged(bounded(timestamp.into())),
        }
    }
}
