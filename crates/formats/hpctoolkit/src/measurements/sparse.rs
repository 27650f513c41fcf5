//! Version 4 profiles.

use perfloom_call_paths::{Entry, Frame, FrameId};
use perfloom_model::limits;

use super::thread_profile::{
    BROKEN_NODE, Descriptor, FrameValue, NO_MODULE, ThreadProfile, UNKNOWN_CODE, pairs,
};
use crate::bytes::Bytes;
use crate::identity::{Element, Identity, KINDS};

const FOOTER_BYTES: usize = 112;

/// The module ids that mark GPU ranges.
const RANGE_ROOT: u16 = 65533;
const RANGE: u16 = 65532;
const GPU_CONTEXT: u16 = 65531;

/// A node that was sampled on a GPU without its callers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unstacked {
    /// What launched its kernel.
    pub below: FrameId,
    pub module: u32,
    pub address: u64,
}

/// What was measured of one metric at such a node.
#[derive(Clone, Copy)]
pub struct UnstackedValue {
    pub place: Unstacked,
    pub metric: u16,
    pub value: f64,
}

/// A stretch of GPU work that was sampled as a whole.
#[derive(Clone, Copy)]
pub struct RangeId {
    pub gpu_context: u64,
    pub range: u64,
}

/// What was measured at the launch of a kernel within a range.
pub struct RangeLaunch {
    pub id: RangeId,
    pub launch: FrameValue,
}

/// What was measured at one instruction during a range.
#[derive(Clone, Copy)]
pub struct RangeSample {
    pub id: RangeId,
    pub module: u32,
    pub address: u64,
    pub metric: u16,
    pub value: f64,
}

/// The values that cannot be put on a frame as they are.
#[derive(Default)]
pub struct GpuValues {
    pub unstacked: Vec<UnstackedValue>,
    pub range_launches: Vec<RangeLaunch>,
    pub range_samples: Vec<RangeSample>,
}

#[derive(Clone, Copy)]
enum GpuNode {
    Unstacked(Unstacked),
    RangeRoot,
    /// A context without a kernel lies below the root of ranges.
    Context {
        kernel: Option<FrameId>,
        gpu_context: u64,
    },
    Range {
        kernel: Option<FrameId>,
        id: RangeId,
    },
    RangeSample {
        id: RangeId,
        module: u32,
        address: u64,
    },
}

type GpuNodes = foldhash::HashMap<u32, GpuNode>;

pub fn read(file: &[u8]) -> Result<(ThreadProfile, GpuValues), &'static str> {
    let footer = file.last_chunk::<FOOTER_BYTES>().filter(|footer| footer.ends_with(b"HPCRUNsm"));
    let footer = footer.ok_or("it has no footer, as when a job is killed or a copy is cut")?;
    read_sections(file, Bytes(footer)).ok_or("a section is damaged")
}

fn read_sections(file: &[u8], mut footer: Bytes) -> Option<(ThreadProfile, GpuValues)> {
    let mut section = || {
        let (start, end) = (footer.be64()?, footer.be64()?);
        Bytes::at(file, start)?.take(end.checked_sub(start)?).map(Bytes)
    };
    let [mut header, mut load_map, mut tree, mut metrics, mut kinds, mut values] =
        [section()?, section()?, section()?, section()?, section()?, section()?];
    header.take(24)?;
    let mut profile = ThreadProfile::new(&pairs(&mut header)?);
    let modules = profile.read_load_map(&mut load_map)?;
    profile.set_metrics(metrics.list(|bytes| Descriptor::read(bytes, true))?);
    profile.thread.identity = identity(&mut kinds, &mut values)?;

    let count = tree.be64()?;
    let nodes = tree.records(count, 19)?;
    profile.ids.reserve(nodes.len());
    let mut gpu_nodes = GpuNodes::default();
    for mut node in nodes {
        let (id, parent, module_id, address) = (node.be32()?, node.be32()?, node.be16()?, node.be64()?);
        let is_unwound = node.u8()? & 1 != 0;
        let caller = profile.ids.get(&parent).copied();
        let gpu_parent = if caller.is_none() { gpu_nodes.get(&parent).copied() } else { None };
        let module = if module_id == 0 { Some(NO_MODULE) } else { modules.get(&module_id).copied() };
        let gpu_node = match (module_id, gpu_parent, caller.flatten(), module) {
            (RANGE_ROOT, ..) => Some(GpuNode::RangeRoot),
            (GPU_CONTEXT, _, kernel, _) => Some(GpuNode::Context { kernel, gpu_context: address }),
            (RANGE, Some(GpuNode::Context { kernel, gpu_context }), ..) => {
                Some(GpuNode::Range { kernel, id: RangeId { gpu_context, range: address } })
            }
            (_, Some(GpuNode::Range { kernel: None, id: range }), _, Some(module)) => {
                Some(GpuNode::RangeSample { id: range, module, address })
            }
            (1.., _, Some(below), Some(module)) if !is_unwound => {
                Some(GpuNode::Unstacked(Unstacked { below, module, address }))
            }
            _ => None,
        };
        if let Some(gpu_node) = gpu_node {
            gpu_nodes.insert(id, gpu_node);
            continue;
        }
        if module.is_none() || (caller.is_none() && parent != 0) {
            profile.losses.note(BROKEN_NODE);
        }
        let (module, address) = module.map_or((NO_MODULE, UNKNOWN_CODE), |module| (module, address));
        let frame = match (caller.flatten(), module, &address.to_be_bytes()) {
            (Some(caller), ..) => Some(Frame::new(caller, module, address)),
            (None, NO_MODULE, b"^Primary" | b"NoActvty") => None,
            (None, NO_MODULE, b"| Main  ") => Some(Frame::entry(Entry::MainThread)),
            (None, NO_MODULE, b"| Thread") => Some(Frame::entry(Entry::OtherThread)),
            (None, NO_MODULE, b"^Partial") => Some(Frame::entry(Entry::Unknown)),
            (None, ..) => Some(Frame::new(profile.add_frame(Frame::entry(Entry::Unknown)), module, address)),
        };
        let frame = frame.map(|frame| profile.add_frame(frame));
        profile.ids.insert(id, frame);
    }
    let gpu = read_values(&mut profile, &gpu_nodes, values)?;
    Some((profile, gpu))
}

