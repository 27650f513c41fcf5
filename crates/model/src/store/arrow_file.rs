//! One record batch in one Arrow IPC file.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_ipc::writer::FileWriter;
use arrow_schema::ArrowError;
use serde::{Deserialize, Serialize};

use super::error::{OpenError, damaged};
use super::mapping::Mapping;

/// Arrow's framing (schema, buffer offsets, footer) lies within this many bytes of a file's ends.
const FRAMING_BYTES: usize = 4096;

/// Proof that a file's framing is as it was written. Arrow's decoder trusts the framing, while
/// a checksum of the whole file would make opening cost as much as reading.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Seal {
    bytes: usize,
    ends_crc32: u32,
}

impl Seal {
    fn of(bytes: &[u8]) -> Self {
        let reach = bytes.len().min(FRAMING_BYTES);
        let mut crc = crc32fast::Hasher::new();
        crc.update(&bytes[..reach]);
        crc.update(&bytes[bytes.len() - reach..]);
        Self { bytes: bytes.len(), ends_crc32: crc.finalize() }
    }
}

pub(super) fn seal(path: &Path) -> io::Result<Seal> {
    Ok(Seal::of(&Mapping::of_path(path)?))
}

pub(super) fn write(path: &Path, batch: &RecordBatch) -> io::Result<()> {
    let write = || {
        let mut writer = FileWriter::try_new(BufWriter::new(File::create(path)?), &batch.schema())?;
        writer.write(batch)?;
        writer.finish()
    };
    write().map_err(|error| match error {
        ArrowError::IoError(_, cause) => cause,
        other => io::Error::other(other),
    })
}

pub(super) fn read(path: &Path, mapping: io::Result<Mapping>, seal: &Seal) -> Result<RecordBatch, OpenError> {
    let mapping = mapping.map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => damaged(path, "the file is missing"),
        _ => OpenError::Unreadable { path: path.to_owned(), cause },
    })?;
    if Seal::of(&mapping) != *seal {
        return Err(damaged(path, "the file was cut or changed"));
    }
    let (start, length) = (NonNull::from(&mapping[..]).cast(), mapping.len());
    // SAFETY: the pointer and length are the mapping's own, and the buffer owns the mapping.
    let file = unsafe { Buffer::from_custom_allocation(start, length, Arc::new(mapping)) };
    decode(&file).ok_or_else(|| damaged(path, "the file is not valid Arrow"))
}

fn decode(file: &Buffer) -> Option<RecordBatch> {
    let (rest, trailer) = file.split_last_chunk::<10>()?;
    let footer_start = rest.len().checked_sub(read_footer_length(*trailer).ok()?)?;
    let footer = arrow_ipc::root_as_footer(&rest[footer_start..]).ok()?;
    let schema = arrow_ipc::convert::try_fb_to_schema(footer.schema()?).ok()?;
    let block = footer.recordBatches()?.iter().next()?;
    let offset = usize::try_from(block.offset()).ok()?;
    let length = usize::try_from(block.bodyLength().checked_add(block.metaDataLength().into())?).ok()?;
    file.get(offset..offset.checked_add(length)?)?;
    let decoder = FileDecoder::new(Arc::new(schema), footer.version());
    decoder.read_record_batch(block, &file.slice_with_length(offset, length)).ok()?
}
