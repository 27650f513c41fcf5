//! Version 4 profiles.

use perfloom_model::limits;

use super::run::{BROKEN_NODE, Descriptor, NO_MODULE, Run, UNKNOWN_CODE, pairs};
use crate::call_paths::{Entry, Frame, FrameId};
use crate::hpctoolkit::bytes::Bytes;
use crate::hpctoolkit::identity::{Element, Identity, KINDS};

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

/// A stretch of GPU work that was sampled as a whole: its context's id and its own.
pub type RangeId = (u64, u64);

/// The values that cannot be put on a frame as they are. Each has its metric and its amount.
#[derive(Default)]
pub struct GpuValues {
    pub unstacked: Vec<(Unstacked, u16, f64)>,
    /// With the frame of the kernel that was launched.
    pub range_launches: Vec<((RangeId, FrameId), u16, f64)>,
    /// With a module and an address.
    pub range_samples: Vec<((RangeId, u32, u64), u16, f64)>,
}

#[derive(Clone, Copy)]
enum GpuNode {
    Unstacked(Unstacked),
    RangeRoot,
    /// Below a kernel, or else below the root of ranges.
    Context(Option<FrameId>, u64),
    Range(Option<FrameId>, RangeId),
    RangeSample(RangeId, u32, u64),
}

type GpuNodes = foldhash::HashMap<u32, GpuNode>;

pub fn read(file: &[u8]) -> Result<(Run, GpuValues), &'static str> {
    let footer = file.last_chunk::<FOOTER_BYTES>().filter(|footer| footer.ends_with(b"HPCRUNsm"));
    let footer = footer.ok_or("it has no footer, as when a job is killed or a copy is cut")?;
    read_sections(file, Bytes(footer)).ok_or("a section is damaged")
}

fn read_sections(file: &[u8], mut footer: Bytes) -> Option<(Run, GpuValues)> {
    let mut section = || {
        let (start, end) = (footer.be64()?, footer.be64()?);
        Bytes::at(file, start)?.take(end.checked_sub(start)?).map(Bytes)
    };
    let [mut header, mut load_map, mut tree, mut metrics, mut kinds, mut values] =
        [section()?, section()?, section()?, section()?, section()?, section()?];
    header.take(24)?;
    let mut run = Run::new(&pairs(&mut header)?);
    let modules = run.read_load_map(&mut load_map)?;
    run.set_metrics(metrics.list(|bytes| Descriptor::read(bytes, true))?);
    run.thread.identity = identity(&mut kinds, &mut values)?;

    let count = tree.be64()?;
    let nodes = tree.records(count, 19)?;
    run.ids.reserve(nodes.len());
    let mut gpu_nodes = GpuNodes::default();
    for mut node in nodes {
        let (id, parent, module_id, address) = (node.be32()?, node.be32()?, node.be16()?, node.be64()?);
        let is_unwound = node.u8()? & 1 != 0;
        let caller = run.ids.get(&parent).copied();
        let gpu_parent = if caller.is_none() { gpu_nodes.get(&parent).copied() } else { None };
        let module = if module_id == 0 { Some(NO_MODULE) } else { modules.get(&module_id).copied() };
        let gpu_node = match (module_id, gpu_parent, caller.flatten(), module) {
            (RANGE_ROOT, ..) => Some(GpuNode::RangeRoot),
            (GPU_CONTEXT, _, kernel, _) => Some(GpuNode::Context(kernel, address)),
            (RANGE, Some(GpuNode::Context(kernel, context)), ..) => {
                Some(GpuNode::Range(kernel, (context, address)))
            }
            (_, Some(GpuNode::Range(None, range)), _, Some(module)) => {
                Some(GpuNode::RangeSample(range, module, address))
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
            run.losses.note(BROKEN_NODE);
        }
        let (module, address) = module.map_or((NO_MODULE, UNKNOWN_CODE), |module| (module, address));
        let frame = match (caller.flatten(), module, &address.to_be_bytes()) {
            (Some(caller), ..) => Some(Frame::new(caller, module, address)),
            (None, NO_MODULE, b"^Primary" | b"NoActvty") => None,
            (None, NO_MODULE, b"| Main  ") => Some(Frame::entry(Entry::MainThread)),
            (None, NO_MODULE, b"| Thread") => Some(Frame::entry(Entry::OtherThread)),
            (None, NO_MODULE, b"^Partial") => Some(Frame::entry(Entry::Unknown)),
            (None, ..) => Some(Frame::new(run.add_frame(Frame::entry(Entry::Unknown)), module, address)),
        };
        let frame = frame.map(|frame| run.add_frame(frame));
        run.ids.insert(id, frame);
    }
    let gpu = read_values(&mut run, &gpu_nodes, values)?;
    Some((run, gpu))
}

fn identity(kinds: &mut Bytes, tuple: &mut Bytes) -> Option<Identity> {
    let names: Vec<(u16, String)> =
        (0..kinds.be16()?).map(|_| kinds.be16().zip(kinds.text())).collect::<Option<_>>()?;
    let count = tuple.be16()?;
    let element = |mut bytes: Bytes| {
        let (word, physical, logical) = (bytes.be16()?, bytes.be64()?, bytes.be64()?);
        let (number, is_physical) = (word & 0x3fff, word >> 14 != 3);
        let named = || names.iter().find(|name| name.0 == number).map(|name| name.1.replace(' ', "_"));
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

fn read_values(run: &mut Run, gpu_nodes: &GpuNodes, mut bytes: Bytes) -> Option<GpuValues> {
    let (value_count, node_count) = (bytes.be64()?, bytes.be32()?);
    let mut values = bytes.records(value_count, 10)?;
    let index = bytes.records(u64::from(node_count) + 1, 12)?.map(|mut pair| pair.be32().zip(pair.be64()));
    let index: Vec<(u32, u64)> = index.collect::<Option<_>>()?;
    let mut gpu = GpuValues::default();
    run.values.reserve(values.len());
    for pair in index.windows(2) {
        let (id, count) = (pair[0].0, pair[1].1.checked_sub(pair[0].1)?);
        let (frame, gpu_node) = (run.ids.get(&id).copied(), gpu_nodes.get(&id).copied());
        if frame.is_none() && gpu_node.is_none() {
            run.losses.note(BROKEN_NODE);
        }
        let first = run.values.len();
        // A value of the GPU is scaled as any other, and then set aside.
        let target = match gpu_node {
            Some(GpuNode::Unstacked(_) | GpuNode::RangeSample(..)) => Some(FrameId::MAX),
            Some(GpuNode::Range(kernel, _) | GpuNode::Context(kernel, _)) => kernel,
            _ => frame.flatten(),
        };
        for _ in 0..count {
            let mut value = values.next()?;
            let (stored, metric) = (value.be64()?, value.be16()?);
            run.add_value(target, metric, stored);
        }
        match gpu_node {
            Some(GpuNode::Unstacked(node)) => {
                gpu.unstacked.extend(run.values.drain(first..).map(|v| (node, v.1, v.2)))
            }
            Some(GpuNode::RangeSample(range, module, address)) => {
                gpu.range_samples
                    .extend(run.values.drain(first..).map(|v| ((range, module, address), v.1, v.2)));
            }
            Some(GpuNode::Range(Some(kernel), range)) => {
                gpu.range_launches.extend(run.values[first..].iter().map(|v| ((range, kernel), v.1, v.2)));
            }
            _ => {}
        }
    }
    Some(gpu)
}
