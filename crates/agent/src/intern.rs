//! Names that live for ever, each kept once.
//!
//! They hang in a trie over their hashes, to which nodes are only ever added, each by one atomic step.
//! So it needs no lock, and is whole at any fork.

use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use perfloom_recording_codec::stable_hash;

use crate::name::{NAME_LIMIT, cut};
use crate::system::{keeping_errno, map_zeros};

const BLOCK_BYTES: usize = 64 << 10;

/// Its text follows it in memory.
#[repr(C)]
struct Node {
    children: [AtomicPtr<Node>; 4],
    length: usize,
}

static ROOT: AtomicPtr<Node> = AtomicPtr::new(null_mut());

/// The block that nodes are taken from. It starts with the count of its bytes that are taken.
static BLOCK: AtomicPtr<AtomicUsize> = AtomicPtr::new(null_mut());

/// Zeroed memory that is never freed, aligned for a node.
fn take_memory(bytes: usize) -> Option<NonNull<u8>> {
    let bytes = bytes.next_multiple_of(align_of::<Node>());
    loop {
        if let Some(block) = NonNull::new(BLOCK.load(Ordering::Acquire)) {
            // SAFETY: blocks are never unmapped, and zeros are a valid count.
            let start =
                size_of::<AtomicUsize>() + unsafe { block.as_ref() }.fetch_add(bytes, Ordering::Relaxed);
            if start + bytes <= BLOCK_BYTES {
                // SAFETY: the range is inside the block, as was just checked.
                return Some(unsafe { block.cast().add(start) });
            }
        }
        BLOCK.store(keeping_errno(|| map_zeros(BLOCK_BYTES).ok())?.as_ptr().cast(), Ordering::Release);
    }
}

/// A kept name, behind a pointer that C can hold. Equal texts give the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Interned(NonNull<Node>);

impl Interned {
    /// `None` if there is no memory left. The text is cut as every name is.
    pub fn of(text: &[u8]) -> Option<Self> {
        let text = cut(text, NAME_LIMIT);
        let (mut place, mut path, mut new) = (&ROOT, stable_hash(text), None);
        loop {
            let Some(node) = NonNull::new(place.load(Ordering::Acquire)) else {
                let Self(ours) = new.or_else(|| Self::unlisted(text))?;
                new = Some(Self(ours));
                match place.compare_exchange(null_mut(), ours.as_ptr(), Ordering::Release, Ordering::Relaxed)
                {
                    Ok(_) => return new,
                    Err(_) => continue,
                }
            };
            if Self(node).bytes() == text {
                return Some(Self(node));
            }
            // SAFETY: a node in the trie is whole, and is never freed.
            place = &unsafe { node.as_ref() }.children[path as usize % 4];
            path = path.rotate_right(2);
        }
    }

    fn unlisted(text: &[u8]) -> Option<Self> {
        let node = take_memory(size_of::<Node>() + text.len())?.cast::<Node>();
        // SAFETY: the memory is ours alone, and has room for the node and its text.
        unsafe {
            node.write(Node { children: Default::default(), length: text.len() });
            node.add(1).cast::<u8>().as_ptr().copy_from_nonoverlapping(text.as_ptr(), text.len());
        }
        Some(Self(node))
    }

    #[inline]
    pub fn bytes(self) -> &'static [u8] {
        // SAFETY: `unlisted` put that many bytes after the node, and they never change.
        unsafe { std::slice::from_raw_parts(self.0.add(1).cast().as_ptr(), self.0.as_ref().length) }
    }
}

#[test]
fn threads_that_intern_the_same_names_at_once_get_the_same_handles() {
    let intern_all = || {
        let handle = |number: usize| {
            let text = format!("name {number} {}", "x".repeat(number % 300));
            let interned = Interned::of(text.as_bytes()).unwrap();
            assert_eq!(interned.bytes(), text.as_bytes());
            interned.0.addr()
        };
        (0..5000).map(handle).collect::<Vec<_>>()
    };
    let threads = [std::thread::spawn(intern_all), std::thread::spawn(intern_all)];
    let [one, other] = threads.map(|thread| thread.join().unwrap());
    assert_eq!(one, other);
}
