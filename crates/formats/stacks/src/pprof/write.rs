//! Writing a pprof profile, with a sample type for each metric and a label for each thread.

use std::collections::BTreeMap;
use std::io::{self, Write};

use flate2::write::GzEncoder;
use foldhash::HashMap;
use perfloom_call_paths::frames_of;
use perfloom_model::*;
use prost::Message;

use super::messages::{Function, Line, Location, Mapping, Piece, SampleLabel, Stack, ValueType};

/// Each sample lists its whole stack, so only this many are held at once.
const PIECE_SAMPLES: usize = 256;

#[derive(Clone, Copy)]
struct Call {
    location: u64,
    caller: Maybe<ContextId>,
}

#[derive(Default)]
struct Tables<'a> {
    /// What has been added and not yet written.
    piece: Piece,
    /// Where each source file was found.
    sources: HashMap<StrId, &'a str>,
    strings: HashMap<String, u64>,
    mappings: HashMap<StrId, u64>,
    functions: HashMap<(ScopeId, StrId), u64>,
    locations: HashMap<Vec<Line>, u64>,
    /// The call at each context, as far as it has been worked out. Stacks share their callers.
    calls: Vec<Option<Call>>,
}

impl Tables<'_> {
    fn text(&mut self, text: &str) -> u64 {
        self.strings.get(text).copied().unwrap_or_else(|| {
            self.piece.strings.push(text.into());
            self.strings.insert(text.to_owned(), self.strings.len() as u64);
            self.strings.len() as u64 - 1
        })
    }

    /// pprof takes a line's file from its function, so a function is one for each file of its lines.
    fn function(&mut self, profile: &Profile, scope: ScopeId, file: StrId) -> u64 {
        self.functions.get(&(scope, file)).copied().unwrap_or_else(|| {
            let (id, name) = (self.functions.len() as u64 + 1, self.text(&profile.scope_title(scope)));
            let path = self.text(self.sources.get(&file).copied().unwrap_or(&profile.strings[file]));
            self.piece.functions.push(Function {
                id,
                name,
                file: path,
                line: profile.scopes.line[scope].into(),
                ..Function::default()
            });
            *self.functions.entry((scope, file)).or_insert(id)
        })
    }

    fn location(&mut self, profile: &Profile, module: StrId, lines: Vec<Line>) -> u64 {
        if let Some(&known) = self.locations.get(&lines) {
            return known;
        }
        let (file, next) = (self.text(&profile.strings[module]), self.mappings.len() as u64 + 1);
        let mapping = *self.mappings.entry(module).or_insert_with(|| {
            self.piece.mappings.push(Mapping { id: next, file, has_functions: true, ..Mapping::default() });
            next
        });
        let id = self.locations.len() as u64 + 1;
        self.piece.locations.push(Location { id, mapping, lines: lines.clone(), address: 0 });
        *self.locations.entry(lines).or_insert(id)
    }

    /// The location of the call that `place` lies in, with what is inlined there, and the place of its
    /// caller.
    fn call(&mut self, profile: &Profile, mut place: ContextId) -> Option<Call> {
        let mut lines = Vec::new();
        for frame in frames_of(profile, place) {
            let Context { scope, relation, parent, .. } = profile.contexts.get(frame);
            lines.push(self.line(profile, scope, place));
            if relation == Relation::CALL {
                let location = self.location(profile, profile.scopes.module[scope], lines);
                return Some(Call { location, caller: parent });
            }
            place = parent.get().unwrap_or(frame);
        }
        None
    }

    fn line(&mut self, profile: &Profile, function: ScopeId, place: ContextId) -> Line {
        let Scope { file, line, .. } = profile.scope_of(place);
        Line { function: self.function(profile, function, file), line: line.into() }
    }

    /// The locations of the stack that leads to `context`, innermost first.
    fn stack(&mut self, profile: &Profile, context: ContextId) -> Vec<u64> {
        if frames_of(profile, context).next().is_none() {
            let entry = profile.contexts.scope[context];
            let lines = vec![self.line(profile, entry, context)];
            return vec![self.location(profile, profile.scopes.module[entry], lines)];
        }
        let (mut stack, mut next) = (Vec::with_capacity(32), Some(context));
        while let Some(place) = next {
            let call = self.calls[place.index()].or_else(|| self.call(profile, place));
            self.calls[place.index()] = call;
            stack.extend(call.map(|call| call.location));
            next = call.and_then(|call| call.caller.get());
        }
        stack
    }
}

/// The first of `metrics` is the one that pprof shows unless it is asked for another.
pub fn write(profile: &Profile, metrics: &[MetricId], out: &mut impl Write) -> io::Result<()> {
    let (mut out, mut tables) = (GzEncoder::new(out, flate2::Compression::fast()), Tables::default());
    tables.sources = profile.found_sources();
    tables.calls = vec![None; profile.contexts.len()];
    tables.text("");
    let mut scales = Vec::new();
    for &metric in metrics {
        let Metric { quantity, unit, .. } = profile.metrics.get(metric);
        let (unit, scale) = match unit {
            Unit::SECONDS => ("nanoseconds", 1e9),
            Unit::MICROSECONDS => ("nanoseconds", 1e3),
            Unit::BYTES => ("bytes", 1.0),
            _ => ("count", 1.0),
        };
        let sample_type =
            ValueType { quantity: tables.text(&profile.strings[quantity]), unit: tables.text(unit) };
        tables.piece.sample_types.push(sample_type);
        scales.push(scale);
    }
    tables.piece.default_sample_type = tables.piece.sample_types.first().map_or(0, |first| first.quantity);
    tables.piece.time_nanos = profile.epoch_ns().unwrap_or(0);
    tables.piece.duration_nanos = profile.duration();
    for track in profile.sampled_tracks() {
        let rank = profile.tracks.rank[track].get().unwrap_or_default().to_string();
        let labels = [("rank", &*rank), ("thread", profile.track_name(track))]
            .map(|(key, text)| SampleLabel { key: tables.text(key), text: tables.text(text), number: 0 });
        let mut values: BTreeMap<ContextId, Vec<i64>> = BTreeMap::new();
        for (at, &metric) in metrics.iter().enumerate() {
            for (context, value) in profile.costs_in(track, metric) {
                values.entry(context).or_insert_with(|| vec![0; metrics.len()])[at] =
                    (value * scales[at]).round() as i64;
            }
        }
        for (context, values) in values {
            let locations = tables.stack(profile, context);
            tables.piece.samples.push(Stack { locations, values, labels: labels.to_vec() });
            if tables.piece.samples.len() == PIECE_SAMPLES {
                out.write_all(&std::mem::take(&mut tables.piece).encode_to_vec())?;
            }
        }
        out.write_all(&std::mem::take(&mut tables.piece).encode_to_vec())?;
    }
    out.finish().map(drop)
}
