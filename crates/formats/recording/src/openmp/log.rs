//! The totals in one process's file.

use std::ops::Range;
use std::sync::Arc;

use perfloom_call_paths::Module;
use perfloom_model::{Losses, Nanos, OpenMpKind, TIME_LIMIT};
use perfloom_recording_codec::Record;
use perfloom_recording_codec::openmp::{Totals, kind, loss};

use crate::defects;
use crate::fields::{text, time};

/// An address as in a binary's symbol table.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Code {
    pub module: Arc<Module>,
    pub address: u64,
}

pub struct Tally {
    pub tid: u64,
    pub kind: OpenMpKind,
    /// The call that opened the region, or that waited.
    pub site: Option<Code>,
    /// The region's body where the runtime tells it, and else the call that opened it.
    pub region: Option<Code>,
    totals: Totals,
    until: Nanos,
}

/// A damaged record may hold any number.
fn bounded(nanos: u64) -> Nanos {
    nanos.min(TIME_LIMIT as u64) as Nanos
}

impl Tally {
    pub fn count(&self) -> u64 {
        self.totals.count.get()
    }

    /// The length of the interval that was still open when the process ended.
    fn open_time(&self, end: Nanos) -> u64 {
        let since = time(self.totals.open_since.get()).filter(|&since| since > 0);
        since.map_or(0, |since| (end.min(self.until) - since).max(0) as u64)
    }

    pub fn time(&self, end: Nanos) -> Nanos {
        bounded(self.totals.time.get().saturating_add(self.open_time(end)))
    }

    pub fn thread_time(&self, end: Nanos) -> Nanos {
        let open = self.open_time(end).saturating_mul(self.totals.threads.get());
        bounded(self.totals.thread_time.get().saturating_add(open))
    }
}

struct LoadedBinary {
    addresses: Range<u64>,
    bias: u64,
    module: Arc<Module>,
}

/// A chunk describes no more binaries than this, unless it is damaged.
const MOST_BINARIES: usize = 4096;

#[derive(Default)]
pub struct OpenMpLog {
    pub tallies: Vec<Tally>,
    /// Those that the current chunk has described.
    binaries: Vec<LoadedBinary>,
}

impl OpenMpLog {
    pub fn start_chunk(&mut self) {
        self.binaries.clear();
    }

    fn code_at(&self, address: u64) -> Option<Code> {
        let mut binaries = self.binaries.iter().rev().take(MOST_BINARIES);
        let code = match binaries.find(|binary| binary.addresses.contains(&address)) {
            Some(binary) => {
                Code { module: binary.module.clone(), address: address.wrapping_sub(binary.bias) }
            }
            None => Code { module: Arc::default(), address },
        };
        (address != 0).then_some(code)
    }

    /// `None` if the record cannot be right.
    pub fn add(&mut self, record: Record, losses: &mut Losses) -> Option<()> {
        match record {
            Record::OpenMpBinary { start, end, bias, path, build_id } => {
                let module = Arc::new(Module::binary(text(path), build_id.to_vec()));
                self.binaries.push(LoadedBinary { addresses: start..end, bias, module });
            }
            Record::OpenMpTally { tid, kind, site, region, until, totals } => {
                let totals = Totals::decode(totals)?;
                let (site, region, until) = (self.code_at(site), self.code_at(region), bounded(until));
                match kind_in_model(kind) {
                    Some(kind) => self.tallies.push(Tally { tid, kind, site, region, totals, until }),
                    None => losses.note(defects::UNKNOWN_RECORD),
                }
            }
            Record::OpenMpLoss { cause: loss::TOO_MANY_PLACES } => losses.note(defects::OPENMP_PLACES),
            Record::OpenMpLoss { cause: loss::OTHER_TOOL } => losses.note(defects::OTHER_OPENMP_TOOL),
            _ => losses.note(defects::UNKNOWN_RECORD),
        }
        Some(())
    }
}

fn kind_in_model(logged: u8) -> Option<OpenMpKind> {
    Some(match logged {
        kind::REGION => OpenMpKind::REGION,
        kind::WORK => OpenMpKind::WORK,
        kind::BARRIER => OpenMpKind::BARRIER,
        kind::TASK_WAIT => OpenMpKind::TASK_WAIT,
        kind::CRITICAL => OpenMpKind::CRITICAL,
        kind::LOCK => OpenMpKind::LOCK,
        kind::ORDERED => OpenMpKind::ORDERED,
        kind::ATOMIC => OpenMpKind::ATOMIC,
        _ => return None,
    })
}
