//! The section on processes that a signal ended, other than a job's first.

use super::page::Page;
use super::signals::{SIGPIPE, SIGTERM, signal};
use crate::processes::processes;
use crate::resources::Job;
use crate::units::{bytes, counted, duration};

const ROWS: usize = 5;

pub fn write(jobs: &[Job], page: &mut Page) {
    let all = processes(jobs);
    let children = all.iter().filter(|process| !process.is_first());
    // A writer whose reader has left ends by SIGPIPE in any healthy pipeline.
    let mut killed: Vec<_> = children
        .filter_map(|process| Some((process, process.exit_signal().filter(|&it| it != SIGPIPE)?)))
        .collect();
    // Pools commonly dismiss their workers with SIGTERM.
    killed.sort_by_cached_key(|&(process, number)| (number == SIGTERM, process.end()));
    let Some(&(_, gravest)) = killed.first() else { return };
    let heading = format!("Killed: {}", counted(killed.len() as u64, "process"));
    if gravest == SIGTERM {
        page.heading(&heading)
    } else {
        page.alarm(&heading)
    }
    let rows = killed.iter().take(ROWS).map(|&(process, number)| {
        [
            process.job.rank().to_string(),
            process.pid().map(|pid| pid.to_string()).unwrap_or_default(),
            process.end().map(duration).unwrap_or_default(),
            process.peak_rss().map(bytes).unwrap_or_default(),
            signal(number),
            process.command().to_owned(),
        ]
    });
    page.table(["rank", "pid", "at", "peak RSS", "<by", "<command"], rows);
    page.rest(killed.len(), ROWS, "processes");
}
