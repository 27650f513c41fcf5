//! What the user counts as a change, and as a failure.

use super::row::{Change, ChangeKind};
use super::totals::{CPU_TIME, PEAK_ALLOCATION, PEAK_MEMORY, WALL_TIME};

#[derive(Clone, Debug)]
pub struct Thresholds {
    /// What grew by more than this fraction fails the gate.
    pub fail_above: Option<f64>,
    /// A part that changed by less than this fraction of the whole is minor.
    pub min_share: f64,
    /// The only rows that can fail. If there are none, the gate watches time and memory, and passes a faster job.
    pub fail_on: Vec<GateTarget>,
    /// Whether a row fails even where its cost only moved there, or the job got faster.
    pub is_strict: bool,
}

/// Rows that a gate can be told to watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateTarget {
    WallTime,
    CpuTime,
    Memory,
    Kind(ChangeKind),
}

impl GateTarget {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::WallTime, Self::CpuTime, Self::Memory].into_iter().chain(ChangeKind::ALL.map(Self::Kind))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::WallTime => "wall-time",
            Self::CpuTime => "cpu-time",
            Self::Memory => "memory",
            Self::Kind(kind) => kind.name(),
        }
    }

    pub fn named(name: &str) -> Result<Self, String> {
        let known = || Vec::from_iter(Self::all().map(Self::name)).join(", ");
        Self::all().find(|target| target.name() == name).ok_or_else(|| format!("choose from {}", known()))
    }

    pub(super) fn covers(self, row: &Change) -> bool {
        match self {
            Self::WallTime => row.is_figure(WALL_TIME),
            Self::CpuTime => row.is_figure(CPU_TIME),
            Self::Memory => row.is_figure(PEAK_MEMORY) || row.is_figure(PEAK_ALLOCATION),
            Self::Kind(kind) => row.kind() == kind,
        }
    }

    /// Whether its rows are functions, spans or paths, which say nothing unless both sides have the same code.
    pub(super) fn is_of_code(self) -> bool {
        matches!(self, Self::Kind(ChangeKind::Span | ChangeKind::Function | ChangeKind::Path))
    }

    /// Whether a run that is too short, or has too few samples, would hide the growth of its rows.
    pub(super) fn is_of_time(self) -> bool {
        self.is_of_code() || matches!(self, Self::WallTime | Self::CpuTime | Self::Kind(ChangeKind::Total))
    }
}
