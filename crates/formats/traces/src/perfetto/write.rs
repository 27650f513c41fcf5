//! Writes one sequence of track events, with interned names and absolute timestamps.

use std::convert::Infallible;
use std::io::{self, Write};

use foldhash::HashMap;
use perfloom_model::{Nanos, SpanId, TrackKind, Value};

use super::fields::*;
use super::wire::Encoder;
use crate::export::{Lane, Layout, Slice};
use crate::manifest;

/// Lanes and counters have their numbers for uuids, and a process may share its number with a lane.
fn process_uuid(pid: u32) -> u64 {
    1 << 32 | u64::from(pid)
}

#[derive(Default)]
struct Interned {
    /// The id of each interned text, by the field of its table.
    ids: HashMap<u32, HashMap<Box<str>, u64>>,
    /// The entries that the packet in the making must bring.
    new: Encoder,
}

impl Interned {
    fn id(&mut self, table: u32, text: &str) -> u64 {
        let ids = self.ids.entry(table).or_default();
        ids.get(text).copied().unwrap_or_else(|| {
            let id = ids.len() as u64 + 1;
            ids.insert(text.into(), id);
            self.new.message(table, |entry| _ = entry.number(interned::ID, id).text(interned::TEXT, text));
            id
        })
    }

    fn describe(&mut self, event: &mut Encoder, slice: &Slice) {
        event.number(event::NAME_ID, self.id(interned::NAMES, slice.name));
        if !slice.category.is_empty() {
            event.number(event::CATEGORY_IDS, self.id(interned::CATEGORIES, slice.category));
        }
        let Ok(()) = slice.for_keys(|values| {
            event.message(event::ANNOTATION, |annotation| {
                let (key, _) = values[0];
                annotation.number(annotation::NAME_ID, self.id(interned::KEYS, key));
                match values {
                    [(_, value)] => encode(annotation, *value),
                    _ => {
                        for &(_, value) in values {
                            annotation.message(annotation::ITEM, |item| encode(item, value));
                        }
                    }
                }
            });
            Ok::<(), Infallible>(())
        });
    }
}

fn encode(annotation: &mut Encoder, value: Value) {
    match value {
        Value::Text(text) | Value::Link(text, _) => annotation.text(annotation::TEXT, text),
        Value::Int(number) => annotation.number(annotation::INT, number as u64),
        Value::Unsigned(number) | Value::Bytes(number) => annotation.number(annotation::UNSIGNED, number),
        Value::Float(number) => annotation.fixed(annotation::DOUBLE, number.to_bits()),
    };
}

/// A slice whose end is yet to be written.
struct Open {
    span: Option<SpanId>,
    start: Nanos,
    end: Nanos,
}

struct Packets<'a, W> {
    layout: &'a Layout<'a>,
    out: &'a mut W,
    zero: Nanos,
    bytes: Encoder,
    interned: Interned,
}

