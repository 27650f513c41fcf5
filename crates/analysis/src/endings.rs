//! What a job ran and how it ended, for telling whether two runs did the same work.

use perfloom_model::base_name;
use perfloom_model::vocabulary::fact;

use crate::resources::Job;

/// As in `exited with status 2`, if the job did not end well.
pub fn bad_ending(job: &Job) -> Option<String> {
    let number = |key| job.number(key).filter(|&number| number != 0.0);
    (number(fact::EXIT_SIGNAL).map(|signal| format!("was ended by signal {signal}")))
        .or_else(|| number(fact::EXIT_CODE).map(|code| format!("exited with status {code}")))
        .or_else(|| number(fact::CUT_SHORT).map(|_| "was cut short".to_owned()))
}

/// The file name of the program that the job started with.
pub fn program(job: &Job) -> Option<String> {
    let command = job.profile.fact(job.track, fact::COMMAND)?.as_text()?;
    Some(base_name(command.split_whitespace().next()?).to_owned())
}
