//! The writer never allocates. It is a program of its own, as it needs the allocator and the first event.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use perfloom_agent::details::{Argument, Caller, Details, Value};
use perfloom_agent::events::{self, Event};
use perfloom_agent::intern::Interned;
use perfloom_agent::name::Name;
use perfloom_recording_codec::Record;
use perfloom_recording_codec::chunk::{Chunks, Found};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

const ROUNDS: usize = 3000;

/// Writes every kind of event, through many chunks. Returns how often that allocated.
fn write_events() -> usize {
    let before = ALLOCATIONS.get();
    let details = Details {
        time: Some(1),
        arguments: &[Argument { key: "text", value: Value::Text(&[b'x'; 9000]) }],
        stack: &[Caller { binary: b"/bin/a", build_id: b"id", address: 7 }; 100],
    };
    for round in 0..ROUNDS {
        let name = Name::lasting(Interned::of(&round.to_le_bytes()).unwrap().bytes());
        events::begin(name);
        events::counter(name, 1.0);
        events::stamp(name, b"meta");
        events::end_range(events::begin_range(name, true, &Details::NONE));
        events::record(Event::End, if round % 100 == 0 { &details } else { &Details::NONE });
    }
    ALLOCATIONS.get() - before
}

#[test]
fn not_for_its_first_event_its_directory_a_new_thread_or_a_new_chunk() {
    let scratch = tempfile::tempdir().unwrap();
    // Rust's own calls copy a path of this length to the heap.
    let directory = scratch.path().join("a".repeat(250)).join("b".repeat(250));
    // SAFETY: this is the only test of its program, so no other thread reads the environment.
    unsafe {
        std::env::set_var("PERFLOOM_STAMP_DIR", &directory);
        ["PMI_RANK", "MPI_LOCALNRANKS"].into_iter().for_each(|name| std::env::set_var(name, "1"));
    }
    assert_eq!((write_events(), std::thread::spawn(write_events).join().unwrap()), (0, 0));

    let bytes = std::fs::read(directory.read_dir().unwrap().next().unwrap().unwrap().path()).unwrap();
    let (mut stamps, mut callers) = (0, 0);
    for chunk in Chunks::of(&bytes) {
        let Found::Records(mut records) = chunk else { panic!("{chunk:?}") };
        while !records.is_empty() {
            match Record::decode(&mut records).unwrap() {
                Record::Stamp { .. } => stamps += 1,
                Record::Caller { .. } => callers += 1,
                _ => {}
            }
        }
    }
    assert_eq!((stamps, callers), (2 * ROUNDS, 2 * ROUNDS / 100 * 64));
}
