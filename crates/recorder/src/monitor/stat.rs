//! The fields of `/proc/PID/stat` and `/proc/PID/io` that the monitor uses.

use std::sync::LazyLock;
use std::time::Duration;

use nix::time::ClockId;
use nix::unistd::{SysconfVar, sysconf};

use super::totals::Totals;

fn configured(variable: SysconfVar, usual: u64) -> u64 {
    sysconf(variable).ok().flatten().map_or(usual, |value| value as u64)
}

static TICK_NS: LazyLock<u64> = LazyLock::new(|| 1_000_000_000 / configured(SysconfVar::CLK_TCK, 100));
pub static PAGE_BYTES: LazyLock<u64> = LazyLock::new(|| configured(SysconfVar::PAGE_SIZE, 4096));

/// The kernel's `PF_FORKNOEXEC`.
const FORKED_WITHOUT_EXEC: u64 = 0x40;

/// Times are nanoseconds and sizes bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stat {
    pub name: String,
    pub is_zombie: bool,
    /// As `/proc` lists it.
    pub parent: u32,
    /// Whether it has executed no program since it was forked.
    pub is_fork: bool,
    /// Where its code and its stack start, and its arguments end. A fork keeps these, and `exec` changes them.
    pub layout: [u64; 3],
    /// Without those of children.
    pub own_faults: u64,
    /// As `wait` gives it, once it has exited.
    pub exit_status: i32,
    /// These include the children that it has waited for.
    pub minor_faults: u64,
    pub major_faults: u64,
    pub user: u64,
    pub system: u64,
    pub children_cpu: u64,
    pub children_system: u64,
    pub threads: u64,
    /// Since boot.
    pub started: u64,
    pub virtual_size: u64,
    pub rss: u64,
    /// Its children then vanish without being added to it.
    pub ignores_children: bool,
}

impl Stat {
    pub fn parse(text: &str) -> Option<Self> {
        // The name may hold spaces and parentheses.
        let (head, rest) = text.rsplit_once(") ")?;
        let mut numbers = [0u64; 53];
        for (number, field) in numbers[3..].iter_mut().zip(rest.trim_end().split(' ')) {
            *number = field.parse().unwrap_or(0);
        }
        // Indexed as proc_pid_stat(5) numbers the fields.
        let field = |number: usize| numbers[number];
        Some(Self {
            name: head.split_once('(')?.1.to_owned(),
            is_zombie: rest.starts_with(['Z', 'X']),
            parent: field(4) as u32,
            is_fork: field(9) & FORKED_WITHOUT_EXEC != 0,
            layout: [field(26), field(28), field(49)],
            own_faults: field(10) + field(12),
            exit_status: field(52) as i32,
            minor_faults: field(10) + field(11),
            major_faults: field(12) + field(13),
            user: field(14) * *TICK_NS,
            system: field(15) * *TICK_NS,
            children_cpu: (field(16) + field(17)) * *TICK_NS,
            children_system: field(17) * *TICK_NS,
            threads: field(20),
            started: field(22) * *TICK_NS,
            virtual_size: field(23),
            rss: field(24) * *PAGE_BYTES,
            ignores_children: field(33) >> (libc::SIGCHLD - 1) & 1 == 1,
        })
    }

    pub fn of(pid: u32) -> Option<Self> {
        Self::at(&crate::procfs::directory(pid))
    }

    pub fn at(directory: &str) -> Option<Self> {
        Self::parse(&String::from_utf8_lossy(&std::fs::read(format!("{directory}/stat")).ok()?))
    }

    pub fn runs_same_program(&self, before: &Self) -> bool {
        self.layout == before.layout && self.is_fork == before.is_fork
    }

    pub fn differs_in_memory(&self, before: &Self) -> bool {
        (self.rss, self.virtual_size, self.own_faults) != (before.rss, before.virtual_size, before.own_faults)
    }

    /// When it started, on the monotonic clock.
    pub fn started_monotonic(&self) -> u64 {
        let now = perfloom_recording_codec::host::monotonic_ns();
        now.saturating_sub(self.age().map_or(0, |age| age.as_nanos() as u64))
    }

    pub fn age(&self) -> Option<Duration> {
        Duration::from(ClockId::CLOCK_BOOTTIME.now().ok()?).checked_sub(Duration::from_nanos(self.started))
    }

    /// A main thread that left early is a zombie while the others run on.
    pub fn has_exited(&self) -> bool {
        self.is_zombie && self.threads <= 1
    }
}

/// Like the faults, these include the children that the process has waited for.
pub fn parse_io(text: &str) -> Option<Totals> {
    let mut numbers = text.lines().map(|line| line.split_once(": ")?.1.parse().ok());
    let [read, written, _, _, storage_read, storage_written] =
        std::array::from_fn(|_| numbers.next().flatten());
    Some(Totals {
        read: read?,
        written: written?,
        storage_read: storage_read?,
        storage_written: storage_written?,
        ..Totals::default()
    })
}

#[test]
fn a_name_may_look_like_fields() {
    let text = "7 (a) Z (b) S 3 7 7 0 -1 0 10 5 2 1 30 20 4 6 20 0 9 0 500 8192 2 0 0 0 0 0 0 0 0 65536 0 0";
    let stat = Stat::parse(text).unwrap();
    assert_eq!((stat.name.as_str(), stat.is_zombie, stat.parent, stat.threads), ("a) Z (b", false, 3, 9));
    assert_eq!(
        (stat.minor_faults, stat.major_faults, stat.children_cpu, stat.ignores_children),
        (15, 3, 100_000_000, true)
    );
}
