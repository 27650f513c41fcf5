//! Joining the stacks of many profiles, which threads and ranks do alike, and naming the result.

use std::path::PathBuf;

use foldhash::HashMap;
use perfloom_call_paths::{Attribution, Place, Stacks};
use perfloom_input::stream::source_name;
use perfloom_input::{MetricInfo, Progress, ReadError, ReadOptions};
use perfloom_model::*;
use perfloom_symbols::Resolver;

use super::decode::decode;
use super::thread_profile::ThreadProfile;
use super::{dense, names};
use crate::identity::{Streams, ThreadInfo, TrackTree};
use crate::strangers::Strangers;

pub const FORMAT_NAME: &str = "HPCToolkit measurement";

/// What some profiles have in common. Joining is associative, so shares may be grouped in any way.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Share {
    stacks: Stacks,
    /// The metrics, in the order of their first appearance.
    metrics: Vec<MetricInfo>,
    metric_index: HashMap<String, usize>,
    /// Each thread, like each entry of `losses`, comes with the position of its file.
    pub threads: Vec<(usize, ThreadInfo)>,
    pub losses: Vec<(usize, Losses)>,
    pub with_ranges: Vec<usize>,
    has_dense: bool,
}

impl Share {
    fn add_metric(&mut self, metric: &MetricInfo) {
        if !self.metric_index.contains_key(&metric.name) {
            self.metric_index.insert(metric.name.clone(), self.metrics.len());
            self.metrics.push(metric.clone());
        }
    }

    pub fn add(&mut self, file: usize, profile: &ThreadProfile) {
        self.stacks.absorb(&profile.modules, &profile.frames);
        profile.metrics.iter().for_each(|metric| self.add_metric(&metric.info));
        self.threads.push((file, profile.thread.clone()));
        self.losses.extend((!profile.losses.is_empty()).then(|| (file, profile.losses.clone())));
        self.has_dense |= profile.is_dense;
    }

    pub fn join(mut self, later: Self) -> Self {
        self.stacks.absorb(&later.stacks.modules, &later.stacks.frames);
        later.metrics.iter().for_each(|metric| self.add_metric(metric));
        self.threads.extend(later.threads);
        self.losses.extend(later.losses);
        self.with_ranges.extend(later.with_ranges);
        self.has_dense |= later.has_dense;
        self
    }

    /// Names the share that holds all `paths`. Returns its tree, and a builder with all but costs and
    /// samples.
    pub fn named(
        self,
        paths: &[PathBuf],
        resolver: &Resolver,
        options: &ReadOptions,
    ) -> Result<(Tree, Builder), ReadError> {
        if self.threads.is_empty() && self.losses.len() == paths.len() {
            let why = decode(&paths[0], &Progress::default()).err().unwrap_or_default();
            let others = if paths.len() > 1 { ", and no other profile can be read either" } else { "" };
            return Err(ReadError::invalid(
                &paths[0],
                why + others,
                "hpcrun writes a profile only when its thread ends normally",
            ));
        }
        let mut builder = Builder::new(FORMAT_NAME);
        self.losses.iter().for_each(|(file, losses)| builder.report(&source_name(&paths[*file]), losses));
        self.metrics.iter().for_each(|metric| _ = metric.add_to(&mut builder));
        let threads: Vec<&ThreadInfo> = self.threads.iter().map(|(_, info)| info).collect();
        let mut tree = match self.has_dense {
            true => TrackTree::with_streams(Streams::among(threads.iter().map(|info| info.id()))),
            false => TrackTree::default(),
        };
        let Strangers { is_apart, note } = Strangers::among(&threads);
        builder.frame.notes.extend(note);
        let tracks = threads
            .iter()
            .zip(is_apart)
            .map(|(info, is_apart)| tree.add_as(&mut builder, info, is_apart))
            .collect();
        let attribution = Attribution {
            resolver,
            known: &|module, addresses| names::known(&module.path, addresses, &resolver.locator),
            rename: if self.has_dense { dense::stand_in } else { |_, _| None },
            keep_statements: options.keep_statements,
        };
        let mut places = attribution.run(&self.stacks, &mut builder);
        let moved = builder.sort_call_tree();
        for place in &mut places {
            *place = Place { first: moved[place.first.index()], full: moved[place.full.index()] };
        }
        Ok((Tree { tracks, stacks: self.stacks, places, metrics: self.metric_index }, builder))
    }
}

/// What the threads, frames and metrics of the files became.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Tree {
    pub tracks: Vec<TrackId>,
    pub stacks: Stacks,
    pub places: Vec<Place>,
    pub metrics: HashMap<String, usize>,
}
