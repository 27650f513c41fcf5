//! Copies, fills and dependent partitions, each with the rows that name its instances.

use foldhash::HashMap;
use perfloom_model::{Losses, Nanos};

use super::activity::Origin;
use super::times::ordered_times;
use crate::defects;
use crate::wire::{Field, Record, RecordKind};

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum TransferKind {
    Copy,
    Fill,
    Partition(u32),
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Transfer {
    pub kind: TransferKind,
    pub start: Nanos,
    pub stop: Nanos,
    pub event: u64,
    pub origin: Origin,
    pub bytes: u64,
    pub reduction: u32,
    /// The index space that it covers.
    pub domain: u64,
}

/// One side of a row. Every field is 0 on a side that the row lacks.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Side {
    pub memory: u64,
    pub instance: u64,
    /// The index space that is accessed.
    pub space: u64,
    pub field: u32,
}

/// One field moved, filled or read.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct TransferRow {
    pub transfer: u32,
    pub source: Side,
    pub destination: Side,
    pub hops: u32,
    /// The row names the index field of a gather or scatter, and heads the rows after it.
    pub indirect: bool,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Transfers {
    pub transfers: Vec<Transfer>,
    pub rows: Vec<TransferRow>,
    /// This index is filled only once a row is met that does not follow its transfer directly.
    by_event: HashMap<u64, u32>,
    /// How many of the transfers are in `by_event`.
    indexed: usize,
}

impl Transfers {
    pub fn add(&mut self, record: Record, losses: &mut Losses) {
        let kind = match record.kind() {
            RecordKind::CopyInfo => TransferKind::Copy,
            RecordKind::FillInfo => TransferKind::Fill,
            RecordKind::PartitionInfo => TransferKind::Partition(record.get_u32(Field::PartOp)),
            _ => return self.add_row(record, losses),
        };
        let lifetime =
            ordered_times(record, [Field::Create, Field::Ready, Field::Start, Field::Stop], losses);
        let Some([create, ready, start, stop]) = lifetime else { return };
        if record.has(Field::Fevent) && !record.flag(Field::Fevent) {
            losses.note(defects::NO_EVENT_ID);
        }
        self.transfers.push(Transfer {
            kind,
            start,
            stop,
            event: record.get(Field::Fevent),
            origin: Origin::of(record, create, ready),
            bytes: record.get(Field::Size),
            reduction: record.get_u32(Field::Reduction),
            domain: record.get(Field::CopyExpr) | record.get(Field::FillExpr),
        });
    }

    fn add_row(&mut self, record: Record, losses: &mut Losses) {
        let Some(transfer) = self.find(record.get(Field::Fevent)) else {
            return losses.note(defects::ROW_WITHOUT_TRANSFER);
        };
        let side = |memory, instance, space, field| Side {
            memory: record.get(memory),
            instance: record.get(instance),
            space: record.get(space),
            field: record.get_u32(field) | record.get_u32(Field::Fid),
        };
        self.rows.push(TransferRow {
            transfer,
            source: side(Field::Src, Field::SrcInst, Field::SrcExpr, Field::SrcFid),
            destination: side(Field::Dst, Field::DstInst, Field::DstExpr, Field::DstFid),
            hops: record.get_u32(Field::NumHops),
            indirect: record.flag(Field::Indirect),
        });
    }

    fn find(&mut self, event: u64) -> Option<u32> {
        let count = self.transfers.len();
        if self.transfers.last()?.event == event {
            return Some(count as u32 - 1);
        }
        self.by_event.extend((self.indexed..count).map(|at| (self.transfers[at].event, at as u32)));
        self.indexed = count;
        self.by_event.get(&event).copied()
    }
}
