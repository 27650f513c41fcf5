//! Writes schema 3. Every lane is a thread, and those of a GPU are also a stream and a queue.

use std::io;
use std::path::Path;

use foldhash::HashMap;
use perfloom_model::meaning::transfers::CopyDirection;
use perfloom_model::*;
use rusqlite::{Connection, Result, Statement, ToSql, params};

use super::schema::{self, LAUNCH_SIZES};
use crate::capture::key_of;
use crate::export::{Lane, Layout, Slice};
use crate::manifest;

struct Tables<'a> {
    connection: &'a Connection,
    guid: &'a str,
    /// Each table is always given the same columns.
    inserts: HashMap<&'static str, Statement<'a>>,
    strings: HashMap<Box<str>, i64>,
}

impl Tables<'_> {
    /// Returns the row's id.
    fn insert(&mut self, table: &'static str, columns: &str, values: &[&dyn ToSql]) -> Result<i64> {
        if let Some(insert) = self.inserts.get_mut(table) {
            return insert.execute(values).map(|_| self.connection.last_insert_rowid());
        }
        let (names, holes) = (columns.replace(' ', "\",\""), vec!["?"; values.len()].join(","));
        let insert = format!("INSERT INTO rocpd_{table}_{} (\"{names}\") VALUES ({holes})", self.guid);
        self.inserts.insert(table, self.connection.prepare(&insert)?);
        self.insert(table, columns, values)
    }

    fn string(&mut self, text: &str) -> Result<i64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.insert("string", "string", params![text])?;
        self.strings.insert(text.into(), id);
        Ok(id)
    }

    fn event(&mut self, category: &str, stack: i64, arguments: &[(&str, Value)]) -> Result<i64> {
        let category = self.string(category)?;
        let event = self.insert(
            "event",
            "category_id stack_id parent_stack_id correlation_id",
            params![category, stack, 0, 0],
        )?;
        for (position, (key, value)) in (0i64..).zip(arguments) {
            let (kind, text) = match *value {
                Value::Text(text) | Value::Link(text, _) => ("string", text.to_owned()),
                Value::Int(number) => ("int64_t", number.to_string()),
                Value::Unsigned(number) | Value::Bytes(number) => ("uint64_t", number.to_string()),
                Value::Float(number) => ("double", format!("{number:?}")),
            };
            self.insert(
                "arg",
                "event_id position type name value",
                params![event, position, kind, key, text],
            )?;
        }
        Ok(event)
    }
}

struct Writer<'a> {
    layout: &'a Layout<'a>,
    tables: Tables<'a>,
    zero: Nanos,
    /// The row of each process's node.
    nodes: HashMap<u32, i64>,
    /// The rows of the agents, by process and device. `None` is the host.
    agents: HashMap<(u32, Option<StrId>), i64>,
    /// The rows of the kernels, by agent and name.
    kernels: HashMap<(i64, i64), i64>,
    /// The rows of the tracks.
    tracks: HashMap<TrackKey, i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TrackKey {
    pid: u32,
    tid: Option<u32>,
    name_id: i64,
}

/// The sizes of a dispatch, from its own attributes or from PyTorch's. They are 0 if not known.
fn launch_sizes(slice: &Slice) -> [i64; 6] {
    let find =
        |wanted: &str| slice.arguments.iter().find(|&&(key, _)| key == wanted).map(|&(_, value)| value);
    let triple = |key| {
        find(key)
            .and_then(|value| serde_json::from_str::<[i64; 3]>(value.as_text()?).ok())
            .unwrap_or_default()
    };
    let (block, blocks) = (triple("block"), triple("grid"));
    std::array::from_fn(|at| {
        let by_pytorch = if at < 3 { block[at] } else { block[at - 3].saturating_mul(blocks[at - 3]) };
        find(LAUNCH_SIZES[at]).and_then(Value::as_f64).map_or(by_pytorch, |size| size as i64)
    })
}

