mod logs;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use clap::Args;
use perfloom_analysis::{Options, report};
use perfloom_api::{Inputs, Needs};
use perfloom_recorder::timing_log::TimingLog;
use perfloom_recorder::{Ending, Job, Schedule, Signals, directory, watch};
use perfloom_recording_codec::host::{monotonic_ns, wall_ns};
use perfloom_serve::{Look, Viewer, page};

use crate::console;
use crate::html_page::write_page;
use crate::input::InputFlags;
use crate::staging::Destination;
use crate::time_flags::seconds;
use logs::Logs;

/// Names a file that is not wanted.
const NULL: &str = "/dev/null";

/// The kernel counts a thread's user and system time in ticks of this length.
const SHORTEST_INTERVAL_SECONDS: f64 = 0.01;

/// Watch a running Mantid job as mantid-profiler does, write its logs, and report
///
/// The job is never signalled, and no log is deleted. Ctrl-C ends the watching.
#[derive(Args)]
#[command(after_help = "Example:\n  python reduce.py & perfloom mantid $!")]
pub struct Mantid {
    /// The process to watch, with its descendants
    pid: u32,
    /// The timing log that Mantid writes
    #[arg(long, value_name = "FILE", default_value = "algotimeregister.out")]
    infile: PathBuf,
    /// The monitor log to write; an earlier one is moved to FILE.1
    #[arg(long, value_name = "FILE", default_value = "mantidprofile.txt")]
    logfile: PathBuf,
    /// The disk log to write; an earlier one is moved to FILE.1
    #[arg(long, value_name = "FILE", default_value = "mantiddisk.txt")]
    diskfile: PathBuf,
    /// The time between samples, at least 0.01 [default: 0.05, and longer for long jobs]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    interval: Option<f64>,
    /// Hide algorithms whose calls took this long or less; no figure changes
    #[arg(long, value_name = "SECONDS", default_value = "0.1", value_parser = seconds)]
    mintime: f64,
    /// Give disk rates in bytes, not bits, in the disk log and on the page
    #[arg(long)]
    bytes: bool,
    /// Accepted for mantid-profiler's sake: the logs are always kept
    #[arg(long)]
    noclean: bool,
    /// The HTML page to write; an earlier one is moved to FILE.1
    #[arg(long, value_name = "FILE", default_value = "profile.html")]
    outfile: PathBuf,
    /// The height of the page's timeline [default: that of the window]
    #[arg(long, value_name = "PIXELS", value_parser = clap::value_parser!(u32).range(100..=16_000))]
    height: Option<u32>,
}

/// Moves a file that is at `path` out of the way.
fn vacate(path: &Path) -> io::Result<()> {
    let free =
        directory::numbered(path).find(|name| name.symlink_metadata().is_err()).filter(|_| path.is_file());
    free.map_or(Ok(()), |free| {
        console::note(&format!("the earlier {} is now {}", path.display(), free.display()));
        fs::rename(path, free)
    })
}

fn create(path: &Path) -> Result<File> {
    vacate(path)
        .and_then(|()| File::create(path))
        .with_context(|| format!("{}: cannot write it; name another place", path.display()))
}

impl Mantid {
    pub fn run(self) -> Result<()> {
        let files = [&self.infile, &self.logfile, &self.diskfile, &self.outfile];
        let files: Vec<_> = files
            .into_iter()
            .filter(|path| *path != Path::new(NULL))
            .map(std::path::absolute)
            .collect::<io::Result<_>>()?;
        ensure!(
            (1..files.len()).all(|at| !files[..at].contains(&files[at])),
            "--infile, --logfile, --diskfile and --outfile must name different files"
        );
        // A place that cannot take the page must not come to light only when the job is over.
        let writes_page = self.outfile != Path::new(NULL);
        if writes_page {
            let beside = std::path::absolute(&self.outfile)?.with_file_name("");
            ensure!(
                !self.outfile.is_dir() && tempfile::tempfile_in(beside).is_ok(),
                "{}: cannot write it; name another place",
                self.outfile.display()
            );
        }
        if self.noclean {
            console::note("--noclean is not needed: perfloom always keeps the logs");
        }

        let signals = Signals::hold();
        let mut job = Job::attach(&signals, self.pid)?;
        let timing_log = TimingLog::watch(
            self.infile.clone(),
            job.age().and_then(|age| SystemTime::now().checked_sub(age)),
        );
        let (monitor_file, disk_file) = (create(&self.logfile)?, create(&self.diskfile)?);
        let started = (monotonic_ns(), wall_ns() as f64 / 1e9);
        let mut logs = Logs::new(monitor_file, disk_file, started, self.bytes)
            .with_context(|| format!("{}: cannot write the logs", self.logfile.display()))?;
        console::to_stdout(|out| {
            writeln!(out, "Attaching to process {}\nSTART_TIME: {:.6}", self.pid, started.1)
        })?;

        let period = self.interval.map(|seconds| (seconds.max(SHORTEST_INTERVAL_SECONDS) * 1e9) as u64);
        let schedule = Schedule {
            started: started.0,
            window: started.0..u64::MAX,
            periodic_until: u64::MAX,
            period,
            always_thorough: true,
        };
        let ending = watch(&mut job, &schedule, &mut logs);
        drop(job);
        drop(signals);
        let outcome = if ending == Ending::Detached {
            "Stopped watching; the process runs on"
        } else {
            "Process finished"
        };
        console::to_stdout(|out| {
            writeln!(out, "{outcome} ({:.2} seconds)\n", (monotonic_ns() - started.0) as f64 / 1e9)
        })?;
        self.report(timing_log.written(), writes_page)
    }

    fn report(&self, written_timing_log: Option<&Path>, writes_page: bool) -> Result<()> {
        let readable = written_timing_log.filter(|&log| Inputs::find(&[log.to_owned()]).is_ok());
        if readable.is_none() {
            let problem = match (written_timing_log, self.infile.exists()) {
                (Some(_), _) => "it is empty or no timing log",
                (None, true) => "it is from an earlier run",
                (None, false) => "there is no such file",
            };
            let advice = "set performancelog.write=On and performancelog.filename in Mantid's properties";
            console::warn(&format!(
                "{}: {problem}, so the report has no algorithms; {advice}",
                self.infile.display()
            ));
        }
        let own_logs = [&self.logfile, &self.diskfile].into_iter().filter(|log| log.is_file()).cloned();
        let logs: Vec<PathBuf> = own_logs.chain(readable.map(Path::to_owned)).collect();
        let flags = InputFlags::default();
        let profile = flags.read(&flags.find(&logs)?, Needs::EVERYTHING)?;
        let options = Options { shortest_shown: Some((self.mintime * 1e9) as i64), ..Options::default() };
        console::to_stdout(|out| out.write_all(report::text(&profile, &options).as_bytes()))?;
        if !writes_page {
            return Ok(());
        }
        let title = format!("Mantid, process {}", self.pid);
        let hide_up_to = options.shortest_shown.filter(|&time| time > 0);
        let look = Look { title, height: self.height, bits: !self.bytes, hide_up_to, ..Look::default() };
        vacate(&self.outfile).with_context(|| format!("{}: cannot move it away", self.outfile.display()))?;
        let destination = Destination::file(&self.outfile, false, &logs)?;
        write_page(
            &Viewer::new(profile, options, look),
            page::DEFAULT_BUDGET_BYTES,
            destination,
            &self.outfile,
        )
    }
}
