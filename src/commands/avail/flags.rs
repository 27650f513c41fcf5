//! The flags of `avail`, which are rocprof-sys-avail's.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Args, Command, ValueEnum};
use perfloom_settings::parse_flag;

use crate::setting_flags::SettingFlags;

#[derive(Clone, Copy, ValueEnum)]
pub enum ConfigFormat {
    #[value(alias = "cfg")]
    Txt,
    Json,
    Xml,
}

/// Lets a switch take a value, as in `--advanced=false`.
fn with_optional_value(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let parse = |text: &str| parse_flag(text).ok_or("give true or false");
    let flag = flag
        .action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .value_name("BOOL")
        .value_parser(parse);
    flag.default_value("false").default_missing_value("true").hide_default_value(true)
}

/// A switch's value may also be the next word, if that is one: `-S true` becomes `-S=true`.
/// Any other word there is the filter.
pub fn with_joined_flag_values(arguments: Vec<OsString>) -> Vec<OsString> {
    if arguments.get(1).is_none_or(|command| command != "avail") {
        return arguments;
    }
    let command = Avail::augment_args(Command::new("avail"));
    let is_switch = |word: &OsString| {
        command.get_arguments().filter(|flag| flag.is_require_equals_set()).any(|flag| {
            let longs = flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
            longs
                .map(|long| format!("--{long}"))
                .chain(flag.get_short().map(|short| format!("-{short}")))
                .any(|name| *word == *name)
        })
    };
    let mut joined: Vec<OsString> = Vec::new();
    for word in arguments {
        match joined.last_mut().filter(|last| word.to_str().and_then(parse_flag).is_some() && is_switch(last))
        {
            Some(switch) => switch.extend(["=".into(), word]),
            None => joined.push(word),
        }
    }
    joined
}

/// List the settings, collectors and hardware counters, or write a config file
#[derive(Args)]
#[command(
    mut_args = with_optional_value,
    after_help = "Examples:\n  perfloom avail -d --source\n  perfloom avail -G ~/.perfloom.cfg --all"
)]
pub struct Avail {
    /// Keep the rows in which a shown cell or a category matches
    #[arg(value_name = "REGEX")]
    pub pattern: Option<String>,

    /// List the settings; the default
    #[arg(short = 'S', long, alias = "print-settings", help_heading = "Tables")]
    pub settings: bool,
    /// List the collectors
    #[arg(short = 'C', long, alias = "print-components", help_heading = "Tables")]
    pub components: bool,
    /// List the performance counters, and whether this machine offers each
    #[arg(short = 'H', long, alias = "print-hw-counters", help_heading = "Tables")]
    pub hw_counters: bool,
    /// All three tables, with types, descriptions and categories; with -G, all of that in the file
    #[arg(short, long, help_heading = "Tables")]
    pub all: bool,
    /// List the categories, and exit
    #[arg(long, help_heading = "Tables")]
    pub list_categories: bool,
    /// List the output keys, and exit
    #[arg(long, help_heading = "Tables")]
    pub list_keys: bool,

    /// Include the advanced settings, which otherwise appear only if they are set
    #[arg(long, help_heading = "Rows")]
    pub advanced: bool,
    /// Only what works on this machine
    #[arg(short = 'A', long, help_heading = "Rows")]
    pub available: bool,
    /// Keep the rows in which a shown cell matches one of these; ~RE drops the row instead
    #[arg(short = 'r', long, value_name = "RE", num_args = 1.., help_heading = "Rows")]
    pub filter: Vec<String>,
    /// The same, for a row's categories
    #[arg(short = 'R', long, value_name = "RE", num_args = 1.., help_heading = "Rows")]
    pub category_filter: Vec<String>,
    /// Let patterns match either case
    #[arg(short, long, help_heading = "Rows")]
    pub ignore_case: bool,
    /// Sort by name
    #[arg(long, help_heading = "Rows")]
    pub alphabetical: bool,

    /// Show the categories; with values, keep only the rows in one of them
    #[arg(short, long, value_name = "CATEGORY", num_args = 0.., help_heading = "Columns")]
    pub categories: Option<Vec<String>>,
    /// Leave out the value, or whether it is available
    #[arg(short, long, help_heading = "Columns")]
    pub brief: bool,
    /// Show the description
    #[arg(short, long, help_heading = "Columns")]
    pub description: bool,
    /// Show the data type
    #[arg(short, long, help_heading = "Columns")]
    pub value: bool,
    /// Show where each setting's value came from
    #[arg(long, alias = "origin", help_heading = "Columns")]
    pub source: bool,
    /// Show the names under which each collector's data appears
    #[arg(short, long, help_heading = "Columns")]
    pub string: bool,
    /// Show the file that each collector writes
    #[arg(short, long, help_heading = "Columns")]
    pub filename: bool,
    /// Expand the output keys in values
    #[arg(long, help_heading = "Columns")]
    pub expand_keys: bool,
    /// The value of %tag%
    #[arg(short, long, help_heading = "Columns")]
    pub tag: Option<String>,

    /// Mark what the patterns matched
    #[arg(short = 'p', long, alias = "hl", help_heading = "Layout")]
    pub highlight: bool,
    /// Mark with brackets instead of colour
    #[arg(long, help_heading = "Layout")]
    pub monochrome: bool,
    /// Cut cells to this width; 0 is no limit
    #[arg(short = 'w', long, value_name = "N", help_heading = "Layout")]
    pub column_width: Option<usize>,
    /// Cut cells so that lines have this width; 0 is no limit [default: the terminal's]
    #[arg(short = 'W', long, value_name = "N", help_heading = "Layout")]
    pub max_total_width: Option<usize>,
    /// Write Markdown
    #[arg(short = 'M', long, conflicts_with = "csv", help_heading = "Layout")]
    pub markdown: bool,
    /// Write CSV
    #[arg(long, help_heading = "Layout")]
    pub csv: bool,
    /// Write CSV with this character between cells
    #[arg(long, value_name = "CHARACTER", conflicts_with = "markdown", help_heading = "Layout")]
    pub csv_separator: Option<char>,

    /// Write the tables to this file; with a bare -G, the config
    #[arg(short = 'O', long, value_name = "FILE", help_heading = "Files")]
    pub output: Option<PathBuf>,
    /// Write a config file with the present values, and exit [default: perfloom-config]
    #[arg(short = 'G', long, value_name = "FILE", help_heading = "Files")]
    pub generate_config: Option<Option<String>>,
    /// Its syntaxes [default: that of its ending, else txt]
    #[arg(short = 'F', long, value_name = "FORMAT", num_args = 1..=3, requires = "generate_config", help_heading = "Files")]
    pub config_format: Vec<ConfigFormat>,
    /// Replace files without asking
    #[arg(long, help_heading = "Files")]
    pub force: bool,

    #[command(flatten)]
    pub given: SettingFlags,
    /// Say on stderr which settings are set, and where
    #[arg(long, value_name = "LEVEL", num_args = 0..=1, default_missing_value = "1")]
    pub verbose: Option<u8>,
    /// The same as --verbose
    #[arg(long)]
    pub debug: bool,
}
