//! Writes the events of a location.

use std::io;
use std::path::Path;

use perfloom_model::{Nanos, SeriesId};

use super::event_file::{EventFile, Written};
use super::lanes::{Entry, Lane};
use super::layout::{Content, Layout};
use super::mpi_events::{MpiWriter, TimedTask};
use super::names::Names;
use super::traffic::{Step, Task, Traffic};
use crate::extensions::OwnAttribute;
use crate::wire::Ref;
use crate::wire::codes::{event, value_type};

/// The references of the metrics of counter number `counter`. Classes and instances share one range.
pub fn metric_class(counter: Ref) -> Ref {
    2 * counter
}

pub fn metric_instance(counter: Ref) -> Ref {
    2 * counter + 1
}

struct OpenSpan {
    region: Ref,
    start: Nanos,
    end: Nanos,
    /// How many of the waiting tasks belong to the spans around this one.
    outer_tasks: usize,
}

struct Reading {
    time: Nanos,
    metric: Ref,
    value: f64,
}

pub struct EventWriter<'a> {
    layout: &'a Layout<'a>,
    names: &'a Names<'a>,
    mpi: MpiWriter<'a>,
    file: EventFile<'a>,
    open: Vec<OpenSpan>,
    /// The tasks of the open spans that are still to be written. The innermost span's next one is the last.
    waiting: Vec<TimedTask>,
}

impl<'a> EventWriter<'a> {
    pub fn create(
        path: &Path,
        layout: &'a Layout,
        names: &'a Names,
        traffic: &'a Traffic,
    ) -> io::Result<Self> {
        let (file, mpi) = (EventFile::create(path, layout)?, MpiWriter { layout, traffic });
        Ok(Self { layout, names, mpi, file, open: Vec::new(), waiting: Vec::new() })
    }

    pub fn write(mut self, content: &Content) -> io::Result<Written> {
        match content {
            Content::Spans(lane) => self.write_spans(lane)?,
            Content::Counters { series, first_number } => self.write_counters(series, *first_number)?,
            Content::Sends(messages) => self.write_sends(messages)?,
        }
        self.file.finish()
    }

    fn write_spans(&mut self, lane: &Lane) -> io::Result<()> {
        let profile = self.layout.profile;
        for &Entry { span, depth } in lane {
            let (start, end) = profile.placed(span);
            self.leave_down_to(depth as usize)?;
            self.write_tasks_until(start)?;

            let region = self.names.region(profile.spans.label[span]);
            if let Some(bytes) = profile.size_of(span) {
                self.file.add_own_attribute(OwnAttribute::Bytes, bytes);
            }
            for (key, value) in profile.attributes_of(span) {
                self.file.add_attribute(self.names.attribute_value(key, value));
            }
            self.file.advance_to(start);
            self.file.record.begin(event::ENTER).u32(region);
            self.file.write()?;

            let outer_tasks = self.waiting.len();
            let tasks = self.mpi.traffic.tasks_of(span).iter();
            self.waiting.extend(tasks.map(|&task| self.mpi.schedule(task, start, end)));
            self.waiting[outer_tasks..].sort_unstable_by(|a, b| b.cmp(a));
            self.open.push(OpenSpan { region, start, end, outer_tasks });
        }
        self.leave_down_to(0)
    }

    /// An event belongs to the innermost region, so a task whose time falls inside a child comes after that.
    fn write_tasks_until(&mut self, time: Nanos) -> io::Result<()> {
        let Some(innermost) = self.open.last() else { return Ok(()) };
        while self.waiting.len() > innermost.outer_tasks
            && let Some(task) = self.waiting.pop_if(|task| task.time <= time)
        {
            self.mpi.write(&mut self.file, task, Some(innermost.start))?;
        }
        Ok(())
    }

    fn leave_down_to(&mut self, depth: usize) -> io::Result<()> {
        while let Some(&OpenSpan { region, end, .. }) = self.open.last().filter(|_| self.open.len() > depth) {
            self.write_tasks_until(end)?;
            self.file.advance_to(end);
            self.file.record.begin(event::LEAVE).u32(region);
            self.file.write()?;
            self.open.pop();
        }
        Ok(())
    }

    fn write_sends(&mut self, messages: &[usize]) -> io::Result<()> {
        let schedule = |&row: &usize| {
            self.mpi.schedule(Task { step: Step::Send, row: row as u32 }, Nanos::MIN, Nanos::MAX)
        };
        let mut sends: Vec<TimedTask> = messages.iter().map(schedule).collect();
        sends.sort_unstable();
        sends.into_iter().try_for_each(|send| self.mpi.write(&mut self.file, send, None))
    }

    fn write_counters(&mut self, all_series: &[SeriesId], first_number: Ref) -> io::Result<()> {
        let profile = self.layout.profile;
        let mut readings = Vec::new();
        for (counter, &series) in (first_number..).zip(all_series) {
            let (map, metric) = (profile.time_map(profile.series.track[series]), metric_instance(counter));
            let points = profile.points_of(series);
            readings.extend(points.map(|point| Reading {
                time: map.place(point.time),
                metric,
                value: point.value,
            }));
        }
        readings.sort_by_key(|reading| reading.time);
        for Reading { time, metric, value } in readings {
            let number_of_values = 1;
            self.file.advance_to(time);
            self.file.record.begin(event::METRIC).u32(metric).u8(number_of_values);
            self.file.record.u8(value_type::DOUBLE).u64(value.to_bits());
            self.file.write()?;
        }
        Ok(())
    }
}
