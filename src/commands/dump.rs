use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use perfloom_analysis::{TABLES, health_warning, print_json_lines};
use perfloom_api::Needs;
use perfloom_format_legion as legion;
use perfloom_format_legion::DumpError;
use perfloom_input::Progress;

use crate::console::{self, Escape};
use crate::input::{Input, pid_in};
use crate::usage_error::UsageError;

/// The tables that hold a profile's own data, as opposed to sums over it.
const DATA_TABLES: [&str; 7] = ["tracks", "facts", "spans", "waits", "attributes", "counters", "marks"];

/// Print every record as one line of JSON
///
/// Legion logs give their raw records with Legion Prof's keys and the times as logged; of the
/// input flags, only --ranks narrows them. Any other input gives the rows of its tables.
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom dump prof_0.gz | grep TaskInfo")]
pub struct Dump {
    #[command(flatten)]
    input: Input,
}

impl Dump {
    pub fn run(self) -> anyhow::Result<()> {
        let Input { paths, flags } = &self.input;
        if let Some(pid) = pid_in(paths) {
            return Err(UsageError(format!(
                "{pid}: dump prints the records of a profile; to see where the threads of the process {pid} are, run \
                 `perfloom stacks {pid}`"
            )).into());
        }
        let inputs = flags.find(paths)?;
        if let Some(logs) = inputs.originals()? {
            return self.dump_logs(&logs, inputs.total_bytes());
        }
        let profile = flags.read(&inputs, Needs::EVERYTHING)?;
        let mut tables = TABLES.iter().filter(|table| DATA_TABLES.contains(&table.name));
        console::to_stdout_with(Escape::Always, |out| {
            tables.try_for_each(|table| {
                let mut batches = table.in_batches(&profile, &flags.options());
                batches.try_for_each(|batch| print_json_lines(table.name, &batch, out))
            })
        })
    }

    fn dump_logs(&self, logs: &[PathBuf], total_bytes: u64) -> anyhow::Result<()> {
        let flags = &self.input.flags;
        let ignored = flags.model_flags();
        if !ignored.is_empty() {
            console::warn(&format!("dump prints raw records, so it ignores {}", ignored.join(" and ")));
        }
        let progress = Progress::default();
        let mut out = console::stdout(Escape::Always);
        let mut dump = || legion::dump(logs, flags.input_filter(), &progress, &mut out);
        // On a terminal the records themselves show the progress.
        let is_watched = std::io::stdout().is_terminal();
        let health =
            match if is_watched { dump() } else { console::with_progress(&progress, total_bytes, dump) } {
                Ok(health) => health,
                Err(DumpError::Read(error)) => return Err(error.into()),
                Err(DumpError::Write(cause)) => return console::finish(out, Err(cause)),
            };
        console::finish(out, Ok(()))?;
        health_warning(&health).inspect(|warning| console::warn(warning));
        Ok(())
    }
}