impl Writer<'_> {
    fn tasks(&mut self) -> Result<()> {
        let (layout, profile) = (self.layout, self.layout.profile);
        let (start, end) = (self.zero, self.zero + layout.duration);
        let mut hosts: HashMap<&str, i64> = HashMap::default();
        for process in &layout.processes {
            let host = profile
                .track_lineage(process.track)
                .find(|&track| profile.tracks.kind[track] == TrackKind::HOST);
            let host = host.map_or("", |host| profile.track_name(host));
            if !hosts.contains_key(host) {
                let values = params![hosts.len() as i64, format!("host {host}"), host];
                hosts.insert(host, self.tables.insert("info_node", "hash machine_id hostname", values)?);
            }
            let (node, pid) = (hosts[host], process.number);
            self.nodes.insert(pid, node);
            let values = params![pid, node, pid, start, end, process.name];
            self.tables.insert("info_process", "id nid pid start end command", values)?;
        }
        for lane @ &Lane { pid, number, track, .. } in &layout.lanes {
            let (node, name) = (self.nodes[&pid], lane.title());
            self.tables.insert(
                "info_thread",
                "id nid pid tid name",
                params![number, node, pid, number, name],
            )?;
            if profile.tracks.kind[track] == TrackKind::GPU_STREAM {
                for table in ["info_queue", "info_stream"] {
                    self.tables.insert(table, "id nid pid name", params![number, node, pid, name])?;
                }
            }
        }
        Ok(())
    }

    /// The row of the device that `stream` belongs to, or without one that of the host.
    fn agent(&mut self, pid: u32, stream: Option<TrackId>) -> Result<i64> {
        let profile = self.layout.profile;
        let device = stream.map(|stream| profile.tracks.group[stream]);
        if let Some(&agent) = self.agents.get(&(pid, device)) {
            return Ok(agent);
        }
        let (kind, name) = device.map_or(("CPU", "CPU"), |device| ("GPU", &profile.strings[device]));
        let (node, index) = (self.nodes[&pid], self.agents.len() as i64);
        let of_kind = stream.and_then(|stream| profile.resource_of(stream)?.device.get()).unwrap_or(0);
        let columns = "nid pid type absolute_index logical_index type_index name";
        let agent = self.tables.insert(
            "info_agent",
            columns,
            params![node, pid, kind, index, index, of_kind, name],
        )?;
        if device.is_some() {
            self.tables.insert(
                "info_code_object",
                "id nid pid agent_id",
                params![agent, node, pid, agent],
            )?;
        }
        self.agents.insert((pid, device), agent);
        Ok(agent)
    }

    fn sample(&mut self, pid: u32, tid: Option<u32>, name: &str, time: Nanos, event: i64) -> Result<()> {
        let name_id = self.tables.string(name)?;
        let key = TrackKey { pid, tid, name_id };
        if !self.tracks.contains_key(&key) {
            let track = self.tables.insert(
                "track",
                "nid pid tid name_id",
                params![self.nodes[&pid], pid, tid, name_id],
            )?;
            self.tracks.insert(key, track);
        }
        let values = params![self.tracks[&key], time + self.zero, event];
        self.tables.insert("sample", "track_id timestamp event_id", values).map(drop)
    }

    fn slice(&mut self, slice: &Slice) -> Result<()> {
        let (layout, profile) = (self.layout, self.layout.profile);
        let &Lane { pid, number: lane, track, .. } = slice.lane;
        let node = self.nodes[&pid];
        let (start, end) = (slice.start + self.zero, slice.end + self.zero);
        let note = slice.note.unwrap_or("{}");
        let on_device = slice.span.filter(|&span| {
            profile.tracks.kind[track] == TrackKind::GPU_STREAM
                && matches!(profile.span_role(span), Role::KERNEL | Role::TRANSFER)
        });
        // A call and what it launched share their `stack_id`.
        let launch = on_device
            .and_then(|span| profile.edges_into(span, None).find(|edge| edge.kind == EdgeKind::LAUNCH));
        let call = launch
            .and_then(|edge| edge.source.get())
            .filter(|&call| profile.tracks.hidden[profile.spans.track[call]] == 0);
        let stack = call.or(slice.span).map_or(0, |span| i64::from(span.0) + 1);
        let event = self.tables.event(slice.category, stack, slice.arguments)?;
        let name = self.tables.string(slice.name)?;
        let Some(span) = on_device else {
            let values = params![node, pid, lane, start, end, name, event, note];
            self.tables.insert("region", "nid pid tid start end name_id event_id extdata", values)?;
            return match slice.span {
                Some(_) => Ok(()),
                None => self.sample(pid, Some(lane), &slice.lane.name, slice.start, event),
            };
        };

        let (gpu, region) = (self.agent(pid, Some(track))?, self.tables.string("")?);
        let thread = call.map_or(lane, |call| layout.lane_of(call).number);
        let shared = "nid pid tid queue_id stream_id start end region_name_id event_id extdata";
        let shared_values = params![node, pid, thread, lane, lane, start, end, region, event, note];
        if profile.span_role(span) == Role::TRANSFER {
            let direction = CopyDirection::of_name(slice.name);
            let from =
                if direction == Some(CopyDirection::HostToDevice) { self.agent(pid, None)? } else { gpu };
            let to =
                if direction == Some(CopyDirection::DeviceToHost) { self.agent(pid, None)? } else { gpu };
            let size = profile.size_of(span).unwrap_or(0).min(i64::MAX as u64) as i64;
            let columns = format!("{shared} name_id src_agent_id dst_agent_id size");
            return self
                .tables
                .insert("memory_copy", &columns, &[shared_values, params![name, from, to, size]].concat())
                .map(drop);
        }
        if !self.kernels.contains_key(&(gpu, name)) {
            let values = params![node, pid, gpu, slice.name, slice.name];
            let kernel = self.tables.insert(
                "info_kernel_symbol",
                "nid pid code_object_id kernel_name display_name",
                values,
            )?;
            self.kernels.insert((gpu, name), kernel);
        }
        let [a, b, c, d, e, f] = launch_sizes(slice);
        let columns = format!("{shared} agent_id kernel_id dispatch_id {}", LAUNCH_SIZES.join(" "));
        let own_values = params![gpu, self.kernels[&(gpu, name)], event, a, b, c, d, e, f];
        self.tables.insert("kernel_dispatch", &columns, &[shared_values, own_values].concat()).map(drop)
    }

    fn counters(&mut self) -> Result<()> {
        let layout = self.layout;
        for counter in &layout.counters {
            let (pid, title, agent) = (counter.pid, &counter.title, self.agent(counter.pid, None)?);
            let values =
                params![counter.number, self.nodes[&pid], pid, agent, title, title, counter.unit, "ABS"];
            self.tables.insert("info_pmc", "id nid pid agent_id name symbol units value_type", values)?;
            for (time, value) in layout.points(counter) {
                let event = self.tables.event("counter", 0, &[])?;
                self.tables.insert(
                    "pmc_event",
                    "event_id pmc_id value",
                    params![event, counter.number, value],
                )?;
                self.sample(pid, None, title, time, event)?;
            }
        }
        Ok(())
    }
}

