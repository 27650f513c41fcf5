//! The kind and the unit of a metric whose name has HPCToolkit's form, `QUANTITY (unit)`.
//! Our own recordings and exports name their metrics in the same way.

use crate::codes::{MetricKind, Unit};
use crate::vocabulary::metric::{ALLOCATED_BYTES, BLOCKED_TIME, LIVE_BYTES, PEAK_BYTES};

const KINDS_BY_PREFIX: [(&str, MetricKind); 8] = [
    ("CPUTIME", MetricKind::CPU_TIME),
    ("REALTIME", MetricKind::REAL_TIME),
    ("WALLCLOCK", MetricKind::REAL_TIME),
    ("WALLTIME", MetricKind::TRACED_TIME),
    (BLOCKED_TIME, MetricKind::BLOCKED_TIME),
    (ALLOCATED_BYTES, MetricKind::ALLOCATED_BYTES),
    (PEAK_BYTES, MetricKind::PEAK_BYTES),
    (LIVE_BYTES, MetricKind::LIVE_BYTES),
];

const UNITS_BY_SUFFIX: [(&str, Unit); 5] = [
    ("(sec)", Unit::SECONDS),
    ("(s)", Unit::SECONDS),
    ("(usec)", Unit::MICROSECONDS),
    ("(us)", Unit::MICROSECONDS),
    ("(B)", Unit::BYTES),
];

/// The metrics of HPCToolkit's memory and I/O sources have this word in their names, and no suffix.
const BYTES_WORD: &str = "Bytes";

#[derive(Debug, PartialEq)]
pub(crate) struct MetricName<'a> {
    /// The name without its unit.
    pub quantity: &'a str,
    pub kind: MetricKind,
    pub unit: Unit,
}

impl<'a> MetricName<'a> {
    pub fn parse(name: &'a str) -> Self {
        let by_prefix = KINDS_BY_PREFIX.iter().find(|(prefix, _)| name.starts_with(prefix));
        let kind = by_prefix.map_or(MetricKind::OTHER, |&(_, kind)| kind);
        for (suffix, unit) in UNITS_BY_SUFFIX {
            if let Some(quantity) = name.strip_suffix(suffix) {
                return Self { quantity: quantity.trim_end(), kind, unit };
            }
        }
        Self { quantity: name, kind, unit: if name.contains(BYTES_WORD) { Unit::BYTES } else { Unit::COUNT } }
    }
}

#[test]
fn a_name_gives_its_kind_and_its_unit_apart() {
    let cases = [
        ("CPUTIME (sec)", "CPUTIME", MetricKind::CPU_TIME, Unit::SECONDS),
        ("WALLCLOCK (us)", "WALLCLOCK", MetricKind::REAL_TIME, Unit::MICROSECONDS),
        ("BLOCKTIME (sec)", "BLOCKTIME", MetricKind::BLOCKED_TIME, Unit::SECONDS),
        ("GKER (s)", "GKER", MetricKind::OTHER, Unit::SECONDS),
        ("GXCOPY:H2D (B)", "GXCOPY:H2D", MetricKind::OTHER, Unit::BYTES),
        ("Bytes Allocated", "Bytes Allocated", MetricKind::OTHER, Unit::BYTES),
        ("cycles (Sum)", "cycles (Sum)", MetricKind::OTHER, Unit::COUNT),
    ];
    for (name, quantity, kind, unit) in cases {
        assert_eq!(MetricName::parse(name), MetricName { quantity, kind, unit });
    }
}
