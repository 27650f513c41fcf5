//! Splits copies, fills and partitions into one piece per channel that they use.

use std::borrow::Cow;

use perfloom_model::{ChannelKind, Detail, Losses, Rank};

use crate::gather::{Side, Transfer, TransferKind, TransferRow, Transfers};
use crate::{defects, realm};

/// Memories are given as source, then destination.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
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

    pub fn kind(self) -> ChannelKind {
        match self {
            Self::Copy(..) => ChannelKind::COPY,
            Self::Fill(_) => ChannelKind::FILL,
            Self::Gather(_) => ChannelKind::GATHER,
            Self::Scatter(_) => ChannelKind::SCATTER,
            Self::GatherScatter(..) => ChannelKind::GATHER_SCATTER,
            Self::Partitioning(_) => ChannelKind::PARTITION,
        }
    }

    /// The memories that it reads and writes.
    pub fn memories(self) -> (Option<u64>, Option<u64>) {
        match self {
            Self::Copy(from, to) | Self::GatherScatter(from, to) => (Some(from), Some(to)),
            Self::Fill(to) | Self::Gather(to) => (None, Some(to)),
            Self::Scatter(from) => (Some(from), None),
            Self::Partitioning(_) => (None, None),
        }
    }

    pub fn short_name(self, memory: impl Fn(u64) -> String) -> String {
        match self {
            Self::Copy(from, to) => format!("{}-{}", memory(from), memory(to)),
            Self::Fill(to) => format!("f {}", memory(to)),
            Self::Gather(to) => format!("g {}", memory(to)),
            Self::Scatter(from) => format!("s {}", memory(from)),
            Self::GatherScatter(from, to) => format!("g {}-{}", memory(from), memory(to)),
            Self::Partitioning(rank) => format!("dp{rank}"),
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

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Piece {
    pub transfer: Transfer,
    pub issuer: Rank,
    pub channel: Channel,
    /// This piece's share of the transfer's bytes. The shares of all pieces add up to the whole.
    pub bytes: Option<u64>,
    /// The indirect rows that head the piece's group, followed by the piece's own rows. They are kept only at
    /// full detail.
    pub rows: Vec<TransferRow>,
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
    detail: Detail,
    losses: &mut Losses,
) -> Vec<Piece> {
    rows.sort_by_key(|row| row.transfer);
    let kept = |parts: &[&[TransferRow]]| if detail == Detail::Full { parts.concat() } else { Vec::new() };
    let mut rest = rows.as_slice();
    let mut pieces = Vec::with_capacity(transfers.len());
    for (number, transfer) in (0..).zip(transfers) {
        let own_count = rest.iter().take_while(|row| row.transfer == number).count();
        let (own, later) = rest.split_at(own_count);
        rest = later;
        if let TransferKind::Partition(_) = transfer.kind {
            let channel = Channel::Partitioning(issuer);
            pieces.push(Piece { transfer, issuer, channel, bytes: None, rows: kept(&[own]) });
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
            let memories = |row: &TransferRow| (row.source.memory, row.destination.memory);
            for run in direct.chunk_by(|row, next| memories(row) == memories(next)) {
                let bytes = Some(bytes_of_first(rows_before + run.len()) - bytes_of_first(rows_before));
                rows_before += run.len();
                let channel = channel(transfer.kind, heads, memories(&run[0]));
                let rows = kept(&[&heads[..heads.len().min(HEAD_LIMIT)], run]);
                pieces.push(Piece { transfer, issuer, channel, bytes, rows });
            }
        }
    }
    pieces
}

/// Every piece repeats the indirect rows that head it, so their number is bounded. A real copy has one for
/// each side.
const HEAD_LIMIT: usize = 8;

fn channel(kind: TransferKind, heads: &[TransferRow], (from, to): (u64, u64)) -> Channel {
    let is_indirect =
        |side: fn(&TransferRow) -> Side| heads.iter().take(HEAD_LIMIT).any(|head| side(head).instance != 0);
    match (is_indirect(|row| row.source), is_indirect(|row| row.destination)) {
        _ if kind == TransferKind::Fill => Channel::Fill(to),
        (true, true) => Channel::GatherScatter(from, to),
        (true, false) => Channel::Gather(to),
        (false, true) => Channel::Scatter(from),
        (false, false) => Channel::Copy(from, to),
    }
}
