//! Perfetto's protobuf traces, as its SDK, rocprof-sys and rocprofv3 write them.

mod clocks;
mod events;
mod fields;
mod packets;
mod statistics;
mod texts;
mod tracks;
mod wire;
mod write;

use std::path::PathBuf;

use perfloom_input::{Division, Foreign, Format, ReadError, ReadOptions};
use perfloom_model::{Detail, Profile};

use crate::files::read_all;
use fields::packet;
use packets::FORMAT_NAME;
use wire::{Field, Fields};
pub use write::write;

pub struct PerfettoTrace;

/// An XPlane file is framed as a trace is. Each plane starts with an id, unless that is 0, and then its name.
fn is_xplane(head: &[u8]) -> bool {
    const NAMES: [&[u8]; 3] = [b"/device:", b"/host:", b"Task Environment"];
    let Some(mut plane) = head.strip_prefix(b"\n") else { return false };
    // The plane may be far longer than the head, so its length is passed over.
    if prost::encoding::decode_varint(&mut plane).is_err() {
        return false;
    }
    let name = Fields::new(plane).take(2).find(|&(number, _)| number == 2);
    name.is_some_and(|(_, name)| NAMES.iter().any(|start| name.bytes().starts_with(start)))
}

impl Format for PerfettoTrace {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        // A trace has no magic number, and its first byte is a newline. So its first packets must decode,
        // and have fields that only packets have.
        let mut packets = Fields::new(head);
        let mut is_telling = false;
        for (number, field) in packets.by_ref().take(4) {
            let (fields::PACKET, Field::Bytes(bytes)) = (number, field) else { return false };
            let mut fields = Fields::new(bytes);
            for field in fields.by_ref() {
                is_telling |= match field {
                    // Other formats start their messages with an id, but the first fields of a packet are messages.
                    (1 | 2, Field::Number(_)) => return false,
                    (packet::SEQUENCE | packet::TIMESTAMP, Field::Number(_)) => true,
                    (number, Field::Bytes(_)) => packet::TELLING.contains(&number),
                    _ => false,
                };
            }
            if fields.is_broken {
                return false;
            }
        }
        // Text seldom gets this far, and never has a control character this early.
        let is_binary =
            || head.iter().take(256).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
        self.is_export(head) || (is_telling && is_binary())
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        read_all(files, options, packets::read)
    }

    fn foreign(&self, head: &[u8]) -> Option<Foreign> {
        is_xplane(head).then_some(Foreign {
            what: "an XPlane file of TensorFlow's or JAX's profiler",
            advice: "give the .trace.json.gz that is written beside it",
        })
    }

    fn usual_endings(&self) -> &'static [&'static str] {
        &[".pftrace", ".perfetto-trace"]
    }

    fn is_export(&self, head: &[u8]) -> bool {
        // Our first packet is the manifest, whose text starts within a few bytes.
        head.starts_with(b"\n")
            && memchr::memmem::find(&head[..head.len().min(40)], b"\x0a\x08perfloom\x12").is_some()
    }

    fn division(&self, _: Detail) -> Division {
        Division::Gathered
    }
}
