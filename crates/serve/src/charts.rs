//! The charts that have views of their own: which of them a profile has, and their answers.

use perfloom_analysis::charts::traffic::Square;
use perfloom_analysis::charts::{files, gpus, memory, traffic};
use perfloom_model::{Profile, Rank};
use serde::Serialize;

use crate::tiles::json;

/// The most cells of the matrix in one answer. That is every pair of 256 ranks, or six neighbours each of 10,000.
const MOST_CELLS: usize = 1 << 16;

/// A one-file page has the heaps of so many single ranks, those with the highest peaks.
const HEAPS_IN_A_FILE: usize = 16;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ChartName"))]
#[serde(rename_all = "lowercase")]
pub enum Chart {
    Communication,
    Memory,
    Files,
    Gpus,
}

/// The part of a chart that is asked for. Each chart reads the field that applies to it.
#[derive(Clone, Copy)]
pub struct Part {
    pub square: Square,
    pub rank: Option<Rank>,
    pub most_cells: usize,
}

impl Part {
    pub const WHOLE: Self = Self { square: Square::WHOLE, rank: None, most_cells: MOST_CELLS };
}

impl Chart {
    const ALL: [Self; 4] = [Self::Communication, Self::Memory, Self::Files, Self::Gpus];

    pub fn name(self) -> &'static str {
        match self {
            Self::Communication => "communication",
            Self::Memory => "memory",
            Self::Files => "files",
            Self::Gpus => "gpus",
        }
    }

    /// Those for which the profile has data.
    pub fn all_of(profile: &Profile) -> Vec<Self> {
        let exists = |chart: &Self| match chart {
            Self::Communication => traffic::exists(profile),
            Self::Memory => memory::exists(profile),
            Self::Files => files::exists(profile),
            Self::Gpus => gpus::exists(profile),
        };
        Self::ALL.into_iter().filter(exists).collect()
    }

    pub fn answer(self, profile: &Profile, part: Part) -> Vec<u8> {
        match self {
            Self::Communication => json(&traffic::of(profile, part.square, part.most_cells)),
            Self::Memory => json(&memory::of(profile, part.rank)),
            Self::Files => json(&files::of(profile)),
            Self::Gpus => json(&gpus::of(profile)),
        }
    }

    /// The answers that a one-file page holds, each with its name. A small budget gets a coarser matrix and fewer heaps.
    pub fn parts_in_a_file(self, profile: &Profile, budget_bytes: usize) -> Vec<(String, Part)> {
        let whole = Part { most_cells: (budget_bytes / 256).clamp(256, MOST_CELLS), ..Part::WHOLE };
        let mut parts = vec![(format!("chart/{}", self.name()), whole)];
        let ranks = if self == Self::Memory { memory::ranks(profile) } else { Vec::new() };
        if ranks.len() > 1 {
            let kept = ranks.into_iter().take(HEAPS_IN_A_FILE.min(budget_bytes >> 18));
            let part = |rank| Part { rank: Some(Rank(rank)), ..whole };
            parts.extend(kept.map(|(rank, _)| (format!("chart/{}.{rank}", self.name()), part(rank))));
        }
        parts
    }
}
