//! Hands a writer the slices and instants of each lane, with their arguments.

use perfloom_model::*;

use super::{Lane, Layout, levels, stacks};
use crate::kinds::SAMPLED;
use crate::manifest;

/// What becomes of an attribute that has the name of our note.
const RENAMED: &str = "perfloom attribute";

/// Above this many arguments, sorting finds repeated keys faster than looking does.
const FEW_ARGUMENTS: usize = 16;

pub struct Slice<'a> {
    /// The position of `lane` in the layout.
    pub lane_index: usize,
    pub lane: &'a Lane,
    /// `None` for a sampled frame or a mark.
    pub span: Option<SpanId>,
    pub name: &'a str,
    pub category: &'a str,
    pub start: Nanos,
    pub end: Nanos,
    /// Values of one key are next to each other.
    pub arguments: &'a [(&'a str, Value<'a>)],
    /// A [`manifest::SpanNote`], if it needs one.
    pub note: Option<&'a str>,
}

impl<'a> Slice<'a> {
    /// The arguments of each key, and then the note.
    pub fn for_keys<E>(&self, mut visit: impl FnMut(&[(&str, Value)]) -> Result<(), E>) -> Result<(), E> {
        self.arguments.chunk_by(|(a, _), (b, _)| a == b).try_for_each(&mut visit)?;
        self.note.map_or(Ok(()), |note| visit(&[(manifest::KEY, Value::Text(note))]))
    }
}

/// Brings the values of each key together. Where they already are, the order of the keys is kept.
fn group_by_key(arguments: &mut [(&str, Value)]) {
    let comes_back = |at: usize| {
        let (key, _) = arguments[at];
        let (previous, _) = arguments[at - 1];
        key != previous && arguments[..at].iter().any(|&(earlier, _)| earlier == key)
    };
    let keys = arguments.chunk_by(|(a, _), (b, _)| a == b).count();
    let is_mixed = match keys {
        ..=FEW_ARGUMENTS => (1..arguments.len()).any(comes_back),
        _ => arguments.iter().map(|&(key, _)| key).collect::<foldhash::HashSet<_>>().len() < keys,
    };
    if is_mixed {
        arguments.sort_by_key(|&(key, _)| key);
    }
}

impl Layout<'_> {
    /// Every span and sampled frame. On a lane, each comes after those that enclose it.
    pub(crate) fn for_slices<E>(&self, mut visit: impl FnMut(&Slice) -> Result<(), E>) -> Result<(), E> {
        let profile = self.profile;
        let mut arguments: Vec<(&str, Value)> = Vec::new();
        for (first, lane) in self.lanes.iter().enumerate().filter(|(_, lane)| lane.level == 0) {
            if lane.is_stacks {
                self.for_frames(first, &mut visit)?;
                continue;
            }
            for levels::PlacedSpan { span, start, end } in levels::in_order(profile, lane.track) {
                let Label { name, category, .. } = profile.labels.get(profile.spans.label[span]);
                let renamed = |(key, value)| (if key == manifest::KEY { RENAMED } else { key }, value);
                arguments.clear();
                arguments.extend(profile.attributes_of(span).map(renamed));
                group_by_key(&mut arguments);
                let lane_index = first + self.levels.of(span) as usize;
                visit(&Slice {
                    lane_index,
                    lane: &self.lanes[lane_index],
                    span: Some(span),
                    name: &profile.strings[name],
                    category: &profile.strings[category],
                    start,
                    end,
                    arguments: &arguments,
                    note: self.note(span).as_deref(),
                })?;
            }
        }
        Ok(())
    }

    fn for_frames<E>(
        &self,
        lane_index: usize,
        visit: &mut impl FnMut(&Slice) -> Result<(), E>,
    ) -> Result<(), E> {
        let (profile, lane) = (self.profile, &self.lanes[lane_index]);
        let mut arguments = Vec::new();
        for stacks::StackFrame { scope, start, end, costs } in
            stacks::frames(profile, lane.track, self.duration)
        {
            let module =
                Some(&profile.strings[profile.scopes.module[scope]]).filter(|module| !module.is_empty());
            let cost = |&(metric, value): &(MetricId, f64)| {
                (&profile.strings[profile.metrics.name[metric]], Value::Float(value))
            };
            arguments.clear();
            arguments.extend(module.map(|module| (manifest::MODULE, Value::Text(module))));
            arguments.extend(costs.iter().map(cost));
            let (name, arguments) = (&*profile.scope_title(scope), &arguments[..]);
            visit(&Slice {
                lane_index,
                lane,
                span: None,
                name,
                category: SAMPLED,
                start,
                end,
                arguments,
                note: None,
            })?;
        }
        Ok(())
    }

    pub(crate) fn for_marks<E>(&self, mut visit: impl FnMut(&Slice) -> Result<(), E>) -> Result<(), E> {
        let profile = self.profile;
        let mut arguments = Vec::new();
        for (lane_index, lane) in
            self.lanes.iter().enumerate().filter(|(_, lane)| lane.level == 0 && !lane.is_stacks)
        {
            let map = profile.time_map(lane.track);
            for Mark { name, time, vm_bytes, rss_bytes, meta, .. } in profile.marks_of(lane.track) {
                let sizes = [(manifest::VM_BYTES, vm_bytes), (manifest::RSS_BYTES, rss_bytes)];
                arguments.clear();
                arguments.extend(
                    sizes
                        .into_iter()
                        .filter(|&(_, bytes)| bytes >= 0)
                        .map(|(key, bytes)| (key, Value::Int(bytes))),
                );
                arguments.extend(
                    (meta != StrId::EMPTY).then(|| (manifest::META, Value::Text(&profile.strings[meta]))),
                );
                let (name, start, arguments) = (&profile.strings[name], map.place(time), &arguments[..]);
                visit(&Slice {
                    lane_index,
                    lane,
                    span: None,
                    name,
                    category: "mark",
                    start,
                    end: start,
                    arguments,
                    note: None,
                })?;
            }
        }
        Ok(())
    }
}
