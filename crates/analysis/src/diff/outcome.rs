//! Whether the new runs pass, and why. They never pass where a slowdown could not have been seen.

use std::collections::BTreeSet;

use super::breakdown::Source;
use super::changes::Changes;
use super::culprit::Direction;
use super::evidence::percent;
use super::gate::Gate;
use super::noise::Unit;
use super::row::{Change, ChangeKind, Verdict};
use super::thresholds::GateTarget;
use super::totals::WALL_TIME;

/// How many rows of each kind a failure names.
const NAMED: usize = 4;

const UNRELATED: &str = "the runs have nothing in common: no span name or function has much of the time on both \
                         sides; compare runs of one program, measured in the same way, or give --fail-on total";
const REWRITTEN: &str =
    "hardly any of the time is in spans or functions that both sides have, so only the totals say much";

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The sentences say what limits the result.
    Passed(Vec<String>),
    /// The lines say what grew.
    Failed(Vec<String>),
    /// The text gives the reason, and says what to do.
    Undecided(String),
}

impl Changes<'_> {
    /// The rows that fail or explain a failure, as far as they tell something. The culprit follows the totals.
    fn failures(&self, gate: &Gate) -> Vec<String> {
        let sources = gate.explaining_sources();
        let explains = |row: &Change| row.source().is_some_and(|source| sources.contains(&source));
        let is_any_informative = self.rows.iter().any(|row| gate.fails(row) && row.is_informative);
        let is_named = |row: &&Change| match row.is_informative {
            true if gate.fails(row) => true,
            true => explains(row) && !row.is_whole() && (gate.is_over(row) || row.verdict == Verdict::New),
            false => !is_any_informative && gate.fails(row),
        };
        let mut rows: Vec<&Change> = self.rows.iter().filter(is_named).collect();
        let is_over = |row: &&Change| gate.has_grown(row) || row.verdict == Verdict::New;
        if let Some(culprit) = self.time_culprit(Direction::Up).filter(|row| explains(row)).filter(is_over) {
            rows.insert(rows.partition_point(|row| row.kind() == ChangeKind::Total), culprit);
        }
        let (mut named, mut lines) = (BTreeSet::new(), Vec::new());
        for of_kind in rows.chunk_by(|a, b| a.kind() == b.kind()) {
            let unnamed = of_kind.iter().filter(|row| named.insert((row.metric(), row.name())));
            // A flat kind has several metrics, and each gets its whole and its largest part.
            let mut seen = BTreeSet::new();
            let is_flat = of_kind[0].source().is_some_and(Source::is_flat);
            let telling = unnamed.filter(|row| !is_flat || seen.insert((row.metric(), row.is_whole())));
            let most = if is_flat || of_kind[0].is_whole() { usize::MAX } else { NAMED };
            lines.extend(telling.take(most).map(|row| row.sentence()));
        }
        let is_later = self.figure(WALL_TIME).is_some_and(|wall| gate.fails(wall));
        lines.extend(self.cores_sentence().filter(|_| is_later));
        lines
    }

    /// Says which of the watched totals are too noisy for the limit.
    fn blind_spots(&self, gate: &Gate) -> Vec<String> {
        let times = self.totals().filter(|row| row.breakdown().is_none() && row.unit() == Unit::Seconds);
        let hidden = times.filter(|row| gate.watches(row) && row.noise > gate.limit * row.estimate.base);
        let caveat = |row: &Change| {
            let why = match row.noise == row.estimate.spread {
                true => "the runs of one side differ that much; give more runs",
                false if row.is_figure(WALL_TIME) => "the run was short, or its threads waited for cores",
                false => "there is little of it",
            };
            format!("in {}, no change below {} could be seen: {why}", row.name(), row.shown(row.noise))
        };
        hidden.map(caveat).collect()
    }

    /// Names the first row that grew by more than the limit, for each reason why such a row passes.
    fn spared(&self, gate: &Gate) -> Vec<String> {
        let reason = |row: &Change| match gate.watches(row) {
            true if gate.is_excused && row.is_whole() => {
                Some("that passes as the job got faster, unless --fail-on names it")
            }
            true if gate.is_excused => None,
            true if gate.has_grown(row) => {
                Some("that came from elsewhere in the run, so only --strict fails that")
            }
            true if row.unit() == Unit::Seconds => {
                Some("the machine alone may have done that, which more runs a side would show")
            }
            false if self.thresholds.fail_on.is_empty() && row.is_whole() && gate.has_grown(row) => {
                let is_time = row.unit() == Unit::Seconds;
                (!is_time && !gate.is_excused).then_some("that fails only if --fail-on names its kind")
            }
            _ => None,
        };
        let grown = self.rows.iter().filter(|row| {
            row.is_informative && row.verdict == Verdict::More && row.estimate.growth() > gate.limit
        });
        let mut given = BTreeSet::new();
        let line = |row: &Change| {
            let reason = reason(row).filter(|&reason| given.insert(reason))?;
            Some(format!("{}; {reason}", row.sentence()))
        };
        grown.filter_map(line).collect()
    }

    /// Says so if the gate is to watch something that the runs do not have.
    fn unmeasured_target(&self) -> Option<String> {
        let is_missing = |target: &&GateTarget| !self.rows.iter().any(|row| target.covers(row));
        let name = self.thresholds.fail_on.iter().find(is_missing)?.name();
        Some(format!(
            "--fail-on {name} has nothing to judge, as not every run has such figures; leave it out, or measure all \
             runs in the same way"
        ))
    }

    pub fn outcome(&self) -> Outcome {
        if let Some(why) = self.different_endings().filter(|_| self.thresholds.fail_above.is_some()) {
            return Outcome::Undecided(why);
        }
        let targets = &self.thresholds.fail_on;
        let judges_time = targets.is_empty() || targets.iter().any(|target| target.is_of_time());
        let limit = self.thresholds.fail_above.filter(|_| judges_time);
        let too_few_samples = limit.and_then(|limit| self.too_few_samples(limit));

        let mut caveats = Vec::from_iter(self.different_endings());
        if !self.has_code_in_common() {
            let do_totals_suffice = match targets.is_empty() {
                true => self.are_of_one_program(),
                false => !targets.iter().any(|target| target.is_of_code()),
            };
            if !do_totals_suffice {
                let why = caveats.pop().or(too_few_samples.filter(|_| self.is_thinly_sampled()));
                return Outcome::Undecided(why.unwrap_or_else(|| UNRELATED.to_owned()));
            }
            caveats.extend(targets.is_empty().then(|| REWRITTEN.to_owned()));
        }
        let Some(gate) = self.gate() else { return Outcome::Passed(caveats) };
        if self.rows.iter().any(|row| gate.fails(row)) {
            return Outcome::Failed(self.failures(&gate));
        }
        match self.unmeasured_target().or(too_few_samples) {
            Some(why) => Outcome::Undecided(why),
            None => Outcome::Passed([caveats, self.blind_spots(&gate), self.spared(&gate)].concat()),
        }
    }

    /// The first line of the result, if there is a gate or a reason to doubt the figures.
    pub fn headline(&self, outcome: &Outcome) -> Option<String> {
        if let Outcome::Undecided(why) = outcome {
            return Some(why.clone());
        }
        let gate = self.gate()?;
        let limit = percent(gate.limit);
        let watched = Vec::from_iter(self.thresholds.fail_on.iter().map(|target| target.name())).join(", ");
        Some(match (outcome, self.figure(WALL_TIME)) {
            (Outcome::Failed(_), _) => format!("these grew by more than {limit}, or are new:"),
            (_, Some(wall)) if gate.is_excused => format!("the job got faster, from {}", wall.range()),
            _ if self.thresholds.is_strict => {
                format!("nothing that is watched grew by more than {limit}, beyond the noise")
            }
            _ if watched.is_empty() => {
                format!("nothing grew by more than {limit}, apart from noise and time that only moved")
            }
            _ => format!(
                "in {watched}, nothing grew by more than {limit}, apart from noise and what only moved"
            ),
        })
    }
}
