//! Finding a caller where the tables alone do not lead to it. Whatever is found here is checked against the
//! code, since a cut stack is better than an invented frame.

use std::sync::Arc;

use crate::address_space::Place;
use crate::frame::{FRAME_POINTER, Frame, IS_ARM, Register};
use crate::memory::Stack;
use crate::prologue::{self, Prologue};
use crate::rules::{Rule, Stop};
use crate::unwinder::{MOST_FRAMES, Subject, Unwinder};

/// How far above a frame's bottom its return address is looked for.
const SEARCHED_WORDS: u64 = 1 << 13;

/// A frame pointer points to the one before it, which a return address follows.
fn by_frame_pointer(frame: &mut Frame, stack: &mut Stack) -> Result<(), Stop> {
    let pointer = frame.get(FRAME_POINTER, stack).ok_or(Stop::Lacks(FRAME_POINTER))?;
    if pointer == 0 && !frame.is_interrupted {
        return Err(Stop::NullCaller);
    }
    let sp = pointer.checked_add(16).filter(|_| pointer >= frame.sp()).ok_or(Stop::Unreadable)?;
    let pc = stack.word(pointer + 8).ok_or(Stop::Unreadable)?;
    if pc == 0 {
        return Err(Stop::NullCaller);
    }
    frame.return_to(pc, sp);
    frame.set_saved_at(FRAME_POINTER, pointer);
    Ok(())
}

impl Unwinder {
    /// Turns `frame` into its caller's, after its rule has ended in `stop`.
    pub(crate) fn search(
        &mut self,
        subject: &mut Subject,
        frame: &mut Frame,
        place: Place,
        stop: Stop,
    ) -> Result<(), Stop> {
        let found = match stop {
            Stop::NoTable if self.is_in_loader(place) => Err(Stop::Outermost),
            Stop::NoTable => self.without_table(subject, frame, place),
            _ => Err(stop),
        };
        *frame = match found {
            Err(Stop::Lacks(register)) => {
                self.guess(subject, frame, place, register).ok_or(Stop::Unreadable)?
            }
            found => found?,
        };
        Ok(())
    }

