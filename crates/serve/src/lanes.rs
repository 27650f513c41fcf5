//! One line of the timeline: what the page is told about it, and where its tiles come from.

use std::ops::Range;

use perfloom_analysis::view::Group;
use perfloom_model::*;
use serde::Serialize;

use crate::tiles::*;

pub struct Counter {
    pub caption: String,
    pub series: SeriesId,
}

/// What a lane will show, before any index is built.
pub enum Plan {
    Heading,
    Spans(TrackId),
    Marks(TrackId),
    Stacks(TrackId),
    /// They share a unit.
    Counters(Vec<Counter>),
    /// Numbers of bytes that were read at some times, in order of time.
    Sizes {
        caption: &'static str,
        points: Vec<(Nanos, f64)>,
    },
    Group(Group),
}

pub enum Content {
    Nothing,
    Bars(Pyramid),
    Curves(Vec<Curve>),
    Usage(Usage),
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum LaneKind {
    #[default]
    Heading,
    Spans,
    Marks,
    Stacks,
    Curves,
    Usage,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Scale {
    pub unit: String,
    pub min: f64,
    pub max: f64,
    /// The top of a band from zero, such as the cores that were available.
    pub band: Option<f64>,
    pub curves: Vec<(String, Joining)>,
}

/// Lanes are listed in preorder.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Lane"))]
pub struct LaneInfo {
    pub name: String,
    pub depth: u32,
    pub kind: LaneKind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub collapsed: bool,
    /// Its bars are code that ran, and so count in the statistics of a range.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executes: bool,
    /// It heads the lanes of one rank, or of one of a rank's processes.
    #[serde(skip)]
    pub is_rank: bool,
    /// The number of that rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub rank: Option<u32>,
    /// The track whose lanes it heads.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub track: Option<u32>,
    /// While it is folded, it shows in one row the lane that lies this many positions further on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub lead: Option<u32>,
    /// It stays in sight while its rank is folded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    pub rows: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub scale: Option<Scale>,
}

pub struct Lane {
    pub about: LaneInfo,
    pub content: Content,
    /// The track whose bars it shows.
    pub track: Option<TrackId>,
}

impl Lane {
    pub fn new(run: &Run, mut about: LaneInfo, plan: Plan) -> Self {
        let profile = &run.profile;
        let mut scale = about.scale.take().unwrap_or_default();
        let (kind, track, content) = match plan {
            Plan::Heading => (LaneKind::Heading, None, Content::Nothing),
            Plan::Spans(track) => {
                (LaneKind::Spans, Some(track), Content::Bars(Pyramid::new(run, SpanBars(track))))
            }
            Plan::Marks(track) => (
                LaneKind::Marks,
                Some(track),
                Content::Bars(Pyramid::new(run, MarkBars::new(profile, track))),
            ),
            Plan::Stacks(track) => {
                (LaneKind::Stacks, Some(track), Content::Bars(Pyramid::new(run, StackBars::new(run, track))))
            }
            Plan::Counters(counters) => {
                let Series { unit, shape, .. } = profile.series.get(counters[0].series);
                scale.unit = profile.strings[unit].to_owned() + if shape == Shape::TOTAL { "/s" } else { "" };
                let curves: Vec<Curve> =
                    counters.iter().map(|counter| Curve::of_counter(profile, counter.series)).collect();
                scale.curves = counters
                    .into_iter()
                    .zip(&curves)
                    .map(|(counter, curve)| (counter.caption, curve.joining()))
                    .collect();
                (LaneKind::Curves, None, Content::Curves(curves))
            }
            Plan::Sizes { caption, points } => {
                scale.unit = "bytes".to_owned();
                scale.curves = vec![(caption.to_owned(), Joining::Line)];
                (LaneKind::Curves, None, Content::Curves(vec![Curve::of_points(points, Joining::Line)]))
            }
            Plan::Group(group) if group.kind == TrackKind::MEMORY => {
                let (levels, room) = group.bytes_held(profile);
                let curve = Curve::of_points(levels, Joining::Hold);
                let (_, peak) = curve.bounds();
                about.note = format!("peak {:.1}% full", perfloom_analysis::units::percent(peak, room));
                (scale.unit, scale.curves) =
                    ("bytes".to_owned(), vec![("allocated".to_owned(), Joining::Hold)]);
                (LaneKind::Usage, None, Content::Curves(vec![curve]))
            }
            Plan::Group(group) => {
                // A thread inside a span may well be asleep.
                let state = if group.kind == TrackKind::THREAD { "in spans" } else { "busy" };
                let usage = Usage::new(run, group);
                about.note = format!("{:.1}% {state}", usage.percent(run));
                (scale.unit, scale.max) = ("percent".to_owned(), 100.0);
                scale.curves = vec![(state.to_owned(), Joining::Hold)];
                (LaneKind::Usage, None, Content::Usage(usage))
            }
        };
        match &content {
            Content::Bars(pyramid) => about.rows = pyramid.source.rows(run),
            Content::Curves(curves) => {
                for (low, high) in curves.iter().map(Curve::bounds) {
                    (scale.min, scale.max) = (scale.min.min(low), scale.max.max(high));
                }
            }
            _ => {}
        }
        about.executes = kind != LaneKind::Marks
            && track.is_some_and(|track| !matches!(profile.tracks.kind[track], TrackKind::MEMORY));
        (about.kind, about.scale) = (kind, (!scale.curves.is_empty()).then_some(scale));
        Self { about, content, track }
    }

    pub fn is_counter(&self) -> bool {
        self.about.kind == LaneKind::Curves
    }

    pub fn bands(&self) -> u32 {
        match self.content {
            Content::Nothing => 0,
            Content::Bars(_) => self.about.rows.div_ceil(ROWS_PER_BAND),
            _ => 1,
        }
    }

    pub fn bars(&self) -> Option<&dyn BarSource> {
        if let Content::Bars(pyramid) = &self.content { Some(&*pyramid.source) } else { None }
    }

    /// A tile for each of `bands`, or none if the lane has no such. One that holds no more than about
    /// `exact_limit` items is exact.
    pub fn tiles(&self, run: &Run, key: TileKey, bands: Range<u32>, exact_limit: usize) -> Vec<Tile> {
        match &self.content {
            _ if bands.is_empty() || bands.end > self.bands() || !key.lies_in(run.root()) => Vec::new(),
            Content::Nothing => Vec::new(),
            Content::Bars(pyramid) => pyramid.tiles(run, key, bands, exact_limit),
            Content::Curves(curves) => vec![CurveTile::of(curves, key, exact_limit).finish()],
            Content::Usage(usage) => vec![usage.tile(run, key, exact_limit / 2).finish()],
        }
    }
}
