//! Output keys, such as `%tag%` and `%env{USER}%`, expanded in one pass.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Zoned;
use nix::unistd::{getpgrp, getppid, getsid};
use perfloom_launcher::Launch;

use crate::names::{self, Name};
use crate::{Settings, TIME_FORMAT, limits};

/// Each key and what it stands for.
pub const OUTPUT_KEYS: &[(&str, &str)] = &[
    ("%tag%", "The base name of the program"),
    ("%argv%", "The program and its arguments, joined by '_'"),
    ("%args%", "The arguments alone, joined by '_'"),
    ("%argt%", "%tag% directly followed by %args%"),
    ("%arg<N>%", "Argument N, from 0; if there is none, it goes with any '-', '/' and '_' after it"),
    ("%tag_hash%", "The MD5 of %tag%"),
    ("%argv_hash%", "The MD5 of %argv%"),
    ("%args_hash%", "The MD5 of %args%"),
    ("%argt_hash%", "The MD5 of %argt%"),
    ("%arg<N>_hash%", "The MD5 of %arg<N>%"),
    ("%pid%", "The id of perfloom's process, or of the job that it attached to"),
    ("%ppid%", "The id of perfloom's parent"),
    ("%pgid%", "The id of the process group"),
    ("%psid%", "The id of the login or terminal group (getsid)"),
    ("%psize%", "The number of children of perfloom's parent"),
    ("%job%", "SLURM_JOB_ID, else 0"),
    ("%rank%", "The MPI rank, else Slurm's, else 0"),
    ("%size%", "The number of ranks, else 1"),
    ("%nid%", "The rank under a launcher, else the pid"),
    ("%launch_time%", "The local time of the launch, in TIME_FORMAT"),
    ("%env{NAME}%", "An environment variable, or nothing; also written $env{NAME}"),
    ("%cfg{NAME}%", "A setting, with '-' for each ','; also written $cfg{NAME}"),
    ("%m", "Short for %argt_hash%"),
    ("%p", "Short for %pid%"),
    ("%j", "Short for %job%"),
    ("%r", "Short for %rank%"),
    ("%s", "Short for %size%"),
];

const SHORT_KEYS: [(char, &str); 5] =
    [('m', "argt_hash"), ('p', "pid"), ('j', "job"), ('r', "rank"), ('s', "size")];

/// What the keys stand for.
#[derive(Clone)]
pub struct KeyContext {
    pub tag: String,
    pub pid: u32,
    pub(crate) environment: BTreeMap<String, String>,
    /// Made fit for a file name.
    arguments: Vec<String>,
    launched: Zoned,
    /// The keys that stay as they are written, because their values are not yet known.
    unknown_keys: &'static [&'static str],
}

