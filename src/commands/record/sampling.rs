//! From the settings to a sampler, and what to tell the user about it.

use std::io;
use std::path::Path;

use anyhow::{Result, bail};
use perfloom_analysis::printable;
use perfloom_model::vocabulary::fact;
use perfloom_recorder::hardware::Choice;
use perfloom_recorder::sampler::{Armed, Method, Plan, Sampler};
use perfloom_recorder::{Recorder, Schedule};
use perfloom_recording_codec::host::Identity;
use perfloom_settings::*;

use super::window::{end_of, nanoseconds};
use crate::console;
use crate::usage_error::UsageError;

const MOST_EVENTS: usize = 16;

/// The events to sample besides CPU time. It fails before the job starts if one cannot be had.
pub fn events(settings: &Settings) -> Result<Vec<Choice>> {
    let list = settings.get(SAMPLING_EVENTS);
    let choices = list
        .split([',', ' '])
        .filter(|word| !word.is_empty())
        .map(|word| Choice::parse(word).map_err(UsageError));
    let choices: Vec<Choice> = choices.filter_map(Result::transpose).collect::<Result<_, _>>()?;
    for (at, Choice { event, .. }) in choices.iter().enumerate() {
        if at >= MOST_EVENTS || choices[..at].iter().any(|earlier| earlier.event.name == event.name) {
            bail!(UsageError(format!(
                "{}: name each event once, and no more than {MOST_EVENTS}",
                event.name
            )));
        }
        if !settings.get(USE_SAMPLING) || settings.get(SAMPLER) == "timer" {
            bail!(UsageError(format!(
                "{}: events need perf sampling, which the settings turn off",
                event.name
            )));
        }
        if !event.is_available() {
            bail!(
                "{}: this machine does not offer that event to you; `perfloom avail -H` lists those that it does",
                event.name
            );
        }
    }
    Ok(choices)
}

/// The error says why there will be no samples.
pub fn plan(
    settings: &Settings,
    events: Vec<Choice>,
    schedule: &Schedule,
    ranks_on_host: Option<u32>,
) -> Result<Plan, String> {
    if !settings.get(USE_SAMPLING) {
        return Err("PERFLOOM_USE_SAMPLING is off; turn it on".to_owned());
    }
    let from = schedule.window.start + nanoseconds(settings.get(SAMPLING_DELAY));
    let until = end_of(from, settings.get(SAMPLING_DURATION));
    Ok(Plan {
        method: [("perf", Method::Perf), ("timer", Method::Timer)]
            .into_iter()
            .find(|method| settings.get(SAMPLER) == method.0)
            .map(|method| method.1),
        frequency: Some(settings.get(SAMPLING_FREQ))
            .filter(|&frequency| frequency > 0.0)
            .map(|frequency| frequency.max(1e-3)),
        events,
        stack_bytes: settings.get(SAMPLING_STACK_BYTES) as u32 / 8 * 8,
        with_blocked: settings.get(SAMPLING_BLOCKED),
        with_interpreter_frames: settings.get(SAMPLING_INTERPRETER_FRAMES),
        with_agent: settings.get(PRELOAD),
        with_files: settings.get(USE_FILES),
        ranks_on_host,
        with_heap: settings.get(USE_HEAP),
        window: from..until.min(schedule.window.end),
    })
}

/// Starts the sampler if there is one, and notes in the recording which it is.
pub fn start(
    armed: Result<Armed, String>,
    recorder: &mut Recorder,
    stem: &Path,
    identity: &Identity,
    settings: &Settings,
    speaks: bool,
) -> Option<Sampler> {
    let started = armed.and_then(|armed| {
        let (method, refusal) = (armed.method, armed.perf_refusal.clone());
        if armed.watches_heap() {
            recorder.fact(fact::HEAP_WATCHED, 1);
        }
        let sampler = armed
            .start(stem, identity.clone(), warn_stopped)
            .map_err(|cause| format!("its thread cannot start: {cause}; raise `ulimit -u` or `ulimit -v`"))?;
        Ok((sampler, method, refusal))
    });
    let (sampler, name, remark) = match started {
        Ok((sampler, Method::Perf, _)) => (Some(sampler), "perf", None),
        Ok((sampler, Method::Timer, refusal)) => (Some(sampler), "timer", refusal),
        Err(why) => (None, "none", Some(why)),
    };
    recorder.fact(fact::SAMPLER, name);
    if let Some(remark) = remark {
        recorder.fact(fact::SAMPLER_NOTE, &remark);
        match sampler {
            _ if !speaks || !settings.get(USE_SAMPLING) => {}
            None => {
                console::warn(&printable(&format!("the job is only monitored, and not sampled: {remark}")))
            }
            Some(_) if !settings.get(SAMPLING_EVENTS).is_empty() => {
                console::warn(&format!("only time is sampled: {remark}"))
            }
            Some(_) if settings.get(VERBOSE) > 0 => console::note(&format!("sampling by timers: {remark}")),
            Some(_) => {}
        }
    }
    sampler
}

pub fn warn_stopped(cause: &io::Error) {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| console::warn(&format!("the recording has stopped, and the job goes on: {cause}")));
}
