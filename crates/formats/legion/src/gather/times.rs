//! Taking times out of a record, with their range and order checked.

use perfloom_model::{Losses, Nanos, TIME_LIMIT};

use crate::defects;
use crate::wire::{Field, Record};

/// The given time fields, or `None` if one is out of range.
#[inline]
pub fn times<const N: usize>(record: Record, fields: [Field; N], losses: &mut Losses) -> Option<[Nanos; N]> {
    let times = fields.map(|field| record.get(field));
    if times.iter().any(|&time| time >= TIME_LIMIT as u64) {
        losses.note(defects::TIME_OUT_OF_RANGE);
        return None;
    }
    Some(times.map(|time| time as Nanos))
}

/// Like [`times`], for fields that must not decrease. The one before last (a start) is trusted.
#[inline]
pub fn ordered_times<const N: usize>(
    record: Record,
    fields: [Field; N],
    losses: &mut Losses,
) -> Option<[Nanos; N]> {
    let mut times = times(record, fields, losses)?;
    if !times.is_sorted() {
        losses.note(defects::TIMES_OUT_OF_ORDER);
        times[N - 1] = times[N - 1].max(times[N - 2]);
        for at in (0..N - 2).rev() {
            times[at] = times[at].min(times[at + 1]);
        }
    }
    Some(times)
}
