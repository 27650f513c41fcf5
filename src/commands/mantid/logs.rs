//! The monitor's samples as mantid-profiler's two logs.

use std::fs::File;
use std::io;

use perfloom_format_text_logs::mantid::{DiskLogWriter, MonitorLogWriter, ThreadTimes};
use perfloom_recorder::Observer;
use perfloom_recorder::monitor::{Monitor, Sample};

use crate::console;

const DISK_PERIOD_NS: u64 = 50_000_000;

/// A log gets its first comment on waits for a core once they are this long, and this share of the time so far.
const NOTABLE_QUEUED_NS: u64 = 100_000_000;
const NOTABLE_QUEUED_SHARE: f64 = 0.05;

pub struct Logs {
    /// `None` once a write has failed.
    writers: Option<(MonitorLogWriter<File>, DiskLogWriter<File>)>,
    /// The start, on the monotonic clock and in seconds since 1970.
    started: (u64, f64),
    last: Option<Sample>,
    last_on_disk: Option<Sample>,
    tells_queued: bool,
}

impl Logs {
    pub fn new(monitor: File, disk: File, started: (u64, f64), in_bytes: bool) -> io::Result<Self> {
        let writers =
            (MonitorLogWriter::new(monitor, started.1)?, DiskLogWriter::new(disk, started.1, in_bytes)?);
        Ok(Self { writers: Some(writers), started, last: None, last_on_disk: None, tells_queued: false })
    }

    fn write(&mut self, sample: &Sample, monitor: &Monitor, is_last: bool) -> io::Result<()> {
        let Some((monitor_log, disk_log)) = &mut self.writers else { return Ok(()) };
        let time = self.started.1 + (sample.time - self.started.0) as f64 / 1e9;
        let rate = |since: Option<Sample>, amount: fn(&Sample) -> u64| {
            since.map_or(0.0, |since| {
                (amount(sample) - amount(&since)) as f64 * 1e9 / (sample.time - since.time).max(1) as f64
            })
        };
        let living = monitor.processes().filter(|process| !process.stat.has_exited());
        let threads = living.flat_map(|process| process.threads.iter()).map(|(tid, thread)| ThreadTimes {
            id: tid,
            user_seconds: thread.stat.user as f64 / 1e9,
            system_seconds: thread.stat.system as f64 / 1e9,
        });
        monitor_log.row(
            time,
            rate(self.last.replace(*sample), |sample| sample.totals.cpu) / 1e7,
            [sample.rss, sample.virtual_size],
            threads,
        )?;

        if is_last || self.last_on_disk.is_none_or(|last| sample.time - last.time >= DISK_PERIOD_NS * 9 / 10)
        {
            let amounts: [fn(&Sample) -> u64; 4] = [
                |sample| sample.totals.read,
                |sample| sample.totals.written,
                |sample| sample.totals.storage_read,
                |sample| sample.totals.storage_written,
            ];
            let (queued, elapsed) = (sample.queued, sample.time - self.started.0);
            self.tells_queued |=
                queued >= NOTABLE_QUEUED_NS.max((NOTABLE_QUEUED_SHARE * elapsed as f64) as u64);
            if self.tells_queued {
                monitor_log.queued(queued as f64 / 1e9)?;
            }
            let since = self.last_on_disk.replace(*sample);
            disk_log.row(time, amounts.map(|amount| rate(since, amount)))?;
        }
        Ok(())
    }
}

impl Observer for Logs {
    fn observe(&mut self, sample: &Sample, monitor: &Monitor, next: u64) {
        if let Err(cause) = self.write(sample, monitor, next == u64::MAX) {
            console::warn(&format!("the logs have stopped, and the job goes on: {cause}"));
            self.writers = None;
        }
    }
}
