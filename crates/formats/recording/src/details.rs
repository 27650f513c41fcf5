//! The arguments and call stacks that the agent's events may carry.

use foldhash::HashMap;
use perfloom_call_paths::Module;
use perfloom_model::{Value, base_name};
use perfloom_recording_codec::{Record, argument};
use perfloom_symbols::{Chain, LinkKind, Resolver, SymbolOptions};

use crate::fields::text;

pub struct LoggedArgument {
    pub key: String,
    kind: u8,
    number: u64,
    text: String,
}

impl LoggedArgument {
    pub fn value(&self) -> Value<'_> {
        match self.kind {
            argument::SIGNED => Value::Int(self.number as i64),
            argument::UNSIGNED => Value::Unsigned(self.number),
            argument::FLOAT => Value::Float(f64::from_bits(self.number)),
            argument::BYTES => Value::Bytes(self.number),
            _ => Value::Text(&self.text),
        }
    }

    /// As `key=value`, which is how a mark's meta has it.
    pub fn pair(&self) -> String {
        let key = &self.key;
        match self.value() {
            Value::Int(number) => format!("{key}={number}"),
            Value::Unsigned(number) | Value::Bytes(number) => format!("{key}={number}"),
            Value::Float(number) => format!("{key}={number}"),
            _ => format!("{key}={}", self.text),
        }
    }
}

#[derive(Default)]
pub struct LoggedDetails {
    pub arguments: Vec<LoggedArgument>,
    /// Positions among the file's [`Callers`], innermost first.
    pub stack: Vec<u32>,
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
    pub names: Vec<String>,
}

impl Callers {
    /// Adds an argument, a binary or a caller to `details`. `None` if the record cannot be right.
    pub fn add(&mut self, record: Record, details: &mut LoggedDetails) -> Option<()> {
        match record {
            Record::Argument { key, kind, number, text: words } => {
                details.arguments.push(LoggedArgument { key: text(key), kind, number, text: text(words) });
            }
            Record::Binary { path, build_id } => {
                let module = Module::binary(text(path), build_id.to_vec());
                self.current = Some(*self.module_numbers.entry(module.clone()).or_insert_with(|| {
                    self.modules.push((module, HashMap::default()));
                    self.modules.len() - 1
                }));
            }
            Record::Caller { address } => {
                let (_, positions) = &mut self.modules[self.current?];
                details.stack.push(*positions.entry(address).or_insert_with(|| {
                    self.names.push(String::new());
                    self.names.len() as u32 - 1
                }));
            }
            _ => return None,
        }
        Some(())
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
