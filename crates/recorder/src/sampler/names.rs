//! The names and lines of sampled addresses, which go into the recording when the job has ended.
//!
//! That happens inside the job's allocation, so it must be cheap. Where reading a binary's lines would not
//! be, only its symbols are written, and readers look the lines up. That is safe only for a binary that they
//! can find and recognise.

use std::sync::Arc;

use foldhash::HashMap;
use perfloom_recording_codec::Record;
use perfloom_recording_codec::host::monotonic_ns;
use perfloom_symbols::{Chain, DwarfLoss, Link};
use perfloom_unwind::{Binaries, Binary, JitCode, NO_BINARY, Place};

use crate::limits::own_cpu_time;

const CHUNK_BYTES: usize = 1 << 20;

/// Of one binary's debug information, unpacked.
const MOST_DWARF_BYTES: u64 = 96 << 20;

/// After either, no more lines are read.
const MOST_CPU_NS: u64 = 2_000_000_000;
const MOST_WALL_NS: u64 = 10_000_000_000;

/// A frame that stands for something other than an address. No binary has the id of its place.
pub struct StandIn<'a> {
    pub place: Place,
    pub module: &'a str,
    pub function: &'a str,
}

pub const PROGRAM_START: StandIn =
    StandIn { place: Place { binary: u32::MAX, address: 0 }, module: "[exec]", function: "(program start)" };
pub const AGENT_START: StandIn = StandIn {
    place: Place { binary: u32::MAX, address: 1 },
    module: "[exec]",
    function: "(perfloom's start)",
};

impl StandIn<'_> {
    pub fn describe(&self, out: &mut Vec<u8>) {
        let (module, address) = (self.place.binary.into(), self.place.address);
        Record::Module { id: module, path: self.module.as_bytes(), build_id: &[] }.encode(out);
        encode_place(
            module,
            address,
            &vec![Link::function(self.function, address)],
            &mut HashMap::default(),
            out,
        );
    }
}

const WITHOUT_BINARY: &str = "<code without a binary>";

fn jit_chain(code: &JitCode, address: u64) -> Chain {
    code.chain(address).unwrap_or_else(|| vec![Link::function(WITHOUT_BINARY, 0)])
}

/// Only the recorder can name JIT code. So a name is written as soon as it is settled, for those who read a
/// recording that is still growing or was cut short.
pub fn describe_if_settled(place: Place, binaries: &Binaries, out: &mut Vec<u8>) {
    let code = binaries.all.get(place.binary as usize).and_then(Binary::jit);
    if let Some(code) = code.filter(|code| code.is_in_function(place.address)) {
        let chain = jit_chain(code, place.address);
        encode_place(place.binary.into(), place.address, &chain, &mut HashMap::default(), out);
    }
}

pub struct Namer {
    cpu_deadline: u64,
    wall_deadline: u64,
}

impl Namer {
    pub fn starting_now() -> Self {
        Self { cpu_deadline: own_cpu_time() + MOST_CPU_NS, wall_deadline: monotonic_ns() + MOST_WALL_NS }
    }

    /// Hands `write_chunk` the records for `addresses` of one binary.
    pub fn describe(
        &self,
        binaries: &Binaries,
        id: u32,
        addresses: &[u64],
        mut write_chunk: impl FnMut(Vec<u8>),
    ) {
        let (binary, module, mut records) = (&binaries.all[id as usize], u64::from(id), Vec::new());
        let chains = match binary.symbols() {
            _ if id == NO_BINARY => vec![vec![Link::function(WITHOUT_BINARY, 0)]; addresses.len()],
            None => match binary.jit() {
                Some(code) => addresses.iter().map(|&address| jit_chain(code, address)).collect(),
                None => return,
            },
            Some(symbols) => {
                let is_late = own_cpu_time() > self.cpu_deadline || monotonic_ns() > self.wall_deadline;
                let can_wait = binary.is_in_place() && !binary.info.build_id.is_empty();
                let is_left = can_wait && (is_late || symbols.dwarf_bytes() > MOST_DWARF_BYTES);
                let dwarf_limit = if is_left { 0 } else { u64::MAX };
                let (chains, loss) =
                    symbols.chains(&String::from_utf8_lossy(&binary.path), addresses, dwarf_limit);
                match loss {
                    Some(DwarfLoss::TooLarge) => Record::LinesLeftOut { module }.encode(&mut records),
                    Some(DwarfLoss::Unreadable) => Record::UnreadableDwarf { module }.encode(&mut records),
                    None => {}
                }
                chains
            }
        };
        // A text's id holds until its chunk ends.
        let mut texts = HashMap::default();
        for (&address, chain) in addresses.iter().zip(&chains) {
            encode_place(module, address, chain, &mut texts, &mut records);
            if records.len() > CHUNK_BYTES {
                write_chunk(std::mem::take(&mut records));
                texts.clear();
            }
        }
        write_chunk(records);
    }
}

fn encode_place(
    module: u64,
    address: u64,
    chain: &Chain,
    texts: &mut HashMap<Arc<str>, u64>,
    out: &mut Vec<u8>,
) {
    for text in chain.iter().flat_map(|link| [&link.name, &link.file]) {
        let id = texts.len() as u64;
        texts.entry(text.clone()).or_insert_with(|| {
            Record::Text { id, text: text.as_bytes() }.encode(out);
            id
        });
    }
    Record::Place { module, address, links: chain.len() as u64 }.encode(out);
    for link in chain {
        let (name, file) = (texts[&link.name], texts[&link.file]);
        Record::Link { kind: link.kind as u8, name, file, line: link.line.into(), address: link.address }
            .encode(out);
    }
}
