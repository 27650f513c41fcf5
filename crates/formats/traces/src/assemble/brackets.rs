//! Gives each span that was logged as a begin its end.

use foldhash::HashMap;
use perfloom_model::*;

use crate::capture::{AsyncBracket, Capture, Side};
use crate::defects;

/// An end closes the innermost open span of its name, or if it has none, of all.
#[inline]
fn position_of_named(builder: &Builder, open: &[SpanId], name: StrId) -> Option<usize> {
    let is_meant = |&position: &usize| {
        name == StrId::EMPTY
            || builder.labels.name[builder.spans.label[open[position].index()].index()] == name
    };
    (0..open.len()).rev().take(limits::OPEN_SPANS.most + 1).find(is_meant)
}

/// Spans without an end last until `last`. Returns the span that each end closed.
pub fn pair(capture: &mut Capture, last: Logged) -> Vec<Maybe<SpanId>> {
    let Capture { builder, lanes, async_brackets, end_names, losses, .. } = capture;
    let mut closed = vec![Maybe::none(); end_names.len()];
    let mut unfinished: Vec<SpanId> = Vec::new();
    let mut close = |builder: &mut Builder, span: Option<SpanId>, end: u32, time: Nanos| match span {
        Some(span) => {
            builder.spans.end[span.index()] = Logged(time);
            closed[end as usize] = span.into();
        }
        None => losses.note(defects::STRAY_END),
    };

    for lane in lanes {
        let (mut brackets, mut open) = (std::mem::take(&mut lane.brackets), Vec::new());
        brackets.sort_by_key(|bracket| bracket.time);
        for bracket in brackets {
            match bracket.side {
                Side::Begin(span) => {
                    builder.spans.parent[span.index()] = open.last().copied().into();
                    open.push(span);
                }
                Side::End(end) => {
                    let position = position_of_named(builder, &open, end_names[end as usize]);
                    // The spans that stay open above it are then no longer inside it.
                    lane.needs_nesting |= position.is_some_and(|position| position + 1 < open.len());
                    close(builder, position.map(|position| open.remove(position)), end, bracket.time);
                }
            }
        }
        unfinished.extend(open);
    }

    let mut brackets = std::mem::take(async_brackets);
    brackets.sort_by_key(|held| (held.group, held.bracket.time));
    for group in brackets.chunk_by(|a, b| a.group == b.group) {
        let mut open = OpenByName::default();
        for &AsyncBracket { name, bracket, .. } in group {
            match bracket.side {
                Side::Begin(span) => open.push(name, span),
                Side::End(end) => close(builder, open.pop(name), end, bracket.time),
            }
        }
        unfinished.extend(open.spans.iter().flatten());
        open.nest(builder, last);
    }

    losses.add(defects::UNFINISHED, unfinished.len() as u64, String::new);
    for span in unfinished {
        builder.spans.end[span.index()] = last;
        if capture.is_full {
            let key = builder.intern(vocabulary::UNFINISHED);
            builder.attribute(span, key, Value::Int(1));
        }
    }
    let details = std::mem::take(&mut capture.end_details);
    for detail in (0..details.len()).map(|row| details.get(row)) {
        if let Some(span) = closed[detail.span.index()].get() {
            builder.attributes.push(Attribute { span, ..detail });
        }
    }
    closed
}

/// The spans of one id. An end closes the innermost of its name, or if it has none, of all.
#[derive(Default)]
struct OpenByName {
    /// The spans in the order of their begins. Those that were closed are `None`.
    spans: Vec<Option<SpanId>>,
    positions: HashMap<StrId, Vec<usize>>,
    /// The positions that may still be open.
    stack: Vec<usize>,
    /// Each span, with the innermost that was open at its begin.
    inside: Vec<(SpanId, SpanId)>,
}

impl OpenByName {
    fn innermost(&mut self) -> Option<usize> {
        while self.stack.pop_if(|at| self.spans[*at].is_none()).is_some() {}
        self.stack.last().copied()
    }

    fn push(&mut self, name: StrId, span: SpanId) {
        let outer = self.innermost().and_then(|at| self.spans[at]);
        self.inside.extend(outer.map(|outer| (span, outer)));
        self.positions.entry(name).or_default().push(self.spans.len());
        self.stack.push(self.spans.len());
        self.spans.push(Some(span));
    }

    fn pop(&mut self, name: StrId) -> Option<SpanId> {
        if name == StrId::EMPTY {
            return self.innermost().and_then(|at| self.spans[at].take());
        }
        let positions = self.positions.get_mut(&name)?;
        std::iter::from_fn(|| positions.pop()).find_map(|at| self.spans[at].take())
    }

    /// A span that outlasts the one it began in, or began in another process, is not its child.
    fn nest(self, builder: &mut Builder, last: Logged) {
        self.spans.iter().flatten().for_each(|span| builder.spans.end[span.index()] = last);
        for (span, outer) in self.inside {
            let SpanDraft { track, end, .. } = &builder.spans;
            if track[span.index()] == track[outer.index()] && end[span.index()] <= end[outer.index()] {
                builder.set_parent(span, outer);
            }
        }
    }
}
