//! Folds the ranks of a parallel run, so that the timeline opens on all of them and not on the first alone.

use std::cmp::Reverse;

use perfloom_model::{Id, TrackKind};

use crate::lanes::{Lane, LaneKind};
use crate::tiles::Run;

/// With more ranks than this, they start folded however small each is.
const MOST_UNFOLDED: usize = 8;

/// Up to this many folded ranks also show their main thread's sampled stacks.
const MOST_WITH_STACKS: usize = 4;

/// About this many rows of bars fill a window. A lane of curves is as tall as three.
const ROWS_PER_SCREEN: usize = 45;
const ROWS_PER_CURVE: usize = 3;

/// The lanes that lie below `lanes[position]` in the tree.
fn descendants(lanes: &[Lane], position: usize) -> &[Lane] {
    let later = &lanes[position + 1..];
    let depth = lanes[position].about.depth;
    &later[..later.iter().position(|lane| lane.about.depth <= depth).unwrap_or(later.len())]
}

fn rows_taken(lane: &Lane) -> usize {
    if lane.about.scale.is_some() { ROWS_PER_CURVE } else { (lane.about.rows as usize).max(1) }
}

/// The positions in `members` of the spans and of the sampled stacks of the thread that stands for a rank. That is
/// the one with the most spans, or else the first that has samples.
fn main_thread(run: &Run, members: &[Lane]) -> (Option<usize>, Option<usize>) {
    let span_count = |(position, lane): (usize, &Lane)| {
        let track = lane.track.filter(|&track| run.profile.tracks.kind[track] == TrackKind::THREAD)?;
        (lane.about.kind == LaneKind::Spans).then(|| (run.rows[track.index()].spans.len(), Reverse(position)))
    };
    let spans =
        members.iter().enumerate().filter_map(span_count).max().map(|(_, Reverse(position))| position);
    let is_of_that_thread = |lane: &Lane| spans.is_none_or(|spans| members[spans].track == lane.track);
    (spans, members.iter().position(|lane| lane.about.kind == LaneKind::Stacks && is_of_that_thread(lane)))
}

/// `lanes` are those of one run, which has `rank_count` ranks.
pub fn fold(run: &Run, lanes: &mut [Lane], rank_count: usize) {
    if rank_count < 2 {
        return;
    }
    let heads: Vec<usize> = (0..lanes.len()).filter(|&position| lanes[position].about.is_rank).collect();
    let is_too_tall = lanes.iter().map(rows_taken).sum::<usize>() > ROWS_PER_SCREEN;
    // A monitored job's curves alone take a third of the window.
    let is_monitored = |&head: &usize| descendants(lanes, head).first().is_some_and(Lane::is_counter);
    let folds =
        rank_count > MOST_UNFOLDED || is_too_tall && (rank_count > 2 || heads.iter().any(is_monitored));
    for head in heads {
        let members = descendants(lanes, head);
        let (spans, stacks) = main_thread(run, members);
        let first_curve = members.first().and_then(|lane| lane.about.scale.as_ref()).map(|_| 0);
        let pinned = stacks.filter(|_| rank_count <= MOST_WITH_STACKS);
        let lead = spans.or(first_curve).or(stacks.filter(|_| pinned.is_none()));
        let about = &mut lanes[head].about;
        about.collapsed = folds;
        // A rank that has bars of its own goes on showing those.
        about.lead = lead.filter(|_| about.kind == LaneKind::Heading).map(|member| member as u32 + 1);
        if let Some(member) = pinned {
            lanes[head + 1 + member].about.pinned = true;
        }
    }
}
