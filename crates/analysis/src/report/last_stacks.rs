//! Where threads crashed, and where each thread of a dead job last was. Equal stacks are shown once.

use std::collections::BTreeMap;

use perfloom_model::*;

use super::page::Page;
use super::signals::signal;
use crate::last_places::{
    Group, LastPlace, Likeness, crash_signal, frames, grouped, has_ranks, latest_samples,
};
use crate::resources::Job;
use crate::units::{counted, duration, fitted_name};

const CRASHES_SHOWN: usize = 3;
const CRASH_FRAMES_SHOWN: usize = 16;
const STACKS_SHOWN: usize = 8;
const FRAMES_SHOWN: usize = 8;
const NAME_WIDTH: usize = 48;

/// The innermost functions, each with the line that it was at. There is one more than shown if it goes on.
fn crash_frames(profile: &Profile, context: ContextId) -> Vec<[String; 2]> {
    frames(profile, context)
        .take(CRASH_FRAMES_SHOWN + 1)
        .map(|(_, frame)| [frame.function, frame.line])
        .collect()
}

/// Shows the stack at each crash, also for a child process whose job went on.
pub fn crashes(profile: &Profile, jobs: &[Job], page: &mut Page) {
    let mut groups: BTreeMap<(i64, Vec<[String; 2]>), Group> = BTreeMap::new();
    for (job, &thread) in jobs.iter().flat_map(|job| job.threads.iter().map(move |thread| (job, thread))) {
        let Some(number) = crash_signal(profile, thread) else { continue };
        // The stack at the crash is the one that measures nothing. A trim may have cut it off.
        let at_crash = latest_samples(profile, thread).find(|(sample, _)| sample.metric.get().is_none());
        let Some((sample, context)) = at_crash else { continue };
        let time = profile.time_map(thread).place(sample.time);
        groups.entry((number, crash_frames(profile, context))).or_default().add(job.rank(), thread, time);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| group.seen_until);
    for ((number, frames), group) in groups.iter().take(CRASHES_SHOWN) {
        let who = group.who(profile, has_ranks(jobs));
        page.alarm(&format!("Crash: {} in {who}, at {}", signal(*number), duration(group.seen_until)));
        page.table(["<function", "<line"], frames.iter().take(CRASH_FRAMES_SHOWN).cloned());
        if frames.len() > CRASH_FRAMES_SHOWN {
            page.line("and further callers");
        }
    }
    page.rest(groups.len(), CRASHES_SHOWN, "facts");
}

/// The innermost functions, outermost first.
fn stack_line(profile: &Profile, place: &LastPlace) -> String {
    let stack = place.stack(profile);
    let mut names: Vec<String> =
        stack.iter().take(FRAMES_SHOWN + 1).map(|frame| fitted_name(&frame.function, NAME_WIDTH)).collect();
    if let Some(beyond) = names.get_mut(FRAMES_SHOWN) {
        *beyond = "...".to_owned();
    }
    names.reverse();
    if names.is_empty() { "unknown code".to_owned() } else { names.join(" > ") }
}

/// `dead` are among the `jobs`.
pub fn write(profile: &Profile, jobs: &[Job], dead: &[&Job], page: &mut Page) {
    let threads = dead.iter().flat_map(|job| job.threads.iter().map(move |&thread| (job, thread)));
    let places = threads
        .filter(|&(_, thread)| crash_signal(profile, thread).is_none())
        .filter_map(|(job, thread)| LastPlace::of(job, thread))
        .filter(|place| !place.has_process_ended);
    let groups = grouped(places, |place| stack_line(profile, place));
    if groups.is_empty() {
        return;
    }
    page.alarm("Where each thread last was");
    let mut shown: Vec<_> = groups.iter().take(STACKS_SHOWN).collect();
    let recent_others = groups.iter().skip(STACKS_SHOWN).filter(|(last, _)| !last.is_old);
    let largest = recent_others.max_by_key(|(_, group)| group.threads.len());
    shown.extend(largest);
    for (Likeness { is_old, state, stack }, group) in &shown {
        let when = if *is_old { format!(" until {}", duration(group.seen_until)) } else { String::new() };
        page.line(&format!("{}, {}{when}: {stack}", group.who(profile, has_ranks(jobs)), state.name()));
    }
    let threads = |groups: &mut dyn Iterator<Item = &(Likeness<String>, Group)>| -> usize {
        groups.map(|(_, group)| group.threads.len()).sum()
    };
    let left_out = threads(&mut groups.iter()) - threads(&mut shown.iter().copied());
    if left_out > 0 {
        let places = counted((groups.len() - shown.len()) as u64, "other place");
        page.line(&format!(
            "and {} in {places}, which `perfloom stacks` shows",
            counted(left_out as u64, "thread")
        ));
    }
}

