//! Reading a pprof profile. Names come from the profile, or from the binaries where it has only addresses.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use perfloom_call_paths::{Attribution, report_dwarf, report_unavailable};
use perfloom_input::stream::{self, source_name};
use perfloom_input::{Format, ReadError, ReadOptions};
use perfloom_model::limits::{self, SCOPES};
use perfloom_model::vocabulary::{entry, metric, thread};
use perfloom_model::*;
use perfloom_symbols::{Chain, Link, LinkKind, Resolver, demangle};
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};

use super::messages::{Function, Line, Location, Mapping, Piece, SampleLabel, Stack, ValueType};
use crate::{BAD_SAMPLE, binaries, file_name, homes};

const FORMAT_NAME: &str = "pprof profile";

/// `profile.proto` has 15 fields today, and may gain some.
const LAST_FIELD: u32 = 20;

/// No more of a file is decoded to recognise it.
const FIELDS_TO_RECOGNISE: usize = 100_000;

/// About what a context takes in memory.
const CONTEXT_BYTES: u64 = 64;

/// The labels by which profilers tell a sample's thread, best first.
const THREAD_LABELS: [&str; 6] = ["thread", "thread name", "thread_name", "thread id", "thread_id", "tid"];

const CUT_PROFILE: Defect = Defect {
    kind: "truncated_record",
    description: "the file is cut or damaged; the samples and names before that point were kept",
};

pub struct PprofProfile;

/// The fields of a message, each with its key, up to the end or the first that is broken.
fn fields<'a>(rest: &mut &'a [u8]) -> impl Iterator<Item = (u32, &'a [u8])> {
    std::iter::from_fn(move || {
        let mut after = *rest;
        let (number, kind) = decode_key(&mut after).ok().filter(|&(_, kind)| kind != WireType::StartGroup)?;
        skip_field(kind, number, &mut after, DecodeContext::default()).ok()?;
        Some((number, rest.split_off(..rest.len() - after.len())?))
    })
}

impl Format for PprofProfile {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    /// There is no magic number. So all whole fields must decode, and say what is sampled.
    fn recognises(&self, mut head: &[u8]) -> bool {
        let mut piece = Piece::default();
        let decodes = |(number, field)| number <= LAST_FIELD && piece.merge(field).is_ok();
        let is_sound = fields(&mut head).take(FIELDS_TO_RECOGNISE).all(decodes);
        let is_named =
            |kind: &ValueType| kind.quantity > 0 && kind.quantity.max(kind.unit) <= u32::MAX.into();
        let has_content =
            !piece.samples.is_empty() || !piece.locations.is_empty() || !piece.strings.is_empty();
        is_sound
            && has_content
            && piece.sample_types.first().is_some_and(is_named)
            && piece.strings.first().is_none_or(Vec::is_empty)
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        let resolver = Resolver::new(&options.symbols, &homes(files));
        let profiles = (0..).zip(files).map(|(rank, path)| read_file(path, Rank(rank), &resolver, options));
        Ok(merge(profiles.collect::<Result<_, _>>()?)?)
    }

    fn usual_endings(&self) -> &'static [&'static str] {
        &[".pprof"]
    }

    /// One that lies beside another profile was made from it, or sums up the same run.
    fn is_export(&self, _head: &[u8]) -> bool {
        true
    }
}

impl Piece {
    fn text(&self, position: u64) -> Cow<'_, str> {
        String::from_utf8_lossy(self.strings.get(position as usize).map_or(&[], Vec::as_slice))
    }

    /// The name of the metric, and what one of the profile's units is in the metric's.
    fn metric(&self, kind: ValueType) -> (String, f64) {
        let (quantity, unit) = (self.text(kind.quantity), self.text(kind.unit));
        let seconds = match &*unit {
            "nanoseconds" => 1e-9,
            "microseconds" => 1e-6,
            "milliseconds" => 1e-3,
            "seconds" => 1.0,
            "bytes" if !quantity.contains("Bytes") => return (format!("{quantity} (B)"), 1.0),
            _ => return (quantity.into_owned(), 1.0),
        };
        let name = match &*quantity {
            "cpu" | "cpu-time" => metric::CPU_TIME.to_owned(),
            "wall" | "wall-time" => "REALTIME (sec)".to_owned(),
            _ => format!("{quantity} (sec)"),
        };
        (name, seconds)
    }

    fn label(&self, sample: &Stack, key: &str) -> Option<String> {
        let has_key = |label: &&SampleLabel| {
            self.strings.get(label.key as usize).is_some_and(|it| it == key.as_bytes())
        };
        let label = sample.labels.iter().find(has_key)?;
        Some(if label.text == 0 { label.number.to_string() } else { self.text(label.text).into_owned() })
    }
}

