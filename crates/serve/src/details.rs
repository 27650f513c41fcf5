//! All that is known of spans and marks, for hovering and for the pane of details.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use perfloom_analysis::units::{bytes, duration};
use perfloom_analysis::view::{Describer, Field, Placer, Worded, title};
use perfloom_model::*;
use serde::Serialize;

use crate::Viewer;
use crate::texts::Texts;
use crate::tiles::json;

const WAITS_SHOWN: usize = 24;
const CHILD_NAMES_SHOWN: usize = 6;

/// Children are sought among so many of the spans that follow.
const CHILD_SEARCH_SPANS: usize = 50_000;

// A page holds millions of the next three, so they travel as lists and not as records. A text is given by its
// position in the answer's `texts`.

/// Key, text and tone, and the span that it links to.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireField"))]
pub struct Line(u32, u32, u8, Option<u32>);

/// Its start, when it was ready, and its end, all from the span's start; and its fields.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireWait"))]
pub struct WaitDetails(Nanos, Nanos, Nanos, Vec<Line>);

/// The children that have one name: that name, their count and total time, and the first of them.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireChildren"))]
pub struct Children(u32, u32, Nanos, u32);

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireItem"))]
#[serde(rename_all = "camelCase")]
pub struct Item {
    title: u32,
    name: u32,
    category: u32,
    lane: Option<u32>,
    row: u32,
    start: Nanos,
    length: Nanos,
    own: Nanos,
    fields: Vec<Line>,
    /// How many of the first fields are as logged, and not worked out.
    logged: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    waits: Vec<WaitDetails>,
    wait_count: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    children: Vec<Children>,
    /// There are other children than those listed, or may be.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    more_children: bool,
}

/// `items` are those from id `first` on.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireDetails"))]
pub struct Details<'a> {
    first: usize,
    items: Vec<Item>,
    #[cfg_attr(test, ts(type = "Array<string>"))]
    texts: Texts<'a>,
}

fn lines<'a>(texts: &mut Texts<'a>, fields: Vec<Field<'a>>) -> Vec<Line> {
    let lines = fields.into_iter().map(|Field { key, value, tone }| {
        let (text, link): (Cow<str>, _) = match value {
            Worded::Text(text) => (text, None),
            Worded::Int(number) => (number.to_string().into(), None),
            Worded::Unsigned(number) => (number.to_string().into(), None),
            Worded::Bytes(count) => (bytes(count as f64).into(), None),
            Worded::Interval(start, end) => (duration(end - start).replace("us", "µs").into(), None),
            Worded::Link(text, span) => (text, Some(span.0)),
        };
        Line(texts.add(key), texts.add(text), tone as u8, link)
    });
    lines.collect()
}

/// The children of one span that have one name.
struct Siblings {
    count: u32,
    total: Nanos,
    first: u32,
}

/// The children of one span, by name.
#[derive(Default)]
struct Family {
    by_name: HashMap<StrId, Siblings>,
    time: Nanos,
}

/// The families of some `parents` of one track, from one pass. Also the logged time from which that
/// pass has not looked, if it stopped short.
fn families(profile: &Profile, parents: Range<usize>, track_end: usize) -> (Vec<Family>, Option<Logged>) {
    let spans = &profile.spans;
    let mut families: Vec<Family> = parents.clone().map(|_| Family::default()).collect();
    let last_end = ids::<SpanId>(parents.clone()).map(|span| spans.end[span]).max();
    let mut later =
        ids::<SpanId>(parents.start..track_end).take_while(|&next| Some(spans.start[next]) <= last_end);
    for next in later.by_ref().take(parents.len() + CHILD_SEARCH_SPANS) {
        let parent = spans.parent[next].get().and_then(|parent| parent.index().checked_sub(parents.start));
        let Some(family) = parent.and_then(|parent| families.get_mut(parent)) else { continue };
        let name = profile.labels.name[spans.label[next]];
        let time = spans.end[next] - spans.start[next];
        let siblings = family.by_name.entry(name).or_insert(Siblings { count: 0, total: 0, first: next.0 });
        siblings.count += 1;
        siblings.total = siblings.total.saturating_add(time);
        family.time = family.time.saturating_add(time);
    }
    (families, later.next().map(|next| spans.start[next]))
}

