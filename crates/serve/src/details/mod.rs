//! All that is known of spans and marks, for hovering and for the pane of details.

mod children;
mod mpi;

use std::borrow::Cow;
use std::ops::Range;

use perfloom_analysis::units::{bytes, duration};
use perfloom_analysis::view::{Describer, Field, Placer, Worded, title};
use perfloom_model::vocabulary::UNFINISHED;
use perfloom_model::*;
use serde::Serialize;

use self::children::{Children, families};
use self::mpi::Call;
use crate::Viewer;
use crate::texts::Texts;
use crate::tiles::json;

/// A span's details have its first page of waits. The others are answers of their own.
pub const WAITS_PER_PAGE: usize = 100;

// A page holds millions of the next two, so they travel as lists and not as records. A text is given by its
// position in the answer's `texts`.

/// Key, text and tone, and the span that it links to.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireField"))]
pub struct Line(u32, u32, u8, Option<u32>);

/// Its start, when it was ready, and its end, all from the span's start; and its fields.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireWait"))]
pub struct WaitDetails(Nanos, Nanos, Nanos, Vec<Line>);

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
    /// For each later page of waits, when its first begins, from the span's start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    wait_pages: Vec<Nanos>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    children: Vec<Children>,
    /// Its end is only that of its process or of the input.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    call: Option<Call>,
}

/// One page of a span's waits.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireWaits"))]
pub struct WaitPage<'a> {
    waits: Vec<WaitDetails>,
    #[cfg_attr(test, ts(type = "Array<string>"))]
    texts: Texts<'a>,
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

/// The waits on one page of those of `span`.
fn waits_on_page<'a>(
    profile: &'a Profile,
    describer: &Describer<'a>,
    span: SpanId,
    page: usize,
    texts: &mut Texts<'a>,
) -> Vec<WaitDetails> {
    let placer = Placer::of(profile, profile.spans.track[span]);
    let span_start = placer.at(profile.spans.start[span]);
    let waits = profile.waits_of(span).skip(page.saturating_mul(WAITS_PER_PAGE)).take(WAITS_PER_PAGE);
    let described = |id: WaitId| {
        let wait = profile.waits.get(id);
        let [start, ready, end] = [wait.start, wait.ready, wait.end].map(|time| placer.at(time) - span_start);
        WaitDetails(start, ready, end, lines(texts, [describer.blocked(id), describer.queued(id)].concat()))
    };
    waits.map(WaitId::new).map(described).collect()
}

impl Viewer {
    /// The span and the number of each page of waits that the details of spans leave out.
    pub(crate) fn later_wait_pages(&self) -> Vec<(SpanId, usize)> {
        let of_spans = self.run.profile.waits.span.chunk_by(|a, b| a == b);
        of_spans
            .flat_map(|waits| (1..waits.len().div_ceil(WAITS_PER_PAGE)).map(move |page| (waits[0], page)))
            .collect()
    }

    pub(crate) fn wait_page<'a>(&'a self, describer: &Describer<'a>, span: SpanId, page: usize) -> Vec<u8> {
        let mut texts = Texts::default();
        let waits = waits_on_page(&self.run.profile, describer, span, page, &mut texts);
        json(&WaitPage { waits, texts })
    }

    pub(crate) fn span_details<'a>(&'a self, describer: &Describer<'a>, wanted: Range<usize>) -> Vec<u8> {
        let profile = &self.run.profile;
        let mut details = Details { first: wanted.start, items: Vec::new(), texts: Texts::default() };
        let Details { items, texts, .. } = &mut details;
        while let Some(next) = wanted.clone().nth(items.len()) {
            let rows = &self.run.rows[profile.spans.track[SpanId::new(next)].index()];
            let families = families(profile, next..wanted.end.min(rows.spans.end), rows.spans.end);
            for (family, (span, row)) in families.into_iter().zip(rows.cursor(profile, next)) {
                let ((start, end), label) =
                    (Placer::span(profile, span), profile.labels.get(profile.spans.label[span]));
                let all_waits = profile.waits_of(span);
                let later_pages = all_waits.clone().step_by(WAITS_PER_PAGE).skip(1).map(WaitId::new);
                let waits = match all_waits.is_empty() {
                    true => Vec::new(),
                    false => waits_on_page(profile, describer, span, 0, texts),
                };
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
                    wait_count: all_waits.len(),
                    wait_pages: later_pages
                        .map(|wait| rows.placer.at(profile.waits.start[wait]) - start)
                        .collect(),
                    children: family.listed(profile, texts),
                    unfinished: profile.attribute_row(span, UNFINISHED).is_some(),
                    call: self.call(span, texts),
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
