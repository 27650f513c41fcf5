//! Which code of a job's binaries is an interpreter's own.

use std::ffi::CStr;
use std::ops::Range;

use foldhash::HashMap;
use perfloom_cpython::{Interpreter, Memory, RUNTIME_SYMBOL, Torn, minor_version};
use perfloom_recording_codec::Record;
use perfloom_symbols::DefinedSymbol;
use perfloom_unwind::{Binaries, Binary, Place, Unwinder};

use super::weave::{Native, Role};
use crate::sampler::log::Log;

/// Every Python defines one of these, whether or not its frames can be read.
const ANY_PYTHON: [&str; 2] = ["Py_GetVersion", "PyPy_GetVersion"];

/// The parts that a compiler has split off begin with this name too.
const EVALUATOR: &str = "_PyEval_EvalFrameDefault";

/// An interpreter that has semaphores for its locks waits on a condition variable only for the GIL.
const SEMAPHORE_WAIT: &str = "sem_wait";
const CONDITION_WAITS: [&str; 3] = ["pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait"];

/// Addresses are as in the binary's symbol table.
struct InterpreterBinary {
    interpreter: Interpreter,
    evaluator: Vec<Range<u64>>,
    /// In order. `None` if the binary is nothing but the interpreter.
    own_code: Option<Vec<Range<u64>>>,
    has_semaphores: bool,
}

struct InFile<'a>(&'a perfloom_symbols::Binary);

impl Memory for InFile<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Torn> {
        self.0.bytes_at(address, into.len()).map(|bytes| into.copy_from_slice(bytes)).ok_or(Torn)
    }
}

fn is_of_python(symbol: &str) -> bool {
    symbol.trim_start_matches('_').starts_with("Py")
}

/// The interpreter's code in a program that has linked it in. A linker keeps each object file's code together, so
/// that is every stretch in which all public functions are Python's.
fn stretches_of_python(mut symbols: Vec<DefinedSymbol>) -> Vec<Range<u64>> {
    // Both the interpreter's modules and the program's own have such a function.
    symbols.retain(|symbol| symbol.is_global_function && !symbol.name.starts_with("PyInit_"));
    symbols.sort_unstable_by_key(|symbol| symbol.addresses.start);
    let stretches = symbols.chunk_by(|one, next| is_of_python(one.name) == is_of_python(next.name));
    let of_python = stretches.filter(|stretch| is_of_python(stretch[0].name));
    of_python.map(|stretch| stretch[0].addresses.start..stretch[stretch.len() - 1].addresses.end).collect()
}

impl InterpreterBinary {
    /// Only a program can have an interpreter that it does not export, so only its full symbols are searched.
    fn of(binary: &Binary, is_program: bool, log: &mut Log) -> Option<Self> {
        let file = binary.symbols()?;
        file.defined_symbols(is_program, |name| ANY_PYTHON.contains(&name)).first()?;
        let symbols = file.defined_symbols(true, |_| true);
        let address_of = |name: &CStr| {
            symbols
                .iter()
                .find(|symbol| symbol.name.as_bytes() == name.to_bytes())
                .map(|it| it.addresses.start)
        };
        let (runtime, minor) = (address_of(RUNTIME_SYMBOL), minor_version(address_of, &mut InFile(&file)));
        let interpreter =
            runtime.zip(minor).and_then(|(at, minor)| Interpreter::at(at, minor, &mut InFile(&file)));
        let Some(interpreter) = interpreter else {
            log.put(Record::UnknownInterpreter { path: &binary.path });
            return None;
        };
        let parts = symbols.iter().filter(|symbol| symbol.name.starts_with(EVALUATOR));
        let evaluator =
            parts.flat_map(|it| [Some(it.addresses.clone()), binary.cold_part(it.addresses.start)]);
        let file_name = binary.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let is_alone = file_name.strip_prefix(b"lib").unwrap_or(file_name).starts_with(b"python");
        Some(Self {
            interpreter,
            evaluator: evaluator.flatten().collect(),
            has_semaphores: file.imports(SEMAPHORE_WAIT),
            own_code: (!is_alone).then(|| stretches_of_python(symbols)),
        })
    }

