//! A directory of sound files, in which the fuzzer replaces one at a time.
//!
//! An input's first byte picks the file, and the rest is its content. A checksum or compression around
//! the content would stop nearly every mutation at the door, so it is taken off the seeds and put back on.

use std::fs;
use std::path::{Path, PathBuf};

use perfloom_recording_codec::chunk::{Chunks, Found, write_sealed};
use perfloom_recording_codec::{file_header, version_of};

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

#[derive(Clone, Copy)]
enum Wrapping {
    None,
    Zstd,
    Chunk,
}

struct Slot {
    path: PathBuf,
    original: Vec<u8>,
    wrapping: Wrapping,
}

impl Slot {
    fn content(&self) -> Vec<u8> {
        match self.wrapping {
            Wrapping::None => self.original.clone(),
            Wrapping::Zstd => zstd::decode_all(&self.original[..]).expect("a sound sample"),
            Wrapping::Chunk => Chunks::of(&self.original)
                .flat_map(|found| if let Found::Records(records) = found { records } else { &[] })
                .copied()
                .collect(),
        }
    }

    fn wrapped(&self, content: &[u8]) -> Vec<u8> {
        match self.wrapping {
            Wrapping::None => content.to_vec(),
            Wrapping::Zstd => zstd::encode_all(content, 1).expect("memory"),
            Wrapping::Chunk => {
                let mut file = file_header().to_vec();
                write_sealed(content, &mut file);
                file
            }
        }
    }
}

pub struct Sample(Vec<Slot>);

impl Sample {
    pub fn of(directory: &Path) -> Self {
        let mut slots = Vec::new();
        for entry in walkdir::WalkDir::new(directory).sort_by_file_name().into_iter().flatten() {
            let Ok(original) = fs::read(entry.path()) else { continue };
            let wrappings: &[Wrapping] = match () {
                () if original.starts_with(ZSTD_MAGIC) => &[Wrapping::Zstd],
                () if version_of(&original).is_some() => &[Wrapping::Chunk, Wrapping::None],
                () => &[Wrapping::None],
            };
            let slot =
                |&wrapping| Slot { path: entry.path().to_owned(), original: original.clone(), wrapping };
            slots.extend(wrappings.iter().map(slot));
        }
        assert!((1..=256).contains(&slots.len()), "a sample has 1 to 256 files");
        Self(slots)
    }

    pub fn write_seeds(&self, directory: &Path) {
        for (number, slot) in (0..=u8::MAX).zip(&self.0) {
            fs::write(directory.join(format!("seed-{number}")), [&[number], &slot.content()[..]].concat())
                .expect("a seed");
        }
    }

    /// Calls `check` with the file that `input` replaces. After a crash, that file is the one to look at.
    pub fn with(&self, input: &[u8], check: impl FnOnce(&Path)) {
        let Some((&number, content)) = input.split_first() else { return };
        let slot = &self.0[usize::from(number) % self.0.len()];
        fs::write(&slot.path, slot.wrapped(content)).expect("a writable sample");
        check(&slot.path);
        fs::write(&slot.path, &slot.original).expect("a writable sample");
    }
}
