use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use perfloom_analysis::diff::{ChangeKind, Changes, GateTarget, Outcome, Side, Thresholds};
use perfloom_analysis::{Style, printable};
use perfloom_api::Needs;
use perfloom_api::diff::{parse_limit, parse_share};

use crate::console;
use crate::input::InputFlags;
use crate::mark_flags::MarkFlags;

const FAILED: u8 = 3;
const UNDECIDED: u8 = 4;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Csv,
    Json,
}

fn kind() -> impl TypedValueParser<Value = ChangeKind> {
    PossibleValuesParser::new(ChangeKind::ALL.map(ChangeKind::name))
        .try_map(|name| ChangeKind::ALL.into_iter().find(|kind| kind.name() == name).ok_or("no such kind"))
}

fn target() -> impl TypedValueParser<Value = GateTarget> {
    PossibleValuesParser::new(GateTarget::all().map(GateTarget::name))
        .try_map(|name| GateTarget::named(&name))
}

/// Say what changed between two runs, or fail if something got slower
///
/// A run is a file, a directory or a store. With --fail-above, the exit status is 3 if something grew by
/// more than that, and 4 if the runs cannot tell. Time that only moved between functions is no failure,
/// and a job that got faster passes.
#[derive(Args)]
#[command(
    override_usage = "perfloom diff [OPTIONS] <BASE> <NEW>\n       \
                      perfloom diff [OPTIONS] --base <RUN>... --new <RUN>...",
    after_help = "Examples:\n  perfloom diff before after -o diff.html\n  \
                  perfloom diff --base a1 a2 a3 --new b1 b2 b3 --fail-above 10%\n  \
                  perfloom diff before after --fail-above 10% --fail-on wall-time,mpi"
)]
pub struct Diff {
    /// The run to compare with
    #[arg(value_name = "BASE", required_unless_present_any = ["base", "new"], conflicts_with_all = ["base", "new"])]
    base_run: Option<PathBuf>,
    /// The run to judge
    #[arg(value_name = "NEW", required_unless_present_any = ["base", "new"])]
    new_run: Option<PathBuf>,
    /// Several runs to compare with, whose spread is then allowed for
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "new")]
    base: Vec<PathBuf>,
    /// Several runs to judge
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "base")]
    new: Vec<PathBuf>,
    /// Exit 3 if a total, span, function or call path grew by more than this, beyond the noise
    #[arg(long, value_name = "PERCENT", value_parser = parse_limit, help_heading = "The gate")]
    fail_above: Option<f64>,
    /// Let only these fail the gate, even in a faster job [default: totals, spans, functions and paths]
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = target(), requires = "fail_above", help_heading = "The gate")]
    fail_on: Vec<GateTarget>,
    /// Fail also where time only moved, or the job got faster
    #[arg(long, requires = "fail_above", help_heading = "The gate")]
    strict: bool,
    /// A change of less than this share of the whole run is minor, and never fails
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, default_value = "1%", help_heading = "The gate")]
    min_share: f64,
    /// Compare call paths by this metric, given by its name or the start of it [default: CPU and blocked time]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Print only these kinds of row; the gate still sees all
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = kind(), help_heading = "Output")]
    by: Vec<ChangeKind>,
    /// How to print it; csv and json have every row
    #[arg(long, default_value = "text", help_heading = "Output")]
    format: Format,
    /// Print every row as text too, and not only the largest changes
    #[arg(long, help_heading = "Output")]
    all: bool,
    /// Also write a page with a summary and differential flame graphs, which needs no server and no network
    #[arg(short, long, value_name = "FILE.html", help_heading = "Output")]
    output: Option<PathBuf>,
    /// Replace an existing file
    #[arg(short, long, requires = "output", help_heading = "Output")]
    force: bool,
    #[command(flatten)]
    marks: MarkFlags,
    #[command(flatten)]
    flags: InputFlags,
}

impl Diff {
    pub fn run(self) -> Result<ExitCode> {
        let options = self.marks.apply(self.flags.options())?;
        let mut paths = Vec::from_iter(self.base_run.iter().chain(&self.base).cloned());
        let base_count = paths.len();
        paths.extend(self.new_run.iter().chain(&self.new).cloned());
        let runs = self.flags.find_each(&paths)?;
        let spared = Vec::from_iter(self.marks.ranges.clone());
        let page = self.flags.page_beside(&runs, self.output.as_deref(), self.force, spared)?;

        let thresholds = Thresholds {
            fail_above: self.fail_above,
            min_share: self.min_share,
            fail_on: self.fail_on.clone(),
            is_strict: self.strict,
        };
        let mut diff = perfloom_api::diff::Diff::new(thresholds, self.metric.clone());
        for (at, (path, inputs)) in paths.iter().zip(runs).enumerate() {
            let side = if at < base_count { Side::Base } else { Side::New };
            let profile = self.flags.read(&inputs, Needs::EVERYTHING)?;
            diff.add(side, &path.to_string_lossy(), &profile, &options)?;
        }
        let changes = diff.changes();
        let outcome = changes.outcome();
        if let Some(page) = page {
            page.write_file(|out| diff.write_page(&changes, out))?;
        }
        // The verdict stands even if a reader such as `head` has had enough of the table.
        let printed = self.print(&changes);
        match tell(&changes, &outcome) {
            0 => printed.map(|()| ExitCode::SUCCESS),
            code => Ok(code.into()),
        }
    }

    fn print(&self, changes: &Changes) -> Result<()> {
        let kinds = if self.by.is_empty() { &ChangeKind::ALL[..] } else { &self.by };
        let style = match self.format {
            Format::Text if !self.all => {
                return console::to_stdout(|out| out.write_all(changes.text(kinds).as_bytes()));
            }
            Format::Text => Style::Text,
            Format::Csv => Style::Csv,
            Format::Json => Style::Json,
        };
        console::to_stdout_with(style.into(), |out| {
            perfloom_analysis::print(&changes.table(kinds), style, out)
        })
    }
}

/// Returns the exit status.
fn tell(changes: &Changes, outcome: &Outcome) -> u8 {
    let headline = changes.headline(outcome);
    let (level, code, culprits) = match outcome {
        Outcome::Passed(caveats) => {
            caveats.iter().for_each(|caveat| console::warn(caveat));
            ("passed", 0, &[][..])
        }
        Outcome::Failed(culprits) => ("failed", FAILED, &culprits[..]),
        Outcome::Undecided(_) => ("undecided", UNDECIDED, &[][..]),
    };
    if let Some(headline) = headline {
        let lines = culprits.iter().map(|line| format!("\n  {}", printable(line)));
        console::say(level, &lines.fold(headline, |text, line| text + &line));
    }
    code
}