fn identity(kinds: &mut Bytes, tuple: &mut Bytes) -> Option<Identity> {
    let names: Vec<(u16, String)> =
        (0..kinds.be16()?).map(|_| kinds.be16().zip(kinds.text())).collect::<Option<_>>()?;
    let count = tuple.be16()?;
    let element = |mut bytes: Bytes| {
        let (word, physical, logical) = (bytes.be16()?, bytes.be64()?, bytes.be64()?);
        let (number, is_physical) = (word & 0x3fff, word >> 14 != 3);
        let named = || names.iter().find(|&&(id, _)| id == number).map(|(_, name)| name.replace(' ', "_"));
        let kind = KINDS.get(usize::from(number)).map(|&kind| kind.to_owned()).or_else(named);
        let value = if is_physical { physical } else { logical };
        Some(Element { kind: kind.unwrap_or_else(|| format!("KIND{number}")), value, is_physical })
    };
    tuple
        .records(count.into(), 18)?
        .take(limits::IDENTITY.most)
        .map(element)
        .collect::<Option<_>>()
        .map(Identity)
}

fn read_values(profile: &mut ThreadProfile, gpu_nodes: &GpuNodes, mut bytes: Bytes) -> Option<GpuValues> {
    let (value_count, node_count) = (bytes.be64()?, bytes.be32()?);
    let mut values = bytes.records(value_count, 10)?;
    let index = bytes.records(u64::from(node_count) + 1, 12)?.map(|mut pair| pair.be32().zip(pair.be64()));
    let index: Vec<(u32, u64)> = index.collect::<Option<_>>()?;
    let mut gpu = GpuValues::default();
    profile.values.reserve(values.len());
    for pair in index.windows(2) {
        let ((id, start), (_, end)) = (pair[0], pair[1]);
        let count = end.checked_sub(start)?;
        let (frame, gpu_node) = (profile.ids.get(&id).copied(), gpu_nodes.get(&id).copied());
        if frame.is_none() && gpu_node.is_none() {
            profile.losses.note(BROKEN_NODE);
        }
        let first = profile.values.len();
        // A value of the GPU is scaled as any other, and then set aside.
        let target = match gpu_node {
            Some(GpuNode::Unstacked(_) | GpuNode::RangeSample { .. }) => Some(FrameId::MAX),
            Some(GpuNode::Range { kernel, .. } | GpuNode::Context { kernel, .. }) => kernel,
            _ => frame.flatten(),
        };
        for _ in 0..count {
            let mut value = values.next()?;
            let (stored, metric) = (value.be64()?, value.be16()?);
            profile.add_value(target, metric, stored);
        }
        match gpu_node {
            Some(GpuNode::Unstacked(place)) => {
                let unstacked = |FrameValue { metric, value, .. }| UnstackedValue { place, metric, value };
                gpu.unstacked.extend(profile.values.drain(first..).map(unstacked));
            }
            Some(GpuNode::RangeSample { id, module, address }) => {
                let sample =
                    |FrameValue { metric, value, .. }| RangeSample { id, module, address, metric, value };
                gpu.range_samples.extend(profile.values.drain(first..).map(sample));
            }
            Some(GpuNode::Range { kernel: Some(_), id }) => {
                gpu.range_launches
                    .extend(profile.values[first..].iter().map(|&launch| RangeLaunch { id, launch }));
            }
            _ => {}
        }
    }
    Some(gpu)
}
