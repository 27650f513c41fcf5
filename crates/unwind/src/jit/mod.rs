//! The code that one process compiled while it ran.
//!
//! A runtime may put another function where one was. So a place in a known function is that function's number and
//! an offset, which stay true. Any other place is its address, and is named by what is known at the end: Java
//! writes its map only as it exits.

mod account;
mod debugger;
mod growing_file;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use perfloom_symbols::Chain;
use perfloom_symbols::jit::{JitFunction, Parsed, jitdump, perf_map};

use crate::frame::IS_ARM;
use crate::mapping::Mapping;
use crate::memory::read_process;
use crate::prologue;
use crate::rules::Rule;
use crate::table_entry::eh_frame_rule;
pub use account::JitAccount;
use debugger::{DebuggerList, UnwindTable};
use growing_file::GrowingFile;
pub(crate) use growing_file::Owner;

/// It marks a place as a function's number and an offset. No process has code at such an address.
const IN_FUNCTION: u64 = 1 << 62;

/// How soon the runtime is asked again, after an address that has a function and after one that has none.
const KNOWN_PERIOD: Duration = Duration::from_millis(50);
const UNKNOWN_PERIOD: Duration = Duration::from_millis(4);

/// The mappings that lead to the names of a process's JIT code.
#[derive(Clone, Default)]
pub(crate) struct Leads {
    /// A runtime maps its jitdump file, only so that profilers learn the path.
    dump: Option<Vec<u8>>,
    /// The code of libraries that may keep a list of objects for debuggers.
    compilers: Vec<Mapping>,
}

impl Leads {
    pub fn note(&mut self, mapping: &Mapping) {
        let name = mapping.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        if name.starts_with(b"jit-") && name.ends_with(b".dump") {
            self.dump = Some(mapping.path.clone());
        } else if debugger::may_have_list(name) && self.compilers.iter().all(|it| it.path != mapping.path) {
            self.compilers.push(mapping.clone());
        }
    }
}

/// A function. One from LLVM's list has the position of its object's unwind table, which need not cover it.
struct Described {
    function: JitFunction,
    table: Option<usize>,
}

#[derive(Default)]
struct Functions {
    /// Those that have been replaced stay, as earlier samples lie in them.
    all: Vec<Described>,
    /// Positions in `all`, by the starts of the functions that are there now. None overlap.
    present: BTreeMap<u64, usize>,
}

impl Functions {
    fn add(&mut self, function: JitFunction, table: Option<usize>, account: &mut JitAccount) {
        let code = function.code.clone();
        let is_repeated = self.present.get(&code.start).is_some_and(|&known| {
            let known = &self.all[known];
            known.function == function && known.table >= table
        });
        if code.is_empty() || is_repeated || !account.admit(function.bytes()) {
            return;
        }
        while let Some((&start, &below)) = self.present.range(..code.end).next_back()
            && self.all[below].function.code.end > code.start
        {
            self.present.remove(&start);
        }
        self.present.insert(code.start, self.all.len());
        self.all.push(Described { function, table });
    }

    /// The place of `address` in the function that is there now.
    fn place_of(&self, address: u64) -> Option<u64> {
        let (start, &number) = self.present.range(..=address).next_back()?;
        let is_inside = self.all[number].function.code.contains(&address);
        is_inside.then(|| IN_FUNCTION | (number as u64) << 32 | (address - start))
    }

    /// The function and the offset that `place` stands for.
    fn at(&self, place: u64) -> Option<(&Described, u64)> {
        let described = self.all.get((place.checked_sub(IN_FUNCTION)? >> 32) as usize)?;
        Some((described, place & u64::from(u32::MAX)))
    }
}

pub struct JitCode {
    owner: Owner,
    functions: Functions,
    map: GrowingFile,
    dump: Option<(GrowingFile, jitdump::Parser)>,
    /// One for each of [`Leads::compilers`].
    lists: Vec<DebuggerList>,
    tables: Vec<UnwindTable>,
    last_update: Option<Instant>,
}

impl JitCode {
    pub(crate) fn new(owner: Owner) -> Self {
        let map = GrowingFile::new(format!("/tmp/perf-{}.map", owner.inner_pid).into());
        let (functions, lists, tables) = Default::default();
        Self { owner, functions, map, dump: None, lists, tables, last_update: None }
    }

    /// The last update, at which a line without an end is no longer waited for.
    pub(crate) fn finish(&mut self, account: &mut JitAccount) {
        self.update(account);
        let Self { owner, functions, map, .. } = self;
        let mut parse =
            |rest: &[u8]| Parsed { consumed: rest.len(), ..perf_map::parse(&[rest, b"\n"].concat()) };
        map.read_on(owner, account, &mut parse, &mut |function, account| {
            functions.add(function, None, account)
        });
    }