    fn role(&self, address: u64) -> Role {
        let is_among = |stretches: &Vec<Range<u64>>| {
            stretches
                .get(stretches.partition_point(|it| it.end <= address))
                .is_some_and(|it| it.start <= address)
        };
        if self.evaluator.iter().any(|part| part.contains(&address)) {
            Role::Evaluator
        } else if self.own_code.as_ref().is_none_or(is_among) {
            Role::Interpreter
        } else {
            Role::Other
        }
    }
}

/// Both maps are by the binaries' ids, and are filled as stacks come to need them.
#[derive(Default)]
pub struct KnownBinaries {
    interpreters: HashMap<u32, Option<InterpreterBinary>>,
    condition_waits: HashMap<u32, Vec<Range<u64>>>,
}

impl KnownBinaries {
    /// Fills `natives` from the last stack of `unwinder`, and returns the innermost interpreter that it passes through.
    pub fn classify(
        &mut self,
        unwinder: &Unwinder,
        program: &[u8],
        log: &mut Log,
        natives: &mut Vec<Native>,
    ) -> Option<Interpreter> {
        let mut innermost = None;
        natives.clear();
        for (&place, (instruction, sp)) in unwinder.places.iter().zip(unwinder.frame_addresses()) {
            let known = self.interpreters.entry(place.binary).or_insert_with(|| {
                let binary = unwinder.binaries.all.get(place.binary as usize)?;
                InterpreterBinary::of(binary, binary.path == program, log)
            });
            if let Some(InterpreterBinary { interpreter, .. }) = known {
                let runtime = interpreter.runtime.wrapping_add(instruction.wrapping_sub(place.address));
                innermost.get_or_insert(Interpreter { runtime, ..*interpreter });
            }
            // The stubs of `python -X perf` only repeat what Python's own frames say.
            let jit = unwinder.binaries.all.get(place.binary as usize).and_then(Binary::jit);
            let is_stub = jit.is_some_and(|code| code.is_python_stub(place.address));
            let otherwise = if is_stub { Role::Interpreter } else { Role::Other };
            natives.push(Native {
                place,
                sp,
                role: known.as_ref().map_or(otherwise, |it| it.role(place.address)),
            });
        }
        innermost
    }

    /// If the stack waits for the GIL, the position of the interpreter's frame that does. That is never the first.
    /// It goes by the function that is called, since a stripped interpreter has no name for its own.
    pub fn gil_waiter(&mut self, natives: &[Native], binaries: &Binaries) -> Option<usize> {
        let waiter = natives.iter().position(|native| native.role != Role::Other)?;
        let Place { binary, address } = natives[waiter.checked_sub(1)?].place;
        let has_semaphores = self.interpreters.get(&natives[waiter].place.binary)?.as_ref()?.has_semaphores;
        let waits = self.condition_waits.entry(binary).or_insert_with(|| {
            let Some(file) = binaries.all.get(binary as usize).and_then(Binary::symbols) else {
                return Vec::new();
            };
            let symbols = file.defined_symbols(false, |name| CONDITION_WAITS.contains(&name));
            symbols.into_iter().map(|symbol| symbol.addresses).collect()
        });
        (has_semaphores && waits.iter().any(|wait| wait.contains(&address))).then_some(waiter)
    }
}

#[test]
fn a_programs_own_functions_end_a_stretch_of_the_interpreter() {
    let names =
        ["main", "PyInit_solver", "solve", "PyList_New", "PyInit_posix", "_Py_Dealloc", "inflate", "Py_Main"];
    let symbol =
        |(name, start)| DefinedSymbol { name, addresses: start..start + 5, is_global_function: true };
    assert_eq!(
        stretches_of_python(names.into_iter().zip((0..).step_by(10)).map(symbol).collect()),
        [30..55, 70..75]
    );
}
