//! Counters, arguments, marks and allocations.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::*;

use super::parts::{Event, Part, Parts, Pmc, text_of};
use super::spans::{own_name, with_value};
use crate::capture::{Counter, LaneId, MarkDetails};
use crate::defects;
use crate::sqlite::Database;

/// An allocation or a release. They sort by time, and at one time a release comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MemoryEvent {
    time: Nanos,
    is_allocation: bool,
    process: usize,
    agent: i64,
    address: i64,
    size: i64,
}

/// How the counters that share a name differ from the first of them.
struct Namesakes<'a> {
    first: &'a Pmc,
    symbols_differ: bool,
    agents_differ: bool,
}

/// What is gathered for one part while a table is scanned.
#[derive(Default)]
struct Gathered {
    pmc_names: HashMap<i64, String>,
    series: HashMap<(i64, LaneId), SeriesId>,
    /// A kernel has a row for each unit of the device that counted.
    kernel_sums: BTreeMap<(SpanId, i64), f64>,
    marks: HashMap<i64, MarkDetails>,
    allocations: Vec<MemoryEvent>,
}

/// A counter's name, with its symbol and its agent where others of that name have other ones.
fn pmc_names(part: &Part) -> HashMap<i64, String> {
    let mut variety: HashMap<&str, Namesakes> = HashMap::default();
    for pmc in part.pmcs.values() {
        let alone = Namesakes { first: pmc, symbols_differ: false, agents_differ: false };
        let namesakes = variety.entry(&pmc.name).or_insert(alone);
        namesakes.symbols_differ |= namesakes.first.symbol != pmc.symbol;
        namesakes.agents_differ |= namesakes.first.agent != pmc.agent;
    }
    let name = |pmc: &Pmc| {
        let Namesakes { symbols_differ, agents_differ, .. } = variety[pmc.name.as_str()];
        let agent = part
            .agents
            .get(&pmc.agent)
            .filter(|_| agents_differ)
            .map_or(String::new(), |agent| format!("{} ", agent.name));
        if symbols_differ { format!("{agent}{} ({})", pmc.name, pmc.symbol) } else { agent + &pmc.name }
    };
    part.pmcs.iter().map(|(&id, pmc)| (id, name(pmc))).collect()
}

impl Gathered {
    fn point(&mut self, part: &mut Part, (pmc, lane): (i64, LaneId), time: Nanos, value: f64) {
        let series = *self.series.entry((pmc, lane)).or_insert_with(|| {
            let name = self.pmc_names.get(&pmc).cloned().unwrap_or_else(|| format!("Counter {pmc}"));
            let unit = part.pmcs.get(&pmc).map(|pmc| pmc.unit.clone()).unwrap_or_default();
            part.capture.counter(Counter { number: pmc as u64, lane, name, unit })
        });
        part.capture.point(series, time, value);
    }

    fn finish(mut self, part: &mut Part) {
        for ((span, pmc), sum) in std::mem::take(&mut self.kernel_sums) {
            let SpanDraft { track, start, .. } = &part.capture.builder.spans;
            let (lane, start) = (track[span.index()], start[span.index()]);
            self.point(part, (pmc, lane), start.0, sum);
            if let Some(pmc) = part.pmcs.get(&pmc) {
                part.capture.detail(span, &pmc.name, Value::Float(sum));
            }
        }

        // A release names only its address.
        self.allocations.sort_unstable();
        let mut live: HashMap<(usize, i64), (SeriesId, i64)> = HashMap::default();
        let (mut series, mut totals): (HashMap<_, SeriesId>, HashMap<SeriesId, f64>) = Default::default();
        for MemoryEvent { time, is_allocation, process, agent, address, size } in self.allocations {
            let released = live.remove(&(process, address)).map(|(series, size)| (series, -size));
            let taken = is_allocation.then(|| {
                let series = *series.entry((process, agent)).or_insert_with(|| {
                    let name = part
                        .agents
                        .get(&agent)
                        .map_or("allocated".to_owned(), |agent| format!("{} allocated", agent.name));
                    let lane = part.capture.process_lane(process);
                    part.capture.counter(Counter { number: 0, lane, name, unit: "bytes".to_owned() })
                });
                *live.entry((process, address)).or_insert((series, size))
            });
            for (series, change) in released.into_iter().chain(taken) {
                let total = totals.entry(series).or_default();
                *total += change as f64;
                part.capture.point(series, time, *total);
            }
        }
    }
}

