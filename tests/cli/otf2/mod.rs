//! OTF2 traces, read and written.

mod corpus;
mod damage;
mod export;
mod eztrace;
mod made;

use std::collections::BTreeMap;
use std::path::Path;

use perfloom_model::{Id, Maybe, Profile, SpanId};

use crate::support::{Outcome, isolated, on_path};

/// What `otf2-print` prints of the archive `anchor`, or `None` if that program is missing.
fn otf2_print(flags: &[&str], anchor: &Path) -> Option<Outcome> {
    Some(Outcome::of(isolated(on_path("otf2-print")?).args(flags).arg(anchor)).ok())
}

/// How many events or definitions of each kind there are in what `otf2-print` printed.
fn record_counts(printed: &str) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    for kind in printed.lines().filter_map(|line| line.split(' ').next()) {
        *counts.entry(kind).or_default() += 1;
    }
    counts
}

fn rank_of(profile: &Profile, span: SpanId) -> u32 {
    profile.tracks.rank[profile.spans.track[span]].get().unwrap().0
}

/// A span as its rank, its name and the microsecond of its start, as in `1:MPI_Wait@50`.
fn short(profile: &Profile, span: impl Into<Maybe<SpanId>>) -> String {
    let Some(span) = span.into().get() else { return "-".to_owned() };
    let start = profile.spans.start[span].0 / 1000;
    format!("{}:{}@{start}", rank_of(profile, span), profile.span_name(span))
}

/// The count of each kind of loss, as in `unfinished_span 2`.
fn losses(profile: &Profile) -> Vec<String> {
    let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
    for loss in profile.health.rows() {
        *counts.entry(&profile.strings[loss.kind]).or_default() += loss.count;
    }
    counts.into_iter().map(|(kind, count)| format!("{kind} {count}")).collect()
}

fn span_named(profile: &Profile, name: &str) -> SpanId {
    SpanId::new(profile.spans.ids().position(|span| profile.span_name(span) == name).unwrap())
}
