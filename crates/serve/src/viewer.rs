//! A profile made ready for the page.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use perfloom_analysis::charts::activities::{ActivityChart, with_verdict};
use perfloom_analysis::findings::Verdict;
use perfloom_analysis::view::CallWaits;
use perfloom_analysis::{Analysis, Options, TABLES};
use perfloom_api::{Inputs, Loader, Needs, title_of};
use perfloom_model::{Id, Nanos, Profile};
use rayon::prelude::*;
use serde::Serialize;

use crate::calls::{self, MetricEntry};
use crate::charts::Chart;
use crate::lanes::{Lane, LaneInfo, LaneKind};
use crate::live::Live;
use crate::overview::Overview;
use crate::tables::{self, Sorted};
use crate::tiles::{ROWS_PER_BAND, Run, json};

/// How the page starts out.
#[derive(Clone, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Look {
    pub title: String,
    /// Of the timeline, in pixels. Without it, it fills the window.
    pub height: Option<u32>,
    /// Data rates are shown in bits.
    pub bits: bool,
    /// Spans up to this long start out hidden.
    pub hide_up_to: Option<Nanos>,
    /// The server sets it for a recording that it follows.
    pub live: Option<Live>,
    /// If the profile was merged from runs that are to be shown apart: the name and the tracks of each.
    #[serde(skip)]
    pub parts: Vec<(String, std::ops::Range<usize>)>,
}

impl Look {
    /// The usual look, titled after the inputs.
    pub fn for_inputs(paths: &[PathBuf]) -> Self {
        Self { title: title_of(paths), ..Self::default() }
    }
}

pub struct Viewer {
    pub(crate) run: Run,
    pub(crate) look: Look,
    pub(crate) lanes: Vec<Lane>,
    /// By track.
    pub(crate) span_lanes: Vec<Option<u32>>,
    pub(crate) mark_lanes: Vec<Option<u32>>,
    pub(crate) charts: Vec<Chart>,
    pub(crate) call_waits: OnceLock<CallWaits>,
    options: Options,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TableEntry {
    name: &'static str,
    about: &'static str,
    /// It has too many rows to be shown here.
    withheld: bool,
}

/// What the page needs before it can draw anything.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Scene<'a> {
    #[serde(flatten)]
    look: &'a Look,
    formats: &'a [String],
    duration: Nanos,
    root_shift: u32,
    rows_per_band: u32,
    lanes: Vec<&'a LaneInfo>,
    has_waits: bool,
    has_messages: bool,
    has_critical_path: bool,
    metrics: Vec<MetricEntry<'a>>,
    tables: Vec<TableEntry>,
    charts: &'a [Chart],
    /// What this page lacks of the profile, a sentence each.
    omissions: &'a [String],
}

impl Viewer {
    pub fn new(profile: Profile, options: Options, look: Look) -> Self {
        let run = Run::new(profile);
        let lanes = crate::scene::lanes(&run, &look.parts);
        let [span_lanes, mark_lanes] = [LaneKind::Spans, LaneKind::Marks].map(|kind| {
            let mut by_track = vec![None; run.rows.len()];
            for (position, lane) in (0..).zip(&lanes).filter(|(_, lane)| lane.about.kind == kind) {
                lane.track.into_iter().for_each(|track| by_track[track.index()] = Some(position));
            }
            by_track
        });
        let charts = Chart::all_of(&run.profile);
        Self { run, look, lanes, span_lanes, mark_lanes, charts, call_waits: OnceLock::new(), options }
    }

    /// Loads all of `inputs` for a server, which may run for hours.
    pub fn load(loader: &Loader, inputs: &Inputs, look: Look) -> Result<Self, perfloom_api::Error> {
        let profile = loader.profile(inputs, Needs { copies_stores: true, ..Needs::EVERYTHING })?;
        Ok(Self::new(profile, loader.options.clone(), look))
    }

    pub(crate) fn withholds(&self, table: &Analysis, row_limit: usize) -> bool {
        tables::growth(&self.run.profile, table.name) > row_limit
    }

    pub(crate) fn scene(&self, row_limit: usize, omissions: &[String]) -> Vec<u8> {
        let entry = |table: &Analysis| TableEntry {
            name: table.name,
            about: table.about,
            withheld: self.withholds(table, row_limit),
        };
        json(&Scene {
            look: &self.look,
            formats: &self.run.profile.frame.formats,
            duration: self.run.duration,
            root_shift: self.run.root().shift,
            rows_per_band: ROWS_PER_BAND,
            lanes: self.lanes.iter().map(|lane| &lane.about).collect(),
            has_waits: !self.run.profile.waits.is_empty(),
            has_messages: self.run.messages.has_arrows(&self.run.profile),
            has_critical_path: self.has_critical_path(),
            metrics: calls::metric_entries(&self.run.profile),
            tables: TABLES.iter().map(entry).collect(),
            charts: &self.charts,
            omissions,
        })
    }

    pub(crate) fn verdict(&self) -> (Verdict, Option<ActivityChart>) {
        with_verdict(&self.run.profile, &self.options)
    }

    pub(crate) fn overview(&self, verdict: &Verdict, activities: Option<ActivityChart>) -> Vec<u8> {
        json(&Overview::of(&self.run.profile, &self.options, verdict, activities))
    }

    /// How many rows each table has, but for the long ones.
    pub(crate) fn table_sizes(&self) -> Vec<u8> {
        let short = TABLES.par_iter().filter(|table| !self.withholds(table, tables::LONG_TABLE_ROWS));
        json(&short.map(|it| (it.name, self.table(it).table.rows)).collect::<BTreeMap<_, _>>())
    }

    pub(crate) fn table(&self, table: &Analysis) -> Sorted {
        Sorted::new(table.in_batches(&self.run.profile, &self.options))
    }
}
