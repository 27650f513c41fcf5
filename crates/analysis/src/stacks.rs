//! The whole stack of every thread at the end of a profile, with equal stacks shown once.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::RecordBatch;
use perfloom_model::vocabulary::process;
use perfloom_model::*;

use crate::last_places::{Group, LastPlace, Likeness, StackFrame, State, grouped, ranges};
use crate::printable;
use crate::resources::jobs;
use crate::table::Table;
use crate::units::{counted, duration, fitted_name};

/// Of a deeper stack, the text leaves out the middle.
const INNER_FRAMES_SHOWN: usize = 48;
const OUTER_FRAMES_SHOWN: usize = 16;

const THREADS_NAMED: usize = 3;
const FUNCTION_WIDTH: usize = 100;

/// The lines and modules of a stack are aligned, but not after a function with a longer name.
const ALIGNED_WIDTH: usize = 48;

pub struct Stacks<'a> {
    profile: &'a Profile,
    groups: Vec<(Likeness<Vec<StackFrame>>, Group)>,
    has_ranks: bool,
}

impl<'a> Stacks<'a> {
    /// `ranks` gives the ranks of processes by their pids, where the profile has a whole launch as one job. The result
    /// is `None` if no thread has a stack with a time.
    pub fn of(profile: &'a Profile, ranks: &BTreeMap<u32, u32>) -> Option<Self> {
        let jobs = jobs(profile);
        let threads = jobs.iter().flat_map(|job| job.threads.iter().map(move |&thread| (job, thread)));
        let shown = threads.filter(|&(_, thread)| profile.tracks.hidden[thread] == 0);
        let places: Vec<LastPlace> = shown.filter_map(|(job, thread)| LastPlace::of(job, thread)).collect();
        let stacks: BTreeMap<TrackId, Vec<StackFrame>> =
            places.iter().map(|it| (it.thread, it.stack(profile))).collect();
        // Threads that run in one function are at any of its lines.
        let mut groups = grouped(places, |place| {
            let mut stack = stacks[&place.thread].clone();
            stack
                .first_mut()
                .filter(|_| place.state == State::Running)
                .into_iter()
                .for_each(|it| it.line.clear());
            stack
        });
        for (likeness, group) in &mut groups {
            let first = &stacks[&group.threads[0]];
            if group.threads.iter().all(|thread| stacks[thread] == *first) {
                likeness.stack.clone_from(first);
            }
            if !ranks.is_empty() {
                let pid = |&thread: &TrackId| {
                    profile.fact(profile.tracks.parent[thread].get()?, process::PID)?.as_f64()
                };
                group.ranks =
                    group.threads.iter().filter_map(|it| ranks.get(&(pid(it)? as u32))).copied().collect();
            }
        }
        let all_ranks: BTreeSet<&u32> = groups.iter().flat_map(|(_, group)| &group.ranks).collect();
        let has_ranks = all_ranks.len() > 1;
        (!groups.is_empty()).then_some(Self { profile, groups, has_ranks })
    }

    fn heading(&self, likeness: &Likeness<Vec<StackFrame>>, group: &Group) -> String {
        let when =
            if likeness.is_old { format!(" until {}", duration(group.seen_until)) } else { String::new() };
        let mut heading =
            format!("{}, {}{when}", group.who(self.profile, self.has_ranks), likeness.state.name());
        if group.threads.len() > 1 {
            let named =
                group.threads.iter().take(THREADS_NAMED).map(|&thread| self.profile.track_name(thread));
            let more = if group.threads.len() > THREADS_NAMED { ", ..." } else { "" };
            heading += &format!(": {}{more}", Vec::from_iter(named).join(", "));
        }
        heading
    }

    /// A paragraph for each group, with the innermost frame first.
    pub fn text(&self) -> String {
        let paragraph = |(likeness, group): &(Likeness<Vec<StackFrame>>, Group)| {
            let stack = &likeness.stack;
            let width =
                stack.iter().map(|it| it.function.chars().count()).filter(|&it| it <= ALIGNED_WIDTH).max();
            let width = width.unwrap_or(0);
            let line = |StackFrame { function, line, module }: &StackFrame| {
                let place = if line.is_empty() { module } else { line };
                format!("  {:<width$}  {place}", fitted_name(function, FUNCTION_WIDTH))
            };
            let mut lines: Vec<String> = stack.iter().map(line).collect();
            if lines.len() > INNER_FRAMES_SHOWN + OUTER_FRAMES_SHOWN + 1 {
                let left_out = INNER_FRAMES_SHOWN..lines.len() - OUTER_FRAMES_SHOWN;
                let gap = format!("  ({})", counted(left_out.len() as u64, "more frame"));
                lines.splice(left_out, [gap]);
            }
            let lines = [self.heading(likeness, group)].into_iter().chain(lines);
            lines.map(|line| printable(line.trim_end()).into_owned() + "\n").collect::<String>()
        };
        Vec::from_iter(self.groups.iter().map(paragraph)).join("\n")
    }

    /// A row for each frame of each group.
    pub fn table(&self) -> RecordBatch {
        let frames = self.groups.iter().enumerate().flat_map(|(number, (likeness, group))| {
            let ranks = ranges(&group.ranks).join(",");
            let row =
                move |(depth, frame)| Row { number, likeness, group, ranks: ranks.clone(), depth, frame };
            likeness.stack.iter().enumerate().map(row)
        });
        Table::of(&Vec::from_iter(frames))
            .int("group", |row| row.number as u64)
            .int("threads", |row| row.group.threads.len() as u64)
            .text("first_thread", |row| self.profile.track_name(row.group.threads[0]))
            .text("ranks", |row| &row.ranks)
            .text("state", |row| row.likeness.state.name())
            .int("until_ns", |row| row.likeness.is_old.then_some(row.group.seen_until))
            .int("depth", |row| row.depth as u64)
            .text("function", |row| &row.frame.function)
            .text("at", |row| &row.frame.line)
            .text("module", |row| &row.frame.module)
            .finish()
    }
}

struct Row<'a> {
    number: usize,
    likeness: &'a Likeness<Vec<StackFrame>>,
    group: &'a Group,
    ranks: String,
    depth: usize,
    frame: &'a StackFrame,
}
