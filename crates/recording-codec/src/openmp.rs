//! The totals that the agent keeps for OpenMP. They are the last field of `Record::OpenMpTally`, and change in
//! place for as long as the process lives.

/// What a tally counts.
pub mod kind {
    /// A parallel region from its start to its end, on the thread that opened it.
    pub const REGION: u8 = 0;
    /// A thread's work in a region, with the tasks that it ran and without its waits.
    pub const WORK: u8 = 1;
    pub const BARRIER: u8 = 2;
    /// A `taskwait`, or the end of a `taskgroup`.
    pub const TASK_WAIT: u8 = 3;
    pub const CRITICAL: u8 = 4;
    pub const LOCK: u8 = 5;
    pub const ORDERED: u8 = 6;
    /// An atomic update that the runtime does under a lock.
    pub const ATOMIC: u8 = 7;
}

/// A number of 8 bytes, little-endian, at any alignment.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Word([u8; 8]);

impl Word {
    #[inline]
    pub fn get(self) -> u64 {
        u64::from_le_bytes(self.0)
    }

    #[inline]
    pub fn set(&mut self, value: u64) {
        self.0 = value.to_le_bytes();
    }

    #[inline]
    pub fn add(&mut self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Totals {
    pub count: Word,
    /// The nanoseconds of the intervals that have ended.
    pub time: Word,
    /// When the interval that is still open began, or 0 if none is.
    pub open_since: Word,
    /// For a region, the sum of each ended interval times the size of its team.
    pub thread_time: Word,
    /// For a region, the size of its latest team.
    pub threads: Word,
}

impl Totals {
    pub const BYTES: usize = size_of::<Self>();

    /// `None` if there are too few bytes.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let words: &[[u8; 8]; 5] = bytes.as_chunks().0.first_chunk()?;
        let [count, time, open_since, thread_time, threads] = words.map(Word);
        Some(Self { count, time, open_since, thread_time, threads })
    }
}

/// Why some of a process's OpenMP was not measured.
pub mod loss {
    pub const TOO_MANY_PLACES: u8 = 0;
    /// A runtime serves one tool, and the job has its own.
    pub const OTHER_TOOL: u8 = 1;
}
