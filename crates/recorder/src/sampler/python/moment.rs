//! The Python frames at a sample's moment, for a thread whose frames could be read only a little later.
//!
//! The evaluator keeps its place in the bytecode in a register, or during a call in its stack frame, and the sample has
//! both. That gives the innermost function and its line exactly, once the function has been seen in any reading. Its
//! callers are those that it had in the latest such reading, which is mostly the one just made. Where the pointer is
//! kept depends on the build, and is learnt from the readings too.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use perfloom_cpython::{Code, Frame, Memory, Reader};
use perfloom_unwind::{Place, PreservedRegisters};

use super::weave::Step;

/// They bound the memory for one thread. Past them, all is learnt anew.
const MOST_STEPS: usize = 1 << 15;
const MOST_SLOTS: usize = 1 << 10;

/// Few instructions are longer, with their caches.
const INSTRUCTION_BYTES: u64 = 12;

/// What a sample has of the innermost call of the evaluator.
#[derive(Default)]
pub struct Evaluator {
    /// Those of the interpreter's frames up to the evaluator's, innermost first. An interpreter that is built of tail
    /// calls has the pointer in the frame before.
    pub registers: Vec<PreservedRegisters>,
    /// The address of the call that the evaluator is in, or 0.
    pub site: u64,
    /// The words of its stack frame.
    pub slots: Vec<u64>,
}

/// A frame that a reading has found.
#[derive(Clone)]
pub struct Sighting {
    pub frame: Frame,
    pub code: Code,
    /// The address of its instruction.
    pub instruction: u64,
    /// Its position among the reading's steps.
    pub step: usize,
}

impl Sighting {
    /// The evaluator points behind the instruction that it runs. It may keep the start of the code as well.
    fn is_running_at(&self, pointer: u64) -> bool {
        self.code.bytecode.start < pointer && pointer <= self.code.bytecode.end
    }

    /// How much it says for the place where `pointer` was kept, if this is the next reading's innermost frame.
    fn votes_for(&self, pointer: u64) -> u32 {
        match pointer.wrapping_sub(self.instruction) {
            _ if !self.is_running_at(pointer) => 0,
            1..=INSTRUCTION_BYTES => 3,
            _ => 1,
        }
    }
}

#[derive(Default)]
pub struct Recent {
    /// The latest sighting of each function with its reading, by the start of its bytecode.
    functions: BTreeMap<u64, (Sighting, Rc<[Step]>)>,
    /// How many steps the readings have that are kept.
    kept_steps: usize,
    register_votes: [u32; 32],
    /// By site and slot.
    slot_votes: HashMap<(u64, usize), u32>,
}

impl Recent {
    /// `steps` and `sightings` are a reading's, and `evaluator` is of the sample before it.
    pub fn learn(&mut self, steps: Rc<[Step]>, sightings: &[Sighting], evaluator: &Evaluator) {
        if self.kept_steps > MOST_STEPS {
            (self.functions, self.kept_steps) = Default::default();
        }
        if self.slot_votes.len() > MOST_SLOTS {
            self.slot_votes.clear();
        }
        self.kept_steps += steps.len();
        // Of a function's recursive calls, the innermost counts.
        for sighting in sightings.iter().rev() {
            let replaced =
                self.functions.insert(sighting.code.bytecode.start, (sighting.clone(), steps.clone()));
            let freed = replaced.map(|(_, earlier)| earlier).filter(|earlier| Rc::strong_count(earlier) == 1);
            self.kept_steps -= freed.map_or(0, |earlier| earlier.len());
        }
        let Some(innermost) = sightings.first() else { return };
        for (register, votes) in self.register_votes.iter_mut().enumerate() {
            let values = evaluator.registers.iter().rev().take(2).flatten().filter(|it| it.0 == register);
            *votes = votes.saturating_add(values.map(|it| innermost.votes_for(it.1)).max().unwrap_or(0));
        }
        if self.in_register(evaluator).is_none() {
            for (slot, &word) in
                evaluator.slots.iter().enumerate().filter(|&(_, &word)| innermost.is_running_at(word))
            {
                let votes = self.slot_votes.entry((evaluator.site, slot)).or_default();
                *votes = votes.saturating_add(innermost.votes_for(word));
            }
        }
    }

    fn function_at(&self, pointer: u64) -> Option<&(Sighting, Rc<[Step]>)> {
        let (_, found) = self.functions.range(..pointer).next_back()?;
        found.0.is_running_at(pointer).then_some(found)
    }

    fn in_register(&self, evaluator: &Evaluator) -> Option<u64> {
        let least_votes = self.register_votes.iter().max()?.div_ceil(2).max(1);
        let best = |registers: &PreservedRegisters| {
            let voted = registers.iter().map(|&(register, pointer)| (self.register_votes[register], pointer));
            voted
                .filter(|&(votes, pointer)| votes >= least_votes && self.function_at(pointer).is_some())
                .max()
        };
        evaluator.registers.iter().rev().find_map(best).map(|(_, pointer)| pointer)
    }

    /// Other slots have what earlier calls left there, so only the site's best one counts.
    fn in_slot(&self, evaluator: &Evaluator) -> Option<u64> {
        let voted = |(slot, &pointer)| Some((*self.slot_votes.get(&(evaluator.site, slot))?, pointer));
        evaluator.slots.iter().enumerate().filter_map(voted).max().map(|(_, pointer)| pointer)
    }

    /// `None` unless `evaluator` tells.
    pub fn steps_at<M: Memory>(&self, evaluator: &Evaluator, reader: &mut Reader<M>) -> Option<Vec<Step>> {
        let pointer = self.in_register(evaluator).or_else(|| self.in_slot(evaluator))?;
        let (Sighting { frame, code, step, .. }, steps) = self.function_at(pointer)?;
        // The code may have been freed since, and its memory used again.
        reader.code(frame).ok()?.filter(|present| present == code)?;
        let line = reader.line_of_offset(code, pointer - 1 - code.bytecode.start).ok()?;
        let mut steps = steps[*step..].to_vec();
        if let Step::Frame(place) = &mut steps[0] {
            *place = Place { address: line.into(), ..*place };
        }
        Some(steps)
    }
}