impl KeyContext {
    /// `arguments` are the job's, its program first.
    pub fn new(arguments: &[String]) -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let program = arguments.first().and_then(|program| Path::new(program).file_name());
        let kept = arguments.iter().enumerate().filter(|&(at, argument)| at != 1 || argument != "--");
        let clean = |argument: &str| {
            argument.trim().replace('/', "_").trim_start_matches('.').trim_start_matches('_').to_owned()
        };
        Self {
            tag: program.map_or("job".to_owned(), |name| text(name.into())),
            pid: std::process::id(),
            environment: std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
            arguments: kept.map(|(_, argument)| clean(argument)).collect(),
            launched: Zoned::now(),
            unknown_keys: &[],
        }
    }

    /// A copy that leaves the keys unexpanded whose values only the ranks of a coming launch will know.
    pub fn with_launch_unknown(&self, is_new_job: bool) -> Self {
        let unknown_keys: &[&str] =
            if is_new_job { &["rank", "size", "nid", "job"] } else { &["rank", "size", "nid"] };
        Self { unknown_keys, ..self.clone() }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.environment.get(name).cloned()
    }

    pub(crate) fn launch_time(&self, format: &str) -> String {
        jiff::fmt::strtime::format(format, &self.launched).unwrap_or_default()
    }

    /// `Some(None)` for an argument that the job does not have.
    fn value(&self, key: &str, settings: &Settings, nesting: u32) -> Option<Option<String>> {
        if self.unknown_keys.contains(&key) {
            return None;
        }
        if let Some(hashed) =
            key.strip_suffix("_hash").filter(|hashed| *hashed == "tag" || hashed.starts_with("arg"))
        {
            let value = self.value(hashed.trim_end_matches("_hash"), settings, nesting)?;
            return Some(value.map(|value| format!("{:x}", md5::compute(value))));
        }
        if let Some(position) = key.strip_prefix("arg").and_then(|number| number.parse::<usize>().ok()) {
            return Some(self.arguments.get(position).cloned());
        }
        let launch = || Launch::from(|name| self.variable(name));
        let args = || self.arguments.get(1..).unwrap_or_default().join("_");
        let (source, name) = key.strip_suffix('}').and_then(|key| key.split_once('{')).unwrap_or((key, ""));
        Some(Some(match (source, name) {
            ("env" | "ENV", name) => {
                self.variable(name).or_else(|| settings.exports.get(name).cloned()).unwrap_or_default()
            }
            ("cfg" | "CFG", name) => match names::resolve(name) {
                Name::Known(setting) if nesting < limits::KEY_NESTING => {
                    self.expand_within(settings.text(setting), settings, nesting + 1).replace(',', "-")
                }
                _ => String::new(),
            },
            ("tag", "") => self.tag.clone(),
            ("argv", "") => self.arguments.join("_"),
            ("args", "") => args(),
            ("argt", "") => self.tag.clone() + &args(),
            ("pid", "") => self.pid.to_string(),
            ("ppid", "") => getppid().to_string(),
            ("pgid", "") => getpgrp().to_string(),
            ("psid", "") => getsid(None).map_or(0, i32::from).to_string(),
            ("psize", "") => {
                let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", getppid()));
                children.unwrap_or_default().split_ascii_whitespace().count().max(1).to_string()
            }
            ("job", "") => {
                self.variable(perfloom_launcher::scheduler::SLURM_JOB).unwrap_or_else(|| "0".to_owned())
            }
            ("rank", "") => launch().map_or(0, |launch| launch.rank).to_string(),
            ("size", "") => launch().and_then(|launch| launch.size).unwrap_or(1).to_string(),
            ("nid", "") => launch().map_or(self.pid, |launch| launch.rank).to_string(),
            ("launch_time", "") => self.launch_time(&settings.get(TIME_FORMAT)),
            _ => return None,
        }))
    }

    /// The value of the key that `text` starts with, and the text after it.
    fn leading_key<'a>(
        &self,
        text: &'a str,
        settings: &Settings,
        nesting: u32,
    ) -> Option<(Option<String>, &'a str)> {
        if let Some(after) = text.strip_prefix('$') {
            let (key, rest) = after.split_at(after.find('}')? + 1);
            return Some((self.value(key, settings, nesting)?, rest));
        }
        let after = &text[1..];
        let long =
            after.split_once('%').and_then(|(key, rest)| Some((self.value(key, settings, nesting)?, rest)));
        long.or_else(|| {
            // `%rnak%` is a misspelt key, not `%r` and three letters.
            let is_word = after
                .split_once('%')
                .is_some_and(|(word, _)| word.len() > 2 && word.chars().all(char::is_alphabetic));
            let (_, key) = SHORT_KEYS.iter().find(|(letter, _)| after.starts_with(*letter) && !is_word)?;
            Some((self.value(key, settings, nesting)?, &after[1..]))
        })
    }

    /// What is no key stays as it is, and what a key stands for is not expanded again.
    pub fn expand(&self, text: &str, settings: &Settings) -> String {
        self.expand_within(text, settings, 0)
    }

    fn expand_within(&self, mut text: &str, settings: &Settings, nesting: u32) -> String {
        let mut expanded = String::new();
        for _ in 0..limits::KEYS {
            let Some(at) = text.find(['%', '$']).filter(|_| expanded.len() < limits::EXPANDED_BYTES) else {
                break;
            };
            expanded += &text[..at];
            let (value, rest) = self
                .leading_key(&text[at..], settings, nesting)
                .unwrap_or((Some(text[at..=at].to_owned()), &text[at + 1..]));
            text = if value.is_some() { rest } else { rest.trim_start_matches(['-', '/', '_']) };
            expanded += &value.unwrap_or_default();
        }
        expanded + text
    }
}

#[test]
fn keys_expand_in_one_pass() {
    let mut context = KeyContext::new(&["./bin/app", "--", "/data/in.txt", "4"].map(String::from));
    let variables =
        [("X", "%p"), ("SLURM_PROCID", "1"), ("OMPI_COMM_WORLD_RANK", "6"), ("OMPI_COMM_WORLD_SIZE", "8")];
    context.environment = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    for (text, expected) in [
        ("%tag%/%argv%/%argt%", "app/bin_app_data_in.txt_4/appdata_in.txt_4"),
        ("%arg2%-%arg9%_/x", "4-x"),
        ("%env{X}%run", "%prun"),
        ("$env{X}$ENV{NONE}", "%p"),
        ("%rank%of%s_%r.%j", "6of8_6.0"),
        ("%cfg{PERFLOOM_OUTPUT_PATH}%", "perfloom-app-output"),
        ("100% $5 %rnak%", "100% $5 %rnak%"),
        // As `printf app | md5sum` gives it.
        ("%tag_hash%", "d2a57dc1d883fd21fb9951699df71cc7"),
    ] {
        assert_eq!(context.expand(text, &Settings::default()), expected);
    }
}

#[test]
fn keys_beyond_the_limit_stay_as_written() {
    let expanded = KeyContext::new(&[]).expand(&"%tag%".repeat(limits::KEYS + 1), &Settings::default());
    assert_eq!(expanded, "job".repeat(limits::KEYS) + "%tag%");
}
