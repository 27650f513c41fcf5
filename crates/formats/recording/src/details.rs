//! The arguments and call stacks that the agent's events may carry.

use std::ops::Range;

use foldhash::HashMap;
use perfloom_call_paths::Module;
use perfloom_model::{Value, base_name};
use perfloom_recording_codec::{Record, argument};
use perfloom_symbols::{Chain, LinkKind, Resolver, SymbolOptions};

use crate::fields::text;

/// Its key and its text are places in [`Details::texts`].
struct LoggedArgument {
    key: Range<usize>,
    kind: u8,
    number: u64,
    text: Range<usize>,
}

/// Where the details of one event lie among a file's [`Details`].
#[derive(Clone, Default)]
pub struct LoggedDetails {
    arguments: Range<usize>,
    stack: Range<usize>,
}

/// The details of all events of a file. They lie in a few vectors, as every event may have some.
#[derive(Default)]
pub struct Details {
    arguments: Vec<LoggedArgument>,
    /// Positions among the `callers`, each stack's innermost first.
    frames: Vec<u32>,
    texts: String,
    pub callers: Callers,
}

impl Details {
    /// Details to which the records that come next are added.
    pub fn start(&self) -> LoggedDetails {
        let (arguments, frames) = (self.arguments.len(), self.frames.len());
        LoggedDetails { arguments: arguments..arguments, stack: frames..frames }
    }

    /// Returns the place that [`Details::text`] takes.
    pub fn keep_text(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.texts.len();
        self.texts.push_str(&String::from_utf8_lossy(bytes));
        start..self.texts.len()
    }

    pub fn text(&self, place: &Range<usize>) -> &str {
        &self.texts[place.clone()]
    }

    /// Adds an argument, a binary or a caller to `details`, which must be the last that were started.
    /// `None` if the record cannot be right.
    pub fn add(&mut self, record: Record, details: &mut LoggedDetails) -> Option<()> {
        match record {
            Record::Argument { key, kind, number, text: words } => {
                let (key, text) = (self.keep_text(key), self.keep_text(words));
                self.arguments.push(LoggedArgument { key, kind, number, text });
            }
            Record::Binary { path, build_id } => {
                self.callers.enter(Module::binary(text(path), build_id.to_vec()))
            }
            Record::Caller { address } => self.frames.push(self.callers.position_of(address)?),
            _ => return None,
        }
        (details.arguments.end, details.stack.end) = (self.arguments.len(), self.frames.len());
        Some(())
    }

    pub fn arguments_of(&self, details: &LoggedDetails) -> impl Iterator<Item = (&str, Value<'_>)> {
        self.arguments[details.arguments.clone()].iter().map(|logged| {
            let value = match logged.kind {
                argument::SIGNED => Value::Int(logged.number as i64),
                argument::UNSIGNED => Value::Unsigned(logged.number),
                argument::FLOAT => Value::Float(f64::from_bits(logged.number)),
                argument::BYTES => Value::Bytes(logged.number),
                _ => Value::Text(self.text(&logged.text)),
            };
            (self.text(&logged.key), value)
        })
    }

    /// The names of the frames, innermost first.
    pub fn stack_of(&self, details: &LoggedDetails) -> impl Iterator<Item = &str> {
        self.frames[details.stack.clone()].iter().map(|&frame| self.callers.names[frame as usize].as_str())
    }

    /// A mark has no attributes, so its details follow its own meta: `meta,key=value in caller`.
    pub fn meta_of_mark(&self, own: &Range<usize>, details: &LoggedDetails) -> String {
        let mut meta = self.text(own).to_owned();
        for (key, value) in self.arguments_of(details) {
            meta += if meta.is_empty() { "" } else { "," };
            meta += &match value {
                Value::Int(number) => format!("{key}={number}"),
                Value::Unsigned(number) | Value::Bytes(number) => format!("{key}={number}"),
                Value::Float(number) => format!("{key}={number}"),
                Value::Text(text) | Value::Link(text, _) => format!("{key}={text}"),
            };
        }
        for caller in self.stack_of(details) {
            meta += if meta.is_empty() { "in " } else { " in " };
            meta += caller;
        }
        meta
    }
}

/// The distinct frames of one file's call stacks.
#[derive(Default)]
pub struct Callers {
    /// Each module with the position of each of its addresses.
    modules: Vec<(Module, HashMap<u64, u32>)>,
    module_numbers: HashMap<Module, usize>,
    /// The module of the callers that come next.
    current: Option<usize>,
    /// What each frame is called, once [`Callers::name`] has run.
    names: Vec<String>,
}

impl Callers {
    fn enter(&mut self, module: Module) {
        self.current = Some(*self.module_numbers.entry(module.clone()).or_insert_with(|| {
            self.modules.push((module, HashMap::default()));
            self.modules.len() - 1
        }));
    }

    /// `None` if no module has been entered.
    fn position_of(&mut self, address: u64) -> Option<u32> {
        let (_, positions) = &mut self.modules[self.current?];
        Some(*positions.entry(address).or_insert_with(|| {
            self.names.push(String::new());
            self.names.len() as u32 - 1
        }))
    }

    /// Looks each frame up in its binary, if that is still the same build.
    pub fn name(&mut self, options: &SymbolOptions) {
        for (module, positions) in &self.modules {
            let addresses: Vec<u64> = positions.keys().copied().collect();
            let binary =
                Resolver::binary(options.locator.candidates(&module.path), &module.build_id, &addresses);
            let dwarf_limit = options.dwarf_limit.unwrap_or(u64::MAX);
            let chains = binary
                .map(|binary| binary.chains(&module.path, &addresses, dwarf_limit).0)
                .unwrap_or_default();
            for (number, address) in addresses.iter().enumerate() {
                let unnamed = || format!("{}+{address:#x}", base_name(&module.path));
                self.names[positions[address] as usize] =
                    chains.get(number).and_then(frame_name).unwrap_or_else(unnamed);
            }
        }
    }
}

/// The innermost function, with its line if that is known.
fn frame_name(chain: &Chain) -> Option<String> {
    let function = chain.iter().rfind(|link| matches!(link.kind, LinkKind::Function | LinkKind::Inlined))?;
    Some(match chain.last().filter(|link| link.kind == LinkKind::Line) {
        Some(line) => format!("{} ({}:{})", function.name, base_name(&line.file), line.line),
        None => function.name.to_string(),
    })
}
