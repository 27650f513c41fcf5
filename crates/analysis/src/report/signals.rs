//! The names of Linux's signals.

const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE",
    "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ",
    "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

pub const SIGPIPE: i64 = 13;
pub const SIGTERM: i64 = 15;

/// Such as `signal 9 (SIGKILL)`.
pub fn signal(number: i64) -> String {
    let name = NAMES.get((number as usize).wrapping_sub(1));
    name.map_or_else(|| format!("signal {number}"), |name| format!("signal {number} (SIG{name})"))
}
