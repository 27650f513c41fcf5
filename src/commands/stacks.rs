use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use perfloom_analysis::Style;
use perfloom_analysis::stacks::Stacks;
use perfloom_analysis::units::counted;
use perfloom_api::Needs;
use perfloom_launcher::Launch;
use perfloom_model::Profile;
use perfloom_recorder::monitor::process_tree;
use perfloom_recorder::sampler::snapshot;
use perfloom_recorder::{Job, Signals};
use perfloom_recording_codec::host::Identity;

use super::record::variables_of;
use super::table::Format;
use crate::console;
use crate::input::{InputFlags, pid_in};

const PERMISSION_ADVICE: &str = "run this as the job's user. If kernel.yama.ptrace_scope is not 0, start the job with \
    `perfloom record`, and give its directory here";

/// Show where every thread of a running job is now, or where it last was in a recording
///
/// Threads with equal stacks are shown once, and the rarest come first. A running job gets no signal.
#[derive(Args)]
#[command(
    override_usage = "perfloom stacks [OPTIONS] PID\n       perfloom stacks [OPTIONS] INPUT...",
    after_help = "Examples:\n  perfloom stacks 12345\n  perfloom stacks run1"
)]
pub struct ShowStacks {
    /// A process, with all below it; or recordings, which may still be growing, or stores
    #[arg(value_name = "PID|INPUT", required = true)]
    targets: Vec<PathBuf>,
    /// How to print the stacks
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    flags: InputFlags,
}

/// The rank of each process below `root` that a launcher started.
fn ranks_below(root: u32) -> BTreeMap<u32, u32> {
    let rank = |pid| Some((pid, Launch::from(variables_of(pid))?.rank));
    process_tree(root).into_iter().filter_map(rank).collect()
}

impl ShowStacks {
    /// Records the process for a moment, in a directory that only the user can read.
    fn snapshot(&self, pid: u32) -> Result<Profile> {
        let directory = tempfile::tempdir().context("cannot make a temporary directory; set TMPDIR")?;
        let warn =
            |cause: &std::io::Error| console::warn(&format!("cannot write the stacks: {cause}; set TMPDIR"));
        let unseen = snapshot(&directory.path().join(""), Identity::starting_now(0, 0, pid), warn);
        ensure!(!unseen.is_all, "process {pid}: its threads cannot be looked into; {PERMISSION_ADVICE}");
        if unseen.threads > 0 {
            console::warn(&format!(
                "{} could not be placed: each belongs to another user, stayed in the kernel or got no core",
                counted(unseen.threads as u64, "thread")
            ));
        }
        self.flags.read(&self.flags.find(&[directory.path().to_owned()])?, Needs::EVERYTHING)
    }

    pub fn run(self) -> Result<()> {
        let (profile, ranks) = match pid_in(&self.targets) {
            Some(pid) => {
                // The id of a thread stands for its process.
                let pid = Job::attach(&Signals::hold(), pid)?.pid();
                (self.snapshot(pid)?, ranks_below(pid))
            }
            None => (self.flags.read(&self.flags.find(&self.targets)?, Needs::EVERYTHING)?, BTreeMap::new()),
        };
        let stacks = Stacks::of(&profile, &ranks).with_context(|| {
            let name = self.targets[0].display();
            format!("{name}: it has no call stacks with times; `perfloom record` takes them, unless sampling is off")
        })?;
        if let Format::Text = self.format {
            return console::to_stdout(|out| out.write_all(stacks.text().as_bytes()));
        }
        let (rows, style) = (stacks.table(), Style::from(self.format));
        console::to_stdout_with(style.into(), |out| perfloom_analysis::print(&rows, style, out))
    }
}