/// An argument's text as a number, unless its type says that it is none.
fn typed<'a>(kind: &str, text: &'a str) -> Value<'a> {
    match (text.parse(), text.parse(), text.parse::<f64>()) {
        _ if kind.contains("char") || kind.contains("string") => Value::Text(text),
        (Ok(number), ..) if kind != "double" => Value::Int(number),
        (_, Ok(number), _) if kind != "double" => Value::Unsigned(number),
        (.., Ok(number)) if number.is_finite() => Value::Float(number),
        _ => Value::Text(text),
    }
}

pub fn read(database: &mut Database, parts: &mut Parts) {
    let mut all: Vec<Gathered> = parts
        .parts
        .iter()
        .map(|part| Gathered { pmc_names: pmc_names(part), ..Gathered::default() })
        .collect();
    macro_rules! part_of {
        ($guid:expr) => {{
            let position = parts.position($guid);
            all.resize_with(parts.parts.len(), Gathered::default);
            (&mut parts.parts[position], &mut all[position])
        }};
    }

    database.rows("pmc_event", ["guid", "event_id", "pmc_id", "value"], |[guid, event, pmc, value]| {
        let (part, gathered) = part_of!(guid);
        let event = part.events.get_mut(&event.id()).map(|event| {
            event.has_values = true;
            let lane_and_time = event.sample.and_then(|(track, time)| {
                let &(lane, _) = part.tracks.get(&track)?;
                Some((lane, time))
            });
            (event.span.get(), lane_and_time)
        });
        match (event, value.float()) {
            (Some((Some(span), _)), Some(value)) => {
                *gathered.kernel_sums.entry((span, pmc.id())).or_default() += value
            }
            (Some((_, Some((lane, time)))), Some(value)) => {
                gathered.point(part, (pmc.id(), lane), time, value)
            }
            _ => part.capture.losses.note(defects::BAD_RECORD),
        }
    });
    database.rows("arg", ["guid", "event_id", "type", "name", "value"], |[guid, id, kind, key, text]| {
        let (part, gathered) = part_of!(guid);
        let Some(event) = part.events.get(&id.id()) else { return };
        let (key, text) = (key.text(), text.text());
        match event.span.get() {
            Some(span) if part.capture.wants_details(span) => {
                part.capture.detail(span, &key, typed(&kind.text(), &text))
            }
            None if event.sample.is_some() => {
                gathered.marks.entry(id.id()).or_default().add(&key, typed(&kind.text(), &text))
            }
            _ => {}
        }
    });
    database.rows("sample", ["guid", "event_id", "track_id", "timestamp"], |[guid, id, track, time]| {
        let (part, gathered) = part_of!(guid);
        let event = part.events.get(&id.id());
        if event.is_some_and(|event| event.has_values || event.span.get().is_some()) {
            return;
        }
        let Some((&(lane, name), time)) = part.tracks.get(&track.id()).zip(time.time()) else {
            return part.capture.losses.note(defects::BAD_RECORD);
        };
        let mut details = gathered.marks.remove(&id.id()).unwrap_or_default();
        let members = event.map(Event::members).unwrap_or_default();
        members.iter().for_each(|(key, json)| with_value(json, |value| details.add(key, value)));
        part.capture.mark(lane, own_name(text_of(&part.strings, name), &members), time, &details);
    });
    let columns = ["guid", "pid", "agent_id", "type", "end", "address", "size"];
    database.rows("memory_allocate", columns, |[guid, pid, agent, kind, time, address, size]| {
        let (part, gathered) = part_of!(guid);
        let (is_allocation, size) =
            (matches!(&*kind.text(), "ALLOC" | "REALLOC"), size.int().unwrap_or(0).max(0));
        match time.time() {
            Some(time) => {
                let (process, agent, address) = (part.process(pid), agent.id(), address.id());
                gathered.allocations.push(MemoryEvent { time, is_allocation, process, agent, address, size });
            }
            None => part.capture.losses.note(defects::BAD_RECORD),
        }
    });
    all.into_iter().zip(&mut parts.parts).for_each(|(gathered, part)| gathered.finish(part));
}
