//! Counting what was skipped, repaired or lost.

use std::collections::BTreeMap;

use crate::builder::Builder;
use crate::ids::StrId;
use crate::limits::Limit;
use crate::tables::Loss;

/// One way in which an input can be imperfect. Users filter on `kind`, so it never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Defect {
    pub kind: &'static str,
    /// What happened and what was done about it.
    pub description: &'static str,
}

const BEYOND_LIMIT: Defect = Defect {
    kind: "beyond_limit",
    description: "a part of the file is too large or too deep; it was left out",
};

/// The defects met in one source.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Losses(BTreeMap<Defect, Tally>);

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Tally {
    count: u64,
    /// Where the defect was first met.
    detail: String,
}

impl Losses {
    #[cold]
    pub fn note(&mut self, defect: Defect) {
        self.add(defect, 1, String::new);
    }

    /// Counts something that was left out for passing `limit`.
    #[cold]
    pub fn beyond(&mut self, limit: Limit) {
        self.add(BEYOND_LIMIT, 1, || limit.to_string());
    }

    /// Counts `defect` `count` times. `detail` says where it was first met.
    pub fn add(&mut self, defect: Defect, count: u64, detail: impl FnOnce() -> String) {
        if count > 0 {
            let tally = self.0.entry(defect).or_insert_with(|| Tally { count: 0, detail: detail() });
            tally.count = tally.count.saturating_add(count);
        }
    }

    /// Adds what was met later in the same source.
    pub fn join(mut self, later: Self) -> Self {
        for (defect, tally) in later.0 {
            self.add(defect, tally.count, || tally.detail);
        }
        self
    }

    pub fn has(&self, defect: Defect) -> bool {
        self.0.contains_key(&defect)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Tally {
    fn description(&self, defect: &Defect) -> String {
        match self.detail.as_str() {
            "" => defect.description.to_owned(),
            detail => format!("{} ({detail})", defect.description),
        }
    }
}

impl Losses {
    /// A `health` row for each defect of `source`. `intern` gives the id of a text.
    pub(crate) fn rows(&self, source: &str, mut intern: impl FnMut(&str) -> StrId) -> Vec<Loss> {
        let row = |(defect, tally): (&Defect, &Tally)| {
            let description = intern(&tally.description(defect));
            Loss { kind: intern(defect.kind), count: tally.count, source: intern(source), description }
        };
        self.0.iter().map(row).collect()
    }
}

impl Builder {
    /// Adds a `health` row for each defect of `source`.
    pub fn report(&mut self, source: &str, losses: &Losses) {
        for row in losses.rows(source, |text| self.intern(text)) {
            self.health.push(row);
        }
    }
}