impl<W: Write> Packets<'_, W> {
    fn packet(&mut self, fill: impl FnOnce(&mut Encoder, &mut Interned)) -> io::Result<()> {
        self.bytes.0.clear();
        self.bytes.message(PACKET, |packet| {
            fill(packet, &mut self.interned);
            packet.number(packet::SEQUENCE, 1);
            if !self.interned.new.0.is_empty() {
                packet.message(packet::INTERNED, |tables| tables.0.append(&mut self.interned.new.0));
            }
        });
        self.out.write_all(&self.bytes.0)
    }

    fn descriptor(&mut self, uuid: u64, fill: impl FnOnce(&mut Encoder)) -> io::Result<()> {
        self.packet(|packet, _| {
            _ = packet.message(packet::TRACK_DESCRIPTOR, |track| fill(track.number(descriptor::UUID, uuid)))
        })
    }

    fn event(
        &mut self,
        kind: u64,
        track: u32,
        time: Nanos,
        fill: impl FnOnce(&mut Encoder, &mut Interned),
    ) -> io::Result<()> {
        let timestamp = (time + self.zero) as u64;
        self.packet(|packet, interned| {
            packet.number(packet::TIMESTAMP, timestamp).number(packet::FLAGS, packet::NEEDS_STATE);
            packet.message(packet::TRACK_EVENT, |event| {
                fill(event.number(event::TYPE, kind).number(event::TRACK, track.into()), interned);
            });
        })
    }

    fn descriptors(&mut self) -> io::Result<()> {
        let layout = self.layout;
        for process in &layout.processes {
            self.descriptor(process_uuid(process.number), |track| {
                track.message(descriptor::PROCESS, |task| {
                    task.number(task::PID, process.number.into()).text(task::PROCESS_NAME, &process.name);
                });
            })?;
        }
        for lane in &layout.lanes {
            let is_thread = layout.profile.tracks.kind[lane.track] == TrackKind::THREAD
                && lane.level == 0
                && !lane.is_stacks;
            self.descriptor(lane.number.into(), |track| {
                track.number(descriptor::PARENT, process_uuid(lane.pid));
                // The viewer shows the levels of a track as one, since they have one name.
                match is_thread {
                    false => track.text(descriptor::NAME, &lane.name),
                    true => track.message(descriptor::THREAD, |task| {
                        task.number(task::PID, lane.pid.into()).number(task::TID, lane.number.into());
                        task.text(task::THREAD_NAME, &lane.name);
                    }),
                };
            })?;
        }
        layout.counters.iter().try_for_each(|series| {
            self.descriptor(series.number.into(), |track| {
                track
                    .number(descriptor::PARENT, process_uuid(series.pid))
                    .text(descriptor::NAME, &series.title);
                track.message(descriptor::COUNTER, |about| {
                    match counter::UNITS.iter().position(|&unit| unit == series.unit) {
                        Some(known) => about.number(counter::UNIT, known as u64),
                        None => about.text(counter::UNIT_NAME, &series.unit),
                    };
                });
            })
        })
    }

    fn begin(&mut self, slice: &Slice) -> io::Result<()> {
        let layout = self.layout;
        self.event(event::BEGIN, slice.lane.number, slice.start, |event, interned| {
            interned.describe(event, slice);
            let Some(span) = slice.span else { return };
            layout.arrows_from(span).for_each(|arrow| _ = event.fixed(event::FLOWS, arrow.id));
            let arriving = layout.arrows_into(span).filter(|arrow| arrow.leaves < slice.start);
            arriving.for_each(|arrow| _ = event.fixed(event::ENDING_FLOWS, arrow.id));
        })
    }

    /// Ends the slices of a lane that are over at `time`. An arrow that left while one of them ran
    /// arrives with its end.
    fn end_until(&mut self, lane: &Lane, open: &mut Vec<Open>, time: Nanos) -> io::Result<()> {
        let layout = self.layout;
        while let Some(Open { span, start, end }) = open.pop_if(|slice| slice.end <= time) {
            self.event(event::END, lane.number, end, |event, _| {
                let arriving = span.into_iter().flat_map(|span| layout.arrows_into(span));
                arriving
                    .filter(|arrow| arrow.leaves >= start)
                    .for_each(|arrow| _ = event.fixed(event::ENDING_FLOWS, arrow.id));
            })?;
        }
        Ok(())
    }
}

pub fn write(layout: &Layout, out: &mut impl Write) -> io::Result<()> {
    let zero = layout.zero(layout.profile.epoch_ns());
    let manifest = layout.manifest(zero)?;
    let mut packets = Packets { layout, out, zero, bytes: Encoder::default(), interned: Interned::default() };
    packets.packet(|packet, _| {
        packet.message(packet::CHROME_EVENTS, |bundle| {
            bundle.message(metadata::ENTRY, |entry| {
                _ = entry.text(metadata::NAME, manifest::KEY).text(metadata::TEXT, &manifest)
            });
        });
        packet.number(packet::TIMESTAMP, zero as u64).number(packet::FLAGS, packet::CLEARS_STATE);
    })?;
    packets.descriptors()?;

    let mut open: Vec<Vec<Open>> = layout.lanes.iter().map(|_| Vec::new()).collect();
    layout.for_slices(|slice| {
        let (open, &Slice { span, start, end, .. }) = (&mut open[slice.lane_index], slice);
        packets.end_until(slice.lane, open, start)?;
        open.push(Open { span, start, end });
        packets.begin(slice)
    })?;
    layout
        .lanes
        .iter()
        .zip(&mut open)
        .try_for_each(|(lane, open)| packets.end_until(lane, open, Nanos::MAX))?;
    layout.for_marks(|mark| {
        packets.event(event::INSTANT, mark.lane.number, mark.start, |event, interned| {
            interned.describe(event, mark)
        })
    })?;
    for counter in &layout.counters {
        for (time, value) in layout.points(counter) {
            packets.event(event::COUNTER, counter.number, time, |event, _| {
                _ = event.fixed(event::DOUBLE_VALUE, value.to_bits())
            })?;
        }
    }
    Ok(())
}
