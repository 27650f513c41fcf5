//! Every record of a log as one line of JSON, with the keys that Legion Prof's `dump` uses.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use perfloom_input::stream::{Stream, source_name};
use perfloom_input::{Progress, ReadError};
use perfloom_model::{Builder, Losses, Profile, Rank, RankSet};

use super::realm::{REDUCE, owner};
use super::wire::{self, Encoding, Field, FieldValue, Record, RecordKind};

#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// Writes the records of each file in log order, and returns a profile that holds only `health`.
/// With `ranks`, the log of another rank gives only the records that concern those ranks.
pub fn dump(
    files: &[PathBuf],
    ranks: Option<&RankSet>,
    progress: &Progress,
    out: &mut impl Write,
) -> Result<Profile, DumpError> {
    let mut health = Builder::default();
    let mut records = 0;
    for path in files {
        let (losses, count) = dump_file(path, ranks, progress, out)?;
        health.report(&source_name(path), &losses);
        records += count;
    }
    match files.first().filter(|_| records == 0) {
        Some(path) => Err(super::no_records(path).into()),
        None => Ok(health.finish().map_err(ReadError::from)?),
    }
}

fn dump_file(
    path: &Path,
    ranks: Option<&RankSet>,
    progress: &Progress,
    out: &mut impl Write,
) -> Result<(Losses, u64), DumpError> {
    let stream = Stream::open(path, progress).map_err(ReadError::unreadable(path))?;
    let mut machine_rank = None;
    let mut written = Ok(());
    let mut records = 0u64;
    let losses = wire::read(stream, |line_rank, record| {
        // In a text log each line names its rank, and MachineDesc repeats that.
        if record.kind() == RecordKind::MachineDesc && record.get_u32(Field::NodeId) != line_rank {
            machine_rank = Some(record.get_u32(Field::NodeId));
        }
        let rank = Rank(machine_rank.unwrap_or(line_rank));
        if ranks.is_none_or(|ranks| ranks.contains(rank) || concerns(record, ranks)) {
            written = write_record(record, out);
        }
        records += 1;
        written.is_ok()
    });
    written?;
    Ok((losses, records))
}

fn concerns(record: Record, ranks: &RankSet) -> bool {
    use RecordKind::*;
    let is_on = |field| record.flag(field) && ranks.contains(owner(record.get(field)));
    match record.kind() {
        MachineDesc | ZeroTime | MaxDimDesc | RuntimeConfig | ProcDesc | MemDesc | ProcMDesc | MetaDesc
        | OpDesc | MapperCallDesc | RuntimeCallDesc | CopyInfo | FillInfo | PartitionInfo => true,
        TaskInfo | ImplicitTaskInfo | GPUTaskInfo | MetaInfo | MessageInfo => is_on(Field::ProcId),
        CopyInstInfo | FillInstInfo | InstTimelineInfo => {
            [Field::Src, Field::Dst, Field::MemId].into_iter().any(is_on)
        }
        _ => false,
    }
}

/// The key of a field, or `None` if it is not shown on its own.
fn key<'a>(record: Record, field: &'a str) -> Option<&'a str> {
    use RecordKind::*;
    Some(match (record.kind(), field) {
        (ProcDesc, "uuid_size") | (PhysicalInstanceUsage, "redop") => return None,
        (Provenance, "provenance") => "pid",
        (Provenance | ExternalEventInfo, "prov") => "provenance",
        (
            IndexSpacePointDesc | IndexSpaceRectDesc | IndexSpaceEmptyDesc | IndexSpaceSizeDesc
            | IndexSpaceDesc | IndexSubSpaceDesc,
            "unique_id",
        ) => "ispace_id",
        (FieldDesc | FieldSpaceDesc, "unique_id") => "fspace_id",
        (PhysicalInstanceUsage, "inst_uid") if record.has(Field::Fevent) => "inst_event",
        (PhysicalInstanceUsage, "mode") => "privilege",
        (InstanceReadyInfo, "inst_uid") => "unique",
        (FetchMetadataInfo, "inst_uid") => "inst_event",
        (Unknown, _) => field,
        (_, "inst_uid") => "fevent",
        (CopyInfo, "reduction") => "redop",
        (EventWaitInfo, "wait_event") => "event",
        (ExternalEventInfo, "created") => "performed",
        (ExternalEventInfo, "trigger") => "triggered",
        _ => field,
    })
}

/// Whether Legion Prof's `dump` shows this value of the field as `null`.
fn is_null(record: Record, field: &str, value: u64) -> bool {
    use RecordKind::*;
    match (record.kind(), field) {
        (OperationInstance, "parent_id") | (PhysicalInstanceUsage, "stop") => value == u64::MAX,
        (PhysicalInstanceUsage, "index") => (value as i32) < 0,
        _ if value != 0 => false,
        // Creators could not be none until the release that brought `critical`.
        (_, "creator") => record.has(Field::Critical),
        (MapperCallInfo | RuntimeCallInfo | ApplicationCallInfo | AsyncEffectInfo, "fevent")
        | (OperationInstance | EventWaitInfo, "provenance")
        | (InstanceReadyInfo | InstanceRedistrictInfo, "result") => true,
        (Unknown, _) => false,
        (_, field) => matches!(
            field,
            "critical"
                | "precondition"
                | "pre0"
                | "pre1"
                | "pre2"
                | "pre3"
                | "reduction"
                | "src_inst"
                | "dst_inst"
                | "copy_expr"
                | "fill_expr"
                | "src_expr"
                | "dst_expr"
                | "index_expr"
                | "union_space"
                | "piece_space"
                | "space"
        ),
    }
}

fn write_record(record: Record, out: &mut impl Write) -> io::Result<()> {
    let name = if record.kind() == RecordKind::PartitionInstInfo { "PartInstInfo" } else { record.name() };
    out.write_all(b"{")?;
    serde_json::to_writer(&mut *out, name)?;
    out.write_all(b":{")?;
    let mut separator = "";
    for FieldValue { name: field, encoding, number, bytes } in record.fields() {
        let Some(key) = key(record, field) else { continue };
        out.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
        serde_json::to_writer(&mut *out, key)?;
        out.write_all(b":")?;
        let out = &mut *out;
        match encoding {
            Encoding::Text => serde_json::to_writer(out, &String::from_utf8_lossy(bytes))?,
            Encoding::Bool => serde_json::to_writer(out, &(number != 0))?,
            Encoding::Signed => serde_json::to_writer(out, &(number as i64))?,
            Encoding::Uuid | Encoding::Unsigned(9..) => serde_json::to_writer(out, bytes)?,
            Encoding::Coordinates(_) => {
                let coordinates: Vec<i64> =
                    bytes.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word)).collect();
                serde_json::to_writer(out, &coordinates)?;
            }
            _ if key == "privilege" => match number {
                0 => out.write_all(b"\"NoAccess\"")?,
                1 => out.write_all(b"\"ReadOnly\"")?,
                2 => out.write_all(b"\"WriteOnly\"")?,
                6 | 7 => out.write_all(b"\"ReadWrite\"")?,
                REDUCE => write!(out, "{{\"Reduce\":{}}}", record.get(Field::Redop))?,
                other => write!(out, "{other}")?,
            },
            _ if is_null(record, field, number) => out.write_all(b"null")?,
            _ => serde_json::to_writer(out, &number)?,
        }
    }
    out.write_all(b"}}\n")
}
