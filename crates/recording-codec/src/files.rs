//! How a job's calls on files are classed, in the agent's table and in a recording.

use crate::wire::{Sink, Wire};

/// How many names one recorder keeps apart.
pub const MOST_NAMES: usize = 8192;

/// The last part of the path that stands for all the names in a directory that have no row of their own.
pub const OTHERS: &str = "*";

/// What a name leads to.
pub mod kind {
    /// It was never opened.
    pub const UNKNOWN: u8 = 0;
    /// A regular file or a directory.
    pub const FILE: u8 = 1;
    pub const PIPE: u8 = 2;
    pub const SOCKET: u8 = 3;
    pub const TERMINAL: u8 = 4;
    /// A device, or a file that the kernel makes up.
    pub const SPECIAL: u8 = 5;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Open,
    Sync,
    /// Any other call that moves no data, and an open that failed.
    Metadata,
    Read,
    Write,
}

/// The least size in each class of reads and of writes.
pub const SIZE_CLASSES: [u64; 5] = [0, 256, 4 << 10, 64 << 10, 1 << 20];

/// An operation, and for a read or a write the class of its size. Each has totals of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallClass(u8);

impl CallClass {
    const FIRST_READ: u8 = 3;
    const FIRST_WRITE: u8 = Self::FIRST_READ + SIZE_CLASSES.len() as u8;
    pub const COUNT: usize = Self::FIRST_WRITE as usize + SIZE_CLASSES.len();

    #[inline]
    pub fn of(operation: Operation, bytes: u64) -> Self {
        let size_class = SIZE_CLASSES[1..].iter().filter(|&&least| bytes >= least).count() as u8;
        Self(match operation {
            Operation::Open => 0,
            Operation::Sync => 1,
            Operation::Metadata => 2,
            Operation::Read => Self::FIRST_READ + size_class,
            Operation::Write => Self::FIRST_WRITE + size_class,
        })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    fn numbered(number: u8) -> Option<Self> {
        (usize::from(number) < Self::COUNT).then_some(Self(number))
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn operation(self) -> Operation {
        match self.0 {
            0 => Operation::Open,
            1 => Operation::Sync,
            2 => Operation::Metadata,
            Self::FIRST_READ..Self::FIRST_WRITE => Operation::Read,
            _ => Operation::Write,
        }
    }

    pub fn least_size(self) -> u64 {
        SIZE_CLASSES[usize::from(self.0.saturating_sub(Self::FIRST_READ)) % SIZE_CLASSES.len()]
    }
}

/// The totals of one class of calls on one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sums {
    pub calls: u64,
    pub bytes: u64,
    pub ticks: u64,
}

impl Sums {
    /// Appends one item of the list in `Record::FileTotals`.
    pub fn encode(self, class: CallClass, out: &mut impl Sink) {
        class.0.put(out);
        [self.calls, self.bytes, self.ticks].iter().for_each(|number| number.put(out));
    }

    /// Takes one item from the front of that list. `None` if it is malformed.
    pub fn decode(list: &mut &[u8]) -> Option<(CallClass, Self)> {
        let class = CallClass::numbered(u8::take(list)?)?;
        Some((class, Self { calls: u64::take(list)?, bytes: u64::take(list)?, ticks: u64::take(list)? }))
    }
}

/// The key under which the agent sends a call's stack. The weight that goes with it is the call's ticks.
///
/// A call is chosen if a multiple of the period falls within it, so its chance is its length over the period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChosenCall {
    pub name: u16,
    pub class: CallClass,
    /// The period was 2 to this power of ticks.
    pub period_bits: u8,
    /// Linux moves less than 2 GiB in one call.
    pub bytes: u32,
}

impl ChosenCall {
    pub fn key(self) -> u64 {
        let Self { name, class, period_bits, bytes } = self;
        u64::from(name) | u64::from(class.0) << 16 | u64::from(period_bits) << 24 | u64::from(bytes) << 32
    }

    pub fn of_key(key: u64) -> Option<Self> {
        let (class, period_bits) = (CallClass::numbered((key >> 16) as u8)?, (key >> 24) as u8);
        (period_bits < 64).then_some(Self { name: key as u16, class, period_bits, bytes: (key >> 32) as u32 })
    }

    /// How many calls it stands for, if it took `ticks`.
    pub fn calls(self, ticks: u64) -> f64 {
        ((1u64 << self.period_bits) as f64 / ticks.max(1) as f64).max(1.0)
    }
}

#[test]
fn a_class_keeps_its_operation_and_its_size() {
    let sizes = [0, 255, 256, 4095, 4096, 65535, 65536, 1 << 20, u64::MAX];
    for operation in [Operation::Read, Operation::Write] {
        let classes = sizes.map(|size| CallClass::of(operation, size));
        assert_eq!(classes.map(CallClass::least_size), [0, 0, 256, 256, 4096, 4096, 65536, 1 << 20, 1 << 20]);
        assert!(classes.iter().all(|class| class.operation() == operation));
    }
    let class = CallClass::of(Operation::Sync, 0);
    let chosen = ChosenCall { name: 8191, class, period_bits: 20, bytes: u32::MAX };
    assert_eq!(ChosenCall::of_key(chosen.key()), Some(chosen));
    assert_eq!([1 << 18, 1 << 22].map(|ticks| chosen.calls(ticks)), [4.0, 1.0]);
}
