//! Where the time of a selected range went.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_analysis::view::Breakdown;
use perfloom_model::{Id, Nanos};
use serde::Serialize;

use crate::Viewer;
use crate::lanes::LaneKind;
use crate::tiles::{Layer, json};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Branch<'a> {
    parent: Option<usize>,
    name: Cow<'a, str>,
    count: u64,
    total: Nanos,
    waiting: Nanos,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Breakdown"))]
pub struct Trees<'a> {
    spans: Vec<Branch<'a>>,
    stacks: Vec<Branch<'a>>,
}

#[derive(Default)]
struct FrameTimes {
    total: Nanos,
    waiting: Nanos,
}

impl Viewer {
    /// `lanes` are runs of positions, which exist. The waiting of a sampled frame is the time in which it was the
    /// innermost, and no sample says that it ran.
    pub(crate) fn range(&self, window: &Range<Nanos>, lanes: &[Range<usize>]) -> Vec<u8> {
        let run = &self.run;
        let profile = &self.run.profile;
        let mut spans = Breakdown::default();
        let mut on_stack = BTreeMap::<u32, FrameTimes>::new();
        let lanes = lanes.iter().flat_map(|positions| &self.lanes[positions.clone()]);
        for lane in lanes.filter(|lane| lane.about.executes) {
            match (lane.about.kind, lane.track, lane.bars()) {
                (LaneKind::Spans, Some(track), _) => {
                    spans.add_spans(profile, &run.rows[track.index()], window)
                }
                (LaneKind::Stacks, _, Some(bars)) => bars.scan(run, window, &mut |bar| {
                    let times = on_stack.entry(bar.id).or_default();
                    let time = if bar.layer == Layer::Item { &mut times.total } else { &mut times.waiting };
                    *time = time.saturating_add(bar.end - bar.start);
                }),
                _ => {}
            }
        }
        let spans = spans.branches.into_iter().map(|branch| Branch {
            parent: branch.parent,
            name: profile.strings[branch.name].into(),
            count: branch.count,
            total: branch.total,
            waiting: branch.waiting,
        });
        let ids: Vec<u32> = on_stack.keys().copied().collect();
        let stacks = on_stack.into_iter().map(|(id, FrameTimes { total, waiting })| {
            let top = &run.stacks.tops[id as usize];
            let parent = top.caller.and_then(|caller| ids.binary_search(&caller).ok());
            Branch { parent, name: profile.scope_title(top.scope), count: 0, total, waiting }
        });
        json(&Trees { spans: spans.collect(), stacks: stacks.collect() })
    }
}