impl Family {
    /// The names with the most time, and whether `span` has other children or may have.
    fn listed<'a>(
        self,
        profile: &'a Profile,
        span: SpanId,
        unseen: Option<Logged>,
        texts: &mut Texts<'a>,
    ) -> (Vec<Children>, bool) {
        let own = profile.spans.get(span);
        let waits = ids::<WaitId>(profile.waits_of(span))
            .map(|wait| profile.waits.end[wait] - profile.waits.start[wait]);
        let is_explained =
            waits.fold(self.time, Nanos::saturating_add) >= own.end - own.start - own.self_time;
        let mut found: Vec<(StrId, Siblings)> = self.by_name.into_iter().collect();
        found.sort_by_key(|(_, siblings)| (Reverse(siblings.total), siblings.first));
        let has_more =
            found.len() > CHILD_NAMES_SHOWN || (!is_explained && unseen.is_some_and(|from| from <= own.end));
        let named = |(name, Siblings { count, total, first })| {
            Children(texts.add(&profile.strings[name]), count, total, first)
        };
        (found.into_iter().take(CHILD_NAMES_SHOWN).map(named).collect(), has_more)
    }
}

impl Viewer {
    /// Of many waits, those around the time `near` are listed.
    pub(crate) fn span_details<'a>(
        &'a self,
        describer: &Describer<'a>,
        wanted: Range<usize>,
        near: Nanos,
    ) -> Vec<u8> {
        let profile = &self.run.profile;
        let mut details = Details { first: wanted.start, items: Vec::new(), texts: Texts::default() };
        let Details { items, texts, .. } = &mut details;
        while let Some(next) = wanted.clone().nth(items.len()) {
            let rows = &self.run.rows[profile.spans.track[SpanId::new(next)].index()];
            let (families, unseen) = families(profile, next..wanted.end.min(rows.spans.end), rows.spans.end);
            for (family, (span, row)) in families.into_iter().zip(rows.cursor(profile, next)) {
                let ((start, end), label) =
                    (Placer::span(profile, span), profile.labels.get(profile.spans.label[span]));
                let all = profile.waits_of(span);
                let nearest = rows.placer.within(&profile.waits.start, all.clone(), &(0..near)).end;
                let first = nearest
                    .saturating_sub(WAITS_SHOWN / 2)
                    .min(all.end.saturating_sub(WAITS_SHOWN))
                    .max(all.start);
                let waits = ids::<WaitId>(first..all.end).take(WAITS_SHOWN).map(|id| {
                    let wait = profile.waits.get(id);
                    let [from, ready, to] =
                        [wait.start, wait.ready, wait.end].map(|time| rows.placer.at(time) - start);
                    WaitDetails(
                        from,
                        ready,
                        to,
                        lines(texts, [describer.blocked(id), describer.queued(id)].concat()),
                    )
                });
                let waits = waits.collect();
                let (children, more_children) = family.listed(profile, span, unseen, texts);
                items.push(Item {
                    title: texts.add(title(profile, span)),
                    name: texts.add(&profile.strings[label.name]),
                    category: texts.add(&profile.strings[label.category]),
                    lane: self.span_lanes[rows.track.index()],
                    row,
                    start,
                    length: end - start,
                    own: profile.spans.self_time[span].min(end - start),
                    fields: lines(texts, describer.span(span)),
                    logged: profile.attributes_of(span).count(),
                    waits,
                    wait_count: all.len(),
                    children,
                    more_children,
                });
            }
        }
        json(&details)
    }

    pub(crate) fn mark_details(&self, wanted: Range<usize>) -> Vec<u8> {
        let profile = &self.run.profile;
        let mut texts = Texts::default();
        let items = wanted.clone().map(|row| {
            let Mark { track, name, time, vm_bytes, rss_bytes, meta } = profile.marks.get(row);
            let sizes = [("Resident memory", rss_bytes), ("Virtual memory", vm_bytes)].into_iter();
            let sizes =
                sizes.filter(|&(_, size)| size >= 0).map(|(key, size)| (key, Cow::from(bytes(size as f64))));
            let note = (meta != StrId::EMPTY).then(|| ("Note", profile.strings[meta].into()));
            let fields =
                sizes.chain(note).map(|(key, text)| Line(texts.add(key), texts.add(text), 0, None)).collect();
            let name = texts.add(&profile.strings[name]);
            let category = texts.add("mark");
            let lane = self.mark_lanes[track.index()];
            let start = Placer::of(profile, track).at(time);
            Item { title: name, name, category, lane, start, fields, ..Item::default() }
        });
        json(&Details { first: wanted.start, items: items.collect(), texts })
    }
}
