//! `experiment.mt`, into which hpctraceviewer merges the traces of all threads before it deletes them.

use crate::bytes::Bytes;
use crate::identity::ThreadId;

pub const FILE: &str = "experiment.mt";

const END_MARK: &[u8] = b"\xff\xff\xff\xff\xde\xad\xf0\x0d";

/// The bytes of each thread's `.hpctrace` file, which are empty if they were cut off. `None` if the index is damaged.
pub fn split(file: &[u8]) -> Option<Vec<(ThreadId, &[u8])>> {
    let file = file.strip_suffix(END_MARK).unwrap_or(file);
    let mut bytes = Bytes(file);
    let (_kind_of_job, count) = (bytes.be32()?, bytes.be32()?);
    let mut starts = Vec::new();
    for _ in 0..count {
        let id = ThreadId { rank: bytes.be32()?.into(), number: bytes.be32()?.into() };
        starts.push((id, bytes.be64()?.min(file.len() as u64) as usize));
    }
    let ends = starts.iter().skip(1).map(|&(_, start)| start).chain([file.len()]);
    starts.iter().zip(ends).map(|(&(id, start), end)| Some((id, file.get(start..end)?))).collect()
}
