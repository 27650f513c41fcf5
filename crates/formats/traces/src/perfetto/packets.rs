//! Reads a file packet by packet, and keeps the state of each sequence.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use foldhash::HashMap;
use perfloom_input::stream::{BROKEN_STREAM, Stream};
use perfloom_input::{ReadError, ReadOptions};
use perfloom_model::{Defect, limits};
use perfloom_resources::memory::Checked;

use super::clocks::{BOOTTIME, Clocks, Time};
use super::events::{self, Sequence};
use super::fields::{PACKET, metadata, packet};
use super::statistics::StatedLosses;
use super::tracks::Tracks;
use super::wire::{Field, Fields};
use crate::capture::Capture;
use crate::{defects, manifest};

pub const FORMAT_NAME: &str = "Perfetto trace";

/// A packet has a tag and a length.
const LEAST_FRAMING_BYTES: u64 = 2;

/// The fields of a packet that we use. They come in any order, and take effect in this one.
#[derive(Default)]
struct Packet<'a> {
    length: usize,
    sequence: u64,
    flags: u64,
    is_first: bool,
    follows_loss: bool,
    has_config: bool,
    manifest: Option<&'a [u8]>,
    defaults: Option<Field<'a>>,
    snapshot: Option<Field<'a>>,
    statistics: Option<Field<'a>>,
    interned: Vec<Field<'a>>,
    timestamp: Option<u64>,
    clock: Option<u64>,
    descriptor: Option<Field<'a>>,
    event: Option<Field<'a>>,
    compressed: Option<(u32, &'a [u8])>,
    /// The number of a message that we do not read.
    other: Option<u32>,
}

impl<'a> Packet<'a> {
    fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (mut found, mut fields) = (Self { length: bytes.len(), ..Self::default() }, Fields::new(bytes));
        for (number, field) in fields.by_ref() {
            match number {
                packet::SEQUENCE => found.sequence = field.number(),
                packet::FLAGS => found.flags |= field.number(),
                packet::STATE_CLEARED if field.number() != 0 => found.flags |= packet::CLEARS_STATE,
                packet::FIRST_ON_SEQUENCE => found.is_first = field.number() != 0,
                packet::PREVIOUS_DROPPED => found.follows_loss = field.number() != 0,
                packet::TRACE_CONFIG => found.has_config = true,
                packet::DEFAULTS => found.defaults = Some(field),
                packet::CLOCK_SNAPSHOT => found.snapshot = Some(field),
                packet::STATISTICS => found.statistics = Some(field),
                packet::INTERNED => found.interned.push(field),
                packet::TIMESTAMP => found.timestamp = Some(field.number()),
                packet::CLOCK => found.clock = Some(field.number()),
                packet::TRACK_DESCRIPTOR => found.descriptor = Some(field),
                packet::TRACK_EVENT => found.event = Some(field),
                packet::ZLIB_PACKETS | packet::ZSTD_PACKETS => {
                    found.compressed = Some((number, field.bytes()))
                }
                packet::CHROME_EVENTS => {
                    if field.fields().any(|(inner, _)| inner != metadata::ENTRY) {
                        found.other = Some(number);
                    }
                    let entry = field.fields().get(metadata::ENTRY).map(Field::fields);
                    let is_ours = |entry: &Fields| {
                        entry.get(metadata::NAME).is_some_and(|name| name.text() == manifest::KEY)
                    };
                    found.manifest =
                        entry.filter(is_ours).and_then(|entry| entry.get(metadata::TEXT)).map(Field::bytes);
                }
                _ if matches!(field, Field::Bytes(_)) && !packet::BOOKKEEPING.contains(&number) => {
                    found.other = Some(number)
                }
                _ => {}
            }
        }
        (!fields.is_broken).then_some(found)
    }
}

/// One tracing session. A file has several if those of several ranks were put end to end.
struct Part {
    capture: Capture,
    tracks: Tracks,
    sequences: HashMap<u64, Sequence>,
    has_config: bool,
    stated_losses: StatedLosses,
}

struct Reader<'a> {
    path: &'a Path,
    options: &'a ReadOptions,
    clocks: Clocks,
    part: Part,
    done: Vec<Capture>,
    /// How many more bytes the file's packed packets may unpack to.
    unpackable_bytes: u64,
}

impl Part {
    fn new(path: &Path, options: &ReadOptions) -> Self {
        let capture = Capture::new(FORMAT_NAME, path, options);
        Self {
            capture,
            tracks: Tracks::default(),
            sequences: HashMap::default(),
            has_config: false,
            stated_losses: StatedLosses::default(),
        }
    }

    fn finish(mut self, clocks: &Clocks) -> Capture {
        self.capture.base = self.capture.base.or(clocks.base());
        self.stated_losses.report(&mut self.capture.losses);
        self.tracks.describe(&mut self.capture);
        self.capture
    }
}

pub fn read(path: &Path, options: &ReadOptions) -> Result<Vec<Capture>, ReadError> {
    let stream = Stream::open(path, &options.progress).map_err(ReadError::unreadable(path))?;
    let mut stream = BufReader::with_capacity(1 << 16, stream);
    let unpackable_bytes = limits::most_unpacked(path.metadata().map_err(ReadError::unreadable(path))?.len());
    let mut reader = Reader {
        path,
        options,
        clocks: Clocks::default(),
        part: Part::new(path, options),
        done: Vec::new(),
        unpackable_bytes,
    };
    if let Err(defect) = reader.packets(&mut stream, false) {
        reader.part.capture.losses.note(defect);
    }
    stream.get_ref().report(&mut reader.part.capture.losses);
    reader.done.push(reader.part.finish(&reader.clocks));
    Ok(reader.done)
}

