//! Turns the slots of an archive into tracks, and its items into spans.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use perfloom_model::*;

use super::fetch::Fetch;
use super::schema::{Entry, EntryId, Field, Info, Interval, ItemField};
use super::slot::{self, Names, WholeItem};
use super::titles;

pub const FORMAT_NAME: &str = "Legion Prof archive";

/// Fields that become times, sizes and edges, or that only say how an item was drawn.
const NO_ATTRIBUTES: [&str; 8] = [
    "Size",
    "Effective Bandwidth",
    "Caller",
    "Callee",
    "Creator",
    "Critical Path",
    "Previous Executing",
    "Number of Items",
];

fn time(logged: i64) -> Logged {
    Logged(logged.clamp(0, TIME_LIMIT - 1))
}

/// A panel or a slot within its parent.
struct Child<'a> {
    index: i64,
    entry: &'a Entry,
    short_name: &'a str,
    long_name: &'a str,
}

fn children(entry: &Entry) -> impl Iterator<Item = Child<'_>> {
    let slots = if let Entry::Panel { slots, .. } = entry { slots.as_slice() } else { &[] };
    (0..).zip(slots).filter_map(|(index, child)| match child {
        Entry::Panel { short_name, long_name, .. } | Entry::Slot { short_name, long_name, .. } => {
            Some(Child { index, entry: child, short_name, long_name })
        }
        Entry::Summary { .. } => None,
    })
}

/// The rank in a short name such as `n1` or `n1s0`.
fn rank_in(short_name: &str) -> Option<Rank> {
    let digits = short_name.strip_prefix('n')?.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse::<u16>().ok().map(|rank| Rank(rank.into()))
}

fn add_tracks(builder: &mut Builder, root: &Entry) -> Vec<(EntryId, TrackId)> {
    let (mut slots, mut channels) = (Vec::new(), HashSet::default());
    for node in children(root) {
        if children(node.entry).all(|panel| children(panel.entry).next().is_none()) {
            continue;
        }
        let clock = builder.clock(rank_in(node.short_name).unwrap_or(Rank(node.index as u32)));
        let process = builder.process(None, node.long_name, clock);
        for panel in children(node.entry) {
            let group = panel.long_name.strip_prefix(node.long_name).unwrap_or(panel.long_name).trim_start();
            let kind = titles::track_kind(group);
            let group = if kind == TrackKind::MEMORY { format!("{group} Memory") } else { group.to_owned() };
            for slot in children(panel.entry) {
                // A channel between two nodes is listed under both.
                if kind == TrackKind::CHANNEL && !channels.insert(slot.long_name) {
                    continue;
                }
                let track = builder.track(process, kind, slot.long_name, &group);
                let ends =
                    slot.short_name.split_once('-').and_then(|(from, to)| rank_in(from).zip(rank_in(to)));
                if let Some((from, to)) = ends.filter(|(from, to)| from != to) {
                    builder.tracks.peer[track.index()] = from.into();
                    builder.tracks.rank[track.index()] = to.into();
                }
                slots.push((vec![node.index, panel.index, slot.index], track));
            }
        }
    }
    slots
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LabelKey<'a> {
    name: &'a str,
    variant: &'a str,
    category: &'static str,
}

struct Assembly<'a> {
    builder: Builder,
    names: Names<'a>,
    /// The spans, by the archive's ids.
    spans: HashMap<u64, SpanId>,
}

pub fn profile(source: &str, info: &Info, fetch: Fetch, mut losses: Losses) -> Result<Profile, TooManyRows> {
    let mut builder = Builder::new(FORMAT_NAME);
    let slots = add_tracks(&mut builder, &info.entry_info);
    let read = slot::read_all(info, &Vec::from_iter(slots.iter().map(|(entry, _)| entry)), fetch);
    let mut assembly = Assembly { builder, names: Names(&info.field_schema), spans: HashMap::default() };
    let (mut labels, mut items) = (BTreeMap::new(), Vec::new());
    for (&(_, track), slot) in slots.iter().zip(&read) {
        losses = losses.join(slot.losses.clone());
        items.extend(slot.items.iter().map(|item| (assembly.add_span(track, item, &mut labels), item)));
    }
    items.into_iter().for_each(|(span, item)| assembly.add_details(span, item));

    let mut builder = assembly.builder;
    if builder.edges.kind.iter().all(|&kind| kind == EdgeKind::CREATION) {
        builder.frame.no_causes = Some("the archive does not say what its items waited for".to_owned());
    }
    builder.frame.notes.extend(info.warning_message.clone());
    builder.report(source, &losses);
    let mut profile = builder.finish()?;
    upgrade::presentation(&mut profile)?;
    Ok(profile)
}

