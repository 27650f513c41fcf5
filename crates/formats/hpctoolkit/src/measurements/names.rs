//! The names of frames that are in no binary: placeholders, the kernel, and logical modules.

use std::io::Read;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use perfloom_call_paths::KnownNames;
use perfloom_model::base_name;
use perfloom_symbols::{Chain, Link, Locator, demangle, unxz};

use super::thread_profile::UNKNOWN_CODE;
use crate::bytes::Bytes;

const LOGICAL_MAGIC: &[u8; 10] = b"HPCLOGICAL";

pub const UNKNOWN_FUNCTION: &str = "<unknown function>";

const PLACEHOLDERS: &[(&[u8; 8], &str)] = &[
    (b"OMP Idle", "<omp idle>"),
    (b"OMPOvrHd", "<omp overhead>"),
    (b"OMP Work", "<omp work>"),
    (b"OMPBarrW", "<omp barrier wait>"),
    (b"OMPTaskW", "<omp task wait>"),
    (b"OMPMtexW", "<omp mutex wait>"),
    (b"OMPETask", "<omp expl task>"),
    (b"OMPITask", "<omp impl task>"),
    (b"OMPUresv", "<omp region unresolved>"),
    (b"OMTAlloc", "<omp tgt alloc>"),
    (b"OMTDelte", "<omp tgt delete>"),
    (b"OMTKernl", "<omp tgt kernel>"),
    (b"OMTCpIn ", "<omp tgt copyin>"),
    (b"OMTCpOut", "<omp tgt copyout>"),
    (b"GPUCp?2?", "<gpu copy>"),
    (b"GPUCpH2D", "<gpu copyin>"),
    (b"GPUCpD2H", "<gpu copyout>"),
    (b"GPUAlloc", "<gpu alloc>"),
    (b"GPUDelte", "<gpu delete>"),
    (b"GPUMemst", "<gpu memset>"),
    (b"GPU Sync", "<gpu sync>"),
    (b"GPUKernl", "<gpu kernel>"),
    (b"GPUTrace", "<gpu kernel>"),
    (&UNKNOWN_CODE.to_be_bytes(), UNKNOWN_FUNCTION),
];

pub fn known(module: &str, addresses: &[u64], locator: &Locator) -> Option<KnownNames> {
    let all = |chain: &dyn Fn(u64) -> Chain| KnownNames {
        chains: addresses.iter().map(|&address| chain(address)).collect(),
        is_complete: true,
        logical_module: None,
    };
    if module.is_empty() {
        return Some(all(&placeholder));
    }
    let name = base_name(module).trim_matches(['<', '>']);
    if name.starts_with("vmlinux") && (module.starts_with('<') || module.contains("kernel_symbols/")) {
        let symbols = locator
            .candidates(&format!("kernel_symbols/{name}"))
            .first()
            .and_then(|path| kernel_symbols(path));
        let symbols = symbols.unwrap_or_default();
        return Some(all(&|address| {
            let before = &symbols[..symbols.partition_point(|&(start, _)| start <= address)];
            before.last().map(|(start, name)| Link::function(name, *start)).into_iter().collect()
        }));
    }
    let frames = logical_frames(locator.candidates(module).into_iter().next()?)?;
    let logical_module = Some(format!("<logical {}>", name.split('.').next().unwrap_or_default()));
    Some(KnownNames {
        logical_module,
        ..all(&|address| logical_chain(frames.get(&((address >> 32) as u32)), address as u32))
    })
}

fn placeholder(code: u64) -> Chain {
    let letters = code.to_be_bytes();
    let spelt = || str::from_utf8(&letters).ok().filter(|text| !text.contains(char::is_control));
    let listed = PLACEHOLDERS.iter().find(|(listed, _)| **listed == letters);
    let name = listed.map(|&(_, name)| name).or_else(spelt);
    vec![Link::function(name.unwrap_or(UNKNOWN_FUNCTION), code)]
}

fn kernel_symbols(path: &Path) -> Option<Vec<(u64, String)>> {
    let text = unxz(&std::fs::read(path).ok()?).ok()?;
    let symbol = |line: &str| {
        let mut words = line.split_ascii_whitespace();
        let address = u64::from_str_radix(words.next()?, 16).ok()?;
        words.next().filter(|kind| matches!(*kind, "t" | "T"))?;
        Some((address, words.chain(["[vmlinux]"]).collect::<Vec<_>>().join(" ")))
    };
    let mut symbols: Vec<_> = String::from_utf8_lossy(&text).lines().filter_map(symbol).collect();
    symbols.sort_by_key(|&(address, _)| address);
    Some(symbols)
}

/// `None` if the file is no logical module.
fn logical_frames(path: PathBuf) -> Option<HashMap<u32, Link>> {
    let (mut file, mut magic, mut rest) = (std::fs::File::open(path).ok()?, [0; 10], Vec::new());
    file.read_exact(&mut magic).ok().filter(|()| magic == *LOGICAL_MAGIC)?;
    file.read_to_end(&mut rest).ok()?;
    let mut bytes = Bytes(&rest);
    let frame = || {
        let (id, name, mangling, file, line) =
            (bytes.be32()?, bytes.text()?, bytes.u8()?, bytes.text()?, bytes.be32()?);
        let name = if mangling == 1 { demangle(&name) } else { name };
        Some((id, Link { file: file.into(), line, ..Link::function(&name, 0) }))
    };
    Some(std::iter::from_fn(frame).filter(|&(id, _)| id != 0).collect())
}

fn logical_chain(frame: Option<&Link>, line: u32) -> Chain {
    let Some(frame) = frame.filter(|frame| !frame.name.is_empty() || !frame.file.is_empty()) else {
        return vec![Link::function(UNKNOWN_FUNCTION, 0)];
    };
    if frame.name.is_empty() {
        vec![Link::line(frame.file.clone(), line)]
    } else if frame.file.is_empty() || line == 0 {
        vec![frame.clone()]
    } else {
        vec![frame.clone(), Link::line(frame.file.clone(), line)]
    }
}
