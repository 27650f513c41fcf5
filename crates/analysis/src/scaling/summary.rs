//! The scaling in a few sentences, and what makes its figures doubtful.

use super::functions::{Function, GOOD_EFFICIENCY};
use super::sizes::{FACTORS, Factor, Mode, Size};
use super::study::Scaling;
use crate::units::{count, counted, duration, fitted_name};

/// A factor is named if it has fallen to less than this share of what it was.
const FALLEN: f64 = 0.95;

/// The first function that does not scale is named for the whole loss if it has this share of the largest loss.
const LEADING_SHARE: f64 = 0.3;

/// From this share of the workers' time without a core on, the machine has slowed a run down.
const QUEUED_SHARE: f64 = 0.1;

const NAME_WIDTH: usize = 200;

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub(super) fn time(nanos: f64) -> String {
    if nanos == 0.0 { "0".to_owned() } else { duration(nanos.round() as i64) }
}

/// As in `2` and `2.67`.
pub(super) fn number(value: f64) -> String {
    if value.fract() == 0.0 || value >= 100.0 { count(value.round() as u64) } else { format!("{value:.2}") }
}

impl Scaling<'_> {
    pub(super) fn lead_sentence(&self) -> String {
        let (base, largest) = (&self.sizes[0], self.largest());
        let sizes = format!("From size {} to size {}", count(base.size.into()), count(largest.size.into()));
        let efficiency = percent(largest.efficiency());
        match self.mode {
            Mode::Strong => format!(
                "{sizes} the speed-up is {:.2}, of an ideal {}: an efficiency of {efficiency}.",
                largest.speedup,
                number(largest.ratio)
            ),
            Mode::Weak => format!(
                "{sizes} the time goes from {} to {}, where it would ideally stay: an efficiency of {efficiency}.",
                time(base.length),
                time(largest.length)
            ),
        }
    }

    /// Up to which size more workers pay, if that is one in between.
    fn limit_sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        let good = self.sizes.iter().take_while(|size| size.efficiency() >= GOOD_EFFICIENCY).count();
        if good > 1 && good < self.sizes.len() {
            let size = count(self.sizes[good - 1].size.into());
            sentences
                .push(format!("The efficiency is {} or more up to size {size}.", percent(GOOD_EFFICIENCY)));
        }
        let fastest = self.sizes.iter().min_by(|a, b| a.length.total_cmp(&b.length));
        if let Some(fastest) = fastest.filter(|it| self.mode == Mode::Strong && it.size < self.largest().size)
        {
            sentences.push(format!(
                "Size {} is the fastest; the larger runs take longer.",
                count(fastest.size.into())
            ));
        }
        sentences
    }

    /// The factors that the largest size has, without those that are products of others.
    pub(super) fn single_factors(&self) -> impl Iterator<Item = &'static Factor> {
        let factors: &'static [Factor] = &FACTORS;
        let is_known = |factor: &Factor| (factor.value)(self.largest()).is_some();
        let is_product = move |at: usize| {
            factors.get(at + 1).is_some_and(|next| next.depth > factors[at].depth && is_known(next))
        };
        (0..factors.len())
            .filter(move |&at| is_known(&factors[at]) && !is_product(at))
            .map(move |at| &factors[at])
    }

    fn factor_sentence(&self) -> Option<String> {
        let (base, largest) = (&self.sizes[0], self.largest());
        // What the smallest run does not have, such as MPI or threads, has cost it nothing.
        let ends = |factor: &Factor| Some(((factor.value)(base).unwrap_or(1.0), (factor.value)(largest)?));
        let (factor, (from, to)) = (self.single_factors().filter_map(|factor| Some((factor, ends(factor)?))))
            .min_by(|(_, (a_from, a_to)), (_, (b_from, b_to))| (a_to / a_from).total_cmp(&(b_to / b_from)))?;
        (to < FALLEN * from).then(|| {
            format!(
                "The {} falls most, from {} to {}: {}.",
                factor.name,
                percent(from),
                percent(to),
                factor.meaning
            )
        })
    }

    /// The function to look at first.
    fn culprit(&self) -> Option<&Function<'_>> {
        let stopped = self.stopped();
        let most = stopped.iter().map(|function| function.at_largest().lost()).fold(0.0, f64::max);
        stopped.into_iter().find(|function| function.at_largest().lost() >= LEADING_SHARE * most)
    }

    fn function_sentence(&self) -> Option<String> {
        let function = self.culprit()?;
        let point = function.at_largest();
        Some(format!(
            "Look first at {}, which takes {} at size {} where {} would be ideal. {}",
            fitted_name(function.name, NAME_WIDTH),
            time(point.time),
            count(self.largest().size.into()),
            time(point.ideal),
            point.cause?.meaning()
        ))
    }

    fn amdahl_sentence(&self) -> Option<String> {
        let largest = self.largest();
        let serial = largest.serial_fraction.filter(|_| largest.efficiency() < GOOD_EFFICIENCY)?;
        // This is the time of the smallest size over that of the serial part alone.
        let most = (serial + (1.0 - serial) / f64::from(self.sizes[0].size)) / serial;
        Some(format!(
            "That is as if {:.1}% of the work were serial. By Amdahl's law, no size would then have a speed-up above {most:.1}.",
            100.0 * serial
        ))
    }

    /// What follows the lead sentence.
    pub(super) fn sentences(&self) -> Vec<String> {
        let (limits, causes) = (self.limit_sentences(), [self.factor_sentence(), self.function_sentence()]);
        self.amdahl_sentence().into_iter().chain(limits).chain(causes.into_iter().flatten()).collect()
    }

    /// Says so if the useful time is that of the other mode, in which the problem's size is probably meant.
    fn mode_warning(&self) -> Option<String> {
        let Size { ratio, computation, .. } = *self.largest();
        let growth = self.mode.work_at(ratio) / computation?;
        let is_near = |expected: f64| (growth / expected).ln().abs() < ratio.ln() / 5.0;
        match self.mode {
            Mode::Strong if is_near(ratio) => Some(format!(
                "the largest run did {growth:.1} times the work of the smallest; if its problem was that much larger, \
                 ask for weak scaling"
            )),
            Mode::Weak if is_near(1.0) => Some(
                "the largest run did about as much work as the smallest; if they solved the same problem, ask for \
                 strong scaling"
                    .to_owned(),
            ),
            _ => None,
        }
    }

    /// What makes the figures doubtful.
    pub fn warnings(&self) -> Vec<String> {
        let runs = || self.sizes.iter().flat_map(|size| size.runs);
        let mut warnings = Vec::from_iter(self.mode_warning());
        for run in runs() {
            let name = &run.name;
            warnings.extend(
                run.bad_ending
                    .iter()
                    .map(|ending| format!("{name} {ending}, so it may not have done all its work")),
            );
            if run.queued_share >= QUEUED_SHARE {
                warnings.push(format!(
                    "the workers of {name} waited for a core for {} of their time, so its speed is not the program's; \
                     give each worker a core of its own",
                    percent(run.queued_share)
                ));
            }
        }
        let named = Vec::from_iter(runs().filter(|run| !run.programs.is_empty()));
        if let Some(other) = named.iter().find(|run| run.programs != named[0].programs) {
            warnings.push(format!("{} and {} are runs of different programs", named[0].name, other.name));
        }
        for size in self.sizes.iter().filter(|size| size.runs.len() > 1) {
            let lengths = || size.runs.iter().map(|run| run.length);
            let (least, most) = (lengths().fold(f64::INFINITY, f64::min), lengths().fold(0.0, f64::max));
            if least < GOOD_EFFICIENCY * most {
                warnings.push(format!(
                    "the {} of size {} took from {} to {}, and count as their mean; if they differ in size, give the \
                     size of each run",
                    counted(size.runs.len() as u64, "run"),
                    size.size,
                    time(least),
                    time(most)
                ));
            }
        }
        warnings
    }
}