impl Assembly<'_> {
    fn add_span<'t>(
        &mut self,
        track: TrackId,
        item: &'t WholeItem,
        labels: &mut BTreeMap<LabelKey<'t>, LabelId>,
    ) -> SpanId {
        let builder = &mut self.builder;
        let has_caller = self.names.find(&item.fields, "Caller").is_some();
        let title = titles::parse(&item.title, builder.tracks.kind[track.index()], has_caller);
        let key = LabelKey { name: title.name, variant: title.variant, category: title.category };
        let label = *labels.entry(key).or_insert_with(|| {
            let label = builder.label(title.name, title.category, title.role);
            builder.labels.variant[label.index()] = builder.intern(title.variant);
            label
        });
        let span = builder.span(track, label, time(item.interval.start), time(item.interval.stop));
        let task = title.task.map(|id| ("Task ID", Value::Unsigned(id)));
        if let Some((key, value)) = task.or(title.instance.map(|id| ("Instance ID", Value::Text(id)))) {
            let key = builder.intern(key);
            builder.attribute(span, key, value);
        }
        self.spans.entry(item.uid).or_insert(span);
        span
    }

    fn linked(&self, fields: &[ItemField<'static>], name: &str) -> Option<SpanId> {
        self.spans.get(&self.names.link(fields, name)?).copied()
    }

    fn add_attribute(&mut self, span: SpanId, key: StrId, field: &Field) {
        let value = match field {
            Field::I64(number) => Value::Int(*number),
            Field::U64(number) => Value::Unsigned(*number),
            Field::String(text) => Value::Text(text),
            Field::ItemLink(link) => Value::Link(&link.title, self.spans.get(&link.item_uid).copied()),
            Field::Vec(list) => return list.iter().for_each(|field| self.add_attribute(span, key, field)),
            Field::Interval(_) | Field::Empty => return,
        };
        self.builder.attribute(span, key, value);
    }

    /// `otherwise` is the cause's time if no latency gives it.
    fn add_cause(&mut self, edge: Edge, fields: &[ItemField<'static>], otherwise: Logged) {
        let fired = self.names.interval(fields, "Triggering Latency").map(|latency| time(latency.start));
        let edge = Edge { time: fired.unwrap_or(otherwise).into(), ..edge };
        let edge = match self.names.find(fields, "Critical Path") {
            Some(Field::ItemLink(link)) => {
                let source = self.spans.get(&link.item_uid).copied().into();
                Edge { kind: titles::edge_kind(&link.title), source, ..edge }
            }
            Some(Field::String(text)) => {
                Edge { kind: EdgeKind::UNKNOWN, note: self.builder.intern(text), ..edge }
            }
            _ => return,
        };
        self.builder.edges.push(edge);
    }

    fn add_details(&mut self, span: SpanId, item: &WholeItem) {
        let (names, fields) = (self.names, item.fields.as_slice());
        for field in fields.iter().filter(|field| !NO_ATTRIBUTES.contains(&names.of(field))) {
            let key = self.builder.intern(names.of(field));
            self.add_attribute(span, key, field.value());
        }
        if let Some(Field::String(size)) = names.find(fields, "Size")
            && let Some(bytes) = titles::bytes(size)
        {
            self.builder.sizes.push(Size { span, bytes });
        }

        let SpanDraft { track, start, end, .. } = &self.builder.spans;
        let (own_start, own_end) = (start[span.index()], end[span.index()]);
        // Only a longer or an earlier span may be a parent, so parents form no cycle.
        let seniority = |span: SpanId| (start[span.index()] - end[span.index()], span);
        match self.linked(fields, "Caller") {
            Some(caller) if track[caller.index()] != track[span.index()] => {
                let (source, time) = (caller.into(), start[caller.index()].into());
                self.builder.edges.push(Edge {
                    target: span,
                    kind: EdgeKind::LAUNCH,
                    source,
                    time,
                    ..Edge::default()
                });
            }
            Some(caller) if seniority(caller) < seniority(span) => self.builder.set_parent(span, caller),
            _ => {}
        }

        let [deferred, delayed, sending] = ["Deferred", "Delayed", "Message Latency"]
            .map(|name| names.interval(fields, name).map(|Interval { start, stop }| time(start)..time(stop)));
        let deferred_from = deferred.as_ref().map(|deferred| deferred.start);
        let ready = delayed.map(|delayed| delayed.start).or(deferred.map(|deferred| deferred.end));
        let created = deferred_from.or(ready).unwrap_or(own_start).min(own_start);
        if let Some(ready) = ready {
            self.builder.launches.push(Launch { span, created, ready: ready.clamp(created, own_start) });
        }
        let asked = sending.as_ref().map_or(created, |sending| sending.start);
        let creator = self.linked(fields, "Creator");
        if creator.is_some() {
            let (kind, source) = (EdgeKind::CREATION, creator.into());
            self.builder.edges.push(Edge {
                target: span,
                kind,
                source,
                time: asked.into(),
                ..Edge::default()
            });
        }
        self.add_cause(Edge { target: span, ..Edge::default() }, fields, asked);
        if let Some(Range { start: sent, end: received }) = sending {
            let Builder { spans, tracks, .. } = &self.builder;
            let sender = creator.or(self.linked(fields, "Critical Path"));
            let sender = sender.map(|sender| tracks.clock[spans.track[sender.index()].index()]).into();
            self.builder.messages.push(Message {
                span,
                sender,
                sent: sent.into(),
                received,
                source: creator.into(),
                ..Message::default()
            });
        }

        for (waiting, fields) in &item.waits {
            let resumed = item.resumed.get(&waiting.stop).copied().unwrap_or(waiting.stop);
            let mut times =
                [waiting.start, waiting.stop, resumed].map(|at| Logged(at).clamp(own_start, own_end));
            times.sort_unstable();
            let [provenance, backtrace] =
                ["Provenance", "Backtrace"].map(|name| match names.find(fields, name) {
                    Some(Field::String(text)) => self.builder.intern(text),
                    _ => StrId::EMPTY,
                });
            let [start, ready, end] = times;
            let wait = self.builder.waits.push(Wait { span, start, ready, end, provenance, backtrace });
            self.add_cause(Edge { target: span, wait: wait.into(), ..Edge::default() }, fields, ready);
        }
    }
}
