//! Joining captures that threads made of neighbouring stretches of one file.

use perfloom_model::*;

use super::*;

/// The ids that a later capture's things have in the one that it is appended to.
struct Ids {
    texts: Vec<StrId>,
    lanes: Vec<LaneId>,
    first_span: u32,
    first_end: u32,
}

impl Ids {
    fn text(&self, text: StrId) -> StrId {
        self.texts[text.index()]
    }

    fn lane(&self, lane: LaneId) -> LaneId {
        self.lanes[lane.index()]
    }

    fn span(&self, span: SpanId) -> SpanId {
        SpanId(self.first_span + span.0)
    }

    fn bracket(&self, bracket: Bracket) -> Bracket {
        let side = match bracket.side {
            Side::Begin(span) => Side::Begin(self.span(span)),
            Side::End(end) => Side::End(self.first_end + end),
        };
        Bracket { side, ..bracket }
    }

    fn flow(&self, point: FlowPoint) -> FlowPoint {
        let binding = match point.binding {
            Binding::Enclosing(lane) => Binding::Enclosing(self.lane(lane)),
            Binding::Next(lane) => Binding::Next(self.lane(lane)),
            Binding::Span(span) => Binding::Span(self.span(span)),
            Binding::Closed(end) => Binding::Closed(self.first_end + end),
        };
        FlowPoint { binding, name: self.text(point.name), ..point }
    }

    /// `first` is what the ids of their owners count from.
    fn append_details(&self, to: &mut AttributeDraft, from: AttributeDraft, first: u32) {
        to.span.extend(from.span.iter().map(|owner| SpanId(first + owner.0)));
        to.key.extend(from.key.iter().map(|&key| self.text(key)));
        to.text.extend(from.text.iter().map(|&text| self.text(text)));
        to.kind.extend(from.kind);
        to.number.extend(from.number);
        to.link.extend(from.link);
    }
}

/// The keys of `map`, in the order of their values.
pub fn keys_in_order<K, V: Ord>(map: HashMap<K, V>) -> impl Iterator<Item = K> {
    let mut entries: Vec<(K, V)> = map.into_iter().collect();
    entries.sort_unstable_by(|(_, a), (_, b)| a.cmp(b));
    entries.into_iter().map(|(key, _)| key)
}

impl Capture {
    /// Leaves `self` as if it had been given the events of `later` itself, so ids do not depend on how
    /// a file was divided. `later` must not be of our own export, nor have renamed a process or a lane.
    /// `series` gives the place of each of its counters.
    pub fn append(&mut self, later: Self, mut series: impl FnMut(&mut Self, Counter) -> SeriesId) {
        let texts = self.builder.intern_all(&later.builder);
        let (first_span, first_end) = (self.builder.spans.len() as u32, self.end_names.len() as u32);
        let mut ids = Ids { texts, lanes: vec![DISCARDED], first_span, first_end };

        let mut processes = Vec::new();
        for (key, process) in keys_in_order(later.process_of).zip(later.processes) {
            let is_new = !self.process_of.contains_key(&key);
            processes.push(self.process(key));
            if let Some(new) = self.processes.last_mut().filter(|_| is_new) {
                *new = process;
            }
        }
        for (key, mut lane) in keys_in_order(later.lane_of).zip(later.lanes.into_iter().skip(1)) {
            let (process, needs_nesting) = (processes[lane.process], lane.needs_nesting);
            let brackets = std::mem::take(&mut lane.brackets);
            let id = match lane.kind {
                LaneKind::Process => self.process_lane(process),
                _ => self.lane(key, |_| Lane { process, ..lane }),
            };
            self.lanes[id.index()].needs_nesting |= needs_nesting;
            self.lanes[id.index()].brackets.extend(brackets.into_iter().map(|bracket| ids.bracket(bracket)));
            ids.lanes.push(id);
        }
        let mut label = |(key, kind): (LabelKey, SliceKind)| {
            let (name, category) = (ids.text(key.name), ids.text(key.category));
            *self.labels.entry(LabelKey { name, category, ..key }).or_insert_with(|| {
                self.kinds.push(kind);
                self.builder.labels.push(Label { name, category, role: kind.role(), ..Label::default() })
            })
        };
        let labels: Vec<LabelId> = keys_in_order(later.labels).zip(later.kinds).map(&mut label).collect();
        let counter = |counter: Counter| series(self, Counter { lane: ids.lane(counter.lane), ..counter });
        let counters: Vec<SeriesId> = later.counters.into_iter().map(counter).collect();

        let (to, from) = (&mut self.builder, later.builder);
        to.spans.track.extend(from.spans.track.iter().map(|&lane| ids.lane(lane)));
        to.spans.label.extend(from.spans.label.iter().map(|label| labels[label.index()]));
        to.spans.start.extend(from.spans.start);
        to.spans.end.extend(from.spans.end);
        to.spans.parent.extend(from.spans.parent);
        ids.append_details(&mut to.attributes, from.attributes, first_span);
        ids.append_details(&mut self.end_details, later.end_details, first_end);
        for mark in (0..from.marks.len()).map(|row| from.marks.get(row)) {
            to.marks.push(Mark {
                track: ids.lane(mark.track),
                name: ids.text(mark.name),
                meta: ids.text(mark.meta),
                ..mark
            });
        }
        for point in (0..from.points.len()).map(|row| from.points.get(row)) {
            to.points.push(Point { series: counters[point.series.index()], ..point });
        }

        self.async_brackets.extend(later.async_brackets.into_iter().map(
            |AsyncBracket { group, name, bracket }| {
                // A span that never ended is a group by itself.
                let group = match bracket.side {
                    Side::Begin(span) if group == key_of(span) => key_of(ids.span(span)),
                    _ => group,
                };
                AsyncBracket { group, name: ids.text(name), bracket: ids.bracket(bracket) }
            },
        ));
        self.flows.extend(later.flows.into_iter().map(|point| ids.flow(point)));
        self.launch_flows.extend(later.launch_flows.into_iter().map(|point| ids.flow(point)));
        self.device.append(later.device, |span| ids.span(span));
        self.end_names.extend(later.end_names.into_iter().map(|name| ids.text(name)));
        self.losses = std::mem::take(&mut self.losses).join(later.losses);
    }
}
