//! Finding the state that the interpreter keeps for a thread.

use crate::reader::{Memory, Reader};

/// No search looks at more states than this, of threads and of interpreters.
const MOST_STATES: u32 = 1 << 13;

/// Where glibc keeps the kernel's id in what a `pthread_t` points to. Before 3.11 nothing else has that id.
const ID_IN_HANDLE: u64 = if cfg!(target_arch = "aarch64") { 0xd0 } else { 0x2d0 };

#[derive(Clone, Copy)]
pub enum ThreadIdentity {
    /// A `pthread_t`.
    Handle(u64),
    /// The kernel's id, in the thread's own PID namespace.
    Id(u32),
}

impl<M: Memory> Reader<'_, M> {
    /// The state in which `thread` is running Python code, if it is. `hint` is the last answer, or 0.
    ///
    /// A thread can have several states: one in each interpreter, and that of a thread which it is starting.
    pub fn find_thread(&mut self, thread: ThreadIdentity, hint: u64) -> Option<u64> {
        let layout = self.layout;
        let mut interpreter = self.memory.word(self.runtime, layout.first_interpreter).ok()?;
        let is_alone = interpreter != 0 && self.memory.word(interpreter, layout.next_interpreter).ok()? == 0;
        if is_alone && hint != 0 && self.is_running_in(thread, hint) {
            return Some(hint);
        }
        let mut budget = 0..MOST_STATES;
        // The newest interpreter comes first, which is the one that an older one has called.
        while interpreter != 0 && budget.next().is_some() {
            let mut state = self.memory.word(interpreter, layout.first_thread).ok()?;
            while state != 0 && budget.next().is_some() {
                if self.is_running_in(thread, state) {
                    return Some(state);
                }
                state = self.memory.word(state, layout.next_thread).ok()?;
            }
            interpreter = self.memory.word(interpreter, layout.next_interpreter).ok()?;
        }
        None
    }

    fn is_running_in(&mut self, thread: ThreadIdentity, state: u64) -> bool {
        let (layout, memory) = (self.layout, &mut *self.memory);
        let Ok(handle) = memory.word(state, layout.thread_handle) else { return false };
        let is_its = match thread {
            ThreadIdentity::Handle(wanted) => handle == wanted,
            // Some releases of 3.11 keep the parent's id in a forked child.
            ThreadIdentity::Id(id) => {
                (layout.thread_id != 0 && memory.word(state, layout.thread_id) == Ok(id.into()))
                    || (layout.minor <= 11 && memory.int(handle, ID_IN_HANDLE) == Ok(id as i32))
            }
        };
        // A chain that is torn is still the thread's own.
        is_its && self.chain(state).map_or(true, |mut chain| chain.next(self) != Ok(None))
    }
}