/// Each function of the profile by its id, as the link that calls it.
fn function_links(piece: &Piece) -> HashMap<u64, Link> {
    let link = |function: &Function| {
        let name = piece.text(if function.name == 0 { function.link_name } else { function.name });
        let (file, line) = (piece.text(function.file).into(), function.line.try_into().unwrap_or(0));
        (!name.is_empty()).then(|| (function.id, Link { file, line, ..Link::function(&demangle(&name), 0) }))
    };
    piece.functions.iter().filter_map(link).collect()
}

fn chain(lines: &[Line], functions: &HashMap<u64, Link>) -> Chain {
    let mut chain = Chain::new();
    for line in lines.iter().rev() {
        let Some(function) = functions.get(&line.function) else { continue };
        let kind = if chain.is_empty() { LinkKind::Function } else { LinkKind::Inlined };
        chain.push(Link { kind, ..function.clone() });
        let number = u32::try_from(line.line).ok().filter(|&number| number > 0);
        chain.extend(number.map(|number| Link::line(function.file.clone(), number)));
    }
    chain
}

/// Go's own build ids are not hexadecimal, and are taken as none.
fn build_id(text: &str) -> Vec<u8> {
    let byte = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    text.as_bytes().chunks(2).map(byte).collect::<Option<_>>().unwrap_or_default()
}

/// The steps from a caller down to each location, by its id.
fn location_steps(
    piece: &Piece,
    resolver: &Resolver,
    builder: &mut Builder,
    losses: &mut Losses,
) -> HashMap<u64, Vec<Step>> {
    let functions = function_links(piece);
    let mappings: HashMap<u64, &Mapping> =
        piece.mappings.iter().map(|mapping| (mapping.id, mapping)).collect();
    let mut by_mapping: BTreeMap<u64, Vec<&Location>> = BTreeMap::new();
    piece
        .locations
        .iter()
        .for_each(|location| by_mapping.entry(location.mapping).or_default().push(location));

    let attribution =
        Attribution { resolver, known: &|_, _| None, rename: |_, _| None, keep_statements: false };
    let (mut steps, mut unavailable, no_mapping) = (HashMap::default(), Vec::new(), Mapping::default());
    for (id, locations) in by_mapping {
        let mapping = mappings.get(&id).copied().unwrap_or(&no_mapping);
        let path = piece.text(mapping.file);
        let mut unnamed: Vec<(u64, u64)> = Vec::new();
        let mut add = |builder: &mut Builder, id: u64, address: u64, chain: &Chain| {
            let mut own = Vec::new();
            attribution.add_steps(builder, CodeKind::NATIVE, &path, address, chain, &mut own);
            steps.insert(id, own);
        };
        for location in locations {
            let too_deep = location.lines.len().saturating_sub(SCOPES.most);
            if too_deep > 0 {
                losses.beyond(SCOPES);
            }
            let offset = location.address.wrapping_sub(mapping.start).wrapping_add(mapping.offset);
            match chain(&location.lines[too_deep..], &functions) {
                chain if chain.is_empty() => unnamed.push((location.id, offset)),
                chain => add(builder, location.id, offset, &chain),
            }
        }

        let mut addresses: Vec<u64> = unnamed.iter().map(|&(_, offset)| offset).collect();
        let mut chains = vec![Chain::new(); unnamed.len()];
        if !unnamed.is_empty() && !path.is_empty() && !path.starts_with('[') {
            match binaries::find(resolver, &path, &build_id(&piece.text(mapping.build_id))) {
                Ok(found) => {
                    found.binary.offsets_to_addresses(&mut addresses);
                    let loss;
                    (chains, loss) = resolver.chains(found.binary, &path, &addresses);
                    report_dwarf(&path, loss, builder);
                }
                Err(why) => unavailable.push((path.to_string(), why)),
            }
        }
        for ((&(id, _), address), chain) in unnamed.iter().zip(addresses).zip(&chains) {
            add(builder, id, address, chain);
        }
    }
    report_unavailable(resolver, unavailable.iter().map(|(path, why)| (path.as_str(), why)), builder);
    steps
}

