//! The buffers that no thread holds. Reusing them keeps short threads from wasting chunks.

use crate::config;
use crate::system::{ForkSafe, map_zeros};
use crate::writer::buffer::Buffer;

/// A list, linked through [`Buffer::next_idle`].
static IDLE: ForkSafe<Option<&'static mut Buffer>> = ForkSafe::new(None);

fn pop(list: &mut Option<&'static mut Buffer>) -> Option<&'static mut Buffer> {
    let buffer = list.take()?;
    *list = buffer.next_idle.take();
    Some(buffer)
}

/// `None` if nothing is recorded, or there is no memory left.
pub fn lend() -> Option<&'static mut Buffer> {
    let config = config::get()?;
    let idle = pop(&mut IDLE.lock());
    idle.or_else(|| {
        let mut place = map_zeros(size_of::<Buffer>()).ok()?.cast::<Buffer>();
        // SAFETY: the mapping is new, large enough, aligned to a page, and never unmapped.
        unsafe {
            place.write(Buffer::new(config));
            Some(place.as_mut())
        }
    })
}

pub fn give_back(buffer: &'static mut Buffer) {
    let mut idle = IDLE.lock();
    buffer.next_idle = idle.take();
    *idle = Some(buffer);
}

/// Ends the chunks of the idle buffers, and then that of the exiting thread's `own`.
pub fn finish_all(own: Option<&'static mut Buffer>) {
    let mut idle = IDLE.lock().take();
    std::iter::from_fn(|| pop(&mut idle)).chain(own).for_each(Buffer::finish);
}

/// Unmaps the parent's chunks, and keeps the buffers for the child's own use.
///
/// # Safety
/// The caller must be the only thread, and must not be inside another function of this module.
pub unsafe fn after_fork(own: Option<&'static mut Buffer>) {
    // SAFETY: the caller says so.
    let mut idle = unsafe { IDLE.reset_in_child(None) }.flatten();
    for buffer in std::iter::from_fn(|| pop(&mut idle)).chain(own) {
        buffer.start_afresh();
        give_back(buffer);
    }
}
