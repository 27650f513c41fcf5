//! Reading folded stacks, with the marks that perf's scripts, async-profiler and py-spy put on frames.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use perfloom_input::stream::{self, source_name};
use perfloom_input::{Format, ReadError, ReadOptions, text};
use perfloom_model::vocabulary::entry;
use perfloom_model::*;

use crate::{KERNEL, file_name};

const FORMAT_NAME: &str = "Folded stack file";
const LINES_TO_RECOGNISE: usize = 200;

/// The counts have no unit. Those of a comparison are two on each line.
const ONE_METRIC: &[&str] = &["samples"];
const TWO_METRICS: &[&str] = &["samples after", "samples before"];

pub struct FoldedStacks;

impl Format for FoldedStacks {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    /// Much other text has lines that end in a number. So nearly all must, and one must have two frames.
    fn recognises(&self, head: &[u8]) -> bool {
        let text = String::from_utf8_lossy(head);
        let stacks: Vec<Option<&str>> =
            lines(&text).take(LINES_TO_RECOGNISE).map(|(_, line)| Some(split_count(line)?.0)).collect();
        // The head may end inside its last line.
        let bad_lines = stacks.iter().rev().skip(1).filter(|stack| stack.is_none()).count();
        let has_call = |stack: &&str| {
            stack.split(';').skip(1).any(|frame| frame.starts_with(|first: char| !first.is_whitespace()))
        };
        10 * bad_lines <= stacks.len() && !head.contains(&0) && stacks.iter().flatten().any(has_call)
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        let profiles = (0..).zip(files).map(|(rank, path)| read_file(path, Rank(rank), options));
        Ok(merge(profiles.collect::<Result<_, _>>()?)?)
    }

    /// Stacks are folded from some other profile, by perfloom or by a script.
    fn is_export(&self, _head: &[u8]) -> bool {
        true
    }
}

/// The lines that are not comments.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text::lines(text).filter(|(_, line)| !line.starts_with("# ") && *line != "#")
}

fn split_count(line: &str) -> Option<(&str, f64)> {
    let (stack, count) = line.rsplit_once([' ', '\t'])?;
    let is_plain_number = count.starts_with(|first: char| first.is_ascii_digit());
    Some((stack.trim_end(), count.parse().ok().filter(|count: &f64| is_plain_number && count.is_finite())?))
}

/// As in py-spy's `solve (heat.py:12)`.
fn split_source(frame: &str) -> Option<(&str, &str, u32)> {
    let (name, place) = frame.strip_suffix(')')?.rsplit_once(" (")?;
    let (file, line) = place.rsplit_once(':')?;
    Some((name, file, line.parse().ok()?))
}

/// The call of a frame's function, and its line if it has one.
fn steps(builder: &mut Builder, frame: &str) -> (Step, Option<Step>) {
    let marked = frame.strip_suffix(']').and_then(|rest| rest.rsplit_once("_["));
    let (frame, module, code, relation) = match marked {
        Some((name, "k")) => (name, KERNEL, CodeKind::NATIVE, Relation::CALL),
        Some((name, "i")) => (name, "", CodeKind::NATIVE, Relation::INLINED),
        Some((name, "j" | "0" | "1")) => (name, "", CodeKind::JIT, Relation::CALL),
        _ => (frame, "", CodeKind::NATIVE, Relation::CALL),
    };
    let (name, file, line) = split_source(frame).unwrap_or((frame, "", 0));
    let (module, code) = if file.ends_with(".py") { (file, CodeKind::INTERPRETED) } else { (module, code) };
    let [name, module, file] = [name, module, file].map(|text| builder.intern(text));
    let function =
        builder.scope(Scope { kind: ScopeKind::FUNCTION, name, module, file, code, ..Scope::default() });
    let line = (line > 0)
        .then(|| builder.scope(Scope { kind: ScopeKind::LINE, file, line, code, ..Scope::default() }));
    (Step::new(relation, function), line.map(|line| Step::new(Relation::LEXICAL, line)))
}

fn read_file(path: &Path, rank: Rank, options: &ReadOptions) -> Result<Profile, ReadError> {
    let mut losses = Losses::default();
    let bytes = stream::whole(path, &options.progress, &mut losses)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut builder = Builder::new(FORMAT_NAME);
    let clock = builder.clock(rank);
    let process = builder.process(None, &file_name(path), clock);
    let track = builder.track(process, TrackKind::THREAD, "all threads", "");
    let root = builder.entry(entry::OTHER_THREAD);

    // A name may end in a number too, so one line alone does not show a comparison.
    let stacks = || lines(&text).filter_map(|(_, line)| split_count(line));
    let is_comparison = stacks().nth(1).is_some() && stacks().all(|(rest, _)| split_count(rest).is_some());
    let names = if is_comparison { TWO_METRICS } else { ONE_METRIC };
    let metrics: Vec<MetricId> =
        names.iter().map(|name| builder.named_metric(name, "The counts of folded stacks")).collect();

    let mut known: HashMap<&str, (Step, Option<Step>)> = HashMap::default();
    for (number, line) in lines(&text) {
        let Some((mut stack, count)) = split_count(line) else {
            text::note_bad_line(&mut losses, &text, (number, line));
            continue;
        };
        let earlier_count = split_count(stack).filter(|_| is_comparison).map(|(rest, count)| {
            stack = rest;
            count
        });
        let mut context = root;
        for frame in stack.split(';').map(str::trim).filter(|frame| !frame.is_empty()) {
            let (mut call, line) = *known.entry(frame).or_insert_with(|| steps(&mut builder, frame));
            if context == root {
                call.relation = Relation::CALL;
            }
            context = [call].into_iter().chain(line).fold(context, |parent, step| builder.step(parent, step));
        }
        for (&metric, value) in metrics.iter().zip([count].into_iter().chain(earlier_count)) {
            builder.costs.push(Cost { track, metric, context, value });
        }
    }
    builder.report(&source_name(path), &losses);
    Ok(builder.finish()?)
}
