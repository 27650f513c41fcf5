//! The call paths in a one-file page.

use perfloom_analysis::calls::{CostlyCode, metrics};
use perfloom_model::{MetricId, Profile, StrId};

use super::lines::{Portion, add_if_room, fill, line};
use crate::calls::{self, Tree};
use crate::tiles::json;

/// No call is packed into fewer bytes, so no larger tree is tried than the room allows for at this rate.
const LEAST_CALL_BYTES: usize = 2;

/// It is made anew when it gets more room, as a tree is one line.
pub struct Calls<'a> {
    profile: &'a Profile,
    lines: String,
    /// How much room it was last made for.
    room: Option<usize>,
    lacks: Lacks,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Lacks {
    calls: bool,
    sources: bool,
    threads: bool,
}

/// The largest part of a metric's tree, of at most `limit` calls, whose line fits into `room`.
fn fitting(
    profile: &Profile,
    metric: MetricId,
    mut limit: usize,
    room: usize,
    line_of: impl Fn(&Tree) -> String,
) -> Option<(Tree, String)> {
    loop {
        let tree = Tree::of(profile, metric, limit);
        let line = line_of(&tree);
        if line.len() <= room {
            return Some((tree, line));
        }
        let calls = limit.min(tree.calls);
        if calls == 0 || room == 0 {
            return None;
        }
        // The costliest calls bring more names with them than the others, so the aim is a little low.
        limit = (0.9 * calls as f64 * room as f64 / line.len() as f64) as usize;
    }
}

impl<'a> Calls<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self { profile, lines: String::new(), room: None, lacks: Lacks::default() }
    }

    /// The metrics share the room evenly. The smaller trees go first, so that the larger get what those leave.
    fn add_trees(&mut self, mut metrics: Vec<MetricId>, limit: usize) -> Vec<Tree> {
        let profile = self.profile;
        metrics.sort_by_cached_key(|&metric| Tree::of(profile, metric, 0).calls);
        let mut trees = Vec::new();
        for (position, &metric) in metrics.iter().enumerate() {
            let room = limit.saturating_sub(self.lines.len()) / (metrics.len() - position);
            let line_of = |tree: &Tree| line(&format!("tree/{}", metric.0), &tree.json(profile));
            let found = fitting(profile, metric, room / LEAST_CALL_BYTES, room, line_of);
            self.lacks.calls |= !found.as_ref().is_some_and(|(tree, _)| tree.is_whole());
            if let Some((tree, line)) = found {
                self.lines += &line;
                trees.push(tree);
            }
        }
        trees
    }

    fn add_sources(&mut self, trees: &[Tree], limit: usize) {
        let profile = self.profile;
        let costs = |(): &mut (), tree: &Tree| {
            (line(&format!("lines/{}", tree.metric.0), &calls::lines(profile, tree.metric)), ())
        };
        self.lacks.sources |= fill(&mut self.lines, limit, trees, || (), costs).len() < trees.len();
        let code = CostlyCode::of(profile);
        let files: Vec<StrId> = code.files().collect();
        let source = |(): &mut (), &file: &StrId| {
            let excerpts = calls::excerpts(profile, &code, file);
            let name = format!("source/{}", file.0);
            (if excerpts.is_empty() { String::new() } else { line(&name, &json(&excerpts)) }, ())
        };
        self.lacks.sources |= fill(&mut self.lines, limit, &files, || (), source).len() < files.len();
    }

    fn add_threads(&mut self, trees: &[Tree], limit: usize) {
        let profile = self.profile;
        if !add_if_room(&mut self.lines, limit, &line("threads", &calls::threads(profile))) {
            self.lacks.threads = true;
            return;
        }
        for (position, tree) in trees.iter().enumerate() {
            let room = limit.saturating_sub(self.lines.len()) / (trees.len() - position);
            let name = format!("spread/{}", tree.metric.0);
            let line_of = |coarse: &Tree| line(&name, &json(&calls::costs_by_thread(profile, tree, coarse)));
            let found = fitting(profile, tree.metric, tree.limit, room, line_of);
            self.lacks.threads |= found.as_ref().is_none_or(|(coarse, _)| coarse.limit < tree.limit);
            self.lines.extend(found.map(|(_, line)| line));
        }
    }
}

impl Portion for Calls<'_> {
    fn grow(&mut self, limit: usize) {
        let is_done = self.room.is_some_and(|room| self.lacks == Lacks::default() || limit <= room);
        let metrics = if is_done { Vec::new() } else { metrics(self.profile) };
        if metrics.is_empty() {
            return;
        }
        *self = Self { room: Some(limit), ..Self::new(self.profile) };
        let trees = self.add_trees(metrics, limit / 4 * 3);
        self.add_sources(&trees, (self.lines.len() + limit) / 2);
        self.add_threads(&trees, limit);
    }

    fn lines(&self) -> &str {
        &self.lines
    }

    fn omissions(&self) -> Vec<String> {
        let sentences = [
            (self.lacks.calls, "Of the call paths, it keeps the costliest."),
            (self.lacks.sources, "Some source is left out."),
            (self.lacks.threads, "The cheaper call paths lack their costs on each thread."),
        ];
        sentences.into_iter().filter(|&(applies, _)| applies).map(|(_, text)| text.to_owned()).collect()
    }
}
