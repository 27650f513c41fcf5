//! Fills a ledger from the evidence that a profile has.

use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use super::accounts::{Evidence, Ledger};
use super::sampled::Sampling;
use super::spanned::LabelUses;
use super::worker::{Worker, clamped_nanos};
use super::{measured_calls, measured_locks, monitored, page_faults, roles, slots};
use crate::mpi::MpiRun;
use crate::resources;

/// The threads' times, from the most detailed source that the profile has.
fn threads(profile: &Profile, sampling: Option<&Sampling>, labels: &LabelUses) -> (Vec<Worker>, Evidence) {
    let sources: [(&dyn Fn() -> Vec<Worker>, Evidence); 4] = [
        (&|| sampling.map(|sampling| sampling.threads(profile)).unwrap_or_default(), Evidence::Samples),
        (&|| monitored::workers(profile, counter::THREAD_CPU), Evidence::Counters),
        (&|| labels.workers(profile, TrackKind::THREAD), Evidence::Spans),
        (&|| monitored::workers(profile, counter::CPU), Evidence::Counters),
    ];
    let mut found = sources.into_iter().map(|(workers, evidence)| (workers(), evidence));
    found.find(|(workers, _)| !workers.is_empty()).unwrap_or((Vec::new(), Evidence::Spans))
}

impl<'a> Ledger<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let (sampling, labels) = (Sampling::of(profile), LabelUses::of(profile));
        let (mpi, (mut threads, evidence)) =
            rayon::join(|| MpiRun::of(profile), || threads(profile, sampling.as_ref(), &labels));
        let length = match profile.duration() {
            duration if duration > 0 => duration,
            _ => threads.iter().map(|thread| clamped_nanos(thread.times.total())).max().unwrap_or(0),
        };
        let jobs = resources::jobs(profile);
        if evidence != Evidence::Spans {
            monitored::add_time_off_core(profile, &jobs, sampling.as_ref(), &mut threads);
        }
        if let Some(mpi) = &mpi {
            measured_calls::correct(profile, mpi, &mut threads);
        }
        if let Some(sampling) = sampling.as_ref().filter(|_| evidence == Evidence::Samples) {
            measured_locks::correct(profile, &mut threads);
            page_faults::correct(&jobs, sampling, &mut threads);
        }
        let (processors, devices) = (labels.workers(profile, TrackKind::PROCESSOR), labels.devices(profile));
        let mut ledger =
            Self { profile, length, jobs, mpi, sampling, labels, threads, evidence, processors, devices };
        roles::assign(&mut ledger);
        slots::assign(&mut ledger);
        ledger
    }
}
