//! The monitor and disk logs, as mantid-profiler writes them. Each row is one write, so a log
//! that is cut short still has whole rows.

use std::io::{self, Write};

const MONITOR_TITLE: &str = "# Elapsed time   CPU (%)     Real (MB)   Virtual (MB) Threads info";

/// Unlike mantid-profiler's, these titles name the unit that the rows really have.
const BITS_TITLE: &str = "# Elapsed time ReadChars (Gbit per sec) WriteChars (Gbit per sec) ReadBytes (Gbit per sec) WriteBytes (Gbit per sec)";
pub(super) const BYTES_TITLE: &str = "# Elapsed time ReadChars (GB per sec) WriteChars (GB per sec) ReadBytes (GB per sec) WriteBytes (GB per sec)";

/// How a comment begins that gives the seconds which threads have waited for a core so far, as of the row before it.
/// mantid-profiler skips every line that has a `#`.
pub(super) const QUEUED_MARK: &str = "# QUEUED:";

/// All times are seconds, and `time` counts from 1970.
fn write_header(out: &mut impl Write, title: &str, time: f64) -> io::Result<()> {
    out.write_all(format!("{title}\nSTART_TIME: {time:.6}\n").as_bytes())
}

/// The CPU time that one thread has used so far.
pub struct ThreadTimes {
    pub id: u32,
    pub user_seconds: f64,
    pub system_seconds: f64,
}

pub struct MonitorLogWriter<W>(W);

impl<W: Write> MonitorLogWriter<W> {
    pub fn new(mut out: W, time: f64) -> io::Result<Self> {
        write_header(&mut out, MONITOR_TITLE, time).map(|()| Self(out))
    }

    pub fn queued(&mut self, seconds: f64) -> io::Result<()> {
        self.0.write_all(format!("{QUEUED_MARK} {seconds:.6}\n").as_bytes())
    }

    /// `sizes` are the resident and the virtual size, in bytes.
    pub fn row(
        &mut self,
        time: f64,
        cpu_percent: f64,
        sizes: [u64; 2],
        threads: impl Iterator<Item = ThreadTimes>,
    ) -> io::Result<()> {
        let [rss, virtual_size] = sizes.map(|bytes| bytes as f64 / f64::from(1 << 20));
        let threads: Vec<String> = threads
            .map(|ThreadTimes { id, user_seconds: user, system_seconds: system }| {
                format!("pthread(id={id}, user_time={user:?}, system_time={system:?})")
            })
            .collect();
        let row = format!(
            "{time:12.6} {cpu_percent:12.3} {rss:12.3} {virtual_size:12.3} [{}]\n",
            threads.join(", ")
        );
        self.0.write_all(row.as_bytes())
    }
}

pub struct DiskLogWriter<W> {
    out: W,
    in_bytes: bool,
}

impl<W: Write> DiskLogWriter<W> {
    pub fn new(mut out: W, time: f64, in_bytes: bool) -> io::Result<Self> {
        write_header(&mut out, if in_bytes { BYTES_TITLE } else { BITS_TITLE }, time)
            .map(|()| Self { out, in_bytes })
    }

    /// The bytes per second read and written, then those of them that reached storage.
    pub fn row(&mut self, time: f64, rates: [f64; 4]) -> io::Result<()> {
        // Three decimals of a gigabyte, as mantid-profiler has, would round most jobs' I/O to nothing.
        let [a, b, c, d] = rates.map(|rate| rate * if self.in_bytes { 1e-9 } else { 8e-9 });
        self.out.write_all(format!("{time:12.6} {a:12.9} {b:12.9} {c:12.9} {d:12.9}\n").as_bytes())
    }
}
