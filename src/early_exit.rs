//! Ending at once and leaving nothing, when memory runs out or a signal comes.
//!
//! At such a moment nothing can be allocated, and other threads are still writing files. So the process
//! executes itself anew, which stops those threads and frees their memory, and the new image cleans up.

use std::ffi::{CStr, CString, OsString, c_char, c_int};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use perfloom_output::unfinished::{self, Unfinished};
use perfloom_recorder::is_ignored;
use perfloom_resources::{memory, spill};

use crate::console;

/// The name that the new image is called by. Its arguments are a cause and the scratch directories.
pub const CLEANER_NAME: &CStr = c"perfloom-cleaner";

/// A command has one or two scratch directories at a time, and the arguments must fit on the stack.
const MOST_DIRECTORIES: usize = 16;

/// The list of scratch directories is locked only for a system call or two. It stays locked if its
/// holder is the thread that ran out of memory, so the wait for it must end.
const LOCK_ATTEMPTS: u32 = 5000;
const LOCK_PAUSE: Duration = Duration::from_millis(1);

const ENDING_SIGNALS: [(Signal, &CStr); 3] =
    [(Signal::SIGINT, c"SIGINT"), (Signal::SIGTERM, c"SIGTERM"), (Signal::SIGHUP, c"SIGHUP")];

const OUT_OF_MEMORY: &CStr = c"memory";
const INPUT_CUT: &CStr = c"input";
const INPUT_CUT_OR_DISK_FULL: &CStr = c"input or disk";

static IS_ENDING: AtomicBool = AtomicBool::new(false);
static OUT_OF_MEMORY_HOOK: OnceLock<fn()> = OnceLock::new();

/// Has `hook` run on the first thread whose allocation fails, while any other such thread waits. It must not
/// allocate. It may end the process in its own way; if it returns, the process ends with the usual error.
pub fn set_out_of_memory_hook(hook: fn()) {
    let _ = OUT_OF_MEMORY_HOOK.set(hook);
}

/// Returns only on the first thread that calls it.
fn take_charge() {
    let _ = SigSet::all().thread_block();
    if IS_ENDING.swap(true, Ordering::SeqCst) {
        loop {
            nix::unistd::pause();
        }
    }
}

fn wait_for_lock() -> Option<Unfinished> {
    (0..LOCK_ATTEMPTS).find_map(|_| {
        unfinished::try_lock().or_else(|| {
            std::thread::sleep(LOCK_PAUSE);
            None
        })
    })
}

/// Returns only if it fails, as it does without `/proc`.
fn execute_cleaner(cause: &CStr, directories: &[CString]) {
    let mut arguments = [std::ptr::null::<c_char>(); MOST_DIRECTORIES + 3];
    let words = [CLEANER_NAME, cause].into_iter().chain(directories.iter().map(CString::as_c_str));
    for (argument, word) in arguments.iter_mut().zip(words.take(MOST_DIRECTORIES + 2)) {
        *argument = word.as_ptr();
    }
    // SAFETY: the arguments are C strings that outlive the call, and a null pointer follows them.
    unsafe { libc::execv(c"/proc/self/exe".as_ptr(), arguments.as_ptr()) };
}

/// A cleaner that runs out of memory must not start another. That can happen before `main` has its
/// arguments, so they are asked of the kernel, with no allocation.
fn is_cleaner() -> bool {
    let mut name = [0; CLEANER_NAME.to_bytes_with_nul().len()];
    let read = File::open("/proc/self/cmdline").and_then(|mut file| file.read_exact(&mut name));
    read.is_ok() && name == CLEANER_NAME.to_bytes_with_nul()
}

/// `last_words` is for when the cleaner cannot be started, or fails in turn.
fn fail(cause: &CStr, last_words: &str) -> ! {
    if !is_cleaner() {
        let unfinished = wait_for_lock();
        execute_cleaner(cause, unfinished.as_ref().map_or(&[], Unfinished::directories));
    }
    // SAFETY: the pointer and the length are those of the text. `_exit` runs nothing that could allocate.
    unsafe {
        libc::write(libc::STDERR_FILENO, last_words.as_ptr().cast(), last_words.len());
        libc::_exit(1)
    }
}

