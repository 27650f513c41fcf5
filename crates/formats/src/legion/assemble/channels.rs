//! Splits copies, fills and partitions into one piece per channel that they use.

use std::borrow::Cow;

use perfloom_model::{Losses, Rank};

use crate::legion::gather::{Row, Side, Transfer, TransferKind, Transfers};
use crate::legion::{defects, realm};

/// Memories are given as source, then destination.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Channel {
    Copy(u64, u64),
    Fill(u64),
    Gather(u64),
    Scatter(u64),
    GatherScatter(u64, u64),
    Partitioning(Rank),
}

impl Channel {
    /// The ranks at its source and destination.
    pub fn ranks(self) -> (Rank, Rank) {
        match self {
            Self::Copy(from, to) | Self::GatherScatter(from, to) => (realm::owner(from), realm::owner(to)),
            Self::Fill(end) | Self::Gather(end) | Self::Scatter(end) => {
                (realm::owner(end), realm::owner(end))
            }
            Self::Partitioning(rank) => (rank, rank),
        }
    }

    pub fn name(self, memory: impl Fn(u64) -> String) -> String {
        match self {
            Self::Copy(from, to) => format!("{} to {}", memory(from), memory(to)),
            Self::Fill(to) => format!("Fill {}", memory(to)),
            Self::Gather(to) => format!("Gather to {}", memory(to)),
            Self::Scatter(from) => format!("Scatter from {}", memory(from)),
            Self::GatherScatter(from, to) => format!("Gather-Scatter {} to {}", memory(from), memory(to)),
            Self::Partitioning(rank) => format!("Dependent Partitioning {rank}"),
        }
    }
}

pub struct Piece {
    pub transfer: Transfer,
    pub issuer: Rank,
    pub channel: Channel,
    /// Its share of the transfer's bytes. The shares of all pieces add up to the whole.
    pub bytes: Option<u64>,
    /// The indirect rows that head it, then its own.
    pub rows: Vec<Row>,
}

impl Piece {
    pub fn name_and_category(&self) -> (Cow<'static, str>, &'static str) {
        match (self.transfer.kind, self.channel) {
            (TransferKind::Partition(kind), _) => (realm::partition_kind(kind), "partition"),
            (TransferKind::Fill, _) => ("Fill".into(), "fill"),
            (_, Channel::Gather(_)) => ("Gather".into(), "copy"),
            (_, Channel::Scatter(_)) => ("Scatter".into(), "copy"),
            (_, Channel::GatherScatter(..)) => ("Gather-Scatter".into(), "copy"),
            _ => ("Copy".into(), "copy"),
        }
    }
}

pub fn split(
    Transfers { transfers, mut rows, .. }: Transfers,
    issuer: Rank,
    losses: &mut Losses,
) -> Vec<Piece> {
    rows.sort_by_key(|row| row.transfer);
    let mut rest = rows.as_slice();
    let mut pieces = Vec::with_capacity(transfers.len());
    for (number, transfer) in (0..).zip(transfers) {
        let own;
        (own, rest) = rest.split_at(rest.iter().take_while(|row| row.transfer == number).count());
        if let TransferKind::Partition(_) = transfer.kind {
            let channel = Channel::Partitioning(issuer);
            pieces.push(Piece { transfer, issuer, channel, bytes: None, rows: own.to_vec() });
            continue;
        }
        let direct_rows = own.iter().filter(|row| !row.indirect).count();
        if direct_rows == 0 {
            losses.note(defects::TRANSFER_WITHOUT_ROWS);
            continue;
        }
        let bytes_of_first =
            |rows: usize| (u128::from(transfer.bytes) * rows as u128 / direct_rows as u128) as u64;
        let mut rows_before = 0;
        for group in own.chunk_by(|row, next| row.indirect || !next.indirect) {
            let (heads, direct) = group.split_at(group.iter().take_while(|row| row.indirect).count());
            let memories = |row: &Row| (row.source.memory, row.destination.memory);
            for run in direct.chunk_by(|row, next| memories(row) == memories(next)) {
                let bytes = Some(bytes_of_first(rows_before + run.len()) - bytes_of_first(rows_before));
                rows_before += run.len();
                let channel = channel(transfer.kind, heads, memories(&run[0]));
                let rows = [&heads[..heads.len().min(HEAD_LIMIT)], run].concat();
                pieces.push(Piece { transfer, issuer, channel, bytes, rows });
            }
        }
    }
    pieces
}

/// Every piece repeats its heads. A real copy has one for each side.
const HEAD_LIMIT: usize = 8;

fn channel(kind: TransferKind, heads: &[Row], (from, to): (u64, u64)) -> Channel {
    let is_indirect =
        |side: fn(&Row) -> Side| heads.iter().take(HEAD_LIMIT).any(|head| side(head).instance != 0);
    match (is_indirect(|row| row.source), is_indirect(|row| row.destination)) {
        _ if kind == TransferKind::Fill => Channel::Fill(to),
        (true, true) => Channel::GatherScatter(from, to),
        (true, false) => Channel::Gather(to),
        (false, true) => Channel::Scatter(from),
        (false, false) => Channel::Copy(from, to),
    }
}
