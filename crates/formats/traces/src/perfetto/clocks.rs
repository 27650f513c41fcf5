//! Takes each packet's timestamp to one clock, through the snapshots that came before it.

use foldhash::HashMap;
use perfloom_model::Nanos;

use super::fields::snapshot;
use super::wire::Fields;
use crate::capture::RAW_LIMIT;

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

/// One clock of a snapshot.
struct ClockReading {
    id: u64,
    nanos: i128,
    scale: Scale,
}

pub enum Time {
    /// The time is boot time.
    Converted(Nanos),
    /// The time is on a clock that no snapshot has.
    AsLogged(Nanos),
    Unknown,
}

fn bounded(time: i128) -> Nanos {
    time.clamp((-RAW_LIMIT).into(), RAW_LIMIT.into()) as Nanos
}

impl Clocks {
    /// The amount that turns boot time into wall-clock time, if a snapshot has both.
    pub fn base(&self) -> Option<Nanos> {
        self.0.get(&REALTIME).map(|realtime| bounded(-realtime.offset))
    }

    pub fn take_snapshot(&mut self, of_sequence: &mut Self, message: Fields) {
        let readings = message.values_of(snapshot::CLOCK).map(|clock| {
            let number = |field| clock.fields().number(field).unwrap_or(0);
            let ticks = number(snapshot::TIMESTAMP);
            let unit_ns = u32::try_from(number(snapshot::UNIT_NS)).unwrap_or(1).max(1);
            let last = (number(snapshot::IS_INCREMENTAL) != 0).then_some(ticks);
            ClockReading {
                id: number(snapshot::ID),
                nanos: i128::from(ticks) * i128::from(unit_ns),
                scale: Scale { offset: 0, unit_ns, last },
            }
        });
        let readings: Vec<ClockReading> = readings.collect();
        let boot = readings.iter().find(|clock| clock.id == BOOTTIME).map(|clock| clock.nanos);
        let through_other =
            || readings.iter().find_map(|clock| Some(clock.nanos + self.0.get(&clock.id)?.offset));
        // If nothing leads to boot time, another of the machine's clocks stands in for it.
        let stand_in = || {
            let best =
                readings.iter().min_by_key(|clock| (OF_SEQUENCE.contains(&clock.id), clock.id == REALTIME));
            best.map(|clock| clock.nanos)
        };
        let Some(boot) = boot.or_else(through_other).or_else(stand_in) else { return };
        for ClockReading { id, nanos: now, scale } in readings {
            let clocks = if OF_SEQUENCE.contains(&id) { &mut *of_sequence } else { &mut *self };
            clocks.0.insert(id, Scale { offset: i128::from(bounded(boot)) - now, ..scale });
        }
    }

    /// This must be called once for each packet that has a timestamp, as that may advance the packet's clock.
    pub fn convert(&mut self, of_sequence: &mut Self, clock: u64, mut timestamp: u64) -> Time {
        let is_of_sequence = OF_SEQUENCE.contains(&clock);
        let has_snapshots = !self.0.is_empty();
        match if is_of_sequence { of_sequence.0.get_mut(&clock) } else { self.0.get_mut(&clock) } {
            Some(Scale { offset, unit_ns, last }) => {
                if let Some(last) = last {
                    *last = last.wrapping_add(timestamp);
                    timestamp = *last;
                }
                Time::Converted(bounded(i128::from(timestamp) * i128::from(*unit_ns) + *offset))
            }
            None if is_of_sequence => Time::Unknown,
            None if clock == BOOTTIME || !has_snapshots => Time::Converted(bounded(timestamp.into())),
            None => Time::AsLogged(bounded(timestamp.into())),
        }
    }
}