    /// Of the dynamic loader, only the first function has no table, so nothing says that the stack ends there.
    fn is_in_loader(&self, place: Place) -> bool {
        let path = &self.binaries.all[place.binary as usize].path;
        path.rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"ld-"))
    }

    /// Unlike [`Unwinder::locate`], it takes an address outside all known code for a wrong guess.
    fn place_of(&mut self, subject: &mut Subject, frame: &Frame) -> Option<Place> {
        subject.space.locate(subject.pid, frame.instruction(), &mut self.binaries)
    }

    /// The prologue of the function around `place`, if its start is known and `place` lies past it.
    fn prologue(&mut self, place: Place) -> Option<Arc<Prologue>> {
        let binary = &self.binaries.all[place.binary as usize];
        let start = binary.function_start(place.address).filter(|_| !IS_ARM)?;
        let read = || {
            let ends = (8..=prologue::BYTES as u64).step_by(8).map(|length| start.wrapping_add(length));
            Arc::new(Prologue::read(&Vec::from_iter(
                ends.map_while(|end| binary.bytes_before(end)).flatten(),
            )))
        };
        let prologue = self.prologues.entry(Place { address: start, ..place }).or_insert_with(read);
        (place.address - start >= prologue.length).then(|| prologue.clone())
    }

    /// The caller that `rule` gives, if its call can lead to `callee`. Unless the rule `is_firm`, the caller's own
    /// callers must also reach the thread's start.
    fn proven_caller(
        &mut self,
        subject: &mut Subject,
        frame: &Frame,
        callee: Option<Place>,
        rule: &Rule,
        is_firm: bool,
    ) -> Option<Frame> {
        let (mut caller, was_live) = (frame.clone(), subject.stack.is_live);
        let at = rule.step(&mut caller, subject.stack).ok().and_then(|()| self.place_of(subject, &caller));
        let is_caller_live = subject.stack.is_live;
        let is_proven = at.is_some_and(|at| {
            self.may_have_called(at, callee)
                && (is_firm || self.leads_to_the_end(subject, caller.clone(), at))
        });
        // What only the proof has read from the running thread casts no doubt on the frames in the copy.
        subject.stack.is_live = if is_proven { is_caller_live } else { was_live };
        is_proven.then_some(caller)
    }

    /// Code without a table has the frame that its prologue made, or none yet, or is taken to keep a frame pointer.
    fn without_table(&mut self, subject: &mut Subject, frame: &Frame, place: Place) -> Result<Frame, Stop> {
        // A proof walks the whole stack, so only the frame that was interrupted gets one.
        if frame.is_interrupted {
            let (prologue, at_entry) = (self.prologue(place), Rule::at_entry());
            let mut of_prologue =
                prologue.iter().flat_map(|it| it.rules.iter().map(|rule| (rule, it.is_firm)));
            // In the epilogue the prologue's rule may skip a frame, so its caller must call this very function.
            let proven = of_prologue
                .find_map(|(rule, is_firm)| self.proven_caller(subject, frame, Some(place), rule, is_firm))
                .or_else(|| self.proven_caller(subject, frame, None, &at_entry, false));
            if let Some(caller) = proven {
                return Ok(caller);
            }
        }
        let mut caller = frame.clone();
        by_frame_pointer(&mut caller, subject.stack)?;
        let at = self.locate(subject, caller.instruction()).ok_or(Stop::Unreadable)?;
        if self.has_no_file(at) || self.rule(at).is_signal_frame() {
            // There is no call to check in code that was made at run time, nor before a trampoline.
            return Ok(caller);
        }
        // A function that keeps no frame pointer has left its caller's, which would skip a frame.
        let is_own_pointer = |unwinder: &Self| {
            !frame.is_interrupted
                && unwinder.binaries.all[place.binary as usize].sets_frame_pointer(place.address)
        };
        // V8's built-in functions are JIT code that was put into a binary. They keep frame pointers, and jump to each other.
        let is_like_jit_code = self.has_no_file(place)
            || (subject.space.has_jit_code()
                && at.binary == place.binary
                && matches!(self.rule(at), Rule::NoTable));
        let fits = if self.may_have_called(at, None) {
            is_like_jit_code || self.may_have_called(at, Some(place)) || is_own_pointer(self)
        } else {
            // The stacks of Go start with a return address that follows no call.
            caller.get(FRAME_POINTER, subject.stack) == Some(0)
        };
        if fits { Ok(caller) } else { Err(Stop::Unreadable) }
    }

    /// Finds the caller although the register `lacking` is not known, as in a blocked thread. The lowest
    /// return address is taken whose call fits. On AArch64 a function that calls nothing leaves none, so
    /// there its caller is missed.
    fn guess(
        &mut self,
        subject: &mut Subject,
        frame: &Frame,
        place: Place,
        lacking: Register,
    ) -> Option<Frame> {
        let mut loose = None;
        for slot in (0..SEARCHED_WORDS).map(|word| frame.sp().wrapping_add(8 * word)) {
            let Some(pc) = subject.stack.word(slot) else { break };
            let Some(at) = subject.space.locate(subject.pid, pc.wrapping_sub(1), &mut self.binaries) else {
                continue;
            };
            let is_handler = !self.may_have_called(at, None);
            if is_handler && !self.rule(at).is_signal_frame() {
                continue;
            }
            let (rule, mut caller) = (self.rule(place), frame.clone());
            let is_link_register = IS_ARM && lacking == crate::frame::RETURN_ADDRESS;
            let guessed = if is_link_register { FRAME_POINTER } else { lacking };
            caller.set(guessed, rule.base_for(guessed, slot));
            let outcome = match rule {
                Rule::Row(_) if !is_link_register => rule.step(&mut caller, subject.stack),
                _ => by_frame_pointer(&mut caller, subject.stack),
            };
            if outcome.is_err() || caller.pc != pc || !self.leads_to_the_end(subject, caller.clone(), at) {
                continue;
            }
            if is_handler || self.may_have_called(at, Some(place)) {
                return Some(caller);
            }
            // After a tail call no call fits, and the first that leads to the stack's end must do.
            loose = loose.or(Some(caller));
        }
        loose
    }

    fn leads_to_the_end(&mut self, subject: &mut Subject, mut frame: Frame, mut place: Place) -> bool {
        for _ in 0..MOST_FRAMES {
            let outcome = match self.rule(place).step(&mut frame, subject.stack) {
                Err(Stop::NoTable) if self.is_in_loader(place) => return true,
                Err(Stop::NoTable) => by_frame_pointer(&mut frame, subject.stack),
                outcome => outcome,
            };
            // A frame pointer or a return address of 0 is no proof, as a wrong guess meets those too.
            if let Err(stop) = outcome {
                return stop == Stop::Outermost;
            }
            let Some(next) = self.place_of(subject, &frame) else { break };
            place = next;
        }
        false
    }
}