fn fill(layout: &Layout, connection: &Connection, zero: Nanos, manifest: &str) -> Result<()> {
    // The guid must differ between databases that AMD's tools may attach together.
    let guid = format!(
        "{:016x}{:016x}",
        key_of(manifest),
        key_of((zero, layout.duration, layout.profile.spans.len()))
    );
    // The file takes its place only once it is whole, so it needs no journal.
    connection.execute_batch(&format!(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; \
         PRAGMA application_id = {}; BEGIN; {}",
        u32::from_be_bytes(*schema::APPLICATION_ID),
        schema::statements(&guid)
    ))?;
    let mut tables =
        Tables { connection, guid: &guid, inserts: HashMap::default(), strings: HashMap::default() };
    for (tag, value) in
        [("schema_version", "3"), ("uuid", &format!("_{guid}")), ("guid", &guid), (manifest::KEY, manifest)]
    {
        tables.insert("metadata", "tag value", params![tag, value])?;
    }
    // A file without any other row still has its guid.
    tables.string("")?;
    let (nodes, agents, kernels, tracks) = Default::default();
    let mut writer = Writer { layout, tables, zero, nodes, agents, kernels, tracks };
    writer.tasks()?;
    layout.for_slices(|slice| writer.slice(slice))?;
    layout.for_marks(|mark| {
        let event = writer.tables.event(mark.category, 0, mark.arguments)?;
        writer.sample(mark.lane.pid, Some(mark.lane.number), mark.name, mark.start, event)
    })?;
    writer.counters()?;
    connection.execute_batch("COMMIT")
}

/// `path` must not exist yet.
pub fn write(layout: &Layout, path: &Path) -> io::Result<()> {
    let zero = layout.zero(layout.profile.epoch_ns());
    let manifest = layout.manifest(zero)?;
    let connection = Connection::open(path).map_err(io::Error::other)?;
    fill(layout, &connection, zero, &manifest).map_err(io::Error::other)?;
    connection.close().map_err(|(_, cause)| io::Error::other(cause))
}
