//! What the monitor wrote of the job's GPUs.

use std::collections::BTreeMap;

use perfloom_model::vocabulary::counter;
use perfloom_model::{Losses, Shape};
use perfloom_recording_codec::{Record, gpu};

use crate::defects;
use crate::fields::{Writer, text, time};
use crate::monitor::Curve;

/// In the order of [`Gpu::curves`].
pub const GPU_COUNTERS: [(&str, &str, Shape); 4] = [
    (counter::GPU_BUSY, "percent", Shape::RATE),
    (counter::GPU_MEMORY, "bytes", Shape::SAMPLED),
    (counter::GPU_MEMORY_IN_USE, "bytes", Shape::SAMPLED),
    (counter::GPU_POWER, "watts", Shape::SAMPLED),
];

#[derive(Default)]
pub struct Gpu {
    pub index: u64,
    pub uuid: String,
    pub name: String,
    pub capacity: u64,
    pub is_granted: bool,
    pub was_held: bool,
    pub curves: [Curve; GPU_COUNTERS.len()],
    last_time: u64,
}

/// By the recorder's number.
#[derive(Default)]
pub struct GpuLog(pub BTreeMap<u64, Gpu>);

impl GpuLog {
    /// `None` if the record cannot be right.
    pub fn add(&mut self, record: Record, writer: &Writer, losses: &mut Losses) -> Option<()> {
        match record {
            Record::Gpu { number, index, is_granted, capacity, uuid, name } => {
                let gpu = self.0.entry(number).or_default();
                (gpu.index, gpu.is_granted, gpu.capacity) = (index, is_granted != 0, capacity);
                (gpu.uuid, gpu.name) = (text(uuid), text(name));
            }
            Record::GpuSample {
                number,
                time: at,
                is_held,
                busy_percent,
                own_bytes,
                used_bytes,
                milliwatts,
            } => {
                let gpu = self.0.entry(number).or_default();
                let now = time(at).filter(|&now| now >= writer.started && at >= gpu.last_time)?;
                gpu.last_time = at;
                gpu.was_held |= is_held != 0;
                let [busy, own, used, power] = [busy_percent, own_bytes, used_bytes, milliwatts]
                    .map(|field| gpu::value(field).map(|it| it as f64));
                let values =
                    [busy.map(|percent| percent.min(100.0)), own, used, power.map(|power| power / 1e3)];
                for (curve, value) in gpu.curves.iter_mut().zip(values) {
                    value.into_iter().for_each(|value| curve.push(now, value));
                }
            }
            Record::GpuLoss { cause } => losses.add(defects::UNREAD_GPUS, 1, || text(cause)),
            _ => {}
        }
        Some(())
    }
}
