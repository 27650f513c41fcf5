//! What a process tree has used so far.

/// Counts that only grow. The first two are nanoseconds; the last four are bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub cpu: u64,
    /// The part of `cpu` that was spent in the kernel.
    pub system_cpu: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    /// Through any `read` or `write`, also of pipes and of cached files.
    pub read: u64,
    pub written: u64,
    /// From and to storage devices.
    pub storage_read: u64,
    pub storage_written: u64,
}

impl Totals {
    /// Applies `operation` field by field.
    pub fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            cpu: operation(self.cpu, other.cpu),
            system_cpu: operation(self.system_cpu, other.system_cpu),
            minor_faults: operation(self.minor_faults, other.minor_faults),
            major_faults: operation(self.major_faults, other.major_faults),
            read: operation(self.read, other.read),
            written: operation(self.written, other.written),
            storage_read: operation(self.storage_read, other.storage_read),
            storage_written: operation(self.storage_written, other.storage_written),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}
