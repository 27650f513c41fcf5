//! A thread's values as a dense matrix, with a row for each node from 1.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::bytes::Bytes;

pub const MAGIC: &[u8] = b"HPCPROF-metricdb__";
pub const ENDING: &str = "metric-db";

const HEADER_BYTES: u64 = 32;

/// Longer runs of zeros are left as holes in the file.
const HOLE_BYTES: u64 = 1 << 13;

pub struct Cell {
    pub node: u32,
    pub column: u32,
    pub value: f64,
}

/// The cells that are not zero.
pub fn read(file: &[u8]) -> Option<impl Iterator<Item = Cell>> {
    let mut bytes = Bytes(file.strip_prefix(MAGIC)?);
    let (_version, nodes, columns) = (bytes.take(6)?, bytes.be32()?, bytes.be32()?);
    let size = u64::from(nodes).checked_mul(8 * u64::from(columns))?;
    let (cells, _) = bytes.take(size)?.as_chunks::<8>();
    let cells = cells.iter().enumerate().filter(|(_, cell)| **cell != [0; 8]);
    Some(cells.map(move |(at, cell)| Cell {
        node: (at / columns as usize) as u32 + 1,
        column: (at % columns as usize) as u32,
        value: f64::from_be_bytes(*cell),
    }))
}

/// `cells` must ascend by node, then column.
pub fn write(path: &Path, nodes: u32, columns: u32, cells: impl Iterator<Item = Cell>) -> io::Result<()> {
    let file = File::create_new(path)?;
    let offset = |node: u32, column: u32| {
        HEADER_BYTES + 8 * (u64::from(node - 1) * u64::from(columns) + u64::from(column))
    };
    // `run` holds the bytes from `start` on that are not yet written.
    let mut start = 0;
    let mut run = [MAGIC, b"00.10b", &nodes.to_be_bytes(), &columns.to_be_bytes()].concat();
    for Cell { node, column, value } in cells {
        let at = offset(node, column);
        if at > start + run.len() as u64 + HOLE_BYTES || run.len() > 1 << 20 {
            file.write_all_at(&run, start)?;
            run.clear();
            start = at;
        }
        run.resize((at - start) as usize, 0);
        run.extend(value.to_be_bytes());
    }
    file.write_all_at(&run, start)?;
    file.set_len(offset(nodes + 1, 0))
}
