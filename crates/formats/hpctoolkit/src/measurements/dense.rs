//! Version 2 and 3 profiles.

use foldhash::HashMap;
use perfloom_call_paths::{Entry, Frame, FrameId};
use perfloom_model::{Defect, base_name};

use super::thread_profile::{BROKEN_NODE, Descriptor, NO_MODULE, ThreadProfile, UNKNOWN_CODE, pairs};
use crate::bytes::Bytes;

const LOGICAL_UNWIND: u64 = 1;

const CUT_EPOCH: Defect = Defect {
    kind: "truncated_epoch",
    description: "the profile ends inside a later part; the parts before it were kept",
};

struct Node<'a> {
    id: u32,
    parent: u32,
    module: u16,
    address: u64,
    values: Bytes<'a>,
}

pub fn read(file: &[u8], is_version_2: bool) -> Result<ThreadProfile, &'static str> {
    // Early releases have shorter metric descriptors under the same version number.
    let attempts = [true, false].into_iter().filter_map(|has_trailer| attempt(file, has_trailer));
    let mut partial = None;
    for (mut profile, is_whole) in attempts {
        profile.is_dense = true;
        profile.nanoseconds_per_tick = if is_version_2 { 1000 } else { 1 };
        if is_whole {
            return Ok(profile);
        }
        profile.losses.note(CUT_EPOCH);
        partial = partial.or(Some(profile));
    }
    partial.ok_or("it is cut or damaged, as when a job is killed")
}

/// Returns the profile, and whether the file was read to its very end. `None` if not even one epoch could
/// be read.
fn attempt(file: &[u8], has_trailer: bool) -> Option<(ThreadProfile, bool)> {
    let mut bytes = Bytes::at(file, 24)?;
    let mut profile = ThreadProfile::new(&pairs(&mut bytes)?);
    let mut epochs = 0;
    while !bytes.0.is_empty() {
        if read_epoch(&mut profile, &mut bytes, has_trailer).is_none() {
            return (epochs > 0).then_some((profile, false));
        }
        epochs += 1;
    }
    Some((profile, true))
}

fn read_epoch(profile: &mut ThreadProfile, bytes: &mut Bytes, has_trailer: bool) -> Option<()> {
    bytes.array().filter(|tag| tag == b"EPOCH___")?;
    let is_logical = bytes.be64()? & LOGICAL_UNWIND != 0;
    bytes.take(12).and_then(|_| pairs(bytes))?;
    let metrics = bytes.list(|bytes| Descriptor::read(bytes, has_trailer))?;
    let modules = profile.read_load_map(bytes)?;
    let count = bytes.be64()?;
    let size = 18 + 8 * metrics.len() as u64 + if is_logical { 20 } else { 0 };
    let nodes = bytes.records(count, size)?.map(|mut bytes| {
        let [id, parent] = [bytes.be32()?, bytes.be32()?].map(|id| (id as i32).unsigned_abs());
        bytes.take(if is_logical { 4 } else { 0 })?;
        let (module, address) = (bytes.be16()?, bytes.be64()?);
        bytes.take(if is_logical { 16 } else { 0 })?;
        Some(Node { id, parent, module, address, values: bytes })
    });
    let nodes: Vec<Node> = nodes.collect::<Option<_>>()?;
    if metrics.len() > profile.metrics.len() {
        profile.set_metrics(metrics);
    }
    add_nodes(profile, &nodes, &modules);
    Some(())
}

/// Files of versions 2 and 3 hold return addresses. So a node is two frames: as a caller it lies one byte
/// earlier, inside its call, and as a place that was sampled it lies where it says.
fn add_nodes(profile: &mut ThreadProfile, nodes: &[Node], modules: &HashMap<u16, u32>) {
    let is_parent: foldhash::HashSet<u32> = nodes.iter().map(|node| node.parent).collect();
    let entry = if profile.thread.number.unwrap_or(0) == 0 { Entry::MainThread } else { Entry::OtherThread };
    let mut callers: HashMap<u32, Option<FrameId>> = HashMap::default();
    for &Node { id, parent, module, address, mut values } in nodes {
        let (caller, is_parent) = (callers.get(&parent).copied(), is_parent.contains(&id));
        let has_values = values.0.iter().any(|&byte| byte != 0);
        let known = modules.get(&module).copied().filter(|_| module != 0);
        // The measurement library marks an idle thread by a function of its own, right at the root.
        let is_idle = caller == Some(None)
            && !is_parent
            && known.is_some_and(|module| {
                base_name(&profile.modules[module as usize].path).starts_with("libhpcrun")
            });
        let (as_caller, as_sampled) = match (module, address) {
            (0, 0) if caller.is_none() => (None, None),
            (0, 1) if caller.flatten().is_none() => {
                let partial = Some(profile.add_frame(Frame::entry(Entry::Unknown)));
                (partial, partial)
            }
            _ if is_idle && !has_values => (None, None),
            _ => {
                let root = if caller.is_some() { entry } else { Entry::Unknown };
                profile.losses.add(BROKEN_NODE, caller.is_none().into(), String::new);
                let caller = caller.flatten().unwrap_or_else(|| profile.add_frame(Frame::entry(root)));
                let frame = |address| match known {
                    Some(module) => Frame::new(caller, module, address),
                    None => Frame::new(caller, NO_MODULE, UNKNOWN_CODE),
                };
                let as_caller = is_parent.then(|| profile.add_frame(frame(address.saturating_sub(1))));
                let as_sampled = (has_values || !is_parent).then(|| profile.add_frame(frame(address)));
                (as_caller, as_sampled.or(as_caller))
            }
        };
        callers.insert(id, as_caller);
        profile.ids.insert(id, as_sampled);
        let stored_values = (0..=u16::MAX).zip(std::iter::from_fn(|| values.be64()));
        for (metric, stored) in stored_values.filter(|&(_, stored)| stored != 0) {
            profile.add_value(as_sampled, metric, stored);
        }
    }
}

/// Versions 2 and 3 have no placeholders: functions of the measurement libraries stand in for them.
pub fn stand_in(module: &str, function: &str) -> Option<String> {
    ["libmonitor", "libhpcrun"].iter().find(|library| base_name(module).starts_with(**library))?;
    let state = || {
        function
            .strip_prefix("ompt_")?
            .strip_suffix("_state")
            .map(|state| format!("omp {}", state.replace('_', " ")))
    };
    let target = || function.strip_prefix("ompt_tgt_").map(|operation| format!("omp tgt {operation}"));
    let gpu = || {
        function
            .strip_prefix("gpu_op_")
            .map(|operation| format!("gpu {}", operation.replace("trace", "kernel")))
    };
    let name = match function.trim_end_matches(['1', '2', '3', '4']) {
        "monitor_main" | "monitor_main_fence" => "program root".to_owned(),
        "monitor_begin_thread" | "monitor_thread_fence" => "thread root".to_owned(),
        "hpcrun_no_activity" => "no activity".to_owned(),
        _ => state().or_else(target).or_else(gpu)?,
    };
    Some(format!("<{name}>"))
}
