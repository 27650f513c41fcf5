//! What a tracing session says that it lost.

use perfloom_model::Losses;

use super::fields::statistics;
use super::wire::Fields;
use crate::defects;

#[derive(Clone, Copy, Default)]
pub struct StatedLosses {
    chunks: u64,
    packets: u64,
}

impl StatedLosses {
    /// A session may give its statistics several times, and each time counts from its start.
    pub fn update(&mut self, message: Fields) {
        let total = |own: u32, of_buffers: &[u32]| {
            let buffers = message.values_of(statistics::BUFFER).flat_map(|buffer| buffer.fields());
            let counts =
                buffers.filter(|(number, _)| of_buffers.contains(number)).map(|(_, count)| count.number());
            counts.fold(message.number(own).unwrap_or(0), u64::saturating_add)
        };
        let of_chunks = [statistics::BUFFER_CHUNKS_OVERWRITTEN, statistics::BUFFER_CHUNKS_DISCARDED];
        self.chunks = self.chunks.max(total(statistics::CHUNKS_DISCARDED, &of_chunks));
        self.packets =
            self.packets.max(total(statistics::INVALID_PACKETS, &[statistics::BUFFER_PACKET_LOSSES]));
    }

    pub fn report(self, losses: &mut Losses) {
        losses.add(defects::LOST_CHUNKS, self.chunks, String::new);
        // The packets that follow a loss say so themselves, if any were kept.
        if !losses.has(defects::LOST_PACKETS) {
            losses.add(defects::LOST_PACKETS, self.packets, String::new);
        }
    }
}
