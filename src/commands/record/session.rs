//! Recording a job that runs, and what follows its end.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use perfloom_recorder::directory::Claimant;
use perfloom_recorder::gpus::GpuHelper;
use perfloom_recorder::sampler::{Armed, Plan, Sampler};
use perfloom_recorder::timing_log::TimingLog;
use perfloom_recorder::{Ending, Inquiry, Job, Recorder, Schedule, Signals, watch};
use perfloom_recording_codec::host::{self, Identity};
use perfloom_recording_codec::naming;
use perfloom_settings::*;

use super::output::Output;
use super::{exports, sampling, summary, target};
use crate::console;

pub struct Session {
    pub settings: Settings,
    pub claimant: Claimant,
    pub output: Output,
    /// It lacks its pid until there is a job.
    pub identity: Identity,
    pub schedule: Schedule,
    /// The error says why there will be no samples.
    pub plan: Result<Plan, String>,
    pub ranks_on_host: Option<u32>,
    /// It will tell the time limit, where the environment does not.
    pub inquiry: Option<Inquiry>,
    /// Whether a `record` in front of the launcher will report on all ranks.
    pub is_reported_by_coordinator: bool,
}

impl Session {
    /// The first rank speaks for all.
    fn speaks(&self) -> bool {
        self.claimant.rank == 0
    }

    /// For what is most likely so on all ranks.
    pub fn warn(&self, text: &str) {
        if self.speaks() {
            console::warn(text);
        }
    }

    /// `None` if there is no GPU, or if GPUs are not to be watched.
    pub fn start_gpu_helper(&self) -> Option<io::Result<GpuHelper>> {
        let is_wanted = self.settings.get(USE_GPUS) && self.settings.get(USE_PROCESS_SAMPLING);
        is_wanted.then(|| GpuHelper::start(self.settings.get(GPU_ROOT).as_ref()))?
    }

    /// Records `job`, whose command is `words`, and makes what is due from the recording.
    pub fn watch(
        mut self,
        mut job: Job,
        armed: Result<Armed, String>,
        gpus: Option<io::Result<GpuHelper>>,
        words: &[String],
        timing_logs: &[TimingLog],
        signals: &Signals,
    ) -> Ending {
        self.identity.pid = job.pid();
        let stem = &self.output.stem;
        let mut recorder = Recorder::new(stem, self.identity.clone(), sampling::warn_stopped);
        // A launcher that does not tell may have put other ranks here.
        job.ranks_on_host = self.ranks_on_host.unwrap_or(2);
        target::describe(&mut recorder, &job, words, self.inquiry.take());
        job.helper = gpus.iter().flatten().map(GpuHelper::pid).next();
        gpus.into_iter().for_each(|helper| recorder.watch_gpus(helper));
        let sampler =
            sampling::start(armed, &mut recorder, stem, &self.identity, &self.settings, self.speaks());
        recorder.flush();

        let ending = watch(&mut job, &self.schedule, &mut recorder);
        let ended = host::monotonic_ns();
        if !self.schedule.window.contains(&ended) && ending != Ending::Detached {
            recorder.fact("end_not_watched", 1);
        }
        recorder.finish(ending);
        sampler.into_iter().for_each(Sampler::finish);
        if self.speaks() && job.is_launched() && (job.was_told_to_end || matches!(ending, Ending::Killed(_)))
        {
            recorder.ask_about_time_limit();
        }
        if ended < self.schedule.window.start {
            console::warn("the delay was not yet over, so nothing was measured");
        }
        // Signals that are still pending were meant for the job, or ended the watching.
        drop(job);
        signals.discard_pending();
        if recorder.is_deleted() {
            let directory = self.output.directory().display();
            console::warn(&format!("{directory}: the recording was deleted while the job ran"));
            return ending;
        }
        if let Some(log) =
            timing_logs.iter().find_map(TimingLog::written).filter(|_| self.speaks() && recorder.is_writing())
        {
            self.take_in(log);
        }
        self.conclude(signals);
        ending
    }

    /// Copies a Mantid timing log into the recording. The job's own file stays as it is.
    fn take_in(&self, log: &Path) {
        let copied = std::fs::File::open(log).and_then(|mut original| {
            let (mut copy, _) = naming::create(&self.output.stem, &self.identity, naming::TIMING_LOG)?;
            // The copy must not have readers that the log lacks.
            let readers = original.metadata()?.permissions().mode() | 0o600;
            copy.set_permissions(Permissions::from_mode(copy.metadata()?.permissions().mode() & readers))?;
            io::copy(&mut original, &mut copy)
        });
        if let Err(cause) = copied {
            console::warn(&format!(
                "{}: cannot take it into the recording: {cause}; name it beside the recording instead",
                log.display()
            ));
        }
    }

    fn conclude(&self, signals: &Signals) {
        let is_interrupted = exports::write(&self.settings, &self.output, self.claimant, signals).is_break();
        if !self.speaks() || self.is_reported_by_coordinator || self.settings.get(VERBOSE) < 0 {
            return;
        }
        let directory = self.output.directory();
        if self.claimant.has_siblings {
            summary::name_the_command("when all ranks have ended", directory);
        } else {
            summary::conclude(directory, !is_interrupted, signals);
        }
    }
}
