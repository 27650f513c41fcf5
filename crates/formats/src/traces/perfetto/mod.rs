//! Perfetto's protobuf traces, as its SDK, rocprof-sys and rocprofv3 write them.

mod clocks;
mod events;
mod fields;
mod packets;
mod tracks;
mod wire;
mod write;

use fields::packet;
use wire::{Field, Fields};
pub use write::write;

use crate::registry::Format;

pub(crate) const FORMAT: Format = Format {
    name: "Perfetto trace",
    recognises,
    read: |files, options| super::read_all(files, options, packets::read),
};

/// A trace has no magic number, and its first byte is a newline. So its first packets must decode,
/// and have fields that only packets have.
fn recognises(head: &[u8]) -> bool {
    let mut packets = Fields::new(head);
    let mut is_telling = false;
    for (number, field) in packets.by_ref().take(4) {
        let (fields::PACKET, Field::Bytes(bytes)) = (number, field) else { return false };
        let mut fields = Fields::new(bytes);
        is_telling |= fields.by_ref().fold(false, |is_telling, field| {
            is_telling
                | match field {
                    (packet::SEQUENCE | packet::TIMESTAMP, Field::Number(_)) => true,
                    (number, Field::Bytes(_)) => packet::TELLING.contains(&number),
                    _ => false,
                }
        });
        if fields.is_broken {
            return false;
        }
    }
    // Text seldom gets this far, and never has a control character this early.
    let is_binary =
        || head.iter().take(256).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    is_export(head) || (is_telling && is_binary())
}

/// Our first packet is the manifest, whose text starts within a few bytes.
pub(super) fn is_export(head: &[u8]) -> bool {
    head.starts_with(b"\n")
        && memchr::memmem::find(&head[..head.len().min(40)], b"\x0a\x08perfloom\x12").is_some()
}
