//! FNV-1a, which unlike the standard hasher gives every build the same value.

#[derive(Clone, Copy)]
pub struct StableHash(u64);

impl StableHash {
    #[allow(clippy::new_without_default, reason = "the start value is no neutral default")]
    pub const fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    pub fn with(self, bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(self.0, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)))
    }

    pub fn value(self) -> u64 {
        self.0
    }
}

pub fn stable_hash(bytes: &[u8]) -> u64 {
    StableHash::new().with(bytes).value()
}
