//! Opening a file as a stream of plain bytes, whether or not it is compressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use perfloom_model::limits::{self, Limit, WHOLE_FILE};
use perfloom_model::{Defect, Losses};

use crate::compression::Compression;
use crate::{ReadError, scratch_path};

pub const CUT_STREAM: Defect = Defect {
    kind: "truncated_gzip",
    description: "the compressed stream has no end, as when a job is killed; what came before was read",
};

pub const BROKEN_STREAM: Defect = Defect {
    kind: "unreadable_data",
    description: "the file could not be read to its end; what came before was kept",
};

/// How many bytes of the inputs, as they lie on disk, have been read.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<AtomicU64>);

impl Progress {
    pub fn bytes(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }
}

struct Counted(File, Progress);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.add(count as u64);
        Ok(count)
    }
}

/// The plain bytes of a file. A fault ends the stream early, and is kept for [`Stream::report`].
pub struct Stream {
    bytes: Box<dyn Read + Send>,
    fault: Option<io::Error>,
    pub compression: Option<Compression>,
}

impl Stream {
    pub fn open(path: &Path, progress: &Progress) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 16, Counted(File::open(path)?, progress.clone()));
        let compression = Compression::of(file.fill_buf()?);
        let bytes = match compression {
            Some(compression) => compression.decoder(file)?,
            None => Box::new(file),
        };
        Ok(Self { bytes, fault: None, compression })
    }

    /// What ended the stream early, if anything did.
    pub fn fault(&self) -> Option<&io::Error> {
        self.fault.as_ref()
    }

    /// Inflates on a thread of its own, ahead of the reader. One compressed stream cannot be split, so
    /// this is the only use that a single file has for a second core.
    pub fn with_read_ahead(self) -> Self {
        let (sender, chunks) = sync_channel(8);
        // The bytes are handed over once the thread runs, so that they are still here if it cannot start.
        let (hand_over, handed) = sync_channel(1);
        let inflate = move || handed.recv().map(|bytes| send_chunks(bytes, &sender));
        if std::thread::Builder::new().spawn(inflate).is_err() {
            return self;
        }
        let bytes = match hand_over.send(self.bytes) {
            Ok(()) => Box::new(ReadAhead { chunks, current: Cursor::default() }),
            Err(unsent) => unsent.0,
        };
        Self { bytes, ..self }
    }

    /// Counts the fault that ended the stream, if one did.
    pub fn report(&self, losses: &mut Losses) {
        match &self.fault {
            Some(fault) if fault.kind() == io::ErrorKind::UnexpectedEof => losses.note(CUT_STREAM),
            Some(fault) => losses.add(BROKEN_STREAM, 1, || fault.to_string()),
            None => {}
        }
    }
}

/// Ends with the bytes, at a fault, or when nobody receives any more.
fn send_chunks(mut bytes: Box<dyn Read + Send>, sender: &SyncSender<io::Result<Vec<u8>>>) {
    const CHUNK_BYTES: u64 = 1 << 18;
    loop {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
        let outcome = bytes.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk);
        if !chunk.is_empty() && sender.send(Ok(chunk)).is_err() {
            return;
        }
        match outcome {
            Ok(0) => return,
            Ok(_) => {}
            Err(fault) => return drop(sender.send(Err(fault))),
        }
    }
}

impl Read for Stream {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.fault.is_some() {
            return Ok(0);
        }
        self.bytes.read(buffer).or_else(|fault| {
            if fault.kind() == io::ErrorKind::Interrupted {
                return Err(fault);
            }
            self.fault = Some(fault);
            Ok(0)
        })
    }
}

struct ReadAhead {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty()
            && let Ok(chunk) = self.chunks.recv()
        {
            self.current = Cursor::new(chunk?);
        }
        self.current.read(buffer)
    }
}

/// The first `bytes` plain bytes of a file.
pub fn head(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    Stream::open(path, &Progress::default())?.take(bytes).read_to_end(&mut head)?;
    Ok(head)
}

/// The name under which a file appears in `health`.
pub fn source_name(path: &Path) -> String {
    scratch_path::shown(path).display().to_string()
}

/// Explains why a reader that [`perfloom_model::limits`] guards has failed.
pub fn refusal(path: &Path, cause: io::Error) -> ReadError {
    match Limit::behind(&cause) {
        Some(WHOLE_FILE) => ReadError::invalid(path, WHOLE_FILE, "record a shorter part of the run"),
        Some(limit) => ReadError::invalid(path, limit, "if the file is sound, unpack it first"),
        None => ReadError::unreadable(path)(cause),
    }
}

/// All the plain bytes of a file that is small, or smaller than what is made of it.
pub fn whole(path: &Path, progress: &Progress, losses: &mut Losses) -> Result<Vec<u8>, ReadError> {
    let size = path.metadata().map_err(ReadError::unreadable(path))?.len();
    if size > WHOLE_FILE.most as u64 {
        return Err(refusal(path, io::Error::other(WHOLE_FILE)));
    }
    let mut stream = Stream::open(path, progress).map_err(ReadError::unreadable(path))?;
    let mut bytes = Vec::with_capacity(size as usize);
    let read = WHOLE_FILE.guard(limits::unpacked(&mut stream, size)).read_to_end(&mut bytes);
    read.map_err(|cause| refusal(path, cause))?;
    stream.report(losses);
    Ok(bytes)
}
