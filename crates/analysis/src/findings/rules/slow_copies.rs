//! Data was being copied while no work ran.

use std::collections::BTreeMap;

use perfloom_model::*;

use crate::findings::exposure::{exposed, tracks_by_rank};
use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time, short_name};
use crate::running::{Intervals, covered, placed_interval};
use crate::units::{bytes, count};

const ADVICE: &str = "Keep data where it is used, copy it in fewer and larger pieces, and start copies early so that \
    they overlap with work. To and from a GPU, use pinned memory and asynchronous copies.";

pub fn check(run: &Run) -> Vec<Finding> {
    let profile = run.profile;
    let mut copies: BTreeMap<Maybe<Rank>, Vec<SpanId>> = BTreeMap::new();
    for span in profile.shown_spans().filter(|&span| profile.span_role(span) == Role::TRANSFER) {
        copies.entry(profile.tracks.rank[profile.spans.track[span]]).or_default().push(span);
    }
    let finding = |(rank, tracks): (_, Vec<TrackId>)| {
        let spans = copies.get(&rank)?;
        let intervals: Intervals = spans.iter().map(|&span| placed_interval(profile, span)).collect();
        let busy = covered(intervals.clone()) as f64;
        let cost = exposed(&run.ledger, &tracks, intervals);
        let length = |span: SpanId| profile.spans.end[span] - profile.spans.start[span];
        let longest = *spans.iter().max_by_key(|&&span| length(span))?;
        let moved =
            spans.iter().filter_map(|&span| profile.size_of(span)).map(|size| size as f64).sum::<f64>();
        let rate = match moved > 0.0 {
            true => format!(", which moved {} at {}/s", bytes(moved), bytes(moved / busy * 1e9)),
            false => String::new(),
        };
        let message = format!(
            "For {} nothing ran{} but copies: {} in all{rate}. The longest took {}: {} on {}.",
            run.share(cost),
            run.on_rank(tracks[0]),
            count(spans.len() as u64),
            format_time(length(longest) as f64),
            short_name(profile.span_name(longest)),
            short_name(profile.track_name(profile.spans.track[longest]))
        );
        let finding = Finding::new("slow-copies", cost, Place::span(profile, longest), message, ADVICE);
        Some(Finding { bytes: (moved > 0.0).then_some(moved), ..finding })
    };
    let findings = tracks_by_rank(profile, run.ledger.main_workers()).into_iter().filter_map(finding);
    findings.max_by(|a, b| a.cost.total_cmp(&b.cost)).into_iter().collect()
}
