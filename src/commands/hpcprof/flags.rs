//! The options of both generations of hpcprof.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, ValueEnum};
use perfloom_format_hpctoolkit::{Agent, Statistics};

use crate::input::ReadFlags;
use crate::ranks::RankFlags;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Version 4: meta.db, profile.db, cct.db and trace.db
    Metadb,
    /// experiment.xml with metric-db files, as before 2022.10
    Xml,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Statistic {
    /// The sum over threads
    Sum,
    /// Mean, standard deviation and coefficient of variation
    Normal,
    /// Minimum and maximum
    Extrema,
    /// All of those
    Stats,
    /// Each thread's own values; with --format xml, as columns
    Thread,
    /// Forget those named so far
    None,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Normalize {
    /// Merge the statements of a line
    All,
    /// Keep them apart
    None,
}

/// Write a database for hpcviewer and Hatchet, from anything that has call paths
///
/// It takes the options of both generations of HPCToolkit's hpcprof. If the output exists, another
/// name is chosen. The name is printed. Under mpirun, a build with the feature `mpi` does the job of
/// hpcprof-mpi.
#[derive(Args)]
#[command(
    infer_long_args = true,
    args_override_self = true,
    after_help = "Examples:\n  perfloom hpcprof hpctoolkit-app-measurements -S app.hpcstruct -I 'src/+'\n  \
                  perfloom hpcprof perfloom-app-output -o app-database"
)]
pub struct Hpcprof {
    /// Measurement directories or profiles, recordings, stores or databases
    #[arg(value_name = "MEASUREMENTS", required = true)]
    pub paths: Vec<PathBuf>,
    /// The database's directory [default: hpctoolkit-NAME-database, in the working directory]
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// The same, and it wins over -o
    #[arg(long, value_name = "PATH")]
    pub db: Option<PathBuf>,
    /// Short for --force -o PATH
    #[arg(short = 'O', value_name = "PATH", overrides_with = "output")]
    pub forced_output: Option<PathBuf>,
    /// Replace an existing database
    #[arg(long)]
    pub force: bool,
    /// The kind of database
    #[arg(short, long, default_value = "metadb")]
    pub format: Format,
    /// The database's title [default: the program's name]
    #[arg(short, long)]
    pub name: Option<String>,
    /// The same, and it wins over --name
    #[arg(long)]
    pub title: Option<String>,
    /// What to give over threads, besides the sum
    #[arg(
        short = 'M',
        long = "metric",
        value_name = "STATISTIC",
        value_delimiter = ',',
        ignore_case = true,
        help_heading = "What the database holds"
    )]
    pub statistics: Vec<Statistic>,
    /// With --format xml: allow -M thread for more than 16 threads
    #[arg(long, help_heading = "What the database holds")]
    pub force_metric: bool,
    /// Whether to keep each thread's values [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "What the database holds")]
    pub metric_db: Option<bool>,
    /// The same as --metric-db no
    #[arg(long, conflicts_with = "metric_db", help_heading = "What the database holds")]
    pub no_thread_local: bool,
    /// Leave out the traces
    #[arg(long, help_heading = "What the database holds")]
    pub no_traces: bool,
    /// Copy no source files
    #[arg(long, help_heading = "What the database holds")]
    pub no_source: bool,
    /// Keep only the threads of the programs that have these base names
    #[arg(long, value_name = "NAME", help_heading = "What the database holds")]
    pub only_exe: Vec<String>,
    /// Give functions of one name, file and module a single entry
    #[arg(long, help_heading = "What the database holds")]
    pub remove_redundancy: bool,
    /// With --format xml: give nodes the ids of their structure file
    #[arg(long, help_heading = "What the database holds")]
    pub struct_id: bool,
    /// Whether the statements of a line are one node
    #[arg(short = 'N', long, default_value = "all", help_heading = "What the database holds")]
    pub normalize: Normalize,
    /// Count Cilk's scheduling as overhead
    #[arg(long, group = "agent", help_heading = "What the database holds")]
    pub agent_cilk: bool,
    /// Add the metrics idleness and imbalance, from time spent waiting in MPICH
    #[arg(long, group = "agent", help_heading = "What the database holds")]
    pub agent_mpi: bool,
    /// Count time in libpthread as overhead
    #[arg(long, group = "agent", help_heading = "What the database holds")]
    pub agent_pthread: bool,
    /// Read and check everything, and write nothing
    #[arg(short = 'Q', long)]
    pub dry_run: bool,
    /// Say more; -v N sets the level, which is 1 by default. 2 lists inputs and sources, 3 adds addresses
    /// to the XML, 5 indents it
    #[arg(short, long, action = ArgAction::Count, help_heading = "Messages")]
    pub verbose: u8,
    #[arg(long = "level", hide = true, allow_negative_numbers = true)]
    pub level: Option<i32>,
    /// Say less: once for errors only, twice for nothing
    #[arg(short, long, action = ArgAction::Count, help_heading = "Messages")]
    pub quiet: u8,
    /// Time each phase, and set the level as -v N does
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "1", help_heading = "Messages")]
    pub debug: Option<i32>,
    #[command(flatten)]
    pub input: ReadFlags,
    #[command(flatten)]
    pub ranks: RankFlags,
}