#[cfg(test)]
mod tests {
    use perfloom_model::vocabulary::{fact, metric, thread};

    use super::*;

    const SECOND: Nanos = 1_000_000_000;

    /// A job for each rank, with a thread that has these samples: second, metric and stack.
    fn report(ending: (&str, i64), ranks: &[Vec<(Nanos, Option<&str>, &str)>]) -> String {
        let mut builder = Builder::new("sketch");
        for (rank, samples) in ranks.iter().enumerate() {
            let clock = builder.clock(Rank(rank as u32));
            let job = builder.job(None, "job", clock);
            builder.fact(job, ending.0, Value::Int(ending.1));
            let process = builder.track(job, TrackKind::PROCESS, "app (7)", "");
            let track = builder.track(process, TrackKind::THREAD, "app (7)", "");
            for &(second, metric, stack) in samples {
                let context = stack.split(';').fold(builder.entry("main thread"), |parent, name| {
                    let name = builder.intern(name);
                    let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, ..Scope::default() });
                    builder.step(parent, Step::new(Relation::CALL, scope))
                });
                let metric = metric.map(|name| builder.named_metric(name, ""));
                if metric.is_none() {
                    builder.fact(track, thread::CRASH_SIGNAL, Value::Int(11));
                }
                let (time, value) = (Logged(second * SECOND), f64::from(u8::from(metric.is_some())));
                builder.add_sample(Sample {
                    track,
                    time,
                    context: context.into(),
                    metric: metric.into(),
                    value,
                });
            }
        }
        crate::report::text(&builder.finish().unwrap(), &Default::default())
    }

    #[test]
    fn equal_last_stacks_are_grouped_over_ranks_and_the_odd_one_comes_first() {
        let mut ranks = vec![
            vec![
                (1, Some(metric::CPU_TIME), "main;setup"),
                (2, Some(metric::BLOCKED_TIME), "main;barrier")
            ];
            6
        ];
        ranks[4][1] = (2, Some(metric::CPU_TIME), "main;solve");
        let text = report((fact::EXIT_SIGNAL, 15), &ranks);
        let expected = "Where each thread last was\n  app (7) of rank 4, running: main > solve\n  \
                        5 threads of ranks 0-3,5, blocked: main > barrier\n";
        assert!(text.contains(expected), "{text}");
        assert!(!report((fact::EXIT_CODE, 0), &ranks).contains("last was"));
        let running = report((fact::STILL_RUNNING, 1), &ranks);
        assert!(running.contains("Still running") && !running.contains("last was"), "{running}");
    }

    #[test]
    fn many_deep_stacks_take_a_few_short_lines() {
        let stacks: Vec<String> =
            (0..100).map(|rank| format!("{}leaf{rank}", "caller;".repeat(1000))).collect();
        let ranks: Vec<_> =
            stacks.iter().map(|stack| vec![(1, Some(metric::CPU_TIME), stack.as_str())]).collect();
        let text = report((fact::EXIT_SIGNAL, 9), &ranks);
        let section = text.split("\n\n").find(|section| section.starts_with("Where each")).unwrap();
        assert!(section.len() < 1500 && section.contains("and 91 threads in 91 other places"), "{section}");
    }

    #[test]
    fn a_crash_shows_its_own_stack_whether_or_not_the_job_went_on() {
        let crashed = vec![(1, Some(metric::CPU_TIME), "main;solve"), (2, None, "main;output;store")];
        for ending in [(fact::EXIT_SIGNAL, 11), (fact::EXIT_CODE, 0)] {
            let text = report(ending, &[crashed.clone(), crashed.clone()]);
            let expected = "Crash: signal 11 (SIGSEGV) in 2 threads of ranks 0-1, at 2.00 s\n  function  line\n  \
                            store\n  output\n  main\n";
            assert!(text.contains(expected) && !text.contains("last was"), "{text}");
            assert_eq!(text.contains("Post-mortem"), ending.1 != 0);
        }
    }
}
