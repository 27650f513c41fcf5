//! What becomes of the job if the recorder cannot go on, for lack of memory or by a fault of its own.
//!
//! A job that has not started is run in our place. For one that runs, we become a new process that only
//! waits for it, which frees all that we held. Either way the exit status is the job's. Nothing on these
//! paths allocates.

use std::cell::Cell;
use std::ffi::{CString, OsString, c_char};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use crate::ending::Ending;
use crate::signals::{Inherited, Signals};

/// The name under which the program only waits for the job whose pid is its argument.
pub const WAITER: &str = "job-waiter";

struct Program {
    /// The addresses of its words, which are never freed, and then 0.
    words: Vec<usize>,
    inherited: Inherited,
}

static PROGRAM: OnceLock<Program> = OnceLock::new();
static JOB: OnceLock<u32> = OnceLock::new();
static ENDING: OnceLock<Ending> = OnceLock::new();

thread_local! {
    static IS_DISPENSABLE: Cell<bool> = const { Cell::new(false) };
}

/// From here on, [`give_up`] sees to the job, and so does a panic. `command` is its program and arguments.
pub fn prepare(command: &[OsString], signals: &Signals) {
    let address =
        |word: &OsString| CString::new(word.as_bytes()).unwrap_or_default().into_raw().expose_provenance();
    let words = command.iter().map(address).chain([0]).collect();
    PROGRAM.get_or_init(|| Program { words, inherited: signals.inherited });
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        if !IS_DISPENSABLE.get() {
            give_up("perfloom has failed");
        }
    }));
}

/// The recording goes on without the calling thread if that panics.
pub(crate) fn note_dispensable_thread() {
    IS_DISPENSABLE.set(true);
}

pub(crate) fn note_launch(pid: u32) {
    JOB.get_or_init(|| pid);
}

/// Call it before the job is reaped, after which a waiter could learn nothing.
pub(crate) fn note_ending(ending: Ending) {
    ENDING.get_or_init(|| ending);
}

/// It returns only if this process is not recording a job that it launches.
pub fn give_up(why: &str) {
    let Some(program) = PROGRAM.get() else { return };
    let outcome = match (JOB.get(), ENDING.get()) {
        (None, _) => "the job runs unrecorded",
        (_, None) => "the recording has stopped, and the job goes on",
        (_, Some(_)) => "the recording is not finished",
    };
    let mut line = [0; 512];
    let mut free = &mut line[..];
    let _ = writeln!(free, "perfloom: warning: {why}, so {outcome}");
    let unused = free.len();
    let _ = nix::unistd::write(std::io::stderr(), &line[..line.len() - unused]);

    if let Some(ending) = ENDING.get() {
        ending.imitate();
    }
    // SAFETY: every text ends in NUL, and both lists end in null.
    unsafe {
        if let Some(pid) = JOB.get() {
            let mut digits = [0u8; 12];
            let _ = write!(&mut digits[..], "{pid}");
            let words = [c"job-waiter".as_ptr(), digits.as_ptr().cast(), std::ptr::null()];
            libc::execv(c"/proc/self/exe".as_ptr(), words.as_ptr());
        } else {
            program.inherited.restore_for_exec();
            let words = program.words.as_ptr().cast::<*const c_char>();
            libc::execvp(*words, words);
        }
        libc::_exit(126)
    }
}