fn varint(input: &mut dyn BufRead) -> Result<u64, Defect> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.fill_buf().map_err(|_| BROKEN_STREAM)?.first().ok_or(defects::CUT)?;
        input.consume(1);
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(BROKEN_STREAM)
}

impl Reader<'_> {
    /// Stops where the framing is broken, as nothing marks where the next packet starts.
    fn packets(&mut self, input: &mut dyn BufRead, is_inflated: bool) -> Result<(), Defect> {
        let mut bytes = Vec::new();
        while !input.fill_buf().map_err(|_| BROKEN_STREAM)?.is_empty() {
            let mut tag = varint(input)?;
            // Omnitrace leaves a zero byte between the two pieces that it joins.
            if tag == 0 {
                if input.fill_buf().map_err(|_| BROKEN_STREAM)?.is_empty() {
                    break;
                }
                tag = varint(input)?;
            }
            let length = varint(input)?;
            if tag != u64::from(PACKET << 3 | 2) {
                return Err(BROKEN_STREAM);
            }
            if length > limits::PACKET.most as u64 {
                self.part.capture.losses.beyond(limits::PACKET);
                return Err(BROKEN_STREAM);
            }
            bytes.clear();
            if is_inflated {
                self.unpackable_bytes = self.unpackable_bytes.saturating_sub(length + LEAST_FRAMING_BYTES);
            }
            if input.take(length).read_to_end(&mut bytes).ok() != Some(length as usize) {
                return Err(defects::CUT);
            }
            match Packet::decode(&bytes).filter(|packet| !(is_inflated && packet.compressed.is_some())) {
                Some(packet) => self.packet(packet),
                None => self.part.capture.losses.note(defects::BAD_RECORD),
            }
        }
        Ok(())
    }

    fn inflate(&mut self, number: u32, bytes: &[u8]) {
        if self.unpackable_bytes == 0 {
            return self.part.capture.losses.beyond(limits::UNPACKING);
        }
        let inflated: Box<dyn Read> = match number {
            packet::ZLIB_PACKETS => Box::new(flate2::bufread::ZlibDecoder::new(bytes)),
            _ => match zstd::Decoder::with_buffer(bytes) {
                Ok(decoder) => Box::new(Checked(decoder)),
                Err(_) => return self.part.capture.losses.note(defects::BAD_RECORD),
            },
        };
        let mut inflated = BufReader::new(limits::PACKET.guard(inflated));
        match self.packets(&mut inflated, true) {
            Ok(()) => {}
            Err(_) if inflated.get_ref().is_spent() => self.part.capture.losses.beyond(limits::PACKET),
            Err(defect) => self.part.capture.losses.note(defect),
        }
    }

    fn packet(&mut self, packet: Packet) {
        if let Some((number, bytes)) = packet.compressed {
            return self.inflate(number, bytes);
        }
        let Part { capture, sequences, has_config, .. } = &self.part;
        let starts_again = packet.manifest.is_some()
            || (packet.has_config && (*has_config || capture.restored.is_some()))
            || (packet.is_first
                && sequences.get(&packet.sequence).is_some_and(|sequence| sequence.has_events));
        // The snapshots that open a part come before what shows it to be one, so the clocks stay.
        if starts_again && !capture.is_empty() {
            let part = std::mem::replace(&mut self.part, Part::new(self.path, self.options));
            self.done.push(part.finish(&self.clocks));
        }
        let Part { capture, tracks, sequences, has_config, stated_losses } = &mut self.part;
        packet.statistics.into_iter().for_each(|statistics| stated_losses.update(statistics.fields()));
        *has_config |= packet.has_config;
        if let Some(manifest) = packet.manifest {
            capture.restore(manifest);
        }

        let is_known = sequences.contains_key(&packet.sequence);
        let sequence = sequences.entry(packet.sequence).or_default();
        if packet.follows_loss && is_known && !packet.is_first {
            capture.losses.note(defects::LOST_PACKETS);
            sequence.is_valid = false;
        }
        if packet.flags & packet::CLEARS_STATE != 0 {
            sequence.clear();
            tracks.reset_sums(packet.sequence);
        }
        if packet.flags & packet::NEEDS_STATE != 0 && !sequence.is_valid {
            return capture.losses.note(defects::LOST_STATE);
        }
        if let Some(defaults) = packet.defaults {
            sequence.set_defaults(defaults.fields());
        }
        if let Some(snapshot) = packet.snapshot {
            self.clocks.take_snapshot(&mut sequence.clocks, snapshot.fields());
        }
        sequence.texts.earn(packet.length);
        packet.interned.iter().for_each(|interned| sequence.texts.intern(interned.fields()));
        let clock = packet.clock.or(sequence.default_clock).unwrap_or(BOOTTIME);
        let time =
            packet.timestamp.map(|timestamp| self.clocks.convert(&mut sequence.clocks, clock, timestamp));
        if let Some(descriptor) = packet.descriptor {
            tracks.add(descriptor.fields());
        }
        if let Some(number) = packet.other {
            capture.losses.add(defects::UNSUPPORTED, 1, || format!("first in field {number} of a packet"));
        }

        let Some(event) = packet.event else { return };
        let time = match time {
            Some(Time::Converted(time)) => time,
            Some(Time::AsLogged(time)) => {
                capture.losses.note(defects::UNKNOWN_CLOCK);
                time
            }
            Some(Time::Unknown) => return capture.losses.note(defects::LOST_STATE),
            None => return capture.losses.note(defects::BAD_RECORD),
        };
        // All events share one base, so that a step of the wall clock changes no duration.
        capture.base = capture.base.or_else(|| self.clocks.base());
        sequence.has_events = true;
        events::record(capture, tracks, packet.sequence, sequence, event.fields(), time);
        sequence.texts.report(&mut capture.losses);
    }
}
