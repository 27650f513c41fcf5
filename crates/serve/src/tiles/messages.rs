//! The messages that spans sent and received, and the arrows that stand for them in a tile.

use std::ops::Range;

use perfloom_analysis::view::TrackRows;
use perfloom_model::*;
use serde::Serialize;

/// A tile that is not exact has no arrows if it would have more than this.
const MOST_ARROWS: usize = 256;

/// Its message and the time of sending, both as differences from the arrow before; how long it was under way; 1 if
/// the tile's track sent it and else 0; the row on that track; and the other track, with the row there.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireArrow"))]
pub struct Arrow(i64, Nanos, Nanos, u8, u32, u32, u32);

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireMessages"))]
pub struct Arrows {
    arrows: Vec<Arrow>,
    /// There are too many to list. Finer tiles have them.
    crowded: bool,
}

/// One side of a message, which is a row of the table `messages`.
#[derive(Clone, Copy)]
pub struct MessageEnd {
    pub row: usize,
    pub is_sent: bool,
}

/// The rows of the messages whose sending span is known, in the order of those spans.
pub struct MessageIndex(Vec<u32>);

impl MessageIndex {
    pub fn of(Profile { messages, .. }: &Profile) -> Self {
        let source = |row: &u32| messages.source[*row as usize].get();
        let mut rows: Vec<u32> = (0..messages.len() as u32).filter(|row| source(row).is_some()).collect();
        // The rows of one pair of tracks are in order already, which the stable sort makes use of.
        rows.sort_by_key(source);
        Self(rows)
    }

    pub fn has_arrows(&self, profile: &Profile) -> bool {
        let receiver = |row: u32| profile.spans.track[profile.messages.span[row as usize]];
        self.0.iter().any(|&row| profile.tracks.kind[receiver(row)] == TrackKind::THREAD)
    }

    /// The messages that a run of spans received, and then those that it sent.
    pub fn ends_in(
        &self,
        Profile { messages, .. }: &Profile,
        spans: Range<usize>,
    ) -> impl Iterator<Item = MessageEnd> + use<'_> {
        let first_received = |span| messages.span.partition_point(|receiver| receiver.index() < span);
        let first_sent = |span| {
            let source = |row: u32| messages.source[row as usize].get();
            self.0.partition_point(|&row| source(row).is_some_and(|sender| sender.index() < span))
        };
        let received = first_received(spans.start)..first_received(spans.end);
        let sent = &self.0[first_sent(spans.start)..first_sent(spans.end)];
        let received = received.map(|row| MessageEnd { row, is_sent: false });
        received.chain(sent.iter().map(|&row| MessageEnd { row: row as usize, is_sent: true }))
    }

    /// The arrows of the spans of one track that overlap `window`, if they have messages. Arrows join only threads,
    /// on which a span's row is its depth.
    pub fn arrows(
        &self,
        profile: &Profile,
        rows: &TrackRows,
        window: &Range<Nanos>,
        is_exact: bool,
    ) -> Option<Arrows> {
        let Profile { spans, tracks, .. } = profile;
        if self.0.is_empty() || tracks.kind[rows.track] != TrackKind::THREAD {
            return None;
        }
        let starting = rows.starting_in(profile, window);
        let open = rows.open_at(profile, window.start, starting.start);
        let runs = open.map(|span| span.index()..span.index() + 1).chain([starting]);
        let mut ends: Vec<MessageEnd> = (runs.flat_map(|spans| self.ends_in(profile, spans)))
            .take(if is_exact { usize::MAX } else { MOST_ARROWS + 1 })
            .collect();
        if !is_exact && ends.len() > MOST_ARROWS {
            return Some(Arrows { crowded: true, ..Arrows::default() });
        }
        ends.sort_by_key(|end| end.row);
        let (mut last_row, mut last_sent) = (0, 0);
        let arrow = |MessageEnd { row, is_sent }| {
            let message = profile.messages.get(row);
            let source = message.source.get()?;
            let (own, other) = if is_sent { (source, message.span) } else { (message.span, source) };
            let other_track = Some(spans.track[other]).filter(|&it| tracks.kind[it] == TrackKind::THREAD)?;
            let sent = profile.place(profile.sent(&message)).max(0);
            let received = profile.place(profile.received(&message)).max(0);
            Some(Arrow(
                row as i64 - std::mem::replace(&mut last_row, row as i64),
                sent - std::mem::replace(&mut last_sent, sent),
                received - sent,
                is_sent.into(),
                spans.depth[own],
                other_track.0,
                spans.depth[other],
            ))
        };
        let arrows: Vec<Arrow> = ends.into_iter().filter_map(arrow).collect();
        (!arrows.is_empty()).then_some(Arrows { arrows, crowded: false })
    }
}
