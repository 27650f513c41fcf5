//! The tables that other rows refer to.

use foldhash::HashMap;
use perfloom_launcher::Launch;

use super::parts::{Agent, Event, Part, Parts, Pmc};
use crate::capture::{Lane, LaneId, Process};
use crate::sqlite::{Cell, Database};

impl Part {
    pub(super) fn process(&mut self, id: Cell) -> usize {
        self.capture.process(id.id() as u64)
    }

    /// A thread that has no row of its own is known by the id that refers to it.
    pub(super) fn thread(&mut self, pid: Cell, id: Cell) -> LaneId {
        self.threads.get(&id.id()).copied().unwrap_or_else(|| self.add_thread(pid, id, id, String::new()))
    }

    fn add_thread(&mut self, pid: Cell, id: Cell, tid: Cell, name: String) -> LaneId {
        let process = self.process(pid);
        let lane = self.capture.lane((pid.id() as u64, tid.id() as u64), |_| Lane {
            process,
            tid: tid.int(),
            name,
            ..Lane::default()
        });
        self.threads.insert(id.id(), lane);
        lane
    }
}

/// The rank that a launcher gave a process, by its environment.
fn rank(environment: &str) -> Option<u32> {
    let variables: HashMap<String, serde_json::Value> = serde_json::from_str(environment).ok()?;
    let launch = Launch::from(|name| Some(variables.get(name)?.as_str()?.to_owned()))?;
    Some(launch.rank).filter(|&rank| rank < u32::MAX)
}

pub fn read(database: &mut Database, parts: &mut Parts) {
    let owned = |cell: Cell| cell.text().into_owned();
    database.rows("string", ["guid", "id", "string"], |[guid, id, text]| {
        drop(parts.of(guid).strings.insert(id.id(), owned(text)))
    });
    database.rows("info_node", ["guid", "hostname"], |[guid, host]| {
        parts.of(guid).capture.host = Some(owned(host)).filter(|host| !host.is_empty());
    });
    database.rows(
        "info_process",
        ["guid", "id", "pid", "command", "environment"],
        |[guid, id, pid, command, environment]| {
            let (part, command) = (parts.of(guid), owned(command));
            let name = perfloom_model::base_name(command.split(' ').next().unwrap_or_default()).to_owned();
            let facts = Vec::from_iter((!command.is_empty()).then_some(("command", command)));
            let process = part.process(id);
            part.capture.processes[process] = Process { pid: pid.int(), name, facts, ..Process::default() };
            part.capture.rank = part.capture.rank.or_else(|| rank(&environment.text()));
        },
    );
    database.rows("info_thread", ["guid", "id", "pid", "tid", "name"], |[guid, id, pid, tid, name]| {
        parts.of(guid).add_thread(pid, id, tid, owned(name));
    });
    database.rows("info_agent", ["guid", "id", "type", "type_index"], |[guid, id, kind, index]| {
        let (agents, is_gpu) = (&mut parts.of(guid).agents, kind.text() == "GPU");
        let index = index
            .int()
            .unwrap_or_else(|| agents.values().filter(|agent| agent.is_gpu == is_gpu).count() as i64);
        agents.insert(id.id(), Agent { name: format!("{} {index}", kind.text()), is_gpu, index });
    });
    database.rows("info_stream", ["guid", "id", "name"], |[guid, id, name]| {
        drop(parts.of(guid).streams.insert(id.id(), owned(name)))
    });
    database.rows(
        "info_kernel_symbol",
        ["guid", "id", "display_name", "kernel_name"],
        |[guid, id, shown, symbol]| {
            parts
                .of(guid)
                .kernels
                .insert(id.id(), owned(if shown.text().is_empty() { symbol } else { shown }));
        },
    );
    database.rows(
        "info_pmc",
        ["guid", "id", "name", "symbol", "units", "agent_id"],
        |[guid, id, name, symbol, unit, agent]| {
            parts.of(guid).pmcs.insert(
                id.id(),
                Pmc { name: owned(name), symbol: owned(symbol), unit: owned(unit), agent: agent.id() },
            );
        },
    );
    database.rows("track", ["guid", "id", "pid", "tid", "name_id"], |[guid, id, pid, tid, name]| {
        let part = parts.of(guid);
        let process = part.process(pid);
        let lane =
            if tid.int().is_some() { part.thread(pid, tid) } else { part.capture.process_lane(process) };
        part.tracks.insert(id.id(), (lane, name.id()));
    });
    database.rows(
        "event",
        ["guid", "id", "category_id", "stack_id", "extdata"],
        |[guid, id, category, stack, extdata]| {
            let extdata = Some(extdata.text()).filter(|json| json.len() > "{}".len()).map(Box::from);
            let event = Event {
                category: category.id(),
                stack: stack.int().unwrap_or(0) as u64,
                extdata,
                ..Event::default()
            };
            parts.of(guid).events.insert(id.id(), event);
        },
    );
    database.rows("sample", ["guid", "event_id", "track_id", "timestamp"], |[guid, event, track, time]| {
        if let Some(event) = parts.of(guid).events.get_mut(&event.id()) {
            event.sample = event.sample.or(time.time().map(|time| (track.id(), time)));
        }
    });
}