impl Hpcprof {
    pub fn level(&self) -> i32 {
        self.level.or(self.debug).unwrap_or(1).saturating_add(i32::from(self.verbose) - i32::from(self.quiet))
    }

    pub fn agent(&self) -> Option<Agent> {
        let agents = [
            (self.agent_cilk, Agent::Cilk),
            (self.agent_mpi, Agent::Mpi),
            (self.agent_pthread, Agent::Pthread),
        ];
        agents.into_iter().find_map(|(is_given, agent)| is_given.then_some(agent))
    }

    pub fn statistics(&self) -> Statistics {
        // Only the older generation knows `thread`, and there it stands in place of the sum.
        let only_threads =
            !self.statistics.is_empty() && self.statistics.iter().all(|&one| one == Statistic::Thread);
        let mut wanted =
            Statistics { sum: !(only_threads && self.format == Format::Xml), ..Statistics::default() };
        for statistic in &self.statistics {
            match statistic {
                Statistic::Sum => wanted.sum = true,
                Statistic::Normal => wanted.normal = true,
                Statistic::Extrema => wanted.extrema = true,
                Statistic::Stats => wanted = Statistics { sum: true, normal: true, extrema: true, ..wanted },
                Statistic::Thread => wanted.threads = true,
                Statistic::None => wanted = Statistics::default(),
            }
        }
        wanted
    }
}

/// `-v` and `--debug` take the next word only if it is a number, which the parser cannot say.
pub fn with_levels_joined(arguments: Vec<OsString>) -> Vec<OsString> {
    if arguments.get(1).is_none_or(|command| command != "hpcprof") {
        return arguments;
    }
    let is_number = |word: &str| word.parse::<u16>().is_ok();
    let mut words = arguments.into_iter().peekable();
    let mut joined = Vec::new();
    while let Some(word) = words.next_if(|word| word != "--") {
        let text = word.to_str().unwrap_or_default();
        let (flag, attached) = match text.strip_prefix("-v").filter(|rest| is_number(rest)) {
            Some(level) => ("-v", Some(level)),
            None => text.split_once('=').map_or((text, None), |(flag, value)| (flag, Some(value))),
        };
        let abbreviates = |whole: &str, least| flag.len() >= least && whole.starts_with(flag);
        let target = match flag {
            "-v" => "--level",
            _ if abbreviates("--verbose", 6) => "--level",
            _ if abbreviates("--debug", 4) => "--debug",
            _ => "",
        };
        let mut next = || words.next_if(|next| next.to_str().is_some_and(is_number))?.into_string().ok();
        let level = (!target.is_empty()).then(|| attached.map(str::to_owned).or_else(&mut next)).flatten();
        joined.push(level.map_or(word.clone(), |level| format!("{target}={level}").into()));
    }
    joined.extend(words);
    joined
}
