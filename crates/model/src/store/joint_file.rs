//! An Arrow IPC file with one batch of plain numbers, of which each rank writes its own rows.
//!
//! Arrow's own writer needs every row in one process, so the framing is made here.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use arrow_array::{Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::{self as ipc, MessageHeader, MetadataVersion};
use arrow_schema::Schema;
use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};
use serde::{Deserialize, Serialize};

const MAGIC: &[u8] = b"ARROW1";
const CONTINUATION: [u8; 4] = [0xff; 4];
const ALIGNMENT: usize = 64;

/// What the other ranks must know of one rank's rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Extent {
    rows: usize,
    columns: Vec<ColumnExtent>,
}

#[derive(Serialize, Deserialize)]
struct ColumnExtent {
    nulls: usize,
    /// Whether each of the first rows is valid. They may share a byte of the bitmap with an earlier rank's.
    first_validities: Vec<bool>,
}

impl Extent {
    pub fn of(batch: &RecordBatch) -> Self {
        let column = |array: &dyn Array| ColumnExtent {
            nulls: array.null_count(),
            first_validities: (0..array.len().min(7)).map(|row| array.is_valid(row)).collect(),
        };
        Self { rows: batch.num_rows(), columns: batch.columns().iter().map(|array| column(array)).collect() }
    }
}

pub(super) fn row_count(extents: &[&Extent]) -> usize {
    extents.iter().map(|extent| extent.rows).sum()
}

/// Adds a message, and pads the file so that what follows is aligned.
fn add_message(
    file: &mut Vec<u8>,
    body_bytes: usize,
    kind: MessageHeader,
    header: impl FnOnce(&mut FlatBufferBuilder) -> WIPOffset<UnionWIPOffset>,
) {
    let mut builder = FlatBufferBuilder::new();
    let arguments = ipc::MessageArgs {
        version: MetadataVersion::V5,
        header_type: kind,
        header: Some(header(&mut builder)),
        bodyLength: body_bytes as i64,
        custom_metadata: None,
    };
    let message = ipc::Message::create(&mut builder, &arguments);
    builder.finish(message, None);
    let start = file.len() + 8;
    let end = (start + builder.finished_data().len()).next_multiple_of(ALIGNMENT);
    file.extend([&CONTINUATION, &((end - start) as i32).to_le_bytes(), builder.finished_data()].concat());
    file.resize(end, 0);
}

/// The bytes before the body, and those after it.
fn framing(
    schema: &Schema,
    rows: usize,
    nodes: &[ipc::FieldNode],
    buffers: &[ipc::Buffer],
    body_bytes: usize,
) -> (Vec<u8>, Vec<u8>) {
    let mut head = [MAGIC, &[0; 2]].concat();
    add_message(&mut head, 0, MessageHeader::Schema, |builder| {
        IpcSchemaEncoder::new().schema_to_fb_offset(builder, schema).as_union_value()
    });
    let batch_start = head.len();
    add_message(&mut head, body_bytes, MessageHeader::RecordBatch, |builder| {
        let (nodes, buffers) = (Some(builder.create_vector(nodes)), Some(builder.create_vector(buffers)));
        let arguments = ipc::RecordBatchArgs { length: rows as i64, nodes, buffers, ..Default::default() };
        ipc::RecordBatch::create(builder, &arguments).as_union_value()
    });

    let mut builder = FlatBufferBuilder::new();
    let block = ipc::Block::new(batch_start as i64, (head.len() - batch_start) as i32, body_bytes as i64);
    let arguments = ipc::FooterArgs {
        version: MetadataVersion::V5,
        schema: Some(IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, schema)),
        dictionaries: Some(builder.create_vector::<ipc::Block>(&[])),
        recordBatches: Some(builder.create_vector(&[block])),
        custom_metadata: None,
    };
    let footer = ipc::Footer::create(&mut builder, &arguments);
    builder.finish(footer, None);
    let footer = builder.finished_data();
    (head, [&CONTINUATION, &[0; 4], footer, &(footer.len() as i32).to_le_bytes(), MAGIC].concat())
}

/// Writes the rows of `rank`, given the extent of every rank. The first also writes the framing.
pub(super) fn write(path: &Path, own: &RecordBatch, rank: usize, extents: &[&Extent]) -> io::Result<()> {
    let (before, rows) = (row_count(&extents[..rank]), row_count(extents));
    let width = |array: &dyn Array| array.data_type().primitive_width().unwrap_or(0);
    let (mut nodes, mut buffers, mut body_bytes) = (Vec::new(), Vec::new(), 0);
    for (column, array) in own.columns().iter().enumerate() {
        let nulls: usize = extents.iter().map(|extent| extent.columns[column].nulls).sum();
        nodes.push(ipc::FieldNode::new(rows as i64, nulls as i64));
        for bytes in [if nulls > 0 { rows.div_ceil(8) } else { 0 }, rows * width(array)] {
            buffers.push(ipc::Buffer::new(body_bytes as i64, bytes as i64));
            body_bytes += bytes.next_multiple_of(ALIGNMENT);
        }
    }
    let (head, tail) = framing(&own.schema(), rows, &nodes, &buffers, body_bytes);

    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    if rank == 0 {
        file.write_all_at(&head, 0)?;
        file.write_all_at(&tail, (head.len() + body_bytes) as u64)?;
    }
    let place = |buffer: &ipc::Buffer, within: usize| (head.len() + within) as u64 + buffer.offset() as u64;
    for (column, (array, [bitmap, values])) in own.columns().iter().zip(buffers.as_chunks().0).enumerate() {
        file.write_all_at(&array.to_data().buffers()[0], place(values, before * width(array)))?;
        if bitmap.length() > 0 {
            // A byte of the bitmap belongs to the rank that has its first row.
            let (start, end) = (before.next_multiple_of(8), (before + array.len()).next_multiple_of(8));
            let later = extents[rank + 1..]
                .iter()
                .flat_map(|extent| &extent.columns[column].first_validities)
                .take(7);
            let (later, nulls): (Vec<bool>, _) = (later.copied().collect(), array.nulls());
            let bits = BooleanBuffer::collect_bool(end - start, |bit| {
                let row = start - before + bit;
                match row.checked_sub(array.len()) {
                    None => nulls.is_none_or(|nulls| nulls.is_valid(row)),
                    Some(beyond) => later.get(beyond) == Some(&true),
                }
            });
            file.write_all_at(&bits.values()[..(end - start) / 8], place(bitmap, start / 8))?;
        }
    }
    Ok(())
}

#[test]
fn arrow_reads_what_any_number_of_ranks_wrote() {
    use arrow_array::{ArrayRef, UInt32Array};
    let batch = |rows: std::ops::Range<usize>| {
        let cells: UInt32Array = rows.map(|row| (row % 3 != 0).then_some(row as u32)).collect();
        RecordBatch::try_from_iter_with_nullable([("cell", std::sync::Arc::new(cells) as ArrayRef, true)])
            .unwrap()
    };
    for (rows, size) in [(0, 2), (5, 7), (21, 1), (21, 9), (100, 3)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        perfloom_team::on_threads(size, |team| {
            let own = batch(team.share(rows));
            let extents = team.concatenate(vec![Extent::of(&own)]);
            write(file.path(), &own, team.rank(), &Vec::from_iter(&extents)).unwrap();
        });
        let mut reader = ipc::reader::FileReader::try_new(file.reopen().unwrap(), None).unwrap();
        assert_eq!(reader.next().unwrap().unwrap(), batch(0..rows));
    }
}
