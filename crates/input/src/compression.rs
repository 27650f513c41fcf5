//! The ways in which a single file may be compressed.

use std::io::{self, BufRead, Read};

use perfloom_resources::memory::Checked;

/// A decoder holds this much of its output, as a power of two. It is far above what `xz -9` and `zstd -22` ask for.
const LARGEST_WINDOW_LOG: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    /// The compression of a file that starts with these bytes, if it has any.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // `pzstd` starts with a frame that decoders skip.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // The letters could be text, so the mark of a block or of the stream's end must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
                if rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P\x90") =>
            {
                Some(Self::Bzip2)
            }
            _ => None,
        }
    }

    /// Each decoder reads on through streams that were put end to end.
    pub(crate) fn decoder(self, packed: impl BufRead + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?;
                decoder.window_log_max(LARGEST_WINDOW_LOG)?;
                Box::new(Checked(decoder))
            }
            Self::Xz => {
                Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, 1 << (LARGEST_WINDOW_LOG - 10)))
            }
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
        })
    }
}

/// A file's name without the ending that a compressor gave it.
pub fn plain_name(name: &str) -> &str {
    [".gz", ".zst", ".xz", ".bz2"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}
