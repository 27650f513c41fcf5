//! Writes the object form, an event a line, with times in microseconds to three decimals.

use std::io::{self, Write};

use perfloom_model::{Nanos, Value};

use crate::export::{Layout, Slice};

/// How our own files start.
pub const SIGNATURE: &str = "{\"perfloom\":";

struct Events<'a, W> {
    out: &'a mut W,
    zero: Nanos,
    separator: &'static str,
}

impl<W: Write> Events<'_, W> {
    fn raw(&mut self, text: &str) -> io::Result<&mut Self> {
        self.out.write_all(text.as_bytes()).map(|()| self)
    }

    fn text(&mut self, text: &str) -> io::Result<&mut Self> {
        serde_json::to_writer(&mut *self.out, text)?;
        Ok(self)
    }

    fn integer(&mut self, number: impl itoa::Integer) -> io::Result<&mut Self> {
        self.raw(itoa::Buffer::new().format(number))
    }

    fn microseconds(&mut self, time: Nanos) -> io::Result<&mut Self> {
        self.integer(time / 1000)?.raw(".")?.raw(&itoa::Buffer::new().format(1000 + time % 1000)[1..])
    }

    fn value(&mut self, value: Value) -> io::Result<&mut Self> {
        match value {
            Value::Text(text) | Value::Link(text, _) => self.text(text),
            Value::Int(number) => self.integer(number),
            Value::Unsigned(number) | Value::Bytes(number) => self.integer(number),
            Value::Float(number) if number.is_finite() => {
                serde_json::to_writer(&mut *self.out, &number)?;
                Ok(self)
            }
            Value::Float(number) => self.text(&number.to_string()),
        }
    }

    /// Leaves the event's object open.
    fn open(&mut self, phase: &str, name: &str, (pid, tid): (u32, u32)) -> io::Result<&mut Self> {
        let separator = std::mem::replace(&mut self.separator, ",\n");
        self.raw(separator)?.raw("{\"ph\":\"")?.raw(phase)?.raw("\",\"name\":")?.text(name)?;
        self.raw(",\"pid\":")?.integer(pid)?.raw(",\"tid\":")?.integer(tid)
    }

    fn at(&mut self, time: Nanos) -> io::Result<&mut Self> {
        let time = time + self.zero;
        self.raw(",\"ts\":")?.microseconds(time)
    }

    fn close_with(&mut self, key: &str, value: Value) -> io::Result<()> {
        self.raw(",\"args\":{")?.text(key)?.raw(":")?.value(value)?.raw("}}").map(drop)
    }

    fn open_slice(&mut self, phase: &str, slice: &Slice) -> io::Result<&mut Self> {
        self.open(phase, slice.name, (slice.lane.pid, slice.lane.number))?.at(slice.start)?;
        self.raw(",\"cat\":")?.text(slice.category)
    }

    fn close_slice(&mut self, slice: &Slice) -> io::Result<()> {
        let (mut opener, mut closer) = (",\"args\":{", "}");
        slice.for_keys(|values| {
            let (key, _) = values[0];
            self.raw(opener)?.text(key)?.raw(":")?;
            (opener, closer) = (",", "}}");
            if let [(_, value)] = values {
                return self.value(*value).map(drop);
            }
            for (at, (_, value)) in values.iter().enumerate() {
                self.raw(if at == 0 { "[" } else { "," })?.value(*value)?;
            }
            self.raw("]").map(drop)
        })?;
        self.raw(closer).map(drop)
    }
}

pub fn write(layout: &Layout, out: &mut impl Write) -> io::Result<()> {
    // Times stay small, as most readers hold them in doubles.
    let zero = layout.zero(None);
    write!(out, "{SIGNATURE}{},\n\"displayTimeUnit\":\"ns\",", layout.manifest(zero)?)?;
    if let Some(epoch) = layout.profile.epoch_ns() {
        write!(out, "\"baseTimeNanoseconds\":{},", epoch.saturating_sub(zero))?;
    }
    let mut events = Events { out, zero, separator: "\n" };
    events.raw("\"traceEvents\":[")?;
    for (index, process) in (0..).zip(&layout.processes) {
        let task = (process.number, process.number);
        events.open("M", "process_name", task)?.close_with("name", Value::Text(&process.name))?;
        events.open("M", "process_sort_index", task)?.close_with("sort_index", Value::Int(index))?;
    }
    for (index, lane) in (0..).zip(&layout.lanes) {
        let task = (lane.pid, lane.number);
        events.open("M", "thread_name", task)?.close_with("name", Value::Text(&lane.title()))?;
        events.open("M", "thread_sort_index", task)?.close_with("sort_index", Value::Int(index))?;
    }
    layout.for_slices(|slice| -> io::Result<()> {
        events
            .open_slice("X", slice)?
            .raw(",\"dur\":")?
            .microseconds(slice.end - slice.start)?
            .close_slice(slice)?;
        let Some(span) = slice.span else { return Ok(()) };
        let leaving = layout.arrows_from(span).map(|arrow| ("s", arrow.leaves, arrow));
        for (phase, time, arrow) in
            leaving.chain(layout.arrows_into(span).map(|arrow| ("f", arrow.arrives, arrow)))
        {
            events.open(phase, arrow.kind.name(), (slice.lane.pid, slice.lane.number))?.at(time)?;
            events.raw(",\"cat\":\"cause\",\"id\":")?.integer(arrow.id)?;
            events.raw(if phase == "f" { ",\"bp\":\"e\"}" } else { "}" })?;
        }
        Ok(())
    })?;
    layout.for_marks(|mark| events.open_slice("i", mark)?.raw(",\"s\":\"t\"")?.close_slice(mark))?;
    for counter in &layout.counters {
        let key = if counter.unit.is_empty() { "value" } else { &counter.unit };
        for (time, value) in layout.points(counter) {
            events
                .open("C", &counter.title, (counter.pid, counter.number))?
                .at(time)?
                .close_with(key, Value::Float(value))?;
        }
    }
    events.raw("\n]}\n").map(drop)
}
