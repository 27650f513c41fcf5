//! A row in words.

use super::breakdown::Source;
use super::noise::Unit;
use super::row::{Change, ChangeKind, Subject, Verdict};
use crate::units::{bytes, count, duration, fitted_name};

/// A longer path loses its start, as its end says more.
const PATH_WIDTH: usize = 60;

/// A longer name loses its end, so that a sentence stays a few lines.
const NAME_WIDTH: usize = 200;

impl Change<'_> {
    pub(super) fn part(&self) -> &'static str {
        match self.subject {
            Subject::Own(..) => "self",
            _ if self.is_whole() => "",
            _ => "inclusive",
        }
    }

    pub(super) fn word(&self) -> &'static str {
        let is_size = self.unit() == Unit::Bytes
            || (self.unit() == Unit::Events && self.source().is_some_and(Source::is_flat));
        match self.verdict {
            Verdict::Same => "same",
            Verdict::Minor => "minor",
            Verdict::Moved => "moved",
            Verdict::More if is_size => "larger",
            Verdict::Less if is_size => "smaller",
            Verdict::More => "slower",
            Verdict::Less => "faster",
            Verdict::New => "new",
            Verdict::Gone => "gone",
        }
    }

    pub(super) fn shown(&self, value: f64) -> String {
        match self.unit() {
            _ if value == 0.0 => "0".to_owned(),
            Unit::Seconds => duration((value * 1e9).round() as i64),
            Unit::Bytes => bytes(value),
            Unit::Events if value >= 100.0 || value.fract() == 0.0 => count(value.round() as u64),
            Unit::Events => format!("{value:.2}"),
        }
    }

    pub(super) fn growth(&self) -> String {
        match self.estimate.growth() {
            growth if !growth.is_finite() => String::new(),
            growth if growth >= 9.995 => format!("+{}%", count((100.0 * growth).round() as u64)),
            growth => format!("{:+.1}%", 100.0 * growth),
        }
    }

    pub(super) fn short_name(&self) -> String {
        let name = self.name();
        match name.char_indices().nth_back(PATH_WIDTH).filter(|_| self.kind() == ChangeKind::Path) {
            Some((at, _)) => format!("...{}", name[at..].split_once(';').map_or(&name[at..], |(_, end)| end)),
            None => fitted_name(&name, NAME_WIDTH),
        }
    }

    pub(super) fn place(&self) -> Option<&str> {
        self.traits().map(|traits| traits.place.as_str()).filter(|place| !place.is_empty())
    }

    /// As `1.00 s to 1.25 s`.
    pub(super) fn range(&self) -> String {
        format!("{} to {}", self.shown(self.estimate.base), self.shown(self.estimate.new))
    }

    /// As `1.00 s to 1.25 s (+25.0%)`.
    pub(super) fn range_and_growth(&self) -> String {
        match self.growth() {
            growth if growth.is_empty() => self.range(),
            growth => format!("{} ({growth})", self.range()),
        }
    }

    /// As `1.00 s to 1.25 s, +25.0%, with a noise of 40.0 ms`.
    pub(super) fn figures(&self) -> String {
        let growth = Some(self.growth()).filter(|growth| !growth.is_empty());
        format!(
            "{}, {}, with a noise of {}",
            self.range(),
            growth.as_deref().unwrap_or("new"),
            self.shown(self.noise)
        )
    }

    pub(super) fn sentence(&self) -> String {
        let (kind, name, metric) = (self.kind().name(), self.short_name(), self.metric());
        let subject = match self.source().is_some_and(Source::is_flat) {
            false if self.is_whole() => format!("total {name}"),
            false => format!("{kind} {name}, {} {metric}", self.part()),
            true if self.is_whole() => format!("{kind} total, {metric}"),
            true => format!("{kind} {name}, {metric}"),
        };
        let place = self.place().map(|place| format!(", at {place}")).unwrap_or_default();
        format!("{subject}: {}{place}", self.figures())
    }

    /// The base, the new value, the change, the noise and the verdict.
    pub(super) fn cells(&self) -> [String; 5] {
        let [base, new, noise] = [self.estimate.base, self.estimate.new, self.noise].map(|it| self.shown(it));
        [base, new, self.growth(), noise, self.word().to_owned()]
    }
}
