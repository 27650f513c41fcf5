//! The Python frames at a sample's moment, for a thread whose frames could be read only a little later.
//!
//! The evaluator keeps its place in the bytecode in a register, and the sample has the registers. That gives the
//! innermost function and its line exactly, once the function has been seen in any reading. Its callers are those that
//! it had in the latest such reading, which is mostly the one just made. Which register it is depends on the build, and
//! is learnt from the readings too.

use std::collections::BTreeMap;
use std::rc::Rc;

use perfloom_cpython::{Code, Frame, Memory, Reader};
use perfloom_unwind::{Place, PreservedRegisters};

use super::weave::Step;

/// It bounds the memory for one thread. Past it, all is learnt anew.
const MOST_STEPS: usize = 1 << 15;

/// A frame that a reading has found.
#[derive(Clone)]
pub struct Sighting {
    pub frame: Frame,
    pub code: Code,
    /// Its position among the reading's steps.
    pub step: usize,
}

impl Sighting {
    /// The evaluator points behind the instruction that it runs. It may keep the start of the code as well.
    fn is_running_at(&self, pointer: u64) -> bool {
        self.code.bytecode.start < pointer && pointer <= self.code.bytecode.end
    }
}

#[derive(Default)]
pub struct Recent {
    /// The latest sighting of each function with its reading, by the start of its bytecode.
    functions: BTreeMap<u64, (Sighting, Rc<[Step]>)>,
    /// How many steps the readings have that are kept.
    kept_steps: usize,
    /// For each register, how often it has pointed into the function that the following reading found innermost.
    votes: [u32; 32],
}

impl Recent {
    /// `steps` and `sightings` are a reading's, and `registers` those of the sample before it.
    pub fn learn(&mut self, steps: Rc<[Step]>, sightings: &[Sighting], registers: &[PreservedRegisters]) {
        if self.kept_steps > MOST_STEPS {
            (self.functions, self.kept_steps) = Default::default();
        }
        self.kept_steps += steps.len();
        // Of a function's recursive calls, the innermost counts.
        for sighting in sightings.iter().rev() {
            let replaced =
                self.functions.insert(sighting.code.bytecode.start, (sighting.clone(), steps.clone()));
            let freed = replaced.map(|(_, earlier)| earlier).filter(|earlier| Rc::strong_count(earlier) == 1);
            self.kept_steps -= freed.map_or(0, |earlier| earlier.len());
        }
        let (Some(innermost), Some(of_evaluator)) = (sightings.first(), registers.last()) else { return };
        for &(register, _) in of_evaluator.iter().filter(|&&(_, value)| innermost.is_running_at(value)) {
            self.votes[register] = self.votes[register].saturating_add(1);
        }
    }

    /// `None` unless `registers` tell. They are those of the evaluator and of what it has called, innermost first.
    pub fn steps_at<M: Memory>(
        &self,
        registers: &[PreservedRegisters],
        reader: &mut Reader<M>,
    ) -> Option<Vec<Step>> {
        let least_votes = self.votes.iter().max()?.div_ceil(2).max(1);
        let candidate = |&(register, pointer): &(usize, u64)| {
            let (_, found) = self.functions.range(..pointer).next_back()?;
            let is_likely = self.votes[register] >= least_votes && found.0.is_running_at(pointer);
            is_likely.then_some((self.votes[register], pointer, found))
        };
        let (_, pointer, (Sighting { frame, code, step }, steps)) =
            registers.iter().rev().find_map(|of_frame| {
                of_frame.iter().filter_map(candidate).max_by_key(|&(votes, pointer, _)| (votes, pointer))
            })?;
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
