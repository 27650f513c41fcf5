//! What is known of an MPI call beyond any span: its call site, its wait with the cause, and its messages.

use perfloom_analysis::view::{CallWait, CallWaits};
use perfloom_model::*;
use serde::Serialize;

use crate::Viewer;
use crate::texts::Texts;
use crate::tiles::MessageEnd;

/// 1 if the call sent it and else 0, the call and the rank at its other end, its bytes, and its tag.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireMessage"))]
pub struct MessageLine(u8, Option<u32>, Option<u32>, Option<u64>, Option<u32>);

/// The call whose start ended a wait. Its row is its depth, as on every thread.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireLateCall"))]
pub struct LateCall {
    span: u32,
    name: u32,
    rank: Option<u32>,
    lane: Option<u32>,
    row: u32,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireCallWait"))]
#[serde(rename_all = "camelCase")]
pub struct WaitInCall {
    time: Nanos,
    kind: u32,
    late: Option<LateCall>,
    cause_rank: Option<u32>,
    cause_function: u32,
}

/// A text is given by its position in the answer's `texts`, and is empty if it is not known.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireCall"))]
pub struct Call {
    function: u32,
    /// The file and the line of the call.
    place: u32,
    wait: Option<WaitInCall>,
    messages: Vec<MessageLine>,
}

fn rank_of(profile: &Profile, span: SpanId) -> Option<u32> {
    profile.tracks.rank[profile.spans.track[span]].get().map(|rank| rank.0)
}

fn message_line(profile: &Profile, MessageEnd { row, is_sent }: MessageEnd) -> MessageLine {
    let Message { span, source, sender, bytes, tag, .. } = profile.messages.get(row);
    let other = if is_sent { Some(span) } else { source.get() };
    let rank = match other {
        Some(other) => rank_of(profile, other),
        None => sender.get().map(|clock| profile.clocks.rank[clock].0),
    };
    MessageLine(is_sent.into(), other.map(|span| span.0), rank, bytes.get(), tag.get())
}

impl Viewer {
    /// Whether the details of `span` must first work out the waits of all calls, which reads the whole profile.
    pub(crate) fn lacks_call_waits_for(&self, span: SpanId) -> bool {
        self.run.profile.span_role(span) == Role::MPI_CALL && self.call_waits.get().is_none()
    }

    /// The first call uses the thread pool, and so must not come from within a parallel loop.
    pub(crate) fn call_waits(&self) -> &CallWaits {
        self.call_waits.get_or_init(|| CallWaits::of(&self.run.profile))
    }

    fn wait_in_call<'a>(&'a self, wait: CallWait, texts: &mut Texts<'a>) -> WaitInCall {
        let profile = &self.run.profile;
        let late = wait.late_call.get().map(|span| LateCall {
            span: span.0,
            name: texts.add(profile.span_name(span)),
            rank: rank_of(profile, span),
            lane: self.span_lanes[profile.spans.track[span].index()],
            row: profile.spans.depth[span],
        });
        WaitInCall {
            time: wait.time,
            kind: texts.add(wait.kind()),
            late,
            cause_rank: wait.cause_rank.get().map(|rank| rank.0),
            cause_function: texts.add(&profile.strings[wait.cause_function]),
        }
    }

    /// `None` unless `span` is a measured MPI call.
    pub(super) fn call<'a>(&'a self, span: SpanId, texts: &mut Texts<'a>) -> Option<Call> {
        let profile = &self.run.profile;
        let Label { role, caller, file, line, .. } = profile.labels.get(profile.spans.label[span]);
        if role != Role::MPI_CALL {
            return None;
        }
        let place = if line == 0 { String::new() } else { format!("{}:{line}", profile.base_name(file)) };
        let ends = self.run.messages.ends_in(profile, span.index()..span.index() + 1);
        Some(Call {
            function: texts.add(&profile.strings[caller]),
            place: texts.add(place),
            wait: self.call_waits().of_call(span).map(|wait| self.wait_in_call(wait, texts)),
            messages: ends.map(|end| message_line(profile, end)).collect(),
        })
    }
}
