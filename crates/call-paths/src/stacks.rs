//! A tree of frames as they were sampled: addresses in binaries or in JIT code, and interpreters' lines.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use perfloom_model::vocabulary::entry;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A body of code, within which one number says where a frame is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Module {
    /// The binary, the runtime that compiled JIT code, or the source file of an interpreted function.
    /// It is empty for native code that is in no binary.
    pub path: String,
    /// The id is empty if none was recorded.
    pub build_id: Vec<u8>,
    pub code: Code,
}

/// How a module's code is run, which decides what the `address` of its frames means.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Code {
    /// The address is as in the binary's symbol table.
    #[default]
    Native,
    /// The address holds only in one process, so only the input can name it. `process` is any number
    /// that differs between the processes of a run.
    Jit { process: u64 },
    /// The module is one function, and the address is the number of the line that it is at.
    Interpreted { function: String, first_line: u32 },
}

impl Module {
    pub fn binary(path: String, build_id: Vec<u8>) -> Self {
        Self { path, build_id, code: Code::Native }
    }

    /// The code that `runtime` compiled in one process.
    pub fn jit(runtime: &str, process: u64) -> Self {
        Self { path: runtime.to_owned(), build_id: Vec::new(), code: Code::Jit { process } }
    }

    /// A function of an interpreter, by its qualified name.
    pub fn interpreted(function: &str, file: &str, first_line: u32) -> Self {
        let code = Code::Interpreted { function: function.to_owned(), first_line };
        Self { path: file.to_owned(), build_id: Vec::new(), code }
    }
}

pub type FrameId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Frame {
    /// An entry has no parent and no module, and holds its [`Entry`] in `address`.
    parent: FrameId,
    pub module: u32,
    /// An address or a line, as the [`Code`] of the module says.
    pub address: u64,
}

#[derive(Clone, Copy)]
pub enum Entry {
    MainThread,
    OtherThread,
    Unknown,
}

const NONE: u32 = u32::MAX;

/// A tree of up to this many frames fits a core's cache.
const CACHED_FRAMES: usize = 1 << 15;

impl Frame {
    #[inline]
    pub fn new(parent: FrameId, module: u32, address: u64) -> Self {
        Self { parent, module, address }
    }

    #[inline]
    pub fn entry(entry: Entry) -> Self {
        Self { parent: NONE, module: NONE, address: entry as u64 }
    }

    #[inline]
    pub fn parent(self) -> Option<FrameId> {
        (self.parent != NONE).then_some(self.parent)
    }

    pub fn entry_name(self) -> &'static str {
        [entry::MAIN_THREAD, entry::OTHER_THREAD, entry::UNKNOWN][self.address.min(2) as usize]
    }

    /// The same frame in a tree that has other ids.
    #[inline]
    pub fn moved(self, frames: &[FrameId], modules: &[u32]) -> Self {
        match self.parent() {
            Some(parent) => Self::new(frames[parent as usize], modules[self.module as usize], self.address),
            None => self,
        }
    }
}

/// A tree of frames. Parents precede their children, and equal paths are stored once.
#[derive(Default)]
pub struct Stacks {
    pub modules: Vec<Module>,
    pub frames: Vec<Frame>,
    module_index: HashMap<Module, u32>,
    index: HashTable<FrameId>,
    hasher: RandomState,
}

impl Serialize for Stacks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.modules, &self.frames).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Stacks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (modules, frames) = <(Vec<Module>, Vec<Frame>)>::deserialize(deserializer)?;
        let index = HashTable::with_capacity(frames.len());
        let mut stacks = Self { frames: Vec::with_capacity(frames.len()), index, ..Self::default() };
        stacks.absorb(&modules, &frames);
        Ok(stacks)
    }
}

impl Stacks {
    #[inline]
    pub fn module(&mut self, module: &Module) -> u32 {
        self.find_module(module).unwrap_or_else(|| {
            self.module_index.insert(module.clone(), self.modules.len() as u32);
            self.modules.push(module.clone());
            self.modules.len() as u32 - 1
        })
    }

    fn find_module(&self, module: &Module) -> Option<u32> {
        self.module_index.get(module).copied()
    }

