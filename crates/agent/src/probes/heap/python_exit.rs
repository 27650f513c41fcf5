//! When a Python program begins to exit.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::loaded::{Library, Version};

/// `Py_IsInitialized`, if the interpreter is the program and not a part of one.
static IS_INITIALIZED: OnceLock<extern "C" fn() -> c_int> = OnceLock::new();

/// Watches for the exit of the interpreter in `library`, if `program` does nothing but run that.
pub fn watch(program: Library, library: Library) -> Option<()> {
    let calls = |name| program.defines(name) || program.symbols().and_then(|all| all.import(name)).is_some();
    let address = library.function(c"Py_IsInitialized", Version::Default)?;
    // SAFETY: that is the function's documented type. It only reads a flag.
    let is_initialized = unsafe { std::mem::transmute::<usize, extern "C" fn() -> c_int>(address) };
    [c"Py_BytesMain", c"Py_Main"].into_iter().any(calls).then(|| IS_INITIALIZED.set(is_initialized).ok())?
}

/// The interpreter frees its objects before the C library hears of an exit. It clears this flag first.
pub fn has_begun() -> bool {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    let Some(is_initialized) = IS_INITIALIZED.get() else { return false };
    let (is_running, has_started) = (is_initialized() != 0, HAS_STARTED.load(Ordering::Relaxed));
    if is_running && !has_started {
        HAS_STARTED.store(true, Ordering::Relaxed);
    }
    has_started && !is_running
}
