//! Names that tell a job's processes apart.

use foldhash::{HashMap, HashSet};
use perfloom_model::base_name;

use crate::monitor::ProcessLog;

/// A name shows no more characters of the arguments.
const ARGUMENTS_SHOWN: usize = 48;

/// The words as a shell would take them.
pub fn command_line(words: &[String]) -> String {
    let quoted = words.iter().map(|word| shlex::try_quote(word).unwrap_or(word.into()));
    quoted.collect::<Vec<_>>().join(" ")
}

pub struct ProcessNamer<'a> {
    /// The names that processes with different arguments have, as the interpreters of several scripts do.
    ambiguous: HashSet<&'a str>,
    /// The job's command line.
    command: &'a str,
}

impl<'a> ProcessNamer<'a> {
    pub fn new(processes: impl Iterator<Item = &'a ProcessLog>, command: &'a str) -> Self {
        let mut first_arguments = HashMap::default();
        let mut ambiguous = HashSet::default();
        for process in processes.filter(|process| !process.arguments.is_empty()) {
            if *first_arguments.entry(&process.name).or_insert(&process.arguments) != &process.arguments {
                ambiguous.insert(process.name.as_str());
            }
        }
        Self { ambiguous, command }
    }

    pub fn name(&self, process: &ProcessLog) -> String {
        // Only the job's first process is known without having been seen alive.
        if process.name.is_empty() && process.exit.is_some() {
            let program = shlex::Shlex::new(self.command).next().unwrap_or_default();
            return base_name(&program).to_owned();
        }
        if !self.ambiguous.contains(process.name.as_str()) || process.arguments.len() < 2 {
            return process.name.clone();
        }
        let arguments: Vec<&str> = process.arguments[1..].iter().map(|word| base_name(word)).collect();
        let arguments = arguments.join(" ").replace(char::is_whitespace, " ");
        let shown: String = arguments.chars().take(ARGUMENTS_SHOWN).collect();
        let rest = if shown.len() < arguments.len() { "..." } else { "" };
        format!("{} {shown}{rest}", process.name)
    }
}
