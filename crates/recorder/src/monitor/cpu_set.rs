//! Sets of CPUs, and the kernel's way of writing them.

use std::fmt;

/// Room for 8,192 CPUs, the most that Linux can be built for.
const WORDS: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuSet(Vec<u64>);

impl CpuSet {
    /// The CPUs that a thread may run on; 0 is the caller.
    pub fn of(tid: u32) -> Option<Self> {
        let mut words = [0u64; WORDS];
        // SAFETY: the kernel writes at most the given number of bytes, which the array has.
        let bytes = unsafe {
            libc::syscall(libc::SYS_sched_getaffinity, tid, size_of_val(&words), words.as_mut_ptr())
        };
        Some(Self(words[..usize::try_from(bytes).ok()?.div_ceil(8)].to_vec()))
    }

    pub fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    /// The numbers that the kernel has room for.
    pub fn possible(&self) -> std::ops::Range<usize> {
        0..64 * self.0.len()
    }

    pub fn has(&self, cpu: usize) -> bool {
        self.0.get(cpu / 64).is_some_and(|word| word >> (cpu % 64) & 1 == 1)
    }

    pub fn cpus(&self) -> impl Iterator<Item = usize> {
        self.possible().filter(|&cpu| self.has(cpu))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }
}

/// For example `0-3,8`.
impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cpus: Vec<usize> = self.cpus().collect();
        let runs = cpus.chunk_by(|cpu, next| cpu + 1 == *next).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}

#[test]
fn runs_are_written_as_ranges() {
    assert_eq!(CpuSet(vec![0b1_0000_1111 | 1 << 63, 1]).to_string(), "0-3,8,63-64");
}