    #[inline]
    pub fn frame(&mut self, frame: Frame) -> FrameId {
        let Self { frames, index, hasher, .. } = self;
        let is_same = |&id: &FrameId| frames[id as usize] == frame;
        let entry = index.entry(hasher.hash_one(frame), is_same, |&id| hasher.hash_one(frames[id as usize]));
        let id = *entry.or_insert(frames.len() as FrameId).get();
        if id as usize == frames.len() {
            frames.push(frame);
        }
        id
    }

    #[inline]
    pub fn find(&self, frame: Frame) -> Option<FrameId> {
        self.index.find(self.hasher.hash_one(frame), |&id| self.frames[id as usize] == frame).copied()
    }

    /// Adds a tree in which parents precede children, and returns the id of each of its frames.
    /// Ids go by first appearance, so joining trees in order gives one result however they are grouped.
    pub fn absorb(&mut self, modules: &[Module], frames: &[Frame]) -> Vec<FrameId> {
        let modules: Vec<u32> = modules.iter().map(|module| self.module(module)).collect();
        let is_large = self.frames.len() > CACHED_FRAMES;
        let mut ids = if is_large { self.find_by_levels(&modules, frames) } else { vec![NONE; frames.len()] };
        for (position, frame) in frames.iter().enumerate() {
            if ids[position] == NONE {
                ids[position] = self.frame(frame.moved(&ids, &modules));
            }
        }
        ids
    }

    /// The ids that [`Stacks::absorb`] gave, if the tree was absorbed.
    pub fn find_all(&self, modules: &[Module], frames: &[Frame]) -> Option<Vec<FrameId>> {
        let modules: Vec<u32> =
            modules.iter().map(|module| self.find_module(module)).collect::<Option<_>>()?;
        Some(self.find_by_levels(&modules, frames)).filter(|ids| !ids.contains(&NONE))
    }

    /// The id of each of `frames`, or [`NONE`] if it is not here. In a large tree every look-up misses the
    /// cache. Those of one level do not depend on each other, so the processor overlaps their misses.
    fn find_by_levels(&self, modules: &[u32], frames: &[Frame]) -> Vec<FrameId> {
        let mut ids = vec![NONE; frames.len()];
        for position in by_levels(frames) {
            let frame = frames[position as usize];
            if frame.parent().is_none_or(|parent| ids[parent as usize] != NONE) {
                ids[position as usize] = self.find(frame.moved(&ids, modules)).unwrap_or(NONE);
            }
        }
        ids
    }
}

/// The positions of `frames` in order of their depth, by a counting sort.
fn by_levels(frames: &[Frame]) -> Vec<u32> {
    let (mut depths, mut next) = (Vec::<u32>::with_capacity(frames.len()), vec![0u32; frames.len() + 1]);
    for frame in frames {
        let depth = frame.parent().map_or(0, |parent| depths[parent as usize] + 1);
        depths.push(depth);
        next[depth as usize + 1] += 1;
    }
    for depth in 1..next.len() {
        next[depth] += next[depth - 1];
    }
    let mut order = vec![0; frames.len()];
    for (position, depth) in (0..).zip(depths) {
        order[next[depth as usize] as usize] = position;
        next[depth as usize] += 1;
    }
    order
}

#[test]
fn ids_go_by_first_appearance_in_a_tree_of_any_size() {
    let tree = |count: u32, kinds: u64| {
        let below = |id: u32| Frame::new((id - 1) / 3, 0, u64::from(id) % kinds);
        Vec::from_iter([Frame::entry(Entry::MainThread)].into_iter().chain((1..count).map(below)))
    };
    let (modules, mut joined, mut one_by_one) = ([Module::default()], Stacks::default(), Stacks::default());
    for frames in [tree(2 * CACHED_FRAMES as u32, 7), tree(3 * CACHED_FRAMES as u32, 7), tree(1000, 2)] {
        assert_eq!(joined.find_all(&modules, &frames), None);
        let mut expected = Vec::new();
        frames.iter().for_each(|frame| expected.push(one_by_one.frame(frame.moved(&expected, &[0]))));
        assert!(joined.absorb(&modules, &frames) == expected);
        assert!(joined.find_all(&modules, &frames) == Some(expected));
    }
}
