//! What some spans add to the critical path, and the most that making them faster could gain.

use foldhash::HashMap;
use perfloom_model::*;

use crate::critical_path::{State, Step};

pub struct Bottleneck {
    /// The steps in which the spans ran.
    pub steps: Vec<Step>,
    pub time: Nanos,
    /// If the spans took no time at all, the run would be shorter by at most this.
    pub gain: Nanos,
}

fn running<'a>(profile: &'a Profile, path: &'a [Step]) -> impl Iterator<Item = (SpanId, Step)> + 'a {
    let steps =
        path.iter().filter(|step| step.state == State::Running).filter_map(|&step| Some((step.span?, step)));
    steps.filter(|&(span, _)| profile.span_role(span) != Role::BYSTANDER)
}

impl Bottleneck {
    pub fn of(profile: &Profile, path: &[Step], is_included: impl Fn(SpanId) -> bool) -> Option<Self> {
        let length = path.last()?.end;
        let steps: Vec<Step> =
            running(profile, path).filter(|&(span, _)| is_included(span)).map(|(_, step)| step).collect();
        let time: Nanos = steps.iter().map(|step| step.end - step.start).sum();
        // The rest of the path stays, and each processor still has its other work to get through.
        let other_work = |track| {
            let others = profile
                .spans_of(track)
                .filter(|&span| !is_included(span) && profile.span_role(span) != Role::BYSTANDER);
            others.fold(0, |sum: Nanos, span| sum.saturating_add(profile.spans.self_time[span]))
        };
        let processors =
            profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::PROCESSOR);
        let floor = processors.map(other_work).max().unwrap_or(0);
        Some(Self { steps, time, gain: time.min(length - floor).max(0) })
    }

    /// The name that runs longest on the path.
    pub fn longest_name(profile: &Profile, path: &[Step]) -> Option<(StrId, Self)> {
        let name_of = |span: SpanId| profile.labels.name[profile.spans.label[span]];
        let mut times: HashMap<StrId, Nanos> = HashMap::default();
        running(profile, path)
            .for_each(|(span, step)| *times.entry(name_of(span)).or_default() += step.end - step.start);
        let (name, _) = times.into_iter().max_by_key(|&(name, time)| (time, &profile.strings[name]))?;
        Some((name, Self::of(profile, path, |span| name_of(span) == name)?))
    }
}
