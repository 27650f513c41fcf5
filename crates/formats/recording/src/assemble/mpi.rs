//! Puts the MPI calls of each process on its threads.

use foldhash::HashMap;
use perfloom_model::meaning::collectives::kind_of_call;
use perfloom_model::vocabulary::UNFINISHED;
use perfloom_model::*;
use perfloom_symbols::SymbolOptions;
use perfloom_team::Team;

use super::job::Job;
use crate::file::File;
use crate::mpi::{
    Channels, LoggedCall, LoggedSite, Matcher, MpiLog, RankMatcher, SharedGaps, SiteName, SiteNamer,
};
use crate::samples::SampleLog;

const CATEGORY: &str = "MPI";

/// What all jobs of a run share of their MPI calls.
pub struct MpiCalls<'a> {
    gaps: SharedGaps,
    namer: SiteNamer<'a>,
    labels: HashMap<(String, SiteName), LabelId>,
    matcher: Matcher,
}

/// What the calls of one site become.
#[derive(Clone, Copy)]
struct KnownSite {
    label: LabelId,
    /// It counts only for a collective.
    kind: CollectiveKind,
}

impl<'a> MpiCalls<'a> {
    pub fn new(gaps: SharedGaps, options: &'a SymbolOptions) -> Self {
        Self { gaps, namer: SiteNamer::new(options), labels: HashMap::default(), matcher: Matcher::default() }
    }

    /// Adds the calls of a job's `files`, each with the pid of its writer. `offset` takes its logged times to the
    /// timeline of all ranks.
    pub fn add<'file>(
        &mut self,
        job: &mut Job,
        rank: Rank,
        offset: Nanos,
        files: impl Iterator<Item = (u64, &'file File)> + Clone,
    ) {
        let samples: Vec<&SampleLog> = files.clone().map(|(_, file)| &file.samples).collect();
        for (pid, file) in files.filter(|(_, file)| !file.mpi.is_empty()) {
            let (log, process) = (&file.mpi, job.process(pid, ""));
            let mut names = self.namer.name(log, &samples);
            let mut sites = HashMap::default();
            for (&number, site) in &log.sites {
                let label = self.label(job.builder, site, names.remove(&number).unwrap_or_default());
                let LoggedSite { count, bytes, time, .. } = *site;
                if count > 0 {
                    job.builder.call_totals.push(CallTotal { track: process, label, count, bytes, time });
                }
                sites.insert(number, KnownSite { label, kind: kind_of_call(&site.call) });
            }
            let mut matcher = self.matcher.for_rank(rank, &log.communicators);
            for (&tid, calls) in &log.threads {
                let thread =
                    Thread { track: job.thread(pid, tid, ""), log, sites: &sites, gaps: &self.gaps, offset };
                thread.add_calls(job, calls, &mut matcher);
            }
            matcher.finish(job.builder);
        }
    }

    fn label(&mut self, builder: &mut Builder, site: &LoggedSite, name: SiteName) -> LabelId {
        *self.labels.entry((site.call.clone(), name.clone())).or_insert_with(|| {
            let label = builder.label(&site.call, CATEGORY, Role::MPI_CALL);
            builder.labels.caller[label.index()] = builder.intern(&name.function);
            builder.labels.file[label.index()] = builder.intern(&name.file);
            builder.labels.line[label.index()] = name.line;
            label
        })
    }

    pub fn finish(self, builder: &mut Builder, team: &Team) -> Channels {
        self.matcher.finish(builder, team)
    }
}

struct Thread<'a> {
    track: TrackId,
    log: &'a MpiLog,
    sites: &'a HashMap<u64, KnownSite>,
    gaps: &'a SharedGaps,
    offset: Nanos,
}

impl Thread<'_> {
    fn add_calls(&self, job: &mut Job, calls: &[LoggedCall], matcher: &mut RankMatcher) {
        let (track, first, origin) = (self.track, job.builder.spans.len(), job.origin);
        for call in calls {
            let Some(&KnownSite { label, kind }) = self.sites.get(&call.site) else { continue };
            let (start, end) = (call.time.start - origin, call.time.end - origin);
            let is_last = call.is_unfinished || kind == CollectiveKind::FINALIZE;
            if !is_last && self.gaps.hide(start + self.offset..end + self.offset) {
                continue;
            }
            let span = job.builder.span(track, label, Logged(start), Logged(end));
            matcher.add(job.builder, span, kind, self.log.parts_of(call));
            if call.is_unfinished {
                let key = job.builder.intern(UNFINISHED);
                job.builder.attribute(span, key, Value::Int(1));
            }
        }
        job.note_batch(track, first, false);
        for gap in self.gaps.iter() {
            let (start, end) = (Logged(gap.start - self.offset), Logged(gap.end - self.offset));
            job.builder.call_gaps.push(CallGap { track, start, end });
        }
    }
}