    /// Reads what the runtime has described since the last time.
    fn update(&mut self, account: &mut JitAccount) {
        let Self { owner, functions, map, dump, lists, tables, .. } = self;
        let mut read = |file: &mut GrowingFile, parse: &mut dyn FnMut(&[u8]) -> _| {
            file.read_on(owner, account, parse, &mut |function, account| {
                functions.add(function, None, account)
            })
        };
        // Only a dump has lines, so it comes after a map that tells of the same functions.
        read(map, &mut perf_map::parse);
        if let Some((file, parser)) = dump {
            read(file, &mut |bytes| parser.parse(bytes));
        }
        for list in lists {
            list.read_new(owner.pid, &mut |found, table| {
                let table = account.admit(size_of_val(&table) + table.bytes.len()).then(|| {
                    tables.push(table);
                    tables.len() - 1
                });
                found.into_iter().for_each(|function| functions.add(function, table, account));
            });
        }
        self.last_update = Some(Instant::now());
    }

    /// `find_symbol` gives the address of a library's symbol in a process.
    pub(crate) fn follow(&mut self, leads: &Leads, find_symbol: fn(u32, &Mapping, &str) -> Option<u64>) {
        if let Some(path) = leads.dump.as_deref().map(|path| Path::new(OsStr::from_bytes(path)))
            && self.dump.as_ref().is_none_or(|(file, _)| file.path != path)
        {
            self.dump = Some((GrowingFile::new(path.to_owned()), jitdump::Parser::default()));
        }
        let new_compilers = leads.compilers.iter().skip(self.lists.len());
        self.lists.extend(
            new_compilers
                .map(|library| DebuggerList::at(find_symbol(self.owner.pid, library, debugger::DESCRIPTOR))),
        );
    }

    /// What a [`crate::Place`] holds for `address`.
    pub(crate) fn locate(&mut self, address: u64, account: &mut JitAccount) -> u64 {
        let period = if self.functions.place_of(address).is_some() { KNOWN_PERIOD } else { UNKNOWN_PERIOD };
        if self.last_update.is_none_or(|last| last.elapsed() >= period) {
            self.update(account);
        }
        self.functions.place_of(address).unwrap_or(address)
    }

    /// Whether the name of `place` is settled.
    pub fn is_in_function(&self, place: u64) -> bool {
        self.functions.at(place).is_some()
    }

    pub fn is_python_stub(&self, place: u64) -> bool {
        self.functions.at(place).is_some_and(|(described, _)| described.function.is_python_stub())
    }

    /// `None` if no function is known there.
    pub fn chain(&self, place: u64) -> Option<Chain> {
        let functions = &self.functions;
        let (described, offset) = functions.at(place).or_else(|| functions.at(functions.place_of(place)?))?;
        Some(described.function.chain(offset))
    }

    pub(crate) fn function_start(&self, place: u64) -> Option<u64> {
        self.functions.at(place).map(|(_, offset)| place - offset)
    }

    fn address_of(&self, place: u64) -> u64 {
        let in_function = self.functions.at(place);
        in_function.map_or(place, |(described, offset)| described.function.code.start.wrapping_add(offset))
    }

    /// The bytes that end at `place`, while the process lives.
    pub(crate) fn bytes_before<const N: usize>(&self, place: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        let start = self.address_of(place).checked_sub(N as u64)?;
        (read_process(self.owner.pid, start, &mut bytes) == N).then_some(bytes)
    }

    fn rule_from_code(&self, place: u64) -> Option<Rule> {
        let (Described { function, .. }, offset) = self.functions.at(place).filter(|_| !IS_ARM)?;
        let (mut before, mut ahead) = (vec![0; prologue::SEARCHED_BYTES.min(offset as usize)], [0; 16]);
        let has_start = read_process(self.owner.pid, function.code.start, &mut before) == before.len();
        let length = read_process(self.owner.pid, self.address_of(place), &mut ahead);
        (has_start && length > 0).then(|| prologue::rule_of_compiled(&before, &ahead[..length]))
    }

    pub(crate) fn rule_at(&self, place: u64) -> Option<Rule> {
        let table = self.functions.at(place).and_then(|(described, _)| Some(&self.tables[described.table?]));
        match table {
            Some(table) => eh_frame_rule(table.address, &table.bytes, self.address_of(place))
                .or_else(|| self.rule_from_code(place)),
            None => Rule::in_stub(self.bytes_before(place.wrapping_add(6))?),
        }
    }
}

#[test]
fn a_place_keeps_its_function_when_another_takes_its_address() {
    let (mut functions, mut account) = (Functions::default(), JitAccount::default());
    let mut add = |functions: &mut Functions, start, size, name: &str| {
        functions.add(JitFunction::new(start, size, name.as_bytes()).unwrap(), None, &mut account)
    };
    add(&mut functions, 0x100, 0x40, "old");
    let earlier = functions.place_of(0x130).unwrap();
    add(&mut functions, 0x120, 0x40, "new");
    let name = |place| functions.at(place).map(|(it, offset)| (it.function.chain(0)[0].name.clone(), offset));
    assert_eq!(name(earlier), Some(("old".into(), 0x30)));
    assert_eq!(name(functions.place_of(0x130).unwrap()), Some(("new".into(), 0x10)));
    assert_eq!([0x100, 0x160].map(|address| functions.place_of(address)), [None, None]);
}