/// The tracks that the samples' labels ask for.
#[derive(Default)]
struct Threads {
    processes: HashMap<Rank, (TrackId, u64)>,
    threads: HashMap<(Rank, Option<String>), TrackId>,
}

impl Threads {
    fn track(&mut self, builder: &mut Builder, title: &str, rank: Rank, name: Option<String>) -> TrackId {
        *self.threads.entry((rank, name)).or_insert_with_key(|(_, name)| {
            let (process, count) = self.processes.entry(rank).or_insert_with(|| {
                let clock = builder.clock(rank);
                (builder.process(None, title, clock), 0)
            });
            let track =
                builder.track(*process, TrackKind::THREAD, name.as_deref().unwrap_or("all threads"), "");
            if name.is_some() {
                builder.fact(track, thread::NUMBER, Value::Unsigned(*count));
                *count += 1;
            }
            track
        })
    }
}

fn read_file(
    path: &Path,
    rank: Rank,
    resolver: &Resolver,
    options: &ReadOptions,
) -> Result<Profile, ReadError> {
    let mut losses = Losses::default();
    let bytes = stream::whole(path, &options.progress, &mut losses)?;
    let (mut piece, mut rest) = (Piece::default(), &bytes[..]);
    let damaged = fields(&mut rest).filter(|&(_, field)| piece.merge(field).is_err()).count();
    losses.add(CUT_PROFILE, (damaged + usize::from(!rest.is_empty())) as u64, String::new);
    if piece.sample_types.iter().any(|kind| piece.text(kind.quantity).is_empty()) {
        let problem = "this pprof profile lacks the names of what it measured, so it is cut or damaged";
        return Err(ReadError::invalid(path, problem, "copy it again, or profile again"));
    }

    let mut builder = Builder::new(FORMAT_NAME);
    builder.frame.epoch_ns = Some(piece.time_nanos).filter(|&time| time > 0);
    let steps = location_steps(&piece, resolver, &mut builder, &mut losses);
    // Metrics are shown in their order, and pprof shows the last unless the profile names another.
    let kinds = &piece.sample_types;
    let shown = kinds.iter().find(|kind| kind.quantity == piece.default_sample_type).or(kinds.last());
    let mut metric = |kind: &ValueType| {
        let (name, scale) = piece.metric(*kind);
        (builder.named_metric(&name, &piece.text(kind.quantity)), scale)
    };
    shown.into_iter().for_each(|kind| _ = metric(kind));
    let metrics: Vec<(MetricId, f64)> = kinds.iter().map(metric).collect();

    // One byte of a sample may stand for many inlined functions.
    let most_contexts = limits::most_unpacked(bytes.len() as u64) / CONTEXT_BYTES;
    let (title, mut threads) = (file_name(path), Threads::default());
    let mut callees: HashMap<(ContextId, u64), ContextId> = HashMap::default();
    'samples: for sample in &piece.samples {
        if sample.values.len() != metrics.len() || sample.values.iter().any(|&value| value < 0) {
            losses.note(BAD_SAMPLE);
            continue;
        }
        let known = sample.locations.iter().take_while(|id| steps.contains_key(*id)).count();
        let is_whole = known == sample.locations.len();
        losses.add(CUT_PROFILE, u64::from(!is_whole && !losses.has(CUT_PROFILE)), String::new);
        let mut context = builder.entry(if is_whole { entry::OTHER_THREAD } else { entry::UNKNOWN });
        for &id in sample.locations[..known].iter().rev() {
            if builder.contexts.len() as u64 > most_contexts {
                losses.beyond(limits::UNPACKING);
                break 'samples;
            }
            let descend = || steps[&id].iter().fold(context, |parent, &step| builder.step(parent, step));
            context = *callees.entry((context, id)).or_insert_with(descend);
        }
        let own_rank =
            piece.label(sample, "rank").and_then(|text| text.parse().ok()).filter(|&rank| rank < u32::MAX);
        let name = THREAD_LABELS.iter().find_map(|key| piece.label(sample, key));
        let track = threads.track(&mut builder, &title, own_rank.map_or(rank, Rank), name);
        for (&(metric, scale), &value) in metrics.iter().zip(&sample.values) {
            builder.costs.push(Cost { track, metric, context, value: value as f64 * scale });
        }
    }
    builder.report(&source_name(path), &losses);
    Ok(builder.finish()?)
}