#[cold]
pub fn out_of_memory() -> ! {
    take_charge();
    if let Some(hook) = OUT_OF_MEMORY_HOOK.get() {
        hook();
    }
    fail(OUT_OF_MEMORY, "perfloom: error: out of memory; raise `ulimit -v`, or use fewer threads with -j\n")
}

fn die_of(signal: Signal) -> ! {
    // SAFETY: the default action is no handler of ours.
    let _ = unsafe { signal::signal(signal, SigHandler::SigDfl) };
    let _ = signal::raise(signal);
    let _ = SigSet::from(signal).thread_unblock();
    // SAFETY: the call takes no pointers. Only the first process of a container outlives the signal.
    unsafe { libc::_exit(128 + signal as c_int) }
}

extern "C" fn on_ending_signal(number: c_int) {
    let Some(&(signal, name)) = ENDING_SIGNALS.iter().find(|(signal, _)| *signal as c_int == number) else {
        return;
    };
    take_charge();
    let unfinished = wait_for_lock();
    if let Some(directories @ [_, ..]) = unfinished.as_ref().map(Unfinished::directories) {
        execute_cleaner(name, directories);
    }
    die_of(signal)
}

extern "C" fn on_bus_error(_: c_int) {
    take_charge();
    // A file system that copies on write can run out of room even for blocks that were reserved.
    let cause = if spill::is_in_use() { INPUT_CUT_OR_DISK_FULL } else { INPUT_CUT };
    fail(cause, "perfloom: error: an input was cut short while it was read\n")
}

extern "C" fn do_nothing(_: c_int) {}

fn catch(signal: Signal, handler: extern "C" fn(c_int)) {
    let action = SigAction::new(SigHandler::Handler(handler), SaFlags::SA_RESTART, SigSet::all());
    // SAFETY: the handlers of this file neither allocate nor wait without end for a lock.
    let _ = unsafe { signal::sigaction(signal, &action) };
}

/// For a command that writes outputs.
pub fn clean_up_on_signals() {
    // A handler would undo `nohup`.
    for (signal, _) in ENDING_SIGNALS.into_iter().filter(|&(signal, _)| !is_ignored(signal as c_int)) {
        catch(signal, on_ending_signal);
    }
    // With SIGXFSZ caught, a write past `ulimit -f` fails as one to a full disk does.
    catch(Signal::SIGXFSZ, do_nothing);
}

/// For a command that reads profiles. A mapped file that is truncated raises SIGBUS, and libraries that
/// allocate by themselves may panic when that fails.
pub fn explain_crashes() {
    catch(Signal::SIGBUS, on_bus_error);
    memory::on_failure(out_of_memory);
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if memory::is_out_of_memory(&panic.to_string()) {
            out_of_memory();
        }
        usual(panic);
    }));
}

/// The whole work of the new image.
pub fn run_cleaner(arguments: &[OsString]) -> ExitCode {
    let Some((cause, directories)) = arguments.split_first() else { return ExitCode::FAILURE };
    directories.iter().for_each(|directory| unfinished::remove(Path::new(directory)));

    let is_cause = |name: &CStr| cause.as_encoded_bytes() == name.to_bytes();
    if let Some((signal, _)) = ENDING_SIGNALS.into_iter().find(|(_, name)| is_cause(name)) {
        die_of(signal);
    }
    if is_cause(INPUT_CUT) {
        console::say(
            "error",
            "an input was cut short while it was read; try again once nothing writes to it",
        );
    } else if is_cause(INPUT_CUT_OR_DISK_FULL) {
        console::say(
            "error",
            "an input was cut short while it was read, or the disk of TMPDIR is full; try again once nothing \
             writes to the input, with TMPDIR on a disk with room",
        );
    } else {
        console::say("error", &memory::out_of_memory_message());
    }
    ExitCode::FAILURE
}
