//! Which ranks or tracks the timeline shows for a finding.

use perfloom_analysis::findings::Finding;
use perfloom_model::*;

/// The member of the collective operation in `span` that came to it last, for whom the others waited.
fn last_to_arrive(profile: &Profile, span: SpanId) -> Option<SpanId> {
    let parts = || profile.collectives.rows();
    let own = parts().find(|part| part.span == span || part.completed_in.get() == Some(span))?;
    own.sequence.get()?;
    let members =
        parts().filter(|part| (part.communicator, part.sequence) == (own.communicator, own.sequence));
    members.map(|part| part.span).max_by_key(|&member| profile.placed(member).0)
}

/// The other end of the message that `span` received or sent, and of several the one that came last.
fn last_peer(profile: &Profile, span: SpanId) -> Option<SpanId> {
    let other_end = |message: Message| match message.send_completed_in.get() == Some(span) {
        true => message.posted_in.get().or(Some(message.span)),
        false => message.source.get().filter(|_| message.span == span),
    };
    profile.messages.rows().filter_map(other_end).max_by_key(|&peer| profile.placed(peer).0)
}

/// The ranks if the run has several, and else the one worker. Both are empty for a finding about the whole run.
pub fn ranks_and_tracks(profile: &Profile, finding: &Finding) -> (Vec<u32>, Vec<u32>) {
    let place = &finding.place;
    // A finding about a host's cores names its first job only to have a place. One about memory means that very job.
    let is_meant = |&track: &TrackId| {
        profile.tracks.kind[track] != TrackKind::JOB || finding.bytes.is_some() || place.context.is_some()
    };
    let own = place.span.map(|span| profile.spans.track[span]).or(place.track).filter(is_meant);
    if profile.ranks().len() < 2 {
        let is_whole = |time: &std::ops::Range<Nanos>| *time == (0..profile.duration());
        // What the other workers did meanwhile is part of what a finding says of a time.
        return (
            Vec::new(),
            Vec::from_iter(own.filter(|_| place.time.as_ref().is_none_or(is_whole)).map(|track| track.0)),
        );
    }
    let peer = place.span.and_then(|span| last_to_arrive(profile, span).or_else(|| last_peer(profile, span)));
    let tracks = own.into_iter().chain(peer.map(|span| profile.spans.track[span]));
    let mut ranks = Vec::from_iter(tracks.filter_map(|track| Some(profile.tracks.rank[track].get()?.0)));
    ranks.sort_unstable();
    ranks.dedup();
    (ranks, Vec::new())
}
